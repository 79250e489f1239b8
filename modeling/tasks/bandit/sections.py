"""The report on bandit behaviour, and on its distance from optimal play."""

from math import isfinite

import pandas as pd

from manyarms.modeling.diagnostics.effects import CELL
from manyarms.modeling.diagnostics.play import comparable
from manyarms.modeling.diagnostics.rounds import FAST_SECONDS
from manyarms.modeling.diagnostics.statistics import pooled_mean
from manyarms.modeling.report import game_figures
from manyarms.modeling.report import play_blocks as play
from manyarms.modeling.report.content import Plot, Section, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.wording import Quantity, count, share, sized
from manyarms.modeling.tasks.bandit import figures as draw
from manyarms.modeling.tasks.bandit.description import points_of, scored
from manyarms.modeling.tasks.bandit.levels import differ_in_rewards


def _quantities(points: str) -> dict[str, Quantity]:
    return play.quantities(points) | {
        "forgone": Quantity(f"{points} forgone a game", points),
        "forgone_per_round": Quantity(
            "the shortfall from optimal play", f"{points} a round", f"Forgone ({points} a round)"
        ),
        "switch": Quantity(
            "the slope of switching on the last reward (lower if people react more to it)",
            f"log odds a {points[:-1]}",
            f"Slope of switching on the last reward (log odds a {points[:-1]})",
        ),
    }


def behaviour(study: Described) -> Section:
    data, rounds, points = study.data, scored(study.data), points_of(study.data)
    clauses = play.findings(study, "bandit", rounds, points)
    section = Section("Bandit behaviour", findings=[f"Participants {each}" for each in clauses])
    play.add_learning(section, study, "bandit", rounds, points)
    if examples := game_figures.example_people(rounds):
        timed = bool(rounds["rt"].notna().any())
        fitted = " (dots: bands of rewards; lines: logistic regressions)"
        fitted *= rounds["last_reward"].nunique() != 2
        section.blocks += [
            Plot(
                "bandit_reactions",
                f"Switching by the last reward{fitted}{', and response times' * timed}, "
                "with 95% intervals over people."
                + " Conditions differ in level, so a reward is set against its own condition’s."
                * ("level" in rounds),
                draw.reactions(rounds, study.tables["bandit_by_last_reward"], points),
            ),
            Plot(
                "bandit_individuals",
                "Example participants, from little switching to much: the 10th, 50th and 90th "
                "percentiles."
                + " Only their first games are shown."
                * bool(rounds.groupby(CELL).size().min() > max(map(len, examples)))
                + " Shading marks the best arm." * draw.shades_best(rounds, data.arms["bandit"])
                + f" A dotted line marks {FAST_SECONDS} s." * timed,
                draw.individuals(examples, data.arms["bandit"]),
            ),
        ]
    measures = study.measures(
        "bandit_diagnostics", "Bandit diagnostics.", "switch_rate", "total_switches_correlation"
    )
    section.blocks += [
        measures,
        study.table("bandit_by_round", "Bandit play by round.", folded=True),
    ]
    play.add_effects(section, study, "bandit", _quantities(points))
    if "bandit_condition_tests" in study.tables and differ_in_rewards(data):
        caution = (
            "The games that are compared have different rewards by design. So these measures can "
            "differ though people follow the same rule in each; a model’s parameters need not."
        )
        section.findings.append(caution)
        section.blocks.append(Text(caution, "caution"))
    if (logit := study.tables.get("bandit_condition_logit")) is not None and logit[
        "p"
    ].notna().any():
        caption = (
            "Logit of switching on last reward × condition, on the same rounds, with jackknife "
            "errors over people and no correction. The first condition is the reference."
        )
        section.blocks.append(study.table("bandit_condition_logit", caption, folded=True))
    play.add_reliability(section, study, "bandit")
    return section


def _shortfall(games: pd.DataFrame, points: str) -> str:
    unequal = games["rounds"].nunique() > 1 and all(games["optimal_total_finite"].notna())
    rule, unit, forgone = (
        ("_finite", "round", "forgone_per_round") if unequal else ("", "game", "forgone")
    )
    totals = games[["total", f"optimal_total{rule}", "random_total"]]
    earned, optimal, chance = totals.div(games["rounds"] if unequal else 1, axis=0).mean()
    shown = sized(earned, optimal, chance)
    sentence = (
        f"Participants earned {shown[0]} {points} a {unit}, where optimal play"
        f"{' for the game’s length' * unequal} earns {shown[1]} and random play {shown[2]}."
    )
    if chance < min(earned, optimal):
        gain = (earned - chance) / (optimal - chance)
        sentence += f" That is {share(gain)} of the way from random to optimal."
    for column, quantity in (
        (forgone, Quantity("They forwent", f"{points} a {unit}")),
        (
            f"excess_exploration{rule}",
            Quantity("Their share of choices of the worse arms, less optimal play’s, was"),
        ),
    ):
        mean, low, high = pooled_mean(games, column).iloc[0]
        if isfinite(low):
            sentence += f" {quantity.words} {quantity.change(mean, low, high)}."
    return sentence


def distance_from_optimal(study: Described) -> Section:
    section, points = Section("Distance from optimal"), points_of(study.data)
    every = comparable(study.tables["bandit_by_participant"])
    games = every.dropna(subset="optimal_total")
    measures = study.measures(
        "bandit_distance",
        "Benchmarks and distance from optimal, as means over games.",
        "optimal_total",
        "excess_exploration_finite",
    )
    if games.empty:
        section.blocks.append(Text(f"{study.reason('optimal_total')}."))
        advice = Text("To get them, import every arm’s reward in every round with the choices.")
        section.blocks.append(measures if len(measures.frame) else advice)
        return section
    section.findings.append(_shortfall(games, points))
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
    cost = " B: each game’s shortfall, by how much more often it chose the worse arms."
    section.blocks += [
        study.table(
            "bandit_benchmarks",
            f"Total {points} under each policy. Gain is the improvement over random play, as a "
            "fraction of it; efficiency is that improvement as a fraction of the benchmark’s.",
            folded=len(study.data.groups) > 1,
        ),
        Plot(
            "bandit_earnings",
            "A: earnings against the benchmarks (line: range; box: quartiles; dot: mean)."
            + cost * bool(games["excess_exploration"].notna().any()),
            draw.earnings(games, points),
        ),
    ]
    arms = study.data.arms["bandit"]
    if len(shared := games[games["set"].isin(list(arms.sets))]):
        longest = shared.loc[shared["rounds"].idxmax()]
        rewards = arms.sets[longest["set"]][: longest["rounds"]]
        section.blocks.append(
            Plot(
                "bandit_optimal_path",
                f"The optimal path through stimulus set “{longest['set']}”. The index is the "
                "posterior mean plus the value of exploring; markers show the arm played.",
                draw.optimal_path(arms, rewards, study.discount, points),
            )
        )
    section.blocks.append(measures)
    return section
