"""Compile a model, and lay a study's games out in lanes for it."""

from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from manyarms.modeling.engines.driver import Buffers, Density, evaluate
from manyarms.modeling.engines.guide import Guide
from manyarms.modeling.engines.lanes import LANES, lane_array
from manyarms.modeling.engines.stages import Stage, compile_stage
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import PriorArrays


def build(
    hierarchy: Hierarchy,
    games: Games,
    priors: PriorArrays,
    guide: Guide | None = None,
    game_dtype: str = "float32",
) -> Density:
    people, size = len(games.people), hierarchy.effects
    guide = guide or Guide(np.zeros((people, size)), np.zeros((people, size, size)))
    # People with games of like length share a block, so that few lanes idle.
    order = np.argsort(-np.bincount(games.person, games.lengths, people), kind="stable")
    person_of = np.append(order, [-1] * (-people % LANES)).astype(np.int64).reshape(-1, LANES)
    rows, first_game = _game_rows(games, person_of)
    lengths = np.where(rows >= 0, games.lengths[rows], 0)
    longest = lengths.max(axis=1)

    person_data = hierarchy.person_data(games.between, *guide)[person_of]
    person_data[person_of < 0] = 0
    columns = [games.played, *(games.seen[name] for name in hierarchy.family.columns)]
    seen = np.stack(columns, axis=-1)[rows].swapaxes(1, 2)
    seen[..., 0] *= rows[:, None] >= 0
    round_data = seen[np.arange(seen.shape[1]) < longest[:, None]]
    prior_data = np.tile(hierarchy.population_data(priors), (1, LANES, 1))

    start = list(hierarchy.family.start().values())
    population = _buffers(hierarchy, "population", hierarchy.population_size, 0, prior_data)
    person = _buffers(
        hierarchy, "person", size, population.stage.results, person_data, len(person_of)
    )
    game = _buffers(hierarchy, "game", person.stage.results, 0, games.within[rows], 1, game_dtype)
    steps = int(longest.max()) + 1
    round_ = _buffers(
        hierarchy, "round", len(start), game.stage.results, round_data, steps, game_dtype
    )
    round_.own[0] = np.array(start)[:, None]
    first_round = np.append(0, np.cumsum(longest)).astype(np.int64)
    log_likelihood = lane_array(len(person_of))
    return Density(
        population, person, game, round_, person_of, first_game, first_round, log_likelihood
    )


def _game_rows(games: Games, person_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Line up each block's first games, then its second games, and so on; -1 marks none."""
    own_rows: list[list[int]] = [[] for _ in range(len(games.people) + 1)]
    for row, person in enumerate(games.person):
        own_rows[person].append(row)
    rows, first_game = [], [0]
    for block in person_of:
        for nth in range(max(len(own_rows[person]) for person in block)):
            rows.append([(own_rows[person][nth:] or [-1])[0] for person in block])
        first_game.append(len(rows))
    return np.array(rows), np.array(first_game, np.int64)


def _buffers(
    hierarchy: Hierarchy,
    level: str,
    own: int,
    given: int,
    data: np.ndarray,
    copies: int = 1,
    dtype: str = "float64",
) -> Buffers:
    """`data` is item × lane × column."""
    stage = _stage(hierarchy, level, own, given, data.shape[2], dtype)
    laid_out = lane_array(len(data), data.shape[2], dtype=dtype)
    laid_out[:] = data.swapaxes(1, 2)
    sizes = (own, own, stage.tape, stage.results, stage.results, 1)
    return Buffers(stage, laid_out, *(lane_array(copies, size, dtype=dtype) for size in sizes))


@cache
def _stage(hierarchy: Hierarchy, level: str, own: int, given: int, data: int, dtype: str) -> Stage:
    def traced(*inputs: list) -> tuple:
        results, log_density = getattr(hierarchy, level)(*inputs)
        # Every lane repeats the population's level and their slopes are summed.
        return results, log_density / (LANES if level == "population" else 1)

    return compile_stage(traced, own, given, data, dtype, recurs=level == "round")


class Readout(NamedTuple):
    """Draw × person, then × effect."""

    log_likelihood: np.ndarray
    effects: np.ndarray
    slopes: np.ndarray
    """Of each person's log likelihood by their effects."""


def read(density: Density, positions: np.ndarray) -> Readout:
    """Find what each position means for each person."""
    lanes = density.person_of.ravel()
    block, lane = np.divmod(np.argsort(lanes)[(lanes < 0).sum() :], LANES)
    size = density.person.own.shape[1]
    shape = (len(positions), len(block))
    out = Readout(np.empty(shape), *np.empty((2, *shape, size), np.float32))
    position, gradient = np.empty((2, positions.shape[1]))
    # Calling the compiled function itself skips working out the arguments' types each time.
    compiled = evaluate.compile(tuple(map(numba.typeof, (density, position, gradient))))
    for draw, position[:] in enumerate(positions):
        compiled(density, position, gradient)
        out.log_likelihood[draw] = density.log_likelihood[block, lane]
        out.effects[draw] = density.person.results[block, :size, lane]
        out.slopes[draw] = density.person.d_results[block, :size, lane]
    return out
