"""Putting recognised tables together as one dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import BANDIT_COLUMNS, EVERYONE, HORIZON_COLUMNS, Dataset
from manyarms.modeling.data.importing import layouts, traits
from manyarms.modeling.data.importing.arms import Arms
from manyarms.modeling.data.importing.findings import CHECK, READ, Findings, some
from manyarms.modeling.data.importing.layouts import Layout, Sheet
from manyarms.modeling.data.importing.matching import matched_traits
from manyarms.modeling.tasks.bandit.reading import bandit_rows, reward_scale
from manyarms.modeling.tasks.bandit.sets import matching_sets, read_draws
from manyarms.modeling.tasks.horizon.reading import horizon_rows

LABELLED_BANDIT_COLUMNS = BANDIT_COLUMNS | {"labelled_set": "str"}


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


def _players(bandit: pd.DataFrame, horizon: pd.DataFrame) -> pd.DataFrame:
    """A condition belongs to the person only if all their games have it."""
    pairs = pd.concat(
        [rows[["participant", "condition"]].drop_duplicates() for rows in (bandit, horizon)]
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
        bandit, horizon = (
            rows.assign(condition=rows["participant"].map(labels).astype(str))
            for rows in (data.bandit, data.horizon)
        )
        data = replace(data, bandit=bandit, horizon=horizon)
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
    for task, rows in (("bandit", data.bandit), ("Horizon", data.horizon)):
        if len(rows):
            games = rows.groupby(["participant", "condition", "game"]).size()
            lengths = some(
                f"{length} ({count:,})"
                for length, count in games.value_counts().sort_index().items()
            )
            message = (
                f"{rows['participant'].nunique():,} participants played {len(rows):,} {task} "
                "rounds "
                f"in {len(games):,} games. Lengths (games): {lengths}."
            )
            data.findings.add(READ, "kept", message)
    codes = data.participants.index
    for code in codes[codes.str.casefold().duplicated(keep=False)]:
        message = "Another ID differs only in letter case. They count as two people."
        data.findings.add(CHECK, "similar IDs", message, code)
    if data.groups:
        data.findings.add(READ, "conditions", f"The conditions are {some(data.groups, 20)}.")


def assemble(
    sheets: list[Sheet], arms: Arms = None, sets: Mapping[str, np.ndarray] | None = None
) -> AuditedDataset:
    findings, data = Findings(), AuditedDataset(pd.DataFrame())
    for sheet in sheets:
        roles = ", ".join(
            f"{name} as {role}"
            for role, name in sheet.columns.items()
            if role in layouts.ROLES and name != role
        )
        message = f"{len(sheet.table):,} rows of {sheet.layout.title}{'; ' * bool(roles)}{roles}."
        findings.add(READ, "file", message, source=sheet.source)
    if not (playing := _of(sheets, layouts.BANDIT, *layouts.HORIZON_LAYOUTS)):
        raise traits.not_choices(sheets[0])
    simulated = _is_simulated(playing)
    sets = sets or read_draws(_of(sheets, layouts.DRAWS))
    bandit = horizon = pd.DataFrame()
    if bandit_sheets := _of(sheets, layouts.BANDIT):
        drawn_arms = next((table.shape[1] for table in sets.values()), None)
        bandit, count = bandit_rows(bandit_sheets, drawn_arms if arms is None else arms, findings)
        if drawn_arms not in (None, count):
            raise ManyarmsError(
                f"The draws have {drawn_arms} arms, but --arms gives {count}. Correct one."
            )
        bandit = bandit.assign(set=matching_sets(bandit, sets, findings))
        data = replace(data, arms=count, stimuli=sets)
        if scale := reward_scale(bandit):
            data = replace(data, prior_mean=scale[0], reward_sd=scale[1])
    if horizon_sheets := _of(sheets, *layouts.HORIZON_LAYOUTS):
        horizon = horizon_rows(horizon_sheets, findings)
    if bandit.empty and horizon.empty:
        raise ManyarmsError(
            f"{some(s.source for s in playing)}: no row holds a usable choice. Check the file."
        )
    bandit, horizon = tidy(bandit, LABELLED_BANDIT_COLUMNS), tidy(horizon, HORIZON_COLUMNS)
    data = replace(
        data,
        participants=_players(bandit, horizon),
        bandit=bandit,
        horizon=horizon,
        simulated=simulated,
        findings=findings,
    )
    data = _with_traits(data, sheets, playing)
    _summarise(data)
    return data
