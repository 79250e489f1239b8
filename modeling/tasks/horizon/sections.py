"""The report on the Horizon task."""

import pandas as pd

from manyarms.modeling.report.content import Plot, Section, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.style import everyone
from manyarms.modeling.report.wording import (
    SIGNIFICANCE,
    condition_findings,
    number,
    share,
    statistic,
)
from manyarms.modeling.tasks.horizon import figures as draw
from manyarms.modeling.tasks.horizon.measures import UNEQUAL, later_horizon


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
                (before, after), test = pair(fitted), first.loc[key]
                findings.append(
                    f"{topic} exploration: from horizon {short} to {long}, {called} "
                    f"{_verdict(test, test['value'])} ({number(before)} to {number(after)} points; "
                    f"{statistic(test)}). The {choice} was chosen in {share(pair(free)[0])} and "
                    f"{share(pair(free)[1])} of first free choices."
                )
    if (key := ("later_noise", "[2 2] − [4 4]")) in first.index:
        test = first.loc[key]
        findings.append(
            f"Within the longer games, decision noise {_verdict(test, -test['value'])} from the "
            f"first free choice to the fifth ({statistic(test)})."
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
    section.blocks += [
        Text(
            "Four forced plays show one option once and the other three times, [1 3], or each "
            "twice, [2 2]. A longer horizon makes exploring worth more. Directed exploration is a "
            "rise in the bonus for the less known option; random exploration is a rise in noise."
        ),
        Plot(
            "horizon_learning",
            "A: accuracy by free choice. B: the correlation between the difference in observed "
            "means and the difference in plays. Bars are standard errors across participants.",
            draw.learning(everyone(tables["horizon_learning"])),
        ),
        Plot(
            "horizon_first_choice",
            "The first free choice. A–B: choices (dots; the outer ones include larger leads) and "
            "the mean of the fitted curves. C–E: mean estimates with standard errors; stars are "
            "the optimal bonus, and optimal noise is zero. Scatter plots have a dot a participant.",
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
                "before which both options had been played equally often.",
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
        study.table(
            "horizon_tests",
            "Paired t-tests and repeated-measures ANOVAs.",
            folded=bool(study.data.groups),
        ),
        study.table("horizon_fits", "Every cell’s fit, in points.", folded=True),
    ]
    if len(tests := tables.get("horizon_condition_tests", pd.DataFrame())):
        names = {"bonus": "the bonus", "noise_22": "noise in [2 2]"}
        rises = {
            measure: f"the effect of horizon on {called}"
            for measure in tests["measure"]
            for name, called in names.items()
            if measure.startswith(name)
        }
        section.findings += condition_findings(tests, rises)
        section.blocks += [
            Text("Conditions", "heading"),
            Plot(
                "horizon_conditions",
                "Mean estimates by condition, with standard errors.",
                draw.by_condition(tables["horizon_fits"]),
            ),
            study.table(
                "horizon_condition_tests",
                "ANOVAs of condition on each measure’s change with horizon. The p-values are not "
                "corrected for multiple tests.",
            ),
        ]
    return section
