"""The report on the Horizon task."""

import re

import pandas as pd

from manyarms.modeling.diagnostics.statistics import SIGNIFICANCE
from manyarms.modeling.report import effect_blocks as effects
from manyarms.modeling.report.content import Plot, Section, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.pattern_blocks import rating_finding
from manyarms.modeling.report.style import everyone
from manyarms.modeling.report.wording import Quantity, share, sized, statistic
from manyarms.modeling.tasks.horizon import figures as draw
from manyarms.modeling.tasks.horizon.choices import better_source
from manyarms.modeling.tasks.horizon.description import reliability_names
from manyarms.modeling.tasks.horizon.measures import UNEQUAL, WORDS, later_horizon

_QUANTITIES = {
    "p_high_info": Quantity(WORDS["p_high_info"], axis="Chose the less known option"),
    "p_low_mean": Quantity(WORDS["p_low_mean"], axis="Chose the lower mean"),
    "bonus": Quantity(WORDS["bonus"], "points", "Information bonus (points)"),
    "noise_13": Quantity(WORDS["noise_13"], "points", "Noise in [1 3] (points)"),
    "noise_22": Quantity(WORDS["noise_22"], "points", "Noise in [2 2] (points)"),
}
_OTHER_TESTED = {
    "noise": "decision noise",
    "later_noise": "decision noise at later choices",
    "observed_difference": "the difference in observed means",
}


def _size(test: pd.Series, measure: str) -> str:
    return _QUANTITIES[measure].change(*test[["estimate", "low", "high"]])


def _verdict(test: pd.Series, rise: float) -> str:
    if test["p"] >= SIGNIFICANCE:
        return "did not change detectably"
    return "rose" if rise > 0 else "fell"


def _findings(study: Described, horizons: list[int]) -> list[str]:
    value = study.overall
    tests = everyone(study.tables["horizon_tests"]).dropna(subset="p")
    first = tests.drop_duplicates(["measure", "effect"]).set_index(["measure", "effect"])
    findings = []
    if len(horizons) > 1:
        short, long = horizons[:2]

        def pair(name: str) -> tuple[float, float]:
            return value[f"{name}_h{short}"], value[f"{name}_h{long}"]

        for topic, fitted, called, free, choice in (
            ("Directed", "bonus", "the information bonus", "p_high_info", "less known option"),
            ("Random", "noise_22", "decision noise in [2 2]", "p_low_mean", "lower mean"),
        ):
            if (key := (fitted, f"horizon {long} − {short}")) in first.index:
                before, after = (sized(level)[0] for level in pair(fitted))
                test = first.loc[key]
                findings.append(
                    f"{topic} exploration: from horizon {short} to {long}, {called} "
                    f"{_verdict(test, test['value'])} ({before} to {after} points; "
                    f"{statistic(test)}), a change of {_size(test, fitted)}."
                )
                if (key := (free, key[1])) in first.index:
                    findings[-1] += (
                        f" The {choice} was chosen in {share(pair(free)[0])} and then "
                        f"{share(pair(free)[1])} of first free choices, a change of "
                        f"{_size(first.loc[key], free)}."
                    )
    if (key := ("later_noise", "[2 2] − [4 4]")) in first.index:
        test = first.loc[key]
        findings.append(
            f"Within the longer games, decision noise {_verdict(test, -test['value'])} from the "
            f"first free choice to the fifth ({statistic(test)}); first less fifth was "
            f"{_size(test, 'noise_22')}."
        )
    return findings


def horizon_task(study: Described) -> Section:
    section, tables = Section("Horizon task"), study.tables
    fits, curves = everyone(tables["horizon_fits"]), everyone(tables["horizon_choice_curves"])
    if fits.empty:
        note = (
            "No Horizon participant has both free choices and a pass on the exclusion test, so "
            "there is nothing to analyse. Add --no-exclusion to keep everyone."
        )
        return Section(section.title, [Text(note, "caution")], [note])
    horizons = sorted(fits["horizon"].unique().tolist())
    optimal = {horizon: study.overall[f"optimal_bonus_h{horizon}"] for horizon in horizons}
    section.findings += _findings(study, horizons)
    if pd.notna(study.overall.get("horizon_mean_rating")):
        included = study.data.only(fits["participant"]).horizon
        section.findings.append(f"In the Horizon task, participants {rating_finding(included)}")
    source = better_source(study.data.horizon)
    accuracy = f"accuracy, going by {source}, and " * bool(source)
    section.blocks += [
        Text(
            "Four forced plays show one option once and the other three times, [1 3], or each "
            "twice, [2 2]. A longer horizon makes exploring worth more. Directed exploration is a "
            "rise in the bonus for the less known option; random exploration is a rise in noise."
        ),
        Plot(
            "horizon_learning",
            f"By free choice: {accuracy}the correlation between the difference in observed "
            "means and the difference in plays. Bars are standard errors across participants.",
            draw.learning(everyone(tables["horizon_learning"])),
        ),
        Plot(
            "horizon_first_choice",
            "The first free choice. A–B: choices (dots; the outer ones include larger leads) and "
            "the mean of the fitted curves, with standard errors. C–E: each participant’s "
            "estimates, joined, with means and 95% intervals; stars are the optimal bonus, and "
            "optimal noise is zero. Scatter plots have a dot a participant.",
            draw.first_choice(curves, fits, optimal),
        ),
    ]
    later_curves, later_fits = (
        table[
            (table["horizon"] == later_horizon(fits["horizon"])) & (table["information"] != UNEQUAL)
        ]
        for table in (curves, fits)
    )
    if later_fits["information"].nunique() > 1:
        section.blocks.append(
            Plot(
                "horizon_later_choices",
                f"Noise within horizon {later_fits['horizon'].iloc[0]} games, at the free choices "
                "before which both options had been played equally often. A has standard "
                "errors, and B 95% intervals.",
                draw.later_choices(later_curves, later_fits),
            )
        )
    if (odd := fits.loc[fits["status"] != "ok", "status"].value_counts()).any():
        kinds = ", ".join(f"{status}: {cells}" for status, cells in odd.items())
        section.blocks.append(
            Text(
                f"{odd.sum()} of the {len(fits)} cells are not ordinary fits ({kinds}). In a "
                "separated cell a threshold accounts for every choice, so its noise is near zero; "
                "it is kept, as in the paper. Any other such cell has no estimate."
            )
        )
    section.blocks += [
        study.measures("horizon_measures", "Horizon task measures.", "included", "unfitted_cells"),
        effects.in_words(
            study.table(
                "horizon_tests",
                "The paper’s paired t-tests and repeated-measures ANOVAs, uncorrected as there.",
                folded=bool(study.data.groups),
            ),
            WORDS | _OTHER_TESTED,
        ),
        study.table("horizon_fits", "Every cell’s fit, in points.", folded=True),
    ]
    if "horizon_condition_tests" in tables:
        cells, factors = effects.drawn_by(study, "horizon")
        section.findings += effects.effect_findings(study, "horizon", _QUANTITIES)
        section.blocks += [
            Text("Conditions" if study.data.groups else "Sessions", "heading"),
            Plot(
                "horizon_conditions",
                "Each participant’s first free choices, with means and 95% intervals. Lines join "
                "a person’s values.",
                draw.by_cell(cells, _QUANTITIES, factors),
            ),
            *effects.effect_blocks(study, "horizon", _QUANTITIES),
        ]
    names = reliability_names(horizons)
    headline = {name: names[name] for name in names if re.fullmatch("p_.*_change", name)}
    section.findings += effects.reliability_findings(study, "horizon", headline)
    section.blocks += effects.reliability_blocks(study, "horizon", names)
    return section
