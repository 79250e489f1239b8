"""The one game that every task plays: a schedule, round by round, from wherever it stopped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from random import Random
from typing import TYPE_CHECKING

from manyarms.tasks.prompts import Blank, Event, Pages, Rating, Row, StepContext, answers, points
from manyarms.tasks.schedule import Game, Schedule

if TYPE_CHECKING:
    from manyarms.tasks.game_step import GameStep
    from manyarms.tasks.task import Seat, Task

PRACTICE, MAIN = "practice", "main"
Play = tuple[int | None, int]
"""A round's button (from 0; None if the deadline passed) and its reward."""


@dataclass(frozen=True)
class Turn:
    """All that a player may know at one moment of a game. The response is a button, from 0.

    Attributes:
        task, step: Their names.
        practice: Whether the game is unpaid.
        game, games: This game's number in the step, from 1, and how many there are.
        rounds: How many this game has.
        history: Each earlier round's button (None if its deadline passed) and reward.
        forced: The only button that answers, if there is one.
        open: Whether a choice is being taken now.
        chosen: The button that has been pressed, while its reward is delayed.
        labels: What the player is told of each button's arm, such as "Safe".
        endowment: The points that the game began with.

    >>> f"Round {len(turn.history) + 1} of {turn.rounds}: {turn.total} points"
    """

    task: str
    step: str
    practice: bool
    game: int
    games: int
    rounds: int
    history: tuple[Play, ...]
    forced: int | None = None
    open: bool = False
    chosen: int | None = None
    labels: tuple[str, ...] = ()
    endowment: int = 0

    def share(self, played: int) -> int:
        """A round's part of the endowment. Only a choice earns it, so a miss has its cost."""
        return self.endowment * (played + 1) // self.rounds - self.endowment * played // self.rounds

    @property
    def total(self) -> int:
        total = self.endowment
        for played, (button, reward) in enumerate(self.history):
            total += -self.share(played) if button is None else reward
        return total

    @property
    def finished(self) -> bool:
        return len(self.history) >= self.rounds

    def _but(self, **changes: object) -> Turn:
        """As `dataclasses.replace`, which would take a sixth of a simulated round's time."""
        changed = object.__new__(Turn)
        vars(changed).update(vars(self), **changes)
        return changed


def play_step(context: StepContext, task: Task, step: GameStep, seat: Seat) -> None:
    """Play whatever is left of the practice, and then of the paid games."""
    main = _Phase(context, task, step, seat, MAIN, task.schedule(step, seat), step.endowment)
    if not _recorded(context, task, MAIN) and (practice := task.practice(step, seat)):
        endowment = step.endowment * practice[0].rounds // main.schedule[0].rounds
        replace(main, name=PRACTICE, schedule=practice, endowment=endowment).play()
    main.play()


def rating_item(game: int | str, played: int | str) -> str:
    """How the answers name the rating in a paid round."""
    return f"game{game}_round{played}"


def sample_turns(task: str, step: str, schedule: Schedule) -> Iterator[Turn]:
    """The first game's turns, with every button pressed and a deadline missed."""
    game = schedule[0]
    turn = Turn(task, step, False, 1, len(schedule), game.rounds, ())
    for played, button in enumerate(islice(cycle([*range(game.arms), None]), game.rounds)):
        yield turn._but(open=True)
        reward = 0 if button is None else int(game.rewards[played, game.buttons[button]])
        turn = turn._but(history=(*turn.history, (button, reward)))
        yield turn


def _recorded(context: StepContext, task: Task, phase: str) -> Sequence[Row]:
    return [row for row in context.rows(task.name) if row["phase"] == phase]


@dataclass
class _Phase:
    context: StepContext
    task: Task
    step: GameStep
    seat: Seat
    name: str
    schedule: Schedule
    endowment: int

    def play(self) -> None:
        context, task, schedule = self.context, self.task, self.schedule
        recorded = _recorded(context, task, self.name)
        if not recorded:
            self._tell(self._opening, games=len(schedule), rounds=schedule[0].rounds)
        elif task.button_in(last := recorded[-1]) is not None:
            # The session may have stopped between a choice and its rating.
            self._rate(int(last["game"]), sum(row["game"] == last["game"] for row in recorded))
        plays = ((task.button_in(row), int(row["reward"] or 0)) for row in recorded)
        # In the data a game's number runs on through all the steps of its task.
        earlier = task.games_before(self.step, self.seat)
        for number, game in enumerate(schedule, 1):
            history = tuple(islice(plays, game.rounds))
            if len(history) == game.rounds and number < len(schedule):
                continue
            if number > 1 and not history and game.block != schedule[number - 2].block:
                earned = points(_recorded(context, task, self.name))
                self._tell("rest", block=schedule[number - 2].block, points=earned)
            place = (task.name, self.step.name, self.name == PRACTICE, number, len(schedule))
            told = task.labels(self.step, game, context.say)
            labels = tuple(told[arm] for arm in game.buttons if told)
            turn = Turn(*place, game.rounds, history, labels=labels, endowment=self.endowment)
            self._play_game(game, turn, earlier + number)

    @property
    def _opening(self) -> str:
        """The phrase that opens the phase. `before_main` may speak of games already played."""
        first_step = self.step.name == self.task.setup.steps[0].name
        if self.name == MAIN and first_step and not _recorded(self.context, self.task, PRACTICE):
            return "before_first_game"
        return f"before_{self.name}"

    def _tell(self, phrase: str, **values: object) -> None:
        blocks = self.schedule[-1].block
        text = self.context.say(f"{self.task.name}.{phrase}", blocks=blocks, **values)
        self.context.ask(Pages(text))

    def _play_game(self, game: Game, turn: Turn, number: int) -> None:
        context, step = self.context, self.step
        if not turn.history:
            context.mark(Event("game", self.name, number))
        while not turn.finished:
            self._report(turn)
            self._wait(turn, number)
            turn = self._play_round(game, turn, number)
            self._reveal(turn, number)
        self._report(turn)
        if step.pause_seconds is None:
            context.ask(turn)
        else:
            context.show(turn, step.pause_seconds)

    def _wait(self, turn: Turn, number: int) -> None:
        coming = (self.name, number, len(turn.history) + 1)
        if self.step.interval[1]:
            place = f"{self.seat.code}/{turn.step}/{self.name}/{turn.game}/{len(turn.history)}"
            jitter = Random(f"{self.task.setup.seed}/{place}")
            self.context.mark(Event("interval", *coming))
            self.context.show(Blank(), jitter.uniform(*self.step.interval))
        if self.step.fixation_seconds:
            self.context.mark(Event("fixation", *coming))
            self.context.show(Blank(fixation=True), self.step.fixation_seconds)

    def _reveal(self, turn: Turn, number: int) -> None:
        step, played, button = self.step, len(turn.history), turn.history[-1][0]
        rating = step.rating if button is not None else None
        rated_last = rating and rating.after_feedback and rating.follows(played)
        if button is not None and step.delay_seconds:
            waiting = turn._but(history=turn.history[:-1], chosen=button)
            self.context.show(waiting, step.delay_seconds)
        if rating and not rated_last:
            self._rate(number, played)
        if button is not None:
            # Whichever screen comes next shows the reward, even if it is the next choice.
            reward = turn.history[-1][1]
            outcome = "gain" if reward > 0 else "loss" if reward < 0 else "zero"
            self.context.mark(Event(outcome, self.name, number, played))
        if step.feedback_seconds and (rated_last or not turn.finished):
            self.context.show(turn, step.feedback_seconds)
        if rated_last:
            self._rate(number, played)

    def _rate(self, game: int, played: int) -> None:
        if not (rating := self.step.rating) or not rating.follows(played):
            return
        item = "practice_" * (self.name == PRACTICE) + rating_item(game, played)
        if item not in answers(self.context):
            ends = (rating.lowest, rating.highest, rating.lowest_label, rating.highest_label)
            self.context.mark(Event("rating", self.name, game, played))
            response = self.context.ask(Rating("", rating.text, *ends))
            self.context.mark(Event("rated", self.name, game, played), response)
            self.context.record(
                "answers", {"item": item, "value": response.value, **response.cells}
            )

    def _report(self, turn: Turn) -> None:
        if turn.games > 1:
            self.context.report(turn.game - (not turn.finished), turn.games)
        else:
            self.context.report(len(turn.history), turn.rounds)

    def _play_round(self, game: Game, turn: Turn, number: int) -> Turn:
        played = len(turn.history)
        forced = None if (arm := game.forced_arm(played)) is None else game.buttons.index(arm)
        # A forced play has no deadline: missing one would change what the participant knows.
        deadline = self.step.deadline_seconds if forced is None else None
        place = (self.name, number, played + 1)
        self.context.mark(Event("choice" if forced is None else "forced", *place))
        response = self.context.ask(turn._but(forced=forced, open=True), deadline)
        button, outcome = response.value, {}
        given = Event("miss", *place) if button is None else Event("response", *place, button + 1)
        self.context.mark(given, response)
        if button is not None:
            arm = game.buttons[button]
            outcome = {
                "button": button + 1,
                "arm": arm + 1,
                "reward": int(game.rewards[played, arm]),
                "endowment": turn.share(played),
            }
        turn = turn._but(history=(*turn.history, (button, outcome.get("reward", 0))))
        cells = {
            "condition": self.step.label(self.seat.condition),
            "phase": self.name,
            "block": 0 if turn.practice else game.block,
            "game": number,
            "round": played + 1,
            "forced": int(forced is not None),
            "total": turn.total,
            **outcome,
            **response.cells,
        }
        own = self.task.cells(self.step, self.seat, game, turn)
        self.context.record(self.task.name, cells | own)
        return turn
