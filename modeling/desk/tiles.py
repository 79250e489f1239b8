"""What a cubicle's tile says, and an online participant's row."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from manyarms.sessions.cubicles.monitor import NO_SIGNAL, Reading
from manyarms.sessions.desk.keys import Desk
from manyarms.sessions.desk.orders import ARRIVED, DONE, SENT, Order
from manyarms.sessions.desk.room import RESTARTED, Place
from manyarms.sessions.running.records import CUT_SHORT, FINISHED
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import in_words
from manyarms.sessions.web.places import read_places
from manyarms.sessions.web.presence import read_presence

ORDER_SHOWN_SECONDS = 120


@dataclass(frozen=True)
class Tile:
    place: Place
    state: str
    who: str
    recruiting_id: str
    figures: dict[str, object]
    """The monitor's row, if it is about this person."""
    progress: tuple[int, int]
    alerts: list[str]
    order: str
    order_failed: bool


def _named(order: Order) -> str:
    return f"{datetime.fromtimestamp(order.given):%H:%M} {order.action.capitalize()}"


def tile(study: Study, place: Place, desk: Desk, ids: Mapping[str, str]) -> Tile:
    """`ids` gives recruiting IDs by session."""
    reading, status = place.reading, place.reading.status
    state, alerts = reading.state, list(reading.alerts)
    ended = status.has_ended and not place.code
    about_them = bool(status.participant) and (ended or bool(place.playing))
    if place.code and state in ("start screen", FINISHED, CUT_SHORT):
        state = "seated"
        alerts += ["declined consent"] * place.declined
    if status.ticket and desk.id not in status.desks and state not in ("closed", NO_SIGNAL):
        alerts.append(f"does not obey this desk: run `manyarms cubicle` with --trust {desk.id}")
    done, _, total = status.progress.partition("/")
    counted = about_them and done.isdecimal() and total.isdecimal() and len(status.progress) < 20
    order = place.order
    recent = order and abs(time.time() - order.given) < ORDER_SHOWN_SECONDS
    outcome = place.outcome if recent else ""
    code = place.code or status.code * ended
    return Tile(
        place=place,
        state=state,
        who=code and in_words(study, code),
        recruiting_id=ids.get(code, ""),
        figures=reading.row if about_them else {},
        progress=(int(done), int(total)) if counted else (int(ended), 1),
        alerts=alerts,
        order=f"{_named(order)}: {outcome}" if order and outcome else "",
        order_failed=outcome not in ("", SENT, ARRIVED, DONE, RESTARTED),
    )


def online_rows(study: Study) -> list[dict[str, object]]:
    places = read_places(study)
    return [
        Reading(status, status.state, status.silence).row
        | {"who": in_words(study, status.code), "place": places.get(status.participant)}
        for status in read_presence(study)
        if status.participant in study.roster
    ]
