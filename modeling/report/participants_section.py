"""The report on each participant."""

import numpy as np
import pandas as pd

from manyarms.modeling.report.analysis import Analysis
from manyarms.modeling.report.content import Section, Strip, Strips, Table
from manyarms.modeling.report.style import colour
from manyarms.modeling.report.wording import number, share
from manyarms.modeling.tasks.bandit.figures import game_name
from manyarms.modeling.tasks.bandit.measures import GAME

_SHOWN = [
    *("participant", "condition", "rounds", "total", "switch_rate", "hit_rate", "mean_rt"),
    *("forgone", "excess_exploration"),
]


def _path(rounds: np.ndarray, lane: int) -> str:
    """One SVG stroke for each run of consecutive rounds."""
    starts, ends = rounds[~np.isin(rounds - 1, rounds)], rounds[~np.isin(rounds + 1, rounds)]
    return "".join(f"M{a - 1} {lane}.5H{b}" for a, b in zip(starts, ends, strict=True))


def _strips(study: Analysis, games: pd.DataFrame) -> Strips:
    data, strips = study.data, []
    rows = data.bandit.groupby(GAME).indices
    rounds, arms = data.bandit["round"].to_numpy(), data.bandit["arm"].to_numpy()
    for _, game in games.iterrows():
        own = rows[tuple(game[name] for name in GAME)]
        paths = [
            (colour(lane), _path(rounds[own][arms[own] == lane + 1], lane))
            for lane in range(data.arms)
        ]
        note = f"{number(game['total'], 0)} clicks, {share(game['hit_rate'])} hits"
        strips.append(Strip(game_name(game), note, rounds[own].max(), data.arms, paths))
    caption = "Every bandit game. Rounds run from left to right; the top lane is the best arm."
    return Strips(caption, strips)


def participants(study: Analysis) -> Section:
    section = Section("Each participant")
    if (games := study.tables.get("bandit_by_participant")) is not None:
        whole = study.table("bandit_by_participant", "Each bandit game.")
        shown = whole.frame[[name for name in _SHOWN if name in whole.frame]]
        section.blocks += [_strips(study, games), Table(whole.name, whole.caption, shown, True)]
    if len(study.tables.get("horizon_by_participant", ())):
        caption = "Each Horizon participant; h is the horizon, and bonus and noise are in points."
        section.blocks.append(
            study.table("horizon_by_participant", caption, folded=games is not None)
        )
    return section
