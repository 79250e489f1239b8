"""A participant's file of Horizon trials, and the games in it."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.table_files import read_table
from manyarms.tasks.horizon.design import FORCED_TRIALS, SCHEDULE_COLUMNS, HorizonStep
from manyarms.tasks.schedule import REDRAW, Game, Schedule, numbers_in


def games_in(trials: pd.DataFrame, block_of: Callable[[int], int]) -> Schedule:
    rewards, means = (trials[[f"{x}_left", f"{x}_right"]].to_numpy() for x in ("reward", "mean"))
    forced, starts = trials["forced_side"].tolist(), np.flatnonzero(trials["trial"] == 1).tolist()
    return [
        Game(rewards[a:b], means[a:b], forced[a : a + FORCED_TRIALS], block_of(number))
        for number, (a, b) in enumerate(zip(starts, [*starts[1:], None], strict=False), 1)
    ]


def read_trials(path: Path, step: HorizonStep) -> pd.DataFrame:
    return _checked_trials(path, path.read_bytes(), step.games, step.horizons).copy()


@lru_cache(maxsize=4)
def _checked_trials(
    path: Path, _content: bytes, count: int, horizons: tuple[int, ...]
) -> pd.DataFrame:
    """A session asks for its schedule several times; it is checked again only if it changed."""
    table = numbers_in(read_table(path, required=SCHEDULE_COLUMNS), SCHEDULE_COLUMNS, path)
    table = table.sort_values(["game", "trial"])
    whole, games = table.drop(columns="forced_side"), table.groupby("game")
    sound = (
        ((whole % 1 == 0) & (whole >= 0)).all(axis=1)
        & (table["game"] == games.ngroup() + 1)
        & (table["trial"] == games.cumcount() + 1)
        & (games["trial"].transform("size") == FORCED_TRIALS + table["horizon"])
        & table["horizon"].isin(horizons)
        & np.where(
            table["trial"] > FORCED_TRIALS,
            table["forced_side"].isna(),
            table["forced_side"].isin([0, 1]),
        )
    )
    if not sound.all() or games.ngroups != count:
        where = f", line {sound.idxmin()}" if not sound.all() else ""
        raise ManyarmsError(f"{path}{where}: the games do not fit the protocol. {REDRAW}.")
    return table.astype(dict.fromkeys(whole.columns, np.int64)).reset_index(drop=True)
