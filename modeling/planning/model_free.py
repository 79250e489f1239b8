"""The classical tests that `power` applies to simulated studies."""

from collections.abc import Iterator

import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.diagnostics.statistics import condition_anova, correlation_test, paired_t
from manyarms.modeling.fitting.traits import CONDITION, SESSION
from manyarms.modeling.models.stepping import best_is_known
from manyarms.modeling.planning.design import Plan
from manyarms.modeling.tasks.registry import analysis_of


def measure_for(task: str, tested: str, measure: str | None) -> str:
    analysis = analysis_of(task)
    if measure is not None and measure not in analysis.power_measures:
        raise unknown("measure", measure, analysis.power_measures)
    return measure or analysis.power_measure(tested)


def p_values(played: Plan, tested: str, measure: str) -> Iterator[float]:
    """One for each study, along the first axis of the choices and of the traits."""
    trait, games = tested.partition("~")[2], played.games
    studies = analysis_of(played.task).power_scores(
        played.family, games, played.arms, tested, measure
    )
    if measure == "hit_rate" and not best_is_known(played.arms, games):
        raise ManyarmsError(
            "These data do not say which arm was best in every round, so simulated play has no hit "
            "rate. Use --measure switch_rate or total."
        )
    factor = trait.partition("=")[0]
    levels = games.sessions if factor == SESSION else games.conditions
    for scores, between in zip(studies, games.between, strict=True):
        rows = pd.DataFrame({"participant": games.person, "condition": levels, "y": scores})
        by_person = rows.groupby("participant")["y"].mean()
        if not trait:
            yield paired_t(0 * by_person, by_person).p
        elif factor == CONDITION or games.traits.index(trait) >= between.shape[1]:
            yield condition_anova(rows, "y").p
        else:
            values = pd.Series(between[:, games.traits.index(trait)])
            yield correlation_test(values, by_person).p
