"""Hold a model's compiled likelihood to NumPy's, on the data that it is about to be fitted to."""

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.engines.density import build, read
from manyarms.modeling.engines.driver import Density
from manyarms.modeling.models.arithmetic import LARGEST_EXPONENT
from manyarms.modeling.models.family import Family, Named
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import PriorArrays
from manyarms.modeling.models.stepping import forecast, likelihoods, tolerating_overflow, walk
from manyarms.modeling.models.traces import trace

_LEAST_SINGLE_CHANCE = np.exp(5 - LARGEST_EXPONENT["float32"])
"""With a margin, since only a few draws are checked."""
_STEP = 1e-6
_ROUNDS_SUMMED = 200


def _raw(hierarchy: Hierarchy, games: Games, cells: np.ndarray, shared: np.ndarray) -> Named:
    return hierarchy.family.named(cells[..., games.cell, :], shared[..., None, :].astype(float))


def _near(found: np.ndarray, expected: np.ndarray, tolerance: np.ndarray) -> bool:
    return bool((abs(found - expected) <= tolerance).all())


def _same_density(compiled: np.ndarray, chances: np.ndarray, games: Games) -> bool:
    logs = np.log(chances)
    tolerance = 1e-3 + 5e-5 * games.by_person(abs(logs).sum(axis=-1))
    return _near(compiled, games.by_person(logs.sum(axis=-1)), tolerance)


@tolerating_overflow
def suits_single(hierarchy: Hierarchy, games: Games, single: Density, draws: np.ndarray) -> bool:
    """Not if a choice is too unlikely for it, as when a near-greedy player slips."""
    values = read(single, draws)
    raw = _raw(hierarchy, games, values.cell_effects, draws[:, : hierarchy.n_shared])
    chances = likelihoods(hierarchy.family, raw, games)
    least = chances.min() >= _LEAST_SINGLE_CHANCE
    return bool(least) and _same_density(values.log_likelihood, chances, games)


def _require_possible(family: Family, chances: np.ndarray, games: Games) -> None:
    if (wrong := ~(chances > 0) | np.isinf(chances)).any():
        *_, row, t = place = tuple(np.argwhere(wrong)[0])
        remedy = (
            "Let every choice have some chance, as +lapse does"
            if chances[place] == 0
            else "Look for a division by 0, or a log, root or power of a negative number"
        )
        raise ManyarmsError(
            f"The model {family.name} gives a chance of {chances[place]:.3g} to the choice of "
            f"participant {games.people[games.person[row]]} in round {games.rounds[row, t]} of "
            f"game {games.labels[row]}. {remedy}."
        )


@tolerating_overflow
def _agrees(hierarchy: Hierarchy, games: Games, density: Density, points: np.ndarray) -> bool:
    """In the log likelihood, and in its derivative along a random direction."""
    family, size = hierarchy.family, hierarchy.n_effects
    values = read(density, points, hierarchy.n_shared)
    direction = np.random.default_rng(0).normal(size=values.gradients.shape[-1])
    steps = np.multiply.outer([0, _STEP, -_STEP], direction)[:, None]
    cells = values.cell_effects + steps[..., None, :size]
    raw = _raw(hierarchy, games, cells, points[:, : hierarchy.n_shared] + steps[..., size:])
    here, up, down = likelihoods(family, raw, games)
    _require_possible(family, here, games)
    if family.own:  # `forecast` refuses chances that do not add up to 1
        p = family.parameters({name: x[0] for name, x in raw.items()})
        for step in walk(family, p, games.opening(games.lengths.clip(max=_ROUNDS_SUMMED))):
            forecast(family, p, *step)
    by_round = np.log(up / down) / (2 * _STEP)

    def by_cell(x: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(games.cell, point.sum(axis=-1)) for point in x])

    tolerance = 1e-3 * (1 + by_cell(abs(by_round)))
    same_gradient = _near(values.gradients @ direction, by_cell(by_round), tolerance)
    return same_gradient and _same_density(values.log_likelihood, here, games)


def verified_precision(
    hierarchy: Hierarchy, games: Games, priors: PriorArrays, points: np.ndarray
) -> str:
    """The lower precision in which the compiled model agrees with NumPy at these positions."""
    for dtype in ("float32", "float64")[trace(hierarchy.family).may_overflow :]:
        if _agrees(hierarchy, games, build(hierarchy, games, priors, game_dtype=dtype), points):
            return dtype
    raise ManyarmsError(
        f"The model {hierarchy.family.name} gives another likelihood or gradient when compiled "
        "than in NumPy, so it was not fitted. Write x = x + y in place of x += y, keep nothing on "
        "self between rounds, and do not test two computed values for exact equality."
    )
