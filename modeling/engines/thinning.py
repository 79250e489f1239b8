"""Which of a chain's iterations are kept as draws, so that a long run needs little memory.

A chain keeps every iteration until it has `max_draws`. Each time its length then doubles, so does
the gap between the iterations that it keeps. Only a slowly mixing chain gets that far, and its
neighbouring iterations are so alike that little is lost.
"""

from typing import NamedTuple

import numpy as np


class Thinning(NamedTuple):
    max_draws: int

    def _gap(self, iteration: np.ndarray | int) -> np.ndarray:
        """1 before iteration `max_draws`, 2 before twice that, 4 before four times, and so on."""
        return 1 << np.frexp(iteration // self.max_draws)[1]

    def kept(self, length: int) -> np.ndarray:
        """Evenly spaced iterations among the first `length`."""
        gap = int(self._gap(length - 1))
        return np.arange(gap - 1, length, gap)

    def storage_rows(self, length: int) -> np.ndarray:
        """Each iteration's row. One that is kept at no length is overwritten by the next."""
        iteration = np.arange(length)
        stays = (iteration + 1) % self._gap(iteration) == 0
        return np.cumsum(stays) - stays
