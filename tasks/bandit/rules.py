"""The rules of a bandit game: practice, a new shuffle, then the paid rounds."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np

from manyarms.tasks.bandit.design import BanditGame
from manyarms.tasks.prompts import Pages, Row, Stage

COLUMNS = ("game", "set", "phase", "round", "button", "arm", "reward", "total", "arms")
Play = tuple[int | None, int]
"""A round's button (from 0; None if the deadline passed) and its reward."""


@dataclass(frozen=True)
class BanditTurn:
    """The response is a button, from 0."""

    game: int
    practice: bool
    rounds: int
    arms: tuple[int, ...]
    """The arm behind each button. Only simulated participants may look."""
    history: tuple[Play, ...]
    open: bool = True
    """Whether a choice is being taken now."""

    @property
    def total(self) -> int:
        return sum(reward for _, reward in self.history)

    @property
    def finished(self) -> bool:
        return len(self.history) >= self.rounds


def shuffled_arms(arms: int, seed: str) -> tuple[int, ...]:
    return tuple(Random(seed).sample(range(arms), arms))


def play_bandit(stage: Stage, game: BanditGame, seed: str) -> None:
    """Play whatever is left of the game. The shuffles follow from `seed`, so they resume too."""
    if len(game.practice) and not _recorded(stage, "main"):
        _play_phase(stage, game, "practice", game.practice, seed)
    _play_phase(stage, game, "main", game.rewards, seed)


def _recorded(stage: Stage, phase: str) -> list[Row]:
    return [row for row in stage.rows("bandit") if row["phase"] == phase]


def _play_phase(stage: Stage, game: BanditGame, phase: str, rewards: np.ndarray, seed: str) -> None:
    arms = shuffled_arms(rewards.shape[1], f"{seed}/{phase}")
    history = tuple(
        (int(row["button"]) - 1 if row["button"] else None, int(row["reward"] or 0))
        for row in _recorded(stage, phase)
    )
    turn = BanditTurn(game.game, phase == "practice", len(rewards), arms, history)
    if not history:
        stage.ask(Pages(stage.say(f"bandit.before_{phase}", rounds=turn.rounds)))
    while not turn.finished:
        played = len(turn.history)
        stage.report(played, turn.rounds)
        response = stage.ask(turn, game.step.deadline_seconds)
        button, outcome = response.value, {}
        if button is not None:
            reward = int(rewards[played, arms[button]])
            outcome = {"button": button + 1, "arm": arms[button] + 1, "reward": reward}
        turn = replace(turn, history=(*turn.history, (button, outcome.get("reward", 0))))
        cells = {
            "condition": game.condition,
            "game": game.game,
            "set": "practice" if turn.practice else game.set,
            "phase": phase,
            "round": played + 1,
            "total": turn.total,
            "arms": " ".join(str(arm + 1) for arm in arms),
        }
        stage.record("bandit", cells | outcome | response.cells)
        if game.step.feedback_seconds and not turn.finished:
            stage.show(replace(turn, open=False), game.step.feedback_seconds)
    stage.report(turn.rounds, turn.rounds)
    stage.ask(replace(turn, open=False))
