"""A step's own rewards in words."""

from collections.abc import Iterator

import numpy as np

from manyarms.modeling.report.wording import listed
from manyarms.tasks.bandit.rewards import Rewards


def _numbers(values: float | tuple[float, ...]) -> str:
    return listed((f"{value:g}".replace("-", "−") for value in np.atleast_1d(values)), 99)


def _each(values: float | tuple[float, ...]) -> str:
    return _numbers(values) + " (arm by arm)" * isinstance(values, tuple)


def _payments(rewards: Rewards) -> str:
    if rewards.chances:
        return (
            f"An arm paid {_each(rewards.win)} or else {_each(rewards.lose)}, with chances "
            f"{_numbers(rewards.chances)} of the first."
        )
    means = _numbers(rewards.means)
    if not np.any(rewards.sd):
        return f"Each arm paid its mean, without noise; the means were {means}."
    kept = ""
    if {"lowest", "highest"} & rewards.model_fields_set:
        kept = f" and kept within {_numbers(rewards.lowest)} to {_numbers(rewards.highest)}"
    return f"Rewards were Gaussian, with means {means} and SD {_each(rewards.sd)}, rounded{kept}."


def _changes(rewards: Rewards) -> Iterator[str]:
    levels = "chances" if rewards.chances else "means"
    if np.any(rewards.game_sd):
        yield (
            f"For each game the {levels} were drawn anew, from normal distributions about those "
            f"values with SD {_each(rewards.game_sd)}."
        )
    if rewards.safe_chance:
        yield (
            f"In each game an arm was safe, paying just its mean, with chance "
            f"{rewards.safe_chance:g}."
        )
    if rewards.drift or rewards.decay < 1:
        centre = float(np.mean(rewards.levels)) if rewards.centre is None else rewards.centre
        moves = [f"kept {rewards.decay:g} of their distance from {_numbers(centre)}"] * (
            rewards.decay < 1
        ) + [f"each took a Gaussian step with SD {rewards.drift:g}"] * bool(rewards.drift)
        yield f"From there the {levels} drifted: in every round they {listed(moves)}."
    bounded = rewards.chances or {"bounds", "lowest", "highest"} & rewards.model_fields_set
    if bounded and (rewards.drift or np.any(rewards.game_sd)):
        yield f"They were reflected at {_numbers(rewards.limits)}."
    when = f"after round{'s' * (len(rewards.reverse_after) > 1)} {_numbers(rewards.reverse_after)}"
    if every := rewards.reverse_every:
        when = f"every {every[0]} to {every[1]} rounds, at random"
        when = when if every[0] < every[1] else f"every {every[0]} rounds"
    if every or rewards.reverse_after:
        yield f"The {levels} reversed, the best arm’s with the worst’s, {when}."


def reward_sentences(rewards: Rewards) -> list[str]:
    if rewards.table:
        return [
            f"Rewards were not drawn, but read from the researcher’s own table, {rewards.table}."
        ]
    return [_payments(rewards), *_changes(rewards), "Each participant had their own draws."]
