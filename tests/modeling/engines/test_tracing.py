import numba
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from manyarms.modeling.engines.driver import call_kernel
from manyarms.modeling.engines.kernels import compile_level
from manyarms.modeling.engines.lanes import LANES, lane_array
from manyarms.modeling.engines.tracing import placeholders


def every_operation(local, parent, data):
    x, y = local
    chosen = np.where(x > y, x * y, -y) + np.where(np.equal(data[0], 1), x, 2.0)
    return [np.exp(x), np.log(y)], np.sqrt(y) / (1 + np.exp(-x)) - np.log(y) * chosen


@numba.njit
def both_passes(kernels, local, data, tape, results, log_density, d_results, d_local):
    call_kernel(kernels.forward, (local, local, data, tape, results, log_density))
    call_kernel(kernels.backward, (local, local, data, tape, d_results, d_local, d_local))


@pytest.mark.parametrize(("dtype", "precision"), [("float64", 1e-10), ("float32", 5e-6)])
def test_compiled_arithmetic_and_its_gradient_match_numpy(dtype, precision):
    kernels = compile_level(every_operation, 2, 0, 1, dtype, recurrent=False)
    local, data, *rest = (
        lane_array(size, dtype=dtype) for size in (2, 1, kernels.n_tape, 2, 1, 2, 2)
    )
    local[:] = np.linspace(-35, 35, LANES), np.geomspace(1e3, 1e-2, LANES)
    data[0, ::2] = 1
    both_passes(kernels, local, data, *rest)
    _, results, log_density, _, gradient = rest
    local = local.astype(float)
    expected, expected_density = every_operation(local, None, data)
    np.testing.assert_allclose(results, expected, rtol=precision, atol=1e-30)
    np.testing.assert_allclose(log_density[0], expected_density, rtol=precision)
    for lane in range(LANES):
        arguments = (None, data[:, lane])
        numerical = approx_fprime(
            local[:, lane], lambda *a: every_operation(*a)[1], 1e-8, *arguments
        )
        np.testing.assert_allclose(gradient[:, lane], numerical, rtol=1e-3, atol=1e-3)


def test_branching_on_a_traced_value_is_refused():
    (x,) = placeholders("local", 1)
    with pytest.raises(TypeError, match="np.where"):
        bool(x > 0)
