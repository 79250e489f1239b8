"""One transition of Hamiltonian Monte Carlo, which tries again with smaller steps where it must.

A near-greedy player's likelihood has walls, and a step that suits the rest of the posterior leaps
into them. So a trajectory whose energy strays is run again, from the same momentum, in finer steps.
Its end is a fair proposal only if the way back would have needed steps just as fine, which is
checked. This is delayed rejection, after Modi, Barnett and Carpenter (2024). A transition is
divergent if the finest steps fail too.
"""

import math
from typing import NamedTuple

import numpy as np

from manyarms.modeling.engines.compiling import inner
from manyarms.modeling.engines.driver import Density, evaluate

_FINER, _TRIES = 4, 4
"""Each try's steps are this many times smaller than the last's, and there are this many tries."""
_ENERGY_RANGE = 20.0
"""Between a trajectory's highest and lowest energy, which is the same in both directions."""

_summing = inner(fastmath={"reassoc", "contract"})


class Metric(NamedTuple):
    """How far a unit of momentum moves each parameter."""

    population: np.ndarray
    """A symmetric matrix, for the start of a position."""
    own: np.ndarray
    """A scale for each parameter after those."""


class Point(NamedTuple):
    position: np.ndarray
    gradient: np.ndarray
    momentum: np.ndarray

    @classmethod
    def at(cls, position: np.ndarray) -> "Point":
        return cls(*(np.array(position, float) for _ in range(3)))


class Transition(NamedTuple):
    acceptance: float
    """The chance of accepting the first try, by which the step size is tuned."""
    diverging: bool
    energy: float
    n_steps: int
    step_size: float
    culprit: int
    """If the first try strayed, the cell's parameter that was flung furthest; or else -1."""


@_summing
def _add(metric: Metric, step: float, vector: np.ndarray, to: np.ndarray) -> None:
    size = len(metric.population)
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += metric.population[i, j] * vector[j]
        to[i] += step * total
    own, own_to = vector[size:], to[size:]
    for k in range(len(own)):
        own_to[k] += step * metric.own[k] * own[k]


@_summing
def _kinetic(momentum: np.ndarray) -> float:
    total = 0.0
    for k in range(len(momentum)):
        total += momentum[k] * momentum[k]
    return total / 2


@inner()
def _fastest(momentum: np.ndarray, first: int) -> int:
    fastest = first
    for k in range(first, len(momentum)):
        if not abs(momentum[k]) <= abs(momentum[fastest]) and math.isfinite(momentum[fastest]):
            fastest = k
    return fastest


@inner()
def _copy(source: Point, to: Point) -> None:
    for k in range(len(source.position)):
        to.position[k], to.gradient[k] = source.position[k], source.gradient[k]
        to.momentum[k] = source.momentum[k]


@inner()
def _travel(
    density: Density, metric: Metric, point: Point, energy: float, step: float, count: int
) -> tuple[float, int]:
    """Move a point by leapfrog steps. Return its energy, infinite if it strayed, and the steps."""
    lowest = highest = energy
    for taken in range(1, count + 1):
        _add(metric, step / 2, point.gradient, point.momentum)
        _add(metric, step, point.momentum, point.position)
        log_density = evaluate(density, point.position, point.gradient)
        _add(metric, step / 2, point.gradient, point.momentum)
        energy = _kinetic(point.momentum) - log_density
        lowest, highest = min(lowest, energy), max(highest, energy)
        if not (math.isfinite(energy) and highest - lowest < _ENERGY_RANGE):
            return math.inf, taken
    return energy, count


@inner()
def transition(
    density: Density,
    metric: Metric,
    points: tuple[Point, Point, Point],
    step: float,
    count: int,
    first_cell: int,
) -> Transition:
    """Move the first point, or leave it. The other two are room to work in.

    `first_cell` is where the cells' parameters start in a position.
    """
    here, end, back = points
    for k in range(len(here.momentum)):
        here.momentum[k] = np.random.standard_normal()
    start = _kinetic(here.momentum) - evaluate(density, here.position, here.gradient)
    steps, energy, fineness, culprit = 0, math.inf, 1, -1
    for attempt in range(_TRIES):
        fineness = _FINER**attempt
        _copy(here, end)
        energy, taken = _travel(density, metric, end, start, step / fineness, count * fineness)
        steps += taken
        if energy < math.inf:
            break
        if attempt == 0:
            culprit = _fastest(end.momentum, first_cell)
    chance = math.exp(min(start - energy, 0.0)) if energy < math.inf else 0.0
    accepted, coarser = np.random.random() < chance, 1
    while accepted and coarser < fineness:
        _copy(end, back)
        returned, taken = _travel(density, metric, back, energy, -step / coarser, count * coarser)
        accepted, steps, coarser = returned == math.inf, steps + taken, coarser * _FINER
    if accepted:
        _copy(end, here)
    first = chance if fineness == 1 else 0.0
    return Transition(
        first, energy == math.inf, energy if accepted else start, steps, step / fineness, culprit
    )
