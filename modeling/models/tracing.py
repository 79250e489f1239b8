"""Record the arithmetic that a NumPy function does.

A model's equations are written once, for arrays. Called with `Term`s instead, they leave a graph,
from which come the native gradient and the Stan program. Each operation either means what it does
in NumPy, or is refused with what to write instead.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

TESTS = ("equal", "not_equal", "greater", "greater_equal", "and", "or", "not")
"""The operations whose result is true or false."""
COMPOSITES = (
    *("pick", "softmax", "logistic", "maximum", "minimum"),
    *("power", "log1p", "tanh", "logaddexp"),
)
"""Their first operand is their value in simpler operations, and the rest are their arguments.
So Stan can call them by name, and a kernel needs no instruction for them."""
_LONGEST_PRODUCT = 8


class Untraceable(TypeError):
    """Says what to write instead."""


def _refusing(message: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Untraceable(message)

    return refuse


@dataclass(frozen=True, eq=False, repr=False)
class Term(NDArrayOperatorsMixin):
    """One operation. Equal operations on equal operands are one object, so are computed once.

    As for an array, == gives a result to compute with. Use `is` to compare the terms themselves.
    """

    operation: str
    operands: tuple[Any, ...]

    __hash__ = object.__hash__
    __bool__ = _refusing(
        "if, and, or, not, in, max and min cannot look at a parameter, a belief or a column. Write "
        "np.where(test, a, b), &, |, ~, np.maximum(a, b) or np.minimum(a, b)"
    )
    __index__ = __int__ = _refusing(
        "a choice cannot be an index or an int. Write manyarms.pick(values, choice) to read an "
        "arm's entry, and manyarms.put(values, choice, new) to replace it"
    )
    __float__ = _refusing("float and the math module take plain numbers. Write np.exp, np.log, …")
    __round__ = _refusing("round is not available. Write np.floor(x + 0.5)")
    __array__ = _refusing(
        "a model's values cannot go into a NumPy array. Keep a list, and write sum(values), "
        "manyarms.largest(values) or [np.exp(x) for x in values]"
    )
    __iter__ = __len__ = __getitem__ = _refusing(
        "this is one number, not a list. For one in each arm, start with [x] * self.options"
    )
    astype = _refusing("astype is not available. Write 1.0 * test, or np.floor(x)")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # Ignoring `out` makes += rebind its name, as it does for a float.
        rebinding = options.keys() == {"out"} and options["out"][0] is operands[0]
        if method != "__call__" or options and not rebinding:
            raise Untraceable(f"write {ufunc.__name__} with its operands alone, as in y = f(x)")
        return _function(ufunc.__name__, _UFUNCS)(*map(_operand, operands))

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Any:
        traced = _function(function.__name__, _FUNCTIONS)
        if options or len(operands) != 3:
            raise Untraceable(f"np.{function.__name__} needs three arguments, without their names")
        return traced(*(None if x is None else _operand(x) for x in operands))


Value = Term | float


def _function(name: str, known: dict[str, Callable[..., Any]]) -> Callable[..., Any]:
    if name not in known:
        raise Untraceable(
            f"{name} is not available in a model. Build it from arithmetic, comparisons and "
            "NumPy's where, exp, log, log1p, sqrt, tanh, abs, maximum, minimum, clip and floor"
        )
    return known[name]


@cache
def term(operation: str, *operands: Any) -> Term:
    return Term(operation, operands)


def placeholders(array: str, count: int) -> list[Term]:
    """Symbolic inputs: a term for each row of the named array."""
    return [term("row", array, index) for index in range(count)]


def _operand(x: Any) -> Term | float | bool:
    if isinstance(x, Term):
        return x
    if isinstance(x, str | list | tuple) or x is None or np.ndim(x):
        raise Untraceable(
            f"a model computes with single numbers, and this is a {type(x).__name__}. For a list, "
            "go through its entries, as in [rate * x for x in values]"
        )
    return bool(x) if np.asarray(x).dtype == bool else float(x)


def _is_test(x: Any) -> bool:
    return x.operation in TESTS if isinstance(x, Term) else isinstance(x, bool)


def number(x: Any) -> Value:
    """A term or a float. True counts as 1."""
    if not isinstance(x := _operand(x), Term):
        return float(x)
    return term("select", x, 1.0, 0.0) if _is_test(x) else x


def _truth(x: Any) -> Any:
    return bool(x) if not isinstance(x, Term) else x if _is_test(x) else term("not_equal", x, 0.0)


def same(a: Any, b: Any) -> bool:
    return a is b if isinstance(a, Term) or isinstance(b, Term) else a == b


def branch(operation: str, condition: Any, yes: Any, no: Any) -> Value:
    """`where`, or `select` if both sides are sure to be finite, which makes a cheaper gradient."""
    condition, yes, no = _truth(condition), number(yes), number(no)
    if not isinstance(condition, Term):
        return yes if condition else no
    return yes if same(yes, no) else term(operation, condition, yes, no)


def composite(operation: str, value: Any, *arguments: Any) -> Value:
    value = number(value)
    return term(operation, value, *map(number, arguments)) if isinstance(value, Term) else value


# These simplify as they record, so that a variant's unused terms, being 0, cost nothing.
def _add(a: Value, b: Value) -> Value:
    return b if same(a, 0) else a if same(b, 0) else term("add", a, b)


def _subtract(a: Value, b: Value) -> Value:
    return a if same(b, 0) else term("negative", b) if same(a, 0) else term("subtract", a, b)


def _multiply(a: Value, b: Value) -> Value:
    if same(a, 0) or same(b, 0):
        return 0.0
    return b if same(a, 1) else a if same(b, 1) else term("multiply", a, b)


def _divide(a: Value, b: Value) -> Value:
    return a if same(b, 1) else term("reciprocal", b) if same(a, 1) else term("divide", a, b)


def _power(a: Any, b: Any) -> Value:
    if not isinstance(b, Term) and b % 1 == 0 and abs(b) <= _LONGEST_PRODUCT:
        return reduce(np.multiply, [a if b > 0 else 1 / a] * int(abs(b)), 1.0)
    if same(b, 0.5):
        return np.sqrt(a)
    with np.errstate(all="ignore"):
        odd = (np.floor(b) == b) & (np.floor(b / 2) * 2 != b)
        sign = branch("select", odd & ((a < 0) | (np.reciprocal(a) < 0)), -1, 1)
        sign = branch("select", (np.floor(b) != b) & (a < 0) & (a > -np.inf), np.nan, sign)
        size = branch("select", (b == 0) | (abs(a) == 1), 1, np.exp(b * np.log(abs(a))))
        size = branch("select", b == 1, abs(a), size)
    return composite("power", sign * size, a, b)


def _log1p(a: Any) -> Value:
    # The second factor makes up for what was rounded off in adding 1.
    whole = 1 + a
    inexact = branch("select", abs(a) < 1, a / (whole - 1), 1)
    return composite("log1p", branch("select", whole == 1, a, np.log(whole) * inexact), a)


def _tanh(a: Any) -> Value:
    less_one = np.expm1(-2 * abs(a))
    return composite("tanh", branch("select", a < 0, less_one, -less_one) / (2 + less_one), a)


def _logaddexp(a: Any, b: Any) -> Value:
    gap = branch("select", a == b, 0, abs(a - b))
    return composite("logaddexp", np.maximum(a, b) + np.log1p(np.exp(-gap)), a, b)


def _whole_quotient(a: Any, b: Any) -> Any:
    if isinstance(b, Term) or b % 1 or not b:
        raise Untraceable("// and % need a fixed whole number on the right. Write np.floor(a / b)")
    return np.floor(a / b)


def logistic(a: Any) -> Value:
    return composite("logistic", 1 / (1 + term("capped_exp", -a)), a)


def _joined(operation: str, a: Any, b: Any) -> Any:
    a, b = sorted(map(_truth, (a, b)), key=lambda x: isinstance(x, Term))
    if isinstance(a, Term):
        return term(operation, a, b)
    return b if a == (operation == "and") else a


def _not(a: Any) -> Any:
    return term("not", _truth(a)) if isinstance(a, Term) else not a


def _where(condition: Any, yes: Any, no: Any) -> Any:
    if _is_test(yes) and _is_test(no):
        return _joined("or", _joined("and", condition, yes), _joined("and", _not(condition), no))
    return branch("where", condition, yes, no)


def _clip(a: Any, low: Any, high: Any) -> Any:
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


def _recording(operation: str) -> Callable[..., Term]:
    return lambda *operands: term(operation, *operands)


_COMPARISONS: dict[str, Callable[..., Any]] = {
    **{name: _recording(name) for name in ("equal", "not_equal", "greater", "greater_equal")},
    "less": lambda a, b: term("greater", b, a),
    "less_equal": lambda a, b: term("greater_equal", b, a),
    "isnan": lambda a: a != a,
    "isinf": lambda a: abs(a) == np.inf,
    "isfinite": lambda a: abs(a) < np.inf,
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: _recording(name) for name in ("negative", "exp", "expm1", "log", "sqrt", "floor")},
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _divide,
    "power": _power,
    "log1p": _log1p,
    "tanh": _tanh,
    "logaddexp": _logaddexp,
    "floor_divide": _whole_quotient,
    "remainder": lambda a, b: a - b * _whole_quotient(a, b),
    "positive": lambda a: a,
    "reciprocal": lambda a: 1 / a,
    "square": lambda a: a * a,
    "float_power": _power,
    "exp2": lambda a: 2**a,
    "log2": lambda a: np.log(a) / np.log(2),
    "log10": lambda a: np.log(a) / np.log(10),
    "ceil": lambda a: -np.floor(-a),
    "absolute": _recording("abs"),
    "fabs": abs,
    "sign": lambda a: branch("select", a > 0, 1, branch("select", a < 0, -1, np.floor(abs(a)))),
    "maximum": lambda a, b: composite("maximum", np.where((a > b) | (a != a), a, b), a, b),
    "minimum": lambda a, b: composite("minimum", np.where((a < b) | (a != a), a, b), a, b),
    # SciPy's.
    "expit": logistic,
    "logit": lambda a: np.log(a / (1 - a)),
    "ndtr": _recording("normal_cdf"),
    "erfc": lambda a: 2 * term("normal_cdf", -(2**0.5) * a),
}
_LOGIC: dict[str, Callable[..., Any]] = {
    "and": lambda a, b: _joined("and", a, b),
    "or": lambda a, b: _joined("or", a, b),
    "xor": lambda a, b: number(_truth(a)) != number(_truth(b)),
    "not": _not,
}


def _on_numbers(name: str) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        if name in _ARITHMETIC and all(map(_is_test, operands)):
            if name in ("multiply", "minimum", "maximum"):
                return _joined("or" if name == "maximum" else "and", *operands)
            # NumPy would take a sum for `or`, and work out an exponential to three digits.
            raise Untraceable(f"{name} needs a number, not only comparisons. Write 1.0 * (a > b)")
        return (_ARITHMETIC | _COMPARISONS)[name](*map(number, operands))

    return apply


def _on_tests(name: str) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        if not all(map(_is_test, operands)):
            raise Untraceable("&, |, ^ and ~ join comparisons in brackets. Write (a > 0) & (b > 0)")
        return _LOGIC[name](*operands)

    return apply


_UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: _on_numbers(name) for name in _ARITHMETIC | _COMPARISONS},
    **{f"logical_{name}": function for name, function in _LOGIC.items()},
    **{"invert" if name == "not" else f"bitwise_{name}": _on_tests(name) for name in _LOGIC},
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"where": _where, "clip": _clip}


def topological_order(
    results: Iterable[Any],
    known: Container[Term] = frozenset(),
    leaves: Container[Term] = frozenset(),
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


def unsafe_terms(results: Iterable[Any]) -> set[Term]:
    """The terms that may be infinite or NaN, or have such a derivative, at ordinary inputs."""
    found: set[Term] = set()
    ordered = topological_order(results)
    gaps = {x.operands[0] for x in ordered if x.operation == "not_equal" and same(*x.operands)}
    for value in ordered:
        own = value.operation in ("divide", "reciprocal", "exp", "expm1", "log", "sqrt")
        if own or value in gaps or not found.isdisjoint(value.operands):
            found.add(value)
    return found
