"""Rounds in which the means jump so that the best arm is best no longer, and how play recovers."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.diagnostics.rounds import of_choices

NEAR = 5
"""The rounds that count as just before, or just after."""
RUN = 3
"""The hits in a row that count as a recovery."""
_LONGEST_FOLLOWED = 20
_DRIFTS = 6  # a jump is this many times a game's usual step, which no random walk takes
_SHARE_OF_GAP = 0.25  # and this much of the gap between the arms, which no rounding is


def _dethroned(rounds: pd.DataFrame, arms: Arms) -> np.ndarray:
    """Round × arm: true where a jump has just ended the arm's time as a best one."""
    if "mean1" not in rounds and "best1" not in rounds:
        return np.zeros((len(rounds), arms.count), bool)
    best, games = pd.DataFrame(arms.best_in(rounds)), rounds["game_id"]
    worth = pd.DataFrame(arms.means_in(rounds)) if "mean1" in rounds else best
    follows = (games.diff() == 0) & (rounds["round"].diff() == 1)
    step = worth.diff().abs().max(axis=1).where(follows)
    usual = games.map(step.groupby(games).quantile(0.8, interpolation="lower"))
    gap = (worth.max(axis=1) - worth.min(axis=1)).groupby(games).transform("mean")
    jumped = (step > _DRIFTS * usual) & (step > _SHARE_OF_GAP * gap)
    return ((best.shift() == 1) & (best == 0)).to_numpy() & jumped.to_numpy()[:, None]


def reversal_columns(rounds: pd.DataFrame, arms: Arms) -> dict[str, pd.Series | int]:
    """For scored rounds; none if they have no reversal.

    `since_reversal` is 1 in the first round with new means, and `until_reversal` is 0 in the last
    with the old. What a reversal's recovery took stands in that first round.
    """
    dethroned, games = _dethroned(rounds, arms), rounds["game_id"]
    if not (reverses := pd.Series(dethroned.any(axis=1))).any():
        return {}
    stretch, at = (reverses | (games.diff() != 0)).cumsum(), rounds["round"].where(reverses)
    since = rounds["round"] + 1 - at.groupby(games).ffill()
    until = rounds["round"] + 1 - at.groupby(games).shift(-1).groupby(games).bfill()
    # Every reversal is followed equally long, or frequent ones would seem quicker to recover from.
    lasts = since.groupby(stretch).transform("max")[reverses]
    lengths = lasts.groupby(rounds["condition"]).quantile(0.25, interpolation="lower")
    followed = int(min(lengths.min(), _LONGEST_FOLLOWED))
    arm = rounds["arm"].groupby(games).ffill()
    # Someone who was on another arm has nothing to give up.
    surprised = of_choices(arm.shift().to_numpy() - 1, dethroned) == 1
    counted = (lasts >= followed).reindex(rounds.index, fill_value=False) & surprised
    stays = ((arm == arm.shift()) & (since <= followed)).groupby(stretch).cummin()
    run_ends = (rounds["hit"].rolling(RUN).sum() == RUN) & since.between(RUN, followed)
    took = (since - RUN).where(run_ends).groupby(stretch).transform("min")
    return {
        "since_reversal": since,
        "until_reversal": until,
        "followed": followed,
        "perseveration": stays.groupby(stretch).transform("sum").where(counted),
        "rounds_to_recover": took.fillna(followed).where(counted),
        "recovered": took.notna().astype(float).where(counted),
    }


def around_reversals(rounds: pd.DataFrame) -> pd.DataFrame:
    """The rounds near a reversal, placed by `since_reversal`. One between two appears twice."""
    before = rounds[rounds["until_reversal"] > -NEAR]
    after = rounds[rounds["since_reversal"] <= rounds["followed"]]
    both = [before.assign(since_reversal=before["until_reversal"]), after]
    return pd.concat(both, ignore_index=True).astype({"since_reversal": int})
