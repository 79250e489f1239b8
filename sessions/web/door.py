"""Who is at the door, going by their link, and whether they may come in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from secrets import compare_digest

from manyarms.sessions.running.records import HEADER
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import next_session
from manyarms.sessions.web.base_rewards import note_study
from manyarms.sessions.web.places import Place, link_token, read_places, signature
from manyarms.sessions.web.settings import LINK, PROLIFIC, SONA, Online

_PROLIFIC_ID, _SONA_ID = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII), re.compile(r"[0-9]{2,7}")


class Refused(Exception):
    """Its argument names the phrase under [online] that says why."""


@dataclass(frozen=True)
class Guest:
    service: str
    recruiting_id: str = ""
    browser: str = ""
    code: str = ""
    """Empty until they have a place."""
    study_id: str = field(default="", compare=False)
    """Of the Prolific study that sent them."""


def _has_begun(study: Study, code: str) -> bool:
    return (study.data / code / HEADER).exists()


def _place_of(guest: Guest, places: Mapping[str, Place]) -> tuple[str, bool]:
    """The code that their ID has, and whether it was taken in another browser."""
    wanted = (guest.service, guest.recruiting_id.casefold())
    for code, place in places.items():
        if (place.service, place.recruiting_id.casefold()) == wanted:
            return code, not compare_digest(place.browser, guest.browser)
    return "", False


def code_of(guest: Guest, places: Mapping[str, Place]) -> str:
    """One ID has one place, which opens only to the browser that took it."""
    code, elsewhere = _place_of(guest, places)
    if elsewhere:
        raise Refused("other_browser")
    return code


def _note_arrival(study: Study, guest: Guest, places: Mapping[str, Place]) -> None:
    """Even in another browser: the personal link that they then ask for names no study."""
    person, elsewhere = _place_of(guest, places)
    if not (person and guest.study_id):
        return
    if due := next_session(study, person):
        note_study(study, person, due, guest.study_id)
    elif not elsewhere:  # they played by an older link, and get the completion code now
        note_study(study, person, study.session_codes(person)[-1], guest.study_id)


def identify(
    study: Study, settings: Online, key: str, query: Mapping[str, str], secret: str
) -> Guest:
    places = read_places(study)
    if "link" in query:
        guest = _by_link(study, settings, key, query["link"], places)
    else:
        service, recruiting_id = _recruit(settings, query)
        browser = signature(key, f"browser/{secret}")
        study_id = query.get("STUDY_ID", "") if service == PROLIFIC else ""
        guest = Guest(service, recruiting_id, browser, study_id=study_id)
        _note_arrival(study, guest, places)
        code = code_of(guest, places)
        # Until its session has begun, a place can still go to someone else.
        guest = replace(guest, code=code if _has_begun(study, code) else "")
    if guest.code in study.erased:
        raise Refused("bad_link")
    if guest.code and any(place.replaces == guest.code for place in places.values()):
        raise Refused("replaced")
    return guest


def _by_link(
    study: Study, settings: Online, key: str, token: str, places: Mapping[str, Place]
) -> Guest:
    place = places.get(code := token.partition(".")[0])
    if not (token.isascii() and compare_digest(token, link_token(key, code, place))):
        raise Refused("bad_link")
    if place and not place.recruiting_id:
        raise Refused("bad_link")
    if place:
        code = code if _has_begun(study, code) else ""
        return Guest(place.service, place.recruiting_id, place.browser, code)
    # While a service recruits, an unused code may be given to one of its people at any moment.
    open_to_recruits = settings.recruits and not _has_begun(study, code)
    if code not in study.roster or code in study.allotment or open_to_recruits:
        raise Refused("bad_link")
    return Guest(LINK, code=code)


def _recruit(settings: Online, query: Mapping[str, str]) -> tuple[str, str]:
    if settings.prolific and _PROLIFIC_ID.fullmatch(given := query.get("PROLIFIC_PID", "")):
        studies = settings.prolific.study_ids
        if not studies or query.get("STUDY_ID") in studies:
            return PROLIFIC, given
    if settings.sona and _SONA_ID.fullmatch(given := query.get("survey_code", "")):
        return SONA, given
    raise Refused("bad_link")
