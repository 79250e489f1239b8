"""Each game of each participant, in miniature and as a table."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import GAME
from manyarms.modeling.report.content import Block, Strip, Strips, Table
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.game_figures import best_arm, game_name
from manyarms.modeling.report.style import colour
from manyarms.modeling.report.wording import number, share

_SHOWN = [
    *("participant", "condition", "rounds", "total", "switch_rate", "hit_rate", "mean_rt"),
    *("forgone", "excess_exploration"),
]


def _path(rounds: np.ndarray, lane: int) -> str:
    """One SVG stroke for each run of consecutive rounds."""
    starts, ends = rounds[~np.isin(rounds - 1, rounds)], rounds[~np.isin(rounds + 1, rounds)]
    return "".join(f"M{a - 1} {lane}.5H{b}" for a, b in zip(starts, ends, strict=True))


def _strips(study: Described, task: str, games: pd.DataFrame, points: str) -> Strips:
    table, arms, strips = study.data.rounds[task], study.data.arms[task], []
    rows = table.groupby(GAME).indices
    rounds, chosen = table["round"].to_numpy(), table["arm"].to_numpy()
    for _, game in games.iterrows():
        own = rows[tuple(game[name] for name in GAME)]
        paths = [
            (colour(lane), _path(rounds[own][chosen[own] == lane + 1], lane))
            for lane in range(arms.count)
        ]
        note = f"{number(game['total'], 0)} {points}, {share(game['hit_rate'])} hits"
        strips.append(Strip(game_name(game), note, rounds[own].max(), arms.count, paths))
    top = "the best arm" if best_arm(arms) == 1 else "arm 1"
    caption = f"Every {task} game. Rounds run from left to right; the top lane is {top}."
    return Strips(caption, strips)


def each_game(study: Described, task: str, points: str) -> list[Block]:
    whole = study.table(f"{task}_by_participant", f"Each {task} game.")
    shown = whole.frame[[name for name in _SHOWN if name in whole.frame]]
    strips = _strips(study, task, study.tables[whole.name], points)
    return [strips, Table(whole.name, whole.caption, shown, True)]
