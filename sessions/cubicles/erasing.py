"""Removing a participant's data from one copy of a study."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from manyarms.disk import delete, replace_file, visible
from manyarms.sessions.bank.takeover import PRIVATE
from manyarms.sessions.cubicles.status import STATUS
from manyarms.sessions.desk.attendance import forget
from manyarms.sessions.desk.orders import ORDERS
from manyarms.sessions.running.recorder import holding
from manyarms.sessions.study.folder import ALLOTMENT, CONFLICTS, ERASED, ROSTER, Study
from manyarms.sessions.study.roster import CODE, COLUMNS
from manyarms.sessions.web import places
from manyarms.table_files import name_key, read_table, table_bytes

OWN_COLUMNS = "participants.csv"


def list_as_erased(study: Study, codes: set[str]) -> None:
    """The list stops another copy from bringing the data back."""
    if codes - study.erased:
        listed = "".join(f"{code}\n" for code in sorted(study.erased | codes))
        replace_file(study.folder / ERASED, listed.encode())


def _clear_staff_notes(study: Study, code: str) -> None:
    for name in (OWN_COLUMNS, ROSTER, ALLOTMENT):
        if (path := study.folder / name).exists():
            table = read_table(path, required=("participant",))
            theirs = table["participant"].str.upper() == code.upper()
            added = [column for column in table if name_key(column) not in (*COLUMNS, "cubicle")]
            if name == OWN_COLUMNS and theirs.any():
                replace_file(path, table_bytes(table[~theirs]))
            elif (table.loc[theirs, added] != "").any(axis=None):
                table.loc[theirs, added] = ""
                replace_file(path, table_bytes(table))


def _traces(study: Study, code: str) -> list[Path]:
    places, patterns = (study.data, study.folder / CONFLICTS), (code, f"{code}.*", f".{code}.*")
    paths = [path for place in places for pattern in patterns for path in place.glob(pattern)]
    return [*filter(Path.exists, [*paths, study.folder / PRIVATE / "details" / f"{code}.json"])]


@contextmanager
def holding_all(study: Study, person: str) -> Iterator[None]:
    with ExitStack() as locks:
        for code in study.session_codes(person):
            locks.enter_context(holding(study, code))
        yield


def erase_here(study: Study, code: str) -> None:
    """A file in use is reported after all else has gone, and a second call finishes the work."""
    with holding_all(study, code):
        list_as_erased(study, {code})
        quoted = re.compile(f'"{code}[".]'.encode())
        passing = [*visible(study.folder / STATUS), *visible(study.folder / ORDERS)]
        statuses = [path for path in passing if quoted.search(path.read_bytes())]
        try:
            # Any result may hold the participant, and all of them can be made again.
            delete(*study.results.glob("*"), *_traces(study, code), *statuses)
        finally:
            _clear_staff_notes(study, code)
            forget(study, code)
            places.forget(study, code)


def erase_codes(study: Study, codes: set[str]) -> None:
    """Follow another copy's list."""
    for code in filter(CODE.fullmatch, codes):
        if code not in study.erased or _traces(study, code):
            erase_here(study, code)
