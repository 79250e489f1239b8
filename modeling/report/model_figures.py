"""Figures of a fitted model: Figures 8 to 14 of Ferecatu and De Bruyn (2022)."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from manyarms.modeling.data.dataset import Arms, in_label_order
from manyarms.modeling.diagnostics.statistics import pooled_mean
from manyarms.modeling.report import style
from manyarms.modeling.report.game_figures import arm_name, draw_choices, game_name
from manyarms.modeling.report.style import GREY, INK, colour, counted, marked, panels, percent

STRATEGY_BLOCKS = 20
_STATE_COLOURS = {"explore": colour(3), "exploit": colour(0), "inertia": "#b8bfc7"}
_STATE_LINES = {"explore": "-", "exploit": "--", "inertia": ":"}


def state_names(states: pd.DataFrame) -> list[str]:
    return [name for name in _STATE_COLOURS if f"smoothed_{name}" in states]


def estimates(people: pd.DataFrame, parameters: pd.DataFrame) -> Figure:
    """A panel for each parameter, with everyone's estimate beside the typical participant's."""
    parts, typical = people.groupby("name", sort=False), parameters.set_index("name")
    figure, axes = panels(len(parts), 1.25, 2 if len(parts) in (2, 4) else 3)
    for panel, (name, rows) in zip(axes, parts, strict=True):
        jitter = np.random.default_rng(0).uniform(0, 1, len(rows))
        panel.plot(rows["mean"], jitter, ".", color=colour(0), alpha=0.5, mew=0, ms=5)
        mean, low, high = typical.loc[[name], ["mean", "low", "high"]].to_numpy()[0]
        panel.hlines(-0.4, low, high, color=INK)
        panel.plot(mean, -0.4, "o", color=INK)
        panel.set(xlabel=fill(rows["parameter"].iloc[0], 36), yticks=[], ylim=(-0.8, 1.2))
        panel.spines["left"].set_visible(False)
        panel.locator_params("x", nbins=4)
    return figure


def within_people(cells: pd.DataFrame) -> Figure:
    """A panel for each parameter, with a line through each participant's cells."""
    people = cells.groupby("participant")
    keys = [key for key in ("condition", "session") if people[key].nunique().max() > 1]
    if cells.groupby(["participant", "condition"])["session"].nunique().max() == 1:
        keys = ["condition"]  # a crossover, in which the orders have different sessions
    groups = cells["condition"] if keys == ["session"] else pd.Series("", cells.index)
    cells = cells.assign(cell=cells[keys].astype(str).agg(", ".join, axis=1), group=groups)
    order, parts = in_label_order(cells["cell"].unique()), cells.groupby("parameter", sort=False)
    figure, axes = panels(len(parts), 2.3, 4)
    for panel, (parameter, rows) in zip(axes, parts, strict=True):
        for place, (group, own) in enumerate(by_group := rows.groupby("group")):
            means = own.pivot_table("mean", "cell", "participant").reindex(order)
            panel.plot(means.to_numpy(), ".-", color=colour(place), alpha=0.3, lw=0.7, mew=0)
            tint = colour(place) if len(by_group) > 1 else INK
            panel.plot(means.median(axis=1).to_numpy(), "o-", color=tint, label=group, zorder=3)
        crowded = sum(map(len, order)) > 18
        panel.set_xticks(range(len(order)), [fill(x, 20) for x in order], rotation=90 * crowded)
        panel.set(xlabel=", ".join(keys).capitalize(), ylabel=fill(str(parameter), 22))
        panel.set_xlim(-0.3, len(order) - 0.7)
    if groups.nunique() > 1:
        style.legend_below(figure, axes[0])
    return figure


def strategies(states: pd.DataFrame) -> Figure:
    figure, axes = panels(2, 2.7, sharey=True)
    # In a single round, too few people have had each kind of reward.
    block = (states["round"] - 1) // -(-states["round"].max() // STRATEGY_BLOCKS)
    rounds = states["round"].groupby(block)
    states = states.assign(round=(rounds.transform("min") + rounds.transform("max")) / 2)
    for panel, after, letter in zip(axes, ("disappointing", "good"), "AB", strict=True):
        rows = states[states["after"] == after]
        for name in state_names(states):
            tint = INK if name == "inertia" else _STATE_COLOURS[name]
            curve = pooled_mean(rows, f"smoothed_{name}", rows["round"].to_numpy()).clip(0, 1)
            look = {"ls": _STATE_LINES[name], "color": tint, "label": name.capitalize()}
            style.band(panel, curve.index, curve, **look)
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
    for part, tint, inside in ((rows[clear], INK, INK), (rows[~clear], GREY, "white")):
        axes.hlines(part.index, part["low"], part["high"], color=tint, lw=1.1)
        axes.plot(part["mean"], part.index, "o", color=tint, mfc=inside)
    axes.axvline(0, color=GREY, lw=0.6)


def forests(estimates: pd.DataFrame, by: str, unit: str) -> Figure:
    """Means and intervals by `name`, a panel for each `by`. Those that exclude zero are dark."""
    names, parts = pd.Index(estimates["name"].unique()), estimates.groupby(by, sort=False)
    columns = 2 if len(parts) == 4 else 3
    figure, axes = panels(len(parts), 0.8 + 0.18 * len(names), columns, sharex=True, sharey=True)
    for panel, (title, rows) in zip(axes, parts, strict=True):
        _forest(panel, rows, names)
        panel.tick_params(labelbottom=True)
        panel.set_title(fill(str(title), 54 // min(columns, len(parts))))
    axes[0].set_yticks(range(len(names)), names)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    figure.supxlabel(unit, size=8)
    return figure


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
