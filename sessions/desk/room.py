"""The room as the desk sees it: who is in each cubicle, and the orders that each can take."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.progress import progress
from manyarms.sessions.cubicles.monitor import NO_SIGNAL, Pulse, Reading, calling, readings
from manyarms.sessions.cubicles.status import ONE_PC
from manyarms.sessions.desk.attendance import Attendee, attendees, current_sitting
from manyarms.sessions.desk.intercom import same_run
from manyarms.sessions.desk.keys import enrol
from manyarms.sessions.desk.orders import (
    ARRIVED,
    LAPSE_SECONDS,
    SENT,
    Action,
    Order,
    read_order,
    write_order,
)
from manyarms.sessions.running.records import UNFINISHED, read_status
from manyarms.sessions.study.folder import Study, StudyFolder, staff_study
from manyarms.sessions.visits import person_of

NO_ANSWER = "no answer, and can no longer fire"
RESTARTED = "over, as the cubicle has restarted"


@dataclass(frozen=True)
class Place:
    """One cubicle."""

    name: str
    reading: Reading
    seated: Attendee | None
    """Whom the current sitting has here, until they finish."""
    playing: str
    """The unfinished session that the PC last told of, unless it was moved away since."""
    order: Order | None

    @property
    def code(self) -> str:
        """The session that is here, or is to be."""
        return self.playing or (self.seated.code if self.seated else "")

    @property
    def in_session(self) -> bool:
        return self.reading.status.state in ("playing", "paused")

    @property
    def is_free(self) -> bool:
        # Someone who is reading the consent form has no code yet in the status.
        return not (self.code or self.reading.state in ("playing", "paused") or self.unread)

    @property
    def unread(self) -> bool:
        """The next person would take the screen before this one's debriefing."""
        return self.reading.status.unread and self.reading.state != NO_SIGNAL

    @property
    def declined(self) -> bool:
        """The person seated here was started, and did not consent."""
        started = self.code and self.order and self.order.code in ("", self.code)
        return bool(started and self.reading.status.declined)

    @property
    def actions(self) -> list[Action]:
        """The orders that make sense now."""
        accepts = () if self.reading.state == NO_SIGNAL else self.reading.status.accepts
        return [a for a in Action if a in accepts and (a != Action.START or self.code)]

    @property
    def outcome(self) -> str:
        """Of its last order."""
        if not (order := self.order):
            return ""
        status = self.reading.status
        if status.ticket and not same_run(order.ticket, status.ticket):
            return RESTARTED
        outcome = status.receipts.get(order.id, SENT)
        # It may yet turn out to have been done, by a PC that lost the network just afterwards.
        overdue = time.time() - order.given > LAPSE_SECONDS
        return NO_ANSWER if outcome == SENT and overdue else outcome


@cache
def _pulse(folder: Path) -> Pulse:
    """Kept, since a new one first listens for seconds to any PC that is dead."""
    return Pulse(Study.open(folder))


def calls(study: Study) -> list[str]:
    """The cubicles that call for help."""
    return calling(study, _pulse(study.folder))


def places(study: Study) -> dict[str, Place]:
    allotment = study.allotment

    def is_in(code: str, cubicle: str) -> bool:
        return (
            allotment.get(person_of(code), ONE_PC) == cubicle
            and not study.is_erased(code)
            and read_status(study.data / code) == UNFINISHED
        )

    seated = [person for person in attendees(study, current_sitting(study)) if person.code]
    found = {}
    for name, reading in readings(study, _pulse(study.folder), [ONE_PC]).items():
        status = reading.status
        over = status.code * status.has_ended  # the status may be ahead of the copied rows
        person = next((p for p in seated if p.code != over and is_in(p.code, name)), None)
        live = status.state in ("playing", "paused") and status.participant in study.roster
        playing = status.code if live and is_in(status.code, name) else ""
        found[name] = Place(name, reading, person, playing, read_order(study.folder, name))
    return found


def place_named(room: dict[str, Place], name: str) -> Place:
    if name not in room:
        raise unknown("cubicle", name, room)
    return room[name]


def send(study: Study, action: str, cubicles: Sequence[str], given: float) -> dict[str, str]:
    """Write the orders, and return their IDs by cubicle. Without names, to all that can take it.

    `given` is the time at which staff asked, since reading the share may have hung meanwhile.
    """
    if action not in list(Action):
        raise unknown("order", action, Action)
    enrol(study)
    room, action = places(study), Action(action)
    waited = max(time.time() - given, 0)
    chosen = [place_named(room, name) for name in cubicles] or [
        place
        for place in room.values()
        if action in place.actions
        # Someone who declined is asked again only by name.
        and not (action == Action.START and place.declined)
    ]
    if not chosen:
        raise ManyarmsError(f"No cubicle can take the order '{action}' now, so none was sent.")
    for place in chosen:
        if place.reading.state in (NO_SIGNAL, "closed") or not place.reading.status.ticket:
            raise ManyarmsError(
                f"{place.name} cannot be reached, so no order was sent. Use its own keyboard."
            )
        if action == Action.START and not place.code:
            raise ManyarmsError(f"Nobody is seated in {place.name}. Seat someone first.")
    sent = {}
    for place in chosen:
        order = Order(
            id=secrets.token_hex(8),
            cubicle=place.name,
            action=action,
            code=place.code if action == Action.START else place.playing,
            ticket=place.reading.status.ticket,
            given=given,
            waited=waited,
        )
        write_order(study.folder, order.signed())
        sent[place.name] = order.id
    return sent


def order(study: StudyFolder, action: str, cubicles: Sequence[str] | str = ()) -> pd.DataFrame:
    """Give cubicles an order, wait for their answers, and return each one's outcome.

    An order that is not carried out within 15 seconds lapses.

    Args:
        study: The staff's study.
        action: "start" the person seated there, "pause", "continue", send to "payment", or
            "answer" a call for help.
        cubicles: Their names. By default, all that can take this order now.

    >>> manyarms.order("my-study", "pause", ["c1", "c2"])
    """
    given, study = time.time(), staff_study(study)
    sent = send(study, action, [cubicles] if isinstance(cubicles, str) else cubicles, given)
    outcomes, deadline = dict.fromkeys(sent, SENT), time.monotonic() + 2 * LAPSE_SECONDS
    with progress("Waiting", len(sent), "cubicles", delay=2) as bar:
        while waiting := [name for name in sent if outcomes[name] in (SENT, ARRIVED)]:
            if time.monotonic() > deadline:
                break
            time.sleep(0.2)
            room = places(study)
            for place in (room[name] for name in waiting):
                if place.order:
                    ours = place.order.id == sent[place.name]
                    outcomes[place.name] = place.outcome if ours else "replaced by another order"
            bar.update(len(sent) - len(waiting) - bar.n)
    return pd.DataFrame(outcomes.items(), columns=["cubicle", "outcome"])
