"""The files under stimuli/: drawing, writing and reading them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.sessions.study.protocol import Protocol
from manyarms.tables import read_table, table_bytes, to_numbers
from manyarms.tasks.bandit.design import BanditStep, draw_rewards
from manyarms.tasks.bandit.sets import draw_sets
from manyarms.tasks.horizon.design import (
    FORCED_TRIALS,
    SCHEDULE_COLUMNS,
    HorizonStep,
    draw_schedule,
)
from manyarms.tasks.settings import read_text

SETS, DRAWN_WITH = "stimuli/sets.csv", "stimuli/drawn-with.json"
PRACTICE = "practice"
PRACTICE_ROUNDS = 100
REDRAW = "Run `manyarms draw` to draw the stimuli again"


def seeded(protocol: Protocol, purpose: str) -> np.random.Generator:
    return np.random.default_rng([protocol.seed, *purpose.encode()])


def schedule_path(folder: Path, code: str) -> Path:
    return folder / "stimuli" / "horizon" / f"{code}.csv"


def _settings(protocol: Protocol) -> dict[str, object]:
    """The settings that the stimuli depend on."""
    settings: dict[str, object] = {}
    if protocol.steps_of(BanditStep):
        settings["bandit"] = protocol.bandit.model_dump(mode="json")
    if protocol.horizon:
        drawn = {"games", "horizons", "differences", "anchors", "sd"}
        settings["horizon"] = protocol.horizon.model_dump(mode="json", include=drawn)
    return settings


def draw_stimuli(protocol: Protocol) -> dict[str, bytes]:
    """The files that all codes share. The last one vouches for the rest, so is written last."""
    files = {}
    if lengths := [length for step in protocol.steps_of(BanditStep) for length in step.lengths]:
        sets = draw_sets(protocol.bandit, lengths, seeded(protocol, "sets"))
        practice = draw_rewards(protocol.bandit, PRACTICE_ROUNDS, seeded(protocol, PRACTICE))
        files[SETS] = sets_file(sets | {PRACTICE: practice})
    return files | {DRAWN_WITH: f"{json.dumps(_settings(protocol))}\n".encode()}


def draw_schedules(
    folder: Path, protocol: Protocol, codes: Sequence[str]
) -> Iterator[tuple[Path, bytes]]:
    if protocol.horizon:
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        unseen = not console.is_terminal
        for code in track(codes, "Schedules", console=console, transient=True, disable=unseen):
            schedule = draw_schedule(protocol.horizon, seeded(protocol, f"horizon/{code}"))
            path = schedule_path(folder, code)
            path.parent.mkdir(exist_ok=True)
            yield path, table_bytes(schedule.astype({"forced_side": "Int64"}))


def sets_file(sets: Mapping[str, np.ndarray]) -> bytes:
    rows = [(name, n, *row) for name, table in sets.items() for n, row in enumerate(table, 1)]
    arms = [f"arm{arm}" for arm in range(1, len(rows[0]) - 1)]
    return table_bytes(pd.DataFrame(rows, columns=["set", "round", *arms]))


def _numbers(table: pd.DataFrame, columns: Iterable[str], path: Path) -> pd.DataFrame:
    numbers = pd.DataFrame({column: to_numbers(table[column]) for column in columns})
    for column, values in numbers.items():
        for line in table.index[values.isna() & (table[column] != "")][:1]:
            cell = table.at[line, column]
            raise ManyarmsError(f"{path}, line {line}: {column} is '{cell}'. Give a number.")
    return numbers


def read_sets(path: Path, arms: int) -> dict[str, np.ndarray]:
    columns = ["round", *(f"arm{arm}" for arm in range(1, arms + 1))]
    table, sets = read_table(path, required=("set", *columns)), {}
    for name, rows in _numbers(table, columns, path).groupby(table["set"], sort=False):
        rewards = rows.sort_values("round").to_numpy(float)
        if not np.array_equal(rewards[:, 0], np.arange(1, len(rows) + 1)):
            raise ManyarmsError(f"{path}: set '{name}' must have each round once, counting from 1.")
        rewards = rewards[:, 1:]
        sets[str(name)] = rewards.astype(np.int64) if (rewards % 1 == 0).all() else rewards
    return sets


def read_schedule(path: Path, step: HorizonStep) -> pd.DataFrame:
    if not path.exists():
        raise ManyarmsError(f"{path} is missing. Restore it. {REDRAW} if no one has played yet.")
    return _checked_schedule(path, path.read_bytes(), step).copy()


@lru_cache(maxsize=1)
def _checked_schedule(path: Path, _content: bytes, step: HorizonStep) -> pd.DataFrame:
    """A session asks for its schedule several times; it is checked again only if it changed."""
    table = _numbers(read_table(path, required=SCHEDULE_COLUMNS), SCHEDULE_COLUMNS, path)
    table = table.sort_values(["game", "trial"])
    whole, games = table.drop(columns="forced_side"), table.groupby("game")
    sound = (
        ((whole % 1 == 0) & (whole >= 0)).all(axis=1)
        & (table["game"] == games.ngroup() + 1)
        & (table["trial"] == games.cumcount() + 1)
        & (games["trial"].transform("size") == FORCED_TRIALS + table["horizon"])
        & table["horizon"].isin(step.horizons)
        & np.where(
            table["trial"] > FORCED_TRIALS,
            table["forced_side"].isna(),
            table["forced_side"].isin([0, 1]),
        )
    )
    if not sound.all() or games.ngroups != step.games:
        where = f", line {sound.idxmin()}" if not sound.all() else ""
        raise ManyarmsError(f"{path}{where}: the games do not fit the protocol. {REDRAW}.")
    return table.astype(dict.fromkeys(whole.columns, np.int64)).reset_index(drop=True)


def require_drawn(folder: Path, protocol: Protocol) -> None:
    """Refuse stimuli that were drawn before the protocol's settings were edited."""
    try:
        drawn = json.loads(read_text(folder / DRAWN_WITH))
    except ValueError:
        drawn = {}
    for task, settings in _settings(protocol).items():
        if drawn.get(task) != settings:
            raise ManyarmsError(
                f"{folder}: the {task} settings differ from the stimuli's. {REDRAW}."
            )


def require_enough(path: Path, protocol: Protocol, tables: Mapping[str, np.ndarray]) -> None:
    """Refuse reward tables that are too short for the games, or that hold impossible rewards."""
    design = protocol.bandit
    for step in protocol.steps_of(BanditStep):
        needed = dict.fromkeys(tables or ["set1"], max(step.lengths)) | {
            PRACTICE: step.practice_rounds
        }
        for name, rounds in needed.items():
            if (have := len(tables.get(name, ()))) < rounds:
                raise ManyarmsError(
                    f"{path}: set '{name}' has {have} rounds of {rounds}. {REDRAW}."
                )
    for name, table in tables.items():
        possible = (table % 1 == 0) & (table >= design.lowest) & (table <= design.highest)
        for played, arm in np.argwhere(~possible)[:1]:
            raise ManyarmsError(
                f"{path}: set '{name}', round {played + 1}, arm{arm + 1} is {table[played, arm]}. "
                f"Give a whole number from {design.lowest} to {design.highest}."
            )
