"""The figures that a fit can draw of itself."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from manyarms.errors import unknown
from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.report import check_figures, style
from manyarms.modeling.report import model_figures as draw
from manyarms.modeling.report.vocabulary import Vocabulary, trait_words

NOT_CONVERGED = "NOT CONVERGED"
Drawing = tuple[str, Callable[[], Figure]]
"""A caption, and what draws its figure."""


def mark(figure: Figure, reason: str) -> None:
    figure.suptitle(f"{reason}: do not rely on this", color=style.colour(1), weight="bold")


def _trait_effects(fit: Fit, slopes: pd.DataFrame, words: Vocabulary) -> Figure:
    parts = slopes["name"].str.partition("~")
    sds = parts[2].map(fit.summary.get("trait_sds", {})).astype(float)
    rows = slopes[["mean", "low", "high"]].mul(sds.fillna(1), axis=0)
    titles = parts[2].map(trait_words) + sds.isna().map({True: "", False: ", 1 SD"})
    unit = "Change in the parameter, on its sampled scale"
    return draw.forests(rows.assign(name=words.titles(parts[0]), trait=titles), "trait", unit)


def drawings(fit: Fit, arms: Arms | None = None) -> dict[str, Drawing]:
    words, tables, found = Vocabulary(fit.summary), fit.tables, dict[str, Drawing]()
    parameters = fit.parameters

    def varying(table: pd.DataFrame) -> pd.DataFrame:
        """The parameters in words: natural ones or, if the model has none, its effects."""
        rows = words.readable(table) if (table["kind"] == "natural").any() else table
        return rows.assign(parameter=words.titles(rows["name"]))

    if "individuals" in tables and words.words:
        found["estimates"] = (
            "Each participant’s posterior mean (dots), and the typical participant’s with its 95% "
            "interval (black).",
            partial(draw.estimates, varying(tables["individuals"]), parameters),
        )
    else:
        found["estimates"] = (
            "Means and 95% intervals, dark where they exclude zero.",
            partial(draw.forests, parameters.assign(model=fit.model), "model", "Estimate"),
        )
    if "cells" in tables:
        found["within_people"] = (
            "Each participant’s posterior means, joined across conditions or sessions, and their "
            "median (black). The model pools them, so they vary less than the true values do.",
            partial(draw.within_people, varying(tables["cells"])),
        )
    if "states" in tables:
        histograms = tables["choice_by_state"]
        found["strategies"] = (
            "The probability of each strategy, given all of a participant’s choices (smoothed): "
            "means and 95% confidence bands over those who played each of up to "
            f"{draw.STRATEGY_BLOCKS} blocks of rounds.",
            partial(draw.strategies, tables["states"]),
        )
        found["choices_by_state"] = (
            "How the probability of choosing each arm is distributed under each strategy, over "
            "all participants and rounds.",
            partial(draw.choices_by_state, histograms, arms or Arms(histograms["arm"].max())),
        )
    if len(slopes := parameters[parameters["kind"] == "trait"]):
        found["trait_effects"] = (
            "Effects of one SD of each trait, and of each category against the first: means and "
            "95% intervals, dark where they exclude zero before any correction for their number.",
            partial(_trait_effects, fit, slopes, words),
        )
    if len(deciles := tables.get("switching", pd.DataFrame())):
        found["switching"] = (
            "Posterior predictive check: switching in games that the model plays afresh, with 95% "
            "intervals.",
            partial(draw.switching, {fit.model: deciles}),
        )
    if len(curves := tables.get("learning", pd.DataFrame())):
        found["learning"] = (
            "Posterior predictive check: learning and switching over a game, in the data and in "
            "games that the model plays afresh, with 95% intervals.",
            partial(check_figures.learning, curves),
        )
    if len(times := tables.get("response_times", pd.DataFrame())):
        found["response_times"] = (
            "Posterior predictive check: quantiles of all response times, in the data and in "
            "games that the model plays afresh, with 95% intervals.",
            partial(check_figures.response_times, times),
        )
    return found


def plot(fit: Fit, kind: str) -> Figure:
    if kind not in (found := drawings(fit)):
        raise unknown("figure of this fit", kind, found)
    with rc_context(style.SETTINGS):
        figure = found[kind][1]()
        if not fit.converged:
            mark(figure, NOT_CONVERGED)
    return figure
