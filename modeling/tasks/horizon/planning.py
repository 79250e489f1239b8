"""Simulated play of the Horizon task, and its model-free tests."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manyarms.modeling.diagnostics.rounds import mean_where
from manyarms.modeling.models.games import Games
from manyarms.modeling.tasks.horizon.choices import chose
from manyarms.modeling.tasks.horizon.model import Horizon
from manyarms.tasks.horizon.design import FORCED_TRIALS, HIGHEST, LOWEST, HorizonStep
from manyarms.tasks.horizon.optimal import indifference
from manyarms.tasks.schedule import Game, Schedule

_LATER_NOISE = 5.0
"""In points. The models say nothing of the choices after the first free one."""
_CORRECT = 0.8
"""How often people take the better option, as in Wilson et al. (2014)."""


def planned_trials(schedule: Schedule) -> dict[str, np.ndarray]:
    """The task's columns for these games. The left machine stands in for each free choice."""
    lengths = np.array([game.rounds for game in schedule])
    game = np.repeat(np.arange(len(schedule)), lengths)
    trial = np.arange(len(game)) - (np.cumsum(lengths) - lengths)[game]
    side = np.zeros(len(game))
    side[trial < FORCED_TRIALS] = np.ravel([each.forced for each in schedule])
    rewards = np.concatenate([each.rewards for each in schedule])
    means = np.concatenate([each.means for each in schedule])
    return {
        "game": game + 1,
        "trial": trial + 1,
        "session": np.ones(len(game), int),
        "horizon": lengths[game] - FORCED_TRIALS,
        "side": side,
        "reward": rewards[np.arange(len(game)), side.astype(int)].astype(float),
        "rt": np.full(len(game), np.nan),
        "mean_left": means[:, 0],
        "mean_right": means[:, 1],
    }


def sides_played(
    player: str | list[int], game: Game, sd: float, rng: np.random.Generator
) -> list[int]:
    """The side for each trial. `player` is a rule's name, or a model's first free choice."""
    sides: list[int] = []
    seen: tuple[list[float], list[float]] = ([], [])
    for played, rewards in enumerate(game.rewards.tolist()):
        if (forced := game.forced_arm(played)) is not None:
            side = forced
        elif player == "random":
            side = int(rng.integers(2))
        elif player == "win-stay-lose-shift":
            side = sides[-1] if seen[sides[-1]][-1] > (LOWEST + HIGHEST) / 2 else 1 - sides[-1]
        else:
            lead = sum(seen[1]) / len(seen[1]) - sum(seen[0]) / len(seen[0])
            if player == "optimal":
                bonus = indifference(len(seen[1]), len(seen[0]), game.rounds - played)
                side = int(lead + bonus * sd > 0)
            elif played == FORCED_TRIALS:
                side = int(player[0])
            else:
                side = int(lead + rng.logistic(0, _LATER_NOISE) > 0)
        sides.append(side)
        seen[side].append(rewards[side])
    return sides


def scores(family: Horizon, games: Games, tested: str, measure: str) -> np.ndarray:
    """Study × row. For an effect of the horizon, the change from the shortest one."""
    seen, played = games.seen, games.chosen
    lower_mean = np.where(seen["information"] == 0, -seen["difference"], 0)
    towards = seen["information"] if measure == "p_high_info" else lower_mean
    sides, lead = (pd.Series(x.ravel()) for x in np.broadcast_arrays(seen["choice"], towards))
    values = chose(sides, lead).to_numpy().reshape(seen["choice"].shape)
    for index, horizon in enumerate(family.levels):
        if f"[{horizon}]" in tested.partition("~")[0]:
            longer, shortest = (played & (seen["horizon"] == h) for h in (index, 0))
            return mean_where(values, longer) - mean_where(values, shortest)
    return mean_where(values, played)


def typical_points(steps: Sequence[HorizonStep], games: Games | None) -> float:
    """A typical participant's points in these steps, scaled to the simulated `games` if given."""
    points = 0.0
    for step in steps:
        anchor, edge = np.mean(step.anchors), (_CORRECT - 0.5) * np.mean(step.differences)
        points += step.games * (FORCED_TRIALS * anchor + np.mean(step.horizons) * (anchor + edge))
    planned = sum(step.games for step in steps)
    return points * (games.by_person(games.lengths).max() / planned if games else 1)
