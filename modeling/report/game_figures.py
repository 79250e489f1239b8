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
_FEWEST_GAMES = 30  # to draw every round of a long game
_MOST_EXAMPLE_ROUNDS = 100
_MOST_SPLIT = 6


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
    """The scored rounds of up to three people, with as many games end to end as can be read."""
    joined = end_to_end(rounds)
    begins = joined.groupby("game_id")["round"].transform("min")
    people = joined[begins <= _MOST_EXAMPLE_ROUNDS].groupby(CELL)
    return [people.get_group(cell) for cell in examples(rates(rounds, CELL)).index]


def draw_choices(axes: Axes, rounds: pd.DataFrame, arms: int) -> None:
    axes.plot(rounds["round"], rounds["arm"], color=GREY, lw=0.5, drawstyle="steps-mid")
    axes.plot(rounds["round"], rounds["arm"], "o", color=INK, ms=1.8)
    axes.set(yticks=range(1, arms + 1), ylim=(arms + 0.4, 0.6))


def curves_of(rounds: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """The rounds of each condition, else of each session, else of everyone, with a label.

    Conditions that people play again are split by session too, if the curves stay few.
    """
    if len(labels := in_label_order(set(rounds["condition"].unique()) - {""})) > 1:
        curves = [(f"Condition {label}", rounds[rounds["condition"] == label]) for label in labels]
        again = rounds.groupby(["participant", "condition"])["session"].nunique().max() > 1
        if not again or len(labels) * rounds["session"].nunique() > _MOST_SPLIT:
            return curves
        return [
            (f"{label}, session {session}", own)
            for label, rows in curves
            for session, own in rows.groupby("session")
        ]
    if rounds["session"].nunique() > 1:
        return [(f"Session {session}", rows) for session, rows in rounds.groupby("session")]
    return [("Participants", rounds)]


def draw_chance(axes: Axes, level: float) -> None:
    axes.axhline(level, color=INK, lw=0.7, ls=":", label="Random play")


def regret_of_chance(arms: Arms, rounds: pd.DataFrame) -> float:
    worth = np.atleast_2d(arms.regret_base(rounds.dropna(subset="regret")))
    return float((worth.max(axis=-1) - worth.mean(axis=-1)).mean())


def learning(rounds: pd.DataFrame, arms: Arms, by_round: pd.DataFrame, points: str) -> Figure:
    """Switching over a game's scored rounds, and hits and regret where they are known."""
    shown = {"switch": ("Switching to another arm", 1 - 1 / arms.count)}
    if rounds["hit"].notna().any():
        shown["hit"] = ("Choosing the best arm", chance_of_a_hit(arms, rounds))
    if rounds["regret"].notna().any():
        shown["regret"] = ("Regret", regret_of_chance(arms, rounds))
    figure, axes = panels(len(shown), 2.8)
    curves, optimal = curves_of(rounds), style.everyone(by_round).dropna(subset="optimal_hit_rate")
    # Several noisy curves would hide each other, and one of few games would hide itself.
    coarse = len(curves) > 1 or rounds["game_id"].nunique() < _FEWEST_GAMES
    for panel, letter, (column, (title, chance)) in zip(axes, "ABC", shown.items(), strict=False):
        for place, (label, rows) in enumerate(curves):
            step, look = rows["round"], {"color": colour(place)}
            if coarse or step.max() < _SHORT_GAME:
                look = marked(place)
                step = (step - 1) * 10 // step.max() if step.max() >= _SHORT_GAME else step
            curve = pooled_mean(rows, column, step.to_numpy())
            style.band(panel, rows["round"].groupby(step).mean(), curve, label=label, **look)
        if column == "hit" and len(optimal):
            rate = optimal["optimal_hit_rate"]
            panel.plot(optimal["round"], rate, color=GREY, lw=0.9, label="Optimal play")
        draw_chance(panel, chance)
        panel.set_title(f"{letter}  {title}" if len(shown) > 1 else title)
        if column == "regret":
            panel.set(ylabel=f"{points.capitalize()} a round", ylim=(0, None))
        else:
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
        style.swarm(panel, wide, limits=quantity.limits)
        style.levels(panel, list(wide), ", ".join(factors).capitalize())
        value_axis(panel, quantity)
        panel.set_title(letter)
    return figure
