"""Any source of data, as the tidy dataset that analyses take."""

import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Dataset, Source
from manyarms.modeling.data.importing import AUDIT_FILE, TRAITS_FILE, choice_files
from manyarms.modeling.data.importing.assembly import (
    AuditedDataset,
    ScaleItems,
    assemble,
    with_columns,
)
from manyarms.modeling.data.importing.findings import CHECK, SET_ASIDE, Finding, Findings, some
from manyarms.modeling.data.importing.layouts import read_sheets, read_traits_sheet
from manyarms.modeling.data.importing.options import ArmLabels, Codes, Columns, Options, texts
from manyarms.modeling.data.importing.traits import read_traits
from manyarms.modeling.data.loading.recorded import load_recorded
from manyarms.modeling.tasks.registry import built_in_analyses
from manyarms.sessions.cubicles.erasing import OWN_COLUMNS
from manyarms.sessions.study.folder import Study
from manyarms.table_files import read_table

_URGENT = ("design changed", "conflict", "stray file", "own columns", "best arm", "altered")
notes = logging.getLogger("manyarms")


def load(
    source: Source | Study,
    *,
    columns: Columns | None = None,
    arms: ArmLabels = None,
    missing: Codes | None = None,
    ids: str | None = None,
) -> Dataset:
    """Read a study folder, or a long table of choices, as a `Dataset`.

    Args:
        source: A study folder, a file or DataFrame of choices, or a `Dataset`, which is returned
            as it is. The other arguments apply only to a file or DataFrame.
        columns: Your own column names by role, such as `{"arm": "pick"}`.
        arms: The number of arms, or their labels from best to worst.
        missing: The codes that mean no response, such as `[-99, 999]`; "none" if no other does.
        ids: "same" if each ID is one person; else "per-condition" or "per-session".

    >>> data = manyarms.load("my-study")
    >>> data.participants
    """
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str):
        source = Path(source)
    if isinstance(source, pd.DataFrame) or isinstance(source, Path) and source.is_file():
        findings, options = Findings(), Options(columns or {}, arms, texts(missing), ids=ids)
        data = assemble(read_sheets([source], options, findings), findings)
        if aside := (findings.table()["level"] == SET_ASIDE).sum():
            notes.warning(f"Note: {aside} thing(s) were set aside. manyarms.audit lists them.")
    else:
        data = _load_study(Study.open(source))
    for finding in data.findings:
        if finding.topic in _URGENT:
            notes.warning(f"Note: {finding.message}")
    return data


def audit(source: Source) -> pd.DataFrame:
    """What was read, what was set aside and why, and what to check: a row a finding.

    Args:
        source: A study folder, a long table of choices, or a `Dataset`.

    >>> manyarms.audit("my-study").query("level != 'read'")
    """
    data = load(source)
    return (data.findings if isinstance(data, AuditedDataset) else Findings()).table()


def scale_items(source: Source) -> list[ScaleItems]:
    """The answers behind each rating scale's scores. Imported studies have only the scores."""
    data = load(source)
    scales = data.scales if isinstance(data, AuditedDataset) else ()
    return [replace(s, answers=s.answers.reindex(data.participants.index)) for s in scales]


def _load_study(study: Study) -> AuditedDataset:
    loaded = _load_imported(study) if study.protocol.imported else load_recorded(study)
    data = replace(loaded, simulated=study.simulated, protocol=study.protocol, folder=study.folder)
    own = study.folder / OWN_COLUMNS
    return _with_own_columns(data, own) if own.is_file() else data


def _load_imported(study: Study) -> AuditedDataset:
    if not (files := choice_files(study)):
        raise ManyarmsError(f"{study.data} has lost its tables. Import the files to a new folder.")
    stated = {task: analysis.arms_of(study) for task, analysis in built_in_analyses().items()}
    known = {task: arms for task, arms in stated.items() if arms}
    data = assemble(read_sheets(files, Options(), Findings()), Findings(), known)
    if data.simulated != study.simulated:
        raise ManyarmsError(
            f"{study.folder}: the protocol and the rows disagree about being simulated. Import "
            "again."
        )
    people = read_traits([read_traits_sheet(study.data / TRAITS_FILE)], Findings())
    if strangers := list(data.participants.index.difference(people.index)):
        raise ManyarmsError(
            f"{study.data}: the IDs {some(strangers)} are not in {TRAITS_FILE}. A spreadsheet may "
            "have changed them, as from 007 to 7. Import the files to a new folder."
        )
    path, findings = study.folder / AUDIT_FILE, Findings()
    if path.exists():
        saved = read_table(path, required=Finding._fields)[list(Finding._fields)]
        findings.extend(map(Finding._make, saved.to_numpy().tolist()))
    bare = replace(data, participants=data.participants[["condition"]], findings=findings)
    return with_columns(bare, people)


def _with_own_columns(data: AuditedDataset, path: Path) -> AuditedDataset:
    findings = Findings()
    own = read_traits([read_traits_sheet(path)], findings)
    data.findings.extend(finding._replace(source=path.name) for finding in findings)
    taken = data.participants.columns.drop([] if data.groups else ["condition"])
    if clashes := list(own.columns.intersection(taken)):
        raise ManyarmsError(
            f"{path}: the study already has {some(clashes)}. Rename or remove that column."
        )
    if absent := list(data.participants.index.difference(own.index)):
        message = f"{path.name} has no row for {some(absent)}, so its columns are missing for them."
        data.findings.add(CHECK, "own columns", message, source=path.name)
    return with_columns(data, own)
