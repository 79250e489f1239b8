"""Compile a model, arrange a study's data for its kernels, and read each person's values back."""

from functools import cache
from itertools import zip_longest
from typing import NamedTuple

import numba
import numpy as np

from manyarms.modeling.engines.centring import LikelihoodApproximation
from manyarms.modeling.engines.driver import Buffers, Density, evaluate
from manyarms.modeling.engines.kernels import Kernels, compile_level
from manyarms.modeling.engines.lanes import LANES, lane_array
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.layouts import PersonData, PriorData, RoundData
from manyarms.modeling.models.priors import PriorArrays


def build(
    hierarchy: Hierarchy,
    games: Games,
    priors: PriorArrays,
    approximation: LikelihoodApproximation | None = None,
    game_dtype: str = "float32",
) -> Density:
    """The log posterior density, for one thread. With no approximation it is non-centred."""
    people = len(games.people)
    approximation = approximation or LikelihoodApproximation.flat(people, hierarchy.n_effects)
    # A block runs until its longest game ends, so people with similar numbers of rounds share one.
    order = np.argsort(-np.bincount(games.person, games.lengths, people), kind="stable")
    person_of = np.append(order, [-1] * (-people % LANES)).astype(np.int64).reshape(-1, LANES)
    game_of, first_game = _games_in_lanes(games, person_of)
    longest = np.where(game_of >= 0, games.lengths[game_of], 0).max(axis=1)
    first_round = np.append(0, np.cumsum(longest)).astype(np.int64)
    first_beliefs = list(hierarchy.family.start().values())

    population = _buffers(hierarchy, "population", _prior_data(priors), hierarchy.population_size)
    person = _buffers(
        hierarchy,
        "person",
        _person_data(games, approximation, person_of),
        n_local=hierarchy.n_effects,
        n_parent=population.kernels.n_results,
        copies=len(person_of),
    )
    game = _buffers(
        hierarchy, "game", games.within[game_of], person.kernels.n_results, dtype=game_dtype
    )
    round_ = _buffers(
        hierarchy,
        "round",
        _round_data(games, hierarchy.family.columns, game_of, longest),
        n_local=len(first_beliefs),
        n_parent=game.kernels.n_results,
        copies=int(longest.max()) + 1,
        dtype=game_dtype,
    )
    round_.local[0] = np.array(first_beliefs)[:, None]
    log_likelihood = lane_array(len(person_of))
    return Density(
        population, person, game, round_, person_of, first_game, first_round, log_likelihood
    )


def _games_in_lanes(games: Games, person_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Line up the first game of each person in a block, then their second games, and so on.

    Returns the game in each lane of each line, or -1 for none, and each block's first line.
    """
    # The extra list stays empty. It is the one that an empty lane's person, -1, finds.
    games_of: list[list[int]] = [[] for _ in range(len(games.people) + 1)]
    for game, person in enumerate(games.person):
        games_of[person].append(game)
    game_of: list[tuple[int, ...]] = []
    first_game = [0]
    for block in person_of:
        lanes = [games_of[person] for person in block]
        game_of.extend(zip_longest(*lanes, fillvalue=-1))
        first_game.append(len(game_of))
    return np.array(game_of), np.array(first_game, np.int64)


def _prior_data(priors: PriorArrays) -> np.ndarray:
    data = PriorData.pack_arrays(
        (),
        coefficient_mean=np.append(priors.shared_mean, priors.gamma_mean),
        coefficient_weight=1 / np.append(priors.shared_sd, priors.gamma_sd),
        tau_rate=priors.tau_rate,
        tau_mean=priors.tau_mean,
        tau_weight=priors.tau_weight,
        lkj=priors.lkj,
    )
    return np.tile(data, (1, LANES, 1))


def _person_data(
    games: Games, approximation: LikelihoodApproximation, person_of: np.ndarray
) -> np.ndarray:
    people, n_effects = approximation.gradient_at_zero.shape
    data = PersonData.pack_arrays(
        (people,),
        present=np.ones(people),
        traits=games.between,
        gradient_at_zero=approximation.gradient_at_zero,
        curvature=approximation.curvature[:, *np.tril_indices(n_effects)],
    )[person_of]
    data[person_of < 0] = 0
    return data


def _round_data(
    games: Games, columns: tuple[str, ...], game_of: np.ndarray, longest: np.ndarray
) -> np.ndarray:
    """The rounds of each line of games in turn, up to the end of its longest game."""
    played = games.played[game_of] * (game_of >= 0)[..., None]
    seen = np.stack([games.seen[name] for name in columns], axis=-1)[game_of]
    data = RoundData.pack_arrays(played.shape, played=played, seen=seen).swapaxes(1, 2)
    return data[np.arange(data.shape[1]) < longest[:, None]]


def _buffers(
    hierarchy: Hierarchy,
    level: str,
    data: np.ndarray,
    n_local: int,
    n_parent: int = 0,
    copies: int = 1,
    dtype: str = "float64",
) -> Buffers:
    """`data` is kernel call × lane × column. `copies` calls can have their values held at once."""
    calls, _, n_data = data.shape
    kernels = _kernels(hierarchy, level, n_local, n_parent, n_data, dtype)
    in_lanes = lane_array(calls, n_data, dtype=dtype)
    in_lanes[:] = data.swapaxes(1, 2)

    def zeros(rows: int) -> np.ndarray:
        return lane_array(copies, rows, dtype=dtype)

    return Buffers(
        kernels,
        data=in_lanes,
        local=zeros(n_local),
        d_local=zeros(n_local),
        tape=zeros(kernels.n_tape),
        results=zeros(kernels.n_results),
        d_results=zeros(kernels.n_results),
        log_density=zeros(1),
    )


@cache
def _kernels(
    hierarchy: Hierarchy, level: str, n_local: int, n_parent: int, n_data: int, dtype: str
) -> Kernels:
    def traced(*inputs: list) -> tuple:
        results, log_density = getattr(hierarchy, level)(*inputs)
        # Every lane computes the population, and their gradients are summed, so each takes a share.
        return results, log_density / (LANES if level == "population" else 1)

    return compile_level(traced, n_local, n_parent, n_data, dtype, recurrent=level == "round")


class PersonValues(NamedTuple):
    log_likelihood: np.ndarray
    """Draw × person."""
    effects: np.ndarray
    """Draw × person × effect."""
    gradients: np.ndarray
    """Of each person's log likelihood with respect to their effects, in the same shape."""


def read(density: Density, positions: np.ndarray) -> PersonValues:
    """Each person's log likelihood and effects at each position."""
    person_of = density.person_of.ravel()
    # Sorting puts the empty lanes first, and then the people in their order.
    block, lane = np.divmod(np.argsort(person_of)[(person_of < 0).sum() :], LANES)
    n_effects = density.person.local.shape[1]
    shape = (len(positions), len(block))
    values = PersonValues(np.empty(shape), *np.empty((2, *shape, n_effects), np.float32))
    position, gradient = np.empty((2, positions.shape[1]))
    # Calling the compiled function itself skips working out the arguments' types each time.
    compiled = evaluate.compile(tuple(map(numba.typeof, (density, position, gradient))))
    for draw in range(len(positions)):
        position[:] = positions[draw]
        compiled(density, position, gradient)
        values.log_likelihood[draw] = density.log_likelihood[block, lane]
        values.effects[draw] = density.person.results[block, :n_effects, lane]
        values.gradients[draw] = density.person.d_results[block, :n_effects, lane]
    return values
