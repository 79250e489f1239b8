"""The columns of a round that a model may read, and whether a study's are enough for it."""

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.data.importing.sheet import KEPT
from manyarms.modeling.fitting.dynamics import safe_arms
from manyarms.modeling.fitting.haste import QUICKEST
from manyarms.modeling.models.by_condition import condition_column
from manyarms.modeling.models.family import Family, flat
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.stepping import likelihoods
from manyarms.modeling.models.traces import read_by, trace
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.tasks.schedule import by_arm

_MOST_CONDITIONS = 64


def further_columns(data: Dataset, task: str) -> pd.DataFrame:
    """Every number that the rounds have, with the rewards as they were shown as `points`."""
    rounds, arms, analysis = data.rounds[task], data.arms[task], analysis_of(task)
    table = rounds.select_dtypes(["number", "bool"]).drop(columns=analysis.choice)
    names = dict(zip(by_arm("draw", arms.count), by_arm("points", arms.count), strict=True))
    table = table.drop(columns=["points", *names.values()], errors="ignore")
    table = table.rename(columns=names | {"reward": "points"})
    if arms.count == 2 and not analysis.level_column:
        table[by_arm("safe", arms.count)] = safe_arms(rounds, arms)
    own = {name: name.removeprefix(KEPT) for name in table}
    taken = {*table, *rounds, *names, "choice"}
    table = table.rename(columns={name: x for name, x in own.items() if x not in taken})
    labels = rounds["condition"].unique()
    marks = {condition_column(x): rounds["condition"] == x for x in labels[:_MOST_CONDITIONS] if x}
    return table.assign(rt=table.get("rt", np.nan), **marks)


def require_columns(family: Family, games: Games, planned: bool = False) -> None:
    """Each column that the model reads must be there, and have no gap that it does not test for."""
    traced = trace(family)
    for name in read_by([*traced.round, *flat(traced.regressors)]):
        if name not in games.seen:
            keeping = f"To bring one in from your files, import them with --keep {name}."
            raise ManyarmsError(
                f"In the model {family.name}: {unknown('column', name, games.seen)} {keeping}"
            )
    for name in traced.columns:
        gaps = np.isnan(games.seen[name]) & games.played
        if gaps.any() and name not in traced.tested_for_gaps:
            raise ManyarmsError(
                f"The model {family.name} reads {name}, which {gaps.sum():,} of "
                f"{games.played.sum():,} rounds lack. Say what holds there, as in "
                f'np.where(np.isnan(seen["{name}"]), 0, seen["{name}"]).'
            )
    if family.timed and not planned and np.isnan(games.seen["rt"][games.chosen]).mean() > 0.5:
        raise ManyarmsError(
            f"Most choices have no response time of {QUICKEST} s or more, which +ddm needs. Import "
            "the files with --column rt=NAME, or leave out +ddm."
        )


def replay_cautions(family: Family, rounds: pd.DataFrame) -> list[str]:
    own = [name for name in family.columns if name in ("rt", "rating") or KEPT + name in rounds]
    if not (family.own and (own := [x for x in own if x != "rt" or not family.timed])):
        return []
    return [
        f"When {family.name} plays, as in its predictive checks, {', '.join(own)} stay as they "
        "were with the real choices. For what another arm paid, read draw1, draw2, … instead."
    ]


def require_informed(family: Family, games: Games) -> None:
    """Refuse a parameter on which no round of these games depends."""
    names = family.effects + family.shared
    moved = np.random.default_rng(0).normal(0, 0.2, len(names)) + np.eye(len(names) + 1, len(names))
    chances = likelihoods(family, dict(zip(names, moved.T[..., None], strict=True)), games)
    for name, each in zip(names, chances, strict=False):
        if ((each == chances[-1]) & (each > 0)).all():
            raise ManyarmsError(
                f"In the model {family.name}, {name} changes nothing on these data. Check the "
                "test that it is under, or remove it."
            )
