"""Fit a mixture of normals to each person's and each cell's draws, to propose their jumps from."""

from typing import NamedTuple

import numpy as np

_PARTS, _ROUNDS = 4, 6
_PRIOR_SHARE = 0.15
"""Of offers come from the prior, which finds modes that warm-up did not."""
_WIDENING = 1.2


class Mixtures(NamedTuple):
    """Each is unit × part. The units are the people, then any cells, as in a position."""

    weight: np.ndarray
    mean: np.ndarray
    whitening: np.ndarray
    """The inverse of a covariance's Cholesky factor."""
    log_height: np.ndarray
    """The log of a part's weighted density at its mean, up to a constant."""

    @classmethod
    def of(cls, weight: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> "Mixtures":
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        weight = weight / weight.sum(axis=1, keepdims=True)
        log_height = np.log(weight) + np.log(np.diagonal(whitening, axis1=-2, axis2=-1)).sum(-1)
        return cls(*map(np.ascontiguousarray, (weight, mean, whitening, log_height)))


NONE = Mixtures.of(np.ones((0, 1)), np.ones((0, 1, 1)), np.ones((0, 1, 1, 1)))


def _moments(draws: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each part's count, mean and covariance, from unit × part × draw shares of the draws."""
    counts = shares.sum(axis=-1) + 1e-9
    means = shares @ draws / counts[..., None]
    deviations = draws[:, None] - means[:, :, None]
    scatter = (deviations * shares[..., None]).mT @ deviations
    # A part with few draws borrows the shape of the others.
    size = draws.shape[-1]
    pooled = scatter.sum(axis=1, keepdims=True) / draws.shape[1] + 1e-6 * np.eye(size)
    return counts, means, (scatter + size * pooled) / (counts[..., None, None] + size)


def _first_shares(draws: np.ndarray) -> np.ndarray:
    """Start each part at the draw farthest from those before, so that a rare mode gets one."""
    standard = (draws - draws.mean(axis=1, keepdims=True)) / (draws.std(axis=1)[:, None] + 1e-9)
    distances = [(standard**2).sum(axis=-1)]
    for _ in range(_PARTS - 1):
        farthest = standard[np.arange(len(draws)), np.min(distances, axis=0).argmax(axis=1)]
        distances.append(((standard - farthest[:, None]) ** 2).sum(axis=-1))
    return 1.0 * (np.argmin(distances, axis=0)[:, None] == np.arange(_PARTS)[:, None])


def fitted(draws: np.ndarray, prior_draws: np.ndarray) -> Mixtures:
    """A few rounds of expectation-maximisation on unit × draw × effect."""
    counts, means, covariances = _moments(draws, _first_shares(draws))
    for _ in range(_ROUNDS):
        mixtures = Mixtures.of(counts, means, covariances)
        z = mixtures.whitening @ (draws.mT[:, None] - means[..., None])
        logs = mixtures.log_height[..., None] - (z * z).sum(axis=-2) / 2
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        counts, means, covariances = _moments(draws, shares / shares.sum(axis=1, keepdims=True))
    _, prior_mean, prior_covariance = _moments(prior_draws, np.ones_like(prior_draws.mT[:, :1]))
    # Rare modes are offered more often than they were seen.
    weights = np.sqrt(counts)
    prior_weight = weights.sum(axis=1, keepdims=True) * _PRIOR_SHARE / (1 - _PRIOR_SHARE)
    return Mixtures.of(
        np.hstack([weights, prior_weight]),
        np.hstack([means, prior_mean]),
        np.hstack([covariances, prior_covariance]) * _WIDENING,
    )
