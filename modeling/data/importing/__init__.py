"""Turning files that were collected elsewhere into a study folder."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from manyarms.disk import filling, replacing, visible
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import MEASURED, Dataset
from manyarms.modeling.data.importing.assembly import AuditedDataset, assemble
from manyarms.modeling.data.importing.findings import Findings
from manyarms.modeling.data.importing.layouts import MATCHES, read_sheets
from manyarms.modeling.data.importing.matching import MATCH_FILE
from manyarms.modeling.data.importing.options import ArmLabels, Codes, Columns, Options, texts
from manyarms.modeling.data.importing.sheet import Sheet
from manyarms.modeling.tasks.registry import analysis_of, built_in_analyses
from manyarms.sessions.study.creation import imported_protocol
from manyarms.sessions.study.folder import PROTOCOL, Study
from manyarms.sessions.study.payoff import Payment
from manyarms.sessions.study.protocol import Imported
from manyarms.table_files import table_bytes

AUDIT_FILE, TRAITS_FILE = "import-audit.csv", "traits.csv"
FileOrTable: TypeAlias = Path | str | pd.DataFrame


def import_files(
    files: FileOrTable | Iterable[FileOrTable],
    to: Path | str,
    *,
    columns: Columns | None = None,
    arms: ArmLabels = None,
    missing: Codes | None = None,
    keep: Codes | None = None,
    ids: str | None = None,
    names: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Make a study folder from tables of choices, traits and draws, and return its audit.

    What the files leave in doubt raises a `ManyarmsError` that names the option to give.
    To confirm ID matches, repeat the call with the match file added.

    Args:
        files: CSV, TSV, xlsx or MATLAB files, folders of them, or DataFrames.
        to: The study folder to make. It must be new or empty.
        columns: Your own column names by role, such as `{"arm": "pick"}`.
        arms: The number of arms, or their labels from best to worst.
        missing: The codes that mean no response, such as `[-99, 999]`; "none" if no other does.
        keep: Columns to import although they could identify people, and columns of rounds for
            your own model.
        ids: "same" if each ID is one person; else "per-condition", "per-session" or "per-file".
        names: What the files' names hold, such as "{participant}_day{session}".
        decimal: The files' decimal mark, "point" or "comma".

    >>> manyarms.import_files(["rounds.csv", "traits.xlsx"], to="study", columns={"arm": "pick"})
    """
    given = [files] if isinstance(files, FileOrTable) else list(files)
    if not given:
        raise ManyarmsError("There is nothing to import. Give at least one file of choices.")
    sources = [file if isinstance(file, pd.DataFrame) else Path(file) for file in given]
    options = Options(columns or {}, arms, texts(missing), texts(keep), ids, names, decimal)
    findings, folder = Findings(), Path(to)
    data = assemble(sheets := read_sheets(sources, options, findings), findings)
    own_files, audit = _task_files(data), findings.table()
    protocol = {PROTOCOL: _protocol(data, options)}
    people = data.participants.drop(columns="condition").reset_index()
    tables = {f"data/{TRAITS_FILE}": people, AUDIT_FILE: audit}
    if len(data.id_matches):
        tables[MATCH_FILE] = data.id_matches
    repeat = _repeats_import(folder, sheets, own_files)
    with nullcontext(folder) if repeat else filling(folder) as target, replacing() as write:
        for name, content in ({} if repeat else own_files | protocol).items():
            (target / name).parent.mkdir(exist_ok=True)
            write(target / name, content)
        for name, table in tables.items():
            write(target / name, table_bytes(table))
    return audit


def _task_files(data: AuditedDataset) -> dict[str, bytes]:
    tables = [analysis_of(task).imported_files(data) for task in data.tasks]
    return {name: table_bytes(table) for own in tables for name, table in own.items()}


def choice_files(study: Study) -> list[Path]:
    """The tables of choices that an imported study keeps, one for each task."""
    return [
        path
        for path in visible(study.data)
        if path.stem in built_in_analyses() and path.suffix == ".csv"
    ]


def _repeats_import(folder: Path, sheets: list[Sheet], files: dict[str, bytes]) -> bool:
    """Confirmed matches may be passed back to the same folder, as long as no choice changes."""
    if not any(sheet.layout is MATCHES for sheet in sheets) or not (folder / PROTOCOL).is_file():
        return False
    study = Study.open(folder)
    stored = {f"data/{path.name}": path.read_bytes() for path in choice_files(study)}
    choices = {name: content for name, content in files.items() if name.startswith("data/")}
    return stored == choices and study.protocol.imported is not None


def imported_terms(data: Dataset) -> Payment:
    terms: dict[str, object] = {"show_up_fee": 0}
    for task in data.tasks:
        terms |= analysis_of(task).imported_terms(data)
    return Payment.model_validate(terms)


def _protocol(data: Dataset, options: Options) -> bytes:
    """Its [imported] table is about the first task. A measured scale is left to be measured."""
    arms = data.arms[data.tasks[0]]
    stated = {} if arms.scale_source == MEASURED else {"prior_mean": arms.prior_mean, "sd": arms.sd}
    facts = {"arms": arms.count, "ranked": arms.ranked, "published": arms.published}
    imported = Imported.model_validate(facts | stated | {"keep": options.keep})
    return imported_protocol(imported_terms(data), imported, simulated=data.simulated)
