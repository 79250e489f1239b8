"""Metropolis jumps, which carry a person between modes that a trajectory seldom crosses.

Someone who chooses almost at random may have learned nothing, or may care nothing for what they
learned. A τ moves with them, so one such person can hold a whole chain back. Given the population,
people are independent: each is offered a draw from their own mixture, and takes it or not.
"""

import math
from typing import NamedTuple

import numpy as np

from manyarms.modeling.engines.compiling import inner
from manyarms.modeling.engines.driver import Density, evaluate, evaluate_block
from manyarms.modeling.engines.lanes import LANES
from manyarms.modeling.engines.mixtures import Mixtures

_NEGLIGIBLE = -36.0
"""The log of a share too small for a double to add to 1."""
_PINNED_TRIES = 3
"""For each effect of a cell that only jumps can move."""


class Room(NamedTuple):
    """What jumps work in."""

    offered: np.ndarray
    """A position."""
    log_odds: np.ndarray
    """For each lane: all of the Metropolis ratio but the density at the offer."""
    current: np.ndarray
    """Each lane's log density."""

    @classmethod
    def of(cls, size: int) -> "Room":
        return cls(np.zeros(size), np.zeros(LANES), np.zeros(LANES))


@inner()
def _log_density(mixtures: Mixtures, unit: int, x: np.ndarray) -> float:
    largest, total = -math.inf, 0.0
    for part in range(mixtures.mean.shape[1]):
        term = mixtures.log_height[unit, part]
        for i in range(len(x)):
            z = 0.0
            for j in range(i + 1):
                z += mixtures.whitening[unit, part, i, j] * (x[j] - mixtures.mean[unit, part, j])
            term -= z * z / 2
        if term > largest:
            largest, total = term, total * math.exp(largest - term) + 1
        elif term - largest > _NEGLIGIBLE:
            total += math.exp(term - largest)
    return largest + math.log(total)


@inner()
def _draw(mixtures: Mixtures, unit: int, old: np.ndarray, new: np.ndarray, reach: float) -> float:
    """Fill in an offer, and return the log of the Hastings ratio.

    A reach below 1 asks for a step from the old values, which is that much shorter than a part.
    """
    part, left = 0, np.random.random() - mixtures.weight[unit, 0]
    while left > 0 and part + 1 < mixtures.weight.shape[1]:
        part += 1
        left -= mixtures.weight[unit, part]
    centre, whitening = old if reach < 1 else mixtures.mean[unit, part], mixtures.whitening[unit]
    for i in range(len(new)):
        z = np.random.standard_normal() * reach
        for j in range(i):
            z -= whitening[part, i, j] * (new[j] - centre[j])
        new[i] = centre[i] + z / whitening[part, i, i]
    if reach < 1:
        return 0.0
    return _log_density(mixtures, unit, old) - _log_density(mixtures, unit, new)


@inner(inline="always")
def _offer(
    density: Density,
    mixtures: Mixtures,
    position: np.ndarray,
    room: Room,
    block: int,
    at: np.ndarray,
    reach: float,
) -> None:
    """Offer each lane of a block new values for its parameters that start at `at`."""
    top, size, offered = density.population.local.shape[1], mixtures.mean.shape[2], room.offered
    for lane in range(LANES):
        if at[lane] >= 0:
            unit, own = (at[lane] - top) // size, slice(at[lane], at[lane] + size)
            hastings = _draw(mixtures, unit, position[own], offered[own], reach)
            room.log_odds[lane] = hastings - room.current[lane]
    evaluate_block(density, block, offered, offered[:0])
    for lane in range(LANES):
        if at[lane] >= 0:
            found = density.log_density[block, lane]
            chance = math.exp(found + room.log_odds[lane])
            taken = math.isfinite(found) and np.random.random() < chance
            if taken:
                room.current[lane] = found
            for k in range(at[lane], at[lane] + size):
                position[k] = offered[k] = offered[k] if taken else position[k]


@inner()
def _any_pinned(at: np.ndarray, pinned: np.ndarray) -> bool:
    found = False
    for k in at:
        found |= k >= 0 and pinned[k]
    return found


@inner()
def jump(
    density: Density,
    mixtures: Mixtures,
    pinned: np.ndarray,
    position: np.ndarray,
    room: Room,
    tries: int,
) -> None:
    """Offer everyone this many jumps, each for their own parameters or for one of their cells'.

    Parameters that are `pinned` are offered more, among them short steps.
    """
    evaluate(density, position, position[:0])
    for k in range(len(position)):
        room.offered[k] = position[k]
    for block in range(len(density.person_at)):
        for lane in range(LANES):
            room.current[lane] = density.log_density[block, lane]
        first, end = density.first_cell[block], density.first_cell[block + 1]
        for _ in range(tries):
            line = np.random.randint(first, end + density.repeated)
            at = density.cell_at[line] if line < end else density.person_at[block]
            _offer(density, mixtures, position, room, block, at, 1.0)
        for line in range(first, end):
            at = density.cell_at[line]
            for attempt in range(_any_pinned(at, pinned) * _PINNED_TRIES * mixtures.mean.shape[2]):
                reach = 0.1 ** np.random.random() if attempt % 2 else 1.0
                _offer(density, mixtures, position, room, block, at, reach)
