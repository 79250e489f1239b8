"""The report on what `recover` and `power` saved. Both rest on simulations, not on the data."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.fitting.saved import saved_results
from manyarms.modeling.report import style
from manyarms.modeling.report.content import Block, Plot, Section, Table, Text
from manyarms.modeling.report.style import INK, colour, counted, marked, panels, percent
from manyarms.modeling.report.wording import count
from manyarms.modeling.results import Results
from manyarms.modeling.tasks.registry import analysis_of, built_in_analyses, task_of

_USUAL_POWER = 0.8


def _unit(found: Results) -> str:
    # Version 0.1 saved only the model.
    task = found.summary.get("task") or task_of(found.summary["model"], list(built_in_analyses()))
    return analysis_of(task).length_unit


def _recovery_figure(parameters: pd.DataFrame) -> Figure:
    rows = parameters[~parameters["kind"].isin(["trait", "tau"])].reset_index(drop=True)
    figure, (coverage, correlation) = panels(2, 1 + 0.18 * len(rows), sharey=True)
    coverage.errorbar(rows["coverage"], rows.index, xerr=rows["coverage_se"], ls="", **marked(0))
    coverage.axvline(0.95, color=INK, lw=0.7, ls=":")
    coverage.set(title="A  Coverage", xlabel="95% intervals that held the true value")
    coverage.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    coverage.set_yticks(rows.index, rows["name"])
    coverage.set_ylim(len(rows) - 0.5, -0.5)
    correlation.barh(rows.index, rows["correlation"], 0.6, color=colour(0))
    correlation.set(title="B  Recovery", xlabel="Correlation of estimate and true value (r)")
    correlation.set_xlim(right=1)
    return figure


def _power_figure(table: pd.DataFrame, unit: str) -> Figure:
    figure, (axes,) = panels(1, 2.8)
    for place, (length, rows) in enumerate(table.groupby("length")):
        label = f"{length} {unit}"
        axes.errorbar(
            rows["participants"], rows["power"], rows["power_se"], label=label, **marked(place)
        )
    axes.axhline(_USUAL_POWER, color=INK, lw=0.7, ls=":")
    counted(axes, "Participants")
    percent(axes, "Studies that detect the effect")
    style.legend_below(figure, axes)
    return figure


def _recovery(found: Results) -> list[Block]:
    summary, tables = found.summary, found.tables
    truth = "drawn from the prior" if summary["from_prior"] else "fixed"
    design = (
        f" Each study had {count(summary['participants'], 'participant')} and {summary['length']} "
        f"{_unit(found)}; true values were {truth} (seed {summary['seed']})."
    )
    blocks: list[Block] = [
        Text("Recovery", "heading"),
        Text(summary["verdict"] + design, "caution" if summary["unconverged"] else "paragraph"),
        Plot(
            "recovery",
            "Recovery of the typical participant’s parameters, with standard errors of coverage. "
            "A correlation needs true values that vary between studies.",
            _recovery_figure(tables["parameters"]),
        ),
        Table("recovery", "Every population parameter.", tables["parameters"], folded=True),
        Table("recovery_individuals", "Recovery of individual effects.", tables["individuals"]),
    ]
    if "states" in tables:
        caption = "For each true strategy, the share of rounds assigned to each."
        blocks.append(Table("recovery_states", caption, tables["states"]))
    if "confusion" in tables:
        matrix = tables["confusion"].pivot_table("share", "simulated", "fitted", sort=False)
        caption = "For each simulated model, the share of studies that each model predicted best."
        blocks.append(Table("recovery_confusion", caption, matrix.reset_index(), crossed=True))
    return blocks


def _power(found: Results) -> list[Block]:
    summary, table = found.summary, found.table
    cost = f"cost ({summary['currency']})" if summary["currency"] else "cost"
    shown = table.rename(
        columns={"length": _unit(found), "cost": cost, "converged": "share_converged"}
    )
    return [
        Text("Power", "heading"),
        Text(f"{summary['verdict']} The seed was {summary['seed']}."),
        Plot(
            "power",
            "Power with its Monte Carlo error; dotted: 80%.",
            _power_figure(table, _unit(found)),
        ),
        Table("power", "Power and expected pay by size of study.", shown.dropna(axis=1, how="all")),
    ]


def planning(data: Dataset) -> Section:
    section = Section("Recovery and power")
    for command, build in (("recover", _recovery), ("power", _power)):
        if found := saved_results(data, command):
            section.blocks += build(found)
    return section
