"""What a simulated study would pay its participants, by the real payoff rule."""

from collections import Counter

import numpy as np

from manyarms.instruments.bomb import BombStep
from manyarms.modeling.planning.design import Design, Plan
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.sessions.study.folder import Study

_BOXES_COLLECTED = 0.45
"""The share of its boxes that a typical, mildly risk-averse person collects."""


def _endowments(study: Study) -> Counter[str]:
    """The points that are given in each task, in an average session."""
    given: Counter[str] = Counter()
    for case in (cases := study.protocol.cases):
        for task in study.version(*case).tasks:
            for step in (step for step in task.setup.steps if step.endowment):
                games = len(task.draw(step, np.random.default_rng(0)))
                given[task.name] += games * step.endowment // len(cases)
    return given


def cost_per_participant(design: Design, played: Plan) -> float:
    """The simulated task's points are those of its games; the rest is priced for typical play."""
    protocol, games = design.data.protocol, played.games
    if protocol is None or protocol.imported and not protocol.payment.rates:
        return np.nan
    points = {
        task.name: analysis_of(task.name).expected_points(
            task, games if task.name == played.task else None
        )
        for task in (design.study.versions[0].tasks if design.study else ())
    }
    if "reward" in games.seen:
        earned = games.in_points(games.seen["reward"]) * games.chosen
        points[played.task] = games.by_person(earned.sum(axis=-1)).mean() / protocol.sessions
    kept = sum(
        s.boxes * _BOXES_COLLECTED * (1 - _BOXES_COLLECTED) for s in protocol.steps_of(BombStep)
    )
    given = _endowments(design.study) if design.study else Counter()
    whole = {task: round(amount) + given[task] for task, amount in points.items()}
    return protocol.sessions * float(protocol.payment.earnings(whole, round(kept)).total)
