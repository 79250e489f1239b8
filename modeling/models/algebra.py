"""Small linear algebra on lists, so that each entry can be a traced term."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from manyarms.modeling.models.family import Number

Numbers = list[Number]
Matrix = list[Numbers]
"""The rows of a lower triangle, which stands for a triangular or a symmetric matrix."""


def take(numbers: Iterator[Number], count: int) -> Numbers:
    return list(islice(numbers, count))


def triangle(numbers: Iterator[Number], size: int) -> Matrix:
    return [take(numbers, row + 1) for row in range(size)]


def flat(matrix: Matrix) -> Numbers:
    return list(chain.from_iterable(matrix))


def square(x: Number) -> Number:
    return x * x


def dot(a: Sequence[Number], b: Sequence[Number]) -> Number:
    return sum(x * y for x, y in zip(a, b, strict=True))


def plus(a: Numbers, b: Numbers) -> Numbers:
    return [x + y for x, y in zip(a, b, strict=True)]


def _below(matrix: Matrix, row: int, column: int) -> Numbers:
    return [entries[column] for entries in matrix[row + 1 :]]


def symmetric_times(matrix: Matrix, vector: Numbers) -> Numbers:
    return [dot(row + _below(matrix, i, i), vector) for i, row in enumerate(matrix)]


def solve(lower: Matrix, vector: Numbers) -> Numbers:
    solution: Numbers = []
    for row, value in zip(lower, vector, strict=True):
        solution.append((value - dot(row[:-1], solution)) / row[-1])
    return solution


def solve_transposed(lower: Matrix, vector: Numbers) -> Numbers:
    solution: Numbers = []
    for i in reversed(range(len(lower))):
        solution.insert(0, (vector[i] - dot(_below(lower, i, i), solution)) / lower[i][i])
    return solution


def inverse(lower: Matrix) -> Matrix:
    size = len(lower)
    columns = [solve(lower, [float(i == j) for i in range(size)]) for j in range(size)]
    return [[columns[j][i] for j in range(i + 1)] for i in range(size)]


def lower_root(symmetric: Matrix) -> Matrix:
    """The lower triangular R for which RᵀR is the matrix."""
    root = [list(row) for row in symmetric]
    for i in reversed(range(len(root))):
        rest = [x - dot(_below(root, i, i), _below(root, i, j)) for j, x in enumerate(root[i])]
        diagonal = np.sqrt(rest[i])
        root[i] = [x / diagonal for x in rest[:i]] + [diagonal]
    return root
