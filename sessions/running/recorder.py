"""Writes each row to disk before the session goes on."""

import csv
import io
import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache, lru_cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from manyarms.disk import flush, replace_file, sync_folder
from manyarms.errors import ManyarmsError
from manyarms.sessions.running.records import (
    HEADER,
    ONLINE,
    ONSET_COLUMNS,
    ONSETS,
    RESPONSE,
    Header,
    OwnTable,
    Record,
    heading,
    keep_aside,
    read_record,
    table_path,
    whole_lines,
)
from manyarms.sessions.study import fingerprint
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import split_code
from manyarms.table_files import escape_cell
from manyarms.tasks.prompts import Row
from manyarms.tasks.python_step import PythonStep
from manyarms.tasks.registry import built_in_tasks


@lru_cache(maxsize=1)
def _time_text(milliseconds: int) -> str:
    moment = datetime.fromtimestamp(milliseconds / 1000).astimezone()
    return moment.isoformat(timespec="milliseconds")


def _now() -> str:
    return _time_text(time.time_ns() // 1_000_000)  # a simulation has many rows a millisecond


@cache
def _software() -> str:
    return f"manyarms {version('manyarms')}"


def _lines(rows: Sequence[Row]) -> bytes:
    cells: list[Iterable[str]] = [row.values() for row in rows]
    # Cells repeat themselves, and few tables have any to escape.
    if any(escape_cell(cell) != cell for cell in set(chain.from_iterable(cells))):
        cells = [map(escape_cell, row) for row in cells]
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerows(cells)
    return lines.getvalue().encode()


class Recorder:
    """Nothing touches the disk until `begin`, so someone who declines leaves no trace."""

    def __init__(
        self,
        folder: Path,
        record: Record,
        stamp: Mapping[str, object],
        *,
        durable: bool,
        pilot: bool,
    ) -> None:
        self.folder, self.record, self.stamp = folder, record, stamp
        self.durable, self.pilot = durable, pilot
        self.begun = (folder / HEADER).exists()
        self._sizes: dict[str, int] = {}
        # Onsets, and news of the markers' device, come from another thread.
        self._turns = {table: threading.Lock() for table in record.tables}

    def begin(self) -> None:
        if not self.begun:
            self.folder.mkdir(parents=True, exist_ok=True)
            header = self.record.header.model_dump_json(indent=1).encode()
            replace_file(self.folder / HEADER, header, durable=self.durable)
            if self.durable:
                sync_folder(self.folder.parent)
        self.begun = True
        self.save()

    def save(self) -> None:
        """Make the files hold the rows so far."""
        for table in filter(self.record.tables.get, self.record.tables):
            self._mend(table)

    def append(self, table: str, cells: Mapping[str, object]) -> None:
        """On an OSError nothing was recorded, and the call can be repeated."""
        given = {"time": _now(), **self.stamp, **cells}
        columns = self.record.header.columns[table]
        texts = ["" if cell is None else str(cell) for cell in map(given.get, columns)]
        # One row is one line, which is what lets a half-written row be recognised.
        if not "".join(texts).isprintable():
            texts = [" ".join(text.splitlines()) for text in texts]
        self._keep(table, dict(zip(columns, texts, strict=True)))

    def _keep(self, table: str, row: Row) -> None:
        with self._turns[table]:
            self._write(table, _lines([row]))
            self.record.tables[table].append(row)

    def _write(self, table: str, line: bytes) -> None:
        path = table_path(self.folder, self.record.code, table)
        # Open the file anew for each row, to notice if it was moved, deleted or edited meanwhile.
        if not path.exists() or path.stat().st_size != self._sizes.get(table):
            self._mend(table)
        size = self._sizes[table]
        with path.open("ab", buffering=0) as file:
            try:
                written = 0
                while written < len(line):
                    written += file.write(line[written:])
                # An onset outlives a kill unflushed, and must not keep a choice's flush waiting.
                if self.durable and table != ONSETS:
                    flush(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        self._sizes[table] = size + len(line)

    def _mend(self, table: str) -> None:
        """Make the file hold exactly the recorded rows, and keep aside anything else in it."""
        path = table_path(self.folder, self.record.code, table)
        found = path.read_bytes() if path.exists() else b""
        wanted = heading(self.record.header.columns[table]) + _lines(self.record.tables[table])
        if not wanted.startswith(whole_lines(found)):
            keep_aside(path, found)
        if found != wanted:
            replace_file(path, wanted, durable=self.durable)
        self._sizes[table] = len(wanted)


class BulkRecorder(Recorder):
    """Keeps its rows in memory until `save`. Only for simulated ones, which can be made again."""

    def _keep(self, table: str, row: Row) -> None:
        self.record.tables[table].append(row)


@contextmanager
def holding(study: Study, code: str) -> Iterator[None]:
    """Only one program at a time may write a code's files. A killed program's lock ends with it."""
    (study.folder / ".locks").mkdir(exist_ok=True)
    # Anyone may write the lock file, since cubicles and staff may log in as different users.
    lock = FileLock(study.folder / ".locks" / code, timeout=1, mode=0o666)
    try:
        lock.acquire()
    except Timeout:
        person = split_code(code)[0]
        raise ManyarmsError(f"{person} is in a session now. Close that window first.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def open_recorder(
    study: Study,
    code: str,
    *,
    durable: bool = True,
    pilot: bool = False,
    online: str = "",
    kind: type[Recorder] = Recorder,
) -> Iterator[Recorder]:
    """Begin or resume a code's record. A pilot's is always new, and kept under pilot/."""
    files, seat = fingerprint.file_digests(study), study.seat(code)
    several = ("session",) * (study.protocol.sessions > 1)
    more = {task.name: (*several, *task.more_columns) for task in study.tasks}
    more[ONSETS] = ONSET_COLUMNS if study.protocol.has_onsets else ()
    if online:  # the network delays feedback, so its onset is always kept
        more[ONSETS] = (*ONSET_COLUMNS, "delay")
    header = Header(
        participant=code,
        condition=seat.condition,
        started=_now(),
        simulated=study.simulated,
        software=_software(),
        fingerprint=fingerprint.digest(files),
        files=files,
        assignment=fingerprint.assignment_digest(study, code),
        payment=study.protocol.payment,
        own_tables=_own_tables(study),
        more_columns={name: columns for name, columns in more.items() if columns},
        blocks=seat.blocks,
        online=online,
    )
    stamp = {
        "participant": split_code(code)[0],
        "session": seat.session,
        "condition": header.condition,
        "cubicle": ONLINE if online else study.cubicle_name,
        "simulated": int(study.simulated),
        "fingerprint": header.fingerprint,
    }
    if pilot:
        folder = study.folder / "pilot" / f"{header.started[:10]}-{secrets.token_hex(4)}"
        yield kind(folder, Record(header), stamp, durable=durable, pilot=True)
        return
    with holding(study, code):
        folder = study.data / code
        yield kind(folder, _resumed(folder, header), stamp, durable=durable, pilot=False)


def _own_tables(study: Study) -> dict[str, OwnTable]:
    tasks = [task for task in study.tasks if task.name not in built_in_tasks()]
    steps = study.protocol.steps_of(PythonStep)
    return {
        task.name: OwnTable(columns=(*task.columns, *RESPONSE), scale=task.scale) for task in tasks
    } | {step.name: OwnTable(columns=step.table_columns) for step in steps}


def _fixed(header: Header) -> object:
    """What no amendment may change in mid-session. It may take away the markers."""
    columns = header.more_columns | {ONSETS: ()}
    return header.assignment, header.payment, header.own_tables, columns


def _resumed(folder: Path, fresh: Header) -> Record:
    code = split_code(fresh.participant)[0]
    if not (folder / HEADER).exists():
        if any(folder.glob("*.csv")):
            raise ManyarmsError(f"{folder} has data but no {HEADER}. Restore it from a copy.")
        return Record(fresh)
    record = read_record(folder)
    if record.finished:
        raise ManyarmsError(f"{code} has already finished. Use a new code for a new participant.")
    if bool(record.header.online) != bool(fresh.online):
        place = "online" if record.header.online else "in the lab"
        raise ManyarmsError(f"{code} began this session {place}, and can only finish it there.")
    if _fixed(record.header) != _fixed(fresh):
        raise ManyarmsError(
            f"{code}'s condition, stimuli or payment changed after their session began. Undo the "
            "change to the roster, stimuli or protocol, and they can resume."
        )
    return record
