"""Conditions whose rewards differ in level, as a frame of gains does from one of losses."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms, Dataset
from manyarms.tasks.bandit.design import BanditDesign
from manyarms.tasks.bandit.rewards import Rewards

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


def apart_from_level(rewards: Rewards | BanditDesign) -> str:
    """The same for a frame of gains as for one of losses."""
    own = rewards.model_dump(include={*Rewards.model_fields} - {"lowest", "highest", "bounds"})
    own = Rewards.model_construct().model_dump() | own
    base = np.mean(own["means"] or own["lose"])
    for name in ("means", "centre") if own["means"] else ("win", "lose"):
        own[name] = None if own[name] is None else np.subtract(own[name], base).round(6).tolist()
    return repr(own)


def differ_in_rewards(data: Dataset) -> bool:
    """Whether the protocol gives conditions or sessions rewards that differ in more than level."""
    if (steps := data.settings.get("bandit")) is None or data.protocol is None:
        return False
    shared = data.protocol.shared("bandit")
    kinds = steps.map(lambda step: apart_from_level(step.rewards or shared)).rename("kind")
    games = data.bandit.drop_duplicates(["participant", "game"]).join(
        kinds, ["participant", "game"]
    )
    mixtures = games.groupby(["condition", "session"])["kind"].agg(frozenset)
    return mixtures.nunique() > 1


def mixes_levels(rounds: pd.DataFrame) -> bool:
    return "level" in rounds and rounds["level"].nunique() > 1
