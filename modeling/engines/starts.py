"""Where the chains start."""

import numpy as np

from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy


def starting_points(
    hierarchy: Hierarchy, games: Games, chains: int, rng: np.random.Generator
) -> np.ndarray:
    starts = rng.uniform(-0.3, 0.3, (chains, hierarchy.size(games)))
    # A trait in large units, such as income, would otherwise start everyone at an extreme.
    largest_trait = np.abs(games.design).max(axis=0).clip(1).repeat(hierarchy.n_effects)
    starts[:, hierarchy.n_shared : hierarchy.n_coefficients] /= largest_trait
    for name, value in hierarchy.family.plausible.items():
        starts[:, (hierarchy.family.shared + hierarchy.family.effects).index(name)] += value
    return _with_guesses(hierarchy, games, starts)


def _with_guesses(hierarchy: Hierarchy, games: Games, starts: np.ndarray) -> np.ndarray:
    """Move each person and cell to the effects that the family can guess from their data."""
    family, chosen, cell, (chains, _) = hierarchy.family, games.chosen, games.cell, starts.shape
    if not family.first_guess(games.seen, chosen):
        return starts
    guesses = [
        family.first_guess({name: x[rows] for name, x in games.seen.items()}, chosen[rows])
        for rows in (np.flatnonzero(cell == n) for n in range(cell.max() + 1))
    ]
    population, person = hierarchy.decode(starts), games.person[games.cell_rows]
    own = starts[:, hierarchy.population_size :].reshape(chains, -1, hierarchy.n_effects).copy()
    people, cells = np.split(own, [len(games.people)], axis=1)
    for name in guesses[0]:
        k, by_cell = family.effects.index(name), np.array([guess[name] for guess in guesses])
        by_person = np.bincount(person, by_cell) / np.bincount(person)
        population.gamma[:, :, k] = by_person.mean() * (np.arange(hierarchy.n_traits) == 0)
        population.tau[:, k] = spread = max(by_person.std(), 0.3)
        people[..., k] = (by_person - by_person.mean()) / spread
        if population.tau_within is not None:
            population.tau_within[:, k] = spread = max((by_cell - by_person[person]).std(), 0.3)
            cells[..., k] = (by_cell - by_person[person]) / spread
    population.cholesky[:] = np.eye(hierarchy.n_effects)
    return hierarchy.encode(population, people, cells)
