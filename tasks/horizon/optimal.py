"""The information bonus of an optimal player of the Horizon task."""

from functools import cache

import numpy as np

REWARD_SD = 8.0
_STEP = 0.01
_LEAD = np.arange(-800, 801) * _STEP
"""How far one option's observed mean is ahead of the other's, in reward SDs."""


def _after_a_play(value: np.ndarray, plays: int) -> np.ndarray:
    """The expected value once an option seen this many times has paid again."""
    spread = 1 / np.sqrt(plays * (plays + 1)) / _STEP
    reach = int(6 * spread) + 1
    kernel = np.exp(-((np.arange(-reach, reach + 1) / spread) ** 2) / 2)
    padded = np.pad(value, reach, mode="reflect", reflect_type="odd")
    return np.convolve(padded, kernel / kernel.sum(), mode="valid")


@cache
def _choice_values(plays: int, other_plays: int, remaining: int) -> np.ndarray:
    """What choosing each option is worth at each lead, over the average of the two options."""
    if remaining == 0:
        return np.zeros((2, len(_LEAD)))
    this = _choice_values(plays + 1, other_plays, remaining - 1).max(axis=0)
    other = _choice_values(plays, other_plays + 1, remaining - 1).max(axis=0)
    return np.array(
        [_LEAD / 2 + _after_a_play(this, plays), -_LEAD / 2 + _after_a_play(other, other_plays)]
    )


@cache
def indifference(plays: int, other_plays: int, remaining: int) -> float:
    """How many reward SDs worse an option may look and still be worth choosing.

    A dynamic programme over the difference in posterior means and the two counts, with
    independent Gaussian beliefs and a flat prior. `remaining` includes this choice.
    """
    this, other = _choice_values(plays, other_plays, remaining)
    return 0.0 - float(np.interp(0, this - other, _LEAD))


def optimal_bonus(horizon: int, sd: float = REWARD_SD) -> float:
    """The optimal information bonus at the first free choice of a [1 3] game, in points."""
    return indifference(1, 3, horizon) * sd
