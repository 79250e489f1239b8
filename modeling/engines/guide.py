"""Learn, from a pilot run, how much each person's choices say about each of their effects.

Sampling ξ suits effects that the choices barely inform, and sampling δ suits those they pin down.
A study has both, differing from person to person; the guide lets the hierarchy find the mix.
"""

from typing import NamedTuple

import numpy as np


class Guide(NamedTuple):
    """Each person's log likelihood, roughly: slope·δ − δ·curve·δ / 2."""

    slope: np.ndarray
    curve: np.ndarray


def learn_guide(effects: np.ndarray, shared: np.ndarray, slopes: np.ndarray) -> Guide:
    """Regress the likelihood's slopes on the effects, which are both draw × person × effect."""
    _, people, size = effects.shape
    everything = np.concatenate([effects, np.repeat(shared[:, None], people, axis=1)], axis=-1)
    x, y = everything.astype(float).swapaxes(0, 1), slopes.astype(float).swapaxes(0, 1)
    centre, spread = x.mean(axis=1), x.std(axis=1) + 1e-9
    scores = (x - centre[:, None]) / spread[:, None]
    # The ridge matters only if the pilot barely moved.
    gram = scores.mT @ scores + 1e-3 * np.eye(scores.shape[-1])
    scale = spread[:, :size, None] * spread[:, None, :size]
    curve = -np.linalg.solve(gram, scores.mT @ y)[:, :size] * spread[:, None, :size]
    # Where the likelihood curves upwards no normal fits it, so treat it as flat.
    values, vectors = np.linalg.eigh((curve + curve.mT) / 2)
    curve = (vectors * values.clip(0)[:, None]) @ vectors.mT / scale
    return Guide(y.mean(axis=1) + (curve @ centre[:, :size, None])[..., 0], curve)
