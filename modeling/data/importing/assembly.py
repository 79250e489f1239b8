"""Putting recognised tables together as one dataset."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Arms, Dataset
from manyarms.modeling.data.importing import layouts, traits
from manyarms.modeling.data.importing.findings import Findings, some
from manyarms.modeling.data.importing.matching import matched_traits
from manyarms.modeling.data.importing.people import told_apart
from manyarms.modeling.data.importing.scale import exported_offsets
from manyarms.modeling.data.importing.sheet import CARRIED, Layout, Sheet
from manyarms.modeling.data.importing.summary import summarise
from manyarms.modeling.tasks.registry import built_in_analyses

_FURTHER = re.compile(rf"(mean|draw|best)\d+|forced|{CARRIED}")
"""The columns that a task's table has only if its files do."""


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


def _with_traits(data: AuditedDataset, sheets: list[Sheet]) -> AuditedDataset:
    findings, codes = data.findings, data.participants.index
    visits = any((rows["session"] > 1).any() for rows in data.rounds.values())
    playing = [sheet for sheet in sheets if sheet.layout.holds_choices]
    tables = [traits.constant_columns(sheet, findings, visits=visits) for sheet in playing]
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


def assemble(
    sheets: list[Sheet], findings: Findings, known: Mapping[str, Arms] | None = None
) -> AuditedDataset:
    """`known` has what an earlier import found out about each task's arms."""
    if not any(sheet.layout.holds_choices for sheet in sheets):
        raise traits.not_choices(sheets[0])
    sheets = told_apart(sheets, findings)
    playing = [sheet for sheet in sheets if sheet.layout.holds_choices]
    simulated, rounds, arms = _is_simulated(playing), {}, {}
    for task, analysis in built_in_analyses().items():
        if _of(playing, *analysis.layouts):
            own = _of(sheets, *analysis.layouts)
            rows, arms[task] = analysis.read(own, (known or {}).get(task), findings)
            arms[task] = replace(arms[task], offsets=exported_offsets(own) or arms[task].offsets)
            further = [name for name in rows if _FURTHER.fullmatch(name)]
            rounds[task] = tidy(rows, {**analysis.columns, **dict.fromkeys(further, "float64")})
    if not any(map(len, rounds.values())):
        raise ManyarmsError(
            f"{some(s.source for s in playing)}: no row holds a usable choice. Check the file."
        )
    data = AuditedDataset(
        _players(rounds), rounds, arms=arms, simulated=simulated, findings=findings
    )
    data = _with_traits(data, sheets)
    if known is None:
        summarise(data, sheets, findings)
    return data
