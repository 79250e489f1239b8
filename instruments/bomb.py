"""The Bomb Risk Elicitation Task (Crosetto and Filippin 2013): rules and scoring."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, log
from random import Random
from typing import Literal

from pydantic import Field

from manyarms.tasks.prompts import StepContext, answers
from manyarms.tasks.settings import Step

BOMB_ITEM = "(boxes)"  # no question can have this id


class BombStep(Step):
    kind: Literal["bomb"] = "bomb"
    mode: Literal["static", "dynamic"] = "static"
    rows: int = Field(10, ge=1, le=20)
    columns: int = Field(10, ge=2, le=20)
    interval_seconds: float = Field(1.0, ge=0.05, le=60)
    random_order: bool = False

    @property
    def boxes(self) -> int:
        return self.rows * self.columns


@dataclass(frozen=True)
class BombGrid:
    """How the boxes are laid out and collected: the part of a `BombStep` that a screen needs."""

    mode: str
    rows: int
    columns: int
    interval_seconds: float
    random_order: bool

    @property
    def boxes(self) -> int:
        return self.rows * self.columns


@dataclass(frozen=True)
class BombChoice:
    """The response is the number of boxes collected."""

    grid: BombGrid


@dataclass(frozen=True)
class BombOutcome:
    grid: BombGrid
    collected: int
    bomb: int
    """The bomb's place in the order of collection, from 1."""


def play_bomb(context: StepContext, step: BombStep, chance: Random) -> None:
    grid = BombGrid(step.mode, step.rows, step.columns, step.interval_seconds, step.random_order)
    if not answers(context):
        response = context.ask(BombChoice(grid))
        # The bomb is placed only after the choice, and one row records both, so a restart can
        # change neither.
        outcome = {"value": response.value, "key": chance.randint(1, step.boxes)}
        context.record("answers", {"item": BOMB_ITEM, **outcome, **response.cells})
    row = context.rows("answers")[0]
    context.ask(BombOutcome(grid, int(row["value"]), int(row["key"])))


def boxes_kept(collected: int, bomb: int) -> int:
    return collected if bomb > collected else 0


def crra(collected: float, boxes: int = 100) -> float:
    """The r of u(x) = x^r. Taking no boxes, or all, is sure to pay nothing and fits no r, so those
    choices are scored as 1 box and as all but 1."""
    bounded = min(max(collected, 1), boxes - 1)
    return bounded / (boxes - bounded)


def crra_interval(collected: int, boxes: int = 100) -> tuple[float, float]:
    """The values of r for which this many boxes is the best choice."""

    def bound_above(k: int) -> float:
        if k < 1:
            return 0.0
        return inf if k >= boxes - 1 else log((boxes - k) / (boxes - k - 1)) / log((k + 1) / k)

    bounded = min(max(collected, 1), boxes - 1)
    return bound_above(bounded - 1), bound_above(bounded)


def bomb_scores(collected: int, boxes: int = 100) -> Mapping[str, float]:
    low, high = crra_interval(collected, boxes)
    return {
        "bomb_boxes": collected,
        "bomb_dominated": int(collected in (0, boxes)),
        "crra": crra(collected, boxes),
        "crra_low": low,
        "crra_high": high,
        "log_crra": log(crra(collected, boxes)),
    }
