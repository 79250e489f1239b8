"""Stimulus sets that are alike, so that no participant's set is luckier than another's."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from manyarms.tasks.bandit.design import BanditDesign, draw_rewards
from manyarms.tasks.gittins import optimal_paths

CANDIDATES_PER_SET = 60
MEASURES = ("optimal_total", "optimal_hit_rate", "optimal_switches")


def _optimal_play(design: BanditDesign, tables: np.ndarray) -> np.ndarray:
    """The MEASURES of each table's Gittins path, averaged over the orders of breaking ties."""
    paths = optimal_paths(tables, prior_mean=design.prior_mean, sd=design.sd)
    by_order = (
        paths.rewards.sum(axis=-1),
        (paths.arms == 0).mean(axis=-1),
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
