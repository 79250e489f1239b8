"""Step a family through games in NumPy, for many draws and people at once."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.models.family import Beliefs, Family, Named
from manyarms.modeling.models.games import Games

# An exponential that overflows gives a chance of 0, which is right.
tolerating_overflow = np.errstate(over="ignore", invalid="ignore", divide="ignore")


def walk(family: Family, p: Named, games: Games) -> Iterator[tuple[Beliefs, Named]]:
    """For each round, the beliefs that earlier rounds left, and what was then seen."""
    beliefs = family.start()
    for t in range(games.rounds.shape[1]):
        seen = games.at(t)
        yield beliefs, seen
        beliefs = family.update(p, beliefs, seen)


@tolerating_overflow
def least_chance(family: Family, raw: Named, games: Games) -> float:
    """The chance of the least likely choice, under any of the draws."""
    p, played = family.parameters(raw), games.played.T
    steps = zip(walk(family, p, games), played, strict=True)
    chances = [np.where(counts, family.probability(p, *step), 1).min() for step, counts in steps]
    return float(np.nan_to_num(chances).min())


def forecast(family: Family, p: Named, beliefs: Named, seen: Named) -> np.ndarray:
    """The chance of every option, along a new last axis. The real choice plays no part."""
    shape = np.broadcast_shapes(*map(np.shape, p.values()), seen["choice"].shape)
    chances = np.empty((*shape, family.options))
    for option in range(family.options):
        chances[..., option] = family.probability(p, beliefs, {**seen, "choice": float(option)})
    return chances


def of_choice(chances: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """Pick each choice's entry from the last axis."""
    index = np.broadcast_to(choice.astype(int), chances.shape[:-1])
    return np.take_along_axis(chances, index[..., None], axis=-1)[..., 0]


def draw_from(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw an index along the last axis."""
    return (chances.cumsum(axis=-1)[..., :-1] < rng.random((*chances.shape[:-1], 1))).sum(axis=-1)


def best_is_known(arms: Arms, games: Games) -> bool:
    """Whether simulated choices have a hit rate, which needs a verdict on unchosen arms too."""
    unknown = np.isnan(arms.best_in(games.seen))
    return not unknown.all() and bool((unknown.all(axis=-1) == unknown.any(axis=-1)).all())


@tolerating_overflow
def play(
    family: Family, raw: Named, games: Games, payouts: np.ndarray | None, rng: np.random.Generator
) -> tuple[Games, np.ndarray]:
    """Replace the choices with the model's own. Also returns each round's hidden state, or 0.

    `payouts` is from `payouts_for`. With draws in `raw`, they lead the results' axes.
    """
    p, beliefs = family.parameters(raw), family.start()
    choices, rewards, states = [], [], []
    for t in range(games.rounds.shape[1]):
        seen = games.at(t)
        state = np.zeros((), int)
        if family.switches:  # the player knows their own state
            state = draw_from(
                np.stack(np.broadcast_arrays(*(beliefs[name] for name in family.states)), -1), rng
            )
            beliefs |= {name: 1.0 * (state == k) for k, name in enumerate(family.states)}
        choice = draw_from(forecast(family, p, beliefs, seen), rng)
        seen["choice"] = choice.astype(float)
        if payouts is not None:
            seen["reward"] = payouts[np.arange(len(payouts)), t, choice]
            rewards.append(seen["reward"])
        beliefs = family.update(p, beliefs, seen)
        choices.append(seen["choice"])
        states.append(np.broadcast_to(state, choice.shape))
    played = {"choice": np.stack(choices, axis=-1)}
    if rewards:
        played["reward"] = np.stack(rewards, axis=-1)
    return replace(games, seen=games.seen | played), np.stack(states, axis=-1)
