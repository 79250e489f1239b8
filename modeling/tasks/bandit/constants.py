"""What a protocol says of its rewards, as the models' constants; and the models that suit it."""

import numpy as np

from manyarms.modeling.data.dataset import GAME, Dataset
from manyarms.modeling.fitting.dynamics import SAFE_SHARE, means_move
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


def designed_constants(data: Dataset) -> dict[str, float | None]:
    """Averaged over the steps. A table of rewards states none, and nor does an imported study."""
    if data.protocol is None or data.protocol.imported:
        return {}
    design: BanditDesign = data.protocol.shared("bandit")
    shared = Rewards.model_validate({"means": design.means, "sd": design.sd})
    steps = [step for step in data.protocol.every_step if isinstance(step, BanditStep)]
    if any(step.rewards and step.rewards.table for step in steps):
        return {}
    each = [_of_step(step, step.rewards or shared) for step in steps]
    found: dict[str, float | None] = {}
    for name in each[0]:
        values = [x for own in each if (x := own[name]) is not None]
        found[name] = float(f"{np.mean(values):.5g}") if values else None
    if len({(own["known_arm"], own["known_reward"]) for own in each}) > 1:
        found |= {"known_arm": None, "known_reward": None}
    return found
