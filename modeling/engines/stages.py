"""Turn one level of the hierarchy into a pair of kernels: its values, and its gradient."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from manyarms.modeling.engines.lanes import compile_kernel
from manyarms.modeling.engines.tracing import Term, Value, gradient, in_order, rows, varying

Level = Callable[[list[Any], list[Any], list[Any]], tuple[Sequence[Any], Any]]
"""(own, given, data) -> (results, log density). The gradient is by `own` and `given`."""

# Worth keeping from the forward pass; the backward pass repeats everything cheaper.
_COSTLY = ("exp", "reciprocal", "sqrt")


class Stage(NamedTuple):
    forward: int
    """Takes (own, given, data, tape, results, log_density), and adds to the log density."""
    backward: int
    """Takes (own, given, data, tape, d_results, d_own, d_given), and adds to d_given."""
    results: int
    tape: int


def compile_stage(level: Level, own: int, given: int, data: int, dtype: str, recurs: bool) -> Stage:
    """Compile a level with inputs of these sizes. If it recurs, its results are its next `own`."""
    own_rows, given_rows = rows("own", own), rows("given", given)
    results, log_density = level(own_rows, given_rows, rows("data", data))
    moving = _moved_by(given_rows, own_rows, results) if recurs else own_rows

    weighted: list[tuple[Value, Value]]
    weighted = [*zip(results, rows("d_results", len(results)), strict=True), (log_density, 1.0)]
    if recurs:
        weighted = [weighted[row.operands[1]] for row in moving] + weighted[-1:]
    inputs = [*moving, *given_rows]
    slope = dict(zip(inputs, gradient(weighted, inputs), strict=True))
    backward: dict[Term, Value] = {}
    for row, total in zip(given_rows, rows("d_given", given), strict=True):
        if slope[row] != 0:
            backward[total] = total + slope[row]
    for row, target in zip(own_rows, rows("d_own", own), strict=True):
        backward[target] = slope.get(row, 0.0)

    needed = set(in_order(backward.values()))
    costly = [
        step
        for step in in_order([*results, log_density])
        if step.operation in _COSTLY and step in needed
    ]
    tape = dict(zip(costly, rows("tape", len(costly)), strict=True))
    forward: dict[Term, Value] = {row: step for step, row in tape.items()}
    forward |= zip(rows("results", len(results)), results, strict=True)
    (total,) = rows("log_density", 1)
    forward[total] = total + log_density

    shared = ["own", "given", "data", "tape"]
    return Stage(
        compile_kernel([*shared, "results", "log_density"], forward, {}, dtype),
        compile_kernel([*shared, "d_results", "d_own", "d_given"], backward, tape, dtype),
        len(results),
        len(tape),
    )


def _moved_by(given: list[Term], own: list[Term], results: Sequence[Value]) -> list[Term]:
    """The beliefs that parameters reach. The rest, such as the last choice, need no gradient."""
    moving: list[Term] = []
    while True:
        reached = varying(results, [*given, *moving])
        found = [row for row, result in zip(own, results, strict=True) if result in reached]
        if found == moving:
            return moving
        moving = found
