"""Figures of what only some designs have: wins and losses, reversals, risk and ratings."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.diagnostics.patterns import ALIKE, ONE_RISKY, choice_curve, curve
from manyarms.modeling.diagnostics.reversals import around_reversals
from manyarms.modeling.report import style
from manyarms.modeling.report.game_figures import chance_of_a_hit, curves_of, draw_chance
from manyarms.modeling.report.style import GREY, INK, counted, marked, panels, percent


def stay_and_shift(rounds: pd.DataFrame, arms: Arms) -> Figure:
    figure, (axes,) = panels(1, 2.6)
    style.swarm(
        axes, rounds.groupby("participant")[["win_stay", "lose_shift"]].mean(), limits=(0, 1)
    )
    style.levels(axes, ["Win-stay", "Lose-shift"], "")
    chances = [1 / arms.count, 1 - 1 / arms.count]
    axes.hlines(chances, [-0.4, 0.6], [0.4, 1.4], color=INK, lw=0.7, ls=":", label="Random play")
    percent(axes, "Share of choices")
    style.legend_below(figure, axes)
    return figure


def reversals(rounds: pd.DataFrame, arms: Arms) -> Figure:
    figure, (axes,) = panels(1, 2.8)
    for place, (label, rows) in enumerate(curves_of(around_reversals(rounds))):
        hits = curve(rows, "hit", "since_reversal")
        style.band(axes, hits.index, hits, label=label, **marked(place))
    axes.axvline(0.5, color=GREY, lw=0.9, label="Reversal")
    draw_chance(axes, chance_of_a_hit(arms, rounds))
    percent(axes, "Choices of the best arm")
    counted(axes, "Round since the reversal")
    style.legend_below(figure, axes)
    return figure


def _draw_choice_curve(axes: Axes, rounds: pd.DataFrame, label: str, place: int) -> None:
    if len(points := choice_curve(rounds)):
        style.band(axes, points["difference"], points, label=label, **marked(place))


def choice_curves(rounds: pd.DataFrame, arms: Arms, points: str) -> Figure:
    """By kind of game where arms differ in risk (Gershman 2019), and otherwise by condition."""
    kinds = set(rounds["kind"]) if "kind" in rounds else set()
    pairs = {"One arm is risky": ONE_RISKY, "The arms are alike in risk": ALIKE}
    pairs = {title: pair for title, pair in pairs.items() if kinds.intersection(pair)}
    figure, axes = panels(len(pairs) or 1, 2.9, sharex=True, sharey=True)
    for place, (title, pair) in enumerate(pairs.items()):
        axes[place].set_title(f"{'AB'[place]}  {title}" if len(pairs) > 1 else title)
        for tint, kind in enumerate(pair, 2 * place):
            _draw_choice_curve(axes[place], rounds[rounds["kind"] == kind], kind, tint)
    for place, (label, rows) in enumerate([] if pairs else curves_of(rounds)):
        _draw_choice_curve(axes[0], rows, label, place)
    two = arms.count == 2
    lead = "Arm 1’s mean less arm 2’s" if two else "The best mean less the second best"
    for panel in axes:
        panel.axhline(1 / arms.count, color=GREY, lw=0.7)
        panel.axvline(0, color=GREY, lw=0.7)
        panel.set_xlabel(f"{lead} ({points})")
    percent(axes[0], "Choices of arm 1" if two else "Choices of the best arm")
    style.legend_below(figure, *axes)
    return figure


def ratings(rounds: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, 2.6)
    for place, (label, rows) in enumerate(curves_of(rounds.dropna(subset="rating"))):
        rated = curve(rows, "rating", "round")
        style.band(axes, rated.index, rated, label=label, **marked(place))
        if len(rated) == 1:  # a band needs two points
            axes.vlines(rated.index, rated["low"], rated["high"], color=style.colour(place))
    axes.set(
        ylabel="Mean rating", ylim=(rounds["rating"].min() - 0.2, rounds["rating"].max() + 0.2)
    )
    counted(axes, "Round")
    style.legend_below(figure, axes)
    return figure
