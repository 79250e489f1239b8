"""The C functions through which nutpie evaluates a native density and hands over its draws."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from manyarms.modeling.engines.compiling import cfunc, njit
from manyarms.modeling.engines.driver import NO_REFERENCE_COUNTS, Density, evaluate
from manyarms.modeling.engines.lanes import intrinsic


class ChainState(NamedTuple):
    """One chain's memory. nutpie passes a pointer to it to each callback."""

    density: Density
    position: np.ndarray
    gradient: np.ndarray
    draws: np.ndarray
    """Filled in as the chain moves, so that they can be read while it runs."""
    rows: np.ndarray
    """The row of `draws` that each iteration goes to."""
    iterations: np.ndarray
    """How many are done, in an array of one so that a callback can change it."""


def _log_density(size: int, position: Any, gradient: Any, result: Any, state_pointer: Any) -> int:
    state = state_pointer[0]
    for k in range(size):
        state.position[k] = position[k]
    # The sum of the density and the gradient is finite only if every one of them is.
    result[0] = total = evaluate(state.density, state.position, state.gradient)
    for k in range(size):
        gradient[k] = state.gradient[k]
        total += state.gradient[k]
    # Returning 1 has nutpie count the step as divergent and carry on.
    return 0 if math.isfinite(total) else 1


def _store_draw(size: int, output_size: int, position: Any, output: Any, state_pointer: Any) -> int:
    """nutpie calls this to turn a position into its own output, which gets only a dummy value."""
    state = state_pointer[0]
    if state.iterations[0] >= len(state.rows) or size != len(state.position):
        return -1  # nutpie then stops, with an error
    row = state.rows[state.iterations[0]]
    for k in range(size):
        state.draws[row, k] = position[k]
    state.iterations[0] += 1
    output[0] = 0
    return 0


@cache
def compile_callbacks(state_type: types.Type) -> tuple[Any, Any]:
    """The C functions that nutpie calls at each leapfrog step and at each draw."""
    size, doubles = types.uint64, types.CPointer(types.float64)
    state = types.CPointer(state_type)
    log_density = types.int64(size, doubles, doubles, doubles, state)
    store_draw = types.int64(size, size, doubles, doubles, state)
    return (
        cfunc(_log_density, log_density, **NO_REFERENCE_COUNTS),
        cfunc(_store_draw, store_draw, **NO_REFERENCE_COUNTS),
    )


@intrinsic
def _write(typing_context: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))

    return types.void(address, value), generate


@intrinsic
def _size_of(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.intp, context.get_abi_sizeof(arguments[0].type))

    return types.intp(value), generate


@njit()
def as_struct(state: ChainState) -> np.ndarray:
    """The C structure that the callbacks expect. It does not keep the state's arrays alive."""
    memory = np.zeros(_size_of(state) // 8 + 1, np.int64)
    _write(memory.ctypes.data, state)
    return memory
