"""Figures that suit any task of free choices."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from manyarms.modeling.data.dataset import GAME, Arms
from manyarms.modeling.report import style
from manyarms.modeling.report.style import GREY, INK, colour, counted, marked, panels, percent


def best_arm(arms: Arms) -> int | None:
    """The number, from 1, of the arm that is always the only best one; None if there is none."""
    best = np.flatnonzero(arms.best_in({}) == 1)
    return int(best[0]) + 1 if len(best) == 1 else None


def arm_name(arm: int, arms: Arms) -> str:
    return f"Arm {arm}" + " (best)" * (arm == best_arm(arms))


def chance_of_a_hit(arms: Arms, rounds: pd.DataFrame) -> float:
    """More than one in the number of arms, where best arms tie."""
    best = arms.best_in(rounds)
    return 1 / arms.count if np.isnan(best).all() else float(np.nanmean(best))


def game_name(game: pd.Series) -> str:
    return f"{game['participant']} ({game['condition']})".removesuffix(" ()")


def examples(games: pd.DataFrame) -> pd.DataFrame:
    """Up to three games, from the 10th, 50th and 90th percentiles of switching."""
    ranked = games.dropna(subset="switch_rate").sort_values("switch_rate", kind="stable")
    places = np.round(np.array([0.1, 0.5, 0.9]) * (len(ranked) - 1)).astype(int)
    return ranked.iloc[np.unique(places)] if len(ranked) else ranked


def rounds_of(table: pd.DataFrame, game: pd.Series) -> pd.DataFrame:
    return table.merge(game[GAME].to_frame().T.infer_objects())


def draw_choices(axes: Axes, rounds: pd.DataFrame, arms: int) -> None:
    axes.plot(rounds["round"], rounds["arm"], color=GREY, lw=0.5, drawstyle="steps-mid")
    axes.plot(rounds["round"], rounds["arm"], "o", color=INK, ms=1.8)
    axes.set(yticks=range(1, arms + 1), ylim=(arms + 0.4, 0.6))


def learning(by_round: pd.DataFrame, arms: Arms, rounds: pd.DataFrame) -> Figure:
    figure, (switching, hits) = panels(2, 2.8)
    groups = style.conditions(by_round)
    for place, (label, rows) in enumerate(groups):
        look: dict = {"color": colour(place)}
        if len(groups) > 1:  # several noisy curves would hide each other
            tenth = (rows["round"] - 1) * 10 // rows["round"].max()
            rows, look = rows.groupby(tenth.to_numpy()).mean(numeric_only=True), marked(place)
        switching.plot(rows["round"], rows["switch_rate"], label=label, **look)
        hits.plot(rows["round"], rows["hit_rate"], **look)
    rows = style.everyone(by_round)
    if rows["optimal_hit_rate"].notna().any():
        hits.plot(rows["round"], rows["optimal_hit_rate"], color=GREY, lw=0.9, label="Optimal play")
    for axes, chance, title in (
        (switching, 1 - 1 / arms.count, "A  Switching to another arm"),
        (hits, chance_of_a_hit(arms, rounds), "B  Choosing the best arm"),
    ):
        axes.axhline(chance, color=INK, lw=0.7, ls=":", label="Random play")
        axes.set_title(title)
        percent(axes, "Share of choices")
        counted(axes, "Round")
    style.legend_below(figure, switching, hits)
    return figure
