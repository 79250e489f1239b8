"""The choices that a model is fitted to, as rectangular arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

INTERCEPT = "intercept"


@dataclass(frozen=True)
class Games:
    """A row is a run of choices through which beliefs carry: a bandit game, or a Horizon session.

    Rows are padded to one length by repeating their last round.
    """

    people: list[str]
    person: np.ndarray
    """Each row's index into `people`."""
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

    @property
    def played(self) -> np.ndarray:
        """Row × round: true except in the padding."""
        return np.arange(self.rounds.shape[1]) < self.lengths[:, None]

    @property
    def design(self) -> np.ndarray:
        """Row × trait, for all traits."""
        return np.hstack([self.between[self.person], self.within])

    def at(self, round_index: int) -> dict[str, np.ndarray]:
        return {name: values[:, round_index] for name, values in self.seen.items()}

    def by_person(self, values: np.ndarray) -> np.ndarray:
        """Add up the last axis, which has a value for each row, over each person's rows."""
        return values @ (self.person[:, None] == np.arange(len(self.people)))

    def opening(self, lengths: np.ndarray) -> Games:
        """Keep this many rounds of each row."""
        kept = np.minimum(np.arange(lengths.max()), np.maximum(lengths[:, None] - 1, 0))
        seen = {name: np.take_along_axis(values, kept, 1) for name, values in self.seen.items()}
        rounds = np.take_along_axis(self.rounds, kept, 1)
        return replace(self, lengths=lengths, seen=seen, rounds=rounds)

    def only(self, kept: np.ndarray) -> Games:
        """Keep the people marked true. Traits keep their centres, so estimates carry over."""
        rows = kept[self.person]
        return Games(
            people=[code for code, keep in zip(self.people, kept, strict=True) if keep],
            person=(np.cumsum(kept) - 1)[self.person[rows]],
            lengths=self.lengths[rows],
            seen={name: values[rows] for name, values in self.seen.items()},
            rounds=self.rounds[rows],
            traits=self.traits,
            between=self.between[kept],
            within=self.within[rows],
        )
