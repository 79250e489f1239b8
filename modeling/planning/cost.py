"""What a simulated study would pay its participants, by the real payoff rule."""

import numpy as np

from manyarms.instruments.bomb import BombStep
from manyarms.modeling.models.games import in_points
from manyarms.modeling.planning.design import Design, Plan
from manyarms.modeling.tasks.registry import analysis_of

_BOXES_COLLECTED = 0.45
"""The share of its boxes that a typical, mildly risk-averse person collects."""


def cost_per_participant(design: Design, played: Plan) -> float:
    """The simulated task's points are those of its games; the rest is priced for typical play."""
    protocol, games = design.data.protocol, played.games
    if protocol is None or protocol.imported and not protocol.payment.rates:
        return np.nan
    points = {
        task.name: analysis_of(task.name).expected_points(
            task, games if task.name == played.task else None
        )
        for task in (design.study.tasks if design.study else ())
    }
    if "reward" in games.seen:
        earned = in_points(games.seen["reward"], played.arms) * games.played
        points[played.task] = games.by_person(earned.sum(axis=-1)).mean()
    kept = sum(
        s.boxes * _BOXES_COLLECTED * (1 - _BOXES_COLLECTED) for s in protocol.steps_of(BombStep)
    )
    whole = {task: round(amount) for task, amount in points.items()}
    return float(protocol.payment.earnings(whole, round(kept)).total)
