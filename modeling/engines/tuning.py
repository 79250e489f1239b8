"""What warm-up learns about how to move."""

from typing import NamedTuple

import numpy as np

from manyarms.modeling.engines.hamiltonian import Metric
from manyarms.modeling.engines.mixtures import Mixtures

TARGET_ACCEPT = 0.8


class Tuning(NamedTuple):
    metric: Metric
    duration: float
    """Of a typical trajectory: its steps × their size."""
    most_steps: int
    """In a typical trajectory, however small they are."""
    mixtures: Mixtures
    jumps: float
    """How many each person is offered, for each step of a trajectory."""
    pinned: np.ndarray
    """For each parameter, whether trajectories leave it alone."""
    first_cell: int
    """Where the cells' parameters start in a position."""


def _power(symmetric: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * values.clip(1e-12) ** exponent) @ vectors.T


def metric_of(positions: np.ndarray, slopes: np.ndarray, top: int, pinned: np.ndarray) -> Metric:
    """Halfway, in logs, between the draws' spread and the inverse of their gradients' spread.

    For a normal posterior the two agree. The idea is from Seyboldt's nutpie, and it needs far fewer
    draws than the spread alone. The first `top` parameters get correlations too.
    """
    scales = np.sqrt((positions.std(axis=0) + 1e-6) / (slopes.std(axis=0) + 1e-6))
    draws, gradients = positions[:, :top] / scales[:top], slopes[:, :top] * scales[:top]
    trust = len(positions) / (len(positions) + 2 * top)
    spread, steepness = (
        trust * covariance + (1 - trust) * np.diag(covariance.diagonal())
        for covariance in (np.cov(x.T, ddof=0) + 1e-9 * np.eye(top) for x in (draws, gradients))
    )
    root, inverse_root = _power(steepness, 0.5), _power(steepness, -0.5)
    between = inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root
    population = _power(between * np.outer(scales[:top], scales[:top]), 0.5)
    return Metric(population, np.where(pinned, 0.0, scales)[top:])
