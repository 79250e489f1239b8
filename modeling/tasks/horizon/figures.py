"""The Horizon task's figures: Figures 1C–D, 2 and 3 of Wilson et al. (2014)."""

from itertools import combinations

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from manyarms.modeling.report import style
from manyarms.modeling.report.style import GREY, INK, colour, counted, marked, panels, percent
from manyarms.modeling.tasks.horizon.measures import EQUAL, UNEQUAL, side_by_side

_FITTED = (("bonus", UNEQUAL), ("noise", UNEQUAL), ("noise", EQUAL))
_OPTIMAL = {"marker": "*", "color": colour(7), "ms": 10, "ls": "", "mec": INK, "mew": 0.6}


def _name(measure: str, information: str) -> str:
    return "Information bonus" if measure == "bonus" else f"Noise in {information}"


def learning(table: pd.DataFrame) -> Figure:
    figure, (accuracy, confound) = panels(2, 2.6)
    for place, (horizon, rows) in enumerate(table.groupby("horizon")):
        for axes, name in ((accuracy, "accuracy"), (confound, "correlation")):
            look = {"label": f"Horizon {horizon}", **marked(place)}
            axes.errorbar(rows["choice"], rows[name], rows[f"{name}_se"], **look)
    for axes, level in ((accuracy, 0.5), (confound, 0)):
        axes.axhline(level, color=INK, lw=0.7, ls=":")
        counted(axes, "Free choice")
    accuracy.set_title("A  Learning")
    percent(accuracy, "Choices of the better option", whole=False)
    confound.set(title="B  Reward–information confound", ylabel="Correlation (r)")
    style.legend_below(figure, accuracy)
    return figure


def _curves(axes: Axes, curves: pd.DataFrame, by: str, prefix: str, option: str) -> None:
    for place, (level, rows) in enumerate(curves.groupby(by)):
        seen, fitted = rows.dropna(subset="chosen"), rows.dropna(subset="fitted")
        look = {"ls": "", "lw": 0.9, "label": f"{prefix}{level}", **marked(place)}
        axes.errorbar(seen["lead"], seen["chosen"], seen["chosen_se"], **look)
        axes.plot(fitted["lead"], fitted["fitted"], color=colour(place))
    axes.axhline(0.5, color=GREY, lw=0.5)
    axes.axvline(0, color=GREY, lw=0.5)
    axes.set_xlabel(f"Observed lead of the {option} (points)")
    percent(axes, f"Chose the {option}")
    if len(curves):
        axes.legend(loc="lower right")


def _bars(axes: Axes, wide: pd.DataFrame, across: str) -> None:
    places = range(wide.shape[1])
    tints = [colour(place) for place in places]
    axes.bar(places, wide.mean(), 0.6, yerr=wide.sem(), color=tints, error_kw={"lw": 1})
    axes.set_xticks(places, map(str, wide.columns))
    axes.use_sticky_edges = bool((wide.mean() > 0).all())
    axes.axhline(0, color=GREY, lw=0.7)
    axes.set(xlabel=across, ylabel="Points")


def _against(axes: Axes, pair: pd.DataFrame, prefix: str) -> None:
    """One dot a participant, with the line of equality."""
    (x_name, x), (y_name, y) = pair.items()
    ends = [min(0, pair.min().min()), max(1, pair.max().max())]
    axes.plot(ends, ends, color=GREY, lw=0.8, ls="--")
    axes.plot(x, y, "o", color=INK, alpha=0.6, mew=0, ms=3.5)
    axes.set(xlabel=f"{prefix}{x_name} (points)", ylabel=f"{prefix}{y_name} (points)")


def first_choice(curves: pd.DataFrame, fits: pd.DataFrame, optimal: dict[int, float]) -> Figure:
    horizons = sorted(fits["horizon"].unique())
    figure, parts = style.bands([2.7, 1.9, 2.3] if len(horizons) > 1 else [2.7, 1.9])
    for axes, label, title, option in zip(
        parts[0].subplots(1, 2),
        (UNEQUAL, EQUAL),
        ("A  Unequal information [1 3]", "B  Equal information [2 2]"),
        ("less known option", "right-hand option"),
        strict=True,
    ):
        _curves(axes, curves[curves["information"] == label], "horizon", "Horizon ", option)
        axes.set_title(title)
    grid = [part.subplots(1, 3) for part in parts[1:]]
    for column, (measure, label) in enumerate(_FITTED):
        wide = side_by_side(fits[fits["information"] == label], measure, "horizon")
        wide = wide.reindex(columns=horizons)
        _bars(grid[0][column], wide, "Horizon")
        if len(horizons) > 1:
            _against(grid[1][column], wide.iloc[:, :2], "Horizon ")
        for row, letters in zip(grid, ("CDE", "FGH"), strict=False):
            row[column].set_title(f"{letters[column]}  {_name(measure, label)}")
    best = [optimal[horizon] for horizon in horizons]
    grid[0][0].plot(range(len(best)), best, label="Optimal", zorder=5, **_OPTIMAL)
    grid[0][0].legend(loc="upper left", handletextpad=0)
    if len(horizons) > 1:
        grid[1][0].plot(*best[:2], **_OPTIMAL)
    return figure


def later_choices(curves: pd.DataFrame, fits: pd.DataFrame) -> Figure:
    """Noise at each free choice of one horizon, where both options were played equally."""
    noise = side_by_side(fits, "noise", "information")
    figure, (top, bottom) = style.bands([2.6, 2.2])
    choices, means = top.subplots(1, 2, width_ratios=[1.5, 1])
    _curves(choices, curves, "information", "", "right-hand option")
    choices.set_title("A  Choices under equal information")
    _bars(means, noise, "Plays of each option")
    means.set_title("B  Noise")
    pairs = list(combinations(noise.columns, 2))
    row = bottom.subplots(1, len(pairs), squeeze=False)[0]
    for axes, pair, letter in zip(row, pairs, "CDE", strict=False):
        _against(axes, noise[list(pair)], "Noise in ")
        axes.set_title(letter)
    return figure


def by_condition(fits: pd.DataFrame) -> Figure:
    figure, axes = panels(3, 2.6)
    horizons = sorted(fits["horizon"].unique())
    groups = style.conditions(fits)
    for panel, (measure, label), letter in zip(axes, _FITTED, "ABC", strict=True):
        for place, (name, rows) in enumerate(groups):
            wide = side_by_side(rows[rows["information"] == label], measure, "horizon")
            wide = wide.reindex(columns=horizons)
            x = [at + 0.08 * (place - (len(groups) - 1) / 2) for at in range(len(horizons))]
            panel.errorbar(x, wide.mean(), wide.sem(), label=name, **marked(place))
        panel.set_xticks(range(len(horizons)), map(str, horizons))
        panel.set(title=f"{letter}  {_name(measure, label)}", xlabel="Horizon", ylabel="Points")
        panel.margins(x=0.3)
    style.legend_below(figure, axes[0])
    return figure
