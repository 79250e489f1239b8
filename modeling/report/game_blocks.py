"""Each participant's play, in miniature and as a table."""

import numpy as np
import pandas as pd

from manyarms.modeling.diagnostics.effects import CELL
from manyarms.modeling.diagnostics.rounds import scored_rounds
from manyarms.modeling.report.content import Block, Strip, Strips, Table
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.game_figures import best_arm, end_to_end
from manyarms.modeling.report.style import GREY, colour
from manyarms.modeling.report.wording import number, share, sized

_SHOWN = [
    *("participant", "condition", "session", "game", "rounds", "total", "switch_rate", "hit_rate"),
    *("mean_rt", "forgone", "excess_exploration"),
]


def _path(rounds: np.ndarray, lane: int) -> str:
    """One SVG stroke for each run of consecutive rounds."""
    starts, ends = rounds[~np.isin(rounds - 1, rounds)], rounds[~np.isin(rounds + 1, rounds)]
    return "".join(f"M{a - 1} {lane}.5H{b}" for a, b in zip(starts, ends, strict=True))


def _strips(study: Described, task: str, points: str) -> Strips:
    arms, strips = study.data.arms[task], []
    table = end_to_end(scored_rounds(study.data.rounds[task], arms))
    people = table.groupby(CELL, sort=False)
    rounds, chosen = table["round"].to_numpy(), table["arm"].to_numpy()
    games = table["game_id"].to_numpy()
    summary = people.agg({"name": "first", "reward": "sum", "hit": "mean"})
    for cell, name, total, hits in summary.itertuples():
        own = people.indices[cell]
        paths = [
            (colour(lane), _path(rounds[own][chosen[own] == lane + 1], lane))
            for lane in range(arms.count)
        ]
        if len(ends := rounds[own][:-1][np.diff(games[own]) != 0]):
            paths.append((GREY, "".join(f"M{end} 0V{arms.count}" for end in ends)))
        earned = sized(total)[0] if total % 1 else number(total, 0)
        note = f"{earned} {points}" + f", {share(hits)} hits" * bool(pd.notna(hits))
        strips.append(Strip(name, note, rounds[own].max(), arms.count, paths))
    top = "the best arm" if best_arm(arms) == 1 else "arm 1"
    joined = ", with a person’s games parted by grey lines" * (
        table["game_id"].nunique() > len(summary)
    )
    caption = f"Every {task} game. Rounds run from left to right{joined}; the top lane is {top}."
    return Strips(caption, strips)


def each_game(study: Described, task: str, points: str) -> list[Block]:
    whole = study.table(f"{task}_by_participant", f"Each {task} game.")
    frame = whole.frame
    constant = [name for name in ("session", "game") if frame[name].nunique() == 1]
    shown = frame[[name for name in _SHOWN if name in frame and name not in constant]]
    return [_strips(study, task, points), Table(whole.name, whole.caption, shown, True)]
