"""Record the arithmetic that a NumPy function does, and differentiate it.

A model's equations are written once, for arrays. Called with `Term`s instead, they leave a graph
from which the native engine gets the gradient, so no derivative is written by hand.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


@dataclass(frozen=True, eq=False, repr=False)
class Term(NDArrayOperatorsMixin):
    """One operation. Equal operations on equal operands are one object, so are computed once."""

    operation: str
    operands: tuple[Any, ...]

    __eq__ = object.__eq__
    __ne__ = object.__ne__
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("A model cannot branch on a parameter or a choice; use np.where.")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> Value:
        # Ignoring `out` makes += rebind its name, as it does for a float.
        return _UFUNCS[ufunc](*(x if isinstance(x, Term) else float(x) for x in operands))

    def __array_function__(self, function: Any, _: Any, operands: Any, __: Any) -> Value:
        return _where(*operands) if function is np.where else NotImplemented


Value = Term | float


@cache
def term(operation: str, *operands: Any) -> Term:
    return Term(operation, operands)


def placeholders(array: str, count: int) -> list[Term]:
    """Symbolic inputs: a term for each row of the named array."""
    return [term("row", array, index) for index in range(count)]


# These simplify as they record, so that a variant's unused terms, being 0, cost nothing.
def _add(a: Value, b: Value) -> Value:
    return b if a == 0 else a if b == 0 else term("add", a, b)


def _subtract(a: Value, b: Value) -> Value:
    return a if b == 0 else term("negative", b) if a == 0 else term("subtract", a, b)


def _multiply(a: Value, b: Value) -> Value:
    if a == 0 or b == 0:
        return 0.0
    return b if a == 1 else a if b == 1 else term("multiply", a, b)


def _divide(a: Value, b: Value) -> Value:
    # Dividing is slow, and a quotient's derivative needs the reciprocal anyway.
    return _multiply(a, term("reciprocal", b) if isinstance(b, Term) else 1 / b)


def _where(condition: Any, yes: Any, no: Any) -> Value:
    if not isinstance(condition, Term):
        return yes if condition else no
    yes, no = (x if isinstance(x, Term) else float(x) for x in (yes, no))
    return yes if yes == no else term("where", condition, yes, no)


_UFUNCS: dict[np.ufunc, Callable[..., Value]] = {
    np.add: _add,
    np.subtract: _subtract,
    np.multiply: _multiply,
    np.divide: _divide,
    np.negative: lambda a: term("negative", a),
    np.exp: lambda a: term("exp", a),
    np.log: lambda a: term("log", a),
    np.sqrt: lambda a: term("sqrt", a),
    np.equal: lambda a, b: term("equal", a, b),
    np.greater: lambda a, b: term("greater", a, b),
    np.less: lambda a, b: term("greater", b, a),
}

# Each rule takes d, the derivative with respect to an operation's result, then the result and the
# operands. It returns the derivative with respect to each operand.
_CHAIN_RULE: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda d, result, a, b: (d, d),
    "subtract": lambda d, result, a, b: (d, -d),
    "multiply": lambda d, result, a, b: (d * b, d * a),
    "negative": lambda d, result, a: (-d,),
    "reciprocal": lambda d, result, a: (-(d * result * result),),
    "exp": lambda d, result, a: (d * term("exp_derivative", result),),
    "log": lambda d, result, a: (d / a,),
    "sqrt": lambda d, result, a: (0.5 * d / result,),
    "where": lambda d, result, test, *_: (0.0, _where(test, d, 0), _where(test, 0, d)),
}


def topological_order(
    results: Iterable[Value], known: Container[Term] = (), leaves: Container[Term] = ()
) -> list[Term]:
    """List the terms that the results are computed from, each after its operands.

    Terms in `known` are left out, and those in `leaves` are listed. The operands of neither are
    followed.
    """
    ordered: list[Term] = []
    visited = set()
    pending = [(result, False) for result in results][::-1]
    while pending:
        value, ready = pending.pop()
        if not isinstance(value, Term) or value in known:
            continue
        if ready:
            ordered.append(value)
        elif value not in visited:
            visited.add(value)
            pending.append((value, True))
            if value not in leaves:
                pending.extend((operand, False) for operand in reversed(value.operands))
    return ordered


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
    wanted = dependent_terms(results, inputs)
    derivatives: dict[Value, Any] = {}
    for result, weight in weighted:
        derivatives[result] = derivatives.get(result, 0.0) + weight
    for value in reversed(topological_order(results)):
        if value in wanted and value in derivatives and value.operation != "row":
            parts = _CHAIN_RULE[value.operation](derivatives[value], value, *value.operands)
            for operand, part in zip(value.operands, parts, strict=True):
                if operand in wanted:
                    derivatives[operand] = derivatives.get(operand, 0.0) + part
    return [derivatives.get(value, 0.0) for value in inputs]
