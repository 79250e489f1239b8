"""The report on what `compare`, `contrast` and `profiles` saved."""

from collections.abc import Callable

import pandas as pd

from manyarms.modeling.comparison.validation import FITTED_SHARE, FOLDS
from manyarms.modeling.data.dataset import EVERYONE, Dataset
from manyarms.modeling.fitting.saved import saved_results
from manyarms.modeling.report import model_figures as draw
from manyarms.modeling.report.content import Block, Plot, Section, Table, Text
from manyarms.modeling.report.fit_section import unsound
from manyarms.modeling.report.wording import count, listed, number
from manyarms.modeling.results import Results

_SCHEMES = {"temporal": "later rounds", "participants": "new participants"}
_SPLITS = {
    "temporal": f"the last {1 - FITTED_SHARE:.0%} of each person’s choices after fitting the rest",
    "participants": f"new participants in {FOLDS}-fold cross-validation",
}
_PARTLY = "NOT ALL CONVERGED"


def _by_model(deciles: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(model): rows for model, rows in deciles.groupby("model", sort=False)}


def _ranking(scheme: str, scores: pd.DataFrame) -> str:
    best, second = (row for _, row in scores.sort_values("rank").head(2).iterrows())
    lead, error = -second["lpd_difference"], second["difference_se"]
    return (
        f"On held-out {_SCHEMES[scheme]}, {best['model']} predicted best: "
        f"{number(lead, 1)} (SE {number(error, 1)}) ahead of {second['model']} in log predictive "
        f"density{'' if lead > 2 * error else ', too close to tell them apart'}."
    )


def _validation(found: Results, section: Section) -> list[Block]:
    blocks: list[Block] = []
    deciles = found.tables["validation_switching"]
    for (task, scheme), scores in found.tables["validation"].groupby(
        ["task", "scheme"], sort=False
    ):
        name = f"validation_{task}_{scheme}"
        caption = (
            f"Prediction of held-out {_SCHEMES[scheme]} in the {task} task, ranked by log "
            "predictive density (LPD), with standard errors over participants."
        )
        shown = scores.drop(columns=["task", "scheme", "rank"])
        exhibits: list[Block] = [Table(name, caption, shown)]
        rows = deciles[(deciles["task"] == task) & (deciles["scheme"] == scheme)]
        if len(rows):
            caption = f"Observed and predicted switching in held-out {_SCHEMES[scheme]}."
            exhibits.append(Plot(f"{name}_switching", caption, draw.switching(_by_model(rows))))
        if not scores["converged"].all():
            exhibits = [unsound(exhibit, _PARTLY) for exhibit in exhibits]
        elif len(scores) > 1:
            section.findings.append(_ranking(scheme, scores))
        blocks += exhibits
    schemes = listed(_SPLITS[scheme] for scheme in found.tables["validation"]["scheme"].unique())
    section.methods.append(
        f"Models were ranked by their log predictive density on {schemes}, each choice "
        f"being predicted from those before it (seed {found.summary['seed']})."
    )
    return blocks


def _compare(found: Results, section: Section) -> list[Block]:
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
    if "validation" not in found.tables:
        for _, rows in table.groupby("task"):
            if len(rows) > 1 and rows["converged"].all():
                section.findings.append(
                    f"Of {len(rows)} models, {rows.loc[rows['waic'].idxmin(), 'model']} had the "
                    "lowest WAIC; they have not yet been ranked on held-out choices."
                )
    return blocks


def _contrast(found: Results, section: Section) -> list[Block]:
    table, model = found.table, found.summary["model"]
    main = table[~table["kind"].isin(["trait", "tau"])]
    clear = main[(main["low"] > 0) | (main["high"] < 0)]
    if table["converged"].all():
        names = f": {listed(clear['name'].unique(), most=5)}" if len(clear) else ""
        section.findings.append(
            f"Of {count(len(main), 'contrast')} between conditions in {model}, {len(clear)} had a "
            f"95% interval that excludes zero{names}."
        )
    priors = " Each later game took its priors from the one before." * found.summary["carry_over"]
    caption = f"Differences between conditions in {model}, with 95% intervals.{priors}"
    # Natural parameters are in their own units, and would not share an axis.
    sampled = main[main["kind"] != "natural"]
    return [
        Plot("contrasts", caption, draw.forests(sampled, "contrast", "Difference (sampled scale)")),
        Table("contrasts", caption, table, folded=True),
    ]


def _profiles(found: Results, section: Section) -> list[Block]:
    means = found.table.pivot_table("mean", "profile", "measure", sort=False).reset_index()
    caption = "Simulated earnings and strategies of people with chosen traits, the rest average."
    return [
        Table("profiles", caption, means),
        Table("profiles_intervals", "The same, with 95% intervals.", found.table, folded=True),
    ]


_PARTS: dict[str, tuple[str, Callable[[Results, Section], list[Block]]]] = {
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
        if not found.summary["current"]:
            warning = (
                f"The data have changed since “manyarms {command}” was run, so its results are "
                "not shown. Run it again."
            )
            section.blocks.append(Text(warning, "caution"))
            section.findings.append(warning)
            continue
        blocks = build(found, section)
        fits = found.summary["fits"]
        if failed := dict.fromkeys(fit["model"] for fit in fits if not fit["converged"]):
            note = Text(f"These rest on fits that did not converge: {listed(failed)}.", "caution")
            blocks = [note, *(unsound(block, _PARTLY) for block in blocks)]
        section.blocks += blocks
        if "validation" in found.tables:
            section.blocks += _validation(found, section)
    return section
