"""Models of the Horizon task's first free choice. Each game is a round, and none informs the next.

The logistic model is that of Wilson et al. (2014); the Kalman model follows Zajkowski, Kossut and
Wilson (2017). What a longer horizon adds is an effect of its own, so that traits and conditions can
predict directed and random exploration as such.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.models.algebra import dot
from manyarms.modeling.models.arithmetic import Number, logistic, pick, select
from manyarms.modeling.models.family import PRIOR_MEAN, Beliefs, Family, Named
from manyarms.modeling.models.games import on_model_scale
from manyarms.modeling.models.kalman import observed
from manyarms.modeling.models.registry import register_model
from manyarms.tasks.horizon.design import FORCED_TRIALS
from manyarms.tasks.horizon.optimal import REWARD_SD

FORCED = range(1, FORCED_TRIALS + 1)
POINTS = 10.0
"""The unit of the bonus and the bias, in which a Normal(0, 1) prior is weak."""
TYPICAL_NOISE = 8.0


def scaled_choices(choices: pd.DataFrame, arms: Arms) -> pd.DataFrame:
    """Move the rewards, and the differences between them, to the scale of Wilson et al. (2014)."""
    rewards = [f"reward{play}" for play in FORCED]
    return choices.assign(
        **{f"{name}_points": choices[name] for name in ("difference", *rewards)},
        difference=choices["difference"] * (REWARD_SD / arms.sd),
        **{name: on_model_scale(choices[name].to_numpy(), arms, REWARD_SD) for name in rewards},
    )


@register_model
class Horizon(Family):
    name, task, scaled = "horizon-logistic", "horizon", True
    kalman = False

    @property
    def horizons(self) -> tuple[int, ...]:
        return self.levels or (1, 6)

    @cached_property
    def effects(self) -> list[str]:  # type: ignore[override]
        base = ["side_bias", "information_bonus", "log_noise", "log_noise_unequal"]
        longer = [f"{kind}[{h}]" for h in self.horizons[1:] for kind in ("directed", "random")]
        return base + longer + (["first_rate_logit", "final_rate_logit"] if self.kalman else [])

    @cached_property
    def design_effects(self) -> dict[str, str]:  # type: ignore[override]
        return {
            name: "horizon" for name in self.effects if name.startswith(("directed[", "random["))
        }

    def published(self) -> tuple[dict[str, float], np.ndarray | None]:
        """Means of the individual fits to the data of Wilson et al. (2014)."""
        bonus, equal, unequal = (-1.45, 8.25), (5.15, 11.46), 6.36  # in points
        scale = 2**0.5 if self.kalman else 1.0
        values = {
            "information_bonus": bonus[0] / POINTS,
            "log_noise": np.log(equal[0] * scale / TYPICAL_NOISE),
            "log_noise_unequal": np.log(unequal / equal[0]),
        }
        for horizon in self.horizons[1:]:
            values[f"directed[{horizon}]"] = (bonus[1] - bonus[0]) / POINTS
            values[f"random[{horizon}]"] = np.log(equal[1] / equal[0])
        return values, None

    def natural(self, raw: Named) -> dict[str, Number]:
        p = {"bias": POINTS * raw["side_bias"]}
        for h in self.horizons:
            noise = TYPICAL_NOISE * np.exp(raw["log_noise"] + raw.get(f"random[{h}]", 0.0))
            p[f"bonus_h{h}"] = POINTS * (raw["information_bonus"] + raw.get(f"directed[{h}]", 0.0))
            p[f"noise_h{h}"] = noise
            p[f"noise_unequal_h{h}"] = noise * np.exp(raw["log_noise_unequal"])
        if self.kalman:
            p["first_rate"] = logistic(raw["first_rate_logit"])
            p["final_rate"] = logistic(raw["final_rate_logit"])
        return p

    @cached_property
    def dimensions(self) -> dict[str, int]:  # type: ignore[override]
        kinds = ("bonus", "noise", "noise_unequal")
        return {"bias": 1} | {f"{kind}_h{h}": 1 for kind in kinds for h in self.horizons}

    def parameters(self, raw: Named) -> dict[str, Number]:
        p = self.natural(raw)
        if self.kalman:
            # Written without 1 - rate, which rounds to 0 in single precision.
            p["first_variance"] = np.exp(raw["first_rate_logit"])
            p["drift"] = p["final_rate"] * np.exp(raw["final_rate_logit"])
        return p

    def regressors(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        """What the forced plays have taught: by a Kalman filter, or else each side's mean."""
        if self.kalman:
            learned = {"value": [PRIOR_MEAN] * 2, "variance": [p["first_variance"]] * 2}
            for play in FORCED:
                learned = observed(learned, seen[f"side{play}"], seen[f"reward{play}"], 1.0)
                learned["variance"] = [x + p["drift"] for x in learned["variance"]]
            values, variances = learned["value"], learned["variance"]
        else:
            played = [[1.0 * (seen[f"side{play}"] == side) for play in FORCED] for side in (0, 1)]
            rewards = [seen[f"reward{play}"] for play in FORCED]
            variances = [1 / sum(plays) for plays in played]
            values = [dot(x, rewards) * share for x, share in zip(played, variances, strict=True)]
        return {"value": values, "uncertainty": [REWARD_SD * np.sqrt(x) for x in variances]}

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> list[Number]:
        def at_horizon(name: str) -> Number:
            return pick([p[f"{name}_h{h}"] for h in self.horizons], seen["horizon"])

        noise = select(seen["information"] == 0, at_horizon("noise"), at_horizon("noise_unequal"))
        if self.kalman:
            left, right = self.regressors(p, beliefs, seen)["value"]
            difference = right - left
        else:
            difference, noise = seen["difference"], noise * 2**0.5
        lead = difference + at_horizon("bonus") * seen["information"] + p["bias"]
        return [0.0, lead * (1 / noise)]

    def choose(self, utilities: Sequence[Number], choice: Number) -> Number:
        return logistic((2 * choice - 1) * (utilities[1] - utilities[0]))


@register_model
class HorizonKalman(Horizon):
    name, kalman = "horizon-kalman", True
