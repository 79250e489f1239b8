"""One PC while `run` is open: whom it admits, what it reports, and which orders it takes."""

from __future__ import annotations

from contextlib import ExitStack, nullcontext
from math import inf
from typing import TYPE_CHECKING

from manyarms.errors import ManyarmsError, explained
from manyarms.sessions.cubicles.link import Link
from manyarms.sessions.cubicles.status import ONE_PC, Status
from manyarms.sessions.desk.intercom import Intercom
from manyarms.sessions.desk.keys import desks_of
from manyarms.sessions.desk.orders import DONE, REFUSED, Action
from manyarms.sessions.markers.devices import sender_for
from manyarms.sessions.running.admission import refusal, require_playable
from manyarms.sessions.running.arrival import confirmed, needs_confirming
from manyarms.sessions.running.recorder import Recorder, open_recorder
from manyarms.sessions.running.runner import DECLINED, Dismissed, Player, Session
from manyarms.sessions.study.fingerprint import fingerprint
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import in_words, next_session, person_of
from manyarms.tasks.prompts import Entry, Pages, ask_until_valid
from manyarms.tasks.registry import running_own_code

if TYPE_CHECKING:
    from manyarms.sessions.running.person import Person
    from manyarms.tasks.display.window import Window


class Station:
    """One PC, while `run` is open on it."""

    def __init__(self, study: Study, pilot: bool, start: str | None = None) -> None:
        self.study, self.pilot, self.state = study, pilot, "opening"
        self.start = start
        self.blank = Status(
            cubicle=study.cubicle_name or ONE_PC, state="", fingerprint=fingerprint(study)
        )
        self.sitting: tuple[Session, Person] | None = None
        self.intercom = Intercom(self.blank.cubicle, lambda: desks_of(study.folder), self.objection)
        self.link = Link(study, self.status, self.obey, intercom=self.intercom)
        self.from_desk = False
        self.markers = sender_for(study)
        self.outcomes: dict[str, str] = {}

    def status(self) -> Status:
        sitting, state, intercom = self.sitting, self.state, self.intercom
        status = self.blank.model_copy(
            update={
                "state": state,
                "calling": intercom.calling,
                "held": intercom.held,
                "unread": self.debriefing_is_unread,
                "accepts": [action for action in Action if not self.objection(action)],
                "desks": list(intercom.desks()),
            }
        )
        if not sitting:
            return status
        session, person = sitting
        if session.declined and state == "playing":  # its last page need keep nobody waiting
            status.state, status.declined = "start screen", True
        elif state == "playing" and (person.paused_at or session.saved.finished):
            status.state = "paused" if person.paused_at else session.saved.status
        return status.of(session)

    @property
    def debriefing_is_unread(self) -> bool:
        if not (sitting := self.sitting) or self.state != "playing":
            return False
        step, steps = sitting[0].step, sitting[0].study.protocol.steps
        later = [each.kind for each in steps[steps.index(step) + 1 :]]
        return sitting[0].saved.finished and "debriefing" in later

    def objection(self, action: Action, code: str = "") -> str:
        """Why the desk cannot have this done now, if it cannot."""
        sitting, held = self.sitting, self.intercom.held
        if self.state in ("opening", "closed") or self.intercom.starting:
            return "the cubicle is not ready"
        if action == Action.ANSWER:
            return "" if self.intercom.calling else "nobody is calling"
        if sitting and sitting[0].saved.finished and code == sitting[0].code:
            return "they have finished"
        if action == Action.START and self.debriefing_is_unread:
            return "the last person has yet to see the debriefing"
        over = sitting and (sitting[0].saved.finished or sitting[0].declined)
        if not sitting or self.state != "playing" or over:
            return "" if action == Action.START else "nobody is in a session there"
        session, person = sitting
        if action == Action.START:
            return "someone is in a session there" if session.claimed or held else ""
        if code not in ("", session.code):
            return "someone else is in a session there"
        if person.paused_at and not held:
            return "it is waiting for staff at the cubicle"
        if action == Action.PAYMENT:
            return "" if session.can_be_cut else "they have not consented, or are past the tasks"
        if held == (action == Action.PAUSE):
            return "it is paused already" if held else "it is not paused"
        return ""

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
        if self.from_desk or not needs_confirming(self.study, recorder):
            return True
        self.sitting, self.state = None, "paused"  # the monitor brings the staff over
        return confirmed(self.study, recorder.record.code, player)

    def seat(self, window: Window, recorder: Recorder) -> None:
        from manyarms.sessions.running.person import Person

        code = recorder.record.code
        person, name = Person(self.study, window, code, self.intercom), in_words(self.study, code)
        person.from_desk, self.blank.declined = self.from_desk, False
        if not self.may_begin(recorder, person):
            self.outcomes[name] = "not begun"
            return
        session = Session(self.study, recorder, person, sender=self.markers)
        self.sitting, self.state = (session, person), "playing"
        self.report_start(DONE)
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
            self.outcomes[name] = DECLINED if session.declined else recorder.record.status
            raise
        finally:
            self.blank.declined = session.declined

    def explain_dismissal(self, window: Window, code: str) -> None:
        from manyarms.sessions.running.person import Person

        self.sitting, self.state = None, "paused"
        person = Person(self.study, window, "", self.intercom)
        reason = self.outcomes[in_words(self.study, code)]
        person.respond(Pages(f"{person.context.say('resume.moved')}\n\n{reason}"), inf)

    def _admit_typed(self, typed: str, cleanup: ExitStack) -> Recorder:
        # Read afresh, because the folder may have changed while the start screen was up.
        self.study = Study.open(self.study.folder)
        require_playable(self.study, pilot=self.pilot)
        return self.admit(self.study.code(typed), cleanup)

    def admit_ordered(self, cleanup: ExitStack) -> Recorder | None:
        """Open the session that the desk has ordered, or tell the desk why not."""
        if not (order := self.intercom.starting):
            return None
        try:
            with ExitStack() as attempt:
                recorder = self._admit_typed(person_of(order.code), attempt)
                if (due := recorder.record.code) != order.code:
                    raise ManyarmsError(f"By this PC's data, {in_words(self.study, due)} is next.")
                cleanup.push(attempt.pop_all())
        except (ManyarmsError, OSError) as error:
            self.report_start(REFUSED + explained(error))
            return None
        self.from_desk = True
        return recorder

    def report_start(self, outcome: str) -> None:
        if order := self.intercom.starting:
            self.intercom.starting = None
            self.intercom.report(order, outcome)

    def wait_for_participant(self, window: Window, cleanup: ExitStack) -> Recorder:
        from manyarms.sessions.running.person import Person

        if not (self.sitting and self.sitting[0].saved.finished):
            self.sitting, self.state = None, "start screen"
        if recorder := self.admit_ordered(cleanup):
            return recorder
        person = Person(self.study, window, "", self.intercom)
        say, self.from_desk = person.context.say, False

        def problem(typed: str) -> str:
            known = typed.upper() in map(str.upper, self.study.codes)
            return "" if known else say("staff.unknown_code")

        while True:
            entry = Entry(self.study.protocol.title, say("staff.start"), "code")
            typed = ask_until_valid(lambda entry: person.respond(entry, inf), entry, problem)
            try:
                return self._admit_typed(typed.value, cleanup)
            except (ManyarmsError, OSError) as error:
                person.respond(Pages(f"# {say('staff.call')}\n{explained(error)}"), inf)
