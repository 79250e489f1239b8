"""When a diffusion with unit noise, started midway between two boundaries, first reaches one.

From midway, the time is independent of which boundary it is. There is a series for early times and
one for late (Navarro and Fuss 2009). Switching where they converge equally fast, a few terms of
either are enough.
"""

from functools import cache

import numpy as np

from manyarms.modeling.models.arithmetic import Number, capped_exp, normal_cdf, select

_SWITCH = 1 / (2 * np.pi)
"""In seconds, for boundaries 1 apart."""
_STRONGEST = 250.0
"""The largest drift × boundary in the table of quantiles. Past it, time falls as 1 / drift."""
_LOG_ODDS = np.linspace(-14, 14, 281)
_STRENGTHS = np.linspace(0, np.arcsinh(_STRONGEST), 250)


def density(seconds: Number, drift: Number, boundary: Number) -> Number:
    """Of reaching, at this time, the boundary that a positive drift points to."""
    per_square = 1 / (boundary * boundary)
    time = seconds * per_square
    early, per_time = time < _SWITCH, 1 / time
    ratio = capped_exp(select(early, -per_time, -4 * np.pi**2 * time))
    exponent = select(early, -0.125 * per_time, -(np.pi**2) / 2 * time)
    factor = select(early, per_time * np.sqrt(per_time * (1 / (8 * np.pi))), np.pi)
    series = factor * per_square * (1 - 3 * ratio + 5 * ratio**3)
    return series * capped_exp(exponent + 0.5 * drift * (boundary - drift * seconds))


def survival(seconds: Number, drift: Number, boundary: Number) -> Number:
    """The chance that neither boundary has been reached by this time."""
    time, strength = seconds / (boundary * boundary), abs(drift) * boundary
    short, long = np.minimum(time, _SWITCH), np.maximum(time, _SWITCH)
    root, reached, remaining = np.sqrt(short), 0.0, 0.0
    for k in range(2):
        towards = normal_cdf((strength * short - k - 0.5) / root) * capped_exp(-k * strength)
        away = normal_cdf(-(strength * short + k + 0.5) / root) * capped_exp((k + 1) * strength)
        reached = reached + (-1) ** k * (towards + away)
    for k in range(3):
        rate = 0.5 * (strength * strength + ((2 * k + 1) * np.pi) ** 2)
        size = capped_exp(0.5 * strength - rate * long) / rate
        remaining = remaining + (-1) ** k * (2 * k + 1) * np.pi * size
    either = 1 + capped_exp(-strength)
    return select(time < _SWITCH, 1 - either * reached, either * remaining)


@cache
def _log_quantiles() -> np.ndarray:
    """Strength × log odds, for boundaries 1 apart."""
    log_times = np.linspace(np.log(5e-4), np.log(5), 3000)
    left = survival(np.exp(log_times), np.sinh(_STRENGTHS)[:, None], 1.0).clip(1e-12, 1 - 1e-12)
    rising = np.maximum.accumulate(np.log((1 - left) / left), axis=1)
    return np.array([np.interp(_LOG_ODDS, log_odds, log_times) for log_odds in rising])


def draw_seconds(drift: np.ndarray, boundary: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    strength = abs(drift) * boundary
    row = np.arcsinh(strength) / _STRENGTHS[1]
    column = (rng.logistic(size=strength.shape) - _LOG_ODDS[0]) / (_LOG_ODDS[1] - _LOG_ODDS[0])
    log_time = map_coordinates(_log_quantiles(), [row, column], order=1, mode="nearest")
    return np.exp(log_time) * boundary**2 / np.maximum(strength / _STRONGEST, 1)
