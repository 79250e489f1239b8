"""A Kalman filter for each arm, with directed and random exploration from its uncertainty."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from manyarms.modeling.models.family import (
    PRIOR_MEAN,
    Beliefs,
    Family,
    Named,
    Number,
    pick,
    put,
    softmax,
)


@dataclass(frozen=True)
class Kalman(Family):
    """Variances are multiples of the reward's variance, so the prior weighs as one observation."""

    program = "kalman"

    options: int = 3
    bonus: bool = False
    """Directed exploration: an arm gains points in proportion to its posterior SD."""
    scaled_noise: bool = False
    """Random exploration: part of the decision noise grows with the arms' uncertainty."""

    def _optional(self) -> dict[str, bool]:
        return {"uncertainty_bonus": self.bonus, "log_uncertainty_noise": self.scaled_noise}

    @property
    def effects(self) -> list[str]:
        chosen = [name for name, used in self._optional().items() if used]
        return ["log_drift", "log_noise", *chosen]

    def natural(self, raw: Named) -> dict[str, Number]:
        # Normal(0, 1) priors centre on a learning rate near 0.3, and on noise of 10 points.
        p = {"drift": np.exp(raw["log_drift"] - 2), "noise": 10 * np.exp(raw["log_noise"])}
        if self.bonus:
            p["bonus"] = 10 * raw["uncertainty_bonus"]
        if self.scaled_noise:
            p["uncertainty_noise"] = 10 * np.exp(raw["log_uncertainty_noise"])
        return p

    @property
    def dimensions(self) -> dict[str, int]:
        return {"noise": 1, "bonus": 1, "uncertainty_noise": 1}

    def start(self) -> Beliefs:
        return {**self.by_option("mean", PRIOR_MEAN), **self.by_option("variance", 1.0)}

    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        variances = self.each_option("variance", beliefs)
        values = [
            mean + p.get("bonus", 0.0) * np.sqrt(variance)
            for mean, variance in zip(self.each_option("mean", beliefs), variances, strict=True)
        ]
        uncertainty = np.sqrt(sum(variances) / self.options)
        noise = p["noise"] + p.get("uncertainty_noise", 0.0) * uncertainty
        return softmax(values, seen["choice"], 1 / noise)

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        means, variances = self.each_option("mean", beliefs), self.each_option("variance", beliefs)
        choice = seen["choice"]
        mean, variance = pick(means, choice), pick(variances, choice)
        gain = variance / (variance + 1)  # which is also the variance afterwards
        drifted = [value + p["drift"] for value in put(variances, choice, gain)]
        learned = put(means, choice, mean + gain * (seen["reward"] - mean))
        return {**self.by_option("mean", learned), **self.by_option("variance", drifted)}

    def stan_settings(self) -> dict[str, Any]:
        return {f"at_{name}": self.position(name) for name in self._optional()}
