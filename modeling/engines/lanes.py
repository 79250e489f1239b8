"""Compile traced arithmetic with numba, so that one instruction serves several participants.

A lane is one slot of a SIMD vector. Every array here is rows × LANES, with a participant in each
lane, and a kernel is a compiled function that reads and writes such rows.

The vectors are explicit because the compiler does not find them itself in code with exponentials
and many arrays.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.polynomial import Chebyshev, Polynomial

from manyarms.modeling.engines.compiling import cfunc
from manyarms.modeling.engines.tracing import Term, Value, topological_order

LANES = 16
LARGEST_EXPONENT = {"float32": 40, "float64": 300}

# Untyped, because numba's stubs wrongly expect callers to pass the typing context.
intrinsic: Any = extending.intrinsic
# Let LLVM fuse a multiplication with an addition, and ignore the sign of zero.
_FAST_MATH = ("contract", "nsz")


def _polynomial(function: Any, degree: int, low: float, high: float) -> list[float]:
    fitted = Chebyshev.interpolate(function, degree, domain=[low, high])
    return list(fitted.convert(kind=Polynomial).coef)


class _Vectors:
    """The traced operations, as vector instructions."""

    def __init__(self, builder: ir.IRBuilder, dtype: str) -> None:
        self.builder = builder
        self.format = np.finfo(dtype)
        double = self.format.bits == 64
        self.reals = ir.VectorType(ir.DoubleType() if double else ir.FloatType(), LANES)
        self.integers = ir.VectorType(ir.IntType(self.format.bits), LANES)
        # Good to 11 digits in double precision and to 7 in single.
        self.exp_series = _polynomial(np.exp, 8 if double else 5, -np.log(2) / 2, np.log(2) / 2)
        self.atanh_series = _polynomial(
            lambda square: 2 * np.arctanh(square**0.5) / square**0.5, 4 if double else 2, 0, 0.0295
        )
        # exp clips its argument, so that its result can be squared without overflow. In single
        # precision, a probability below e^-40 therefore counts as e^-40.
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

    def reciprocal(self, a: ir.Value) -> ir.Value:
        return self.builder.fdiv(self.real(1), a)

    def equal(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fcmp_ordered("==", a, b)

    def greater(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fcmp_ordered(">", a, b)

    def where(self, condition: ir.Value, yes: ir.Value, no: ir.Value) -> ir.Value:
        return self.builder.select(condition, yes, no)

    def sqrt(self, a: ir.Value) -> ir.Value:
        signature = ir.FunctionType(self.reals, [self.reals])
        root = cgutils.get_or_insert_function(
            self.builder.module, signature, f"llvm.sqrt.v{LANES}f{self.format.bits}"
        )
        return self.builder.call(root, [a])

    def exp(self, x: ir.Value) -> ir.Value:
        """e^x = 2^n · e^rest, with n whole and the rest small enough for a polynomial."""
        highest, lowest = self.real(self.largest_exponent), self.real(-self.largest_exponent)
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

    def exp_derivative(self, result: ir.Value) -> ir.Value:
        """Where `exp` clips, it is flat. A sampler sticks if the gradient says otherwise."""
        clipped = self.greater(result, self.real(0.999 * np.exp(self.largest_exponent)))
        return self.where(clipped, self.real(0), result)

    def log(self, x: ir.Value) -> ir.Value:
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


# An instruction is (operation, *operands). A float operand is a constant, and an int is the index
# of the instruction that computed it. Memory is reached by ("load", array, row) and
# ("store", array, row, operand), where array is an index into the kernel's arguments.
_Instruction = tuple[Any, ...]
_programs: dict[str, tuple[str, list[_Instruction]]] = {}
_compiled: dict[str, Any] = {}


def compile_kernel(
    arrays: Sequence[str], writes: Mapping[Term, Value], saved: Mapping[Term, Term], dtype: str
) -> int:
    """Compile code that writes each value to its row, and return its address.

    `arrays` names the kernel's arguments in order. A term in `saved` is read from the row given,
    where an earlier kernel left it, rather than computed again.
    """
    program = _instructions(arrays, writes, saved)
    key = sha256(repr((dtype, program)).encode()).hexdigest()[:20]
    if key not in _compiled:
        _programs[key] = dtype, program

        def kernel(table: Any) -> None:
            _emit(key, table)

        # numba names a cache file after its function, so this gives each program its own.
        kernel.__qualname__ = f"kernel_{key}"
        _compiled[key] = cfunc(kernel, types.void(types.voidptr))
    return _compiled[key].address


def _instructions(
    arrays: Sequence[str], writes: Mapping[Term, Value], saved: Mapping[Term, Term]
) -> list[_Instruction]:
    program: list[_Instruction] = []
    result_of: dict[Term, int] = {}

    def operand(value: Value) -> int | float:
        return result_of[value] if isinstance(value, Term) else float(value)

    def place(row: Term) -> tuple[int, int]:
        return arrays.index(row.operands[0]), row.operands[1]

    def compute(value: Value) -> None:
        for step in topological_order([value], known=result_of, leaves=saved):
            source = saved.get(step, step)
            if source.operation == "row":
                program.append(("load", *place(source)))
            else:
                program.append((step.operation, *map(operand, step.operands)))
            result_of[step] = len(program) - 1

    for row, value in writes.items():
        compute(value)
        program.append(("store", *place(row), operand(value)))
    return program


@intrinsic(prefer_literal=True)
def _emit(typing_context: Any, key: Any, table: Any) -> Any:
    """Generate the code of `_programs[key]`. `table` points to the addresses of its arrays."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        dtype, program = _programs[key.literal_value]
        vectors = _Vectors(builder, dtype)
        pointers = builder.bitcast(arguments[1], vectors.reals.as_pointer().as_pointer())
        used = sorted({step[1] for step in program if step[0] in ("load", "store")})
        starts = {array: builder.load(cgutils.gep(builder, pointers, array)) for array in used}
        results: list[ir.Value] = []

        def value(operand: int | float) -> ir.Value:
            return results[operand] if isinstance(operand, int) else vectors.real(operand)

        for operation, *operands in program:
            if operation == "load":
                array, row = operands
                results.append(builder.load(cgutils.gep(builder, starts[array], row), align=4))
            elif operation == "store":
                array, row, operand = operands
                address = cgutils.gep(builder, starts[array], row)
                results.append(builder.store(value(operand), address, align=4))
            else:
                results.append(getattr(vectors, operation)(*map(value, operands)))

    return types.void(key, table), generate


def lane_array(*shape: int, dtype: str = "float64") -> np.ndarray:
    """Zeros of this shape × LANES, aligned so that no vector straddles two cache lines."""
    size = int(np.prod(shape)) * LANES * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    skip = -memory.ctypes.data % 64
    return memory[skip : skip + size].view(dtype).reshape(*shape, LANES)
