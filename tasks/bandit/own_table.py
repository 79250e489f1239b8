"""A researcher's own table of rewards, with a row a round."""

from itertools import takewhile
from pathlib import Path

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.table_files import name_key, read_table
from manyarms.tasks.bandit.rewards import MOST_POINTS
from manyarms.tasks.schedule import MAX_ARMS, Game, Schedule, by_arm, numbers_in, require_playable


def read_games(path: Path) -> tuple[Schedule, bool]:
    """The games, and whether the table gives means. If not, each round's rewards stand in."""
    table = read_table(path, required=("round", "arm1", "arm2")).rename(columns=name_key)
    draws, means = (
        list(takewhile(table.__contains__, by_arm(stem, MAX_ARMS + 1))) for stem in ("arm", "mean")
    )
    if means and len(means) != len(draws):
        raise ManyarmsError(f"{path} has {len(draws)} arms. Give a mean for each, or for none.")
    table = table if "game" in table else table.assign(game="1")
    if strays := list(table.columns.drop(["game", "round", *draws, *means])):
        raise ManyarmsError(
            f"{path}: '{strays[0]}' is not game, round, arm1… or mean1…. Rename or remove it."
        )
    rows = numbers_in(table, table.columns, path).sort_values(["game", "round"])
    games = rows.groupby("game")
    rules = {
        "a number in every cell": rows.notna().all(axis=1),
        "each game's rounds once each, from 1": rows["round"] == games.cumcount() + 1,
        f"whole rewards within ±{MOST_POINTS}": (
            (rows[draws] % 1 == 0) & (rows[draws].abs() <= MOST_POINTS)
        ).all(axis=1),
    }
    for rule, kept in rules.items():
        if not kept.all():
            raise ManyarmsError(f"{path}, line {kept.idxmin()}: give {rule}.")
    schedule = [Game(own[draws].to_numpy(np.int64), own[means or draws]) for _, own in games]
    return require_playable(schedule, path), bool(means)
