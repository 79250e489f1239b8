"""Compiled arithmetic means what it does in NumPy, or is refused."""

import math
from itertools import product

import numba
import numpy as np
import pytest

import manyarms
from manyarms.modeling.engines.driver import call_kernel
from manyarms.modeling.engines.kernels import compile_level
from manyarms.modeling.engines.lanes import LANES, lane_array
from manyarms.modeling.models.tracing import Untraceable, placeholders
from tests.modeling.expressions import OPERATIONS, applied, evaluate, random_expression

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ORDINARY = [0.0, 1e-9, 0.3, 0.5, 1.0, 2.0, 3.0, 7.7, 30.0, 49.0, 98.0]


def extremes(dtype):
    limits = np.finfo(dtype)
    edge = np.log(limits.max)
    sizes = [*ORDINARY, limits.tiny / 64, limits.tiny, edge - 1, edge + 1, 1e30, limits.max, np.inf]
    return np.array([*sizes, *np.negative(sizes), np.nan], dtype)


@numba.njit
def both_passes(kernels, local, tape, results, log_density, d_results, d_local):
    call_kernel(kernels.forward, (local, local, local, tape, results, log_density))
    call_kernel(kernels.backward, (local, local, local, tape, d_results, d_local, d_local))


def compiled(functions, inputs, dtype="float64"):
    """Each function's values and gradients. Each has inputs of its own, so no NaN spreads."""
    size, count = len(inputs), len(functions)

    def level(local, *_):
        return [each(local[size * k : size * (k + 1)]) for k, each in enumerate(functions)], 0.0

    kernels = compile_level(level, size * count, 0, 0, dtype, recurrent=False)
    sizes = (size * count, kernels.n_tape, count, 1, count, size * count)
    local, _, results, _, d_results, d_local = arrays = [lane_array(n, dtype=dtype) for n in sizes]
    values, gradients, d_results[:] = [], [], 1
    for first in range(0, inputs.shape[1], LANES):
        lanes = np.arange(first, first + LANES).clip(max=inputs.shape[1] - 1)
        local[:] = np.tile(inputs[:, lanes], (count, 1))
        both_passes(kernels, *arrays)
        values.append(results.copy())
        gradients.append(d_local.reshape(count, size, LANES).copy())
    return [np.concatenate(x, axis=-1)[..., : inputs.shape[1]] for x in (values, gradients)]


@pytest.mark.parametrize(("dtype", "precision"), [("float64", 1e-8), ("float32", 5e-5)])
def test_each_operation_matches_numpy_at_extreme_values(dtype, precision):
    inputs = np.array([*product(extremes(dtype), repeat=2)]).T
    functions = [lambda x, name=name: applied(name, x) for name in OPERATIONS]
    for name, found in zip(OPERATIONS, compiled(functions, inputs, dtype)[0], strict=True):
        expected = applied(name, inputs)
        wrong = ~np.isclose(found, expected, precision, np.finfo(dtype).tiny, equal_nan=True)
        assert not wrong.any(), (name, inputs[:, wrong][:, :5], found[wrong][:5])


def just_in_range(x, rng):
    """A fused multiplication need not overflow, and SciPy's normal tail ends a little early."""
    extreme = np.arange(len(x)) >= 96
    return np.where(extreme, np.where(x == 0, 1e-310 * rng.random(), x.clip(-1e308, 1e308)), x)


@pytest.mark.parametrize("seed", range(3))
def test_random_expressions_and_their_gradients_match_numpy(seed):
    rng = np.random.default_rng(seed)
    expressions = [random_expression(rng, 4) for _ in range(40)]
    inputs = np.hstack([rng.normal(0, 2, (3, 96)), rng.choice(extremes("float64"), (3, 160))])
    values, gradients = compiled([lambda x, e=e: evaluate(e, x) for e in expressions], inputs)
    compared = differentiated = 0
    for expression, found, gradient in zip(expressions, values, gradients, strict=True):
        expected = evaluate(expression, inputs)
        # Where rounding alone changes the result, as at a jump, there is nothing to compare.
        rounded = [
            evaluate(expression, inputs, lambda x: x * rng.normal(1, 1e-9, x.shape))
            for _ in range(12)
        ]
        rounded.append(evaluate(expression, inputs, lambda x: just_in_range(x, rng)))
        steady = np.isclose(rounded, expected, 1e-6, 1e-300, equal_nan=True).all(axis=0)
        np.testing.assert_allclose(
            found[steady], expected[steady], 1e-6, 1e-300, err_msg=str(expression)
        )
        direction = rng.normal(size=(3, 1))
        coarse, fine = (
            (
                evaluate(expression, inputs + h * direction)
                - evaluate(expression, inputs - h * direction)
            )
            / (2 * h)
            for h in (1e-5, 1e-6)
        )
        smooth = steady & np.isclose(coarse, fine, 1e-6, 1e-8) & (abs(expected) < 1e3)
        smooth[96:] = False
        along = (gradient * direction).sum(axis=0)
        np.testing.assert_allclose(along[smooth], fine[smooth], 1e-4, 1e-6, err_msg=str(expression))
        compared, differentiated = compared + steady.mean(), differentiated + smooth[:96].mean()
    assert compared > 30 and differentiated > 20


def test_a_power_of_a_zero_reward_and_a_root_of_a_zero_variance_have_gradients():
    functions = [lambda x: x[0] ** x[1], lambda x: np.sqrt(x[0] * x[1])]
    values, gradients = compiled(functions, np.array([[0.0], [0.6]]))
    assert not values.any() and not gradients.any()


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        (lambda x: 1 if x > 0 else 0, "np.where"),
        (lambda x: max(x, 0), "np.maximum"),
        (lambda x: 0 < x < 1, "&"),
        (lambda x: [1, 2][x], "manyarms.pick"),
        (lambda x: math.exp(x), "np.exp"),
        (lambda x: round(x), "np.floor"),
        (lambda x: np.array([x, x]), "Keep a list"),
        (lambda x: np.sum([x, x]), "sum\\(values\\)"),
        (lambda x: np.exp([x, x]), "for x in values"),
        (lambda x: x * [1, 2], "go through its entries"),
        (lambda x: x * np.ones(3), "go through its entries"),
        (lambda x: (x > 0) + (x > 1), "1.0 \\*"),
        (lambda x: x > 0 & x, "brackets"),
        (lambda x: np.sin(x), "sin is not available"),
        (lambda x: np.mean(x), "mean is not available"),
        (lambda x: np.where(x > 0), "three arguments"),
        (lambda x: x % 0.5, "whole number"),
        (lambda x: x[0], "one number"),
        (lambda x: np.exp(x, where=True), "operands alone"),
        (lambda x: manyarms.pick(x, [x, x]), "list with an entry"),
    ],
)
def test_what_cannot_be_traced_is_refused_with_what_to_write(slip, remedy):
    with pytest.raises(Untraceable, match=remedy):
        slip(*placeholders("local", 1))
