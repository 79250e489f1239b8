"""Every operation that a model may use, and random expressions made of them."""

import numpy as np
from scipy import special

import manyarms

OPERATIONS = {
    **{
        name: getattr(np, name)
        for name in (
            *("negative", "positive", "exp", "expm1", "exp2", "log", "log1p", "log2", "log10"),
            *("sqrt", "square", "reciprocal", "tanh", "absolute", "sign", "floor", "ceil"),
            *("add", "subtract", "multiply", "divide", "power", "maximum", "minimum", "logaddexp"),
        )
    },
    "cube": lambda a: a**3,
    "inverse square": lambda a: a**-2,
    "root": lambda a: abs(a) ** 0.5,
    "odd power": lambda a: a**11,
    "fractional power": lambda a: a**0.7,
    "base": lambda a: 0.5**a,
    "third": lambda a: a / 3,
    "remainder": lambda a: np.floor(np.clip(a, -1e4, 1e4)) % 49,
    "quotient": lambda a: np.floor(np.clip(a, -1e4, 1e4)) // 49,
    "normal": manyarms.normal_cdf,
    "erfc": special.erfc,
    "gaps": lambda a, b: np.where(np.isnan(a) | np.isinf(a), b, a) * np.isfinite(b),
    "equal": lambda a, b: 1.0 * (a == b) + 2 * (a != b),
    "order": lambda a, b: sum([a >= b, 2 * (a <= b), 4 * (a < b), 8 * (a > b)]) + 0.5,
    "logic": lambda a, b: np.where((a > 0) & ~(b > 1) | (a < -1) ^ (b < 0), a, -b),
    "truth": lambda a, b: np.where(a, b, 2.0) * np.logical_or(a > 1, np.logical_not(b)),
    "tests as values": lambda a, b: 1.0 * np.where(a > 0, b > 0, (a < -1) * (b < 1)),
    "clip": lambda a, b: np.clip(a, -1.5, b),
    "guarded": lambda a, b: np.where(a >= 0, a**b, -2 * (-a) ** b),
    "guarded log": lambda a, b: np.where(a > 0, np.log(a) * b, np.sqrt(-a) / b),
}


def arity(operation):
    return getattr(operation, "nin", None) or operation.__code__.co_argcount


def applied(name, inputs):
    return OPERATIONS[name](*inputs[: arity(OPERATIONS[name])])


def random_expression(rng, depth):
    """An operation's name and its operands, or the index of one of three inputs."""
    if not depth:
        return int(rng.integers(3))
    name = str(rng.choice(list(OPERATIONS)))
    depths = [depth - 1, *rng.integers(depth, size=arity(OPERATIONS[name]) - 1)]
    return name, [random_expression(rng, each) for each in depths]


def evaluate(expression, inputs, rounding=lambda x: x):
    if isinstance(expression, int):
        return inputs[expression]
    name, operands = expression
    return rounding(applied(name, [evaluate(each, inputs, rounding) for each in operands]))
