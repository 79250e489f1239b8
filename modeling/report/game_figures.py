"""Figures that suit any task of free choices."""

from collections.abc import Mapping
from string import ascii_uppercase
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from manyarms.modeling.data.dataset import Arms, in_label_order
from manyarms.modeling.diagnostics.effects import CELL
from manyarms.modeling.diagnostics.play import rates
from manyarms.modeling.diagnostics.statistics import pooled_mean
from manyarms.modeling.report import style
from manyarms.modeling.report.style import GREY, INK, colour, counted, marked, panels, percent
from manyarms.modeling.report.wording import SHARE, Quantity

_SHORT_GAME = 20


def best_arm(arms: Arms) -> int | None:
    """The number, from 1, of the arm that is always the only best one; None if there is none."""
    best = np.flatnonzero(arms.best_in({}) == 1)
    return int(best[0]) + 1 if len(best) == 1 else None


def arm_name(arm: int, arms: Arms) -> str:
    return f"Arm {arm}" + " (best)" * (arm == best_arm(arms))


def chance_of_a_hit(arms: Arms, rounds: pd.DataFrame) -> float:
    """More than one in the number of arms, where best arms tie; NaN if none is known."""
    best = np.atleast_2d(arms.best_in(rounds))
    known = best[~np.isnan(best).all(axis=-1)]
    # A column of correct choices may tell of the chosen arm only.
    return np.nan_to_num(known.mean(axis=-1), nan=1 / arms.count).mean() if len(known) else np.nan


def end_to_end(rounds: pd.DataFrame) -> pd.DataFrame:
    """Lay a person's games in one condition and session end to end, under one `name`."""
    games = rounds.groupby([*CELL, "game"], sort=False)
    lengths = games["round"].max()
    before = lengths.groupby(CELL).cumsum() - lengths
    sessions = (
        ("session " + rounds["session"].astype(str)) if rounds["session"].nunique() > 1 else ""
    )
    details = (rounds["condition"] + ", " + sessions).str.strip(", ")
    return rounds.assign(
        round=rounds["round"] + before.to_numpy()[games.ngroup()],
        name=rounds["participant"] + (" (" + details + ")").where(details != "", ""),
    )


def game_name(game: pd.Series) -> str:
    return f"{game['participant']} ({game['condition']})".removesuffix(" ()")


def examples(games: pd.DataFrame) -> pd.DataFrame:
    """Up to three rows, from the 10th, 50th and 90th percentiles of switching."""
    ranked = games.dropna(subset="switch_rate").sort_values("switch_rate", kind="stable")
    places = np.round(np.array([0.1, 0.5, 0.9]) * (len(ranked) - 1)).astype(int)
    return ranked.iloc[np.unique(places)] if len(ranked) else ranked


def example_people(rounds: pd.DataFrame) -> list[pd.DataFrame]:
    """The scored rounds of up to three people, each with their games end to end."""
    people = end_to_end(rounds).groupby(CELL)
    return [people.get_group(cell) for cell in examples(rates(rounds, CELL)).index]


def draw_choices(axes: Axes, rounds: pd.DataFrame, arms: int) -> None:
    axes.plot(rounds["round"], rounds["arm"], color=GREY, lw=0.5, drawstyle="steps-mid")
    axes.plot(rounds["round"], rounds["arm"], "o", color=INK, ms=1.8)
    axes.set(yticks=range(1, arms + 1), ylim=(arms + 0.4, 0.6))


def _curves(rounds: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """The rounds of each condition, else of each session, else of everyone, with a label."""
    if len(labels := in_label_order(set(rounds["condition"].unique()) - {""})) > 1:
        return [(f"Condition {label}", rounds[rounds["condition"] == label]) for label in labels]
    if rounds["session"].nunique() > 1:
        return [(f"Session {session}", rows) for session, rows in rounds.groupby("session")]
    return [("Participants", rounds)]


def learning(rounds: pd.DataFrame, arms: Arms, by_round: pd.DataFrame) -> Figure:
    """Switching over a game's scored rounds, and hits where they are known."""
    shown = {"switch": ("Switching to another arm", 1 - 1 / arms.count)}
    if rounds["hit"].notna().any():
        shown["hit"] = ("Choosing the best arm", chance_of_a_hit(arms, rounds))
    figure, axes = panels(len(shown), 2.8)
    curves, optimal = _curves(rounds), style.everyone(by_round).dropna(subset="optimal_hit_rate")
    for panel, letter, (column, (title, chance)) in zip(axes, "AB", shown.items(), strict=False):
        for place, (label, rows) in enumerate(curves):
            step, look = rows["round"], {"color": colour(place)}
            if len(curves) > 1:  # several noisy curves would hide each other
                look = marked(place)
                step = (step - 1) * 10 // step.max() if step.max() >= _SHORT_GAME else step
            curve = pooled_mean(rows, column, step.to_numpy())
            style.band(panel, rows["round"].groupby(step).mean(), curve, label=label, **look)
        if column == "hit" and len(optimal):
            rate = optimal["optimal_hit_rate"]
            panel.plot(optimal["round"], rate, color=GREY, lw=0.9, label="Optimal play")
        panel.axhline(chance, color=INK, lw=0.7, ls=":", label="Random play")
        panel.set_title(f"{letter}  {title}" if len(shown) > 1 else title)
        percent(panel, "Share of choices")
        counted(panel, "Round")
    style.legend_below(figure, *axes)
    return figure


def by_level(cells: pd.DataFrame, measure: str, factors: list[str]) -> pd.DataFrame:
    """Person × level of the crossed factors."""
    labels = cells[factors].astype(str).agg(", ".join, axis=1)
    wide = cells[measure].groupby([cells["participant"], labels]).mean().unstack()
    return wide[in_label_order(set(wide.columns) - {""})]


def value_axis(axes: Axes, quantity: Quantity) -> None:
    if quantity.unit == SHARE:
        percent(axes, quantity.axis, whole=False)
    axes.set_ylabel(fill(quantity.axis, 32))


def by_cell(cells: pd.DataFrame, shown: Mapping[str, Quantity], factors: list[str]) -> Figure:
    figure, axes = panels(
        len(shown),
        2.5 if by_level(cells, next(iter(shown)), factors).columns.str.len().max() < 8 else 3.3,
        columns=2 if len(shown) == 4 else 3,
    )
    for panel, letter, (name, quantity) in zip(axes, ascii_uppercase, shown.items(), strict=False):
        wide = by_level(cells, name, factors)
        style.swarm(panel, wide)
        style.levels(panel, list(wide), ", ".join(factors).capitalize())
        value_axis(panel, quantity)
        panel.set_title(letter)
    return figure
