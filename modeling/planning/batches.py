"""Make a batch of simulated studies, which share their scores and stimuli, like separate ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from manyarms.modeling.fitting.traits import CONDITION, SESSION, variables_of
from manyarms.modeling.models.games import Games
from manyarms.modeling.planning.design import Plan
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.sessions.study.folder import Study

STUDIES = 40
"""In a batch."""
_PLAYED = {"choice", "reward", "points", "rt"}


def with_traits_shuffled(
    games: Games, factors: Sequence[str], copies: int, rng: np.random.Generator
) -> Games:
    """Shuffle the scores among the people for each study, leaving their conditions in place.

    Otherwise a chance correlation of scores with conditions would recur in the whole batch.
    """
    people, columns = games.between.shape
    order = rng.permuted(np.tile(np.arange(people), (copies, 1)), axis=1)
    fixed = {CONDITION, SESSION, *factors}
    assigned = ["=" in name and fixed >= set(variables_of(name)) for name in games.traits[:columns]]
    return replace(games, between=np.where(assigned, games.between, games.between[order]))


def _kinds(study: Study, task: str) -> dict[tuple[str, int], tuple[str, ...]]:
    """The rewards of each condition and session. They are "" unless drawn anew for each person."""
    kinds = {}
    for condition, session in study.protocol.cases:
        own = study.version(condition, session).task(task)
        for label in {step.label(condition) for step in own.setup.steps}:
            kinds[label, session] = tuple(
                "" if step.shares_sets else analysis_of(task).kind_of_rewards(own, step)
                for step in own.setup.steps
                if step.label(condition) == label
            )
    return kinds


def deal(study: Study | None, plan: Plan, copies: int, rng: np.random.Generator) -> np.ndarray:
    """Study × row: the row whose stimuli each row gets. Only like cells exchange theirs.

    Otherwise a condition that happened to draw easier games would have them in the whole batch.
    """
    games, kinds = plan.games, _kinds(study, plan.task) if study else {}
    told = [games.seen[name] for name in plan.family.columns if name not in _PLAYED]
    alike: dict[object, list[np.ndarray]] = {}
    for rows in pd.Series(games.cell).groupby(games.cell).indices.values():
        label = games.conditions[rows[0]]
        if all(kind := kinds.get((label, games.sessions[rows[0]]), ("",))):
            seen = b"".join(x[rows].tobytes() for x in (games.lengths, *told))
            alike.setdefault((kind, games.offsets.get(label), seen), []).append(rows)
    dealt = np.tile(np.arange(len(games.lengths)), (copies, 1))
    for cells in map(np.array, alike.values()):
        dealt[:, cells] = cells[rng.permuted(np.tile(np.arange(len(cells)), (copies, 1)), axis=1)]
    return dealt


def standard_error(found: pd.Series) -> float:
    """Of a share of studies: the binomial one, or more if the batches differ by more than that."""
    share, batch = found.mean(), np.arange(len(found)) // STUDIES
    sums = (found - share).groupby(batch).sum()
    between = (sums**2).sum() * len(sums) / max(len(sums) - 1, 1) / len(found) ** 2
    return float(np.sqrt(max(share * (1 - share) / len(found), between)))
