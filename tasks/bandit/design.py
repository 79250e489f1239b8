"""The bandit's settings, and its pre-drawn reward tables."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from manyarms.tasks.settings import Seconds, Settings, Step

MAX_ARMS = 9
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
        if list(self.means) != sorted(self.means, reverse=True):
            raise ValueError("list the means from best to worst; the buttons are shuffled for you")
        return self

    @property
    def prior_mean(self) -> float:
        return (self.lowest + self.highest) / 2


class BanditStep(Step):
    kind: Literal["bandit"] = "bandit"
    rounds: RoundsSetting = 100
    practice_rounds: int = Field(10, ge=0, le=100)
    condition: str = ""
    """This game's label, when a person plays several."""
    deadline_seconds: Seconds | None = None
    feedback_seconds: float = Field(0.0, ge=0, le=60)

    def rounds_for(self, condition: str) -> int:
        return self.rounds if isinstance(self.rounds, int) else self.rounds[condition]

    @property
    def lengths(self) -> list[int]:
        return [self.rounds] if isinstance(self.rounds, int) else list(self.rounds.values())


@dataclass(frozen=True, eq=False)
class BanditGame:
    """One participant's game. Reward tables are round × arm, and arm 0 is the best."""

    step: BanditStep
    game: int
    condition: str
    set: str
    rewards: np.ndarray
    practice: np.ndarray


def draw_rewards(design: BanditDesign, rounds: int, rng: np.random.Generator) -> np.ndarray:
    """Draw one table of whole rewards, round × arm."""
    draws = rng.normal(design.means, design.sd, size=(rounds, len(design.means)))
    return np.clip(np.rint(draws), design.lowest, design.highest).astype(np.int64)
