"""The rules of the Horizon task: four forced plays, then as many free ones as the horizon."""

from dataclasses import dataclass, replace
from itertools import groupby
from math import isnan
from typing import Any

import pandas as pd

from manyarms.tasks.horizon.design import FORCED_TRIALS, HorizonStep
from manyarms.tasks.prompts import Pages, Stage, points

COLUMNS = (
    *("phase", "block", "game", "trial", "horizon", "forced"),
    *("side", "reward", "mean_left", "mean_right"),
)


@dataclass(frozen=True)
class HorizonTurn:
    """The response is a side: 0 left, 1 right."""

    practice: bool
    game: int
    games: int
    trials: int
    history: tuple[tuple[int | None, int], ...]
    """Each trial's side (None if the deadline passed) and reward."""
    forced_side: int | None = None

    @property
    def finished(self) -> bool:
        return len(self.history) >= self.trials


def play_horizon(
    stage: Stage, step: HorizonStep, schedule: pd.DataFrame, practice: bool = False
) -> None:
    """Play whatever is left of the schedule, from the next unanswered trial."""
    phase = "practice" if practice else "main"
    done = [row for row in stage.rows("horizon") if row["phase"] == phase]
    if len(done) >= len(schedule):
        return
    games = int(schedule["game"].max())
    if not done:
        stage.ask(Pages(stage.say(f"horizon.before_{phase}", games=games, blocks=step.blocks)))
    remaining = schedule.iloc[len(done) :].itertuples(index=False)
    for game, grouped in groupby(remaining, key=lambda trial: trial.game):
        trials = list(grouped)
        block = 0 if practice else step.block_of(game)
        if block > 1 and trials[0].trial == 1 and block != step.block_of(game - 1):
            earned = points([row for row in stage.rows("horizon") if row["phase"] == phase])
            pause = stage.say("horizon.rest", block=block - 1, blocks=step.blocks, points=earned)
            stage.ask(Pages(pause))
        history = tuple(
            (int(row["side"]) if row["side"] else None, int(row["reward"] or 0))
            for row in done
            if int(row["game"]) == game
        )
        turn = HorizonTurn(practice, game, games, FORCED_TRIALS + trials[0].horizon, history)
        stage.report(game - 1, games)
        for trial in trials:
            turn = _play_trial(stage, step, turn, trial, {"phase": phase, "block": block})
        stage.show(turn, step.pause_seconds)


def _play_trial(
    stage: Stage, step: HorizonStep, turn: HorizonTurn, trial: Any, place: dict[str, object]
) -> HorizonTurn:
    forced = None if isnan(trial.forced_side) else int(trial.forced_side)
    # A forced play has no deadline: missing one would change what the participant knows.
    deadline = step.deadline_seconds if forced is None else None
    response = stage.ask(replace(turn, forced_side=forced), deadline)
    side = response.value
    reward = None if side is None else (trial.reward_left, trial.reward_right)[side]
    cells = {
        "game": trial.game,
        "trial": trial.trial,
        "horizon": trial.horizon,
        "forced": int(forced is not None),
        "side": side,
        "reward": reward,
        "mean_left": trial.mean_left,
        "mean_right": trial.mean_right,
    }
    stage.record("horizon", place | cells | response.cells)
    return replace(turn, history=(*turn.history, (side, reward or 0)))
