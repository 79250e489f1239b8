"""Model-free measures of bandit play, by round and by game."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.diagnostics.statistics import logit
from manyarms.tasks.bandit.design import BanditStep

GAME = ["participant", "condition", "game"]
FAST_SECONDS = 0.5
EDGE_ROUNDS = 10
REWARD_BINS = 10


def _planned_rounds(data: Dataset, rounds: pd.DataFrame) -> np.ndarray:
    """Each game's length by the protocol; without one, a game is as long as it was played."""
    steps = data.protocol.steps_of(BanditStep) if data.protocol else []
    games = rounds.groupby("game_id")
    last = games["round"].max()
    if not steps:
        return last.to_numpy()
    first = games[["participant", "game"]].first()
    assigned = data.participants["condition"].reindex(first["participant"])
    planned = [
        steps[game - 1].rounds_for(condition)
        for game, condition in zip(first["game"], assigned, strict=True)
    ]
    return np.maximum(planned, last.to_numpy())


def scored_rounds(data: Dataset) -> pd.DataFrame:
    """The bandit table with `switch`, `hit`, `last_reward` and the game's `length`.

    A first round is neither a switch nor a repeat, and nor is a missed one. The round after a
    missed one is compared with the last choice made.
    """
    rounds = data.bandit.assign(game_id=data.bandit.groupby(GAME, sort=False).ngroup())
    rounds = rounds.sort_values(["game_id", "round"], ignore_index=True)
    # Where rows are lost, the previous choice is unknown.
    stretch = ((rounds["game_id"].diff() != 0) | (rounds["round"].diff() != 1)).cumsum()
    chosen = rounds["arm"].notna()
    last = rounds.loc[chosen, ["arm", "reward"]].groupby(stretch).shift().reindex(rounds.index)
    return rounds.assign(
        switch=(rounds["arm"] != last["arm"]).astype(float).where(last["arm"].notna()),
        hit=(rounds["arm"] == 1).astype(float).where(chosen),
        last_reward=last["reward"],
        rt=rounds["rt"].where(chosen),
        length=_planned_rounds(data, rounds)[rounds["game_id"]],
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
        arms_tried=("arm", "nunique"),
        mean_rt=("rt", "mean"),
        fast_rate=("fast", "mean"),
    )
    return games[[*GAME, "set"]].first().join(measures).astype({"switches": int})


def by_round(rounds: pd.DataFrame) -> pd.DataFrame:
    return rounds.groupby("round", as_index=False).agg(
        choices=("arm", "count"),
        switch_rate=("switch", "mean"),
        hit_rate=("hit", "mean"),
        optimal_hit_rate=("optimal_hit", "mean"),
        mean_reward=("reward", "mean"),
        mean_rt=("rt", "mean"),
    )


def halves(rounds: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rounds that follow a reward, in the first and second half of their game."""
    following = rounds.dropna(subset=["switch", "last_reward"])
    early = following["round"] <= following["length"] / 2
    return {"first": following[early], "second": following[~early]}


def reward_logit(rounds: pd.DataFrame) -> np.ndarray:
    """The intercept and slope of switching on the last reward."""
    design = np.column_stack([np.ones(len(rounds)), rounds["last_reward"]])
    return logit(rounds["switch"].to_numpy(), design)


def by_last_reward(rounds: pd.DataFrame) -> pd.DataFrame:
    """The switch rate in ten equal bands of the last reward, with the logit's, for each half."""
    lowest, highest = rounds["last_reward"].min(), rounds["last_reward"].max()
    parts = []
    for half, part in halves(rounds).items():
        band = ((part["last_reward"] - lowest) / (highest - lowest or 1) * REWARD_BINS) // 1
        table = part.groupby(band.clip(upper=REWARD_BINS - 1).to_numpy()).agg(
            last_reward=("last_reward", "mean"),
            choices=("switch", "size"),
            switch_rate=("switch", "mean"),
        )
        intercept, slope = reward_logit(part)
        fitted = 1 / (1 + np.exp(-intercept - slope * table["last_reward"]))
        parts.append(table.assign(half=half, fitted=fitted)[["half", *table.columns, "fitted"]])
    return pd.concat(parts, ignore_index=True)
