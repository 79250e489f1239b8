"""What each arm would have paid, so that a model can play a real participant's games."""

import numpy as np
import pandas as pd

from manyarms.modeling.models.family import PRIOR_MEAN
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.stepping import of_choice
from manyarms.tasks.schedule import by_arm


def _by_arm(games: Games, stem: str, arms: int) -> np.ndarray:
    blank = np.full(games.rounds.shape, np.nan)
    return np.dstack([games.seen.get(name, blank) for name in by_arm(stem, arms)])


def _of_choices(games: Games, values: np.ndarray) -> np.ndarray:
    return of_choice(values, games.seen["choice"])[games.chosen]


def _around_means(games: Games, arms: int, rng: np.random.Generator) -> np.ndarray:
    """NaN where the means are unknown."""
    means = PRIOR_MEAN + (_by_arm(games, "mean", arms) - games.scale.mean) / games.scale.unit
    rewards = games.seen["reward"][games.chosen]
    if np.isnan(noise := rewards - _of_choices(games, means)).all():
        return means * np.nan
    if len(outcomes := np.unique(rewards)) == 2:
        lose, win = outcomes
        return np.where(rng.uniform(lose, win, means.shape) < means, win, lose) + 0 * means
    # Models see each condition's rewards about its own first expectation.
    misses = pd.Series(noise, games.conditions.repeat(games.chosen.sum(axis=1))).dropna()
    shifts = misses.groupby(level=0).mean()
    means += shifts.reindex(games.conditions).to_numpy()[:, None, None]
    return means + rng.choice(misses.to_numpy() - shifts[misses.index].to_numpy(), means.shape)


def _resampled(games: Games, arms: int, rng: np.random.Generator) -> np.ndarray:
    """From what the arm paid in the same game, as far as games differ, and else in all games.

    Where the best arm is marked, it is one arm, wherever it was.
    """
    best = _by_arm(games, "best", arms)
    kinds = np.broadcast_to(np.arange(arms), best.shape)
    kinds = kinds if np.isnan(best).any() else best.astype(int)
    rows = np.broadcast_to(np.arange(len(best))[:, None, None], best.shape)
    paid = pd.DataFrame({"kind": _of_choices(games, kinds), "row": _of_choices(games, rows)})
    paid["reward"] = games.seen["reward"][games.chosen]
    cells = paid.groupby(["kind", "row"])["reward"].agg(["size", "mean", "var"])
    within = np.nan_to_num(cells["var"].mean())
    apart = (cells["mean"] - cells["mean"].groupby("kind").transform("mean")) ** 2
    between = np.average(apart - within / cells["size"], weights=cells["size"]).clip(1e-9)
    payouts = rng.choice(paid["reward"], best.shape)
    for kind, pool in paid.groupby("kind")["reward"]:
        payouts = np.where(kinds == kind, rng.choice(pool, best.shape), payouts)
    # A cell's own rewards weigh as they would in a shrunken estimate of its mean.
    sizes = np.zeros((arms, len(best)), int)
    sizes[tuple(cells.index.to_frame().to_numpy().T)] = cells["size"]
    size, first = sizes[kinds, rows], (sizes.cumsum().reshape(sizes.shape) - sizes)[kinds, rows]
    ordered = paid.sort_values(["kind", "row"])["reward"].to_numpy()
    own = ordered[(first + rng.integers(size.clip(1))).clip(max=len(ordered) - 1)]
    return np.where(rng.random(best.shape) * (size + within / between) < size, own, payouts)


def payouts_for(games: Games, arms: int, rng: np.random.Generator) -> np.ndarray | None:
    """As row × round × arm, or None if the models see no rewards. These are the schedule's own
    draws where those are known."""
    if "reward" not in games.seen:
        return None
    payouts = _by_arm(games, "draw", arms)
    for guess in (_around_means, _resampled):
        if (unknown := np.isnan(payouts)).any():
            payouts = np.where(unknown, guess(games, arms, rng), payouts)
    return payouts
