"""The extension +ddm: a diffusion between two arms, which explains the choice and its time."""

import numpy as np

from manyarms.modeling.models import wiener
from manyarms.modeling.models.arithmetic import Number, logistic, pick, select
from manyarms.modeling.models.extensions import Extension
from manyarms.modeling.models.family import Beliefs, Family, Named, flat, shaped_like

CONSTANTS = {"guess_rate": 0.05, "guess_seconds": 5.0, "pause_rate": 0.002, "deadline": None}
_SHORTEST = 1e-6
"""Seconds of diffusion. No response is taken to come sooner."""
_STRONGEST, _NARROWEST = 20.0, 0.2
"""A drift and a boundary far beyond any that people show. Past them, times would be fixed to a
millisecond, and a few that were rounded to the same frame would have a density without bound."""
_FEWEST_TIMES = 5
_TYPICAL = {"boundary": 1.5, "non_decision": 0.3}
_LOG_UNIT = {"boundary": 1 / 4, "non_decision": 1 / 2}
"""Of an effect. Decision times grow as the boundary's square, so both then scale times alike."""


def _guessed(times: np.ndarray) -> dict[str, float]:
    """The effects of the boundary and the non-decision time, if these times are enough to tell."""
    if len(times) < _FEWEST_TIMES:
        return {}
    fast, median = np.quantile(times, [0.15, 0.5])
    # With no drift these lie 0.11 boundary² apart. The non-decision time errs on the low side.
    gap = max(median - fast, 1e-3)
    guessed = {"boundary": (gap / 0.11) ** 0.5, "non_decision": max(fast - gap, 0.3 * fast)}
    return {name: np.log(x / _TYPICAL[name]) / _LOG_UNIT[name] for name, x in guessed.items()}


class Diffusion(Extension):
    """The drift is the difference between the arms' utilities.

    Some responses are guesses, at any time up to `guess_seconds`, so the non-decision time need
    not lie below the fastest. A few are pauses, with a long tail, so that one slow response does
    not set a person's boundary.
    """

    timed, natural_names = True, (*_TYPICAL, "drift_scale")

    def __init__(self, inner: Family) -> None:
        # Caution that differs between the design's levels would otherwise pass for noise.
        self.suffixes = ["", *(f"[{level}]" for level in inner.levels[1:])]
        self.added = [f"log_{name}{suffix}" for suffix in self.suffixes for name in _TYPICAL]
        super().__init__(inner)
        self.dimensions = {self._renamed(name): x for name, x in inner.dimensions.items()}
        of_levels = dict.fromkeys(self.added[len(_TYPICAL) :], inner.level_column)
        self.design_effects = {**inner.design_effects, **of_levels}

    def _renamed(self, name: str) -> str:
        return "drift_scale" if name == "sensitivity" and not self.own else name

    def natural(self, raw: Named) -> dict[str, Number]:
        p = {self._renamed(name): x for name, x in self.inner.natural(raw).items()}
        for name, typical in _TYPICAL.items():
            p[name] = typical * np.exp(raw[f"log_{name}"] * _LOG_UNIT[name])
            for suffix in self.suffixes[1:]:
                p[name + suffix] = p[name] * np.exp(raw[f"log_{name}{suffix}"] * _LOG_UNIT[name])
        return p

    def _process(self, p: Named, beliefs: Named, seen: Named) -> tuple[Number, Number, Number]:
        """The drift towards the second arm, the boundary and the non-decision time."""
        first, second = self.inner.utilities(p, beliefs, seen)
        level = seen[self.level_column] if self.levels else 0
        boundary, delay = (pick([p[name + x] for x in self.suffixes], level) for name in _TYPICAL)
        drift = np.clip(second - first, -_STRONGEST, _STRONGEST)
        return drift, np.maximum(boundary, _NARROWEST), delay

    def _mixed(self, diffusion: Number, guess: Number, pause: Number) -> Number:
        guesses, pauses = self.constants["guess_rate"], self.constants["pause_rate"]
        return (1 - guesses - pauses) * diffusion + (guesses * guess + pauses * pause)

    def _longest_guess(self, seen: Named) -> Number:
        """A guess beats the deadline."""
        usual = self.constants["guess_seconds"]
        if not self.constants["deadline"]:
            return usual
        return select(
            np.isnan(seen["deadline"]) | (seen["deadline"] > usual), usual, seen["deadline"]
        )

    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        drift, boundary, _ = self._process(p, beliefs, seen)
        return self._mixed(logistic((2 * seen["choice"] - 1) * drift * boundary), 0.5, 0.5)

    def likelihood(self, p: Named, beliefs: Named, seen: Named) -> Number:
        """In a missed round, `rt` is the deadline. A choice with no time counts as a choice."""
        drift, boundary, delay = self._process(p, beliefs, seen)
        untimed, usual = np.isnan(seen["rt"]), self.constants["guess_seconds"]
        longest = self._longest_guess(seen)
        seconds = select(untimed, 1.0, seen["rt"])
        begun = seconds - delay > _SHORTEST
        elapsed = select(begun, seconds - delay, _SHORTEST)
        # However close the boundaries, a response before the diffusion began is none of its doing.
        arriving = wiener.density(elapsed, (2 * seen["choice"] - 1) * drift, boundary)
        tail = usual / (usual + seconds)
        responded = self._mixed(
            select(begun, arriving, 0.0),
            select(seconds <= longest, 0.5 / longest, 0.0),
            tail**3 * (1 / usual),
        )
        responded = select(untimed, self.probability(p, beliefs, seen), responded)
        if not self.constants["deadline"]:
            return responded
        waiting = select(begun, wiener.survival(elapsed, drift, boundary), 1.0)
        too_slow = self._mixed(waiting, 0.0, tail**2)
        return select(seen["missed"], too_slow, responded)

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        learned = self.inner.update(p, beliefs, seen)
        if not self.constants["deadline"]:
            return learned
        pairs = zip(flat({name: beliefs[name] for name in learned}), flat(learned), strict=True)
        return shaped_like(learned, [np.where(seen["missed"], old, new) for old, new in pairs])

    def regressors(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        drift = (2 * seen["choice"] - 1) * self._process(p, beliefs, seen)[0]
        return self.inner.regressors(p, beliefs, seen) | {"drift": drift}

    def first_guess(self, seen: Named, chosen: np.ndarray) -> dict[str, float]:
        """From far away all of a person's responses look like guesses, and nothing leads back."""
        timed, level = chosen & (seen["rt"] > 0), seen[self.level_column] if self.levels else 0
        overall = _guessed(seen["rt"][timed]) or dict.fromkeys(_TYPICAL, 0.0)
        guesses: dict[str, float] = {}
        for index, suffix in enumerate(self.suffixes):
            for name, x in (_guessed(seen["rt"][timed & (level == index)]) or overall).items():
                guesses[f"log_{name}{suffix}"] = x - guesses.get(f"log_{name}", 0.0)
        return guesses

    def respond(self, p: Named, beliefs: Named, seen: Named, rng: np.random.Generator) -> Beliefs:
        drift, boundary, delay, _ = np.broadcast_arrays(
            *self._process(p, beliefs, seen), seen["rt"]
        )
        kind, side, moment = rng.random((3, *drift.shape))
        guesses = self.constants["guess_rate"]
        attentive = kind >= guesses + self.constants["pause_rate"]
        pause = self.constants["guess_seconds"] * ((1 - moment) ** -0.5 - 1)
        aside = np.where(kind < guesses, moment * self._longest_guess(seen), pause)
        seconds = np.where(attentive, delay + wiener.draw_seconds(drift, boundary, rng), aside)
        missed = seconds > seen["deadline"]
        return {
            "choice": 1.0 * (side < np.where(attentive, logistic(drift * boundary), 0.5)),
            "rt": np.where(missed, seen["deadline"], seconds),
            "missed": 1.0 * missed,
            "taken": seconds,  # as if there were no deadline
        }
