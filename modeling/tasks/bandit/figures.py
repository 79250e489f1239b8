"""The bandit's model-free figures: Figures 2 to 7 of Ferecatu and De Bruyn (2022)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import expit

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.diagnostics.rounds import FAST_SECONDS, halves
from manyarms.modeling.diagnostics.statistics import logit_by_person, margin, pooled_mean
from manyarms.modeling.report import style
from manyarms.modeling.report.game_figures import arm_name, best_arm, draw_choices
from manyarms.modeling.report.style import GREY, INK, colour, counted, marked, panels, percent
from manyarms.modeling.tasks.bandit.benchmarks import POLICIES
from manyarms.tasks.gittins import index_history, optimal_arms


def _logit_curve(rounds: pd.DataFrame, rewards: np.ndarray) -> pd.DataFrame:
    people = logit_by_person(rounds["switch"], rounds["last_reward"], rounds["participant"])
    log_odds = people @ np.array([np.ones(len(rewards)), rewards])
    mean, half = log_odds.mean(), margin(log_odds.sem(), len(people) - 1)
    return expit(pd.DataFrame({"mean": mean, "low": mean - half, "high": mean + half}))


def reactions(rounds: pd.DataFrame, by_reward: pd.DataFrame, points: str) -> Figure:
    timed = rounds["rt"].notna().any()
    two = rounds["last_reward"].nunique() == 2
    figure, (reward, *time) = panels(1 + timed, 2.7)
    for place, (half, rows) in enumerate(style.everyone(by_reward).groupby("half")):
        x, rate = rows["last_reward"], rows["switch_rate"]
        x = x + two * (place - 0.5) * 0.06 * (x.max() - x.min())  # side by side
        label = f"{str(half).capitalize()} half of the game"
        reach = [rate - rows["low"], rows["high"] - rate]
        reward.errorbar(x, rate, reach, ls="", lw=0.7, label=label, **marked(place))
        if not two:  # nothing lies between a win and a loss
            grid = np.linspace(x.min(), x.max())
            curve = _logit_curve(halves(rounds)[str(half)], grid)
            style.band(reward, grid, curve, color=colour(place), lw=0.9)
    relative = " less its condition’s level" * ("level" in rounds)
    reward.set(title="A  Switching after a reward", xlabel=f"Last reward{relative} ({points})")
    if two:
        reward.margins(x=0.4)
        reward.set_xticks(rounds["last_reward"].dropna().unique())
    percent(reward, "Choices that switched")
    style.legend_below(figure, reward)
    for axes in time:
        curve = pooled_mean(rounds, "rt", rounds["round"].to_numpy())
        style.band(axes, curve.index, curve, color=INK)
        axes.set(title="B  Time to choose", ylabel="Mean response time (s)", ylim=(0, None))
        counted(axes, "Round")
    return figure


def shades_best(rounds: pd.DataFrame, arms: Arms) -> bool:
    """Whether the best arm is known from the means, and is not always the same."""
    return "mean1" in rounds and not best_arm(arms) and bool(rounds["hit"].notna().any())


def individuals(examples: list[pd.DataFrame], arms: Arms) -> Figure:
    timed = any(rounds["rt"].notna().any() for rounds in examples)
    best = f" ({best_arm(arms)} is best)" if best_arm(arms) else ""
    figure = style.blank(3.0 if timed else 1.7)
    grid = figure.subplots(1 + timed, len(examples), squeeze=False, sharex="col", sharey="row")
    for column, rounds in zip(grid.T, examples, strict=True):
        draw_choices(column[0], rounds, arms.count)
        for arm, marks in enumerate(arms.best_in(rounds).T if shades_best(rounds, arms) else (), 1):
            spans = [(played - 0.5, 1) for played in rounds["round"][marks == 1]]
            column[0].broken_barh(
                spans, (arm - 0.25, 0.5), color="#bfe3d6", lw=0, aa=False, zorder=0
            )
        style.titled(column[0], f"Participant {rounds['name'].iloc[0]}")
        starts = rounds.groupby("game")["round"].min().sort_values().iloc[1:]
        for start in starts:
            column[0].axvline(start - 0.5, color=colour(1), lw=0.4, zorder=0)
        counted(column[-1], "Round (red lines part the games)" if len(starts) else "Round")
        if timed:
            column[1].vlines(rounds["round"], 0, rounds["rt"], color=colour(0), lw=1)
            column[1].axhline(FAST_SECONDS, color=INK, lw=0.7, ls=":")
    for axes, label in zip(grid[:, 0], (f"Arm{best}", "Response time (s)"), strict=False):
        axes.set_ylabel(label)
    return figure


def optimal_path(arms: Arms, rewards: np.ndarray, discount: float, points: str) -> Figure:
    prior_mean, sd = arms.prior_mean, arms.sd
    path = optimal_arms(rewards, prior_mean=prior_mean, sd=sd, discount=discount)
    mean, bonus = index_history(path, rewards, prior_mean=prior_mean, sd=sd, discount=discount)
    rounds = np.arange(1, len(path) + 1)
    figure, axes = panels(3, 2.5)
    titles = ("A  Gittins index", "B  Posterior mean", "C  Value of exploring")
    for panel, values, title in zip(axes, (mean + bonus, mean, bonus), titles, strict=True):
        for arm, line in enumerate(values.T):
            played = np.flatnonzero(path == arm).tolist() if panel is axes[0] else []
            look = {"markevery": played, "ms": 2.5, "lw": 1, **marked(arm)}
            panel.plot(rounds, line, label=arm_name(arm + 1, arms), **look)
        panel.set(title=title, ylabel=points.capitalize())
        counted(panel, "Round")
    style.legend_below(figure, axes[0])
    return figure


def earnings(games: pd.DataFrame, points: str) -> Figure:
    """Games of different lengths are shown per round, against the finite-horizon index."""
    equal = games["rounds"].nunique() == 1
    totals = games[list(POLICIES)].div(1 if equal else games["rounds"], axis=0).dropna(axis=1)
    figure, (boxes, *costs) = panels(1 + games["excess_exploration"].notna().any(), 2.7)
    for place, name in enumerate(totals):
        tint = colour(0) if name == "total" else GREY
        quartiles = totals[name].quantile([0, 0.25, 0.5, 0.75, 1]).to_numpy()
        boxes.plot(quartiles[[0, 4]], [place] * 2, color=tint, lw=0.9)
        boxes.barh(place, quartiles[3] - quartiles[1], 0.5, quartiles[1], color=tint)
        boxes.plot(totals[name].mean(), place, "o", color=INK, mfc="white", ms=4.5)
    boxes.set_yticks(range(totals.shape[1]), [POLICIES[name] for name in totals])
    boxes.use_sticky_edges = False
    boxes.invert_yaxis()
    boxes.set(
        title="A  Earnings",
        xlabel=f"Total ({points})" if equal else f"{points.capitalize()} a round",
    )
    if not costs:
        return figure
    (shortfall,) = costs

    names = (
        ["excess_exploration", "forgone"]
        if equal
        else ["excess_exploration_finite", "forgone_per_round"]
    )
    shortfall.plot(*games[names].to_numpy().T, "o", color=colour(0), alpha=0.55, mew=0)
    shortfall.axhline(0, color=GREY, lw=0.7)
    shortfall.axvline(0, color=GREY, lw=0.7)
    shortfall.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    shortfall.set(
        title="B  The cost of exploring",
        xlabel="Excess exploration (share of rounds)",
        ylabel=f"Forgone ({points})" if equal else f"Forgone ({points} a round)",
    )
    return figure
