"""The classical tests that `power` applies to simulated studies."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyarms.errors import unknown
from manyarms.modeling.diagnostics.statistics import condition_anova, correlation_test, paired_t
from manyarms.modeling.fitting.checks import switches
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.games import Games
from manyarms.modeling.tasks.horizon.measures import chose
from manyarms.modeling.tasks.horizon.model import Horizon

MEASURES = {
    "bandit": ("switch_rate", "hit_rate", "total"),
    "horizon": ("p_high_info", "p_low_mean"),
}


def measure_for(family: Family, tested: str, measure: str | None) -> str:
    if measure is None:
        noise = tested.startswith(("random[", "log_noise")) and family.task == "horizon"
        return MEASURES[family.task][noise]
    if measure not in MEASURES[family.task]:
        raise unknown("measure", measure, MEASURES[family.task])
    return measure


def _mean(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    counted = counted & ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(counted, values, 0).sum(axis=-1) / counted.sum(axis=-1)


def _scores(family: Family, games: Games, tested: str, measure: str) -> np.ndarray:
    """Study × row. For an effect of the horizon, the change from the shortest one."""
    seen, played = games.seen, games.played
    if not isinstance(family, Horizon):
        if measure == "switch_rate":
            return _mean(switches(games), played[:, 1:])
        # A total is taken per round, so that games of different lengths compare.
        return _mean(seen["choice"] == 0 if measure == "hit_rate" else seen["reward"], played)
    lower_mean = np.where(seen["information"] == 0, -seen["difference"], 0)
    towards = seen["information"] if measure == "p_high_info" else lower_mean
    sides, lead = (pd.Series(x.ravel()) for x in np.broadcast_arrays(seen["choice"], towards))
    values = chose(sides, lead).to_numpy().reshape(seen["choice"].shape)
    for index, horizon in enumerate(family.horizons):
        if f"[{horizon}]" in tested.partition("~")[0]:
            longer, shortest = (played & (seen["horizon"] == h) for h in (index, 0))
            return _mean(values, longer) - _mean(values, shortest)
    return _mean(values, played)


def p_values(family: Family, games: Games, tested: str, measure: str) -> Iterator[float]:
    """One for each study, along the first axis of the choices and of the traits."""
    trait = tested.partition("~")[2]
    for scores, between in zip(_scores(family, games, tested, measure), games.between, strict=True):
        rows = pd.DataFrame(
            {"participant": games.person, "condition": games.conditions, "y": scores}
        )
        by_person = rows.groupby("participant")["y"].mean()
        if not trait:
            yield paired_t(0 * by_person, by_person).p
        elif trait.startswith("condition="):
            yield condition_anova(rows, "y").p
        else:
            values = pd.Series(between[:, games.traits.index(trait)])
            yield correlation_test(values, by_person).p
