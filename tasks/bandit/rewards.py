"""A step's own rewards: what the arms pay, and how that changes between and within games."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from manyarms.tasks.game_step import Round
from manyarms.tasks.schedule import MAX_ARMS, Game
from manyarms.tasks.settings import Settings, StudyPath, one_or_several

MOST_POINTS = 9999
Points = Annotated[int, Field(ge=-MOST_POINTS, le=MOST_POINTS)]
Mean = Annotated[float, Field(ge=-MOST_POINTS, le=MOST_POINTS)]
Spread = Annotated[float, Field(ge=0, le=MOST_POINTS)]
Chance = Annotated[float, Field(ge=0, le=1)]
_CHANGES = ("game_sd", "drift", "decay", "centre", "bounds", "reverse_after", "reverse_every")
_GOES_WITH = {
    "means": ("sd", "safe_chance", "lowest", "highest", *_CHANGES),
    "chances": ("win", "lose", *_CHANGES),
    "table": ("best",),
}


class Rewards(Settings):
    """An arm's level is its mean or, if it wins or loses, its chance of winning."""

    alternatives = tuple(_GOES_WITH)

    means: tuple[Mean, ...] = Field((), max_length=MAX_ARMS)
    sd: Annotated[Spread | tuple[Spread, ...], one_or_several] = 0
    safe_chance: Chance = 0
    """Of an arm's SD being 0 in a game."""
    lowest: Points = -MOST_POINTS
    highest: Points = MOST_POINTS

    chances: tuple[Chance, ...] = Field((), max_length=MAX_ARMS)
    win: Annotated[Points | tuple[Points, ...], one_or_several] = 1
    lose: Annotated[Points | tuple[Points, ...], one_or_several] = 0

    table: StudyPath | None = None
    best: Literal["on average", "each round"] | None = None
    """What stands in for the means, if the table has none."""

    game_sd: Annotated[Spread | tuple[Spread, ...], one_or_several] = 0
    """Of the levels about the given ones, drawn anew for each game."""
    drift: Spread = 0
    decay: Chance = 1
    centre: Mean | None = None
    bounds: tuple[Mean, Mean] | None = None
    reverse_after: tuple[Round, ...] = ()
    reverse_every: tuple[Round, Round] | None = None

    @property
    def levels(self) -> tuple[float, ...]:
        return self.means or self.chances

    @property
    def limits(self) -> tuple[float, float]:
        """Of the levels."""
        return self.bounds or ((0, 1) if self.chances else (self.lowest, self.highest))

    @property
    def varies_in_risk(self) -> bool:
        return bool(self.safe_chance or np.ptp(self.sd))

    @property
    def facts(self) -> dict[str, object]:
        """The settings that are stated, and true of every arm."""
        stated = self.model_fields_set | ({"win", "lose"} if self.chances else set())
        return {name: value for name, value in self if name in stated and isinstance(value, int)}

    @property
    def has_safe_arms(self) -> bool:
        return self.varies_in_risk and bool(self.safe_chance or not np.all(self.sd))

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [kind for kind in _GOES_WITH if getattr(self, kind)]
        if len(given) != 1:
            raise ValueError("give one of means, chances and table")
        if strays := sorted(self.model_fields_set - {*_GOES_WITH, *_GOES_WITH[given[0]]}):
            raise ValueError(f"{strays[0]} does not go with {given[0]}. Remove it")
        if len(self.levels) == 1:
            raise ValueError(f"{given[0]} needs a value for each of 2 to {MAX_ARMS} arms")
        if self.means and "sd" not in self.model_fields_set:
            raise ValueError("means needs an sd. Give 0 for arms that always pay their mean")
        for name in ("sd", "win", "lose", "game_sd"):
            if isinstance(each := getattr(self, name), tuple) and len(each) != len(self.levels):
                raise ValueError(f"{name} needs one value, or one for each of the {given[0]}")
        return self

    @model_validator(mode="after")
    def _possible(self) -> Self:
        (low, high), (floor, ceiling) = self.limits, self.model_copy(update={"bounds": None}).limits
        if not floor <= low < high <= ceiling:
            name = "bounds must rise, within" if self.bounds else "lowest must be below highest:"
            raise ValueError(f"{name} {floor:g} to {ceiling:g}")
        for name, values in (("chances" if self.chances else "means", self.levels),) + (
            ("centre", [] if self.centre is None else [self.centre]),
        ):
            if not all(low <= value <= high for value in values):
                raise ValueError(f"{name} must lie within {low:g} to {high:g}")
        if self.chances and max(np.max(self.game_sd), self.drift) >= 1:
            raise ValueError("with chances, drift and game_sd are chances too. Give less than 1")
        if np.any(np.less(self.win, self.lose)):
            raise ValueError("win must be at least lose. Write a loss with a minus sign")
        if self.safe_chance and not np.any(self.sd):
            raise ValueError("safe_chance needs an sd above 0, for the risky arms")
        if self.centre is not None and self.decay == 1:
            raise ValueError("centre has no effect without a decay below 1")
        if self.reverse_after and self.reverse_every:
            raise ValueError("give reverse_after or reverse_every, not both")
        if list(self.reverse_after) != sorted(set(self.reverse_after)):
            raise ValueError("reverse_after must list rounds in rising order")
        if self.reverse_every and self.reverse_every[0] > self.reverse_every[1]:
            raise ValueError("write reverse_every as [fewest, most] rounds")
        alike = len(set(self.levels)) == 1 and not (np.any(self.game_sd) or self.drift)
        if alike and (self.reverse_after or self.reverse_every):
            raise ValueError("a reversal would change nothing, as the arms are alike")
        return self

    def require_within(self, rounds: int) -> None:
        """Raise ValueError unless the reversals can happen in a game of this length."""
        name = "reverse_after" if self.reverse_after else "reverse_every"
        if max(self.reverse_after or [min(self.reverse_every or [0])]) >= rounds:
            raise ValueError(f"{name} must be below the game's {rounds} rounds")

    def _reflected(self, levels: np.ndarray) -> np.ndarray:
        low, high = self.limits
        return high - np.abs((levels - low) % (2 * (high - low)) - (high - low))

    def _reversed_rounds(self, rounds: int, rng: np.random.Generator) -> np.ndarray:
        after = np.array(self.reverse_after)
        if self.reverse_every:
            after = rng.integers(*self.reverse_every, size=rounds, endpoint=True).cumsum()
        return np.searchsorted(after, np.arange(rounds), side="right") % 2 == 1

    def _draw_levels(self, rounds: int, rng: np.random.Generator) -> np.ndarray:
        """Round × arm."""
        start = np.array(self.levels, float)
        if np.any(self.game_sd):
            start = self._reflected(rng.normal(start, self.game_sd))
            start = np.rint(start) if self.means else start  # so that a safe arm pays its mean
        levels = np.tile(start, (rounds, 1))
        if self.drift or self.decay < 1:
            centre = np.mean(self.levels) if self.centre is None else self.centre
            for played, step in enumerate(rng.normal(0, self.drift, levels[1:].shape)):
                moved = centre + self.decay * (levels[played] - centre) + step
                levels[played + 1] = self._reflected(moved)
        # The best arm trades with the worst, the second best with the second worst, and so on.
        ranks = np.argsort(start, kind="stable")
        opposites = ranks[::-1][np.argsort(ranks)]
        return np.where(self._reversed_rounds(rounds, rng)[:, None], levels[:, opposites], levels)

    def draw(self, rounds: int, rng: np.random.Generator) -> Game:
        levels = self._draw_levels(rounds, rng).round(4)
        if self.chances:
            rewards = np.where(rng.random(levels.shape) < levels, self.win, self.lose)
            return Game(rewards, (self.lose + levels * np.subtract(self.win, self.lose)).round(6))
        sds = np.where(rng.random(len(self.means)) < self.safe_chance, 0.0, self.sd)
        rewards = np.clip(np.rint(rng.normal(levels, sds)), self.lowest, self.highest)
        return Game(rewards.astype(np.int64), levels, sds=sds if self.varies_in_risk else ())
