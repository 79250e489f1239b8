"""The built-in `delta`, as a user would write it from docs/own-model.md."""

from typing import Any

import numpy as np

import manyarms

Named = dict[str, Any]


@manyarms.register_model
class OwnDelta(manyarms.Family):
    """Values move towards each reward at one rate."""

    name = "own-delta"
    effects = ["rate_logit", "log_sensitivity"]
    scaled, dimensions = True, {"sensitivity": -1}

    def natural(self, raw: Named) -> Named:
        return {
            "rate": manyarms.logistic(raw["rate_logit"]),
            "sensitivity": np.exp(raw["log_sensitivity"]) / 10,
        }

    def start(self, p: Named) -> Named:
        return {"value": [50.0] * self.options}

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> list[Any]:
        return [p["sensitivity"] * value for value in beliefs["value"]]

    def update(self, p: Named, beliefs: Named, seen: Named) -> Named:
        expected = manyarms.pick(beliefs["value"], seen["choice"])
        learned = expected + p["rate"] * (seen["reward"] - expected)
        return {"value": manyarms.put(beliefs["value"], seen["choice"], learned)}
