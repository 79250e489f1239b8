"""Kalman filters whose variances are constants of the design, and two ways to explore with them."""

from collections.abc import Sequence

import numpy as np

from manyarms.modeling.models.arithmetic import Number, normal_cdf, pick, select
from manyarms.modeling.models.family import PRIOR_MEAN, Beliefs, Family, Named
from manyarms.modeling.models.kalman import observed
from manyarms.modeling.models.registry import register_model


class Tracker(Family):
    scaled = True

    def level(self, name: str) -> float:
        """A constant in the study's points, on the models' scale."""
        return PRIOR_MEAN + (self.constants[name] - self.scale.mean) / self.scale.unit

    def variance(self, name: str) -> float:
        return self.constants[name] / self.scale.unit**2

    def start(self, p: Named) -> Beliefs:
        return {
            "value": [self.level("prior_mean")] * self.options,
            "variance": [self.variance("prior_variance")] * self.options,
        }

    def sds(self, beliefs: Named) -> list[Number]:
        return [np.sqrt(variance) for variance in beliefs["variance"]]

    def regressors(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        return {"value": beliefs["value"], "uncertainty": self.sds(beliefs)}


@register_model
class Hybrid(Tracker):
    """Gershman (2018)."""

    name, only_for_options = "hybrid", 2
    effects = ["raw_value_weight", "raw_directed_weight", "raw_random_weight"]
    dimensions = {"value_weight": -1, "directed_weight": -1}
    constants = dict.fromkeys(
        ("prior_mean", "prior_variance", "reward_variance")
        + ("safe_variance", "known_arm", "known_reward")
    )

    def natural(self, raw: Named) -> dict[str, Number]:
        return {
            name.removeprefix("raw_"): raw[name] * (1 if "random" in name else 0.1)
            for name in self.effects
        }

    def published(self) -> tuple[dict[str, float], np.ndarray | None]:
        """From this model's fit to Gershman's Experiment 2."""
        means = dict(zip(Hybrid.effects, (0.07, 0.66, 0.88), strict=True))
        return {name: means[name] for name in self.effects}, None

    def start(self, p: Named) -> Beliefs:
        beliefs = super().start(p)
        if known := self.constants["known_arm"]:
            beliefs["value"][int(known) - 1] = self.level("known_reward")
            beliefs["variance"][int(known) - 1] = 0.0
        return beliefs

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> list[Number]:
        values, sds = beliefs["value"], self.sds(beliefs)
        lead, relative_uncertainty = values[0] - values[1], sds[0] - sds[1]
        total_uncertainty = np.sqrt(sum(beliefs["variance"]))
        for_first = (
            p.get("value_weight", 0.0) * lead
            + p.get("directed_weight", 0.0) * relative_uncertainty
            + p.get("random_weight", 0.0) * (lead / total_uncertainty)
        )
        return [for_first, 0.0]

    def choose(self, utilities: Sequence[Number], choice: Number) -> Number:
        return normal_cdf((1 - 2 * choice) * (utilities[0] - utilities[1]))

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        noise = self.variance("reward_variance")
        if self.constants["safe_variance"]:
            safe = pick([seen["safe1"], seen["safe2"]], seen["choice"])
            noise = select(safe, self.variance("safe_variance"), noise)
        return observed(beliefs, seen["choice"], seen["reward"], noise)


@register_model
class UpperConfidenceBound(Hybrid):
    name, effects = "ucb", Hybrid.effects[:2]

    def published(self) -> tuple[dict[str, float], np.ndarray | None]:
        return {"raw_value_weight": 1.0, "raw_directed_weight": 0.5}, None


@register_model
class ThompsonSampling(Hybrid):
    name, effects = "thompson", Hybrid.effects[2:]


@register_model
class Restless(Tracker):
    """Daw et al. (2006), as coded by Witte, Thalmann and Schulz."""

    name, effects = "restless", ["log_sensitivity", "uncertainty_bonus"]
    dimensions = {"sensitivity": -1}
    constants = dict.fromkeys(
        ("prior_mean", "prior_variance", "reward_variance", "drift_variance", "decay", "centre")
    )

    def natural(self, raw: Named) -> dict[str, Number]:
        sensitivity = np.exp(raw["log_sensitivity"]) / 10
        return {"sensitivity": sensitivity, "bonus": raw["uncertainty_bonus"]}

    def published(self) -> tuple[dict[str, float], np.ndarray | None]:
        """From this model's fit to the first session of Witte, Thalmann and Schulz."""
        return {"log_sensitivity": -0.1, "uncertainty_bonus": -0.7}, None

    def _ahead(self, beliefs: Named) -> list[Number]:
        return [variance + self.variance("drift_variance") for variance in beliefs["variance"]]

    def sds(self, beliefs: Named) -> list[Number]:
        return [np.sqrt(variance) for variance in self._ahead(beliefs)]

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> list[Number]:
        pairs = zip(beliefs["value"], self.sds(beliefs), strict=True)
        return [p["sensitivity"] * (value + p["bonus"] * sd) for value, sd in pairs]

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        choice, drift = seen["choice"], self.variance("drift_variance")
        # Their code gives the chosen arm a step of drift before its reward, as well as after.
        ahead = [x + drift * (choice == arm) for arm, x in enumerate(beliefs["variance"])]
        learned = observed(
            {**beliefs, "variance": ahead}, choice, seen["reward"], self.variance("reward_variance")
        )
        return drifted(learned, self.constants["decay"], self.level("centre"), drift)


def drifted(beliefs: Named, decay: Number, centre: Number, drift: Number) -> Beliefs:
    return {
        "value": [decay * value + (1 - decay) * centre for value in beliefs["value"]],
        "variance": [decay**2 * variance + drift for variance in beliefs["variance"]],
    }
