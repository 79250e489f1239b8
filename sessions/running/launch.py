"""`run`: a window, and one participant after another in it."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from importlib.util import find_spec
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from manyarms.errors import ManyarmsError, explained
from manyarms.sessions.bank.sealing import require_bank_key
from manyarms.sessions.cubicles.link import Link
from manyarms.sessions.cubicles.status import ONE_PC, Status
from manyarms.sessions.markers.devices import sender_for
from manyarms.sessions.markers.sender import require_codes
from manyarms.sessions.running.arrival import confirmed, needs_confirming
from manyarms.sessions.running.pilot import pilot_start
from manyarms.sessions.running.recorder import Recorder, open_recorder
from manyarms.sessions.running.runner import Closed, Dismissed, Player, Session
from manyarms.sessions.study.fingerprint import fingerprint, require_unchanged
from manyarms.sessions.study.folder import Study, to_play
from manyarms.sessions.study.materials import require_published_scoring
from manyarms.sessions.study.protocol import BankStep
from manyarms.sessions.study.stimuli import require_stimuli
from manyarms.sessions.study.wording import require_sound_texts
from manyarms.sessions.visits import in_words, next_session, person_of
from manyarms.tasks.prompts import Entry, Pages, ask_until_valid
from manyarms.tasks.registry import running_own_code

if TYPE_CHECKING:
    from manyarms.sessions.running.person import Person
    from manyarms.tasks.display.window import Window


def require_playable(study: Study, *, pilot: bool = False) -> None:
    if study.protocol.imported or study.simulated:
        kind = "simulated" if study.simulated else "imported"
        raise ManyarmsError(f"{study.folder} holds {kind} data. For people, use `manyarms new`.")
    require_sound_texts(to_play(study))
    require_stimuli(study)
    require_codes(study)
    if not pilot:
        require_unchanged(study)
        require_published_scoring(study.folder, study.scales)
        if study.protocol.steps_of(BankStep):
            require_bank_key(study)


def require_psychopy() -> None:
    if not find_spec("psychopy"):
        raise ManyarmsError('Sessions need PsychoPy. In the manyarms folder: pip install ".[lab]"')


def refusal(study: Study, code: str) -> str:
    """Why this PC may not play the code, if it may not."""
    if (code := person_of(code)) in study.erased:
        return f"{code} withdrew and was erased. Use a new code."
    allotment = study.allotment
    if (allotment or study.cubicle) and allotment.get(code) != study.cubicle_name:
        seat = allotment.get(code, "no cubicle")
        return f"{code} is allotted to {seat}. Seat them there, or use `manyarms move`."
    return ""


@contextmanager
def open_window(study: Study, *, locked: bool, screen: int = 0) -> Iterator[Window]:
    require_psychopy()
    import pyglet

    from manyarms.sessions.running.screens import typeface_of

    typeface = typeface_of(study)
    try:
        screens = len(pyglet.canvas.get_display().get_screens())
    except Exception as error:  # each platform raises its own kind
        raise ManyarmsError(
            f"No display can be opened ({error}). Run this at the PC's desktop."
        ) from None
    if not 0 <= screen < screens:
        raise ManyarmsError(f"There is no screen {screen}. This PC has screens 0 to {screens - 1}.")
    from manyarms.tasks.display.window import Window

    window, interval = Window(typeface, locked=locked, screen=screen), sys.getswitchinterval()
    # Keep responses prompt: spare the garbage collector PsychoPy's many objects, and make the
    # thread that copies data hand back the interpreter quickly.
    gc.freeze()
    sys.setswitchinterval(0.0002)
    try:
        yield window
    finally:
        sys.setswitchinterval(interval)
        gc.unfreeze()
        window.close()


class Station:
    """One PC, while `run` is open on it."""

    def __init__(self, study: Study, pilot: bool, start: str | None = None) -> None:
        self.study, self.pilot, self.state = study, pilot, "start screen"
        self.start = start
        self.blank = Status(
            cubicle=study.cubicle_name or ONE_PC, state="", fingerprint=fingerprint(study)
        )
        self.sitting: tuple[Session, Person] | None = None
        self.link = Link(study, self.status, self.obey)
        self.markers = sender_for(study)
        self.outcomes: dict[str, str] = {}

    def status(self) -> Status:
        if not self.sitting:
            return self.blank.model_copy(update={"state": self.state})
        (session, person), state = self.sitting, self.state
        if state == "playing" and (person.paused_at or session.saved.finished):
            state = "paused" if person.paused_at else session.saved.status
        return self.blank.model_copy(update={"state": state}).of(session)

    def obey(self) -> None:
        """Stop a session whose code has been moved or erased. A finished one may be read out."""
        if self.sitting and not self.sitting[0].saved.finished:
            session, person = self.sitting
            if refusal(self.study, session.code):
                person.dismissed = True

    def admit(self, code: str, cleanup: ExitStack) -> Recorder:
        """Open the session that this participant is due. A pilot's code names its session."""
        if not self.pilot:
            self.link.catch_up(code)
            if reason := refusal(self.study, code):
                raise ManyarmsError(reason)
            if (sessions := self.study.protocol.sessions) > 1:
                if not (due := next_session(self.study, code)):
                    raise ManyarmsError(
                        f"{code} has finished all {sessions} sessions. Use a new code for a new "
                        "participant."
                    )
                code = due
        return cleanup.enter_context(open_recorder(self.study, code, pilot=self.pilot))

    def may_begin(self, recorder: Recorder, player: Player) -> bool:
        if not needs_confirming(self.study, recorder):
            return True
        self.sitting, self.state = None, "paused"  # the monitor brings the staff over
        return confirmed(self.study, recorder.record.code, player)

    def seat(self, window: Window, recorder: Recorder) -> None:
        from manyarms.sessions.running.person import Person

        code = recorder.record.code
        person, name = Person(self.study, window, code), in_words(self.study, code)
        if not self.may_begin(recorder, person):
            self.outcomes[name] = "not begun"
            return
        session = Session(self.study, recorder, person, sender=self.markers)
        self.sitting, self.state = (session, person), "playing"
        try:
            with (
                running_own_code(self.study.folder)
                if self.study.protocol.plugins
                else nullcontext()
            ):
                start, self.start = self.start, None
                self.outcomes[name] = self.state = session.run(start)
        except Dismissed:
            self.outcomes[name] = refusal(self.study, code)
            raise
        except BaseException:
            self.outcomes[name] = recorder.record.status
            raise

    def explain_dismissal(self, window: Window, code: str) -> None:
        from manyarms.sessions.running.person import Person

        self.sitting, self.state = None, "paused"
        person, reason = Person(self.study, window), self.outcomes[in_words(self.study, code)]
        person.respond(Pages(f"{person.context.say('resume.moved')}\n\n{reason}"), inf)

    def wait_for_participant(self, window: Window, cleanup: ExitStack) -> Recorder:
        from manyarms.sessions.running.person import Person

        person = Person(self.study, window)
        say = person.context.say
        if not (self.sitting and self.sitting[0].saved.finished):
            self.state = "start screen"

        def problem(typed: str) -> str:
            known = typed.upper() in map(str.upper, self.study.codes)
            return "" if known else say("staff.unknown_code")

        while True:
            entry = Entry(self.study.protocol.title, say("staff.start"), "code")
            typed = ask_until_valid(lambda entry: person.respond(entry, inf), entry, problem)
            try:
                # Read afresh, because the folder may have changed while the start screen was up.
                self.study = Study.open(self.study.folder)
                require_playable(self.study, pilot=self.pilot)
                return self.admit(self.study.code(typed.value), cleanup)
            except (ManyarmsError, OSError) as error:
                person.respond(Pages(f"# {say('staff.call')}\n{explained(error)}"), inf)


def run(
    study: Study | Path | str,
    participant: str | None = None,
    *,
    pilot: bool = False,
    stay: bool = False,
    screen: int = 0,
    step: str | None = None,
    condition: str | None = None,
    session: int | None = None,
) -> dict[str, str]:
    """Run or resume a session. Returns each code's outcome, such as finished or declined.

    In a study of several sessions a code goes to its next one, and the outcome is under a name
    such as "KDW472 session 2".

    Args:
        study: The study, or a cubicle's copy.
        participant: A code from the roster. Without one, a start screen takes one code after
            another until the staff close it (Ctrl+Shift+S).
        pilot: Run in an ordinary window, and keep the data apart, never to be analysed.
        stay: Go to the start screen after this participant, instead of closing.
        screen: Which monitor to use, from 0.
        step: In a pilot, the name of the step to start at.
        condition: In a pilot, the condition to take. One within people starts at its block.
        session: In a pilot, which of the study's sessions to take.

    >>> manyarms.run("my-study", "KDW472")
    """
    study = Study.open(study)
    require_playable(study, pilot=pilot)
    if not pilot and (step or condition or session):
        raise ManyarmsError("Only a pilot can pick its step, condition or session. Add --pilot.")
    code = participant and study.code(participant)
    if pilot:
        code, step = pilot_start(study, code, step, condition, session or 1)
    station, closing = Station(study, pilot, step), code and not stay
    with ExitStack() as program, ExitStack() as sitting, suppress(Closed):
        # A code is refused before the window opens, where the staff can read why.
        recorder = station.admit(code, sitting) if code else None
        if not pilot:
            program.enter_context(station.link)
        program.callback(setattr, station, "state", "closed")
        window = program.enter_context(open_window(study, locked=not pilot, screen=screen))
        program.enter_context(station.markers)
        while True:
            recorder = recorder or station.wait_for_participant(window, sitting)
            try:
                with sitting:
                    station.seat(window, recorder)
            except Dismissed:
                station.explain_dismissal(window, recorder.record.code)
            recorder = None
            if closing:
                break
    if station.link.problem:
        print(
            f"The data are safe on this PC, but not yet copied: {station.link.problem}",
            file=sys.stderr,
        )
    return station.outcomes
