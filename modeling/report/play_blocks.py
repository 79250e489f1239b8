"""What the report says alike of every task of free choices."""

from collections.abc import Mapping
from math import isfinite

import pandas as pd

from manyarms.modeling.diagnostics.play import WORDS, regret_basis
from manyarms.modeling.diagnostics.reversals import RUN
from manyarms.modeling.diagnostics.rounds import EDGE_ROUNDS
from manyarms.modeling.diagnostics.statistics import pooled_mean
from manyarms.modeling.report import effect_blocks as effects
from manyarms.modeling.report import game_figures as draw
from manyarms.modeling.report import pattern_blocks as patterns
from manyarms.modeling.report.content import Plot, Section, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.wording import Quantity, listed, share, sized, statistic


def quantities(points: str) -> dict[str, Quantity]:
    return {
        "switch_rate": Quantity(WORDS["switch_rate"], axis="Choices that switched"),
        "hit_rate": Quantity(WORDS["hit_rate"], axis="Choices of the best arm"),
        "regret": Quantity(WORDS["regret"], f"{points} a round", f"Regret ({points} a round)"),
        "win_stay": Quantity(WORDS["win_stay"], axis="Stayed after a win"),
        "lose_shift": Quantity(WORDS["lose_shift"], axis="Switched after a loss"),
        "perseveration": Quantity(WORDS["perseveration"], "rounds", "Perseveration (rounds)"),
        "rounds_to_recover": Quantity(WORDS["rounds_to_recover"], "rounds", "Rounds to recover"),
        "risky_rate": Quantity(WORDS["risky_rate"], axis="Choices of the riskier arm"),
        "mean_rating": Quantity(WORDS["mean_rating"], "scale points", "Mean rating"),
    }


def _course(rounds: pd.DataFrame, column: str) -> str:
    """How a rate went from the start of a game to its end."""
    known = rounds[["round", "length", column]].dropna()
    if known["length"].min() >= 2 * EDGE_ROUNDS:
        names = "the first ten rounds", "the last ten"
        ends = known["round"] <= EDGE_ROUNDS, known["round"] > known["length"] - EDGE_ROUNDS
    else:
        names = f"round {known['round'].min()}", "a game’s last round"
        ends = known["round"] == known["round"].min(), known["round"] == known["length"]
    first, last = (known.loc[end, column].mean() for end in ends)
    if (ends[0] & ends[1]).any() or not isfinite(first + last):
        return ""
    return f": {share(first)} in {names[0]} and {share(last)} in {names[1]}"


def findings(study: Described, task: str, rounds: pd.DataFrame, points: str) -> list[str]:
    """Hits, regret, switching and what the design adds, as clauses that follow "Participants"."""
    arms, clauses = study.data.arms[task], []
    for column in ("hit", "regret", "switch"):
        mean, low, high = pooled_mean(rounds, column).to_numpy().ravel()
        if not isfinite(mean):
            continue
        shown = sized(mean, low, high) if column == "regret" else [*map(share, (mean, low, high))]
        within = f", 95% CI {shown[1]} to {shown[2]}" * isfinite(low)
        if column == "regret":
            best = f"the best arm’s {regret_basis(rounds, arms)}"
            chance = f" (random play: {sized(draw.regret_of_chance(arms, rounds))[0]})"
            clauses.append(f"fell short of {best} by {shown[0]} {points} a round{within}{chance}.")
            continue
        did, chance = "switched arms", ""
        if column == "hit":
            did = "chose the best arm"
            chance = f" (chance is {share(draw.chance_of_a_hit(arms, rounds))})"
        course = _course(rounds, column)
        clauses.append(f"{did} in {shown[0]} of their choices{within}{chance}{course}.")
    return [*clauses, *patterns.findings(rounds, arms)]


def add_learning(
    section: Section, study: Described, task: str, rounds: pd.DataFrame, points: str
) -> None:
    """Define the measures, and draw them over a game and as the design asks."""
    arms, basis = study.data.arms[task], regret_basis(rounds, study.data.arms[task])
    definitions = [
        "A switch is a free choice of another arm than the last one played, so a first round is "
        "neither a switch nor a repeat."
    ]
    drawn = ["Switching"]
    if rounds["hit"].notna().any():
        drawn.append("choices of the best arm")
        definitions.append(
            f"A hit is a free choice of a best arm, going by {arms.best_source}; rounds in which "
            "all arms tie are left out."
        )
    else:
        reason = study.reason(
            f"{task}_hit_rate" if f"{task}_hit_rate" in study.overall else "hit_rate"
        )
        section.findings.append(f"There are no hit rates. {reason}.")
        definitions.append(section.findings[-1])
    if rounds["regret"].notna().any():
        drawn.append("regret")
        definitions.append(f"Regret is the round’s highest {basis} less the chosen arm’s.")
    section.blocks += [
        Text(" ".join(definitions)),
        Plot(
            f"{task}_learning",
            f"{listed(drawn)} over the rounds of a game. Bands are 95% intervals over people. "
            "Where long games are few, or in several curves, each point is a tenth of the game.",
            draw.learning(rounds, arms, study.tables[f"{task}_by_round"], points),
        ),
        *patterns.blocks(task, rounds, arms, points),
    ]
    steps = study.data.settings.get(task, ())
    if len({(r.text, r.lowest, r.highest) for step in steps if (r := step.rating)}) > 1:
        caution = "The steps’ ratings differ in question or scale, and are pooled all the same."
        section.blocks.append(Text(caution, "caution"))
        section.findings.append(caution)


def measure_methods(study: Described, task: str, prefix: str) -> list[str]:
    """Define the measures that the study has. `prefix` is what their names begin with."""
    basis = regret_basis(study.data.rounds[task], study.data.arms[task])
    sentences = {
        "regret": f"Regret was the round’s highest {basis} less the chosen arm’s.",
        "lose_shift": "Win-stay was the share of choices after the higher of the two rewards that "
        "kept to the arm, and lose-shift the share after the lower that left it.",
        "perseveration": "For those on the best arm at a reversal, perseveration was the rounds "
        f"that they kept to it, and the time to recover was the rounds before {RUN} hits in a row.",
        "risky_rate": "A risky choice was one of the arm whose rewards varied most, where the arms "
        "differed in that.",
    }
    return [
        words for name, words in sentences.items() if pd.notna(study.overall.get(prefix + name))
    ]


def _whole_games(study: Described, task: str, section: Section, words: Mapping[str, str]) -> None:
    common = study.tables[f"{task}_by_cell"]["rounds"].iloc[0]
    table = study.table(
        f"{task}_whole_games",
        "The same ANOVAs on whole games. Play changes over a game, so these mix any effect with "
        "that of the games’ lengths, and have no p-value.",
        folded=True,
    )
    section.blocks.append(effects.in_words(table, words))
    sentence = (
        f"Games differed in length, so the tests use the first {common} rounds, which all played."
    )
    switching = study.tables[table.name].query("measure == 'switch_rate'").dropna(subset="value")
    if len(switching):
        sentence += (
            f" On whole games the switch rate gives {statistic(switching.iloc[0])}, which "
            "reflects their lengths too and is no evidence of an effect."
        )
    section.findings.append(sentence)


def add_effects(
    section: Section, study: Described, task: str, named: Mapping[str, Quantity]
) -> None:
    """Conditions and sessions. The findings and the figure have the measures with an `axis`."""
    if f"{task}_condition_tests" not in study.tables:
        return
    cells, factors = effects.drawn_by(study, task)
    known = cells.dropna(axis=1, how="all")
    shown = {name: each for name, each in named.items() if each.axis and name in known}
    common = cells["rounds"].iloc[0]
    section.blocks += [
        Text("Conditions" if study.data.groups else "Sessions", "heading"),
        Plot(
            f"{task}_conditions",
            f"Each participant’s play in the first {common} rounds of a game, with means and 95% "
            "intervals. Lines join a person’s values."
            + " A person’s slope is their jackknife pseudo-value."
            * ("switch" in shown),
            draw.by_cell(cells, shown, factors),
        ),
        *effects.effect_blocks(study, task, named),
    ]
    if f"{task}_whole_games" in study.tables:
        _whole_games(study, task, section, {name: each.words for name, each in named.items()})
    section.findings += effects.effect_findings(study, task, shown)


def add_reliability(section: Section, study: Described, task: str) -> None:
    section.findings += effects.reliability_findings(study, task, WORDS)
    section.blocks += effects.reliability_blocks(study, task, WORDS)
