"""Compile traced arithmetic with numba, so that one instruction serves several participants.

A lane is one slot of a SIMD vector. Every array here is rows × LANES, with a participant in each
lane, and a kernel is a compiled function that reads and writes such rows.

The vectors are explicit because the compiler does not find them itself in code with exponentials
and many arrays.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from keyword import iskeyword
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from manyarms.modeling.engines.compiling import cfunc
from manyarms.modeling.engines.vectors import LANES, Vectors
from manyarms.modeling.models.tracing import COMPOSITES, Term, Value, topological_order

# Untyped, because numba's stubs wrongly expect callers to pass the typing context.
intrinsic: Any = extending.intrinsic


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
        vectors = Vectors(builder, dtype)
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
            elif operation in COMPOSITES:
                results.append(value(operands[0]))
            else:
                method = getattr(vectors, f"{operation}_" if iskeyword(operation) else operation)
                results.append(method(*map(value, operands)))

    return types.void(key, table), generate


def lane_array(*shape: int, dtype: str = "float64") -> np.ndarray:
    """Zeros of this shape × LANES, aligned so that no vector straddles two cache lines."""
    size = int(np.prod(shape)) * LANES * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    skip = -memory.ctypes.data % 64
    return memory[skip : skip + size].view(dtype).reshape(*shape, LANES)
