"""Evaluate the native log density and its gradient, by calling each level's kernels in turn.

The forward kernels run from the population down to the rounds, and the backward ones back up. Given
a gradient of no length to fill in, only the forward ones run.

A position holds the population's parameters, each person's, and then each cell's. People go through
the kernels LANES at a time, as a block, and their cells as lines of that block. Games run in single
precision, which doubles the lanes in a register and errs by about a millionth; the hierarchy above
them, which inverts matrices, runs in double.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from manyarms.modeling.engines.compiling import compiled, inner
from manyarms.modeling.engines.kernels import Kernels
from manyarms.modeling.engines.lanes import LANES, intrinsic


class Buffers(NamedTuple):
    """A level's kernels and the arrays that they work on, which `kernels.py` describes."""

    kernels: Kernels
    data: np.ndarray
    local: np.ndarray
    d_local: np.ndarray
    tape: np.ndarray
    results: np.ndarray
    d_results: np.ndarray
    log_density: np.ndarray


class Density(NamedTuple):
    """Everything that one thread needs to evaluate one posterior."""

    population: Buffers
    person: Buffers
    cell: Buffers
    """If nobody has two cells, this is `person` again, and the level is skipped."""
    game: Buffers
    round: Buffers
    repeated: int
    """0 or 1: numba cannot read a bool back from a C structure."""
    person_at: np.ndarray
    """Block × lane: where that person's parameters are in a position, or -1 for nobody."""
    cell_at: np.ndarray
    """The same for each line of cells."""
    first_cell: np.ndarray
    """Each block's first line of cells."""
    first_game: np.ndarray
    """Where each line of cells starts in the games' data."""
    first_round: np.ndarray
    """Where each game starts in the rounds' data."""
    log_likelihood: np.ndarray
    """Block × lane: each person's, at the position last evaluated."""
    log_density: np.ndarray
    """The same, with the log prior of their own parameters."""


def require_size(density: Density, size: int) -> None:
    """Compiled code does not check its indices, so a position must be of just the right length."""
    needed = density.cell_at.max() + density.cell.local.shape[1]
    if size != needed:
        raise ValueError(f"A position has {needed} numbers, not {size}.")


@intrinsic
def call_kernel(typing_context: Any, address: Any, arrays: Any) -> Any:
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


@inner()
def _evaluate_game(
    game: Buffers, round: Buffers, index: int, first: int, length: int, backward: bool
) -> None:
    """Play one game in each lane, forwards and then backwards.

    Adds the log likelihood to `game.log_density`, and sets `game.d_local` to its gradient with
    respect to the cell's results.
    """
    cell, parameters, total = game.local[0], game.results[0], game.log_density[0]
    beliefs, d_beliefs, d_parameters = round.local, round.d_local, game.d_results[0]
    # This level has no parent values. Its kernels ignore those arguments, so any array will do.
    game_inputs = (cell, cell, game.data[index], game.tape[0])
    call_kernel(game.kernels.forward, game_inputs + (parameters, total))
    for t in range(length):
        inputs = (beliefs[t], parameters, round.data[first + t], round.tape[t])
        call_kernel(round.kernels.forward, inputs + (beliefs[t + 1], total))
    if not backward:
        return
    d_parameters[:] = 0
    # A round needs only the next round's gradient, so two buffers take turns.
    d_beliefs[length % 2] = 0
    for t in range(length - 1, -1, -1):
        inputs = (beliefs[t], parameters, round.data[first + t], round.tape[t])
        d_after, d_before = d_beliefs[(t + 1) % 2], d_beliefs[t % 2]
        call_kernel(round.kernels.backward, inputs + (d_after, d_before, d_parameters))
    call_kernel(
        game.kernels.backward, game_inputs + (d_parameters, game.d_local[0], game.d_local[0])
    )


@inner(inline="always")
def _evaluate_games(density: Density, line: int, backward: bool) -> None:
    """Play every game of a line of cells, and set the gradient of those cells' results."""
    game, results, d_results = (
        density.game,
        density.cell.results[line],
        density.cell.d_results[line],
    )
    # Copied, because the games may run in a lower precision.
    for k in range(len(results)):
        for lane in range(LANES):
            game.local[0, k, lane] = results[k, lane]
    d_results[:] = 0
    for index in range(density.first_game[line], density.first_game[line + 1]):
        first, end = density.first_round[index], density.first_round[index + 1]
        _evaluate_game(game, density.round, index, first, end - first, backward)
        for k in range(len(results)):
            for lane in range(LANES):
                d_results[k, lane] += game.d_local[0, k, lane]


@inner(inline="always")
def _gather(position: np.ndarray, at: np.ndarray, local: np.ndarray) -> None:
    for lane in range(LANES):
        for k in range(len(local)):
            local[k, lane] = position[at[lane] + k] if at[lane] >= 0 else 0.0


@inner(inline="always")
def _scatter(d_local: np.ndarray, at: np.ndarray, gradient: np.ndarray) -> None:
    for lane in range(LANES):
        if at[lane] >= 0:
            for k in range(len(d_local)):
                gradient[at[lane] + k] = d_local[k, lane]


@inner()
def _evaluate_cells(
    density: Density, block: int, position: np.ndarray, gradient: np.ndarray
) -> None:
    """Add the cells' log prior to their people's, and set the gradient of the people's results."""
    person, cell = density.person, density.cell
    d_parent = person.d_results[block]
    d_parent[:] = 0
    for line in range(density.first_cell[block], density.first_cell[block + 1]):
        _gather(position, density.cell_at[line], cell.local[0])
        inputs = (cell.local[0], person.results[block], cell.data[line], cell.tape[0])
        call_kernel(cell.kernels.forward, inputs + (cell.results[line], person.log_density[0]))
        _evaluate_games(density, line, len(gradient) > 0)
        if len(gradient):
            call_kernel(
                cell.kernels.backward, inputs + (cell.d_results[line], cell.d_local[0], d_parent)
            )
            _scatter(cell.d_local[0], density.cell_at[line], gradient)


@inner()
def evaluate_block(
    density: Density, block: int, position: np.ndarray, gradient: np.ndarray
) -> float:
    """Return these people's part of the log density, and fill in their part of the gradient.

    The population must have been evaluated at this position.
    """
    population, person, game = density.population, density.person, density.game
    at, d_results = density.person_at[block], person.d_results[block]
    _gather(position, at, person.local[0])
    inputs = (person.local[0], population.results[0], person.data[block], person.tape[0])
    person.log_density[0] = 0
    call_kernel(person.kernels.forward, inputs + (person.results[block], person.log_density[0]))

    game.log_density[0] = 0
    if density.repeated:
        _evaluate_cells(density, block, position, gradient)
    else:
        _evaluate_games(density, block, len(gradient) > 0)

    if len(gradient):
        outputs = (d_results, person.d_local[0], population.d_results[0])
        call_kernel(person.kernels.backward, inputs + outputs)
        _scatter(person.d_local[0], at, gradient)
    total = 0.0
    for lane in range(LANES):
        if at[lane] >= 0:
            density.log_likelihood[block, lane] = game.log_density[0, 0, lane]
            own = person.log_density[0, 0, lane] + game.log_density[0, 0, lane]
            density.log_density[block, lane] = own
            total += own
    return total


@compiled
def evaluate(density: Density, position: np.ndarray, gradient: np.ndarray) -> float:
    """Return the log density, up to a constant, and fill in its gradient."""
    population = density.population
    local, d_local = population.local[0], population.d_local[0]
    for k in range(len(local)):
        for lane in range(LANES):
            local[k, lane] = position[k]
    # The population has no parent either, so `local` and `d_local` fill those places.
    inputs = (local, local, population.data[0], population.tape[0])
    population.log_density[0] = 0
    call_kernel(
        population.kernels.forward, inputs + (population.results[0], population.log_density[0])
    )

    total = population.log_density[0, 0, 0] * LANES  # each lane holds an equal share
    population.d_results[0] = 0
    for block in range(len(density.person_at)):
        total += evaluate_block(density, block, position, gradient)

    if not len(gradient):
        return total
    call_kernel(population.kernels.backward, inputs + (population.d_results[0], d_local, d_local))
    for k in range(len(local)):
        derivative = 0.0
        for lane in range(LANES):
            derivative += d_local[k, lane]
        gradient[k] = derivative
    return total
