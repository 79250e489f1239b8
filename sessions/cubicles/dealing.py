"""Dealing codes to cubicles, so that a cubicle is confounded with no condition or block order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

from manyarms.tasks.task import Seat


class _Hand:
    """One cubicle's codes, and how many of them have each trait."""

    def __init__(self) -> None:
        self.seats: list[Seat] = []
        self.counts = Counter[object]()

    def add(self, seat: Seat) -> None:
        self.seats.append(seat)
        self.counts.update(_traits(seat))

    def remove(self, seat: Seat) -> None:
        self.seats.remove(seat)
        self.counts.subtract(_traits(seat))

    def surfeit(self, seat: Seat) -> tuple[int, ...]:
        """What it already has of this seat's kind, the most important first."""
        cell, condition, order, *levels = (self.counts[trait] for trait in _traits(seat))
        return cell, condition, len(self.seats), sum(levels), order

    def spare(self, other: "_Hand") -> dict[str, tuple[int, Seat]]:
        """By condition: a seat that it could give, and by how many it leads in that order."""
        leads = [
            (self.counts[seat.blocks] - other.counts[seat.blocks], seat)
            for seat in self.seats
            if self.counts[seat.condition, seat.blocks] > other.counts[seat.condition, seat.blocks]
        ]
        return {seat.condition: (lead, seat) for lead, seat in sorted(leads)}


def _traits(seat: Seat) -> list[object]:
    levels = [("level", level, None) for level in seat.condition.split("/")]
    return [(seat.condition, seat.blocks), seat.condition, seat.blocks, *levels]


def _trade(one: _Hand, other: _Hand) -> bool:
    """Swap two codes of one condition, if that evens out the block orders."""
    ours, theirs = one.spare(other), other.spare(one)
    for condition in filter(theirs.get, ours):
        (lead, given), (lag, taken) = ours[condition], theirs[condition]
        if lead + lag > 2:
            for source, seat, target in ((one, given, other), (other, taken, one)):
                source.remove(seat)
                target.add(seat)
            return True
    return False


def deal(seats: Iterable[Seat], names: Sequence[str]) -> dict[str, str]:
    """Each code's cubicle. They differ by one code at most: in all, in each condition, and in
    each of its block orders. The odd codes even out the orders and the levels of each factor."""
    hands = {name: _Hand() for name in names}
    for seat in sorted(seats, key=lambda seat: (seat.condition, seat.blocks)) if names else ():
        min(hands.values(), key=lambda hand: hand.surfeit(seat)).add(seat)
    while any(_trade(*pair) for pair in combinations(hands.values(), 2)):
        pass
    return {seat.code: name for name, hand in hands.items() for seat in hand.seats}
