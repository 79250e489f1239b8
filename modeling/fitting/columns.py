"""The columns of a round that a model may read, beyond the choice and its reward."""

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import GAME, Dataset
from manyarms.modeling.data.importing.sheet import KEPT
from manyarms.modeling.fitting.constants import DEADLINE, PROTOCOL
from manyarms.modeling.fitting.dynamics import Stated, safe_arms
from manyarms.modeling.models.family import Family, flat
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.traces import read_by, trace
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.tasks.schedule import by_arm


def _deadlines(data: Dataset, task: str, deadline: Stated) -> np.ndarray:
    rounds = data.rounds[task]
    if deadline.source != PROTOCOL:
        return np.full(len(rounds), deadline.value)
    if task not in data.settings:  # games that are only planned bring their own
        return rounds.get(DEADLINE, pd.Series(deadline.value, rounds.index)).to_numpy(float)
    seconds = data.settings[task].map(lambda step: step.deadline_seconds)
    return seconds.reindex(pd.MultiIndex.from_frame(rounds[["participant", "game"]])).to_numpy(
        float
    )


def with_deadlines(data: Dataset, task: str, deadline: Stated | None) -> pd.DataFrame:
    """The task's rounds. If a model has a deadline, those that missed it are filled in to be kept.

    Such a round repeats the last choice, so that it is no switch, and its time is the deadline.
    """
    rounds, analysis = data.rounds[task].reset_index(drop=True), analysis_of(task)
    if not (deadline and deadline.value):
        return rounds.assign(missed=0.0, deadline=np.nan)
    seconds, chosen = _deadlines(data, task, deadline), rounds[analysis.choice]
    missed = chosen.isna() & ~np.isnan(seconds)
    last = chosen.groupby([rounds[name] for name in GAME]).ffill().fillna(analysis.first_choice)
    return rounds.assign(
        **{analysis.choice: chosen.mask(missed, last)},
        reward=rounds["reward"].mask(missed, data.arms[task].prior_mean),
        rt=rounds.get("rt", pd.Series(np.nan, rounds.index)).mask(missed, seconds),
        missed=1.0 * missed,
        deadline=seconds,
    )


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
    return table.assign(rt=table.get("rt", np.nan))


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
            "Most choices have no response time, which +ddm needs. Import the files with --column "
            "rt=NAME, or leave out +ddm."
        )
