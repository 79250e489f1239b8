"""A schedule: every game that one participant will play in a step, drawn beforehand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.table_files import read_table, table_bytes, to_numbers

MAX_ARMS, MAX_ROUNDS = 9, 50_000
REDRAW = "Run `manyarms draw` to draw the stimuli again"


@dataclass(frozen=True, eq=False)
class Game:
    """One game of a schedule. Arms count from 0.

    Args:
        rewards: Round × arm: the whole points that each arm would pay.
        means: What each arm pays on average, as round × arm, or as one row for the whole game.
            Hits and regret are read from these.
        forced: For the opening rounds, the arm that must be played, or None for a free choice.
        block: Games count in blocks, from 1, with a break between two blocks.
        buttons: The arm behind each button, from left to right. By default they are in order.
        sds: Each arm's SD, if the arms differ in risk.

    >>> manyarms.Game(rewards=[[3, 7], [5, 6]], means=[4, 6], forced=[0])
    """

    rewards: np.ndarray
    means: np.ndarray
    forced: Sequence[int | None] = ()
    block: int = 1
    buttons: Sequence[int] = ()
    sds: Sequence[float] | np.ndarray = ()

    def __post_init__(self) -> None:
        rewards, means = np.asarray(self.rewards), np.asarray(self.means)
        rewards, means = rewards + 0, means + 0  # True and False become 1 and 0
        if (
            rewards.ndim != 2
            or not rewards.size
            or means.shape not in (rewards.shape, rewards.shape[1:])
        ):
            raise ManyarmsError(
                f"A game has rewards of shape {rewards.shape} and means of shape {means.shape}. "
                "Give rewards as round × arm, and means likewise or as one for each arm."
            )
        object.__setattr__(self, "rewards", rewards)
        object.__setattr__(
            self, "means", means if means.ndim == 2 else means[None].repeat(len(rewards), 0)
        )
        object.__setattr__(
            self, "buttons", tuple(map(int, self.buttons)) or tuple(range(self.arms))
        )

    @property
    def rounds(self) -> int:
        return len(self.rewards)

    @property
    def arms(self) -> int:
        return self.rewards.shape[1]

    def opening(self, rounds: int | None) -> "Game":
        """The same game, cut to this length."""
        return replace(self, rewards=self.rewards[:rounds], means=self.means[:rounds])

    def buttons_of(self, arms: Iterable[int]) -> list[int]:
        """The buttons that play these arms."""
        return [self.buttons.index(arm) for arm in arms]

    def forced_arm(self, played: int) -> int | None:
        arm = self.forced[played] if played < len(self.forced) else None
        return None if arm is None else int(arm)


Schedule = list[Game]


def best_arms(means: np.ndarray) -> np.ndarray:
    """1 for each arm with the highest mean along the last axis, else 0. NaN where all arms tie
    or a mean is unknown, since no choice is then a hit or a miss."""
    highest = means.max(axis=-1, keepdims=True)
    return np.where(highest > means.min(axis=-1, keepdims=True), means == highest, np.nan)


def require_playable(schedule: Schedule, source: object) -> Schedule:
    if not schedule or not all(isinstance(game, Game) for game in schedule):
        raise ManyarmsError(f"{source}: a schedule is a list of one or more manyarms.Game.")
    arms = schedule[0].arms
    for number, game in enumerate(schedule, 1):
        rules = {
            f"2 to {MAX_ARMS} arms, as many as the others": 2 <= game.arms == arms <= MAX_ARMS,
            "whole numbers as rewards": (game.rewards % 1 == 0).all(),
            "a number for every mean": np.isfinite(game.means).all(),
            "forced arms that count from 0": {*game.forced} <= {None, *range(arms)},
            "an SD for each arm, if any game has": len(game.sds)
            == len(schedule[0].sds)
            in (0, arms),
            "each arm behind one button": sorted(game.buttons) == [*range(arms)],
        }
        if broken := [rule for rule, kept in rules.items() if not kept]:
            raise ManyarmsError(f"{source}: game {number} must have {broken[0]}.")
    if sum(game.rounds for game in schedule) > MAX_ROUNDS:
        raise ManyarmsError(f"{source}: a schedule may have {MAX_ROUNDS:,} rounds. Shorten it.")
    return schedule


def by_arm(name: str, arms: int) -> list[str]:
    """The columns that hold something for each arm, such as mean1 and mean2."""
    return [f"{name}{arm}" for arm in range(1, arms + 1)]


def schedule_file(schedule: Schedule) -> bytes:
    """In files, arms count from 1."""
    rows = [
        (number, played + 1, game.block, None if forced is None else forced + 1)
        + (*game.rewards[played], *game.means[played], *(arm + 1 for arm in game.buttons))
        + tuple(game.sds)
        for number, game in enumerate(schedule, 1)
        for played in range(game.rounds)
        for forced in [game.forced_arm(played)]
    ]
    kinds = ("draw", "mean", "button", *["sd"] * bool(len(schedule[0].sds)))
    each = [name for kind in kinds for name in by_arm(kind, schedule[0].arms)]
    return table_bytes(pd.DataFrame(rows, columns=["game", "round", "block", "forced", *each]))


def numbers_in(table: pd.DataFrame, columns: Iterable[str], path: Path) -> pd.DataFrame:
    numbers = {}
    for column in columns:
        cells = table[column]
        numbers[column] = to_numbers(cells).to_numpy()
        if (wrong := np.isnan(numbers[column]) & (cells.to_numpy() != "")).any():
            line, cell = cells.index[wrong][0], cells[wrong].iloc[0]
            raise ManyarmsError(f"{path}, line {line}: {column} is '{cell}'. Give a number.")
    return pd.DataFrame(numbers, table.index)


def numbered_in_order(games: np.ndarray, rounds: np.ndarray) -> np.ndarray:
    """For sorted rows: whether each follows on, with games and their rounds counted from 1."""
    _, starts, game = np.unique(games, return_index=True, return_inverse=True)
    return (games == game + 1) & (rounds == np.arange(len(games)) - starts[game] + 1)


@lru_cache(maxsize=4)
def _checked_rounds(path: Path, _content: bytes, arms: int) -> pd.DataFrame:
    """A session asks for its schedule several times; it is checked again only if it changed."""
    each = [name for kind in ("draw", "mean", "button") for name in by_arm(kind, arms)]
    columns = ["game", "round", "block", "forced", *each]
    table = read_table(path, required=columns)
    sds = by_arm("sd", arms) if set(by_arm("sd", arms)) <= set(table) else []
    table = numbers_in(table, columns + sds, path).sort_values(["game", "round"])
    in_order = numbered_in_order(table["game"].to_numpy(), table["round"].to_numpy())
    if not (sound := in_order & table.drop(columns="forced").notna().all(axis=1)).all():
        raise ManyarmsError(f"{path}, line {sound.idxmin()}: a round or a cell is lost. {REDRAW}.")
    return table


def read_schedule(path: Path, arms: int) -> Schedule:
    table = _checked_rounds(path, path.read_bytes(), arms)
    # As arrays, since selecting from a DataFrame game by game is slow.
    draws, means, buttons, sds = (
        table.filter(by_arm(kind, arms)).to_numpy() for kind in ("draw", "mean", "button", "sd")
    )
    forced = [None if np.isnan(arm) else int(arm) - 1 for arm in table["forced"].tolist()]
    blocks, starts = table["block"].tolist(), np.flatnonzero(table["round"] == 1).tolist()
    schedule = [
        Game(draws[a:b], means[a:b], forced[a:b], int(blocks[a]), buttons[a] - 1, sds[a])
        for a, b in pairwise([*starts, len(table)])
    ]
    return require_playable(schedule, path)
