"""Telling a new click from the rest of a double click."""

from collections.abc import Iterable
from math import dist
from typing import NamedTuple

from manyarms.tasks.display.shapes import Box, Shape

DOUBLE_CLICK_SECONDS = 0.5  # Windows' default
SLIP = 8  # how far the pointer may move on the sheet; less than the gap between two banners


def target_at(shapes: Iterable[Shape], point: tuple[float, float]) -> Box | None:
    targets = (box for box in shapes if isinstance(box, Box) and box.key)
    return next((box for box in targets if box.holds(*point)), None)


class Click(NamedTuple):
    point: tuple[float, float]
    target: Box | None
    time: float

    def repeats(self, first: "Click") -> bool:
        """The first click may have changed the screen, and put another target under the pointer."""
        if self.target and first.target and self.target[:4] == first.target[:4]:
            return True  # the same area, whatever its colour now
        return dist(self.point, first.point) <= SLIP


class Clicks:
    def __init__(self) -> None:
        self.recent: Click | None = None

    def counts(self, click: Click) -> bool:
        if self.recent and click.repeats(self.recent):
            return False
        self.recent = click
        return True

    def caught_up(self, time: float) -> None:
        """Every click made before `time` has been seen.

        A click's own stamp would not do: one that waits behind a slow repaint is stamped late.
        """
        if self.recent and time - self.recent.time > DOUBLE_CLICK_SECONDS:
            self.recent = None
