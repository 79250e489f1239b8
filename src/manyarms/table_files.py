"""Reading tables as people save them, and writing tables that are safe to open in a spreadsheet.

pandas is imported on use, so the recorder can escape a cell without it.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize
from zipfile import BadZipFile, ZipFile

from manyarms.errors import ManyarmsError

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
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_INVISIBLE = "\ufeff\u200b\x1a"
_DIGIT_SPACING = str.maketrans("−–", "--", " '’")


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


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


def _text_cells(path: Path, keys: set[str]) -> tuple[np.ndarray, int, str]:
    """The cells from the header down, the header's place, and the separator."""
    import pandas as pd

    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ManyarmsError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.")
    _refuse_size(path, text.count("\n"), MAX_ROWS, "rows")
    top = [line[:100_000] for line in text[:2_000_000].split("\n", HEADER_WITHIN)[:HEADER_WITHIN]]

    def split(separator: str) -> list[list[str]]:
        return [next(csv.reader([s], delimiter=separator, skipinitialspace=True)) for s in top]

    headers = {separator: _header(split(separator), keys) for separator in SEPARATORS}
    # Any sentence has spaces, so they separate columns only if that brings known names to light.
    headers[" "] = (headers[" "][0][0] - 1, 0), headers[" "][1]
    separator = max(headers, key=lambda mark: headers[mark][0])
    place = headers[separator][1]
    width = max(map(len, split(separator)[place:]))
    _refuse_size(path, width, MAX_COLUMNS, "columns")
    _refuse_size(path, width * text.count("\n"), MAX_MEGABYTES * 10**6, "cells")
    ending = text[text.rfind("\n") + 1 :]
    uniform = all(len(row) == width for row in split(separator)[place:-1] if row)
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
    return cells.to_numpy(), place, separator


def _too_many_cells(path: Path, line: int) -> ManyarmsError:
    return ManyarmsError(
        f"{path}, line {line} has more cells than the header has names. Name every column, and "
        "put quotation marks around a cell that holds the separator."
    )


def cell_text(value: object) -> str:
    """A number or any other value as it would be typed."""
    return "" if value is None else str(value).removesuffix(".0" * isinstance(value, float))


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # other programs often record them wrongly
    for row in sheet.iter_rows():
        yield [
            # A code such as 007 may be the number 7, shown in the format 000.
            str(cell.value).zfill(len(cell.number_format))
            if type(cell.value) is int and not cell.number_format.strip("0")
            else cell_text(cell.value)
            for cell in row[:MAX_COLUMNS]
        ]


def _workbook_cells(path: Path, keys: set[str]) -> tuple[np.ndarray, int, str]:
    import numpy as np
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        _refuse_size(path, unpacked / 1e6, MAX_MEGABYTES, "MB when unpacked")
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        headers = {sheet.title: _header(_sheet_rows(sheet), keys) for sheet in sheets}
        best = max(headers, key=lambda title: headers[title][0])
        rows = list(islice(_sheet_rows(book[best]), headers[best][1], None))
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        raise ManyarmsError(
            f"{path} is not a readable workbook. Save it again as .xlsx, with no password."
        ) from None
    if len(tables := [title for title, (fit, _) in headers.items() if fit[0] > 1]) > 1:
        raise ManyarmsError(
            f"{path} has tables on the sheets {', '.join(tables)}. Save each as its own file."
        )
    return np.array(list(zip_longest(*rows, fillvalue="")), dtype=object).T, headers[best][1], ""


def read_table(
    path: Path | str, required: Collection[str] = (), known: Collection[str] = ()
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file. Every cell is text, and the index is the line number.

    The header is the row with the most `required` and `known` names. Required columns are found
    whatever their case or spacing, and come back spelled as asked for.
    """
    import numpy as np
    import pandas as pd

    path = Path(path)
    if not path.is_file():
        raise ManyarmsError(f"{path} is missing, or is not a file. Check the path.")
    _refuse_size(path, path.stat().st_size / 1e6, MAX_MEGABYTES, "MB")
    read = _workbook_cells if path.suffix.lower() in (".xlsx", ".xlsm") else _text_cells
    cells, place, separator = read(path, set(map(name_key, [*required, *known])))
    columns = [map_cells(column, _tidy) for column in cells.T]
    if not (columns := [column for column in columns if (column != "").any()]):
        raise ManyarmsError(f"{path} is empty. Restore it, or give another file.")
    spelling = {name_key(name): name for name in required}
    names = [spelling.get(name_key(column[0]), column[0]) for column in columns]
    if absent := [name for name in required if name not in names]:
        raise ManyarmsError(
            f"{path}, line {place + 1}: the header has no column '{absent[0]}'. Add it. "
            f"The columns found are: {', '.join(filter(None, names))[:300]}."
        )
    if not names[-1]:
        raise _too_many_cells(path, place + 1 + int(np.argmax(columns[-1] != "")))
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise ManyarmsError(
            f"{path}, line {place + 1}: two columns are named '{repeated[0]}'. Rename one."
        )
    named = {name: column for name, column in zip(names, columns, strict=True) if name}
    # Files that were pasted together repeat their header.
    kept = np.any([column != "" for column in named.values()], axis=0)
    kept &= np.any([column != column[0] for column in named.values()], axis=0)
    lines = pd.Index(np.flatnonzero(kept) + place + 1, name="line")
    table = pd.DataFrame({name: cell[kept] for name, cell in named.items()}, lines, dtype=object)
    table.attrs = {"source": str(path), "decimal_comma": separator == ";"}
    return table


def _written_numbers(cells: list[str], decimal_comma: bool) -> list[float]:
    """The whole column decides whether the mark in 1,234 is a decimal one. Raises if it cannot."""
    cells = [normalize("NFKC", cell).translate(_DIGIT_SPACING) for cell in cells]
    grouped = [_GROUPED.fullmatch(cell) for cell in cells]
    decimal_marks = {
        mark
        for cell, groups in zip(cells, grouped, strict=True)
        for mark in ".,"
        if mark in ((groups[3] or "") if groups else cell if _NUMBER.fullmatch(cell) else "")
    }
    numbers = []
    for cell, groups in zip(cells, grouped, strict=True):
        if groups and (groups[2] or groups[3] or decimal_marks == set(".,") - {groups[1]}):
            cell = cell.replace(groups[1], "")
        elif groups and groups[1] == "," and not (decimal_marks or decimal_comma):
            raise ValueError(cell)
        numbers.append(float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else nan)
    return numbers


def parse_numbers(cells: Sequence[str], *, decimal_comma: bool = True) -> np.ndarray:
    """Floats, with NaN for a cell that is not a finite number."""
    import numpy as np

    try:
        numbers = np.array([float(cell) if cell else nan for cell in cells])
    except ValueError:
        numbers = np.array(_written_numbers(list(cells), decimal_comma))
    return np.where(np.isfinite(numbers), numbers, nan)


def to_numbers(cells: pd.Series) -> pd.Series:
    """A column of `read_table` as floats, with NaN where a cell is not a number."""
    import pandas as pd

    codes, distinct = pd.factorize(cells.to_numpy(object))
    try:
        numbers = parse_numbers(distinct, decimal_comma=cells.attrs.get("decimal_comma", True))
    except ValueError as error:
        raise ManyarmsError(
            f"{cells.attrs['source']}, line {(cells == str(error)).idxmax()}: the comma in "
            f"{cells.name} '{error}' could mark decimals or thousands. Write a decimal point, and "
            "no thousands separator."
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
