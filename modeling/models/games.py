"""The choices that a model is fitted to, as rectangular arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.models.family import PRIOR_MEAN

INTERCEPT = "intercept"
_USUAL_SD = 15.0


def on_model_scale(rewards: np.ndarray, arms: Arms) -> np.ndarray:
    """The priors assume rewards of 0 to 100. Others are moved to a mean of 50 and an SD of 15."""
    if arms.prior_mean == PRIOR_MEAN:
        return rewards
    return PRIOR_MEAN + (rewards - arms.prior_mean) * _USUAL_SD / arms.sd


def in_points(rewards: np.ndarray, arms: Arms) -> np.ndarray:
    """Undo `on_model_scale`."""
    zero, one = on_model_scale(np.array([0.0, 1.0]), arms)
    return (rewards - zero) / (one - zero)


@dataclass(frozen=True)
class Games:
    """A row is a run of choices through which beliefs carry, such as one game.

    Rows are padded to one length by repeating their last round.
    """

    people: list[str]
    person: np.ndarray
    """Each row's index into `people`, in rising order."""
    labels: np.ndarray
    """Each row's game number in the study's data, or which of the person's runs it is."""
    conditions: np.ndarray
    lengths: np.ndarray
    seen: dict[str, np.ndarray]
    """Row × round: `choice` from 0, and whatever else the task's models use."""
    rounds: np.ndarray
    """Row × round: the number that each choice has in the study's data."""
    traits: list[str]
    """The intercept, what varies between people, then what varies between a person's rows."""
    between: np.ndarray
    """Person × trait, centred."""
    within: np.ndarray
    """Row × trait, centred."""
    centres: np.ndarray
    """What was taken from each trait after the intercept."""

    @property
    def played(self) -> np.ndarray:
        """Row × round: true except in the padding."""
        return np.arange(self.rounds.shape[1]) < self.lengths[:, None]

    @property
    def design(self) -> np.ndarray:
        """Row × trait, for all traits."""
        return np.hstack([self.between[self.person], self.within])

    @property
    def digest(self) -> str:
        """Changes if anything that a model sees does."""
        arrays = [self.person, self.lengths, self.between, self.within, *self.seen.values()]
        digest = sha256(repr((self.people, self.traits)).encode())
        for array in arrays:
            digest.update((np.asarray(array, float).round(9) + 0.0).tobytes())
        return digest.hexdigest()

    def row_effects(self, effects: np.ndarray, gamma: np.ndarray) -> np.ndarray:
        """From [draw ×] person × effect to [draw ×] row × effect, adding each row's condition."""
        return effects[..., self.person, :] + self.within @ gamma[..., self.between.shape[-1] :, :]

    def at(self, round_index: int) -> dict[str, np.ndarray]:
        return {name: values[:, round_index] for name, values in self.seen.items()}

    def by_person(self, values: np.ndarray) -> np.ndarray:
        """Add up the last axis, which has a value for each row, over each person's rows."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.person, prepend=-1)), axis=-1)

    def opening(self, lengths: np.ndarray) -> Games:
        """Keep this many rounds of each row."""
        kept = np.minimum(np.arange(lengths.max()), np.maximum(lengths[:, None] - 1, 0))
        seen = {name: np.take_along_axis(values, kept, 1) for name, values in self.seen.items()}
        rounds = np.take_along_axis(self.rounds, kept, 1)
        return replace(self, lengths=lengths, seen=seen, rounds=rounds)

    def only(self, kept: np.ndarray) -> Games:
        """Keep the rows marked true. Traits keep their centres, so estimates carry over."""
        people, person = np.unique(self.person[kept], return_inverse=True)
        return replace(
            self,
            people=[self.people[index] for index in people],
            person=person,
            labels=self.labels[kept],
            conditions=self.conditions[kept],
            seen={name: values[kept] for name, values in self.seen.items()},
            rounds=self.rounds[kept],
            between=self.between[people],
            within=self.within[kept],
        ).opening(self.lengths[kept])
