"""What `describe` says of any task whose rows hold the schedule's means and draws."""

from dataclasses import replace

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms, Dataset
from manyarms.modeling.diagnostics.benchmarks import benchmarks_by_round
from manyarms.modeling.diagnostics.description import Description, Measure, by_group
from manyarms.modeling.diagnostics.effects import has_effects
from manyarms.modeling.diagnostics.patterns import describe_patterns, with_patterns
from manyarms.modeling.diagnostics.play import (
    across_sessions,
    comparable,
    condition_tables,
    hits_and_regret,
)
from manyarms.modeling.diagnostics.rounds import by_game, by_round, scored_rounds
from manyarms.modeling.tasks.analysis import Analysis
from manyarms.tasks.gittins import Rule, unsuited
from manyarms.tasks.registry import running_own_code
from manyarms.tasks.schedule import by_arm

_BENCHMARKS = ["perfect_total", "random_total", "optimal_total"]


def scored(data: Dataset, task: str) -> pd.DataFrame:
    """A game is taken to be as long as the longest that anyone played in its place."""
    rounds = data.rounds[task]
    planned = rounds.groupby(["condition", "game"])["round"].transform("max")
    arms = data.arms[task]
    return with_patterns(scored_rounds(rounds.assign(length=planned), arms), arms)


def _with_benchmarks(rounds: pd.DataFrame, arms: Arms, discount: float) -> tuple[pd.DataFrame, str]:
    """Also returns why the Gittins index does not apply, if it does not."""
    draws, means = rounds[by_arm("draw", arms.count)].to_numpy(), arms.means_in(rounds)
    sizes = rounds.groupby("game_id")["round"].transform("size")
    stacks = [
        rows.to_numpy().reshape(-1, size) for size, rows in rounds.index.to_series().groupby(sizes)
    ]
    reasons = [unsuited(means[rows], rounds["forced"].any()) for rows in stacks]
    if not (noise := float((draws - means).std())) or len(np.unique(draws)) <= 2:
        reasons.append("it is for Gaussian rewards")
    reason = next(filter(None, reasons), "")
    rules: list[Rule] = [] if reason else ["exact"]
    added = {name: np.full(len(rounds), np.nan) for name in (*_BENCHMARKS, "optimal_hit")}
    best = arms.best_in(rounds)
    for rows in stacks:
        found = benchmarks_by_round(
            draws[rows], best[rows], rules, prior_mean=arms.prior_mean, sd=noise, discount=discount
        )
        for name, values in found.items():
            added[name][rows] = values
    return rounds.assign(**added), reason


def describe_any(analysis: Analysis, data: Dataset, discount: float) -> Description:
    task = analysis.task
    every, reason = _with_benchmarks(scored(data, task), data.arms[task], discount)
    totals = every.groupby("game_id")[_BENCHMARKS].sum(min_count=1)
    played = by_game(every).join(totals)
    no_index = f"No Gittins index: {reason}"

    def describe_group(rounds: pd.DataFrame, games: pd.DataFrame) -> Description:
        whole = comparable(games)
        measures = [
            Measure("games", len(games), f"Games of {analysis.title}"),
            Measure("missed_rounds", games["missed"].sum(), "Rounds without a choice"),
            Measure(
                "switch_rate", rounds["switch"].mean(), "Share of free choices that changed arm"
            ),
            *hits_and_regret(rounds, data.arms[task]),
            Measure("mean_rt", rounds["rt"].mean(), "Seconds a round"),
            Measure("mean_total", whole["total"].mean(), "Total points a game"),
            Measure("perfect_total", whole["perfect_total"].mean(), "… always playing a best arm"),
            Measure("random_total", whole["random_total"].mean(), "… expected of random play"),
            Measure(
                "optimal_total",
                whole["optimal_total"].mean(),
                "… with the Gittins index",
                reason=no_index,
            ),
        ]
        patterns, repeated = describe_patterns(task, rounds), across_sessions(task, rounds)
        with running_own_code(task):
            own = analysis.measures(rounds.copy())
            taken = {each.measure for each in own}
            measures += [each for each in patterns.measures if each.measure not in taken]
            measures += [*own, *repeated.measures]
            named = [
                replace(m, measure=f"{task}_{m.measure}", value=float(m.value)) for m in measures
            ]
        tables = {f"{task}_by_round": by_round(rounds)} | patterns.tables | repeated.tables
        return Description(named, tables)

    described = by_group(data.groups, describe_group, every, played)
    described.tables[f"{task}_by_participant"] = played.reset_index(drop=True)
    if has_effects(played):
        described.tables.update(condition_tables(task, every, data.order, levels=data.levels))
    return described
