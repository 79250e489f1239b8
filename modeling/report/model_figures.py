"""Figures of a fitted model: Figures 8 to 14 of Ferecatu and De Bruyn (2022)."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.report import style
from manyarms.modeling.report.game_figures import arm_name, draw_choices, game_name
from manyarms.modeling.report.style import GREY, INK, colour, counted, marked, panels, percent

_STATE_COLOURS = {"explore": colour(3), "exploit": colour(0), "inertia": "#b8bfc7"}
_STATE_LINES = {"explore": "-", "exploit": "--", "inertia": ":"}


def state_names(states: pd.DataFrame) -> list[str]:
    return [name for name in _STATE_COLOURS if f"smoothed_{name}" in states]


def strategies(states: pd.DataFrame) -> Figure:
    figure, axes = panels(2, 2.7, sharey=True)
    for panel, after, letter in zip(axes, ("disappointing", "good"), "AB", strict=True):
        by_round = states[states["after"] == after].groupby("round")
        for name in state_names(states):
            tint = INK if name == "inertia" else _STATE_COLOURS[name]
            chances = by_round[f"smoothed_{name}"].mean()
            panel.plot(chances, _STATE_LINES[name], color=tint, label=name.capitalize())
        panel.set_title(f"{letter}  After a {after} reward")
        counted(panel, "Round")
    percent(axes[0], "Probability of the strategy")
    style.legend_below(figure, axes[0])
    return figure


def choices_by_state(histograms: pd.DataFrame, arms: Arms) -> Figure:
    by_state = histograms.groupby("state", sort=False)
    figure, axes = panels(len(by_state), 2.4)
    for panel, (state, rows), letter in zip(axes, by_state, "ABC", strict=False):
        for place, (arm, bins) in enumerate(rows.groupby("arm")):
            middles = (bins["low"] + bins["high"]) / 2
            panel.plot(
                middles, bins["share"], ms=2.5, lw=1, label=arm_name(arm, arms), **marked(place)
            )
        panel.set(title=f"{letter}  {state.capitalize()}", xlabel="Probability of choosing the arm")
        percent(panel, "Rounds", whole=False)
    style.legend_below(figure, axes[0])
    return figure


def individual_strategies(states: pd.DataFrame, games: pd.DataFrame, arms: int) -> Figure:
    figure, names = style.blank(3.1), state_names(states)
    grid = figure.subplots(
        2, len(games), squeeze=False, sharex="col", sharey="row", height_ratios=[1, 1.6]
    )
    for (choices, chances), (_, game) in zip(grid.T, games.iterrows(), strict=True):
        own = states[
            (states["participant"] == game["participant"]) & (states["game"] == game["game"])
        ]
        draw_choices(choices, own, arms)
        style.titled(choices, game_name(game))
        chances.stackplot(
            own["round"],
            *(own[f"smoothed_{name}"] for name in names),
            colors=[_STATE_COLOURS[name] for name in names],
            labels=[name.capitalize() for name in names],
            step="mid",
            lw=0,
        )
        counted(chances, "Round")
    grid[0, 0].set_ylabel("Arm")
    percent(grid[1, 0], "Probability")
    style.legend_below(figure, grid[1, 0])
    return figure


def _forest(axes: Axes, rows: pd.DataFrame, names: pd.Index) -> None:
    rows = rows.set_axis(names.get_indexer(rows["name"]))
    clear = (rows["low"] > 0) | (rows["high"] < 0)
    for part, tint, fill in ((rows[clear], INK, INK), (rows[~clear], GREY, "white")):
        axes.hlines(part.index, part["low"], part["high"], color=tint, lw=1.1)
        axes.plot(part["mean"], part.index, "o", color=tint, mfc=fill)
    axes.axvline(0, color=GREY, lw=0.6)


def forests(estimates: pd.DataFrame, by: str, unit: str) -> Figure:
    """Means and intervals by `name`, a panel for each `by`. Those that exclude zero are dark."""
    names, parts = pd.Index(estimates["name"].unique()), estimates.groupby(by, sort=False)
    columns = 4 if len(parts) % 3 else 3
    figure, axes = panels(len(parts), 0.8 + 0.18 * len(names), columns, sharey=True)
    for panel, (title, rows) in zip(axes, parts, strict=True):
        _forest(panel, rows, names)
        style.titled(panel, title)
    axes[0].set_yticks(range(len(names)), names)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    figure.supxlabel(unit, size=8)
    return figure


def trait_effects(slopes: pd.DataFrame) -> Figure:
    """From the parameters named `effect~trait`."""
    parts = slopes["name"].str.split("~", n=1, expand=True)
    unit = "Change on the sampled scale for one unit of the trait"
    return forests(slopes.assign(name=parts[0], trait=parts[1]), "trait", unit)


def switching(deciles: dict[str, pd.DataFrame]) -> Figure:
    """Each model's predicted switching, for people grouped by how much they really switched."""
    figure, (axes,) = panels(1, 3.0)
    observed = next(iter(deciles.values()))
    axes.hlines(
        observed["observed"],
        observed["decile"] - 0.42,
        observed["decile"] + 0.42,
        color=INK,
        lw=1.6,
        label="Observed",
    )
    for place, (model, rows) in enumerate(deciles.items()):
        x = rows["decile"] + 0.7 * (place + 0.5) / len(deciles) - 0.35
        if "low" in rows:
            axes.vlines(x, rows["low"], rows["high"], color=colour(place), lw=1)
        axes.plot(x, rows["predicted"], ls="", label=model, **marked(place))
    axes.set(xticks=observed["decile"], xlabel="Participants, by decile of observed switching")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(ylabel="Choices that switched", ylim=(0, None))
    style.legend_below(figure, axes)
    return figure
