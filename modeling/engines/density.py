"""Compile a model, arrange a study's data for its kernels, and read each person's values back."""

from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

import numba
import numpy as np

from manyarms.modeling.engines.centring import Centring
from manyarms.modeling.engines.driver import Buffers, Density, evaluate, require_size
from manyarms.modeling.engines.kernels import Kernels, compile_level
from manyarms.modeling.engines.lanes import LANES, lane_array
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.layouts import PriorData, RoundData
from manyarms.modeling.models.priors import PriorArrays


def build(
    hierarchy: Hierarchy,
    games: Games,
    priors: PriorArrays,
    centring: Centring | None = None,
    game_dtype: str = "float32",
) -> Density:
    """The log posterior density, for one thread. With no centring it is non-centred."""
    people, rows, size = len(games.people), games.cell_rows, hierarchy.n_effects
    person_data, cell_data = (centring or Centring.flat(games, size)).data(games)
    # A block runs until its longest game ends, so people with similar numbers of rounds share one.
    order = np.argsort(-np.bincount(games.person, games.lengths, people), kind="stable")
    person_of = np.append(order, [-1] * (-people % LANES)).astype(np.int64).reshape(-1, LANES)
    cell_of, first_cell = _in_lanes(games.person[rows], person_of)
    game_of, first_game = _in_lanes(games.cell, cell_of)
    longest = np.where(game_of >= 0, games.lengths[game_of], 0).max(axis=1)
    first_round = np.append(0, np.cumsum(longest)).astype(np.int64)
    first_beliefs = hierarchy.first_beliefs

    prior_data = _prior_data(priors, hierarchy.n_taus)
    population = _buffers(hierarchy, "population", prior_data, hierarchy.population_size)
    person = cell = _buffers(
        hierarchy,
        "person",
        _lined_up(person_data, person_of),
        n_local=size,
        n_parent=population.kernels.n_results,
        copies=len(person_of),
    )
    person_at = cell_at = np.where(person_of < 0, -1, hierarchy.population_size + person_of * size)
    if hierarchy.repeated:
        cell = _buffers(
            hierarchy,
            "cell",
            _lined_up(cell_data, cell_of),
            n_local=size,
            n_parent=person.kernels.n_results,
            copies=len(cell_of),
        )
        cell_at = np.where(cell_of < 0, -1, hierarchy.population_size + (people + cell_of) * size)
    no_data = np.empty((*game_of.shape, 0))
    game = _buffers(hierarchy, "game", no_data, cell.kernels.n_results, dtype=game_dtype)
    round_ = _buffers(
        hierarchy,
        "round",
        _round_data(games, hierarchy.family.columns, game_of, longest),
        n_local=len(first_beliefs),
        n_parent=game.kernels.n_results,
        copies=int(longest.max()) + 1,
        dtype=game_dtype,
    )
    round_.local[0] = np.reshape(first_beliefs, (-1, 1))
    return Density(
        population,
        person,
        cell,
        game,
        round_,
        int(hierarchy.repeated),
        person_at,
        cell_at,
        first_cell,
        first_game,
        first_round,
        log_likelihood=lane_array(len(person_of)),
        log_density=lane_array(len(person_of)),
    )


def _in_lanes(parents: np.ndarray, parent_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Line up the first child of each parent in a line, then their second children, and so on.

    Children are people's cells or cells' games, and `parents` says whose each is. Returns the child
    in each lane of each new line, or -1 for none, and the first new line of each old one.
    """
    # The extra list stays empty. It is the one that an empty lane's parent, -1, finds.
    children: list[list[int]] = [[] for _ in range(parent_of.max() + 2)]
    for child, parent in enumerate(parents):
        children[parent].append(child)
    child_of: list[tuple[int, ...]] = []
    first = [0]
    for line in parent_of:
        child_of.extend(zip_longest(*(children[parent] for parent in line), fillvalue=-1))
        first.append(len(child_of))
    return np.array(child_of, np.int64), np.array(first, np.int64)


def _prior_data(priors: PriorArrays, n_taus: int) -> np.ndarray:
    data = PriorData.pack_arrays(
        (),
        coefficient_mean=np.append(priors.shared_mean, priors.gamma_mean),
        coefficient_weight=1 / np.append(priors.shared_sd, priors.gamma_sd),
        tau_rate=priors.tau_rate[:n_taus],
        tau_mean=priors.tau_mean[:n_taus],
        tau_weight=priors.tau_weight[:n_taus],
        lkj=priors.lkj,
    )
    return np.tile(data, (1, LANES, 1))


def _lined_up(data: np.ndarray, lanes: np.ndarray) -> np.ndarray:
    """The data of the person or cell in each lane, and zeros for nobody."""
    return np.where(lanes[..., None] < 0, 0.0, data[lanes])


def _round_data(
    games: Games, columns: tuple[str, ...], game_of: np.ndarray, longest: np.ndarray
) -> np.ndarray:
    """The rounds of each line of games in turn, up to the end of its longest game."""
    played = games.played[game_of] * (game_of >= 0)[..., None]
    seen = np.stack([games.seen[name] for name in columns], axis=-1)[game_of]
    first = np.broadcast_to(np.arange(played.shape[-1]) == 0, played.shape)
    data = RoundData.pack_arrays(played.shape, played=played, first=first, seen=seen).swapaxes(1, 2)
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


@lru_cache(maxsize=10)  # warm-up builds the same model's density many times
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
    cell_effects: np.ndarray
    """Draw × cell × effect."""
    gradients: np.ndarray
    """Of each cell's log likelihood with respect to its effects and then the shared parameters."""
    slopes: np.ndarray
    """Draw × parameter: the gradient of the whole log density."""


def _places(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The line and the lane of each person or cell."""
    # Sorting puts the empty lanes first, and then the rest in their order.
    return np.divmod(np.argsort(at.ravel())[(at < 0).sum() :], LANES)


def read(density: Density, positions: np.ndarray, n_shared: int = 0) -> PersonValues:
    """Each person's log likelihood and effects at each position, and those of their cells."""
    (block, lane), (line, cell_lane) = _places(density.person_at), _places(density.cell_at)
    n_effects, draws = density.person.local.shape[1], len(positions)
    values = PersonValues(
        np.empty((draws, len(block))),
        np.empty((draws, len(block), n_effects), np.float32),
        np.empty((draws, len(line), n_effects)),
        np.empty((draws, len(line), n_effects + n_shared)),
        np.empty(positions.shape),
    )
    require_size(density, positions.shape[1])
    position = np.empty(positions.shape[1])
    # Calling the compiled function itself skips working out the arguments' types each time.
    compiled = evaluate.compile(tuple(map(numba.typeof, (density, position, position))))
    for draw in range(len(positions)):
        position[:] = positions[draw]
        compiled(density, position, values.slopes[draw])
        values.log_likelihood[draw] = density.log_likelihood[block, lane]
        values.effects[draw] = density.person.results[block, :n_effects, lane]
        values.cell_effects[draw] = density.cell.results[line, :n_effects, cell_lane]
        values.gradients[draw] = density.cell.d_results[line, : n_effects + n_shared, cell_lane]
    return values
