"""Models of the Horizon task's first free choice. Each game is a round, and none informs the next.

The logistic model is that of Wilson et al. (2014); the Kalman model follows Zajkowski, Kossut and
Wilson (2017). What a longer horizon adds is an effect of its own, so that traits and conditions can
predict directed and random exploration as such.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.models.family import PRIOR_MEAN, Family, Named, Number, logistic, pick, put
from manyarms.modeling.models.games import on_model_scale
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
        difference=choices["difference"] * (REWARD_SD / arms.sd),
        **{name: on_model_scale(choices[name].to_numpy(), arms, REWARD_SD) for name in rewards},
    )


@dataclass(frozen=True)
class Horizon(Family):
    program = "horizon"
    reward_sd = REWARD_SD
    columns = (
        "choice",
        "horizon",
        "information",
        "difference",
        *(f"{name}{play}" for name in ("side", "reward") for play in FORCED),
    )

    horizons: tuple[int, ...] = (1, 6)
    kalman: bool = False
    options: int = 2

    @property
    def effects(self) -> list[str]:
        base = ["side_bias", "information_bonus", "log_noise", "log_noise_unequal"]
        longer = [f"{kind}[{h}]" for h in self.horizons[1:] for kind in ("directed", "random")]
        return base + longer + (["first_rate_logit", "final_rate_logit"] if self.kalman else [])

    @property
    def design_effects(self) -> dict[str, str]:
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

    @property
    def dimensions(self) -> dict[str, int]:
        kinds = ("bonus", "noise", "noise_unequal")
        return {"bias": 1} | {f"{kind}_h{h}": 1 for kind in kinds for h in self.horizons}

    def parameters(self, raw: Named) -> dict[str, Number]:
        p = self.natural(raw)
        if self.kalman:
            # Written without 1 - rate, which rounds to 0 in single precision.
            p["first_variance"] = np.exp(raw["first_rate_logit"])
            p["drift"] = p["final_rate"] * np.exp(raw["final_rate_logit"])
        return p

    def _learned_difference(self, p: Named, seen: Named) -> Number:
        means: list[Number] = [PRIOR_MEAN] * 2
        variances = [p["first_variance"]] * 2
        for play in FORCED:
            side = seen[f"side{play}"]
            mean, variance = pick(means, side), pick(variances, side)
            rate = variance / (variance + 1)
            means = put(means, side, mean + rate * (seen[f"reward{play}"] - mean))
            variances = [value + p["drift"] for value in put(variances, side, rate)]
        return means[1] - means[0]

    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        def at_horizon(name: str) -> Number:
            return pick([p[f"{name}_h{h}"] for h in self.horizons], seen["horizon"])

        equal = np.equal(seen["information"], 0)
        noise: Number = np.where(equal, at_horizon("noise"), at_horizon("noise_unequal"))
        if self.kalman:
            difference = self._learned_difference(p, seen)
        else:
            difference, noise = seen["difference"], noise * 2**0.5
        for_right = (difference + at_horizon("bonus") * seen["information"] + p["bias"]) / noise
        return logistic((2 * seen["choice"] - 1) * for_right)

    def stan_data(self, seen: Named) -> dict[str, Any]:
        return {
            "horizon": seen["horizon"].astype(int) + 1,
            "information": seen["information"],
            "difference": seen["difference"],
            "forced_side": np.dstack([seen[f"side{play}"] for play in FORCED]).astype(int) + 1,
            "forced_reward": np.dstack([seen[f"reward{play}"] for play in FORCED]),
        }

    def stan_settings(self) -> dict[str, Any]:
        return {"at_rates": self.position("first_rate_logit")}
