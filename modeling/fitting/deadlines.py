"""The deadline of each round, for a model of response times."""

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import GAME, Dataset
from manyarms.modeling.data.importing.sheet import KEPT
from manyarms.modeling.fitting.dynamics import CELL, Stated
from manyarms.modeling.tasks.registry import analysis_of

DEADLINE, PROTOCOL, COLUMN = "deadline", "the protocol", "the column deadline"


def _by_round(data: Dataset, task: str, source: str) -> np.ndarray:
    rounds = data.rounds[task]
    if source == COLUMN:
        seconds = rounds[KEPT + DEADLINE].to_numpy()
        return seconds / (1000 if np.nanmin(seconds) > 20 * rounds["rt"].median() + 30 else 1)
    if task not in data.settings:  # games that are only planned bring their own
        return rounds.reindex(columns=[DEADLINE]).to_numpy(float)[:, 0]
    games = pd.MultiIndex.from_frame(rounds[["participant", "game"]])
    return (
        data.settings[task].map(lambda step: step.deadline_seconds).reindex(games).to_numpy(float)
    )


def _edge(times: pd.Series, missed: pd.Series) -> float:
    """A deadline that people often miss leaves the times a sharp upper edge."""
    cut = missed.mean() > 0.005 and times.count() > 100 and times.max() < 1.1 * times.quantile(0.99)
    return np.ceil(times.max() * 100) / 100 if cut else np.nan


def designed_deadline(data: Dataset, task: str) -> Stated:
    """If one cell has several, the longest stands for them in what the fit states."""
    rounds = data.rounds[task]
    cells = [rounds[name] for name in CELL]
    ours = data.protocol and not data.protocol.imported
    if ours or KEPT + DEADLINE in rounds:
        source = PROTOCOL if ours else COLUMN
        each = pd.Series(_by_round(data, task, source), rounds.index).groupby(cells).max()
    else:
        source, missed = "the data", rounds[analysis_of(task).choice].isna()
        each = rounds["rt"].groupby(cells).apply(lambda times: _edge(times, missed[times.index]))
        if each.min() > 0.97 * each.max() and rounds["rt"].max() <= 1.01 * each.max():
            each[:] = max(each.max(), rounds["rt"].max())
    return Stated.by_cell({cell: None if np.isnan(x) else x for cell, x in each.items()}, source)


def _require_plausible(times: pd.Series, missed: pd.Series, seconds: np.ndarray) -> None:
    if (late := times > 1.05 * seconds).mean() > 0.02:
        raise ManyarmsError(
            f"{late.mean():.0%} of the responses came after their deadline. Correct it, or give "
            "each condition its own with --set deadline@CONDITION=SECONDS."
        )
    if missed.any() and seconds[missed].min() > 10 * times.max():
        raise ManyarmsError(
            f"The deadline is {seconds[missed].min():g} s, but no response took over "
            f"{times.max():g} s. Give it in seconds."
        )


def with_deadlines(data: Dataset, task: str, deadline: Stated | None) -> pd.DataFrame:
    """The task's rounds. If a model has a deadline, those that missed it are filled in to be kept.

    Such a round repeats the last choice, so that it is no switch, and its time is the deadline.
    """
    rounds, analysis = data.rounds[task].reset_index(drop=True), analysis_of(task)
    if not (deadline and deadline.value):
        return rounds.assign(missed=0.0, deadline=np.nan)
    if deadline.source in (PROTOCOL, COLUMN):
        seconds = _by_round(data, task, deadline.source)
    else:
        cells = zip(*(rounds[name] for name in CELL), strict=True)
        seconds = np.array([deadline.at(cell) or np.nan for cell in cells])
    chosen, times = rounds[analysis.choice], rounds.reindex(columns=["rt"])["rt"]
    missed = chosen.isna() & ~np.isnan(seconds)
    if deadline.source != PROTOCOL:
        _require_plausible(times, missed, seconds)
    last = chosen.groupby([rounds[name] for name in GAME]).ffill().fillna(analysis.first_choice)
    return rounds.assign(
        **{analysis.choice: chosen.mask(missed, last)},
        reward=rounds["reward"].mask(missed, data.arms[task].prior_mean),
        rt=times.mask(missed, seconds),
        missed=1.0 * missed,
        deadline=seconds,
    )
