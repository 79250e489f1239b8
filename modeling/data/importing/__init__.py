"""Turning files that were collected elsewhere into a study folder."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from manyarms.disk import filling, replacing, visible
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms, Dataset
from manyarms.modeling.data.importing.assembly import ArmLabels, AuditedDataset, assemble
from manyarms.modeling.data.importing.findings import READ
from manyarms.modeling.data.importing.layouts import MATCHES, Columns, Sheet, read_sheets
from manyarms.modeling.data.importing.matching import MATCH_FILE
from manyarms.modeling.tasks.registry import analysis_of, built_in_analyses
from manyarms.sessions.study.creation import imported_protocol
from manyarms.sessions.study.folder import PROTOCOL, Study
from manyarms.sessions.study.payoff import Payment
from manyarms.table_files import table_bytes
from manyarms.tasks.task import RewardScale

AUDIT_FILE, TRAITS_FILE = "import-audit.csv", "traits.csv"
FileOrTable: TypeAlias = Path | str | pd.DataFrame


def import_files(
    files: FileOrTable | Iterable[FileOrTable],
    to: Path | str,
    *,
    columns: Columns | None = None,
    arms: ArmLabels = None,
) -> pd.DataFrame:
    """Make a study folder from tables of choices, traits and draws, and return its audit.

    To confirm ID matches, repeat the call with the match file added.

    Args:
        files: One or more CSV, TSV or xlsx files, or DataFrames. Each is known by its headers.
        to: The study folder to make. It must be new or empty.
        columns: Your own column names by role, such as `{"arm": "pick"}`.
        arms: The number of arms, or their labels from best to worst.

    >>> manyarms.import_files(["rounds.csv", "traits.xlsx"], to="study", columns={"arm": "pick"})
    """
    given = [files] if isinstance(files, FileOrTable) else list(files)
    if not given:
        raise ManyarmsError("There is nothing to import. Give at least one file of choices.")
    sources = [file if isinstance(file, pd.DataFrame) else Path(file) for file in given]
    sheets, folder = read_sheets(sources, columns or {}), Path(to)
    data = assemble(sheets, arms)
    own_files, audit = _task_files(data), _audit(data)
    people = data.participants.drop(columns="condition").reset_index()
    tables = {f"data/{TRAITS_FILE}": people, AUDIT_FILE: audit}
    if len(data.id_matches):
        tables[MATCH_FILE] = data.id_matches
    repeat = _repeats_import(folder, sheets, own_files)
    with nullcontext(folder) if repeat else filling(folder) as target, replacing() as write:
        for name, content in ({} if repeat else own_files | {PROTOCOL: _protocol(data)}).items():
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


def _protocol(data: Dataset) -> bytes:
    arms = next((arms for arms in data.arms.values() if arms.ranked), Arms())
    scale = RewardScale(arms=arms.count, prior_mean=arms.prior_mean, sd=arms.sd)
    return imported_protocol(payment=imported_terms(data), scale=scale, simulated=data.simulated)


def _audit(data: AuditedDataset) -> pd.DataFrame:
    for task in data.tasks:
        for assumption in analysis_of(task).assumptions(data):
            data.findings.add(READ, "task", assumption)
    audit = data.findings.table()
    # The audit travels with the study and its report, so it keeps no folder of this computer.
    return audit.assign(source=[Path(source).name for source in audit["source"]])
