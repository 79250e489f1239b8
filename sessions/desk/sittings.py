"""A sitting: naming it, marking who came, and seating them."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from manyarms.disk import replace_file, visible
from manyarms.errors import ManyarmsError
from manyarms.sessions.cubicles.monitor import NO_SIGNAL, NOT_BEGUN
from manyarms.sessions.cubicles.seating import move
from manyarms.sessions.cubicles.status import ONE_PC
from manyarms.sessions.desk.attendance import (
    ABSENT,
    CAME,
    SEATED,
    SENT_HOME,
    WITHDREW,
    Attendee,
    attendees,
    editing,
    make_current,
    meant_sitting,
)
from manyarms.sessions.desk.orders import ARRIVED, SENT, Action, clear_order
from manyarms.sessions.desk.room import NO_ANSWER, Place, place_named, places
from manyarms.sessions.running.records import read_status
from manyarms.sessions.study.folder import CONFLICTS, Study, StudyFolder, staff_study
from manyarms.sessions.visits import next_session, person_of
from manyarms.table_files import table_bytes

MAX_TEXT = 100
MAX_EXPECTED = 500
Who = int | str | None
"""A number in the attendance list, a recruiting ID, or None for a newcomer with no ID."""


def one_line(text: str, what: str) -> str:
    line = " ".join(text.split())
    if not (0 < len(line) <= MAX_TEXT and line.isprintable()):
        raise ManyarmsError(f"Give {what} in 1 to {MAX_TEXT} printable characters.")
    return line


def attendee(people: list[Attendee], sitting: str, who: Who) -> Attendee:
    """Someone who is not yet in the sitting's list is added to it."""
    if isinstance(who, int):
        if found := next((person for person in people if person.number == who), None):
            return found
        raise ManyarmsError(f"The attendance list has no number {who}. Check the list.")
    given = one_line(who, "the recruiting ID") if who and who.strip() else ""
    for person in people if given else ():
        if (person.sitting, person.recruiting_id.casefold()) == (sitting, given.casefold()):
            return person
    people.append(Attendee(max((each.number for each in people), default=0) + 1, sitting, given))
    return people[-1]


def open_sitting(study: StudyFolder, name: str, expected: Iterable[str] = ()) -> None:
    """Begin a sitting, or return to an earlier one. Whoever is seated from now on belongs to it.

    Args:
        study: The staff's study.
        name: Such as "Monday 10:00". It reaches the data as `lab_sitting`.
        expected: The recruiting IDs of up to 500 people who signed up.

    >>> manyarms.open_sitting("my-study", "Monday 10:00", expected=["40117", "40252"])
    """
    study, name = staff_study(study), one_line(name, "the sitting's name")
    ids = [expected] if isinstance(expected, str) else [each for each in expected if each.strip()]
    if any("\t" in each.strip() for each in ids):
        raise ManyarmsError("That is several columns. Paste only the column of IDs.")
    if len(ids) > MAX_EXPECTED:
        raise ManyarmsError(f"That is {len(ids):,} IDs. List up to {MAX_EXPECTED} at a time.")
    with editing(study) as people:
        for each in ids:
            attendee(people, name, each)
        make_current(study, name)


def has_begun(study: Study, code: str) -> bool:
    return bool(visible(study.data / code) or visible(study.folder / CONFLICTS / code))


def unseat(study: Study, person: Attendee) -> None:
    """Take their code back for the next person, but only if it is sure to be unused."""
    if person.attendance in (SENT_HOME, WITHDREW):
        raise ManyarmsError(f"{person.name} has gone ({person.attendance}). Nothing was changed.")
    if not person.code:
        return
    if has_begun(study, person.code):
        raise ManyarmsError(
            f"{person.name} has begun as {person_of(person.code)}. Send them to payment instead."
        )
    for place in places(study).values():
        starting = place.order and place.order.action == Action.START
        unsure = place.reading.state == NO_SIGNAL or place.in_session
        unsure = unsure or bool(starting) and place.outcome in (SENT, ARRIVED, NO_ANSWER)
        if place.code == person.code and unsure:
            raise ManyarmsError(
                f"{person_of(person.code)} may be under way in {place.name}. Return that cubicle "
                "to its start screen first, or move them to another."
            )
    person.code = ""


def mark_attendance(study: StudyFolder, who: Who = None, *, came: bool = True) -> Attendee:
    """Mark that someone came to the current sitting, or did not. If they had been seated and have
    not begun, their code is free again.

    Args:
        study: The staff's study.
        who: Their recruiting ID as text, or their number in the attendance list. Without it,
            someone new is added, with no ID.
        came: False marks them absent.

    >>> manyarms.mark_attendance("my-study", "40117")
    """
    study = staff_study(study)
    with editing(study) as people:
        person = attendee(people, meant_sitting(study, None), who)
        unseat(study, person)
        person.attendance = CAME if came else ABSENT
    return person


def forget_id(study: StudyFolder, recruiting_id: str) -> None:
    """Delete the recruiting ID of someone who has no data, such as a reserve, from every sitting.

    Args:
        study: The staff's study.
        recruiting_id: As listed. For someone who has a code, use `erase`.

    >>> manyarms.forget_id("my-study", "40117")
    """
    study, given = staff_study(study), one_line(recruiting_id, "the recruiting ID").casefold()
    with editing(study) as people:
        if not (theirs := [each for each in people if each.recruiting_id.casefold() == given]):
            raise ManyarmsError(f"No sitting lists {recruiting_id}. Check the ID.")
        if codes := [person_of(each.code) for each in theirs if each.code]:
            raise ManyarmsError(f"{recruiting_id} has the code {codes[0]}. Erase that instead.")
        for each in theirs:
            each.recruiting_id = ""


def unused_codes(study: Study, people: list[Attendee]) -> dict[str, list[str]]:
    """By cubicle, in the roster's order, which is what keeps the conditions balanced."""
    begun = [*visible(study.data), *visible(study.folder / CONFLICTS)]
    taken = {*(folder.name for folder in begun), *(person.code for person in people)}
    taken, allotment = {*map(person_of, taken), *study.erased}, study.allotment
    unused: dict[str, list[str]] = {}
    for code in study.codes:
        if code not in taken:
            unused.setdefault(allotment.get(code, "" if allotment else ONE_PC), []).append(code)
    return unused


def _returning(study: Study, people: list[Attendee], person: Attendee, typed: str) -> str:
    """The session that is next for someone who has a code already."""
    own = person.recruiting_id.casefold()
    earlier = [each for each in people if own and each.recruiting_id.casefold() == own]
    known = next((person_of(each.code) for each in reversed(earlier) if each.code), "")
    if not (code := study.code(typed) if typed.strip() else known):
        return ""
    if known not in ("", code):
        raise ManyarmsError(f"{person.name} has the code {known}, not {code}. Check both.")
    for other in (each for each in people if person_of(each.code) == code):
        if (
            other.sitting == person.sitting
            or own
            and other.recruiting_id.casefold() not in ("", own)
        ):
            raise ManyarmsError(
                f"{code} was given to {other.name}, in '{other.sitting}'. Check it."
            )
    if code in study.erased or not (due := next_session(study, code)):
        raise ManyarmsError(
            f"{person.recruiting_id or code} has taken part already, and has no session left. "
            "Check the ID and the code."
        )
    return due


def _require_free(place: Place, code: str) -> None:
    if not place.is_free and not (code and place.code == code):
        raise ManyarmsError(f"{place.name} is taken. Choose a cubicle that is free.")


def _choose(room: dict[str, Place], usable: Iterable[str]) -> Place:
    """One that is running, if there is one. Then as `usable` prefers."""
    free = [room[name] for name in usable if name in room and room[name].is_free]
    if not (alive := [place for place in free if place.reading.state != NO_SIGNAL]):
        silent = f" {free[0].name} gives no signal; if it works, choose it by name." if free else ""
        raise ManyarmsError(
            f"No cubicle is free and has an unused code. Wait for one, or send them home.{silent}"
        )
    return min(alive, key=lambda place: Action.START not in place.reading.status.accepts)


def seat(
    study: StudyFolder, who: Who = None, *, cubicle: str = "", code: str = ""
) -> tuple[str, str]:
    """Seat someone in the current sitting, and return their code and cubicle. Nothing starts yet.

    Args:
        study: The staff's study.
        who: Their recruiting ID as text, or their number in the attendance list. Without it,
            someone new is added, with no ID.
        cubicle: By default, the first that is free.
        code: Of someone who returns. By default, the one that their ID had before, or else the
            cubicle's next unused code.

    >>> code, cubicle = manyarms.seat("my-study", "40117")
    """
    study = staff_study(study)
    with editing(study) as people:
        person = attendee(people, sitting := meant_sitting(study, None), who)
        if person.attendance in (SEATED, SENT_HOME, WITHDREW) or person.sitting != sitting:
            raise ManyarmsError(
                f"{person.name} is listed in '{person.sitting}' as {person.attendance}, so was "
                "not seated." + " Call them back first." * (person.attendance == SENT_HOME)
            )
        room, unused = places(study), unused_codes(study, people)
        due = _returning(study, people, person, code)
        home = study.allotment.get(person_of(due), ONE_PC)
        if not cubicle and due and home in room and room[home].code == due:
            cubicle = home
        usable = [home, *room] if due else filter(unused.get, room)
        place = place_named(room, cubicle) if cubicle else _choose(room, usable)
        _require_free(place, due)
        if due and place.name != home:
            move(study, person_of(due), place.name)
        elif not due and place.name not in unused:
            raise ManyarmsError(
                f"{place.name} has no unused code. Choose another cubicle, or have codes added "
                "with `manyarms draw` and `manyarms allot`."
            )
        clear_order(study.folder, place.name)  # it was for whoever sat there before
        person.attendance, person.code = SEATED, due or unused[place.name][0]
    return person_of(person.code), place.name


def move_to_free(study: Study, code: str, to: str) -> int:
    """`move`, which by itself does not look at who is sitting there now."""
    _require_free(place_named(places(study), to), "")
    return move(study, code, to)


def attendance(
    study: StudyFolder, sitting: str | None = None, *, to: Path | str | None = None
) -> pd.DataFrame:
    """Who came to a sitting, with their code, cubicle and how far they are.

    Args:
        study: The staff's study.
        sitting: Its name; by default the current one.
        to: A new CSV file to save the list in, for the recruiting system. That leaves out the
            codes and cubicles, so it links nobody to their data.

    >>> manyarms.attendance("my-study", to="monday.csv")
    """
    study = staff_study(study)
    allotment, rows = study.allotment, []
    for each in attendees(study, meant_sitting(study, sitting)):
        code, state = person_of(each.code) * (each.attendance != WITHDREW), ""
        if code:
            state = (
                read_status(study.data / each.code) if has_begun(study, each.code) else NOT_BEGUN
            )
        cubicle = code and allotment.get(code, ONE_PC)
        rows.append(
            (each.number, each.sitting, each.recruiting_id, each.attendance, code, cubicle, state)
        )
    columns = ["number", "sitting", "recruiting_id", "attendance", "participant", "cubicle"]
    table = pd.DataFrame(rows, columns=[*columns, "status"])
    if to:
        if Path(to).exists():
            raise ManyarmsError(f"{to} exists already. Give a new file.")
        replace_file(Path(to), attendance_file(table))
    return table


def attendance_file(table: pd.DataFrame) -> bytes:
    return table_bytes(table[["sitting", "recruiting_id", "attendance", "status"]])
