"""All that `describe` says about the bandit."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import GAME, Arms, Dataset
from manyarms.modeling.diagnostics import rounds as measures
from manyarms.modeling.diagnostics.description import Description, Measure, by_group
from manyarms.modeling.diagnostics.rounds import EDGE_ROUNDS, FAST_SECONDS
from manyarms.modeling.diagnostics.statistics import correlation
from manyarms.modeling.tasks.bandit.benchmarks import (
    benchmark_table,
    distance_from_optimal,
    with_benchmarks,
)
from manyarms.modeling.tasks.bandit.conditions import condition_tests
from manyarms.tasks.bandit.design import BanditStep
from manyarms.tasks.gittins import MAX_FINITE_ROUNDS

_GAME_MEANS = {
    "optimal_total": "Optimal total (exact Gittins)",
    "optimal_total_approximate": "Total with the approximate Gittins index",
    "optimal_total_finite": "Total with the finite-horizon index",
    "perfect_total": "Total of always playing the best arm",
    "random_total": "Expected total of random play",
    "forgone": "Clicks forgone against optimal play",
    "forgone_per_round": "Clicks forgone a round (finite-horizon index)",
    "excess_exploration": "Share of other arms, beyond optimal play's",
    "excess_exploration_finite": "… beyond the finite-horizon index's",
}


def comparable(games: pd.DataFrame) -> pd.DataFrame:
    """The games whose totals can be averaged: the finished ones, or all while none is."""
    return games[games["finished"]] if games["finished"].any() else games


def _play(rounds: pd.DataFrame) -> list[Measure]:
    first = rounds[rounds["round"] <= EDGE_ROUNDS]
    last = rounds[rounds["round"] > rounds["length"] - EDGE_ROUNDS]
    fast = rounds[rounds["rt"] < FAST_SECONDS]
    fast_rate = (rounds["rt"].dropna() < FAST_SECONDS).mean()
    slopes = [
        Measure(
            f"switch_logit_{half}_half",
            measures.reward_logit(part)[1],
            f"Logit of switching on the last reward, {half} half",
        )
        for half, part in measures.halves(rounds).items()
    ]
    return [
        Measure("switch_rate", rounds["switch"].mean(), "Share of choices that changed arm"),
        Measure("switch_rate_first_ten", first["switch"].mean(), "… in rounds 2 to 10"),
        Measure("switch_rate_last_ten", last["switch"].mean(), "… in the last ten rounds"),
        Measure("hit_rate", rounds["hit"].mean(), "Share of choices of the best arm"),
        Measure("hit_rate_first_ten", first["hit"].mean(), "… in the first ten rounds"),
        Measure("hit_rate_last_ten", last["hit"].mean(), "… in the last ten rounds"),
        Measure("regret", rounds["regret"].mean(), "Best mean less the chosen arm’s, a round"),
        *slopes,
        Measure("mean_rt", rounds["rt"].mean(), "Seconds a round"),
        Measure("mean_rt_first_ten", first["rt"].mean(), "… in the first ten rounds"),
        Measure("mean_rt_last_ten", last["rt"].mean(), "… in the last ten rounds"),
        Measure("fast_rate", fast_rate, f"Share of choices under {FAST_SECONDS} s"),
        # The paper's figure: a fast first round counts among them, and is not a repeat.
        Measure("fast_repeat_rate", (fast["switch"] == 0).mean(), "… share of those that repeat"),
        Measure(
            "rt_last_reward_spearman",
            correlation(rounds["rt"], rounds["last_reward"], ranks=True),
            "Spearman correlation of time and last reward",
        ),
    ]


def _why_null(games: pd.DataFrame, arms: Arms) -> dict[str, str]:
    """For each measure that these games cannot give, the reason."""
    reasons: dict[str, str] = {}
    if arms.means is None:
        reasons["regret"] = "the arms’ means are unknown"
    elif len(set(arms.means)) == 1:
        hits = ["hit_rate", "hit_rate_first_ten", "hit_rate_last_ten"]
        hits += ["excess_exploration", "excess_exploration_finite"]
        reasons |= dict.fromkeys(hits, "all arms have the same mean")
    if games["random_total"].isna().all():
        reasons |= dict.fromkeys(_GAME_MEANS, "the games’ reward tables are unknown")
    elif games["optimal_total_finite"].isna().all():
        finite = ["optimal_total_finite", "forgone_per_round", "excess_exploration_finite"]
        reasons |= dict.fromkeys(finite, f"the games have over {MAX_FINITE_ROUNDS:,} rounds")
    return reasons


def _describe_group(rounds: pd.DataFrame, games: pd.DataFrame, *, arms: Arms) -> Description:
    whole = comparable(games)
    narrow = games.loc[games["arms_tried"] < arms.count, "participant"].nunique()
    link = correlation(whole["total"] / whole["rounds"], whole["switch_rate"])
    summary = [
        Measure("games", len(games), "Bandit games"),
        Measure("unfinished_games", (~games["finished"]).sum(), "… of which unfinished"),
        Measure("missed_rounds", games["missed"].sum(), "Rounds without a choice"),
        *_play(rounds),
        Measure("never_tried_every_arm", narrow, "People who left an arm untried"),
        Measure("mean_total", whole["total"].mean(), "Total clicks a game"),
        Measure("sd_total", whole["total"].std(), "… its standard deviation"),
        Measure("total_switches_correlation", link, "Correlation of earnings and switching"),
        *(Measure(name, whole[name].mean(), meaning) for name, meaning in _GAME_MEANS.items()),
    ]
    reasons = _why_null(whole, arms)
    summary = [
        replace(m, meaning=f"{m.meaning}: none, as {reasons[m.measure]}")
        if m.measure in reasons
        else m
        for m in summary
    ]
    tables = {
        "bandit_by_round": measures.by_round(rounds),
        "bandit_by_last_reward": measures.by_last_reward(rounds),
        "bandit_benchmarks": benchmark_table(whole),
    }
    return Description(summary, tables)


def _planned_rounds(data: Dataset) -> np.ndarray:
    """Each row's game's length by the protocol; without one, a game is as long as it was played."""
    steps = data.protocol.steps_of(BanditStep) if data.protocol else []
    games = data.bandit.groupby(GAME, sort=False)
    last = games["round"].max()
    if steps:
        assigned = data.participants["condition"]
        planned = [steps[game - 1].rounds_for(assigned[code]) for code, _, game in last.index]
        last = np.maximum(planned, last)
    return last.to_numpy()[games.ngroup()]


def describe_bandit(data: Dataset, *, discount: float) -> Description:
    arms = data.arms["bandit"]
    rounds = measures.scored_rounds(data.bandit.assign(length=_planned_rounds(data)), arms)
    rounds = with_benchmarks(rounds, arms, discount)
    games = measures.by_game(rounds).join(distance_from_optimal(rounds))
    described = by_group(data.groups, partial(_describe_group, arms=arms), rounds, games)
    described.tables["bandit_by_participant"] = games.reset_index(drop=True)
    labels = [label for label in data.groups if (games["condition"] == label).any()]
    if len(labels) > 1:
        described.tables.update(condition_tests(rounds, comparable(games), labels))
    return described
