"""Compile one level of the hierarchy into two kernels: one for its values, one for its gradient.

This is reverse-mode differentiation. `d_x` is the gradient of the whole log density with respect to
x, and the tape holds values that the forward kernel saves for the backward one.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from manyarms.modeling.engines.derivatives import dependent_terms, gradient
from manyarms.modeling.engines.lanes import compile_kernel
from manyarms.modeling.models.tracing import (
    Term,
    Value,
    number,
    placeholders,
    same,
    topological_order,
)

Level = Callable[[list[Any], list[Any], list[Any]], tuple[Sequence[Any], Any]]
"""(local, parent, data) -> (results, log density), as in `Hierarchy`. Data get no gradient."""

# These go on the tape. The backward kernel recomputes anything cheaper.
_COSTLY = (
    *("exp", "capped_exp", "expm1", "log", "reciprocal", "divide", "sqrt"),
    *("normal_cdf", "power", "tanh"),
)


class Kernels(NamedTuple):
    """The addresses of a level's two compiled functions, and the sizes of what they write."""

    forward: int
    """Takes (local, parent, data, tape, results, log_density), and adds to the log density."""
    backward: int
    """Takes (local, parent, data, tape, d_results, d_local, d_parent), and adds to d_parent."""
    n_results: int
    n_tape: int


def compile_level(
    level: Level, n_local: int, n_parent: int, n_data: int, dtype: str, recurrent: bool
) -> Kernels:
    """Compile a level for these input sizes. If recurrent, its results are its next `local`."""
    local, parent = placeholders("local", n_local), placeholders("parent", n_parent)
    results, log_density = level(local, parent, placeholders("data", n_data))
    outputs = tuple(map(number, (log_density, *results)))
    return _compiled(outputs, n_local, n_parent, dtype, recurrent)


@cache
def _compiled(
    outputs: tuple[Value, ...], n_local: int, n_parent: int, dtype: str, recurrent: bool
) -> Kernels:
    local, parent = placeholders("local", n_local), placeholders("parent", n_parent)
    log_density, *results = outputs
    weighted: list[tuple[Value, Value]]
    weighted = list(zip(results, placeholders("d_results", len(results)), strict=True))
    differentiable = local
    if recurrent:
        differentiable = _dependent_beliefs(parent, local, results)
        weighted = [weighted[belief.operands[1]] for belief in differentiable]
    inputs = [*differentiable, *parent]
    derivative = dict(zip(inputs, gradient([*weighted, (log_density, 1.0)], inputs), strict=True))

    # Each kernel is a mapping from a row of an array to the value that is written there.
    backward: dict[Term, Value] = {}
    for row, d_row in zip(parent, placeholders("d_parent", n_parent), strict=True):
        if not same(derivative[row], 0):
            backward[d_row] = d_row + derivative[row]
    for row, d_row in zip(local, placeholders("d_local", n_local), strict=True):
        backward[d_row] = derivative.get(row, 0.0)

    savable = {step for step in topological_order(outputs) if step.operation in _COSTLY}
    needed = set(topological_order(backward.values(), leaves=savable)) & savable
    costly = [step for step in topological_order(outputs) if step in needed]
    tape = dict(zip(costly, placeholders("tape", len(costly)), strict=True))
    forward: dict[Term, Value] = {row: step for step, row in tape.items()}
    forward |= zip(placeholders("results", len(results)), results, strict=True)
    (total,) = placeholders("log_density", 1)
    forward[total] = total + log_density

    common = ["local", "parent", "data", "tape"]
    return Kernels(
        compile_kernel([*common, "results", "log_density"], forward, {}, dtype),
        compile_kernel([*common, "d_results", "d_local", "d_parent"], backward, tape, dtype),
        len(results),
        len(tape),
    )


def _dependent_beliefs(
    parameters: list[Term], beliefs: list[Term], updated: Sequence[Value]
) -> list[Term]:
    """The beliefs that depend on the parameters, after any number of rounds.

    The rest, such as the last choice, need no gradient.
    """
    dependent: list[Term] = []
    while True:
        reached = dependent_terms(updated, [*parameters, *dependent])
        found = [old for old, new in zip(beliefs, updated, strict=True) if new in reached]
        if len(found) == len(dependent):
            return dependent
        dependent = found
