"""The delta rule with a softmax choice, and its usual extensions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from manyarms.modeling.models.family import (
    NO_CHOICE,
    PRIOR_MEAN,
    Beliefs,
    Family,
    Named,
    Number,
    logistic,
    pick,
    put,
    softmax,
)


@dataclass(frozen=True)
class Delta(Family):
    program = "delta"

    options: int = 3
    asymmetric: bool = False
    """Outcomes below the arm's value, which feel like losses, have their own learning rate."""
    decay: bool = False
    """Unchosen arms drift back to the prior mean."""
    perseveration: bool = False
    """The last choice gains, or loses, some log odds."""
    lapse: bool = False
    """Some choices are made at random."""

    def _optional(self) -> dict[str, bool]:
        return {
            "loss_rate_logit": self.asymmetric,
            "decay_logit": self.decay,
            "perseveration": self.perseveration,
            "lapse_logit": self.lapse,
        }

    @property
    def effects(self) -> list[str]:
        chosen = [name for name, used in self._optional().items() if used]
        return ["rate_logit", "log_sensitivity", *chosen]

    def natural(self, raw: Named) -> dict[str, Number]:
        # The offsets centre Normal(0, 1) priors on 0.1 a point, 12% decay and 5% lapses.
        p = {
            "rate": logistic(raw["rate_logit"]),
            "sensitivity": np.exp(raw["log_sensitivity"]) / 10,
        }
        if self.asymmetric:
            p["loss_rate"] = logistic(raw["loss_rate_logit"])
        if self.decay:
            p["decay"] = logistic(raw["decay_logit"] - 2)
        if self.lapse:
            p["lapse"] = logistic(raw["lapse_logit"] - 3)
        return p

    @property
    def dimensions(self) -> dict[str, int]:
        return {"sensitivity": -1}

    def parameters(self, raw: Named) -> dict[str, Number]:
        p = self.natural(raw)
        return p | ({"perseveration": raw["perseveration"]} if self.perseveration else {})

    def start(self) -> Beliefs:
        return {**self.by_option("value", PRIOR_MEAN), "previous": NO_CHOICE}

    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        utilities = [
            p["sensitivity"] * value
            + np.where(np.equal(beliefs["previous"], arm), p.get("perseveration", 0.0), 0.0)
            for arm, value in enumerate(self.each_option("value", beliefs))
        ]
        lapse = p.get("lapse", 0.0)
        return (1 - lapse) * softmax(utilities, seen["choice"]) + lapse / self.options

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        values, choice = self.each_option("value", beliefs), seen["choice"]
        expected = pick(values, choice)
        error = seen["reward"] - expected
        rate = np.where(error > 0, p["rate"], p.get("loss_rate", p["rate"]))
        faded = [value + p.get("decay", 0.0) * (PRIOR_MEAN - value) for value in values]
        learned = put(faded, choice, expected + rate * error)
        return {**self.by_option("value", learned), "previous": choice}

    def stan_settings(self) -> dict[str, Any]:
        return {f"at_{name}": self.position(name) for name in self._optional()}
