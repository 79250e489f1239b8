"""All that `describe` says about the bandit."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import GAME, Arms, Dataset
from manyarms.modeling.diagnostics import rounds as measures
from manyarms.modeling.diagnostics.description import Description, Measure, by_group
from manyarms.modeling.diagnostics.effects import has_effects
from manyarms.modeling.diagnostics.patterns import describe_patterns, with_patterns
from manyarms.modeling.diagnostics.play import (
    across_sessions,
    comparable,
    hits_and_regret,
    why_no_hits,
)
from manyarms.modeling.diagnostics.rounds import EDGE_ROUNDS, FAST_SECONDS
from manyarms.modeling.diagnostics.statistics import correlation
from manyarms.modeling.tasks.bandit.benchmarks import (
    benchmark_table,
    distance_from_optimal,
    with_benchmarks,
)
from manyarms.modeling.tasks.bandit.conditions import condition_tests
from manyarms.modeling.tasks.bandit.levels import MIXED, mixes_levels, with_levels
from manyarms.tasks.gittins import MAX_FINITE_ROUNDS


def points_of(data: Dataset) -> str:
    """What the bandit's rewards are called: clicks only where the arms were banners."""
    if data.protocol and not data.protocol.imported:
        design = data.protocol.shared("bandit")
        return "points" if design and design.story != "banners" else "clicks"
    return "clicks" if data.arms["bandit"].published else "points"


def _over_a_game(whole: Measure, rounds: pd.DataFrame, column: str) -> list[Measure]:
    """The measure, and the same at each end of a game. Short games also have their halves."""
    place, length = rounds["round"], rounds["length"]
    opening = "rounds 2 to 10" if column == "switch" else "the first ten rounds"
    parts = [
        ("first_ten", opening, place <= EDGE_ROUNDS),
        ("last_ten", "the last ten rounds", place > length - EDGE_ROUNDS),
    ]
    if length.min() < 2 * EDGE_ROUNDS:
        parts += [
            ("first_half", "a game’s first half", place <= length / 2),
            ("second_half", "its second half", place > length / 2),
        ]
    found = [whole]
    for name, words, kept in parts:
        part = replace(whole, measure=f"{whole.measure}_{name}", meaning=f"… in {words}")
        if name.endswith("ten") and length.max() <= EDGE_ROUNDS:
            found.append(replace(part, value=np.nan, reason="Ten rounds are the whole game"))
        else:
            found.append(replace(part, value=rounds[column][kept].mean()))
    return found


def _play(rounds: pd.DataFrame, logits: dict[str, np.ndarray], arms: Arms) -> list[Measure]:
    hit_rate, regret = hits_and_regret(rounds, arms)
    rounds = rounds[["round", "length", "switch", "hit", "regret", "rt", "last_reward"]]
    fast = rounds[rounds["rt"] < FAST_SECONDS]
    fast_rate = (rounds["rt"].dropna() < FAST_SECONDS).mean()
    timed = partial(Measure, reason="" if rounds["rt"].notna().any() else "No response times")
    switch_rate = Measure(
        "switch_rate", rounds["switch"].mean(), "Share of choices that changed arm"
    )
    return [
        *_over_a_game(switch_rate, rounds, "switch"),
        *_over_a_game(hit_rate, rounds, "hit"),
        regret,
        *(
            Measure(
                f"switch_logit_{half}_half",
                slope,
                f"Logit of switching on the last reward, {half} half",
            )
            for half, (_, slope) in logits.items()
        ),
        *_over_a_game(timed("mean_rt", rounds["rt"].mean(), "Seconds a round"), rounds, "rt"),
        timed("fast_rate", fast_rate, f"Share of choices under {FAST_SECONDS} s"),
        # The paper's figure: a fast first round counts among them, and is not a repeat.
        timed("fast_repeat_rate", (fast["switch"] == 0).mean(), "… share of those that repeat"),
        timed(
            "rt_last_reward_spearman",
            correlation(rounds["rt"], rounds["last_reward"], ranks=True),
            "Spearman correlation of time and last reward",
        ),
    ]


def _benchmarks(games: pd.DataFrame, points: str, no_hits: str) -> list[Measure]:
    """Each is null for the first thing that it lacks."""
    no_table = no_index = ""
    if games["random_total"].isna().all():
        no_table = "No benchmarks: the games’ reward tables are unknown"
    elif games["optimal_total"].isna().all():
        no_index = "No Gittins index: it is computed only for stimulus sets that participants share"
    if games["hit_rate"].notna().any():
        no_hits = "No best arm is known beyond those that people chose"
    exact = no_table or no_index
    finite = exact
    if not exact and games["optimal_total_finite"].isna().all():
        finite = f"No finite-horizon index: the games have over {MAX_FINITE_ROUNDS:,} rounds"
    forgone = f"{points.capitalize()} forgone"
    listed = [
        ("optimal_total", "Optimal total (exact Gittins)", exact),
        ("optimal_total_approximate", "Total with the approximate Gittins index", exact),
        ("optimal_total_finite", "Total with the finite-horizon index", finite),
        ("perfect_total", "Total of always playing the best arm", no_table or no_hits),
        ("random_total", "Expected total of random play", no_table),
        ("forgone", f"{forgone} against optimal play", exact),
        ("forgone_per_round", f"{forgone} a round (finite-horizon index)", finite),
        ("excess_exploration", "Share of other arms, beyond optimal play's", exact or no_hits),
        ("excess_exploration_finite", "… beyond the finite-horizon index's", finite or no_hits),
    ]
    return [Measure(name, games[name].mean(), words, reason=why) for name, words, why in listed]


def _describe_group(
    rounds: pd.DataFrame, games: pd.DataFrame, *, arms: Arms, points: str
) -> Description:
    whole, no_hits = comparable(games), why_no_hits(rounds, arms)
    narrow = games.loc[games["arms_tried"] < arms.count, "participant"].nunique()
    level = rounds.groupby("game_id")["level"].first() if "level" in rounds else 0
    link = correlation(
        (whole["total"] / whole["rounds"] - level)[whole.index], whole["switch_rate"]
    )
    patterns = describe_patterns("bandit", rounds)
    logits = {half: measures.reward_logit(rows) for half, rows in measures.halves(rounds).items()}
    summary = [
        Measure("games", len(games), "Bandit games"),
        Measure("unfinished_games", (~games["finished"]).sum(), "… of which unfinished"),
        Measure("missed_rounds", games["missed"].sum(), "Rounds without a choice"),
        *_play(rounds, logits, arms),
        *patterns.measures,
        Measure("never_tried_every_arm", narrow, "People who left an arm untried in a game"),
        Measure("mean_total", whole["total"].mean(), f"Total {points} a game"),
        Measure("sd_total", whole["total"].std(), "… its standard deviation"),
        Measure("total_switches_correlation", link, "Correlation of earnings and switching"),
        *_benchmarks(whole, points, no_hits),
    ]
    if mixes_levels(rounds):
        totals = [m for m in summary if "_total" in m.measure and not np.isnan(m.value)]
        summary = [replace(m, value=np.nan, reason=MIXED) if m in totals else m for m in summary]
    tables = {
        "bandit_by_round": measures.by_round(rounds),
        "bandit_by_last_reward": measures.by_last_reward(rounds, logits),
        "bandit_benchmarks": benchmark_table(whole),
    }
    return Description(summary, tables | patterns.tables) | across_sessions("bandit", rounds)


def _planned_rounds(data: Dataset) -> np.ndarray:
    """Each row's game's length by the protocol; without one, a game is as long as it was played."""
    games, steps = (
        data.bandit.groupby(GAME, sort=False),
        dict(data.settings.get("bandit", {}).items()),
    )
    last, assigned = games["round"].max(), data.participants["condition"].to_dict()
    planned = [
        step.rounds_for(assigned[code]) if (step := steps.get((code, game))) else 0
        for code, _, game in last.index
    ]
    return np.maximum(planned, last.to_numpy())[games.ngroup()]


def scored(data: Dataset) -> pd.DataFrame:
    arms = data.arms["bandit"]
    rounds = measures.scored_rounds(data.bandit.assign(length=_planned_rounds(data)), arms)
    return with_levels(with_patterns(rounds, arms), arms)


def _benchmarked(rounds: pd.DataFrame, *, arms: Arms, discount: float) -> pd.DataFrame:
    rounds = with_benchmarks(rounds, arms, discount)
    unknown = np.isnan(arms.best_in(rounds))
    partly = (unknown.any(axis=-1) & ~unknown.all(axis=-1)).any()
    if partly or (unknown.all() and np.isnan(arms.regret_base(rounds)).all()):
        needing = ["perfect_total", *rounds.filter(like="optimal_hit")]
        return rounds.assign(**dict.fromkeys(needing, np.nan))
    return rounds


def describe_bandit(data: Dataset, *, discount: float) -> Description:
    arms = data.arms["bandit"]
    benchmarked = partial(_benchmarked, arms=arms, discount=discount)
    rounds = benchmarked(scored(data))
    games = measures.by_game(rounds).join(distance_from_optimal(rounds))
    describe_group = partial(_describe_group, arms=arms, points=points_of(data))
    described = by_group(data.groups, describe_group, rounds, games)
    described.tables["bandit_by_participant"] = games.reset_index(drop=True)
    if has_effects(games):
        described.tables.update(condition_tests(rounds, data.order, benchmarked, data.levels))
    return described
