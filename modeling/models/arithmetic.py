"""What models compute with, besides NumPy. Each takes plain numbers, arrays or traced terms."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from manyarms.modeling.models import tracing
from manyarms.modeling.models.tracing import Term, Untraceable

Number = Any
"""A float, an array, or a traced term."""
LARGEST_EXPONENT = {"float32": 40, "float64": 300}


def _traced(*values: Number) -> bool:
    return any(isinstance(x, Term) for x in values)


def _for_each_arm(values: Sequence[Number], choice: Number) -> None:
    if not isinstance(values, list | tuple) or isinstance(choice, list | tuple):
        raise Untraceable("give a list with an entry for each arm first, and then the choice")


def select(test: Number, yes: Number, no: Number) -> Number:
    """`np.where`, for sides that are both finite."""
    if _traced(test, yes, no):
        return tracing.branch("select", test, yes, no)
    return np.where(test, yes, no)


def capped_exp(x: Number) -> Number:
    """An exponential that can be squared without overflow, for use in a chance.

    Its argument is clipped to the precision's `LARGEST_EXPONENT`.
    """
    if _traced(x):
        return tracing.term("capped_exp", tracing.number(x))
    return np.exp(np.minimum(np.maximum(x, -(most := LARGEST_EXPONENT["float64"])), most))


def logistic(x: Number) -> Number:
    """1 / (1 + exp(−x)), which turns an unbounded effect into a rate or a chance.

    >>> rate = manyarms.logistic(raw["rate_logit"])
    """
    return tracing.logistic(tracing.number(x)) if _traced(x) else 1 / (1 + capped_exp(-1.0 * x))


def normal_cdf(x: Number) -> Number:
    """The chance that a standard normal value is below x, for a probit choice.

    >>> first_arm = manyarms.normal_cdf(values[0] - values[1])
    """
    from scipy.special import ndtr

    return ndtr(x)


def largest(values: Sequence[Number]) -> Number:
    """The highest of a list of values.

    >>> regret = manyarms.largest(beliefs["value"]) - seen["reward"]
    """
    return reduce(np.maximum, values)


def pick(values: Sequence[Number], choice: Number) -> Number:
    """The entry of a list of values at the choice, which counts from 0.

    >>> expected = manyarms.pick(beliefs["value"], seen["choice"])
    """
    _for_each_arm(values, choice)
    picked = values[0]
    for option, value in enumerate(values[1:], start=1):
        picked = select(choice == option, value, picked)
    return tracing.composite("pick", picked, choice, *values) if _traced(choice) else picked


def put(values: Sequence[Number], choice: Number, new: Number) -> list[Number]:
    """A copy of a list of values, with the entry at the choice replaced by a new one.

    >>> {"value": manyarms.put(beliefs["value"], seen["choice"], expected + rate * error)}
    """
    _for_each_arm(values, choice)
    return [select(choice == option, new, old) for option, old in enumerate(values)]


def softmax(values: Sequence[Number], choice: Number, sensitivity: Number = 1.0) -> Number:
    """The chance of the choice, if arms are chosen in proportion to exp(sensitivity × values).

    >>> manyarms.softmax(beliefs["value"], seen["choice"], p["sensitivity"])
    """
    chosen = pick(values, choice)
    rivals = [select(choice > j, values[j], values[j + 1]) for j in range(len(values) - 1)]
    chance = 1 / sum((capped_exp(sensitivity * (rival - chosen)) for rival in rivals), 1.0)
    if _traced(chance):
        return tracing.composite("softmax", chance, choice, sensitivity, *values)
    return chance
