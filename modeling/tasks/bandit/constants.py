"""What a protocol says of its rewards, as the models' constants; and the models that suit it."""

import numpy as np

from manyarms.modeling.data.dataset import GAME, Dataset
from manyarms.modeling.fitting.dynamics import SAFE_SHARE, means_move
from manyarms.modeling.models.by_condition import Cell
from manyarms.tasks.bandit.design import BanditDesign, BanditStep
from manyarms.tasks.bandit.rewards import Rewards

_LONGEST_SHORT_GAME, _FEWEST_SHORT_GAMES = 25, 4
ONE_LONG_GAME = ("eei-ewa", "ewa", "eei", "stationary-eei-ewa", "ee-ewa", "eei-ewa-no-traits")
_SHORT_GAMES = ("hybrid", "ucb", "thompson", "delta")
_DRIFTING = ("restless", "restless+perseveration", "delta", "delta+perseveration")
_WINS_AND_LOSSES = ("delta", "delta+asymmetric", "delta+perseveration", "restless")


def suited_models(data: Dataset) -> tuple[str, ...]:
    rounds, arms = data.rounds["bandit"], data.arms["bandit"]
    lengths = rounds.groupby(GAME, sort=False)["round"].max()
    many = lengths.groupby("participant").size().max() >= _FEWEST_SHORT_GAMES
    if means_move(rounds, arms):
        paid = rounds["draw1" if "draw1" in rounds else "reward"].groupby(rounds["condition"])
        return _WINS_AND_LOSSES if paid.nunique().max() <= 2 else _DRIFTING
    if many and lengths.median() <= _LONGEST_SHORT_GAME:
        return _SHORT_GAMES if arms.count == 2 else _DRIFTING
    return ONE_LONG_GAME


def _of_step(step: BanditStep, rewards: Rewards) -> dict[str, float | None]:
    levels = np.array(rewards.levels)
    base, span = (
        (rewards.lose, np.subtract(rewards.win, rewards.lose)) if rewards.chances else (0, 1)
    )
    means, zeros = np.add(base, levels * span), np.zeros(len(levels))
    noise = span**2 * levels * (1 - levels) if rewards.chances else np.square(rewards.sd) + zeros
    between = np.square(np.multiply(rewards.game_sd, span)) + zeros
    drift, decay = np.mean(np.square(rewards.drift * np.array(span))), rewards.decay
    if rewards.reverse_after or rewards.reverse_every:
        # The steady drift that loses as much of an arm's past, and keeps the arms as far apart.
        gap = np.mean(rewards.reverse_every or max(step.lengths) / (len(rewards.reverse_after) + 1))
        kept = max(1 - 2 / gap, 0)
        drift, decay = drift + (means.var() + between.mean()) * (1 - kept**2), decay * kept
    # People know a sure arm from the start only if it keeps its place or has a label.
    told = not step.shuffle or step.screen.risk_labels
    sure = (noise == 0) & (between == 0) & bool(told and not drift and noise.any())
    known = int(sure.argmax()) if sure.any() else None
    others = np.arange(len(levels)) != known
    prior_variance = means[others].var() + between[others].mean()
    reward_variance = noise[noise > 0].mean() if noise.any() else prior_variance / 100 or 1
    centre = (
        means.mean() if rewards.centre is None else np.mean(np.add(base, rewards.centre * span))
    )
    return {
        "prior_mean": means[others].mean(),
        "prior_variance": prior_variance or reward_variance,
        "reward_variance": reward_variance,
        "drift_variance": drift,
        "decay": decay,
        "centre": centre,
        "safe_variance": SAFE_SHARE * reward_variance if rewards.has_safe_arms else None,
        "known_arm": None if known is None else known + 1,
        "known_reward": None if known is None else means[known],
    }


def _averaged(steps: list[dict[str, float | None]], offset: float) -> dict[str, float | None]:
    """Models see each condition's rewards less its `offset`."""
    found: dict[str, float | None] = {}
    for name in steps[0]:
        values = [x for own in steps if (x := own[name]) is not None]
        shift = offset * (name in ("prior_mean", "centre", "known_reward"))
        found[name] = float(f"{round(np.mean(values) - shift, 9):.5g}") if values else None
    if len({(own["known_arm"], own["known_reward"]) for own in steps}) > 1:
        found |= {"known_arm": None, "known_reward": None}
    return found


def designed_constants(data: Dataset) -> dict[str, dict[Cell, float | None]]:
    """Averaged over each cell's steps. A table of rewards states none, nor does an import."""
    if (protocol := data.protocol) is None or protocol.imported:
        return {}
    design: BanditDesign = protocol.shared("bandit")
    shared = Rewards.model_validate({"means": design.means, "sd": design.sd})
    steps: dict[Cell, list[dict[str, float | None]]] = {}
    for condition, session in protocol.cases:
        for step in protocol.version(condition, session).steps_of(BanditStep):
            if step.rewards and step.rewards.table:
                return {}
            own = _of_step(step, step.rewards or shared)
            steps.setdefault((step.label(condition), session), []).append(own)
    offsets = data.arms["bandit"].offsets
    cells = {cell: _averaged(own, offsets.get(cell[0], 0)) for cell, own in steps.items()}
    return {name: {x: own[name] for x, own in cells.items()} for name in [*cells.values()][0]}
