"""Copying a participant's files between two copies of a study.

A session only ever gains rows, so of two copies one should hold all the other's. If neither does,
the code was played in two places: both are kept, and the staff rule on them.
"""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from manyarms.disk import delete, replace_file, visible
from manyarms.errors import ManyarmsError
from manyarms.sessions.bank.accounts import ACCOUNT, account_digest, purged
from manyarms.sessions.running.recorder import holding
from manyarms.sessions.running.records import (
    HEADER,
    ONSETS,
    Columns,
    Header,
    columns_of,
    keep_aside,
    parse_rows,
    table_path,
    without_torn_line,
)
from manyarms.sessions.study.folder import CONFLICTS, Study
from manyarms.sessions.study.roster import split_code
from manyarms.sessions.visits import person_of
from manyarms.tasks.prompts import Row

SETTLED = "settled"
COPIED, UP_TO_DATE, CONFLICT = "copied", "up to date", "conflict"
_MILESTONES = ("step_done", "step_timeout", "session_timeout", "wrapped_up", "finished")
_REWRITTEN = ("time", "elapsed", "rt", "detail", "onset", "sent")
"""Columns that a spreadsheet may round or reformat. The others are enough to tell rows apart."""


def _meaning(cell: str) -> object:
    try:
        return str(float(cell.replace(",", ".")))
    except ValueError:
        return cell.strip().casefold()


@dataclass(frozen=True)
class Copy:
    """One copy of a participant's files, as they were at one moment."""

    folder: Path
    code: str
    files: dict[str, bytes]
    """By name, in the order to write them in: the events last."""

    @classmethod
    def read(cls, folder: Path, code: str) -> "Copy":
        header = {HEADER: (folder / HEADER).read_bytes()} if (folder / HEADER).exists() else {}
        columns = cls(folder, code, header).columns
        tables = {table_path(folder, code, table): names for table, names in columns.items()}
        files = {}
        # Read the events first. A session may be writing meanwhile, and a copy that has its
        # "finished" event must also have every row before it.
        for path in filter(Path.exists, [*reversed(tables), folder / ACCOUNT]):
            content = path.read_bytes()
            files[path.name] = (
                without_torn_line(content, tables[path]) if path in tables else content
            )
        return cls(folder, code, header | dict(reversed(files.items())))

    @cached_property
    def columns(self) -> dict[str, Columns]:
        try:
            return Header.model_validate(self._session).columns
        except ValueError:  # it has not begun, or its header is damaged
            return columns_of({})

    def content(self, table: str) -> bytes:
        return self.files.get(table_path(self.folder, self.code, table).name, b"")

    def rows(self, table: str) -> list[Row]:
        path = table_path(self.folder, self.code, table)
        return (
            parse_rows(self.content(table), path, self.columns[table])
            if self.content(table)
            else []
        )

    def _counted(self, table: str, notes: bool) -> Counter[tuple[object, ...]]:
        """A file that cannot be read vouches for no rows."""
        try:
            rows = self.rows(table)
        except ManyarmsError:
            rows = []
        return Counter(
            tuple(_meaning(cell) for column, cell in row.items() if column not in _REWRITTEN)
            for row in rows
            if notes or table not in ("events", ONSETS) or row["event"] in _MILESTONES
        )

    @cached_property
    def _session(self) -> object:
        try:
            return json.loads(self.files.get(HEADER, b"null"))
        except ValueError:
            return None

    def holds(self, other: "Copy", table: str, notes: bool = True) -> bool:
        if self.content(table).startswith(other.content(table)):
            return True
        return self._counted(table, notes) >= other._counted(table, notes)

    def covers(self, other: "Copy") -> bool:
        """Whether this has all the other's answers. Onsets, and notes as of a pause, are none."""
        return other._session in (None, self._session) and all(
            self.holds(other, table, notes=False) for table in other.columns
        )

    @property
    def last_cubicle(self) -> str:
        return "".join(row["cubicle"] for row in self.rows("events")[-1:])

    @property
    def finished(self) -> bool:
        return any(row["event"] == "finished" for row in self.rows("events"))

    @property
    def payable(self) -> bool:
        return ACCOUNT in self.files or self.finished

    @property
    def name(self) -> str:
        return "copy-" + hashlib.sha256(b"".join(self.files.values())).hexdigest()[:8]


def in_use(study: Study, code: str) -> Copy:
    return Copy.read(study.data / code, code)


def set_aside(study: Study, code: str) -> list[Copy]:
    return [Copy.read(folder, code) for folder in visible(study.folder / CONFLICTS / code)]


def rivals(study: Study, code: str) -> list[Copy]:
    """The copies with answers that the one in use lacks."""
    aside = set_aside(study, code)
    used = in_use(study, code) if aside else None
    return [copy for copy in aside if used and not used.covers(copy)]


def is_disputed(study: Study, code: str) -> bool:
    return any(not (copy.folder / SETTLED).exists() for copy in rivals(study, code))


def conflicts(study: Study) -> list[str]:
    """The codes with different copies that the staff have not yet ruled on."""
    codes = [folder.name for folder in visible(study.folder / CONFLICTS)]
    return [code for code in codes if is_disputed(study, code)]


def bring_up_to_date(stale: Copy, source: Copy, study: Study) -> str:
    """Write the files that gain something. What a person changed in one is kept beside it."""
    tables = {table_path(stale.folder, stale.code, table).name: table for table in source.columns}
    outcome, folder = UP_TO_DATE, study.folder
    # Never make the study itself: an absent shared folder must not turn into a local one.
    for part in stale.folder.relative_to(study.folder).parts if source.files else ():
        (folder := folder / part).mkdir(exist_ok=True)
    for name, content in source.files.items():
        old = stale.files.get(name)
        if name in tables:
            if old is not None and stale.holds(source, tables[name]):
                continue
            if old and not content.startswith(old):
                keep_aside(folder / name, old)
        elif old == content or name == ACCOUNT and account_digest(content) in purged(study):
            continue
        replace_file(folder / name, content)
        outcome = COPIED
    return outcome


def take_in(ours: Copy, staff: Study) -> str:
    """Bring the staff's study up to date with a PC's copy, or keep that copy aside."""
    code = ours.code
    with holding(staff, code):
        if staff.is_erased(code):
            return UP_TO_DATE
        theirs, cubicle = in_use(staff, code), ours.last_cubicle
        for table in (name for name in ours.columns if theirs.content(name) != ours.content(name)):
            ours.rows(table)  # a damaged file is reported, not passed on
        ruled_out = [copy for copy in set_aside(staff, code) if (copy.folder / SETTLED).exists()]
        if any(copy.files == ours.files for copy in ruled_out):
            return UP_TO_DATE
        allotted = staff.allotment.get(person_of(code), cubicle) == cubicle
        if allotted and ours.covers(theirs):
            return bring_up_to_date(theirs, ours, staff)
        if theirs.covers(ours):
            return UP_TO_DATE
        # The code was moved away from this PC. Accept rounds played before the move, but not a
        # finished session: someone else may have played it, so the staff must decide.
        # One that the staff already hold as finished only gets back the rows that it has lost.
        extends = ours.covers(theirs) and ours.holds(theirs, "events")
        if extends and (not (ours.payable or _follows_a_rival(ours, staff)) or theirs.finished):
            return bring_up_to_date(theirs, ours, staff)
        keep_rival(ours, staff)
        return CONFLICT


def _follows_a_rival(ours: Copy, staff: Study) -> bool:
    """Whether an earlier session on its PC is not the one in use, so may be someone else's."""
    person, session = split_code(ours.code)
    earlier = [
        copy for code in staff.session_codes(person)[: session - 1] for copy in rivals(staff, code)
    ]
    return any(copy.last_cubicle == ours.last_cubicle for copy in earlier)


def keep_rival(ours: Copy, staff: Study) -> None:
    kept = Copy(staff.folder / CONFLICTS / ours.code / ours.name, ours.code, {})
    for copy in set_aside(staff, ours.code):
        if copy.covers(ours):
            return
        if ours.covers(copy):
            kept = copy
    delete(kept.folder / SETTLED)  # new answers reopen a conflict that the staff had settled
    bring_up_to_date(kept, ours, staff)
