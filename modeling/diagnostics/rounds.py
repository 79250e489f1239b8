"""Model-free measures of free choices, by round and by game."""

import numpy as np
import pandas as pd
from scipy.special import expit

from manyarms.modeling.data.dataset import GAME, Arms
from manyarms.modeling.diagnostics.statistics import logit, pooled_mean
from manyarms.modeling.models.games import Games

FAST_SECONDS = 0.5
EDGE_ROUNDS = 10
REWARD_BINS = 10


def of_choices(choices: np.ndarray, by_arm: np.ndarray) -> np.ndarray:
    """The chosen arm's value in `by_arm` (… × arm). Choices count from 0; no choice gives NaN."""
    index = np.nan_to_num(choices).astype(int)[..., None]
    every = np.broadcast_to(by_arm, (*choices.shape, by_arm.shape[-1]))
    return np.where(np.isnan(choices), np.nan, np.take_along_axis(every, index, axis=-1)[..., 0])


def mean_where(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    counted = counted & ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(counted, values, 0).sum(axis=-1) / counted.sum(axis=-1)


def game_scores(games: Games, arms: Arms, measure: str) -> np.ndarray:
    """Each simulated game's switch rate, hit rate or mean reward, as study × game.

    Like `describe`'s tests, it covers only the rounds that every condition plays.
    """
    common = pd.Series(games.lengths).groupby(games.conditions).max().min()
    choices = games.seen["choice"]
    played = games.chosen & (np.arange(choices.shape[-1]) < common)
    if measure == "switch_rate":
        return mean_where(np.diff(choices, axis=-1) != 0, played[..., 1:])
    if measure == "hit_rate":
        return mean_where(of_choices(choices, arms.best_in(games.seen)), played)
    return mean_where(games.seen["reward"], played)


def scored_rounds(rounds: pd.DataFrame, arms: Arms) -> pd.DataFrame:
    """Add `switch`, `hit`, `regret` and `last_reward` to rounds that have their game's `length`.

    A first round is neither a switch nor a repeat, and nor is a missed or a forced one. The round
    after a missed one is compared with the last choice made.
    """
    rounds = rounds.assign(game_id=rounds.groupby(GAME, sort=False).ngroup())
    rounds = rounds.sort_values(["game_id", "round"], ignore_index=True)
    # Where rows are lost, the previous choice is unknown.
    stretch = ((rounds["game_id"].diff() != 0) | (rounds["round"].diff() != 1)).cumsum()
    chosen = rounds["arm"].notna()
    last = rounds.loc[chosen, ["arm", "reward"]].groupby(stretch).shift().reindex(rounds.index)
    free = rounds["arm"].where(rounds["forced"] == 0) if "forced" in rounds else rounds["arm"]
    choices, worth = free.to_numpy() - 1, arms.regret_base(rounds)
    return rounds.assign(
        switch=(free != last["arm"]).astype(float).where(last["arm"].notna() & free.notna()),
        hit=of_choices(choices, arms.best_in(rounds)),
        regret=worth.max(axis=-1) - of_choices(choices, worth),
        last_reward=last["reward"],
        rt=rounds["rt"].where(chosen),
    )


def by_game(rounds: pd.DataFrame) -> pd.DataFrame:
    """A row for each game of each participant, from `scored_rounds`."""
    games = rounds.assign(
        missed=rounds["arm"].isna(),
        fast=(rounds["rt"] < FAST_SECONDS).astype(float).where(rounds["rt"].notna()),
        final=rounds["round"] == rounds["length"],
    ).groupby("game_id")
    measures = games.agg(
        rounds=("round", "size"),
        finished=("final", "any"),
        missed=("missed", "sum"),
        total=("reward", "sum"),
        switches=("switch", "sum"),
        switch_rate=("switch", "mean"),
        hit_rate=("hit", "mean"),
        regret=("regret", "mean"),
        arms_tried=("arm", "nunique"),
        mean_rt=("rt", "mean"),
        fast_rate=("fast", "mean"),
    )
    return (
        games[[name for name in (*GAME, "session", "set") if name in rounds]]
        .first()
        .join(measures)
        .astype({"switches": int})
    )


def by_round(rounds: pd.DataFrame) -> pd.DataFrame:
    return rounds.groupby("round", as_index=False).agg(
        choices=("arm", "count"),
        switch_rate=("switch", "mean"),
        hit_rate=("hit", "mean"),
        optimal_hit_rate=("optimal_hit", "mean"),
        regret=("regret", "mean"),
        mean_reward=("reward", "mean"),
        mean_rt=("rt", "mean"),
        **({"mean_rating": ("rating", "mean")} if "rating" in rounds else {}),
    )


def halves(rounds: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rounds that follow a reward, in the first and second half of their game."""
    following = rounds[["participant", "round", "length", "switch", "last_reward"]].dropna()
    early = following["round"] <= following["length"] / 2
    return {"first": following[early], "second": following[~early]}


def reward_logit(rounds: pd.DataFrame) -> np.ndarray:
    """The intercept and slope of switching on the last reward."""
    return logit(rounds["switch"].to_numpy(), rounds["last_reward"].to_numpy())


def _reward_bands(rewards: pd.Series) -> pd.Series:
    """Each value if they are few; else equal bands, unless rare extremes put most in one."""
    if rewards.nunique() <= REWARD_BINS:
        return rewards
    place = (rewards - rewards.min()) / (rewards.max() - rewards.min()) * REWARD_BINS
    band = (place.round(9) // 1).clip(upper=REWARD_BINS - 1)  # the same edges in any units
    if band.value_counts(normalize=True).max() <= 0.5:
        return band
    return np.ceil(rewards.rank(pct=True) * REWARD_BINS)  # type: ignore[return-value]


def by_last_reward(rounds: pd.DataFrame, logits: dict[str, np.ndarray]) -> pd.DataFrame:
    """The switch rate in up to ten bands of the last reward, with the logit's, for each half."""
    every, parts = _reward_bands(rounds["last_reward"]), []
    for half, part in halves(rounds).items():
        band = every.loc[part.index]
        bands = part.groupby(band.to_numpy())
        table = bands.agg(
            last_reward=("last_reward", "mean"),
            choices=("switch", "size"),
            switch_rate=("switch", "mean"),
        )
        intercept, slope = logits[half]
        table["fitted"] = expit(intercept + slope * table["last_reward"])
        table[["low", "high"]] = pooled_mean(part, "switch", band.to_numpy())[["low", "high"]]
        parts.append(table.assign(half=half)[["half", *table.columns]])
    return pd.concat(parts, ignore_index=True)
