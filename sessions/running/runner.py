"""Takes a player through the protocol, from the start or from where they stopped."""

import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from math import inf
from random import Random, SystemRandom

from manyarms.errors import ManyarmsError, cause_of
from manyarms.instruments.bomb import BombStep, play_bomb
from manyarms.instruments.questions import (
    ComprehensionStep,
    DemographicsStep,
    play_comprehension,
    play_demographics,
)
from manyarms.instruments.scales import ScaleStep, play_scale
from manyarms.sessions.bank.accounts import ACCOUNT, store_account
from manyarms.sessions.bank.details import ask_details
from manyarms.sessions.markers.onsets import Onsets
from manyarms.sessions.markers.sender import Sender
from manyarms.sessions.running.recorder import Recorder
from manyarms.sessions.study.folder import Study, function_of
from manyarms.sessions.study.protocol import ALWAYS_SHOWN, BankStep, EarningsStep
from manyarms.sessions.study.wording import Wording, wording_of
from manyarms.tasks.game import play_step
from manyarms.tasks.game_step import GameStep
from manyarms.tasks.prompts import Event, Pages, Response, Row
from manyarms.tasks.python_step import PythonStep, StepRecorder
from manyarms.tasks.registry import built_in_tasks, failure_in

DECLINED = "declined"
STEP_OVER = ("step_done", "step_timeout")


# A lab's own code may catch any Exception, and must not swallow these.
class TimeUp(BaseException):
    """The step's or the session's limit has run out."""


class WrapUp(BaseException):
    """The staff have sent the participant straight to payment."""


class Closed(BaseException):
    """The staff have closed the program."""


class Left(BaseException):
    """The staff want the start screen, or the desk has another session to start."""


class Dismissed(BaseException):
    """The code was moved to another PC, or erased, so nothing more may be recorded here."""


@dataclass(frozen=True)
class Resumption:
    """The response is whether this is the right session. With a PIN set, staff must agree."""

    text: str


@dataclass(frozen=True)
class Declined(Pages):
    """The last words to someone who does not consent."""


@dataclass(frozen=True)
class StaffCall:
    """Only the staff can dismiss this."""

    text: str


@dataclass(frozen=True)
class Receipt:
    lines: tuple[tuple[str, str], ...]
    total: str


class Player(typing.Protocol):
    notify: Callable[[str, str], None]
    """Set by the runner, to log an event and its detail."""

    flipped: Callable[[float], None]
    """Set by the runner, to be called with the `real_clock` as each prompt first appears."""

    step: str
    """Set by the runner to the name of the step in hand."""

    dismissed: bool
    """Set from outside, at any moment, to stop the session."""

    def clock(self) -> float:
        """Seconds, standing still while the staff have paused the session."""

    def real_clock(self) -> float:
        """Seconds, which never stand still."""

    def respond(self, prompt: object, seconds: float) -> Response: ...

    def watch(self, prompt: object, seconds: float) -> None: ...

    def lend_window(self, use: Callable[[typing.Any], None]) -> None:
        """Call `use` with the PsychoPy window, if this player has one."""

    def attend(self) -> None:
        """While the window is lent, let the staff in if they have called."""

    def describe(self) -> str:
        """The apparatus, for the record."""


def consent_form(study: Study, wording: Wording) -> Pages:
    text = wording.fill(study.materials.pages[study.protocol.steps[0].name])
    return Pages(text, (wording.say("consent.agree"), wording.say("consent.decline")))


def _closing(steps: Sequence[typing.Any]) -> Sequence[typing.Any]:
    first = len(steps)
    while first and steps[first - 1].kind in ("earnings", "debriefing"):
        first -= 1
    return steps[first:]


class Session:
    """One sitting of one participant. It is also each step's `StepContext`."""

    def __init__(
        self,
        study: Study,
        recorder: Recorder,
        player: Player,
        chance: Random | None = None,
        sender: Sender | None = None,
    ) -> None:
        self.recorder, self.player, self.saved = recorder, player, recorder.record
        self.code = self.saved.code
        self.study = study.as_played(self.code)
        self.chance = chance or SystemRandom()
        self._come_to(self.study.protocol.steps[0])
        self._origin = player.clock() - self.saved.elapsed
        self._ends = inf
        self.claimed = not recorder.begun
        """False while a resumed session is waiting to hear that it is the right one."""
        self.declined = False
        self.last_response = self.elapsed
        codes = markers.codes if (markers := study.protocol.markers) else None
        self.onsets = Onsets(self.saved, player.real_clock(), codes, sender, self._append_aside)
        player.flipped = self.onsets.flipped

    @property
    def elapsed(self) -> float:
        """Seconds in the session, over all sittings."""
        return self.player.clock() - self._origin

    def _come_to(self, step: typing.Any) -> None:
        self.step, self.progress, self.player.step = step, (0, 0), step.name
        self.wording = wording_of(self.study, self.code, self.saved.header.condition, step.name)

    def run(self, start: str | None = None) -> str:
        """Returns the session's status, or "declined". A pilot may `start` at any step."""
        try:
            self._require_markers()
            return self._run(start)
        finally:
            self.onsets.settle()

    def _require_markers(self) -> None:
        """Only the staff can let a session begin without its device, and they are asked twice."""
        sender = self.onsets.sender
        for advice in ("Put it right, and then go on.", "If you go on now, markers will be lost."):
            if not sender or not (problem := sender.problem(self.study)):
                return
            call = StaffCall(f"# {self.say('staff.title')}\n\n{problem}\n\n{advice}")
            self.player.respond(call, inf)

    def _run(self, start: str | None) -> str:
        steps, resuming = self.study.protocol.steps, self.recorder.begun
        steps = steps[[step.name for step in steps].index(start) if start else 0 :]
        if steps[0].kind == "consent" and not resuming and not self._consents():
            self.declined = True
            returning = self.study.seat(self.code).session > 1
            with suppress(WrapUp):
                self.ask(Declined(self.say("visit.declined" if returning else "consent.declined")))
            return DECLINED
        over = {row["step"] for row in self.saved.tables["events"] if row["event"] in STEP_OVER}
        self._come_to(next((step for step in steps if step.name not in over), steps[-1]))
        if resuming and not self._is_theirs():
            return self.saved.status
        self.claimed = True
        self._insist(self.recorder.begin)
        self.player.notify = self._note
        self._log("resumed" if resuming else "started", self.player.describe())
        # The session counts as finished before the closing screens, which record nothing, so
        # that someone who leaves while reading them is still paid.
        closing = _closing(steps)
        for step in steps[: len(steps) - len(closing)]:
            self._take(step)
        earned = self.saved.earnings
        self.onsets.settle()  # a copy that has the next event must have every row
        self._log("finished", f"earned {earned.currency} {earned.total}")
        self.close(steps)
        return self.saved.status

    def close(self, steps: Sequence[typing.Any]) -> None:
        """Show the closing screens among these steps."""
        for step in _closing(steps):
            self._come_to(step)
            with suppress(WrapUp):
                self._play(step)

    def _is_theirs(self) -> bool:
        """Until the session is claimed no time counts, and only a wrong PIN is recorded."""
        steps, saved = self.study.protocol.steps, self.saved
        progress = self.say(
            "resume.progress",
            part=steps.index(self.step) + 1,
            parts=len(steps),
            played=saved.rounds,
            began=saved.header.started[:16].replace("T", " "),
        )
        if (sessions := self.study.protocol.sessions) > 1:
            progress = f"{self.say('visit.resumed', sessions=sessions)} {progress}"
        self.player.notify = self._note_wrong_pin
        try:
            claimed = self.ask(Resumption(f"{self.say('general.resumed')}\n\n{progress}")).value
        except WrapUp:
            claimed = True
            self._insist(self.recorder.begin)
            self._log("wrapped_up")
        self._origin = self.player.clock() - saved.elapsed
        self.last_response = self.elapsed
        return claimed

    def _consents(self) -> bool:
        try:
            return self.ask(consent_form(self.study, self.wording)).value == 0
        except WrapUp:
            return False

    def _take(self, step: typing.Any) -> None:
        self._come_to(step)
        cut_short = self.saved.count("session_timeout", "wrapped_up")
        if self._logged(*STEP_OVER) or (cut_short and self.can_be_cut):
            return
        self.mark(Event("resume" if self._logged("step_started") else "step"))
        if not self._logged("step_started"):
            self._log("step_started")
        began = float(self._logged("step_started")[0]["elapsed"])
        step_ends = began + (step.limit_seconds or inf)
        session_ends = self.study.protocol.limit_seconds or inf
        self._ends = min(step_ends, session_ends) if self.can_be_cut else inf
        try:
            self._play(step)
            outcome = "step_done"
        except TimeUp:
            outcome = "step_timeout" if step_ends < session_ends else "session_timeout"
        except WrapUp:
            outcome = "wrapped_up"
        self._ends = inf
        self.onsets.due.clear()  # their screen never came
        self._log(outcome)
        if outcome.endswith("_timeout"):
            self._tell(f"general.{outcome.replace('timeout', 'over')}")
        elif outcome == "wrapped_up":
            self._take(step)  # a step that is always shown, such as bank details, starts again

    @property
    def can_be_cut(self) -> bool:
        return self.step.kind not in ALWAYS_SHOWN

    def _play(self, step: typing.Any) -> None:
        materials = self.study.materials
        match step:
            case GameStep():
                task = self.study.task(step.kind)
                with nullcontext() if task.name in built_in_tasks() else self._guarding(task.name):
                    play_step(self, task, task.step(step.name), self.study.seat(self.code))
            case PythonStep():
                self._run_own_code(step)
            case BombStep():
                play_bomb(self, step, self.chance)
            case ScaleStep():
                play_scale(self, step.name, materials.scales[step.name])
            case ComprehensionStep():
                play_comprehension(self, step, materials.forms[step.name])
            case DemographicsStep():
                play_demographics(self, materials.forms[step.name])
            case BankStep():
                details, path = ask_details(self), self.recorder.folder / ACCOUNT
                if not self.recorder.pilot and (details or path.exists()):
                    self._insist(lambda: store_account(self.study, self.code, details, path))
            case EarningsStep():
                self.ask(self._receipt())
            case _ if step.kind != "consent":
                self.ask(Pages(self._pages()))

    def _run_own_code(self, step: PythonStep) -> None:
        def attend() -> None:
            self.last_response = self.elapsed
            self.player.attend()
            if self.elapsed >= self._ends:
                raise TimeUp

        def use(window: typing.Any) -> None:
            seat, seed = self.study.seat(self.code), self.study.protocol.seed
            function_of(self.study, step)(window, StepRecorder(self, step, seat, seed, attend))

        with self._guarding(step.plugin):
            self.player.lend_window(use)

    @contextmanager
    def _guarding(self, source: str) -> typing.Iterator[None]:
        """A fault in a researcher's code calls the staff, and does not open the desktop."""
        try:
            yield
        except (Exception, SystemExit) as error:  # PsychoPy scripts often call core.quit()
            problem = error if isinstance(error, ManyarmsError) else failure_in(error, source)
            self.onsets.due.clear()
            self._log("step_failed", str(problem))
            self.player.respond(StaffCall(f"# {self.say('staff.title')}\n\n{problem}"), inf)
            raise problem from None

    def _pages(self) -> str:
        return self.wording.fill(self.study.materials.pages[self.step.name])

    def _receipt(self) -> Receipt:
        saved, earned = self.saved, self.saved.earnings
        lines = [(self.say("earnings.show_up"), earned.show_up)]
        for task in saved.scored:
            if task in saved.header.payment.rates and saved.paid(task):
                label = self.say(f"earnings.{task}", points=saved.points(task))
                lines.append((label, earned.tasks[task]))
        if saved.bomb:
            lines.append((self.say("earnings.bomb", boxes=saved.boxes_kept), earned.bomb))
        money = self.wording.money
        return Receipt(
            tuple((label, money(amount)) for label, amount in lines), money(earned.total)
        )

    def _tell(self, phrase: str) -> None:
        try:
            self.ask(Pages(self.say(phrase)))
        except WrapUp:
            self._log("wrapped_up")

    def _logged(self, *events: str) -> list[Row]:
        return [row for row in self.rows("events") if row["event"] in events]

    def _log(self, event: str, detail: str = "") -> None:
        self.record("events", {"event": event, "detail": detail})

    def _note(self, event: str, detail: str) -> None:
        # A full disk stops the session at the next answer; this note is not worth stopping for.
        with suppress(OSError):
            self._append_aside("events", {"event": event, "detail": detail})

    def _note_wrong_pin(self, event: str, detail: str) -> None:
        if event == "wrong_pin":
            self._origin = self.player.clock() - self.saved.elapsed
            self._note(event, detail)

    def _append(self, table: str, cells: Mapping[str, object]) -> None:
        self.recorder.append(
            table, {"step": self.step.name, "elapsed": f"{self.elapsed:.3f}", **cells}
        )

    def _append_aside(self, table: str, cells: Mapping[str, object]) -> None:
        if not self.player.dismissed:
            self._append(table, cells)

    def _insist(self, write: Callable[[], None]) -> None:
        """Nothing goes on, and so no reward is shown, until the write has succeeded."""
        while True:
            if self.player.dismissed:
                raise Dismissed
            try:
                return write()
            except (OSError, ManyarmsError) as error:
                call = StaffCall(self.say("staff.write_failed", problem=cause_of(error)))
            due, self.onsets.due = self.onsets.due, []  # this is not their screen
            self.player.respond(call, inf)
            self.onsets.due = due

    def ask(self, prompt: object, deadline: float | None = None) -> Response:
        left, deadline = self._ends - self.elapsed, deadline or inf
        if left <= 0:
            raise TimeUp
        response = self.player.respond(prompt, min(left, deadline))
        if response.value is None and left < deadline:
            raise TimeUp
        if response.value is not None:
            self.last_response = self.elapsed
        return response

    def show(self, prompt: object, seconds: float) -> None:
        self.player.watch(prompt, seconds)

    def mark(self, event: Event, response: Response | None = None) -> None:
        if not self.onsets.wanted:
            return
        if response:
            self.onsets.happened(event, self.step.name, response.moment or self.player.real_clock())
        else:
            self.onsets.due.append((event, self.step.name))

    def rows(self, table: str) -> Sequence[Row]:
        return [row for row in self.saved.tables[table] if row["step"] == self.step.name]

    def record(self, table: str, cells: Mapping[str, object]) -> None:
        self._insist(lambda: self._append(table, cells))

    def say(self, key: str, **values: object) -> str:
        return self.wording.say(key, **values)

    def report(self, done: int, total: int) -> None:
        self.progress = (done, total)
