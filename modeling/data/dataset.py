"""A study's data as tidy tables: the one input of every analysis."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from manyarms.errors import unknown

if TYPE_CHECKING:
    from manyarms.sessions.study.protocol import Protocol

EVERYONE = "all"

BANDIT_COLUMNS = {
    "participant": "str",
    "condition": "str",  # "" when the study has none; may differ between a person's games
    "game": "int64",  # from 1
    "set": "str",  # a key of Dataset.stimuli, or ""
    "round": "int64",  # from 1
    "arm": "float64",  # from 1, and 1 is the best; NaN when the deadline passed with no choice
    "reward": "float64",  # NaN when there was no choice
    "rt": "float64",  # seconds; NaN when unknown or impossible
}
HORIZON_COLUMNS = {
    "participant": "str",
    "condition": "str",
    "game": "int64",  # from 1, unique within a participant and condition
    "trial": "int64",  # from 1; trials 1 to 4 are forced
    "horizon": "int64",  # the number of free choices in the game
    "side": "float64",  # 0 left, 1 right; NaN when the deadline passed with no choice
    "reward": "float64",
    "rt": "float64",
    "mean_left": "float64",
    "mean_right": "float64",
}


def in_label_order(labels: Iterable[str]) -> list[str]:
    """Sort whole numbers by their length first, so that 20 comes before 100."""
    return sorted(labels, key=lambda label: (len(label) * label.isdigit(), label))


def empty_table(columns: Mapping[str, str]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in columns.items()})


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Paid play only (no practice, no pilots), sorted by participant, game and round."""

    participants: pd.DataFrame
    """Indexed by participant code: `condition` (between people, else ""), scores and answers."""
    bandit: pd.DataFrame = field(default_factory=lambda: empty_table(BANDIT_COLUMNS))
    horizon: pd.DataFrame = field(default_factory=lambda: empty_table(HORIZON_COLUMNS))
    traits: tuple[str, ...] = ()
    """The columns of `participants` that models use unless told otherwise, in order."""
    stimuli: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The bandit's reward tables, round × arm, by set name."""
    arms: int = 3
    prior_mean: float = 50.0
    """What a newcomer expects of a bandit arm: the middle of the reward range."""
    reward_sd: float = 15.0
    simulated: bool = False
    protocol: Protocol | None = None
    folder: Path | None = None

    @property
    def groups(self) -> list[str]:
        """The condition labels."""
        labels = {*self.bandit["condition"].unique(), *self.horizon["condition"].unique()}
        return in_label_order(labels - {""})

    def group(self, label: str) -> Dataset:
        """Keep one condition's games."""
        if label == EVERYONE:
            return self
        if label not in self.groups:
            raise unknown("group", label, [EVERYONE, *self.groups])
        bandit = self.bandit[self.bandit["condition"] == label]
        horizon = self.horizon[self.horizon["condition"] == label]
        playing = [*bandit["participant"].unique(), *horizon["participant"].unique()]
        return replace(self, bandit=bandit, horizon=horizon).only(playing)

    def only(self, codes: Iterable[str]) -> Dataset:
        """Keep these participants."""
        kept = set(codes)
        return replace(
            self,
            participants=self.participants[self.participants.index.isin(kept)],
            bandit=self.bandit[self.bandit["participant"].isin(kept)],
            horizon=self.horizon[self.horizon["participant"].isin(kept)],
        )

    def __repr__(self) -> str:
        return (
            f"<{'Simulated dataset' if self.simulated else 'Dataset'}: "
            f"{len(self.participants)} participants, {len(self.bandit):,} bandit rounds, "
            f"{len(self.horizon):,} Horizon trials>"
        )


Source = Dataset | pd.DataFrame | Path | str
"""What an analysis accepts: a study folder, a long table of choices, or a loaded study."""
