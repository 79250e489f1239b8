"""The report on what `recover` and `power` saved. Both rest on simulations, not on the data."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.fitting.saved import saved_results
from manyarms.modeling.report import style
from manyarms.modeling.report.content import Block, Plot, Section, Table, Text
from manyarms.modeling.report.model_methods import hierarchy
from manyarms.modeling.report.style import INK, colour, counted, marked, panels, percent
from manyarms.modeling.report.vocabulary import (
    VARIATION,
    Vocabulary,
    equations,
    task_in,
    trait_words,
)
from manyarms.modeling.report.wording import count, listed, share
from manyarms.modeling.results import Results
from manyarms.modeling.tasks.registry import analysis_of

_USUAL_POWER = 0.8
_SOURCES = {
    "published": "published estimates where there are any, and otherwise defaults",
    "stated": "the values that we stated, and otherwise published estimates or defaults",
    "a file": "a file, and otherwise published estimates or defaults",
}


def _unit(found: Results) -> str:
    return analysis_of(task_in(found.summary)).length_unit


def _wilson(shares: pd.Series, studies: int | pd.Series) -> tuple[pd.Series, pd.Series]:
    """The 95% interval for a share of simulated studies, which has some width even at 100%."""
    from statsmodels.stats.proportion import proportion_confint

    return proportion_confint(shares * studies, studies, method="wilson")


def _named_rows(axes: Axes, rows: pd.DataFrame) -> None:
    axes.set_yticks(rows.index, rows.get("parameter", rows["name"]))
    axes.set_ylim(len(rows) - 0.5, -0.5)


def _recovery_figure(parameters: pd.DataFrame, individuals: pd.DataFrame, studies: int) -> Figure:
    # A natural parameter would repeat its row on the sampled scale.
    numeric = (parameters["kind"] == "trait") & ~parameters["name"].str.contains("=")
    rows = parameters[~numeric & (parameters["kind"] != "natural")].reset_index(drop=True)
    figure = style.blank(1.5 + 0.18 * (len(rows) + len(individuals)))
    coverage, people = figure.subplots(2, height_ratios=[len(rows), len(individuals)])
    coverage.hlines(rows.index, *_wilson(rows["coverage"], studies), color=colour(0))
    coverage.plot(rows["coverage"], rows.index, ls="", clip_on=False, **marked(0))
    coverage.set_xlim(right=1)
    coverage.axvline(0.95, color=INK, lw=0.7, ls=":")
    coverage.set(title="A  The population", xlabel="Intervals that held the truth")
    coverage.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _named_rows(coverage, rows)
    people.barh(individuals.index, individuals["correlation"], 0.6, color=colour(0))
    people.set(title="B  Each person", xlabel="Correlation with the truth (r)")
    people.set_xlim(right=1)
    _named_rows(people, individuals)
    return figure


def _power_figure(table: pd.DataFrame, unit: str) -> Figure:
    figure, (axes,) = panels(1, 2.8)
    for place, (length, rows) in enumerate(table.groupby("length")):
        label = f"{length} {unit}"
        curve = rows.rename(columns={"power": "mean"})
        style.band(axes, rows["participants"], curve, label=label, **marked(place))
        axes.vlines(rows["participants"], rows["low"], rows["high"], color=colour(place), lw=0.8)
    axes.axhline(_USUAL_POWER, color=INK, lw=0.7, ls=":")
    counted(axes, "Participants")
    axes.set_xticks(table["participants"].unique())
    percent(axes, "Studies that detect the effect")
    style.legend_below(figure, axes)
    return figure


def _population(found: Results, name: str, section: Section) -> list[Block]:
    """Say in the methods who was simulated, and give every value in a table."""
    if (assumed := found.tables.get("population")) is None:
        return []
    words, source = Vocabulary(found.summary), found.summary["values"]
    kinds = assumed["name"].str.partition(":")[0]
    slopes = assumed[assumed["name"].str.contains("~")]

    def values(rows: pd.DataFrame) -> str:
        pairs = rows[["name", "value"]].to_numpy()
        return listed(
            (f"{words.label(x)} = {value:.3g}".replace("-", "−") for x, value in pairs), 99
        )

    def spread(kind: str) -> str:
        low, high = (f"{x:.2g}" for x in assumed.loc[kinds == kind, "value"].agg(["min", "max"]))
        return f"an {VARIATION[kind]} of {low if low == high else f'{low} to {high}'}"

    typical = values(assumed[assumed["name"].isin(words.words["natural"])])
    spreads = listed(spread(kind) for kind in ("tau", "tau_within") if kind in set(kinds))
    text = (
        f"For {name}, participants were simulated from the {words.model} model, with values from "
        f"{_SOURCES.get(source, source)}. {f'The typical one had {typical}. ' * bool(typical)}"
        f"Effects had {spreads}, on their sampled scales. "
    )
    if len(slopes):
        present = (slopes["value"] != 0).sum()
        text += f"Predictors had {count(present, 'effect')} other than 0, of {len(slopes)}. "
    section.methods.append(f"{text}The table {name}_population has every value.")
    caption = f"The population assumed for {name}. A predictor’s effect is for one unit of it."
    return [Table(f"{name}_population", caption, words.worded(assumed), folded=True)]


def _recovery(found: Results, section: Section) -> list[Block]:
    summary, tables, words = found.summary, found.tables, Vocabulary(found.summary)
    parameters, individuals = (words.worded(tables[x]) for x in ("parameters", "individuals"))
    truth = "drawn from the prior" if summary["from_prior"] else "fixed"
    design = (
        f" Each study had {count(summary['participants'], 'participant')} and {summary['length']} "
        f"{_unit(found)}; true values were {truth} (seed {summary['seed']})."
    )
    section.methods.append(
        f"Recovery of the {words.model} model was checked by refitting it to "
        f"{summary['studies']:,} simulated studies.{design}"
    )
    section.findings.append(
        f"In {summary['studies']:,} simulated studies, the {words.model} model’s 95% intervals "
        f"held the true value {share(parameters['coverage'].mean())} of the time; "
        f"{count(summary['unconverged'], 'fit')} did not converge."
    )
    blocks: list[Block] = [
        Text("Recovery", "heading"),
        Text(summary["verdict"] + design, "caution" if summary["unconverged"] else "paragraph"),
        Plot(
            "recovery",
            "A: how often each parameter’s 95% interval held its true value, with 95% Wilson "
            "intervals; dotted: 95%. Effects of numeric traits are in the table. B: how closely "
            "people’s own estimates followed their true effects within a study.",
            _recovery_figure(parameters, individuals, summary["studies"]),
        ),
        Table("recovery", "Every population parameter.", parameters, folded=True),
        Table(
            "recovery_individuals",
            "Recovery of individual effects.",
            individuals,
        ),
        *_population(found, "recovery", section),
    ]
    if "states" in tables:
        caption = "For each true strategy, the share of rounds assigned to each."
        blocks.append(Table("recovery_states", caption, tables["states"]))
    if "confusion" in tables:
        matrix = tables["confusion"].pivot_table("share", "simulated", "fitted", sort=False)
        caption = "For each simulated model, the share of studies that each model predicted best."
        blocks.append(Table("recovery_confusion", caption, matrix.reset_index(), crossed=True))
    return blocks


def _detecting(summary: dict[str, Any], words: Vocabulary) -> str:
    """What was to be detected, and how. Only the verdict has the effect's size and measure."""
    found = re.search(r"= (\S+) (?:in (\w+)|by fitting)", summary["verdict"])
    size, measure = found.groups() if found else ("the stated size", None)
    effect, _, trait = summary["effect"].partition("~")
    where = "for the interaction" if ":" in trait else "in" if "=" in trait else "for each unit of"
    cause = f" {where} {trait_words(trait)}" * bool(trait)
    test = f"testing the measure “{measure.replace('_', ' ')}”" if measure else "fitting the model"
    return (
        f"a change of {size.replace('-', '−')} in the {words.label(effect)}{cause}, by {test} at "
        f"the {summary['alpha']:g} level"
    )


def _power(found: Results, section: Section) -> list[Block]:
    summary, words, unit = found.summary, Vocabulary(found.summary), _unit(found)
    table, studies, aim = found.table.copy(), summary["studies"], _detecting(summary, words)
    # As many separate studies as would give the same error.
    worth = (table["power"] * (1 - table["power"]) / table["power_se"] ** 2).fillna(studies)
    table["low"], table["high"] = _wilson(table["power"], worth)
    enough = table[table["power"] >= _USUAL_POWER].sort_values(["participants", "length"])
    row = (enough if len(enough) else table.sort_values("power", ascending=False)).iloc[0]
    section.findings.append(
        f"With {count(row['participants'], 'participant')} and {row['length']:.0f} {unit}, power "
        f"is {share(row['power'])} [{share(row['low'])}, {share(row['high'])}] to detect {aim}. "
        + ("No smaller size tried reached 80%." if len(enough) else "No size tried reached 80%.")
    )
    method = (
        f"Power is the share of {studies:,} simulated studies of each size that detected {aim} "
        f"(seed {summary['seed']})."
    )
    if summary["test"] == "model-free":
        trait = summary["effect"].partition("~")[2]
        test = "an ANOVA" if "=" in trait else "Pearson’s r" if trait else "a paired t-test"
        method += f" The test was {test}, with no correction for other measures or effects."
    section.methods.append(method)
    cost = f"cost ({summary['currency']})" if summary["currency"] else "cost"
    shown = table.rename(columns={"length": unit, "cost": cost, "converged": "share_converged"})
    caption = f"Power{' and expected pay' * bool(table['cost'].notna().any())} by size of study."
    return [
        Text("Power", "heading"),
        Text(method),
        Plot(
            "power",
            "Power, with 95% Wilson intervals for its Monte Carlo error; dotted: 80%.",
            _power_figure(table, unit),
        ),
        Table("power", caption, shown.dropna(axis=1, how="all")),
        *_population(found, "power", section),
    ]


def planning(data: Dataset, explained: Collection[str]) -> Section:
    """`explained` are the models whose equations the methods already give."""
    section = Section("Recovery and power")
    for command, build in (("recover", _recovery), ("power", _power)):
        if found := saved_results(data, command):
            if found.summary["model"] not in explained:
                names = " ".join(found.tables.get("population", found.table).get("name", []))
                section.methods += equations([Vocabulary(found.summary)])
                section.methods += [] if explained else [hierarchy("tau_within:" in names)]
            section.blocks += build(found, section)
    return section
