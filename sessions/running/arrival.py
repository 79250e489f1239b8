"""In a study of several sessions, the screen that says which one is about to begin."""

from datetime import datetime
from math import inf

from manyarms.sessions.running.recorder import Recorder
from manyarms.sessions.running.records import EVENTS, read_record
from manyarms.sessions.running.runner import Player, Resumption, WrapUp
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import session_code, split_code
from manyarms.sessions.study.wording import wording_of


def needs_confirming(study: Study, recorder: Recorder) -> bool:
    """A cubicle asks before a first session too: it may not have heard of one played elsewhere."""
    if study.protocol.sessions == 1 or recorder.begun or recorder.pilot:
        return False
    return bool(study.cubicle) or split_code(recorder.record.code)[1] > 1


def confirmed(study: Study, code: str, player: Player) -> bool:
    """Whether this is the session that they came for. With a PIN set, staff must agree."""
    (person, session), say = split_code(code), wording_of(study.as_played(code), code).say
    if session == 1:
        text = say("visit.first", sessions=study.protocol.sessions)
    else:
        events = read_record(study.data / session_code(person, session - 1)).tables[EVENTS]
        ended = next(row["time"] for row in events if row["event"] == "finished")
        text = say(
            "visit.later",
            sessions=study.protocol.sessions,
            ended=ended[:16].replace("T", " "),
            now=f"{datetime.now():%Y-%m-%d %H:%M}",
        )
    try:
        return bool(player.respond(Resumption(text), inf).value)
    except WrapUp:
        return False
