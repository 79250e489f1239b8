"""Simulated players who follow a rule instead of a fitted model."""

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.tasks.gittins import optimal_arms, unsuited
from manyarms.tasks.schedule import Game
from manyarms.tasks.task import RewardScale, Task


def arms_by_rule(rule: str, game: Game, scale: RewardScale, rng: np.random.Generator) -> list[int]:
    """The arm for each round. A win is a reward above what a newcomer expects."""
    if rule == "optimal":
        if reason := unsuited(game.means[None], any(arm is not None for arm in game.forced)):
            raise ManyarmsError(f"Optimal play is not known here: {reason}. Use another player.")
        order = rng.permutation(game.arms)  # so that ties do not always go to the same arm
        best = optimal_arms(game.rewards[:, order], prior_mean=scale.prior_mean, sd=scale.sd)
        return order[best].tolist()
    played = rng.integers(game.arms, size=game.rounds).tolist()
    for t in range(game.rounds):
        if (forced := game.forced_arm(t)) is not None:
            played[t] = forced
        elif t and rule == "win-stay-lose-shift":
            won = game.rewards[t - 1, last := played[t - 1]] > scale.prior_mean
            played[t] = last if won else int(last + rng.integers(1, game.arms)) % game.arms
    return played


def typical_points(task: Task) -> float:
    """The points from playing the best two arms equally often, as a guess at typical play."""
    drawn = [
        game for step in task.setup.steps for game in task.draw(step, np.random.default_rng(0))
    ]
    return sum(np.sort(game.means)[:, -2:].mean(axis=1).sum() for game in drawn)
