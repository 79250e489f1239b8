"""What a simulated study would pay its participants, by the real payoff rule."""

import numpy as np

from manyarms.instruments.bomb import BombStep
from manyarms.modeling.fitting.preparing import in_points
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.games import Games
from manyarms.modeling.planning.design import Design
from manyarms.tasks.bandit.design import BanditStep
from manyarms.tasks.horizon.design import FORCED_TRIALS

_BOXES_COLLECTED = 0.45
"""The share of its boxes that a typical, mildly risk-averse person collects."""
_CORRECT = 0.8
"""How often people take the better Horizon option, as in Wilson et al. (2014)."""


def cost_per_participant(design: Design, family: Family, games: Games) -> float:
    """Bandit points are those of the simulated games; other parts are priced for typical play."""
    protocol = design.data.protocol
    if protocol is None:
        return np.nan
    if family.task == "bandit":
        points = (in_points(games.seen["reward"], design.data) * games.played).sum(axis=-1)
        bandit = games.by_person(points).mean()
    else:
        rounds = sum(np.mean(step.lengths) for step in protocol.steps_of(BanditStep))
        bandit = rounds * np.mean(protocol.bandit.means[:2])
    horizon = 0.0
    if step := protocol.horizon:
        count = games.lengths.max() if family.task == "horizon" else step.games
        free, edge = np.mean(step.horizons), (_CORRECT - 0.5) * np.mean(step.differences)
        horizon = count * (
            FORCED_TRIALS * np.mean(step.anchors) + free * (np.mean(step.anchors) + edge)
        )
    kept = sum(
        s.boxes * _BOXES_COLLECTED * (1 - _BOXES_COLLECTED) for s in protocol.steps_of(BombStep)
    )
    return float(protocol.payment.earnings(round(bandit), round(horizon), round(kept)).total)
