"""A Kalman filter for each arm, whose assumed drift is a parameter."""

from functools import cached_property

import numpy as np

from manyarms.modeling.models.arithmetic import Number, pick, put
from manyarms.modeling.models.family import PRIOR_MEAN, REWARD_SD, Beliefs, Family, Named
from manyarms.modeling.models.registry import register_model


def observed(beliefs: Named, choice: Number, reward: Number, noise: Number) -> Beliefs:
    """Each arm's `value` and `variance`, after a reward whose own variance is `noise`."""
    expected, doubt = pick(beliefs["value"], choice), pick(beliefs["variance"], choice)
    gain = doubt * (1 / (doubt + noise))
    return {
        "value": put(beliefs["value"], choice, expected + gain * (reward - expected)),
        "variance": put(beliefs["variance"], choice, gain * noise),
    }


@register_model
class Kalman(Family):
    """Variances are multiples of the reward's variance, so the prior weighs as one observation."""

    name, scaled = "kalman", True
    dimensions = {"noise": 1, "bonus": 1, "uncertainty_noise": 1}
    variants = ("bonus", "scaled-noise")
    bonus = False
    """An arm gains points in proportion to its posterior SD."""
    scaled_noise = False
    """Part of the decision noise grows with the arms' uncertainty."""

    @cached_property
    def effects(self) -> list[str]:  # type: ignore[override]
        bonus, noise = ["uncertainty_bonus"], ["log_uncertainty_noise"]
        return ["log_drift", "log_noise", *bonus * self.bonus, *noise * self.scaled_noise]

    def natural(self, raw: Named) -> dict[str, Number]:
        # Normal(0, 1) priors centre on a learning rate near 0.3, and on noise of 10 points.
        p = {"drift": np.exp(raw["log_drift"] - 2), "noise": 10 * np.exp(raw["log_noise"])}
        if self.bonus:
            p["bonus"] = 10 * raw["uncertainty_bonus"]
        if self.scaled_noise:
            p["uncertainty_noise"] = 10 * np.exp(raw["log_uncertainty_noise"])
        return p

    def start(self, p: Named) -> Beliefs:
        return {"value": [PRIOR_MEAN] * self.options, "variance": [1.0] * self.options}

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> list[Number]:
        uncertainty = np.sqrt(sum(beliefs["variance"]) * (1 / self.options))
        sensitivity = 1 / (p["noise"] + p.get("uncertainty_noise", 0.0) * uncertainty)
        return [
            sensitivity * (value + p.get("bonus", 0.0) * np.sqrt(variance))
            for value, variance in zip(beliefs["value"], beliefs["variance"], strict=True)
        ]

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        learned = observed(beliefs, seen["choice"], seen["reward"], 1.0)
        return learned | {"variance": [variance + p["drift"] for variance in learned["variance"]]}

    def regressors(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        sds = [REWARD_SD * np.sqrt(variance) for variance in beliefs["variance"]]
        return {"value": beliefs["value"], "uncertainty": sds}
