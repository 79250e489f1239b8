"""The Horizon task's figures: Figures 1C–D, 2 and 3 of Wilson et al. (2014)."""

from collections.abc import Mapping
from itertools import combinations

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from manyarms.modeling.report import style
from manyarms.modeling.report.game_figures import by_level, value_axis
from manyarms.modeling.report.style import GREY, INK, colour, counted, marked, panels, percent
from manyarms.modeling.report.wording import Quantity
from manyarms.modeling.tasks.horizon.measures import EQUAL, UNEQUAL, side_by_side

_FITTED = (("bonus", UNEQUAL), ("noise", UNEQUAL), ("noise", EQUAL))
_OPTIMAL = {"marker": "*", "color": colour(7), "ms": 10, "ls": "", "mec": INK, "mew": 0.6}


def _name(measure: str, information: str) -> str:
    return "Information bonus" if measure == "bonus" else f"Noise in {information}"


def learning(table: pd.DataFrame) -> Figure:
    shown = {"accuracy": ("Learning", 0.5), "correlation": ("Reward–information confound", 0)}
    if table["accuracy"].isna().all():
        del shown["accuracy"]
    figure, row = panels(len(shown), 2.6)
    for axes, letter, (name, (title, level)) in zip(row, "AB", shown.items(), strict=False):
        for place, (horizon, rows) in enumerate(table.groupby("horizon")):
            look = {"label": f"Horizon {horizon}", **marked(place)}
            axes.errorbar(rows["choice"], rows[name], rows[f"{name}_se"], **look)
        axes.axhline(level, color=INK, lw=0.7, ls=":")
        axes.set(title=f"{letter}  {title}", ylabel="Correlation (r)")
        counted(axes, "Free choice")
        if name == "accuracy":
            percent(axes, "Choices of the better option", whole=False)
    style.legend_below(figure, row[0])
    return figure


def _curves(axes: Axes, curves: pd.DataFrame, by: str, prefix: str, option: str) -> None:
    for place, (level, rows) in enumerate(curves.groupby(by)):
        seen, fitted = rows.dropna(subset="chosen"), rows.dropna(subset="fitted")
        look = {"ls": "", "lw": 0.9, "label": f"{prefix}{level}", **marked(place)}
        axes.errorbar(seen["lead"], seen["chosen"], seen["chosen_se"], **look)
        mean, se = fitted["fitted"], fitted["fitted_se"]
        curve = pd.DataFrame({"mean": mean, "low": mean - se, "high": mean + se})
        style.band(axes, fitted["lead"], curve, color=colour(place))
    axes.axhline(0.5, color=GREY, lw=0.5)
    axes.axvline(0, color=GREY, lw=0.5)
    axes.set_xlabel(f"Observed lead of the {option} (points)")
    percent(axes, f"Chose the {option}")
    if len(curves):
        axes.legend(loc="lower right")


def _people(axes: Axes, wide: pd.DataFrame, across: str, measure: str) -> None:
    style.swarm(axes, wide)
    style.levels(axes, [*map(str, wide.columns)], across)
    axes.axhline(0, color=GREY, lw=0.7)
    axes.set_ylabel(f"{measure.capitalize()} (points)")


def _against(axes: Axes, pair: pd.DataFrame, prefix: str) -> None:
    """One dot a participant, with the line of equality."""
    (x_name, x), (y_name, y) = pair.items()
    ends = [min(0, pair.min().min()), max(0, pair.max().max())]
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
        _people(grid[0][column], wide, "Horizon", measure)
        if len(horizons) > 1:
            _against(grid[1][column], wide.iloc[:, :2], "Horizon ")
        for row, letters in zip(grid, ("CDE", "FGH"), strict=False):
            row[column].set_title(f"{letters[column]}  {_name(measure, label)}")
    best = [optimal[horizon] for horizon in horizons]
    grid[0][0].plot(
        [at + 0.38 for at in range(len(best))], best, label="Optimal", zorder=5, **_OPTIMAL
    )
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
    _people(means, noise, "Plays of each option", "noise")
    means.set_title("B  Noise")
    pairs = list(combinations(noise.columns, 2))
    row = bottom.subplots(1, len(pairs), squeeze=False)[0]
    for axes, pair, letter in zip(row, pairs, "CDE", strict=False):
        _against(axes, noise[list(pair)], "Noise in ")
        axes.set_title(letter)
    return figure


def by_cell(cells: pd.DataFrame, shown: Mapping[str, Quantity], factors: list[str]) -> Figure:
    """At each horizon, every participant's value in each condition or session."""
    figure, axes = panels(len(shown), 2.6)
    for panel, letter, (name, quantity) in zip(axes, "ABCDE", shown.items(), strict=False):
        levels = by_level(cells, name, factors).columns
        middles = {}
        for place, (horizon, rows) in enumerate(cells.groupby("horizon")):
            start = place * (len(levels) + 0.6)
            style.swarm(
                panel, by_level(rows, name, factors).reindex(columns=levels), start, quantity.limits
            )
            middles[str(horizon)] = start + (len(levels) - 1) / 2
        panel.set_xticks(list(middles.values()), list(middles))
        panel.set(title=letter, xlabel="Horizon")
        value_axis(panel, quantity)
    for place, level in enumerate(levels):
        axes[0].plot(
            [], [], "o", color=colour(place), label=f"{', '.join(factors).capitalize()} {level}"
        )
    style.legend_below(figure, axes[0])
    return figure
