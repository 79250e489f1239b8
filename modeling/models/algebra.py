"""Small linear algebra on lists, so that each entry can be a traced term."""

from collections.abc import Sequence

import numpy as np

from manyarms.modeling.models.arithmetic import Number

Numbers = list[Number]
Matrix = list[Numbers]
"""The rows of a lower triangle, which stands for a triangular or a symmetric matrix."""


def square(x: Number) -> Number:
    return x * x


def dot(a: Sequence[Number], b: Sequence[Number]) -> Number:
    return sum(x * y for x, y in zip(a, b, strict=True))


def add(a: Numbers, b: Numbers) -> Numbers:
    return [x + y for x, y in zip(a, b, strict=True)]


def subtract(a: Numbers, b: Numbers) -> Numbers:
    return [x - y for x, y in zip(a, b, strict=True)]


def scale(factor: Number, vector: Numbers) -> Numbers:
    return [factor * x for x in vector]


def _below(matrix: Matrix, row: int, column: int) -> Numbers:
    """A column's entries in the rows after this one."""
    return [entries[column] for entries in matrix[row + 1 :]]


def times(lower: Matrix, vector: Numbers) -> Numbers:
    return [dot(row, vector[: len(row)]) for row in lower]


def symmetric_times(matrix: Matrix, vector: Numbers) -> Numbers:
    return [dot(row + _below(matrix, i, i), vector) for i, row in enumerate(matrix)]


def transpose_times_self(lower: Matrix) -> Matrix:
    """The symmetric matrix lowerᵀ·lower."""
    return [
        [sum(row[i] * row[j] for row in lower[i:]) for j in range(i + 1)] for i in range(len(lower))
    ]


def solve(lower: Matrix, vector: Numbers) -> Numbers:
    """The x for which lower·x = vector."""
    solution: Numbers = []
    for row, value in zip(lower, vector, strict=True):
        solution.append((value - dot(row[:-1], solution)) * (1 / row[-1]))
    return solution


def solve_transposed(lower: Matrix, vector: Numbers) -> Numbers:
    """The x for which lowerᵀ·x = vector."""
    solution: Numbers = []
    for i in reversed(range(len(lower))):
        solution.insert(0, (vector[i] - dot(_below(lower, i, i), solution)) * (1 / lower[i][i]))
    return solution


def inverse(lower: Matrix) -> Matrix:
    size = len(lower)
    columns = [solve(lower, [float(i == j) for i in range(size)]) for j in range(size)]
    return [[columns[j][i] for j in range(i + 1)] for i in range(size)]


def reverse_cholesky(symmetric: Matrix) -> Matrix:
    """The lower triangular R for which RᵀR is the matrix. The usual factor has RRᵀ."""
    root = [list(row) for row in symmetric]
    for i in reversed(range(len(root))):
        rest = [x - dot(_below(root, i, i), _below(root, i, j)) for j, x in enumerate(root[i])]
        diagonal = np.sqrt(rest[i])
        root[i] = [x * (1 / diagonal) for x in rest[:i]] + [diagonal]
    return root
