"""Stimulus sets that are alike, so that no participant's set is luckier than another's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.table_files import read_table
from manyarms.tasks.bandit.design import BanditDesign, BanditStep, draw_rewards
from manyarms.tasks.game import PRACTICE
from manyarms.tasks.gittins import optimal_paths
from manyarms.tasks.schedule import REDRAW, numbers_in

FILE = "stimuli/sets.csv"
CANDIDATES_PER_SET = 60
MEASURES = ("optimal_total", "optimal_hit_rate", "optimal_switches")


def _optimal_play(design: BanditDesign, tables: np.ndarray) -> np.ndarray:
    """The MEASURES of each table's Gittins path, averaged over the orders of breaking ties."""
    paths = optimal_paths(tables, prior_mean=design.prior_mean, sd=design.sd)
    by_order = (
        paths.rewards.sum(axis=-1),
        (np.array(design.means)[paths.arms] == max(design.means)).mean(axis=-1),
        (np.diff(paths.arms) != 0).sum(axis=-1),
    )
    return np.stack(by_order, axis=-1).mean(axis=-2)


def draw_sets(
    design: BanditDesign, lengths: Sequence[int], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Of many draws, keep those whose optimal paths are the most typical at every game length."""
    # Many arms mean many orders of breaking ties, so fewer candidates keep this quick.
    count = max(design.sets * CANDIDATES_PER_SET * 3 // len(design.means), design.sets)
    count = min(count, max(600, 2 * design.sets))
    candidates = np.stack([draw_rewards(design, max(lengths), rng) for _ in range(count)])
    measures = np.hstack([_optimal_play(design, candidates[:, :n]) for n in sorted(set(lengths))])
    spread = measures.std(axis=0)
    distance = (measures - np.median(measures, axis=0)) / np.where(spread > 0, spread, 1)
    typical = np.sort(np.argsort((distance**2).sum(axis=1), kind="stable")[: design.sets])
    return {f"set{number}": candidates[index] for number, index in enumerate(typical, 1)}


def likeness(
    design: BanditDesign, sets: Mapping[str, np.ndarray], lengths: Sequence[int]
) -> pd.DataFrame:
    """A row for each game length and set, with what optimal play does on it."""
    rows = [
        (rounds, name, *_optimal_play(design, table[:rounds]))
        for rounds in sorted(set(lengths))
        for name, table in sets.items()
    ]
    return pd.DataFrame(rows, columns=["rounds", "set", *MEASURES])


def sets_table(sets: Mapping[str, np.ndarray]) -> pd.DataFrame:
    rows = [(name, n, *row) for name, table in sets.items() for n, row in enumerate(table, 1)]
    arms = [f"arm{arm}" for arm in range(1, len(rows[0]) - 1)]
    return pd.DataFrame(rows, columns=["set", "round", *arms])


def read_sets(path: Path, arms: int) -> dict[str, np.ndarray]:
    columns = ["round", *(f"arm{arm}" for arm in range(1, arms + 1))]
    table, sets = read_table(path, required=("set", *columns)), {}
    for name, rows in numbers_in(table, columns, path).groupby(table["set"], sort=False):
        rewards = rows.sort_values("round").to_numpy(float)
        if not np.array_equal(rewards[:, 0], np.arange(1, len(rows) + 1)):
            raise ManyarmsError(f"{path}: set '{name}' must have each round once, counting from 1.")
        rewards = rewards[:, 1:]
        sets[str(name)] = rewards.astype(np.int64) if (rewards % 1 == 0).all() else rewards
    return sets


def require_enough(
    path: Path, design: BanditDesign, steps: Sequence[BanditStep], tables: Mapping[str, np.ndarray]
) -> None:
    """Refuse reward tables that are too short for the games, or that hold impossible rewards."""
    for step in steps:
        needed = dict.fromkeys(tables or ["set1"], max(step.lengths))
        for name, rounds in (needed | {PRACTICE: step.practice_rounds}).items():
            if (have := len(tables.get(name, ()))) < rounds:
                raise ManyarmsError(
                    f"{path}: set '{name}' has {have} rounds of {rounds}. {REDRAW}."
                )
    for name, table in tables.items():
        possible = (table % 1 == 0) & (table >= design.lowest) & (table <= design.highest)
        if not possible.all():
            played, arm = np.argwhere(~possible)[0]
            raise ManyarmsError(
                f"{path}: set '{name}', round {played + 1}, arm{arm + 1} is {table[played, arm]}. "
                f"Give a whole number from {design.lowest} to {design.highest}."
            )
