"""The choices that a model is fitted to, as rectangular arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from math import prod

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.models.family import PRIOR_MEAN, REWARD_SD, Scale

INTERCEPT = "intercept"


def on_model_scale(rewards: np.ndarray, arms: Arms, sd: float = REWARD_SD) -> np.ndarray:
    """Move rewards to the mean and SD that the priors were made for."""
    if (arms.prior_mean, arms.sd) == (PRIOR_MEAN, sd):
        return rewards
    # Rounded, so that a tie is a tie in any units.
    return np.round(PRIOR_MEAN + (rewards - arms.prior_mean) * sd / arms.sd, 9)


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
    sessions: np.ndarray
    lengths: np.ndarray
    seen: dict[str, np.ndarray]
    """Row × round: `choice` from 0, and whatever else the task's models use."""
    rounds: np.ndarray
    """Row × round: the number that each choice has in the study's data."""
    traits: list[str]
    """The intercept, what varies between people, then what varies between a person's cells."""
    between: np.ndarray
    """Person × trait, centred."""
    within: np.ndarray
    """Row × trait, centred."""
    centres: np.ndarray
    """What was taken from each trait after the intercept."""
    trait_sds: Mapping[str, float] = field(default_factory=dict)
    """Of the traits that have units. An interaction's is the product of its numeric traits'."""
    interactions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The centred traits that each interaction is the product of."""
    dropped_traits: Mapping[str, str] = field(default_factory=dict)
    """Each trait that is not in the design, and why."""
    example_traits: tuple[str, ...] = ()
    """The traits scored from items that only stand in for a validated instrument's."""
    scale: Scale = Scale()
    offsets: Mapping[str, float] = field(default_factory=dict)
    """What each condition adds to the study's first expectation."""
    further: frozenset[str] = frozenset()
    """The columns of `seen` that only some models read."""

    @cached_property
    def cell(self) -> np.ndarray:
        """Each row's cell, from 0. A cell is one person's games in one condition and session."""
        keys = pd.MultiIndex.from_arrays([self.person, self.conditions, self.sessions])
        return keys.factorize()[0]

    @cached_property
    def cell_rows(self) -> np.ndarray:
        """The first row of each cell."""
        return np.unique(self.cell, return_index=True)[1]

    @property
    def repeated(self) -> bool:
        """Whether people have several cells, and so a deviation of their own in each."""
        return len(self.cell_rows) > len(self.people) or self.within.shape[1] > 0

    @property
    def retested(self) -> bool:
        """Whether anyone has two sessions."""
        return len(set(zip(self.person, self.sessions, strict=True))) > len(self.people)

    @property
    def notes(self) -> list[str]:
        """What a reader of the estimates must know about their traits."""
        notes = [
            f"The trait {name} is left out: {why}." for name, why in self.dropped_traits.items()
        ]
        if self.example_traits:
            notes.append(
                "Scored from example items, not from a validated instrument: "
                f"{', '.join(self.example_traits)}."
            )
        return notes

    @property
    def played(self) -> np.ndarray:
        """Row × round: true except in the padding."""
        return np.arange(self.rounds.shape[1]) < self.lengths[:, None]

    @property
    def chosen(self) -> np.ndarray:
        """The same, and false in a missed round. Only a model with a deadline is given those."""
        return self.played & (self.seen.get("missed", 0) == 0)

    def in_points(self, rewards: np.ndarray) -> np.ndarray:
        """Undo `on_model_scale` for [draw ×] row × round. Rounded, so that a 0 is 0 again."""
        mean, _, _, unit = self.scale
        offsets = np.array([self.offsets.get(label, 0.0) for label in self.conditions])
        points = mean + offsets[:, None] + (rewards - PRIOR_MEAN) * unit
        return points.round(7 - int(np.ceil(np.log10(unit))))

    @property
    def design(self) -> np.ndarray:
        """Row × trait, for all traits."""
        return np.hstack([self.between[self.person], self.within])

    @property
    def mean_within(self) -> np.ndarray:
        """Person × trait: the mean of `within` over their rows."""
        return (self.by_person(self.within.T) / np.bincount(self.person)).T

    def digest(self, columns: Iterable[str] = ()) -> str:
        """Changes if anything does that a model with these columns sees."""
        unread = self.further.difference(columns)
        seen = [values for name, values in self.seen.items() if name not in unread]
        arrays = [self.person, self.lengths, self.between, self.within, *seen]
        # Left out where they change nothing, so that fits saved without them stay current.
        if self.repeated:
            arrays += [self.cell, self.sessions]
        if self.scale.unit != 1:
            arrays.append(np.log([self.scale.unit]))
        digest = sha256(repr((self.people, self.traits)).encode())
        for array in arrays:
            digest.update((np.asarray(array, float).round(9) + 0.0).tobytes())
        return digest.hexdigest()

    def design_at(self, values: Mapping[str, float]) -> np.ndarray:
        """The design's row for someone with these uncentred traits, who is otherwise average."""
        centres = zip(self.traits[1:], self.centres, strict=True)
        centred = {name: values.get(name, centre) - centre for name, centre in centres}
        parts = [self.interactions.get(name, (name,)) for name in centred]
        return np.array([1.0, *(prod(centred[name] for name in each) for each in parts)])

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
            sessions=self.sessions[kept],
            seen={name: values[kept] for name, values in self.seen.items()},
            rounds=self.rounds[kept],
            between=self.between[people],
            within=self.within[kept],
        ).opening(self.lengths[kept])
