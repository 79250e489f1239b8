"""PSIS leave-one-out cross-validation (Vehtari, Gelman and Gabry 2017), where it is valid.

A learner's choice shapes the beliefs behind their later ones, so it cannot be left out alone. What
is left out is the smallest unit that is independent given the parameters. The estimate stands only
if every unit's Pareto k passes, which a whole participant's seldom does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from manyarms.modeling.fitting.posterior import raw_of
from manyarms.modeling.fitting.problem import Problem
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.models.stepping import likelihoods, tolerating_overflow
from manyarms.modeling.models.traces import trace

PARTICIPANT = "participant"
_DRAWS_AT_ONCE = 100


def unit_for(problems: Sequence[Problem]) -> str:
    """What can be left out of all these models. An own program keeps only people's likelihoods."""
    if any(problem.program for problem in problems):
        return PARTICIPANT
    if not any(trace(problem.family).start for problem in problems):
        return "choice"
    games = problems[0].games
    return "game" if len(games.lengths) > len(games.people) else PARTICIPANT


@tolerating_overflow
def log_likelihoods(fit: Fit, problem: Problem, unit: str) -> tuple[np.ndarray, np.ndarray]:
    """Draw × unit, and each unit's person."""
    family, games = problem.family, problem.games
    if unit == PARTICIPANT:
        saved = fit.posterior.children["log_likelihood"].dataset["choices"].values
        return np.concatenate(saved), np.arange(len(games.people))
    raw, parts = raw_of(fit.posterior, family, games), []
    for first in range(0, len(raw[family.effects[0]]), _DRAWS_AT_ONCE):
        some = {name: x[first : first + _DRAWS_AT_ONCE] for name, x in raw.items()}
        logs = np.log(likelihoods(family, some, games))
        parts.append(logs.sum(axis=-1) if unit == "game" else logs[:, games.played])
    rows = np.arange(len(games.lengths)) if unit == "game" else games.played.nonzero()[0]
    return np.concatenate(parts), games.person[rows]


class Loo(NamedTuple):
    by_person: np.ndarray
    """Expected log predictive density."""
    pareto_k: np.ndarray
    failed: int
    """How many units have too high a k."""


@tolerating_overflow
def leave_one_out(log_likelihood: np.ndarray, person: np.ndarray) -> Loo:
    from arviz_stats.base import array_stats

    elpd, k, _ = array_stats.loo(log_likelihood[None], chain_axis=0, draw_axis=1)
    limit = min(1 - 1 / np.log10(len(log_likelihood)), 0.7)
    return Loo(np.bincount(person, elpd), k, int((~(k <= limit) | ~np.isfinite(elpd)).sum()))


def loo_table(fits: Sequence[Fit], problems: Sequence[Problem]) -> pd.DataFrame:
    """A row for each of one task's fits. They are ranked only if all converged and passed."""
    unit = unit_for(problems)
    found = {
        row: leave_one_out(*log_likelihoods(fit, problem, unit))
        for row, (fit, problem) in enumerate(zip(fits, problems, strict=True))
        if fit.converged
    }
    checks = {
        row: (len(loo.pareto_k), loo.failed, np.nan_to_num(loo.pareto_k, nan=np.inf).max())
        for row, loo in found.items()
    }
    table = pd.DataFrame.from_dict(
        checks, "index", columns=["units", "high_pareto_k", "max_pareto_k"]
    ).reindex(range(len(fits)))
    people = pd.DataFrame({row: loo.by_person for row, loo in found.items() if not loo.failed})
    table = table.astype(float).assign(
        elpd=people.sum(), elpd_difference=np.nan, difference_se=np.nan, rank=np.nan
    )
    if people.shape[1] == len(fits):
        behind = people.sub(people[people.sum().idxmax()], axis=0)
        table["elpd_difference"] = behind.sum()
        table["difference_se"] = behind.std() * np.sqrt(len(behind))
        table["rank"] = table["elpd"].rank(method="first", ascending=False)
    names = {"model": [fit.model for fit in fits], "task": fits[0].summary["task"], "unit": unit}
    return pd.DataFrame(names).join(table).sort_values("rank", kind="stable")
