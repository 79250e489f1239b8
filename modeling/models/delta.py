"""The delta rule with a softmax choice."""

from functools import cached_property

import numpy as np

from manyarms.modeling.models.arithmetic import Number, logistic, pick, put, select
from manyarms.modeling.models.family import PRIOR_MEAN, Beliefs, Family, Named
from manyarms.modeling.models.registry import register_model


@register_model
class Delta(Family):
    name, scaled, dimensions = "delta", True, {"sensitivity": -1}
    variants = ("asymmetric", "decay")
    asymmetric = False
    """Outcomes below the arm's value, which feel like losses, have their own learning rate."""
    decay = False
    """Unchosen arms drift back to the prior mean."""

    @cached_property
    def effects(self) -> list[str]:  # type: ignore[override]
        optional = ["loss_rate_logit"] * self.asymmetric + ["decay_logit"] * self.decay
        return ["rate_logit", "log_sensitivity", *optional]

    def natural(self, raw: Named) -> dict[str, Number]:
        # The offsets centre Normal(0, 1) priors on 0.1 a point and on 12% decay.
        p = {
            "rate": logistic(raw["rate_logit"]),
            "sensitivity": np.exp(raw["log_sensitivity"]) / 10,
        }
        if self.asymmetric:
            p["loss_rate"] = logistic(raw["loss_rate_logit"])
        if self.decay:
            p["decay"] = logistic(raw["decay_logit"] - 2)
        return p

    def start(self, p: Named) -> Beliefs:
        return {"value": [PRIOR_MEAN] * self.options}

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> list[Number]:
        return [p["sensitivity"] * value for value in beliefs["value"]]

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        expected = pick(beliefs["value"], seen["choice"])
        error = seen["reward"] - expected
        rate = select(error > 0, p["rate"], p["loss_rate"]) if self.asymmetric else p["rate"]
        faded = [value + p.get("decay", 0.0) * (PRIOR_MEAN - value) for value in beliefs["value"]]
        return {"value": put(faded, seen["choice"], expected + rate * error)}
