"""The traced operations, as vector instructions for LLVM."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, exprel

from manyarms.modeling.models.arithmetic import LARGEST_EXPONENT

LANES = 16
# Let LLVM fuse a multiplication with an addition.
_FAST_MATH = ("contract",)
_HALF_LOG_2 = np.log(2) / 2
_TAIL_SCALE = 4.0


def _polynomial(function: Any, degree: int, low: float, high: float) -> list[float]:
    fitted = Chebyshev.interpolate(function, degree, domain=[low, high])
    return list(fitted.convert(kind=Polynomial).coef)


def _scaled_tail(place: np.ndarray) -> np.ndarray:
    """Φ(−x)·exp(x²/2)·(x + scale), which is smooth in place = (x − scale)/(x + scale)."""
    x = _TAIL_SCALE * (1 + place) / (1 - place)
    return erfcx(x / 2**0.5) / 2 * (x + _TAIL_SCALE)


class Vectors:
    def __init__(self, builder: ir.IRBuilder, dtype: str) -> None:
        self.builder = builder
        self.format = np.finfo(dtype)
        double = self.format.bits == 64
        self.reals = ir.VectorType(ir.DoubleType() if double else ir.FloatType(), LANES)
        self.integers = ir.VectorType(ir.IntType(self.format.bits), LANES)
        # Good to 11 digits in double precision and to 7 in single.
        self.exp_series = _polynomial(np.exp, 8 if double else 5, -_HALF_LOG_2, _HALF_LOG_2)
        self.expm1_series = _polynomial(exprel, 8 if double else 5, -_HALF_LOG_2, _HALF_LOG_2)
        self.tail_series = _polynomial(_scaled_tail, 18 if double else 8, -1, 1)
        self.atanh_series = _polynomial(
            lambda square: 2 * np.arctanh(square**0.5) / square**0.5, 4 if double else 2, 0, 0.0295
        )
        self.largest_exponent = LARGEST_EXPONENT[dtype]

    def real(self, value: float) -> ir.Constant:
        return ir.Constant(self.reals, [float(value)] * LANES)

    def integer(self, value: int) -> ir.Constant:
        return ir.Constant(self.integers, [int(value)] * LANES)

    def add(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fadd(a, b, flags=_FAST_MATH)

    def subtract(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fsub(a, b, flags=_FAST_MATH)

    def multiply(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fmul(a, b, flags=_FAST_MATH)

    def negative(self, a: ir.Value) -> ir.Value:
        return self.builder.fneg(a, flags=_FAST_MATH)

    def divide(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fdiv(a, b)

    def reciprocal(self, a: ir.Value) -> ir.Value:
        return self.divide(self.real(1), a)

    def equal(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fcmp_ordered("==", a, b)

    def not_equal(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fcmp_unordered("!=", a, b)

    def greater(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fcmp_ordered(">", a, b)

    def greater_equal(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fcmp_ordered(">=", a, b)

    def and_(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.and_(a, b)

    def or_(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.or_(a, b)

    def not_(self, a: ir.Value) -> ir.Value:
        return self.builder.xor(a, ir.Constant(a.type, [1] * LANES))

    def where(self, condition: ir.Value, yes: ir.Value, no: ir.Value) -> ir.Value:
        return self.builder.select(condition, yes, no)

    select = where

    def _intrinsic(self, name: str, a: ir.Value) -> ir.Value:
        signature = ir.FunctionType(self.reals, [self.reals])
        function = cgutils.get_or_insert_function(
            self.builder.module, signature, f"llvm.{name}.v{LANES}f{self.format.bits}"
        )
        return self.builder.call(function, [a])

    def sqrt(self, a: ir.Value) -> ir.Value:
        return self._intrinsic("sqrt", a)

    def abs(self, a: ir.Value) -> ir.Value:
        return self._intrinsic("fabs", a)

    def floor(self, a: ir.Value) -> ir.Value:
        return self._intrinsic("floor", a)

    def exp(self, x: ir.Value) -> ir.Value:
        """Squaring overflows and underflows just where the exponential itself does."""
        root = self._exp(self.multiply(x, self.real(0.5)), 0.6 * np.log(self.format.max))
        return self.multiply(root, root)

    def capped_exp(self, x: ir.Value) -> ir.Value:
        return self._exp(x, self.largest_exponent)

    def expm1(self, x: ir.Value) -> ir.Value:
        small = self.greater(self.real(_HALF_LOG_2), self.abs(x))
        near_zero = self.multiply(x, self._horner(self.expm1_series, x))
        return self.where(small, near_zero, self.subtract(self.exp(x), self.real(1)))

    def normal_cdf(self, x: ir.Value) -> ir.Value:
        weight = self.reciprocal(self.add(self.abs(x), self.real(_TAIL_SCALE)))
        place = self.subtract(self.real(1), self.multiply(weight, self.real(2 * _TAIL_SCALE)))
        bell = self.exp(self.multiply(self.multiply(x, x), self.real(-0.5)))
        tail = self.multiply(self.multiply(self._horner(self.tail_series, place), weight), bell)
        return self.where(self.greater(x, self.real(0)), self.subtract(self.real(1), tail), tail)

    def _exp(self, x: ir.Value, limit: float) -> ir.Value:
        """e^x = 2^n · e^rest, with n whole and the rest small enough for a polynomial."""
        highest, lowest = self.real(limit), self.real(-limit)
        x = self.where(self.greater(x, highest), highest, x)
        x = self.where(self.greater(lowest, x), lowest, x)
        # A float this large has no bits for a fraction, so adding it rounds x / log 2 to n. The
        # sum's low bits hold n plus the exponent's bias, and shifting them up gives the float 2^n.
        rounder = self.real(1.5 * 2**self.format.nmant + self.format.maxexp - 1)
        rounded = self.add(self.multiply(x, self.real(1 / np.log(2))), rounder)
        rest = self.subtract(
            x, self.multiply(self.subtract(rounded, rounder), self.real(np.log(2)))
        )
        power = self.builder.shl(
            self.builder.bitcast(rounded, self.integers), self.integer(self.format.nmant)
        )
        return self.multiply(
            self._horner(self.exp_series, rest), self.builder.bitcast(power, self.reals)
        )

    def capped_exp_derivative(self, result: ir.Value) -> ir.Value:
        """Where it clips, it is flat. A sampler sticks if the gradient says otherwise."""
        clipped = self.greater(result, self.real(0.999 * np.exp(self.largest_exponent)))
        return self.where(clipped, self.real(0), result)

    def log(self, x: ir.Value) -> ir.Value:
        zero, infinity, digits = self.real(0), self.real(np.inf), self.format.nmant
        # The smallest floats lack the usual exponent, so they are scaled up first.
        tiny = self.greater(self.real(float(self.format.tiny)), x)
        usual = self._log(self.where(tiny, self.multiply(x, self.real(2.0**digits)), x))
        usual = self.subtract(usual, self.where(tiny, self.real(digits * np.log(2)), zero))
        edge = self.where(self.equal(x, zero), self.real(-np.inf), self.real(np.nan))
        return self.where(
            self.greater(x, zero), self.where(self.equal(x, infinity), x, usual), edge
        )

    def _log(self, x: ir.Value) -> ir.Value:
        """log x = n log 2 + 2 atanh((m − 1)/(m + 1)), where x = 2^n · m and m is near 1."""
        builder, shift = self.builder, self.integer(self.format.nmant)
        root_half = self.format.dtype.type(0.5**0.5).view(f"int{self.format.bits}")
        bits = builder.bitcast(x, self.integers)
        n = builder.ashr(builder.sub(bits, self.integer(root_half)), shift)
        m = builder.bitcast(builder.sub(bits, builder.shl(n, shift)), self.reals)
        ratio = builder.fdiv(self.subtract(m, self.real(1)), self.add(m, self.real(1)))
        near_one = self.multiply(
            ratio, self._horner(self.atanh_series, self.multiply(ratio, ratio))
        )
        # Processors without AVX-512 convert only 32-bit integers a vector at a time.
        whole = builder.sitofp(builder.trunc(n, ir.VectorType(ir.IntType(32), LANES)), self.reals)
        return self.add(self.multiply(whole, self.real(np.log(2))), near_one)

    def _horner(self, coefficients: Sequence[float], x: ir.Value) -> ir.Value:
        total = self.real(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = self.add(self.multiply(total, x), self.real(coefficient))
        return total
