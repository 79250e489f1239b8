"""Putting recognised tables together as one dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Arms, Dataset
from manyarms.modeling.data.importing import layouts, traits
from manyarms.modeling.data.importing.findings import CHECK, READ, Findings, some
from manyarms.modeling.data.importing.layouts import Layout, Sheet
from manyarms.modeling.data.importing.matching import matched_traits
from manyarms.modeling.tasks.registry import analysis_of, built_in_analyses

ArmLabels = int | Sequence[str | int] | None
"""How many arms there are, or their labels from best to worst."""


@dataclass(frozen=True)
class ScaleItems:
    """The answers behind one score of a rating scale."""

    scale: str
    score: str
    example: bool
    """The items only stand in for a validated instrument's wording."""
    citation: str
    answers: pd.DataFrame
    """Participant × item, with reversed items turned round; NaN if unanswered."""


@dataclass(frozen=True, eq=False, repr=False)
class AuditedDataset(Dataset):
    """A dataset, with what was learnt while reading it."""

    findings: Findings = field(default_factory=Findings)
    scales: tuple[ScaleItems, ...] = ()
    id_matches: pd.DataFrame = field(default_factory=pd.DataFrame)


def tidy(rows: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    rows = rows if "session" in rows else rows.assign(session=1)
    return rows.reindex(columns=list(columns)).astype(dict(columns)).reset_index(drop=True)


def _is_simulated(sheets: list[Sheet]) -> bool:
    marks = {
        cell.lower() in ("1", "1.0", "1,0", "true"): sheet.source
        for sheet in sheets
        for cell in sheet.cells("simulated").unique()
    }
    if len(marks) > 1:
        raise ManyarmsError(
            f"{marks[True]} has simulated rows and {marks[False]} has real ones. They cannot be "
            "analysed together. Remove one kind."
        )
    return True in marks


def _players(rounds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A condition belongs to the person only if all their games have it."""
    pairs = pd.concat(
        [rows[["participant", "condition"]].drop_duplicates() for rows in rounds.values()]
    )
    labels = pairs.groupby("participant")["condition"]
    return labels.first().where(labels.nunique() == 1, "").to_frame()


def with_columns(data: AuditedDataset, columns: pd.DataFrame) -> AuditedDataset:
    """Add facts about the participants. A `condition` among them labels games that have none."""
    people = data.participants.join(columns.drop(columns="condition", errors="ignore"))
    if "condition" in columns and not data.groups:
        labels = columns["condition"].reindex(people.index).fillna("").astype(str)
        if (labels == EVERYONE).any():
            raise ManyarmsError(f"The condition '{EVERYONE}' stands for everyone. Rename it.")
        people["condition"] = labels
        rounds = {
            task: rows.assign(condition=rows["participant"].map(labels).astype(str))
            for task, rows in data.rounds.items()
        }
        data = replace(data, rounds=rounds)
    people = traits.with_risk_scores(people, data.findings)
    if data.protocol and not data.protocol.imported:
        return replace(data, participants=people)
    defaults = tuple(
        name for name in traits.PUBLISHED_TRAITS if name in people and people[name].notna().any()
    )
    return replace(data, participants=people, traits=defaults)


def _with_traits(data: AuditedDataset, sheets: list[Sheet], playing: list[Sheet]) -> AuditedDataset:
    findings, codes = data.findings, data.participants.index
    tables = [traits.constant_columns(sheet, findings) for sheet in playing]
    if trait_sheets := _of(sheets, layouts.TRAITS):
        given = traits.read_traits(trait_sheets, findings)
        matched, pairs = matched_traits(codes, given, _of(sheets, layouts.MATCHES), findings)
        data, tables = replace(data, id_matches=pairs), [matched, *tables]
    elif _of(sheets, layouts.MATCHES):
        raise ManyarmsError("ID matches need the traits. Give all the files of the first import.")
    data = with_columns(data, traits.merged(tables, findings))
    unmatched = {finding.participant for finding in findings if finding.topic == "no traits"}
    traits.report_missing(data.participants.drop(index=list(unmatched)), data.traits, findings)
    return data


def _of(sheets: list[Sheet], *kinds: Layout) -> list[Sheet]:
    return [sheet for sheet in sheets if sheet.layout in kinds]


def _summarise(data: AuditedDataset) -> None:
    for task, rows in data.rounds.items():
        if len(rows):
            games = rows.groupby(["participant", "condition", "game"]).size()
            lengths = some(
                f"{length} ({count:,})"
                for length, count in games.value_counts().sort_index().items()
            )
            message = (
                f"{rows['participant'].nunique():,} participants played {len(rows):,} "
                f"{analysis_of(task).title} rounds in {len(games):,} games. "
                f"Lengths (games): {lengths}."
            )
            data.findings.add(READ, "kept", message)
    codes = data.participants.index
    for code in codes[codes.str.casefold().duplicated(keep=False)]:
        message = "Another ID differs only in letter case. They count as two people."
        data.findings.add(CHECK, "similar IDs", message, code)
    if data.groups:
        data.findings.add(READ, "conditions", f"The conditions are {some(data.groups, 20)}.")


def assemble(
    sheets: list[Sheet], labels: ArmLabels = None, known: Mapping[str, Arms] | None = None
) -> AuditedDataset:
    """`known` has what an earlier import found out about each task's arms."""
    findings, mappable = Findings(), layouts.mappable_roles()
    for sheet in sheets:
        roles = ", ".join(
            f"{name} as {role}"
            for role, name in sheet.columns.items()
            if role in mappable and name != role
        )
        message = f"{len(sheet.table):,} rows of {sheet.layout.title}{'; ' * bool(roles)}{roles}."
        findings.add(READ, "file", message, source=sheet.source)
    if not (playing := [sheet for sheet in sheets if sheet.layout.holds_choices]):
        raise traits.not_choices(sheets[0])
    simulated, rounds, arms = _is_simulated(playing), {}, {}
    for task, analysis in built_in_analyses().items():
        if _of(playing, *analysis.layouts):
            own = _of(sheets, *analysis.layouts)
            rows, arms[task] = analysis.read(own, labels, (known or {}).get(task), findings)
            rounds[task] = tidy(rows, analysis.columns)
    if not any(map(len, rounds.values())):
        raise ManyarmsError(
            f"{some(s.source for s in playing)}: no row holds a usable choice. Check the file."
        )
    data = AuditedDataset(
        _players(rounds), rounds, arms=arms, simulated=simulated, findings=findings
    )
    data = _with_traits(data, sheets, playing)
    _summarise(data)
    return data
