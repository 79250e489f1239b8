"""The Horizon task's settings, and its counterbalanced schedules (Wilson et al. 2014)."""

from itertools import product
from math import lcm
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from manyarms.tasks.game_step import GameStep

FORCED_TRIALS = 4
FORCED_ON_RIGHT = (1, 2, 2, 3)
LOWEST, HIGHEST = 1, 100
MAX_GAMES = 2000
SCHEDULE_COLUMNS = (
    *("game", "trial", "horizon", "forced_side"),
    *("reward_left", "reward_right", "mean_left", "mean_right"),
)
Positive = Annotated[int, Field(ge=1)]


class HorizonStep(GameStep):
    added_later = ("condition", "feedback_seconds")

    kind: Literal["horizon"] = "horizon"
    games: int = 320
    blocks: Positive = 4
    horizons: tuple[Annotated[int, Field(ge=1, le=11)], ...] = Field((1, 6), min_length=1)
    differences: tuple[Positive, ...] = Field((4, 8, 12, 20, 30), min_length=1, max_length=20)
    anchors: tuple[Positive, ...] = Field((40, 60), min_length=1, max_length=10)
    sd: float = Field(8.0, gt=0)
    practice_games: int = Field(1, ge=0, le=8)
    pause_seconds: float = Field(1.0, ge=0, le=60)

    @model_validator(mode="after")
    def _balanced(self) -> Self:
        for name in ("horizons", "differences", "anchors"):
            if len(set(getattr(self, name))) < len(getattr(self, name)):
                raise ValueError(f"{name} repeats a value. List each once")
        reach = max(self.differences)
        if min(self.anchors) - reach < LOWEST or max(self.anchors) + reach > HIGHEST:
            raise ValueError(f"each anchor ± each difference must lie within {LOWEST} to {HIGHEST}")
        cells = 2 * len(self.differences) * len(self.horizons) * len(FORCED_ON_RIGHT)
        unit = lcm(cells, 2 * len(self.anchors))
        sizes = range(unit, MAX_GAMES + 1, unit)
        if not sizes:
            raise ValueError(f"this needs over {MAX_GAMES} games. Use fewer levels")
        if self.games not in sizes:
            nearest = sorted(sorted(sizes, key=lambda size: abs(size - self.games))[:2])
            raise ValueError(
                f"games = {self.games} cannot be counterbalanced. "
                f"The nearest that work are {' and '.join(map(str, nearest))}"
            )
        if self.blocks > self.games:
            raise ValueError("there are more blocks than games. Lower blocks")
        return self

    def block_of(self, game: int) -> int:
        return (game - 1) * self.blocks // self.games + 1


def draw_schedule(step: HorizonStep, rng: np.random.Generator) -> pd.DataFrame:
    """Draw one participant's games, a row a trial. Sides are 0 (left) and 1 (right)."""
    differences = [sign * size for size in step.differences for sign in (-1, 1)]
    cells = rng.permutation(list(product(step.horizons, FORCED_ON_RIGHT, differences)))
    # Deal out each pairing of the anchor's mean and side to the games in turn. With enough games,
    # every cell of the design gets every pairing. With fewer, the pairings are still balanced
    # within each horizon and information condition.
    cells = cells[np.lexsort((cells[:, 1] == 2, cells[:, 0]))]
    order = rng.permutation(step.games)
    horizon, on_right, difference = np.repeat(cells, step.games // len(cells), axis=0)[order].T
    anchor = np.array(step.anchors)[order % len(step.anchors)]
    anchor_side = order // len(step.anchors) % 2
    means = anchor[:, None] + difference[:, None] * (anchor_side[:, None] != [0, 1])
    forced = rng.permuted(np.arange(FORCED_TRIALS) < on_right[:, None], axis=1)

    lengths = FORCED_TRIALS + horizon
    game = np.repeat(np.arange(step.games), lengths)
    trial = np.concatenate([np.arange(length) for length in lengths])
    forced_side = np.full(len(game), np.nan)
    forced_side[trial < FORCED_TRIALS] = forced.ravel()
    rewards = np.clip(np.rint(rng.normal(means[game], step.sd)), LOWEST, HIGHEST).astype(np.int64)
    columns = (game + 1, trial + 1, horizon[game], forced_side, *rewards.T, *means[game].T)
    return pd.DataFrame(dict(zip(SCHEDULE_COLUMNS, columns, strict=True)))


def draw_practice(step: HorizonStep, rng: np.random.Generator) -> pd.DataFrame:
    """A game of each horizon, as far as the practice goes. The longest is never left out."""
    trials = draw_schedule(step, rng)
    games = trials.drop_duplicates("game")
    turns = games.assign(turn=games.groupby("horizon").cumcount())
    chosen = turns.sort_values(["turn", "horizon"], ascending=[True, False])["game"]
    trials = trials[trials["game"].isin(chosen[: step.practice_games])]
    return trials.assign(game=trials.groupby("game").ngroup() + 1)
