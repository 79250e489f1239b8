"""Conditions whose rewards differ in level, as a frame of gains does from one of losses."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms

MIXED = "The conditions’ rewards differ in level, so only each condition has totals"


def _levels(rounds: pd.DataFrame, arms: Arms) -> dict[str, float]:
    """What each condition pays on the whole: by design, or else by ranges that do not overlap."""
    if arms.offsets:
        apart = np.ptp(list(arms.offsets.values())) > arms.sd / 2
        return {name: arms.prior_mean + x for name, x in arms.offsets.items()} if apart else {}
    ranges = rounds.groupby("condition")["reward"].agg(["min", "max"])
    apart = ranges["min"].max() >= ranges["max"].min() and (ranges["min"] < ranges["max"]).all()
    return ranges.mean(axis=1).to_dict() if apart else {}


def with_levels(rounds: pd.DataFrame, arms: Arms) -> pd.DataFrame:
    """If conditions differ in `level`, add it to scored rounds and take it off `last_reward`.

    A loss of 30 is then a good reward among losses of 50, as 70 is among gains of 50.
    """
    level = rounds["condition"].map(_levels(rounds, arms)).astype(float)
    if level.nunique() < 2:
        return rounds
    return rounds.assign(level=level, last_reward=rounds["last_reward"] - level)


def mixes_levels(rounds: pd.DataFrame) -> bool:
    return "level" in rounds and rounds["level"].nunique() > 1
