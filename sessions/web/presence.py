"""What the server tells the desk, through a file, of those who are online."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from time import perf_counter
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from manyarms.disk import replace_file
from manyarms.sessions.cubicles.status import Status
from manyarms.sessions.running.records import ONLINE
from manyarms.sessions.study.folder import Study
from manyarms.sessions.web.places import PRESENCE

if TYPE_CHECKING:
    from manyarms.sessions.web.visit import Visit

STALE_SECONDS = 120
"""Generous, since the desk's clock may differ from the server's."""


@cache
def _format() -> TypeAdapter[list[Status]]:
    return TypeAdapter(list[Status])


def write_presence(study: Study, visits: Iterable["Visit"]) -> None:
    statuses = []
    for visit in visits:
        if (session := visit.session) and session.recorder.begun:
            state = "playing" if visit.browser.line else "disconnected"
            state = session.saved.status if session.saved.finished else state
            status = Status(cubicle=ONLINE, state=state).of(session)
            status.silence = perf_counter() - visit.browser.last_input
            statuses.append(status)
            time.sleep(0.002)  # no choice should wait for the whole list
    replace_file(study.folder / PRESENCE, _format().dump_json(statuses), durable=False)


def read_presence(study: Study) -> list[Status]:
    """Nobody, if no server is running."""
    path = study.folder / PRESENCE
    with suppress(OSError, ValueError):
        if time.time() - path.stat().st_mtime < STALE_SECONDS:
            return _format().validate_json(path.read_bytes())
    return []
