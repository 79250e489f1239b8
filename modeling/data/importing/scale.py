"""The scale of a task's rewards: what a newcomer expects of an arm, and how much rewards vary."""

from dataclasses import replace

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import (
    GAME,
    MEASURED,
    OFFSET_COLUMN,
    PUBLISHED,
    SCALE_COLUMNS,
    STATED,
    Arms,
)
from manyarms.modeling.data.importing.sheet import Sheet

_ENOUGH = 100
"""Fewer rewards than this cannot overrule a published layout."""
_FRAMES_APART = 1.5
"""In SDs of a condition's rewards."""


def _clipped(rewards: pd.Series) -> pd.Series:
    """So that a slip or a rare jackpot moves nothing."""
    trimmed, ordered = (len(rewards) + 180) // 200, np.sort(rewards)
    return rewards.clip(ordered[trimmed], ordered[-1 - trimmed])


def _expected(paid: pd.DataFrame, choice: str) -> pd.Series:
    """What each arm paid in each game, had it been played at random times.

    Where arms drift or reverse, good players choose each while it pays well. The arms' means or
    draws show how much better than usual that was.
    """
    rewards, games = _clipped(paid["reward"]), [paid[name] for name in GAME]
    played = np.arange(len(paid)), paid[choice].fillna(1).to_numpy(int) - 1
    for stem in ("mean", "draw"):
        worth = paid.filter(regex=rf"^{stem}\d+$").astype(float)
        if worth.notna().to_numpy().any():
            now = pd.Series(worth.to_numpy()[played], paid.index)
            timing = now - worth.groupby(games).transform("mean").to_numpy()[played]
            rewards = rewards - (timing * _slopes(rewards, now, paid["condition"])).fillna(0)
            break
    return rewards.groupby([*games, paid[choice]]).mean()


def _slopes(rewards: pd.Series, worth: pd.Series, conditions: pd.Series) -> pd.Series:
    """Means may be in other units than rewards: chances of a gain here, and of a loss there."""
    x = worth - worth.groupby(conditions).transform("mean")
    covariance, variance = ((x * y).groupby(conditions).transform("sum") for y in (rewards, x))
    return covariance / variance


def _measured(rounds: pd.DataFrame, choice: str, within_games: bool) -> tuple[float, float]:
    """The mean over each game's arms of what they paid, and the rewards' SD about an arm's mean.

    Both follow any change of units. Counting each arm once, however often it was played, keeps
    good players from raising the expectation.
    """
    paid = rounds.dropna(subset="reward")
    if paid.empty:
        return Arms.prior_mean, Arms.sd
    rewards = _clipped(paid["reward"])
    if within_games:
        plays = rewards.groupby([paid[name] for name in (*GAME, choice)], sort=False)
        squares = ((rewards - plays.transform("mean")) ** 2).sum()
        spread = np.sqrt(squares / max(len(rewards) - plays.ngroups, 1))
    else:
        # Arms that hardly vary would otherwise put the rewards hundreds of SDs apart.
        about_arms = rewards - rewards.groupby(paid[choice]).transform("mean")
        spread = max(about_arms.std(ddof=0), rewards.std(ddof=0) / 2)
    return float(_expected(paid, choice).mean()), float(spread or rewards.std(ddof=0) or 1)


def _frames(rounds: pd.DataFrame, choice: str) -> dict[str, float]:
    """Each condition's first expectation less the study's, if their rewards lie as far apart as
    gains and losses do. One expectation for both would pass for an effect on learning."""
    paid = rounds.dropna(subset="reward")
    if paid["condition"].nunique() < 2:
        return {}
    rewards, arms = _clipped(paid["reward"]), _expected(paid, choice)
    levels = arms.groupby("condition").mean()
    spread = (rewards - rewards.groupby(paid["condition"]).transform("mean")).std()
    return (levels - arms.mean()).to_dict() if np.ptp(levels) > _FRAMES_APART * spread else {}


def _suits(published: Arms, scale: tuple[float, float]) -> bool:
    """Whether rewards are in a published design's units."""
    mean, sd = scale
    return abs(mean - published.prior_mean) < published.sd / 3 and abs(sd / published.sd - 1) < 0.1


def _exported(sheets: list[Sheet]) -> tuple[float, float] | None:
    """The scale that our own exports state, if they all state the same."""
    if not all(sheet.ours and set(SCALE_COLUMNS) <= set(sheet.table) for sheet in sheets):
        return None
    stated = np.unique(np.concatenate([sheet.matrix(SCALE_COLUMNS) for sheet in sheets]), axis=0)
    return (
        (float(stated[0, 0]), float(stated[0, 1]))
        if len(stated) == 1 and stated[0, 1] > 0
        else None
    )


def exported_offsets(sheets: list[Sheet]) -> dict[str, float]:
    """What our own exports say that each condition adds to the first expectation."""
    return {
        label: float(offset)
        for sheet in sheets
        if sheet.ours and OFFSET_COLUMN in sheet.table
        for label, offset in zip(
            sheet.labels("condition"), sheet.matrix([OFFSET_COLUMN])[:, 0], strict=True
        )
        if not np.isnan(offset)
    }


def with_scale(
    arms: Arms,
    rounds: pd.DataFrame,
    choice: str,
    sheets: list[Sheet],
    published: Arms | None,
    *,
    within_games: bool = False,
) -> Arms:
    """`published` is the design that the files' layout is from, if any."""
    if offsets := {} if within_games else _frames(rounds, choice):
        rounds = rounds.assign(reward=rounds["reward"] - rounds["condition"].map(offsets))
    scale, source = _measured(rounds, choice, within_games), MEASURED
    if stated := _exported(sheets):
        scale, source, offsets = stated, STATED, {}
    elif published and (_suits(published, scale) or rounds["reward"].count() < _ENOUGH):
        scale, source = (published.prior_mean, published.sd), PUBLISHED
    return replace(
        arms,
        prior_mean=scale[0],
        sd=scale[1],
        scale_source=source,
        offsets=offsets,
        published=bool(published) or arms.published,
    )
