"""The bandit's settings, and its pre-drawn reward tables."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from manyarms.tasks.schedule import MAX_ARMS
from manyarms.tasks.settings import Settings
from manyarms.tasks.task import GameStep

Rounds = Annotated[int, Field(ge=1, le=1000)]
RoundsSetting = Annotated[
    Annotated[Rounds, Tag("for everyone")] | Annotated[dict[str, Rounds], Tag("by condition")],
    Discriminator(lambda given: "by condition" if isinstance(given, dict) else "for everyone"),
]


class BanditDesign(Settings):
    """The arms, which all of a study's bandit games share."""

    means: tuple[float, ...] = Field((65.0, 50.0, 35.0), min_length=2, max_length=MAX_ARMS)
    sd: float = Field(15.0, gt=0)
    lowest: int = Field(0, ge=0)
    highest: int = Field(100, le=9999)
    sets: int = Field(5, ge=1, le=100)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.lowest >= self.highest:
            raise ValueError("lowest must be below highest")
        if not all(self.lowest <= mean <= self.highest for mean in self.means):
            raise ValueError(f"every mean must lie within {self.lowest} to {self.highest}")
        return self

    @property
    def prior_mean(self) -> float:
        return (self.lowest + self.highest) / 2


class BanditStep(GameStep):
    added_later = ("pause_seconds",)

    kind: Literal["bandit"] = "bandit"
    rounds: RoundsSetting = 100
    practice_rounds: int = Field(10, ge=0, le=100)

    def require_conditions(self, conditions: Sequence[str]) -> None:
        if isinstance(self.rounds, dict) and (
            not self.rounds or set(self.rounds) != set(conditions)
        ):
            raise ValueError(
                f"step '{self.name}' has rounds for {list(self.rounds)}, but conditions = "
                f"{list(conditions)}. Use the same labels in both"
            )

    def rounds_for(self, condition: str) -> int:
        return self.rounds if isinstance(self.rounds, int) else self.rounds[condition]

    @property
    def lengths(self) -> list[int]:
        return [self.rounds] if isinstance(self.rounds, int) else list(self.rounds.values())


def draw_rewards(design: BanditDesign, rounds: int, rng: np.random.Generator) -> np.ndarray:
    """Draw one table of whole rewards, round × arm."""
    draws = rng.normal(design.means, design.sd, size=(rounds, len(design.means)))
    return np.clip(np.rint(draws), design.lowest, design.highest).astype(np.int64)
