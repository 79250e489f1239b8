"""Simulated players who follow a rule instead of a fitted model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manyarms.sessions.study.protocol import Protocol
from manyarms.tasks.gittins import optimal_arms
from manyarms.tasks.horizon.design import FORCED_TRIALS, HIGHEST, LOWEST
from manyarms.tasks.horizon.optimal import indifference

RULES = ("random", "optimal", "win-stay-lose-shift")
_LATER_NOISE = 5.0
"""In points. The Horizon models say nothing of the choices after the first free one."""


def bandit_arms(
    rule: str, rewards: np.ndarray, protocol: Protocol, rng: np.random.Generator
) -> np.ndarray:
    """The arm for each round of a reward table. A win is a reward above the middle of the range."""
    rounds, arms = len(rewards), int(rewards.shape[1])
    if rule == "optimal":
        order = rng.permutation(arms)  # or ties would go to the best arm
        scale = {"prior_mean": protocol.prior_mean, "sd": protocol.reward_sd}
        return order[optimal_arms(rewards[:, order], **scale)]  # type: ignore[arg-type]
    played: np.ndarray = rng.integers(arms, size=rounds)
    if rule == "win-stay-lose-shift":
        for t, last in enumerate(played[:-1]):
            won = rewards[t, last] > protocol.prior_mean
            played[t + 1] = last if won else (last + rng.integers(1, arms)) % arms
    return played


def horizon_sides(
    rule: str | Sequence[int], schedule: pd.DataFrame, sd: float, rng: np.random.Generator
) -> list[int]:
    """The side for each trial. In place of a rule, give each game's first free choice."""
    sides: list[int] = []
    for trial in schedule.itertuples():
        if trial.trial == 1:
            seen: tuple[list[float], list[float]] = ([], [])
        if trial.trial <= FORCED_TRIALS:
            side = int(trial.forced_side)
        elif rule == "random":
            side = int(rng.integers(2))
        elif rule == "win-stay-lose-shift":
            side = sides[-1] if seen[sides[-1]][-1] > (LOWEST + HIGHEST) / 2 else 1 - sides[-1]
        else:
            lead = sum(seen[1]) / len(seen[1]) - sum(seen[0]) / len(seen[0])
            if rule == "optimal":
                remaining = FORCED_TRIALS + trial.horizon - trial.trial + 1
                side = int(lead + indifference(len(seen[1]), len(seen[0]), remaining) * sd > 0)
            elif trial.trial == FORCED_TRIALS + 1:
                side = int(rule[trial.game - 1])
            else:
                side = int(lead + rng.logistic(0, _LATER_NOISE) > 0)
        sides.append(side)
        seen[side].append(trial.reward_right if side else trial.reward_left)
    return sides
