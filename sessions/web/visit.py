"""One person's stay on the server, from their consent to the way back to whoever sent them."""

from __future__ import annotations

import sys
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf
from typing import TYPE_CHECKING, Any

from manyarms.errors import ManyarmsError, explained
from manyarms.sessions.running.recorder import Recorder, open_recorder
from manyarms.sessions.running.records import EVENTS, Record, read_record
from manyarms.sessions.running.runner import DECLINED, Closed, Session, consent_form
from manyarms.sessions.study.wording import wording_of
from manyarms.sessions.visits import next_session
from manyarms.sessions.web.browser import Browser
from manyarms.sessions.web.door import Guest, Refused
from manyarms.sessions.web.settings import PROLIFIC, SONA
from manyarms.tasks.prompts import Pages

if TYPE_CHECKING:
    from manyarms.sessions.web.host import Host


class Visit:
    def __init__(self, host: Host, guest: Guest) -> None:
        self.host, self.guest, self.say = host, guest, host.wording.say
        asked = host.settings.asks_for_accounts if host.pilot else guest.service != PROLIFIC
        self.study = host.study if asked else host.without_accounts
        self.browser = Browser(host.typeface, 60 * host.settings.away_minutes)
        self.session: Session | None = None

    def run(self) -> dict[str, Any]:
        """Returns the ending to show."""
        try:
            self.browser.hear()
            return self._farewell(self._play())
        except Closed:
            return {"text": self.say("online.away")}
        except Refused as refusal:
            return {"text": self.say(f"online.{refusal}")}
        except (ManyarmsError, OSError) as error:
            print(f"{self.guest.code or 'A newcomer'}: {explained(error)}", file=sys.stderr)
            return {"text": self.say("online.failed")}

    def _play(self) -> str:
        host = self.host
        if host.pilot:
            return self._sit(*host.pilot)
        if not self.guest.code:
            if not self._agrees():
                return DECLINED
            host.allocation.give(self.guest, self._seat)
        if not (record := self._just_finished()):
            return self._sit(str(next_session(self.study, self.guest.code)))
        if record.code in host.seen_out:
            return ""
        # They may not have seen their earnings or the debriefing. Those record nothing.
        recorder = Recorder(self.study.data / record.code, record, {}, durable=False, pilot=False)
        self.browser.sit(self.study, record.code)
        self.session = Session(self.study, recorder, self.browser)
        self.session.close(self.session.study.protocol.steps)
        return record.status

    def _seat(self, code: str) -> None:
        self.guest = replace(self.guest, code=code)

    def _agrees(self) -> bool:
        """Asked before they have a place, so that merely opening the link takes none."""
        browser, code = self.browser, self.host.allocation.likely()
        browser.sit(self.study, code)
        first, form = browser.study.protocol.steps[0], Pages(self.say("online.begin"))
        if first.kind == "consent":
            browser.step, condition = first.name, self.study.seat(code).condition
            # The code is not theirs yet. A form that quotes it is shown again once it is.
            form = consent_form(
                browser.study, wording_of(browser.study, "…", condition, first.name)
            )
        if browser.respond(form, inf).value:
            return False
        browser.agreed = form
        return True

    def _just_finished(self) -> Record | None:
        """Their last session, unless another is due."""
        codes = self.study.session_codes(self.guest.code)
        due = next_session(self.study, self.guest.code)
        if not (done := codes[: codes.index(due)] if due else codes):
            return None
        record = read_record(self.study.data / done[-1])
        ended = next(row["time"] for row in record.tables[EVENTS] if row["event"] == "finished")
        gap = timedelta(hours=self.host.settings.hours_between_sessions)
        if due and datetime.fromisoformat(ended) + gap <= datetime.now().astimezone():
            return None
        return record

    def _sit(self, code: str, start: str | None = None) -> str:
        pilot, service = bool(self.host.pilot), self.guest.service
        with open_recorder(self.host.study, code, pilot=pilot, online=service) as recorder:
            self.browser.sit(self.study, code)
            self.session = Session(self.study, recorder, self.browser)
            return self.session.run(start)

    def _farewell(self, outcome: str) -> dict[str, object]:
        """With no outcome they have been here before, and are not sent on unasked."""
        settings, guest, declined = self.host.settings, self.guest, outcome == DECLINED
        lines = [self.say("online.declined" if declined else "online.finished")]
        if self.session and not declined and not self.host.pilot:
            self.host.seen_out.add(self.session.code)
        if guest.code and not declined and next_session(self.study, guest.code):
            lines.append(self.say("online.later"))
        address, code = None, ""
        if guest.service == PROLIFIC and (given := settings.prolific):
            address = given.declined_address if declined else given.completion_address
            code = given.declined_code if declined else given.completion_code
        elif guest.service == SONA and settings.sona and not declined:
            address = settings.sona.crediting(guest.recruiting_id)
        if code:
            lines.append(self.say("online.completion_code", completion_code=code))
        label = self.say("online.leave", service=guest.service.capitalize())
        link = address and {"address": address, "label": label, "follow": bool(outcome)}
        return {"text": "\n\n".join(lines), "link": link}
