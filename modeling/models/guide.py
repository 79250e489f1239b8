"""The coordinates in which a person's or a cell's effects are sampled.

Their normal prior, times an approximation to their likelihood, is a normal distribution, and what
is sampled is the effects standardised by it. With a flat approximation that is the non-centred
form. The more the choices say, the nearer it comes to the centred form. Any approximation gives the
same posterior; a good one makes it easier to sample.
"""

from math import prod

import numpy as np

from manyarms.modeling.models.algebra import (
    Matrix,
    Numbers,
    add,
    dot,
    reverse_cholesky,
    solve,
    solve_transposed,
    subtract,
    symmetric_times,
    times,
)
from manyarms.modeling.models.arithmetic import Number
from manyarms.modeling.models.layouts import PersonData


class Guide:
    def __init__(
        self, mean: Numbers, precision: Matrix, half_log_det: Number, own: PersonData
    ) -> None:
        self.mean, self.precision, self.half_log_det = mean, precision, half_log_det
        self.present = own.present
        # With RᵀR = precision + curvature, effects − mean = R⁻¹(local + R⁻ᵀ·gradient at the mean).
        gradient = subtract(own.gradient_at_zero, symmetric_times(own.curvature, mean))
        pairs = zip(precision, own.curvature, strict=True)
        self.root = reverse_cholesky([add(*rows) for rows in pairs])
        self.shift = solve_transposed(self.root, gradient)

    def effects(self, local: Numbers) -> tuple[Numbers, Number]:
        """The effects that these sampled parameters stand for, and the parameters' log prior."""
        deviation = solve(self.root, add(local, self.shift))
        log_jacobian = -np.log(prod(row[-1] for row in self.root))
        distance = dot(deviation, symmetric_times(self.precision, deviation))
        log_prior = self.half_log_det - 0.5 * distance
        return add(self.mean, deviation), self.present * (log_prior + log_jacobian)

    def standardised(self, effects: Numbers) -> Numbers:
        """The sampled parameters that stand for these effects."""
        return subtract(times(self.root, subtract(effects, self.mean)), self.shift)
