"""What other policies would have earned on the same rewards."""

from collections.abc import Iterable

import numpy as np

from manyarms.tasks.gittins import MAX_FINITE_ROUNDS, Rule, optimal_paths

SUFFIXES: dict[Rule, str] = {"exact": "", "approximate": "_approximate", "finite": "_finite"}


def benchmarks_by_round(
    tables: np.ndarray,
    best: np.ndarray,
    rules: Iterable[Rule],
    *,
    prior_mean: float,
    sd: float,
    discount: float,
) -> dict[str, np.ndarray]:
    """Each benchmark's reward, and each index rule's chance of a best arm, as table × round.

    `tables` is table × round × arm, and `best` marks the best arms in it.
    """
    best = np.broadcast_to(best, tables.shape)
    shares = np.nan_to_num(best, nan=1.0)  # where all arms tie, any is as good
    values = {
        "random_total": tables.mean(axis=-1),
        "perfect_total": (tables * shares).sum(axis=-1) / shares.sum(axis=-1),
    }
    for rule in rules:
        if rule != "finite" or tables.shape[1] <= MAX_FINITE_ROUNDS:
            paths = optimal_paths(
                tables, prior_mean=prior_mean, sd=sd, rule=rule, discount=discount
            )
            hits = np.take_along_axis(best[:, None], paths.arms[..., None], axis=-1)[..., 0]
            values[f"optimal_total{SUFFIXES[rule]}"] = paths.rewards.mean(axis=1)
            values[f"optimal_hit{SUFFIXES[rule]}"] = hits.mean(axis=1)
    return values
