"""The native log density and gradient: the hierarchy's levels, run down and then back up.

A position holds the population's parameters and then each person's. People go through the kernels
LANES at a time, as a block. Games run in single precision, which doubles the lanes in a register
and errs by about a millionth; the hierarchy above them, which inverts matrices, runs in double.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from manyarms.modeling.engines.compiling import cfunc, njit
from manyarms.modeling.engines.lanes import LANES, instructions
from manyarms.modeling.engines.stages import Stage


class Buffers(NamedTuple):
    """A level's kernels and their working memory. `d_` is the log density's slope by something."""

    stage: Stage
    data: np.ndarray
    own: np.ndarray
    d_own: np.ndarray
    tape: np.ndarray
    results: np.ndarray
    d_results: np.ndarray
    log_density: np.ndarray


class Density(NamedTuple):
    """Everything that one thread needs to evaluate one posterior."""

    population: Buffers
    person: Buffers
    game: Buffers
    round: Buffers
    person_of: np.ndarray
    """Block × lane: who is in that lane, or -1."""
    first_game: np.ndarray
    """Where each block starts in the games' data."""
    first_round: np.ndarray
    """Where each game starts in the rounds' data."""
    log_likelihood: np.ndarray


class Walker(NamedTuple):
    """What the sampler's callbacks work on."""

    density: Density
    position: np.ndarray
    gradient: np.ndarray
    positions: np.ndarray
    """Filled in as the chain moves, so that they can be read while it runs."""
    rows: np.ndarray
    """The row of `positions` that each iteration goes to."""
    iterations: np.ndarray


@instructions
def run(typing_context: Any, address: Any, arrays: Any) -> Any:
    """From numba code, call a compiled kernel on a tuple of arrays."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        table = cgutils.alloca_once(builder, cgutils.voidptr_t, size=len(arrays))
        for index, array in enumerate(cgutils.unpack_tuple(builder, arguments[1])):
            data = context.make_array(arrays[index])(context, builder, array).data
            builder.store(
                builder.bitcast(data, cgutils.voidptr_t), cgutils.gep(builder, table, index)
            )
        kernel = ir.FunctionType(ir.VoidType(), [table.type]).as_pointer()
        builder.call(builder.inttoptr(arguments[0], kernel), [table])

    return types.void(address, arrays), generate


# Without numba's reference counts, taking a view of an array costs nothing.
_UNCOUNTED: dict[str, Any] = {"_nrt": False}
_compiled = njit(nogil=True, error_model="numpy", **_UNCOUNTED)


@_compiled
def _play(game: Buffers, round: Buffers, nth: int, first: int, length: int) -> None:
    """Add one game's log likelihood to the total, and set its slope by the person's results."""
    person, parameters, total = game.own[0], game.results[0], game.log_density[0]
    beliefs, d_beliefs, d_parameters = round.own, round.d_own, game.d_results[0]
    run(game.stage.forward, (person, person, game.data[nth], game.tape[0], parameters, total))
    for t in range(length):
        inputs = (beliefs[t], parameters, round.data[first + t], round.tape[t])
        run(round.stage.forward, inputs + (beliefs[t + 1], total))
    d_parameters[:] = 0
    d_beliefs[length % 2] = 0
    for t in range(length - 1, -1, -1):
        inputs = (beliefs[t], parameters, round.data[first + t], round.tape[t])
        run(round.stage.backward, inputs + (d_beliefs[(t + 1) % 2], d_beliefs[t % 2], d_parameters))
    inputs = (person, person, game.data[nth], game.tape[0])
    run(game.stage.backward, inputs + (d_parameters, game.d_own[0], game.d_own[0]))


@_compiled
def _block(density: Density, block: int, position: np.ndarray, gradient: np.ndarray) -> float:
    population, person, game = density.population, density.person, density.game
    own, results, d_results = person.own[block], person.results[block], person.d_results[block]
    size, offset, who = len(own), population.own.shape[1], density.person_of[block]
    for lane in range(LANES):
        for k in range(size):
            own[k, lane] = position[offset + who[lane] * size + k] if who[lane] >= 0 else 0.0
    inputs = (own, population.results[0], person.data[block], person.tape[0])
    person.log_density[0] = 0
    run(person.stage.forward, inputs + (results, person.log_density[0]))

    for k in range(len(results)):
        for lane in range(LANES):
            game.own[0, k, lane] = results[k, lane]
    d_results[:] = 0
    game.log_density[0] = 0
    for nth in range(density.first_game[block], density.first_game[block + 1]):
        first = density.first_round[nth]
        _play(game, density.round, nth, first, density.first_round[nth + 1] - first)
        for k in range(len(results)):
            for lane in range(LANES):
                d_results[k, lane] += game.d_own[0, k, lane]

    run(person.stage.backward, inputs + (d_results, person.d_own[0], population.d_results[0]))
    total = 0.0
    for lane in range(LANES):
        if who[lane] >= 0:
            density.log_likelihood[block, lane] = game.log_density[0, 0, lane]
            total += person.log_density[0, 0, lane] + game.log_density[0, 0, lane]
            for k in range(size):
                gradient[offset + who[lane] * size + k] = person.d_own[0, k, lane]
    return total


@_compiled
def evaluate(density: Density, position: np.ndarray, gradient: np.ndarray) -> float:
    """Return the log density, up to a constant, and fill in its gradient."""
    population = density.population
    own, d_own = population.own[0], population.d_own[0]
    for k in range(len(own)):
        for lane in range(LANES):
            own[k, lane] = position[k]
    inputs = (own, own, population.data[0], population.tape[0])
    population.log_density[0] = 0
    run(population.stage.forward, inputs + (population.results[0], population.log_density[0]))

    total = population.log_density[0, 0, 0] * LANES
    population.d_results[0] = 0
    for block in range(len(density.person_of)):
        total += _block(density, block, position, gradient)

    run(population.stage.backward, inputs + (population.d_results[0], d_own, d_own))
    for k in range(len(own)):
        slope = 0.0
        for lane in range(LANES):
            slope += d_own[k, lane]
        gradient[k] = slope
    return total


def _log_density(size: int, position: Any, gradient: Any, result: Any, walker: Any) -> int:
    point, slopes = walker[0].position, walker[0].gradient
    for k in range(size):
        point[k] = position[k]
    result[0] = everything = evaluate(walker[0].density, point, slopes)
    for k in range(size):
        gradient[k] = slopes[k]
        everything += slopes[k]
    # Returning 1 has nutpie count the step as divergent and carry on.
    return 0 if math.isfinite(everything) else 1


def _keep(size: int, kept_size: int, position: Any, kept: Any, walker: Any) -> int:
    state = walker[0]
    row = state.rows[state.iterations[0]]
    for k in range(size):
        state.positions[row, k] = position[k]
    state.iterations[0] += 1
    kept[0] = 0
    return 0


@cache
def callbacks(walker_type: types.Type) -> tuple[Any, Any]:
    """The C functions that nutpie calls at each step and at each draw."""
    size, doubles = types.uint64, types.CPointer(types.float64)
    walker = types.CPointer(walker_type)
    log_density = types.int64(size, doubles, doubles, doubles, walker)
    keep = types.int64(size, size, doubles, doubles, walker)
    return cfunc(_log_density, log_density, **_UNCOUNTED), cfunc(_keep, keep, **_UNCOUNTED)


@instructions
def _write(typing_context: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))

    return types.void(address, value), generate


@njit()
def as_struct(walker: Walker) -> np.ndarray:
    """The C structure that the callbacks expect. It does not keep the walker's arrays alive."""
    memory = np.zeros(1024, np.int64)
    _write(memory.ctypes.data, walker)
    return memory
