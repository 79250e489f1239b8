"""The named parts of what each level of the hierarchy reads and writes.

A compiled kernel sees only a flat list of numbers. Each class here gives the order and the shapes
of one such list, much as a block of a Stan program does. Sizes are attributes of `Hierarchy`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import count
from typing import Any, Self

import numpy as np

from manyarms.modeling.models.algebra import Matrix, Numbers
from manyarms.modeling.models.arithmetic import Number


def scalar() -> Any:
    return field(metadata={"read": lambda numbers, sizes: next(numbers)})


def vector(length: str) -> Any:
    def read(numbers: Iterator[Number], sizes: object) -> Numbers:
        return [next(numbers) for _ in range(getattr(sizes, length))]

    return field(metadata={"read": read})


def matrix(rows: str, columns: str) -> Any:
    def read(numbers: Iterator[Number], sizes: object) -> list[Numbers]:
        width = getattr(sizes, columns)
        return [[next(numbers) for _ in range(width)] for _ in range(getattr(sizes, rows))]

    return field(metadata={"read": read})


def lower_triangle(rows: str, diagonal: bool = True) -> Any:
    def read(numbers: Iterator[Number], sizes: object) -> Matrix:
        return [[next(numbers) for _ in range(i + diagonal)] for i in range(getattr(sizes, rows))]

    return field(metadata={"read": read})


def flatten(part: Any) -> Numbers:
    """The entries of a scalar, vector or matrix, row by row."""
    return [x for entry in part for x in flatten(entry)] if isinstance(part, list) else [part]


@dataclass(frozen=True)
class Layout:
    """Converts between named parts and a flat list that holds them in the order declared."""

    @classmethod
    def _read(cls, numbers: Iterator[Number], sizes: object) -> Self:
        return cls(*(part.metadata["read"](numbers, sizes) for part in fields(cls)))

    @classmethod
    def length(cls, sizes: object) -> int:
        return len(cls._read(count(), sizes).pack())

    @classmethod
    def unpack(cls, numbers: Sequence[Number], sizes: object) -> Self:
        if len(numbers) != cls.length(sizes):
            raise ValueError(f"{cls.__name__} has {cls.length(sizes)} numbers, not {len(numbers)}.")
        return cls._read(iter(numbers), sizes)

    def pack(self) -> Numbers:
        return flatten([getattr(self, part.name) for part in fields(self)])

    @classmethod
    def pack_arrays(cls, leading: tuple[int, ...], **arrays: np.ndarray | float) -> np.ndarray:
        """Pack many at once, along a last axis. Every array's shape begins with `leading`."""
        parts = [np.reshape(arrays[part.name], (*leading, -1)) for part in fields(cls)]
        return np.concatenate(parts, axis=-1)


@dataclass(frozen=True)
class PopulationParameters(Layout):
    """The start of a sampled position. Each person's parameters follow it, then each cell's."""

    shared: Numbers = vector("n_shared")
    gamma: list[Numbers] = matrix("n_traits", "n_effects")
    raw_tau: Numbers = vector("n_effects")
    """τ = softplus(raw_tau)."""
    raw_correlations: Matrix = lower_triangle("n_effects", diagonal=False)
    """The effects' partial correlations are tanh(raw_correlations)."""
    raw_tau_within: Numbers = vector("n_deviations")


@dataclass(frozen=True)
class PriorData(Layout):
    """A weight is 1 / SD of a normal prior. For each τ, either the rate or the weight is 0."""

    coefficient_mean: Numbers = vector("n_coefficients")
    coefficient_weight: Numbers = vector("n_coefficients")
    tau_rate: Numbers = vector("n_taus")
    tau_mean: Numbers = vector("n_taus")
    tau_weight: Numbers = vector("n_taus")
    lkj: Number = scalar()


@dataclass(frozen=True)
class PopulationResults(Layout):
    shared: Numbers = vector("n_shared")
    gamma: list[Numbers] = matrix("n_traits", "n_effects")
    """The rows of traits that vary between people come first."""
    tau: Numbers = vector("n_effects")
    cholesky: Matrix = lower_triangle("n_effects")
    precision: Matrix = lower_triangle("n_effects")
    """The inverse of the covariance of a person's effects."""
    half_log_det: Number = scalar()
    """Half the log determinant of the precision."""
    tau_within: Numbers = vector("n_deviations")


@dataclass(frozen=True)
class PersonData(Layout):
    present: Number = scalar()
    """1 for a person, and 0 for the padding that fills a vector."""
    traits: Numbers = vector("n_traits")
    """Those that vary between their cells are averaged."""
    gradient_at_zero: Numbers = vector("n_effects")
    curvature: Matrix = lower_triangle("n_effects")
    """Their log likelihood is roughly gradient_at_zero·δ − δ·curvature·δ / 2."""


@dataclass(frozen=True)
class PersonResults(Layout):
    effects: Numbers = vector("n_effects")
    """δ. It must stay first, where `density.read` looks for it."""
    shared: Numbers = vector("n_shared")
    gamma_within: list[Numbers] = matrix("n_within", "n_effects")
    """Γ's rows for the traits that vary between one person's cells."""
    tau_within: Numbers = vector("n_deviations")


@dataclass(frozen=True)
class CellData(PersonData):
    traits: Numbers = vector("n_within")


@dataclass(frozen=True)
class CellResults(Layout):
    """If nobody has two cells, these are all that `PersonResults` has, and it stands for them."""

    effects: Numbers = vector("n_effects")
    shared: Numbers = vector("n_shared")


@dataclass(frozen=True)
class RoundData(Layout):
    played: Number = scalar()
    """1 for a round that was played, and 0 for the padding after a shorter game."""
    first: Number = scalar()
    """1 for a game's first round."""
    seen: Numbers = vector("n_columns")
    """A value for each of the family's `columns`."""
