"""Step a family through games in NumPy, for many draws and people at once."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.models.family import Beliefs, Family, Named, with_choice
from manyarms.modeling.models.games import Games

# An exponential that overflows gives a chance of 0, which is right.
tolerating_overflow = np.errstate(over="ignore", invalid="ignore", divide="ignore")


def walk(family: Family, p: Named, games: Games) -> Iterator[tuple[Beliefs, Named]]:
    """For each round, the beliefs that earlier rounds left, and what was then seen."""
    beliefs = family.start(p)
    for t in range(games.rounds.shape[1]):
        seen = games.at(t)
        yield beliefs, seen
        beliefs = beliefs | family.update(p, beliefs, seen)


@tolerating_overflow
def likelihoods(family: Family, raw: Named, games: Games) -> np.ndarray:
    """Each round's, as [draw ×] row × round, and 1 in the padding."""
    p = family.parameters(raw)
    rounds = [family.likelihood(p, *step) for step in walk(family, p, games)]
    every = np.broadcast_arrays(*rounds, *raw.values())[: len(rounds)]
    return np.where(games.played, np.stack(every, axis=-1), 1)


def forecast(family: Family, p: Named, beliefs: Named, seen: Named) -> np.ndarray:
    """The chance of every option, along a new last axis. The real choice plays no part."""
    shape = np.broadcast_shapes(*map(np.shape, p.values()), seen["choice"].shape)
    chances = np.empty((*shape, family.options))
    for option in range(family.options):
        chances[..., option] = family.probability(p, beliefs, with_choice(seen, np.float64(option)))
    if family.own and (wrong := (abs(chances.sum(-1) - 1) > 1e-6) | (chances < 0).any(-1)).any():
        listed = ", ".join(f"{chance:.4g}" for chance in chances[wrong][0])
        raise ManyarmsError(
            f"In the model {family.name}, the arms' chances in one round are {listed}. They must "
            f"add up to 1 over the study's {family.options} arms, and none may be negative."
        )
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

    `payouts` is from `payouts_for`, or a stack of those for the draws to take in turn. With draws
    in `raw`, they lead the results' axes.
    """
    if payouts is None and "points" in family.columns:
        raise ManyarmsError(f"The model {family.name} reads rewards that cannot be simulated here.")
    p, rows = family.parameters(raw), np.arange(len(games.lengths))
    paid = {} if payouts is None else {"reward": payouts.reshape(-1, *payouts.shape[-3:])}
    if paid and "points" in family.columns:
        paid["points"] = np.moveaxis(games.in_points(np.moveaxis(paid["reward"], -1, 0)), 0, -1)
    beliefs, responses, states = family.start(p), list[Beliefs](), []
    for t in range(games.rounds.shape[1]):
        seen = games.at(t)
        state = np.zeros((), int)
        if family.switches:  # the player knows their own state
            state = draw_from(
                np.stack(np.broadcast_arrays(*(beliefs[name] for name in family.states)), -1), rng
            )
            beliefs |= {name: 1.0 * (state == k) for k, name in enumerate(family.states)}
        response = family.respond(p, beliefs, seen, rng)
        if t and "missed" in response:  # as in the data, a missed round is no switch
            response["choice"] = np.where(
                response["missed"], responses[-1]["choice"], response["choice"]
            )
        choice = response["choice"].astype(int)
        draw = np.arange(len(choice))[:, None] if choice.ndim > 1 else 0
        response |= {name: x[draw % len(x), rows, t, choice] for name, x in paid.items()}
        beliefs = beliefs | family.update(p, beliefs, seen | response)
        responses.append(response)
        states.append(np.broadcast_to(state, choice.shape))
    played = {name: np.stack([each[name] for each in responses], axis=-1) for name in responses[0]}
    return replace(games, seen=games.seen | played), np.stack(states, axis=-1)
