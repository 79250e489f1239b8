"""The classical tests that `power` applies to simulated studies."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.diagnostics.statistics import (
    CROSS,
    anova,
    as_varied,
    correlation_test,
    paired_t,
)
from manyarms.modeling.fitting.traits import CONDITION, POSITION, SESSION, variables_of
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.stepping import best_is_known
from manyarms.modeling.planning.design import Plan
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.sessions.study.folder import Study

_SCORE = "simulated score"


def measure_for(task: str, tested: str, measure: str | None) -> str:
    analysis = analysis_of(task)
    if measure is not None and measure not in analysis.power_measures:
        raise unknown("measure", measure, analysis.power_measures)
    return measure or analysis.power_measure(tested)


def require_like_rewards(study: Study, task: str, tested: str) -> None:
    """Refuse a test that would detect the conditions' own rewards, with no effect on people."""
    for cause in variables_of(tested.partition("~")[2]):
        kinds: dict[object, set[str]] = {}
        for condition, session in study.protocol.cases:
            own = study.version(condition, session).task(task)
            for step in own.setup.steps:
                label = step.label(condition)
                levels = dict(zip(study.protocol.factors, label.split("/"), strict=False))
                level = {CONDITION: label, SESSION: session, **levels}.get(cause)
                kinds.setdefault(level, set()).add(analysis_of(task).kind_of_rewards(own, step))
        if len(set(map(frozenset, kinds.values()))) > 1:
            raise ManyarmsError(
                f"The rewards differ by {cause}, so a model-free measure would differ even with no "
                "effect on people. Add --test model."
            )


def _p_of_effect(rows: pd.DataFrame, factors: Sequence[str], tested: Sequence[str]) -> float:
    rows, within, between = as_varied(rows, factors)
    results = anova(rows, _SCORE, within, between)
    return next(
        (each.p for each in results if set(each.effect.split(CROSS)) == set(tested)), np.nan
    )


def _levels(games: Games, factor: str) -> np.ndarray:
    """Each row's level, as its indicators give it. They are the same in every study."""
    if factor in (CONDITION, SESSION):
        return games.conditions if factor == CONDITION else games.sessions
    own = [variables_of(name) == [factor] for name in games.traits]
    design = np.hstack([games.between[0][games.person], games.within])
    return np.unique(design[:, own], axis=0, return_inverse=True)[1].ravel()


def p_values(
    played: Plan, dealt: np.ndarray, tested: str, measure: str, crossed: Sequence[str]
) -> Iterator[float]:
    """One for each study, along the first axis of the choices, of the traits and of `dealt`."""
    trait, games = tested.partition("~")[2], played.games
    studies = analysis_of(played.task).power_scores(
        played.family, games, played.arms, tested, measure
    )
    if measure == "hit_rate" and not best_is_known(played.arms, games):
        raise ManyarmsError(
            "These data do not say which arm was best in every round, so simulated play has no hit "
            "rate. Use --measure switch_rate or total."
        )
    causes = variables_of(trait)
    of_design = {CONDITION, SESSION, POSITION, *crossed} >= set(causes)
    # As in `describe`, one of several crossed factors is tested beside the others.
    factors = list(dict.fromkeys([*causes, *(crossed if causes[0] in crossed else ())]))
    levels = pd.DataFrame({factor: _levels(games, factor) for factor in factors if of_design})
    for scores, between in zip(np.take_along_axis(studies, dealt, 1), games.between, strict=True):
        rows = levels.assign(participant=games.person, **{_SCORE: scores})
        by_person = rows.groupby("participant")[_SCORE].mean()
        if not trait:
            yield paired_t(0 * by_person, by_person).p
        elif of_design:
            yield _p_of_effect(rows, factors, causes)
        else:
            values = pd.Series(between[:, games.traits.index(trait)])
            yield correlation_test(values, by_person).p
