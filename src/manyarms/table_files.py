"""Reading tables as people save them, and writing tables that are safe to open in a spreadsheet.

pandas is imported on use, so the recorder can escape a cell without it.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from math import inf, nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import normalize
from zipfile import BadZipFile, ZipFile

from manyarms.errors import ManyarmsError
from manyarms.foreign_formats import refuse_foreign

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

MAX_MEGABYTES, MAX_ROWS, MAX_COLUMNS = 250, 3_000_000, 2_000
HEADER_WITHIN = 50
SEPARATORS = ",;\t| "
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "<na>", "null", "none", "#n/a", ".", "-", "–", "—"}
)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_DECIMAL = re.compile(r"^[+-]?(?:0|\d{4,}|\d+(?=[.,](?!\d{3}$)))([.,])\d+$", re.MULTILINE)
"""A number whose mark cannot be one of thousands."""
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
WORKBOOKS = (".xlsx", ".xlsm")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_INVISIBLE = "\ufeff\u200b\x1a"
_DIGIT_SPACING = str.maketrans("−–", "--", " '’")


class Grid(NamedTuple):
    """A file's or a sheet's cells, from the header down."""

    source: str
    cells: np.ndarray
    lines: Sequence[int]
    separator: str = ""
    known_names: int = 0
    hidden: bool = False


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


@lru_cache(maxsize=10_000)
def name_key(name: str) -> str:
    """What is left of a column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def map_cells(cells: Any, convert: Callable[[Any], object]) -> np.ndarray:
    """Convert each distinct cell once, since columns repeat themselves. Missing ones become ""."""
    import numpy as np
    import pandas as pd

    codes, distinct = pd.factorize(cells)
    return np.array([*map(convert, distinct.tolist()), ""], dtype=object)[codes]


def is_missing(cells: pd.Series) -> np.ndarray:
    """Empty, or a word for it such as NA."""
    return map_cells(cells, lambda cell: cell.lower() in MISSING).astype(bool)


@lru_cache(maxsize=10_000)
def _tidy(cell: str) -> str:
    return unescape_cell(normalize("NFC", cell).strip(_INVISIBLE).strip())


def _header(rows: Iterable[Sequence[str]], keys: set[str]) -> tuple[tuple[int, int], int]:
    """How much the likeliest row looks like a header, and its place."""
    best = (0, 0), 0
    for place, row in enumerate(islice(rows, HEADER_WITHIN)):
        words = {name_key(cell) for cell in row if not _NUMBER.fullmatch(cell.strip())} - {""}
        if (likeness := (len(words & keys), len(words))) > best[0]:
            best = likeness, place
    return best


def _refuse_size(path: Path, amount: float, limit: int, unit: str) -> None:
    if amount > limit:
        raise ManyarmsError(f"{path} is over the limit of {limit:,} {unit}. Split the file.")


def _text_grid(path: Path, keys: set[str]) -> Grid:
    import pandas as pd
    from charset_normalizer import from_bytes

    readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=inf)
    # In our order: the library's own favours cp1252 for some valid UTF-8, such as €5.
    found = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if found is None or "\0" in (text := io.StringIO(str(found), newline=None).read()):
        raise ManyarmsError(f"{path} is not a table of text. Save it as 'CSV UTF-8' or as .xlsx.")
    _refuse_size(path, text.count("\n"), MAX_ROWS, "rows")
    top = [line[:100_000] for line in text[:2_000_000].split("\n", HEADER_WITHIN)[:HEADER_WITHIN]]

    def split(separator: str) -> list[list[str]]:
        return [next(csv.reader([s], delimiter=separator, skipinitialspace=True)) for s in top]

    marks = [mark for mark in SEPARATORS if mark == "," or any(mark in line for line in top)]
    headers = {mark: _header(split(mark), keys) for mark in marks}
    # Any sentence has spaces, so they separate columns only if that brings known names to light.
    if " " in headers:
        headers[" "] = (headers[" "][0][0] - 1, 0), headers[" "][1]
    separator = max(headers, key=lambda mark: headers[mark][0])
    place = headers[separator][1]
    opening = split(separator)[place:]
    width = max(map(len, opening))
    _refuse_size(path, width, MAX_COLUMNS, "columns")
    _refuse_size(path, width * text.count("\n"), MAX_MEGABYTES * 10**6, "cells")
    ending = text[text.rfind("\n") + 1 :]
    uniform = all(len(row) == width for row in opening[:-1] if row)
    if uniform and 0 < ending.count(separator) < width - 1 and '"' not in ending:
        raise ManyarmsError(
            f"{path}: the last line is cut short. Copy the file again, or complete or remove "
            "the line."
        )
    try:
        cells = pd.read_csv(
            io.BytesIO(text.split("\n", place)[-1].encode()),
            sep=separator,
            names=range(max(width, 1)),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if line := re.search(r"in line (\d+)", str(error)):
            raise _too_many_cells(path, place + int(line[1])) from None
        row = re.search(r"at row (\d+)", str(error))
        where = f", line {place + int(row[1]) + 1}" if row else ""
        raise ManyarmsError(
            f'{path}{where}: a quotation mark (") is never closed. Remove it.'
        ) from None
    return Grid(str(path), cells.to_numpy(), range(place + 1, place + 1 + len(cells)), separator)


def _too_many_cells(path: Path | str, line: int) -> ManyarmsError:
    return ManyarmsError(
        f"{path}, line {line} has more cells than the header has names. Name every column, and "
        "put quotation marks around a cell that holds the separator."
    )


def cell_text(value: object) -> str:
    """A number or any other value as it would be typed."""
    return "" if value is None else str(value).removesuffix(".0" * isinstance(value, float))


def _filled_rows(sheet: Any) -> Iterator[tuple[int, dict[int, str]]]:
    """Only cells with a value count, since formatting may reach the sheet's far corner."""
    sheet.reset_dimensions()  # other programs often record them wrongly
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = {
            # A code such as 007 may be the number 7, shown in the format 000.
            cell.column: str(cell.value).zfill(len(cell.number_format))
            if type(cell.value) is int and not cell.number_format.strip("0")
            else cell_text(cell.value)
            for cell in row
            if cell.value is not None
        }
        if cells:
            yield line, cells


def _sheet_grids(path: Path, keys: set[str]) -> Iterator[Grid]:
    import numpy as np
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        _refuse_size(path, unpacked / 1e6, MAX_MEGABYTES, "MB when unpacked")
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        filled = {sheet: rows for sheet in book.worksheets if (rows := list(_filled_rows(sheet)))}
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        raise ManyarmsError(
            f"{path} is not a readable workbook. Save it again as .xlsx, with no password."
        ) from None
    for sheet, rows in filled.items():
        (known, _), place = _header(([*cells.values()] for _, cells in rows), keys)
        lines, rows_below = zip(*rows[place:], strict=True)
        columns = sorted({column for cells in rows_below for column in cells})
        _refuse_size(path, len(columns), MAX_COLUMNS, "columns")
        _refuse_size(path, len(columns) * len(lines), MAX_MEGABYTES * 10**6, "cells")
        cells = np.array([[row.get(n, "") for n in columns] for row in rows_below], dtype=object)
        source = f"{path} [{sheet.title}]" if len(filled) > 1 else str(path)
        yield Grid(source, cells, lines, "", known, sheet.sheet_state != "visible")


def read_grids(path: Path, names: Collection[str]) -> list[Grid]:
    """One for a text file, or one for each sheet. The header is the row with the most `names`."""
    if not path.is_file():
        raise ManyarmsError(f"{path} is missing, or is not a file. Check the path.")
    refuse_foreign(path)
    _refuse_size(path, path.stat().st_size / 1e6, MAX_MEGABYTES, "MB")
    keys = set(map(name_key, names))
    if path.suffix.lower() not in WORKBOOKS:
        return [_text_grid(path, keys)]
    if not (grids := list(_sheet_grids(path, keys))):
        raise _empty(path)
    return grids


def _empty(source: Path | str) -> ManyarmsError:
    return ManyarmsError(f"{source} is empty. Restore it, or give another file.")


def read_table(
    path: Path | str, required: Collection[str] = (), known: Collection[str] = ()
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file. Every cell is text, and the index is the line number.

    Required columns are found whatever their case or spacing, and come back spelled as asked for.
    """
    grids = read_grids(Path(path), [*required, *known])
    if len(tables := [grid.source for grid in grids if grid.known_names > 1]) > 1:
        raise ManyarmsError(f"{' and '.join(tables)} both hold a table. Keep one in the file.")
    return grid_table(max(grids, key=lambda grid: (not grid.hidden, grid.known_names)), required)


def grid_table(grid: Grid, required: Collection[str] = ()) -> pd.DataFrame:
    import numpy as np
    import pandas as pd

    tidy = map_cells(grid.cells.ravel("F"), _tidy).reshape(grid.cells.T.shape)
    if not (columns := list(tidy[(tidy != "").any(axis=1)])):
        raise _empty(grid.source)
    spelling, header = {name_key(name): name for name in required}, grid.lines[0]
    names = [spelling.get(name_key(column[0]), column[0]) for column in columns]
    if absent := [name for name in required if name not in names]:
        raise ManyarmsError(
            f"{grid.source}, line {header}: the header has no column '{absent[0]}'. Add it. "
            f"The columns found are: {', '.join(filter(None, names))[:300]}."
        )
    if not names[-1]:
        raise _too_many_cells(grid.source, grid.lines[int(np.argmax(columns[-1] != ""))])
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise ManyarmsError(
            f"{grid.source}, line {header}: two columns are named '{repeated[0]}'. Rename one."
        )
    named = {name: column for name, column in zip(names, columns, strict=True) if name}
    # Files that were pasted together repeat their header.
    kept = np.any([column != "" for column in named.values()], axis=0)
    kept &= np.any([column != column[0] for column in named.values()], axis=0)
    lines = pd.Index(np.asarray(grid.lines)[kept], name="line")
    cells = np.column_stack([*named.values()])[kept]
    table = pd.DataFrame(cells, lines, list(named), dtype=object)
    table.attrs = {"source": grid.source, "decimal": _decimal_mark(cells, grid.separator)}
    return table


def _decimal_mark(cells: np.ndarray, separator: str) -> str:
    """The mark that a file's numbers show. If none: "?" if either is likely, else "".

    A workbook's own numbers always have a point, whatever its text shows.
    """
    marks = set(_DECIMAL.findall("\n".join(set(cells.ravel())))) if separator else set()
    return marks.pop() if len(marks) == 1 else "?" * (separator == ";")


def _written_numbers(cells: list[str], decimal: str | None) -> list[float]:
    """The column decides what the mark in 1,234 is, or else the file. Raises if neither can."""
    cells = [normalize("NFKC", cell).translate(_DIGIT_SPACING) for cell in cells]
    grouped = [_GROUPED.fullmatch(cell) for cell in cells]
    shown = set(_DECIMAL.findall("\n".join(cells)))
    shown |= {",."[found[1] == ","] for found in grouped if found and (found[2] or found[3])}
    marks = shown or set(decimal or "") - {"?"}
    # Nobody writes three decimals for 12.500 and none for 950.
    bare = any(cell.isdecimal() and len(cell) == 3 for cell in cells)
    numbers = []
    for cell, groups in zip(cells, grouped, strict=True):
        if groups and (groups[2] or groups[3] or marks == set(".,") - {groups[1]}):
            cell = cell.replace(groups[1], "")
        elif groups and not marks and decimal is not None:
            likely_point = groups[1] == "." and decimal != "?"
            if not likely_point or bare and cell.endswith("0"):
                raise ValueError(cell)
        numbers.append(float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else nan)
    return numbers


def parse_numbers(cells: Sequence[str], *, decimal: str | None = None) -> np.ndarray:
    """Floats, with NaN for a cell that is not a finite number. `decimal` is the file's mark."""
    import numpy as np

    numbers = None
    if decimal in (None, "."):
        with suppress(ValueError):
            numbers = [float(cell) if cell else nan for cell in cells]
    found = np.array(numbers or _written_numbers(list(cells), decimal))
    return np.where(np.isfinite(found), found, nan)


def place_of(cells: pd.Series | pd.DataFrame, row: int) -> str:
    """A row's file and line. The index of a table from several files holds both."""
    line = cells.index[row]
    return "{}, line {}".format(*line if isinstance(line, tuple) else (cells.attrs["source"], line))


def to_numbers(cells: pd.Series) -> pd.Series:
    """A column of `read_table` as floats, with NaN where a cell is not a number."""
    import pandas as pd

    codes, distinct = pd.factorize(cells.to_numpy(object))
    try:
        numbers = parse_numbers(distinct, decimal=cells.attrs.get("decimal"))
    except ValueError as error:
        raise ManyarmsError(
            f"{place_of(cells, int((cells == str(error)).argmax()))}: the mark in {cells.name} "
            f"'{error}' could be for decimals or thousands. Write the numbers without thousands "
            "marks, or tell `import` the decimal mark: --decimal point or --decimal comma."
        ) from None
    return pd.Series(numbers[codes], cells.index, name=cells.name)


def _written(value: object) -> str:
    if isinstance(value, str):
        return escape_cell(value.replace("\r\n", "\n").replace("\r", "\n"))
    return cell_text(value)


def table_text(frame: pd.DataFrame, *, separator: str = ",", missing: str = "") -> str:
    """The columns, without the index. Whole numbers have no decimals, and no text is a formula."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(map(_written, frame.columns))
    columns = [map_cells(column, _written) for _, column in frame.items()]
    if missing:
        for column in columns:
            column[column == ""] = missing
    writer.writerows(zip(*(column.tolist() for column in columns), strict=True))
    return text.getvalue()


def table_bytes(frame: pd.DataFrame) -> bytes:
    """A CSV file's content. The byte-order mark makes Excel show accents correctly."""
    return table_text(frame).encode("utf-8-sig")
