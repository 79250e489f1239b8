"""The report on what `compare`, `contrast` and `profiles` saved."""

from collections.abc import Callable

import pandas as pd

from manyarms.modeling.comparison.ranking import HELD_OUT, rankings
from manyarms.modeling.comparison.validation import FITTED_SHARE, FOLDS
from manyarms.modeling.data.dataset import EVERYONE, Dataset
from manyarms.modeling.fitting.saved import saved_results
from manyarms.modeling.report import model_figures as draw
from manyarms.modeling.report.content import Block, Plot, Section, Table, Text
from manyarms.modeling.report.fit_section import CHANGED, unsound
from manyarms.modeling.report.model_findings import contrast_findings
from manyarms.modeling.report.vocabulary import Vocabulary
from manyarms.modeling.report.wording import listed
from manyarms.modeling.results import Results

_SPLITS = {
    "temporal": f"the last {1 - FITTED_SHARE:.0%} of each person’s choices after fitting the rest",
    "participants": f"new participants in {FOLDS}-fold cross-validation",
}
_PARTLY = "NOT ALL CONVERGED"


def _by_model(deciles: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(model): rows for model, rows in deciles.groupby("model", sort=False)}


def _validation(found: Results, section: Section) -> list[Block]:
    blocks: list[Block] = []
    deciles = found.tables["validation_switching"]
    for (task, scheme), scores in found.tables["validation"].groupby(
        ["task", "scheme"], sort=False
    ):
        name = f"validation_{task}_{scheme}"
        caption = (
            f"Prediction of held-out {HELD_OUT[scheme]} in the {task} task, ranked by log "
            "predictive density (LPD), with standard errors over participants."
        )
        shown = scores.drop(columns=["task", "scheme", "rank"])
        exhibits: list[Block] = [Table(name, caption, shown)]
        rows = deciles[(deciles["task"] == task) & (deciles["scheme"] == scheme)]
        if len(rows):
            caption = f"Observed and predicted switching in held-out {HELD_OUT[scheme]}."
            exhibits.append(Plot(f"{name}_switching", caption, draw.switching(_by_model(rows))))
        if not scores["converged"].all():
            exhibits = [unsound(exhibit, _PARTLY) for exhibit in exhibits]
        blocks += exhibits
    schemes = listed(_SPLITS[scheme] for scheme in found.tables["validation"]["scheme"].unique())
    section.methods.append(
        f"Models were ranked by their log predictive density on {schemes}, each choice "
        f"being predicted from those before it (seed {found.summary['seed']})."
    )
    return blocks


def _compare(data: Dataset, found: Results, section: Section) -> list[Block]:
    table, group = found.table, found.summary["group"]
    caption = (
        f"In-sample fit{'' if group == EVERYONE else f' in condition {group}'}. WAIC takes a "
        "participant as one observation, which makes it unreliable. Plain hit rates and errors "
        "look one step ahead; filtered ones have seen the choice, flattering models with states."
    )
    shown = table.drop(columns="task") if table["task"].nunique() == 1 else table
    blocks: list[Block] = [Table("comparison", caption, shown.dropna(axis=1, how="all"))]
    if len(deciles := found.tables.get("switching", pd.DataFrame())):
        caption = "Posterior predictive check of switching: means and 95% intervals."
        blocks.append(Plot("comparison_switching", caption, draw.switching(_by_model(deciles))))
    section.findings += rankings(found.tables)
    if (loo := found.tables.get("loo")) is not None and loo["units"].notna().any():
        caption = (
            "PSIS-LOO and its check. The expected log predictive density (ELPD) is given only if "
            "no unit has a high Pareto k, and models are ranked only if that holds for them all."
        )
        blocks.insert(1, Table("comparison_loo", caption, loo.dropna(axis=1, how="all")))
        section.methods.append(
            "Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017) was used to "
            f"leave out one {listed(loo['unit'].unique(), last='or')} at a time, the smallest unit "
            "that is independent given the parameters. It ranked models only if no Pareto k was "
            "above 0.7, or above 1 − 1/log10(draws) if that is lower. Standard errors of "
            "differences are over participants."
        )
    return blocks


def _contrast(data: Dataset, found: Results, section: Section) -> list[Block]:
    table, words = found.table, Vocabulary(found.summary)
    if table["converged"].all():
        section.findings += contrast_findings(table, words, data.groups)
    how = "Each condition was fitted apart, and the fits were taken as independent."
    if found.summary.get("paired"):
        how = "They are paired: one fit gives each person their own values in each condition."
    elif found.summary["carry_over"]:
        how += " Each later game took its priors from the one before."
    section.methods.append(
        f"Differences between conditions in {words.model} are for the typical participant. {how}"
    )
    caption = (
        f"between conditions in {words.model}: means and 95% intervals, dark where they exclude "
        "zero before any correction for their number."
    )
    blocks: list[Block] = []
    # Natural parameters are in their own units, and would not share an axis.
    for name, kinds, opening, unit in (
        ("contrasts", ["intercept", "shared"], "Differences", "Difference, on the sampled scale"),
        ("contrasts_transitions", ["transition"], "Transitions compared", "Difference in chance"),
    ):
        if len(rows := table[table["kind"].isin(kinds)]):
            pairs = "Condition " + rows["contrast"].str.replace(" - ", " − ")
            rows = rows.assign(name=words.titles(rows["name"]), contrast=pairs)
            figure = draw.forests(rows, "contrast", unit)
            blocks.append(Plot(name, f"{opening} {caption}", figure))
    caption = f"Differences between conditions in {words.model}, with 95% intervals. {how}"
    return [*blocks, Table("contrasts", caption, words.worded(table), folded=True)]


def _profiles(data: Dataset, found: Results, section: Section) -> list[Block]:
    table = found.table.dropna(subset="mean")
    means = table.pivot_table("mean", "profile", "measure", sort=False).reset_index()
    caption = (
        "Simulated earnings and strategies of people with chosen traits, the rest average. "
        f"{found.summary['verdict']}"
    )
    return [
        Table("profiles", caption, means),
        Table("profiles_intervals", "The same, with 95% intervals.", table, folded=True),
    ]


_PARTS: dict[str, tuple[str, Callable[[Dataset, Results, Section], list[Block]]]] = {
    "compare": ("Comparison of models", _compare),
    "contrast": ("Conditions", _contrast),
    "profiles": ("Trait profiles", _profiles),
}


def comparisons(data: Dataset) -> Section:
    section = Section("Comparisons")
    for command, (title, build) in _PARTS.items():
        if (found := saved_results(data, command)) is None:
            continue
        section.blocks.append(Text(title, "heading"))
        if changed := found.summary["changed"]:
            warning = (
                f"{CHANGED[changed]} since “manyarms {command}” was run, so its results are "
                "not shown. Run it again."
            )
            section.blocks.append(Text(warning, "caution"))
            section.findings.append(warning)
            continue
        blocks = build(data, found, section)
        fits = found.summary["fits"]
        if failed := dict.fromkeys(fit["model"] for fit in fits if not fit["converged"]):
            note = Text(f"These rest on fits that did not converge: {listed(failed)}.", "caution")
            blocks = [note, *(unsound(block, _PARTLY) for block in blocks)]
        section.blocks += blocks
        if "validation" in found.tables:
            section.blocks += _validation(found, section)
    return section
