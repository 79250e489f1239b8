"""The bandit's settings, and its pre-drawn reward tables."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from manyarms.tasks.bandit.look import Look
from manyarms.tasks.bandit.rewards import Rewards
from manyarms.tasks.game_step import GameStep
from manyarms.tasks.schedule import MAX_ARMS, MAX_ROUNDS
from manyarms.tasks.settings import Settings

Rounds = Annotated[int, Field(ge=1, le=1000)]
RoundsSetting = Annotated[
    Annotated[Rounds, Tag("for everyone")] | Annotated[dict[str, Rounds], Tag("by condition")],
    Discriminator(lambda given: "by condition" if isinstance(given, dict) else "for everyone"),
]


class BanditDesign(Settings):
    """The cover story, and the arms of every step that has no rewards of its own."""

    added_later = ("story",)

    story: Literal["banners", "machines"] = "banners"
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
    added_later = ("pause_seconds", "games", "break_every", "rewards", "shuffle", "screen")

    kind: Literal["bandit"] = "bandit"
    rounds: RoundsSetting = 100
    practice_rounds: int = Field(10, ge=0, le=100)
    games: int = Field(1, ge=1, le=1000)
    break_every: int | None = Field(None, ge=1)
    rewards: Rewards | None = None
    shuffle: bool = True
    screen: Look = Field(default=Look.model_construct())

    @property
    def shares_sets(self) -> bool:
        return self.rewards is None

    def needed_files(self) -> tuple[str, ...]:
        return self.screen.images

    @model_validator(mode="after")
    def _playable(self) -> Self:
        if self.games > 1 and not self.rewards:
            raise ValueError("several games need rewards of their own. Add [steps.rewards]")
        if self.break_every and self.break_every >= self.games:
            raise ValueError(f"break_every counts games, so must be below games = {self.games}")
        for rounds in self.lengths:
            if self.games * rounds > MAX_ROUNDS:
                raise ValueError(f"games × rounds may be {MAX_ROUNDS:,} at most")
            if self.rating and max([self.rating.every or 0, *self.rating.rounds]) > rounds:
                raise ValueError(f"the rating must fall within the game's {rounds} rounds")
            if self.rewards:
                self.rewards.require_within(rounds)
        if self.screen.risk_labels and not (self.rewards and self.rewards.has_safe_arms):
            raise ValueError("screen.risk_labels needs safe arms: a safe_chance, or an sd of 0")
        if self.screen.risk_labels and self.screen.labels:
            raise ValueError("give screen.labels or screen.risk_labels, not both")
        return self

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
