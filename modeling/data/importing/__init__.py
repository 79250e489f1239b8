"""Turning files that were collected elsewhere into a study folder."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from manyarms.disk import filling, replace_file, replacing, visible
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.data.importing.arms import Arms
from manyarms.modeling.data.importing.assembly import AuditedDataset, assemble
from manyarms.modeling.data.importing.findings import READ
from manyarms.modeling.data.importing.layouts import MATCHES, Columns, Sheet, read_sheets
from manyarms.modeling.data.importing.matching import MATCH_FILE
from manyarms.sessions.study.creation import new_imported
from manyarms.sessions.study.folder import PROTOCOL, Study
from manyarms.sessions.study.payoff import Payment
from manyarms.sessions.study.protocol import Imported
from manyarms.tables import table_bytes

AUDIT_FILE, TRAITS_FILE = "import-audit.csv", "traits.csv"
CHOICE_FILES = ("bandit.csv", "horizon.csv")
FileOrTable: TypeAlias = Path | str | pd.DataFrame


def import_files(
    files: FileOrTable | Iterable[FileOrTable],
    to: Path | str,
    *,
    columns: Columns | None = None,
    arms: Arms = None,
) -> pd.DataFrame:
    """Make a study folder from tables of choices, traits and draws, and return its audit.

    `columns` gives your own column names by role. `arms` is the number of arms, or their labels
    from best to worst. To confirm ID matches, repeat the call with the match file added.

    >>> manyarms.import_files(["rounds.csv", "traits.xlsx"], to="study", columns={"arm": "pick"})
    """
    given = [files] if isinstance(files, FileOrTable) else list(files)
    if not given:
        raise ManyarmsError("There is nothing to import. Give at least one file of choices.")
    sources = [file if isinstance(file, pd.DataFrame) else Path(file) for file in given]
    sheets, folder = read_sheets(sources, columns or {}), Path(to)
    data = assemble(sheets, arms)
    choices, audit = _choice_files(data), _audit(data)
    people = data.participants.drop(columns="condition").reset_index()
    tables = {f"data/{TRAITS_FILE}": people, AUDIT_FILE: audit}
    if len(data.id_matches):
        tables[MATCH_FILE] = data.id_matches
    repeat = _repeats_import(folder, sheets, choices)
    with nullcontext(folder) if repeat else filling(folder) as target, replacing() as write:
        if not repeat:
            _create(target, data, choices)
        for name, table in tables.items():
            write(target / name, table_bytes(table))
    return audit


def _choice_files(data: AuditedDataset) -> dict[str, bytes]:
    marks = {"phase": "main", "simulated": int(data.simulated)}
    bandit = data.bandit.assign(button="", timed_out=data.bandit["arm"].isna().astype(int), **marks)
    tables = zip(CHOICE_FILES, (bandit, data.horizon.assign(**marks)), strict=True)
    return {name: table_bytes(rows) for name, rows in tables if len(rows)}


def _repeats_import(folder: Path, sheets: list[Sheet], choices: dict[str, bytes]) -> bool:
    """Confirmed matches may be passed back to the same folder, as long as no choice changes."""
    if not any(sheet.layout is MATCHES for sheet in sheets) or not (folder / PROTOCOL).is_file():
        return False
    stored = {p.name: p.read_bytes() for p in visible(folder / "data") if p.name in CHOICE_FILES}
    return stored == choices and Study.open(folder).protocol.imported is not None


def imported_terms(data: Dataset) -> Payment:
    """Ferecatu and De Bruyn's (2022) terms for a bandit on their scale; otherwise none."""
    published = len(data.bandit) and (data.prior_mean, data.reward_sd) == (50, 15)
    terms = {"show_up_fee": 1, "bandit_points_per_unit": 1500} if published else {"show_up_fee": 0}
    return Payment.model_validate(terms)


def _create(folder: Path, data: AuditedDataset, choices: dict[str, bytes]) -> None:
    task = Imported(arms=data.arms, prior_mean=data.prior_mean, sd=data.reward_sd)
    study = new_imported(folder, payment=imported_terms(data), task=task, sets=data.stimuli)
    if data.simulated:
        from manyarms.sessions.running.simulated import mark_simulated

        mark_simulated(study)
    for name, content in choices.items():
        replace_file(study.data / name, content)


def _audit(data: AuditedDataset) -> pd.DataFrame:
    if len(data.bandit):
        data.findings.add(
            READ,
            "task",
            f"Assumed {data.arms} arms, a first expectation of {data.prior_mean:g} and a reward SD "
            f"of {data.reward_sd:g}. Change these, and the payment terms, in {PROTOCOL}.",
        )
    audit = data.findings.table()
    # The audit travels with the study and its report, so it keeps no folder of this computer.
    return audit.assign(source=[Path(source).name for source in audit["source"]])
