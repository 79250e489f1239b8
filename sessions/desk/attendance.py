"""`sittings.csv` and `attendance.csv`: the lab's sittings, and who came to each.

Recruiting IDs are kept here alone. Neither file goes to a cubicle or into an export.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, fields
from datetime import datetime

import pandas as pd
from filelock import FileLock, Timeout

from manyarms.disk import replace_changed, replace_file
from manyarms.errors import ManyarmsError, unknown
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import split_code
from manyarms.table_files import read_table, table_bytes

SITTINGS, ATTENDANCE = "sittings.csv", "attendance.csv"
EXPECTED, CAME, ABSENT, SEATED, SENT_HOME = "expected", "came", "absent", "seated", "sent home"
WITHDREW = "withdrew"
STATES = (EXPECTED, CAME, ABSENT, SEATED, SENT_HOME, WITHDREW)


@dataclass
class Attendee:
    number: int
    """Counts on through the whole study, so it names someone who has no ID."""
    sitting: str
    recruiting_id: str = ""
    attendance: str = EXPECTED
    code: str = ""
    """Of the session that they were seated for."""

    @property
    def name(self) -> str:
        return self.recruiting_id or f"No. {self.number}"

    @property
    def payee(self) -> str:
        """What the ledger calls them, if anything."""
        return f"reserve-{self.number}" if self.attendance == SENT_HOME else self.code


_COLUMNS = [field.name for field in fields(Attendee)]


def read_sittings(study: Study) -> dict[str, str]:
    """When each was opened, the current one last."""
    if not (path := study.folder / SITTINGS).exists():
        return {}
    table = read_table(path, required=("sitting", "opened"))
    return dict(zip(table["sitting"], table["opened"], strict=True))


def make_current(study: Study, name: str) -> None:
    sittings = read_sittings(study)
    opened = sittings.pop(name, datetime.now().astimezone().isoformat(timespec="seconds"))
    table = pd.DataFrame([*sittings.items(), (name, opened)], columns=["sitting", "opened"])
    replace_file(study.folder / SITTINGS, table_bytes(table))


def current_sitting(study: Study) -> str:
    return "".join(list(read_sittings(study))[-1:])


def meant_sitting(study: Study, name: str | None) -> str:
    """The one of this name, or else the current one."""
    if name and name not in read_sittings(study):
        raise unknown("sitting", name, read_sittings(study))
    if not (name := name or current_sitting(study)):
        raise ManyarmsError("No sitting is open. Name one first, at the desk or with `sitting`.")
    return name


def read_attendance(study: Study) -> list[Attendee]:
    if not (path := study.folder / ATTENDANCE).exists():
        return []
    people = []
    for line, number, *rest in read_table(path, required=_COLUMNS)[_COLUMNS].itertuples():
        if not number.isdecimal() or rest[2] not in STATES:
            raise ManyarmsError(
                f"{path}, line {line} needs a number, and as its attendance one of: "
                f"{', '.join(STATES)}. Correct it."
            )
        people.append(Attendee(int(number), *rest))
    return sorted(people, key=lambda person: person.number)


def attendees(study: Study, sitting: str) -> list[Attendee]:
    return [person for person in read_attendance(study) if person.sitting == sitting]


@contextmanager
def editing(study: Study) -> Iterator[list[Attendee]]:
    """Give the list to change. One desk at a time has it, so no code is handed out twice."""
    # The lock would make its own folders, and so turn an absent share into a local one.
    (study.folder / ".locks").mkdir(exist_ok=True)
    try:
        with FileLock(study.folder / ".locks" / ".attendance", timeout=10, mode=0o666):
            yield (people := read_attendance(study))
            if people:
                _save(study, people)
    except Timeout:
        raise ManyarmsError("Another desk is changing the attendance list. Try again.") from None


def _save(study: Study, people: list[Attendee]) -> None:
    """Columns that staff added are kept, but for someone who withdrew."""
    table, path = pd.DataFrame(map(astuple, people), columns=_COLUMNS), study.folder / ATTENDANCE
    if path.exists():
        old = read_table(path, required=_COLUMNS)
        added = old.drop(columns=_COLUMNS).set_axis(old["number"].astype(int))
        table = table.join(added[~added.index.duplicated()], on="number")
        table.loc[table["attendance"] == WITHDREW, list(added)] = ""
    replace_changed(path, table_bytes(table))


def forget(study: Study, person: str) -> None:
    """Leave only that somebody came, and withdrew. Their code ties their pay to its sitting."""
    if (study.folder / ATTENDANCE).exists():
        with editing(study) as people:
            theirs = [each for each in people if split_code(each.code)[0] == person]
            ids = {each.recruiting_id.casefold() for each in theirs} - {""}
            for each in theirs:
                each.attendance = WITHDREW
            for each in people:
                if each.recruiting_id.casefold() in ids:
                    each.recruiting_id = ""


def sitting_names(study: Study) -> dict[str, str]:
    """By session: the last sitting at which it was seated."""
    return {person.code: person.sitting for person in read_attendance(study) if person.code}
