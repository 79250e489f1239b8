"""The information bonus of an optimal player of the Horizon task."""

from functools import cache

import numpy as np

REWARD_SD = 8.0
_STEP = 0.01  # of the grid, in reward SDs


@cache
def optimal_bonus(horizon: int, sd: float = REWARD_SD) -> float:
    """How many points worse the option seen once may look, and still be worth choosing in [1 3].

    A dynamic programme over the difference in posterior means and the two counts, with
    independent Gaussian beliefs and a flat prior. `horizon` is the number of free choices.
    """
    lead = np.arange(-800, 801) * _STEP  # of the less known option

    def after_a_play(value: np.ndarray, plays: int) -> np.ndarray:
        spread = 1 / np.sqrt(plays * (plays + 1)) / _STEP
        reach = int(6 * spread) + 1
        kernel = np.exp(-((np.arange(-reach, reach + 1) / spread) ** 2) / 2)
        padded = np.pad(value, reach, mode="reflect", reflect_type="odd")
        return np.convolve(padded, kernel / kernel.sum(), mode="valid")

    # Values are relative to the average of the two options, which no choice can change.
    # values[k] is the worth of the remaining trials after k free plays of the less known option.
    values = [np.zeros_like(lead)] * (horizon + 1)
    for made in reversed(range(horizon)):
        choices = [
            (
                lead / 2 + after_a_play(values[k + 1], 1 + k),
                -lead / 2 + after_a_play(values[k], 3 + made - k),
            )
            for k in range(made + 1)
        ]
        values = [np.maximum(*pair) for pair in choices]
    less_known, better_known = choices[0]
    return abs(float(np.interp(0, less_known - better_known, lead))) * sd
