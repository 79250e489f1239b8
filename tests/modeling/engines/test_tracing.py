import numba
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from manyarms.modeling.engines.driver import run
from manyarms.modeling.engines.lanes import LANES, lane_array
from manyarms.modeling.engines.stages import compile_stage
from manyarms.modeling.engines.tracing import rows


def every_operation(own, given, data):
    x, y = own
    chosen = np.where(x > y, x * y, -y) + np.where(np.equal(data[0], 1), x, 2.0)
    return [np.exp(x), np.log(y)], np.sqrt(y) / (1 + np.exp(-x)) - np.log(y) * chosen


@numba.njit
def both_passes(stage, own, data, tape, results, log_density, d_results, d_own):
    run(stage.forward, (own, own, data, tape, results, log_density))
    run(stage.backward, (own, own, data, tape, d_results, d_own, d_own))


@pytest.mark.parametrize(("dtype", "precision"), [("float64", 1e-10), ("float32", 5e-6)])
def test_compiled_arithmetic_and_its_gradient_match_numpy(dtype, precision):
    stage = compile_stage(every_operation, 2, 0, 1, dtype, recurs=False)
    own, data, *rest = (lane_array(size, dtype=dtype) for size in (2, 1, stage.tape, 2, 1, 2, 2))
    own[:] = np.linspace(-35, 35, LANES), np.geomspace(1e3, 1e-2, LANES)
    data[0, ::2] = 1
    both_passes(stage, own, data, *rest)
    _, results, log_density, _, gradient = rest
    own = own.astype(float)
    expected, expected_density = every_operation(own, None, data)
    np.testing.assert_allclose(results, expected, rtol=precision, atol=1e-30)
    np.testing.assert_allclose(log_density[0], expected_density, rtol=precision)
    for lane in range(LANES):
        arguments = (None, data[:, lane])
        slopes = approx_fprime(own[:, lane], lambda *a: every_operation(*a)[1], 1e-8, *arguments)
        np.testing.assert_allclose(gradient[:, lane], slopes, rtol=1e-3, atol=1e-3)


def test_branching_on_a_traced_value_is_refused():
    (x,) = rows("own", 1)
    with pytest.raises(TypeError, match="np.where"):
        bool(x > 0)
