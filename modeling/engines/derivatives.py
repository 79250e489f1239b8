"""Differentiate traced arithmetic, so that no derivative of a model is written by hand."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from manyarms.modeling.models.tracing import (
    Term,
    Value,
    branch,
    same,
    term,
    topological_order,
    unsafe_terms,
)


def _select(test: Any, yes: Any, no: Any) -> Value:
    return branch("select", test, yes, no)


def _power(d: Any, result: Term, _: Any, a: Any, b: Any) -> tuple[Any, ...]:
    # At a base of 0, as when a reward of 0 is raised to a parameter, the power is taken as flat.
    with np.errstate(all="ignore"):
        by_base = _select(a == 0, _select(b == 1, d, 0), d * b * (result / a))
        return 0.0, by_base, _select(a > 0, d * result * np.log(a), 0)


def _branches(d: Any, result: Term, test: Term, *_: Any) -> tuple[Any, ...]:
    return 0.0, _select(test, d, 0), _select(test, 0, d)


def _through(d: Any, result: Term, *operands: Any) -> tuple[Any, ...]:
    return d, *[0.0] * (len(operands) - 1)


# Each rule takes d, the derivative with respect to an operation's result, then the result and the
# operands. It returns the derivative with respect to each operand.
_CHAIN_RULE: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda d, result, a, b: (d, d),
    "subtract": lambda d, result, a, b: (d, -d),
    "multiply": lambda d, result, a, b: (d * b, d * a),
    "divide": lambda d, result, a, b: (by_a := d * np.reciprocal(b), -(by_a * result)),
    "negative": lambda d, result, a: (-d,),
    "reciprocal": lambda d, result, a: (-(d * result * result),),
    "exp": lambda d, result, a: (d * result,),
    "capped_exp": lambda d, result, a: (d * term("capped_exp_derivative", result),),
    "expm1": lambda d, result, a: (d * np.exp(a),),
    "log": lambda d, result, a: (d * (1 / a),),
    # A root is taken as flat at 0, where a safe arm's variance may be.
    "sqrt": lambda d, result, a: (_select(result == 0, 0, 0.5 * d / result),),
    "normal_cdf": lambda d, result, a: (d * np.exp(-0.5 * a * a) * (2 * np.pi) ** -0.5,),
    "abs": lambda d, result, a: (_select(a < 0, -d, d),),
    "where": _branches,
    "select": _branches,
    "power": _power,
    "log1p": lambda d, result, _, a: (0.0, d / (1 + a)),
    "tanh": lambda d, result, _, a: (0.0, d * (1 - result * result)),
    "logaddexp": lambda d, result, _, a, b: (0.0, d * np.exp(a - result), d * np.exp(b - result)),
    **dict.fromkeys(("pick", "softmax", "logistic", "maximum", "minimum"), _through),
}


def dependent_terms(results: Iterable[Value], inputs: Iterable[Term]) -> set[Term]:
    """The inputs, and the terms that depend on them through operations that have a derivative."""
    found = set(inputs)
    for value in topological_order(results):
        if value.operation in _CHAIN_RULE and not found.isdisjoint(value.operands):
            found.add(value)
    return found


def gradient(weighted: Sequence[tuple[Value, Value]], inputs: Sequence[Term]) -> list[Value]:
    """The gradient of the sum of result × weight over the pairs, holding the weights fixed."""
    results = [result for result, _ in weighted]
    wanted, unsafe = dependent_terms(results, inputs), unsafe_terms(results)
    ordered = topological_order(results)
    # The side of a `where` that is not taken may be NaN, and 0 × NaN must then be 0.
    sides = topological_order(x for v in ordered if v.operation == "where" for x in v.operands[1:])
    guarded = {x for x in unsafe.intersection(sides) if x.operation not in ("add", "subtract")}
    derivatives: dict[Value, Any] = {}
    for result, weight in weighted:
        derivatives[result] = derivatives.get(result, 0.0) + weight
    for value in reversed(ordered):
        d = derivatives.get(value, 0.0)
        if value in wanted and value.operation != "row" and not same(d, 0):
            parts = _CHAIN_RULE[value.operation](d, value, *value.operands)
            for operand, part in zip(value.operands, parts, strict=True):
                if operand in wanted:
                    part = _select(d == 0, 0, part) if value in guarded else part
                    derivatives[operand] = derivatives.get(operand, 0.0) + part
    return [derivatives.get(value, 0.0) for value in inputs]
