"""Learn, from warm-up, how much each person's choices say about each of their effects.

A hierarchical model samples best in non-centred form where the data say little, and in centred form
where they say much. A study has both, differing from person to person. Given an approximation to
each person's likelihood, their `Guide` gives a form between the two that suits them. The same
holds for each of a person's conditions and sessions.
"""

from typing import NamedTuple

import numpy as np

from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.layouts import PersonData
from manyarms.modeling.models.population import Population

_CERTAIN = 1e10
"""A curvature."""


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

    def pinning(self, pinned: np.ndarray, effects: np.ndarray) -> "LikelihoodApproximation":
        """As if the choices fixed those effects: the centred form, where τ and Γ move none."""
        return LikelihoodApproximation(
            np.where(pinned[:, None], _CERTAIN * effects, self.gradient_at_zero),
            np.where(pinned[:, None, None], _CERTAIN * np.eye(effects.shape[1]), self.curvature),
        )

    def data(self, traits: np.ndarray) -> np.ndarray:
        """A row of `PersonData` or `CellData` for each."""
        count, size = self.gradient_at_zero.shape
        return PersonData.pack_arrays(
            (count,),
            present=np.ones(count),
            traits=traits,
            gradient_at_zero=self.gradient_at_zero,
            curvature=self.curvature[:, *np.tril_indices(size)],
        )


class Centring(NamedTuple):
    people: LikelihoodApproximation
    cells: LikelihoodApproximation

    @classmethod
    def flat(cls, games: Games, effects: int) -> "Centring":
        counts = len(games.people), len(games.cell_rows)
        return cls(*(LikelihoodApproximation.flat(count, effects) for count in counts))

    @classmethod
    def of(cls, cells: LikelihoodApproximation, games: Games, population: Population) -> "Centring":
        """A person's likelihood is that of their cells, with the cells' deviations integrated out.

        `population` is one set of values, such as the means of some draws.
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

    def data(self, games: Games) -> tuple[np.ndarray, np.ndarray]:
        people = self.people.data(np.hstack([games.between, games.mean_within]))
        return people, self.cells.data(games.within[games.cell_rows])

    def positions(
        self,
        hierarchy: Hierarchy,
        games: Games,
        top: np.ndarray,
        effects: np.ndarray,
        cell_effects: np.ndarray,
    ) -> np.ndarray:
        """Where these draws lie under this centring. It undoes `density.read`.

        `top` is the population's part of each position.
        """
        person_data, cell_data = self.data(games)
        population = hierarchy.population_results(top[:, None])
        own = list(np.moveaxis(effects.astype(float), -1, 0))
        parts = [hierarchy.person_guide(population, list(person_data.T)).standardised(own)]
        if hierarchy.repeated:
            results = hierarchy.person(parts[0], population, list(person_data.T))[0]
            owner = games.person[games.cell_rows]
            parent = [np.broadcast_to(x, own[0].shape)[:, owner] for x in results]
            guide = hierarchy.cell_guide(parent, list(cell_data.T))
            parts.append(guide.standardised(list(np.moveaxis(cell_effects, -1, 0))))
        return np.hstack([top, *(np.stack(part, -1).reshape(len(top), -1) for part in parts)])


def approximate_likelihood(
    effects: np.ndarray, shared: np.ndarray, gradients: np.ndarray
) -> LikelihoodApproximation:
    """Regress each cell's log likelihood gradients on its effects, over some draws.

    A quadratic's gradient is linear, so the coefficients estimate the Hessian. `effects` and
    `gradients` are draw × cell × effect. `shared`, draw × parameter, is controlled for.
    """
    _, people, size = effects.shape
    predictors = np.concatenate([effects, np.repeat(shared[:, None], people, axis=1)], axis=-1)
    x, y = predictors.astype(float).swapaxes(0, 1), gradients.astype(float).swapaxes(0, 1)
    mean, sd = x.mean(axis=1), x.std(axis=1) + 1e-9
    z = (x - mean[:, None]) / sd[:, None]
    # The ridge keeps this solvable if the chains barely moved.
    gram = z.mT @ z + 1e-3 * np.eye(z.shape[-1])
    standardised = -np.linalg.solve(gram, z.mT @ y)[:, :size] * sd[:, None, :size]
    # In a direction where the log likelihood curves upwards no normal fits it, so treat it as flat.
    values, vectors = np.linalg.eigh((standardised + standardised.mT) / 2)
    scale = sd[:, :size, None] * sd[:, None, :size]
    curvature = (vectors * values.clip(0)[:, None]) @ vectors.mT / scale
    gradient_at_zero = y.mean(axis=1) + (curvature @ mean[:, :size, None])[..., 0]
    return LikelihoodApproximation(gradient_at_zero, curvature)
