"""The report on bandit behaviour, and on its distance from optimal play."""

from math import isfinite

import pandas as pd

from manyarms.modeling.diagnostics.rounds import EDGE_ROUNDS, FAST_SECONDS
from manyarms.modeling.report import game_figures
from manyarms.modeling.report.content import Plot, Section, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.wording import condition_findings, count, number, share
from manyarms.modeling.tasks.bandit import figures as draw
from manyarms.modeling.tasks.bandit.description import comparable

_TESTED = {
    "switch_rate": "switching",
    "hit_rate": "choices of the best arm",
    "forgone_per_round": "clicks forgone a round",
    "switch": "the effect of the last reward on switching",
}


def _findings(study: Described) -> list[str]:
    value, games = study.overall, study.tables["bandit_by_participant"]
    long_enough = games["rounds"].max() >= 2 * EDGE_ROUNDS
    findings = []
    chance = game_figures.chance_of_a_hit(study.data.arms["bandit"], study.data.bandit)
    for name, did, reference in (
        ("hit_rate", "chose the best arm in", f" (chance is {share(chance)})"),
        ("switch_rate", "switched arms in", ""),
    ):
        first, last = value[f"{name}_first_ten"], value[f"{name}_last_ten"]
        course = f": {share(first)} in the first ten rounds and {share(last)} in the last ten"
        if isfinite(value[name]):
            findings.append(
                f"Participants {did} {share(value[name])} of their choices{reference}"
                f"{course if long_enough and isfinite(first + last) else ''}."
            )
    return findings


def behaviour(study: Described) -> Section:
    tables, data = study.tables, study.data
    games = tables["bandit_by_participant"]
    labels = [label for label in data.groups if (games["condition"] == label).any()]
    section = Section("Bandit behaviour", findings=_findings(study))
    section.blocks += [
        Text(
            "A switch is a choice of another arm than the last one chosen, so a first round is "
            "neither a switch nor a repeat. A hit is a choice of the arm with the highest mean."
        ),
        Plot(
            "bandit_learning",
            "Switching and choices of the best arm, "
            + ("in each tenth of the game." if len(labels) > 1 else "round by round."),
            game_figures.learning(tables["bandit_by_round"], data.arms["bandit"], data.bandit),
        ),
    ]
    if len(examples := game_figures.examples(games)):
        section.blocks += [
            Plot(
                "bandit_reactions",
                "Switching by the size of the last reward (dots: bands of rewards; lines: logistic "
                "regressions), and response times where they were recorded.",
                draw.reactions(tables["bandit_by_last_reward"], tables["bandit_by_round"]),
            ),
            Plot(
                "bandit_individuals",
                "Example games, from little switching to much: the 10th, 50th and 90th percentiles."
                f" A dotted line marks {FAST_SECONDS} s.",
                draw.individuals(data, examples),
            ),
        ]
    section.blocks += [
        study.measures(
            "bandit_diagnostics", "Bandit diagnostics.", "switch_rate", "total_switches_correlation"
        ),
        study.table("bandit_by_round", "Bandit play by round.", folded=True),
    ]
    if (tests := tables.get("bandit_condition_tests")) is not None:
        section.findings += condition_findings(tests, _TESTED)
        section.blocks += [
            Text("Conditions", "heading"),
            Plot(
                "bandit_conditions",
                "Each participant’s play by condition, with means and standard errors. Forgone "
                "clicks are measured against the finite-horizon index, which suits any length.",
                draw.by_condition(comparable(games), labels),
            ),
            study.table(
                "bandit_condition_tests",
                "Effects of condition: ANOVAs on each participant’s measures, and a Wald test of "
                "the logit’s interaction. The p-values are not corrected for multiple tests.",
            ),
            study.table(
                "bandit_condition_logit",
                "Logit of switching on last reward × condition, with errors clustered by "
                f"participant. The reference is condition {labels[0]}.",
            ),
        ]
    return section


def _shortfall(games: pd.DataFrame) -> str:
    unequal = games["rounds"].nunique() > 1 and games["optimal_total_finite"].notna().all()
    rule, unit, decimals = ("_finite", "round", 1) if unequal else ("", "game", 0)
    totals = games[["total", f"optimal_total{rule}", "random_total"]]
    earned, optimal, chance = totals.div(games["rounds"] if unequal else 1, axis=0).mean()
    excess = games[f"excess_exploration{rule}"].mean()
    sentence = (
        f"Participants earned {number(earned, decimals)} clicks a {unit}, where optimal play"
        f"{' for the game’s length' if unequal else ''} earns {number(optimal, decimals)} and "
        f"random play {number(chance, decimals)}"
    )
    if chance < min(earned, optimal):
        gain = (earned - chance) / (optimal - chance)
        sentence += f". That is {share(gain)} of the way from random to optimal"
    if not isfinite(excess):
        return f"{sentence}."
    return (
        f"{sentence}. They chose the worse arms {number(100 * abs(excess), 1)} percentage points "
        f"{'more' if excess >= 0 else 'less'} often than optimal play does."
    )


def distance_from_optimal(study: Described) -> Section:
    section = Section("Distance from optimal")
    every = comparable(study.tables["bandit_by_participant"])
    games = every.dropna(subset="optimal_total")
    if games.empty:
        section.blocks.append(
            Text(
                "Optimal play needs the reward of every arm in every round, and this study has no "
                "such table for its games. Import the file of draws together with the choices."
            )
        )
        return section
    section.findings.append(_shortfall(games))
    section.blocks.append(
        Text(
            "Each benchmark plays the same reward table as the participant, for the same rounds. "
            f"“Optimal” is the exact Gittins index at a discount of {study.discount:g}. That "
            "index assumes an endless game and over-explores a short one, so games of different "
            "lengths are compared on the finite-horizon index."
        )
    )
    if len(games) < len(every):
        missing = count(len(every) - len(games), "game")
        section.blocks.append(Text(f"Left out for want of a reward table: {missing}.", "caution"))
    longest = games.loc[games["rounds"].idxmax()]
    rewards = study.data.arms["bandit"].sets[longest["set"]][: longest["rounds"]]
    section.blocks += [
        study.table(
            "bandit_benchmarks",
            "Total clicks under each policy. Gain is the improvement over random play, as a "
            "fraction of it; efficiency is that improvement as a fraction of the benchmark’s.",
            folded=len(study.data.groups) > 1,
        ),
        Plot(
            "bandit_earnings",
            "A: earnings against the benchmarks (line: range; box: quartiles; dot: mean). B: each "
            "game’s shortfall from optimal play, by how much more often it chose the worse arms.",
            draw.earnings(games),
        ),
        Plot(
            "bandit_optimal_path",
            f"The optimal path through stimulus set “{longest['set']}”. The index is the posterior "
            "mean plus the value of exploring; markers show the arm played.",
            draw.optimal_path(study.data.arms["bandit"], rewards, study.discount),
        ),
        study.measures(
            "bandit_distance",
            "Benchmarks and distance from optimal, as means over games.",
            "optimal_total",
            "excess_exploration_finite",
        ),
    ]
    return section
