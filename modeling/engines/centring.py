"""Learn, from a pilot run, how much each person's choices say about each of their effects.

A hierarchical model samples best in non-centred form where the data say little, and in centred form
where they say much. A study has both, differing from person to person. Given an approximation to
each person's likelihood, `Hierarchy.person` samples in a form between the two that suits them.
`Hierarchy.cell` does the same for each of a person's conditions and sessions.
"""

from typing import NamedTuple

import numpy as np

from manyarms.modeling.models.games import Games
from manyarms.modeling.models.population import Population

_FAR = 4
"""From a pilot's mean: in its SDs, and at least this far on an effect's own scale."""


class LikelihoodApproximation(NamedTuple):
    """A log likelihood at effects δ is near gradient_at_zero·δ − δ·curvature·δ / 2."""

    gradient_at_zero: np.ndarray
    """Person, or cell, × effect."""
    curvature: np.ndarray
    """The same × effect: minus the Hessian."""

    @classmethod
    def flat(cls, people: int, effects: int) -> "LikelihoodApproximation":
        """As if the choices said nothing, which gives the non-centred form."""
        return cls(np.zeros((people, effects)), np.zeros((people, effects, effects)))


class Centring(NamedTuple):
    people: LikelihoodApproximation
    cells: LikelihoodApproximation

    @classmethod
    def of(cls, cells: LikelihoodApproximation, games: Games, population: Population) -> "Centring":
        """A person's likelihood is that of their cells, with the cells' deviations integrated out.

        `population` is one set of values, such as a pilot's means.
        """
        if population.tau_within is None:
            return cls(cells, cells)
        rows, size = games.cell_rows, len(population.tau)
        widening = np.eye(size) + cells.curvature * population.tau_within**2
        curvature = np.linalg.solve(widening, cells.curvature)
        # The person's level allows for their average cell itself.
        traits = games.within[rows] - games.mean_within[games.person[rows]]
        shift = traits @ population.gamma[games.between.shape[1] :]
        gradient = np.linalg.solve(widening, cells.gradient_at_zero[..., None])
        gradient -= curvature @ shift[..., None]
        people = LikelihoodApproximation.flat(len(games.people), size)
        np.add.at(people.gradient_at_zero, games.person[rows], gradient[..., 0])
        np.add.at(people.curvature, games.person[rows], curvature)
        return cls(people, cells)


def approximate_likelihood(
    effects: np.ndarray, shared: np.ndarray, gradients: np.ndarray
) -> LikelihoodApproximation:
    """Regress each cell's log likelihood gradients on its effects, over a pilot's draws.

    A quadratic's gradient is linear, so the coefficients estimate the Hessian. `effects` and
    `gradients` are draw × cell × effect. `shared`, draw × parameter, is controlled for.
    """
    _, people, size = effects.shape
    predictors = np.concatenate([effects, np.repeat(shared[:, None], people, axis=1)], axis=-1)
    x, y = predictors.astype(float).swapaxes(0, 1), gradients.astype(float).swapaxes(0, 1)
    mean, sd = x.mean(axis=1), x.std(axis=1) + 1e-9
    z = (x - mean[:, None]) / sd[:, None]
    # The ridge keeps this solvable if the pilot barely moved.
    gram = z.mT @ z + 1e-3 * np.eye(z.shape[-1])
    standardised = -np.linalg.solve(gram, z.mT @ y)[:, :size] * sd[:, None, :size]
    # In a direction where the log likelihood curves upwards no normal fits it, so treat it as flat.
    values, vectors = np.linalg.eigh((standardised + standardised.mT) / 2)
    scale = sd[:, :size, None] * sd[:, None, :size]
    curvature = (vectors * values.clip(0)[:, None]) @ vectors.mT / scale
    gradient_at_zero = y.mean(axis=1) + (curvature @ mean[:, :size, None])[..., 0]
    return LikelihoodApproximation(gradient_at_zero, curvature)


def mended(
    approximation: LikelihoodApproximation, effects: np.ndarray, starting: np.ndarray
) -> LikelihoodApproximation:
    """Where it would start a cell far from the pilot's `effects`, go by their mean and SD instead.

    A likelihood with a wall, as a non-decision time has at the fastest response, fits no parabola.
    """
    mean, sd = effects.mean(axis=0), effects.std(axis=0).clip(1e-3)
    near = (abs(starting - mean) < _FAR * np.maximum(sd, 1)).all(axis=(0, 2))
    return LikelihoodApproximation(
        np.where(near[:, None], approximation.gradient_at_zero, mean / sd**2),
        np.where(
            near[:, None, None], approximation.curvature, np.eye(sd.shape[1]) / sd[:, None] ** 2
        ),
    )
