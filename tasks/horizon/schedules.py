"""A participant's file of Horizon trials, and the games in it."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.table_files import read_table
from manyarms.tasks.horizon.design import FORCED_TRIALS, SCHEDULE_COLUMNS, HorizonStep
from manyarms.tasks.schedule import REDRAW, Game, Schedule, numbered_in_order, numbers_in


def games_in(trials: pd.DataFrame, block_of: Callable[[int], int]) -> Schedule:
    rewards, means = (
        np.column_stack([trials[f"{x}_left"], trials[f"{x}_right"]]) for x in ("reward", "mean")
    )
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
    # As arrays, which are checked several times faster than a DataFrame.
    columns = {name: column.to_numpy() for name, column in table.items()}
    game, trial, horizon, forced = (columns[x] for x in ("game", "trial", "horizon", "forced_side"))
    whole = {name: column for name, column in columns.items() if name != "forced_side"}
    _, group, sizes = np.unique(game, return_inverse=True, return_counts=True)
    sound = (
        np.all([(column == np.floor(column)) & (column >= 0) for column in whole.values()], axis=0)
        & numbered_in_order(game, trial)
        & (sizes[group] == FORCED_TRIALS + horizon)
        & np.isin(horizon, horizons)
        & np.where(trial > FORCED_TRIALS, np.isnan(forced), np.isin(forced, [0, 1]))
    )
    if not sound.all() or len(sizes) != count:
        where = f", line {table.index[sound.argmin()]}" if not sound.all() else ""
        raise ManyarmsError(f"{path}{where}: the games do not fit the protocol. {REDRAW}.")
    return pd.DataFrame(columns | {name: column.astype(np.int64) for name, column in whole.items()})
