"""From files, folders, workbooks and DataFrames to tables of text."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.findings import SET_ASIDE, Findings
from manyarms.modeling.data.importing.options import DECIMALS, Options
from manyarms.modeling.data.importing.ordering import natural_order
from manyarms.modeling.tasks.registry import built_in_analyses
from manyarms.progress import progress
from manyarms.table_files import WORKBOOKS, cell_text, grid_table, map_cells, read_grids

MAX_FILES = 20_000
_TEXT = (".csv", ".tsv", ".txt", ".dat")
_ABOUT_DATA = ("readme", "license", "licence", "codebook", "changes")


def _readers() -> dict[str, Callable[[Path], pd.DataFrame]]:
    return {s: r for each in built_in_analyses().values() for s, r in each.file_readers.items()}


def as_text(frame: pd.DataFrame, source: str = "DataFrame") -> pd.DataFrame:
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    cells = {str(name): map_cells(column, cell_text) for name, column in frame.items()}
    table = pd.DataFrame(cells, pd.RangeIndex(1, len(frame) + 1), dtype=object)
    table.attrs = {"source": source}
    return table


def _files_in(folder: Path, findings: Findings) -> list[Path]:
    found: dict[str, Path] = {}
    for path in folder.rglob("*"):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if not hidden and path.is_file():
            found[str(path)] = path
        if len(found) > MAX_FILES:
            raise ManyarmsError(f"{folder} is over the limit of {MAX_FILES:,} files. Give a part.")
    # In BIDS, the events beside a table of behaviour repeat its choices.
    timings = {name.removesuffix("_beh.tsv") + "_events.tsv" for name in found}
    found = {name: path for name, path in found.items() if name not in timings}
    files, readable = [found[name] for name in natural_order(found)], (*_TEXT, *WORKBOOKS)
    tables = [
        path
        for path in files
        if path.suffix.lower() in (*readable, *_readers())
        and path.stem.lower() not in _ABOUT_DATA
        and path.stat().st_size
    ]
    if not files:
        raise ManyarmsError(f"{folder} is empty. Give the folder that holds the data.")
    for path in sorted(set(files) - set(tables)):
        findings.add(SET_ASIDE, "unread files", "Not read, as it is not a table.", source=str(path))
    return tables or files[:1]  # reading that one names its format


def _tables_in(path: Path, names: Collection[str], findings: Findings) -> Iterator[pd.DataFrame]:
    if (read := _readers().get(path.suffix.lower())) and path.is_file():
        yield as_text(read(path), str(path))
        return
    grids = read_grids(path, names)
    shown = [grid for grid in grids if not grid.hidden]
    tables = [grid for grid in shown if grid.known_names] or shown[:1]
    for grid in grids:
        if any(grid is table for table in tables):
            table = grid_table(grid)
            table.attrs["optional"] = len(tables) > 1
            yield table
        else:
            why = "is hidden" if grid.hidden else "has no column that is known or named"
            findings.add(
                SET_ASIDE, "unread sheets", f"Not read, as the sheet {why}.", source=grid.source
            )


def read_tables(
    sources: Sequence[Path | pd.DataFrame],
    names: Collection[str],
    options: Options,
    findings: Findings,
) -> list[pd.DataFrame]:
    """`names` help to find each header. A table is `optional` if the user did not pick it out."""
    listed: list[tuple[Path | pd.DataFrame, bool]] = []
    for source in sources:
        if isinstance(source, Path) and source.is_dir():
            listed += [(path, True) for path in _files_in(source, findings)]
        else:
            listed.append((source, False))
    tables: list[pd.DataFrame] = []
    with progress("Reading", len(listed), "files", quiet=len(listed) < 20) as bar:
        for source, in_folder in listed:
            if isinstance(source, pd.DataFrame):
                tables.append(
                    as_text(source, f"DataFrame {len(tables) + 1}" if tables else "DataFrame")
                )
            else:
                for table in _tables_in(source, names, findings):
                    table.attrs["optional"] = in_folder or table.attrs.get("optional")
                    tables.append(table)
            bar.update()
    for table in tables if options.decimal else ():
        table.attrs["decimal"] = DECIMALS[options.decimal or ""]
    return tables


def stacked(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Tables with one header become one, indexed by source and line."""
    alike: dict[tuple[object, ...], list[pd.DataFrame]] = {}
    for table in tables:
        kind = (*table.columns, table.attrs.get("decimal"), table.attrs.get("optional"))
        alike.setdefault(kind, []).append(table)
    whole = []
    for parts in alike.values():
        whole.append(pd.concat(parts, keys=[part.attrs["source"] for part in parts]))
        more = f" and {len(parts) - 1:,} more" * (len(parts) > 1)
        whole[-1].attrs = parts[0].attrs | {"source": parts[0].attrs["source"] + more}
    return whole
