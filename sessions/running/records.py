"""Reading what a participant has recorded under data/CODE/."""

import csv
import re
import time
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from manyarms.disk import replace_file, visible
from manyarms.errors import ManyarmsError
from manyarms.instruments.bomb import BOMB_ITEM, BombStep, bomb_scores, boxes_kept
from manyarms.instruments.questions import ComprehensionStep, DemographicsStep
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.payoff import Earnings, Payment
from manyarms.tables import read_table, to_numbers, unescape_cell
from manyarms.tasks.bandit import rules as bandit
from manyarms.tasks.horizon import rules as horizon
from manyarms.tasks.prompts import Row, points

HEADER = "session.json"
FINISHED, CUT_SHORT, UNFINISHED = "finished", "cut short", "unfinished"
_SHOWN = re.compile(r"earned [A-Z]{3} (\d+(?:\.\d+)?)")
_RESPONSE = ("rt", "device", "timed_out", "dropped_frames")
# `time` comes first so that the byte-order mark, which Excel needs, sticks to no column of note.
COLUMNS = {
    table: (
        "time",
        "participant",
        "condition",
        "step",
        *own,
        "elapsed",
        "cubicle",
        "simulated",
        "fingerprint",
    )
    for table, own in {
        "bandit": (*bandit.COLUMNS, *_RESPONSE),
        "horizon": (*horizon.COLUMNS, *_RESPONSE),
        "answers": ("item", "value", "key", "example", *_RESPONSE),
        "events": ("event", "detail"),
    }.items()
}
_ENDS_IN_FINGERPRINT = re.compile(rb"[,;]f[0-9a-f]{11}\r?$")


class Header(BaseModel):
    """`session.json`, which is written once, when the session begins."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    participant: str
    condition: str
    started: str
    simulated: bool
    software: str
    fingerprint: str
    files: dict[str, str]
    assignment: str
    payment: Payment
    """The terms that this participant was shown, and so is paid by."""


def heading(table: str) -> bytes:
    return (",".join(COLUMNS[table]) + "\n").encode("utf-8-sig")


def table_path(folder: Path, code: str, table: str) -> Path:
    return folder / f"{code}_{table}.csv"


def whole_lines(content: bytes) -> bytes:
    """Without a half-written last line, whose reward was never shown."""
    end = content.rfind(b"\n") + 1
    return content + b"\n" if _ENDS_IN_FINGERPRINT.search(content[end:]) else content[:end]


def _as_recorded(content: bytes, table: str) -> bool:
    """False once another program, such as Excel, has saved the file in a layout of its own."""
    return content.startswith(heading(table)) or heading(table).startswith(content.rstrip(b"\0"))


def without_torn_line(content: bytes, table: str) -> bytes:
    return whole_lines(content) if _as_recorded(content, table) else content


def keep_aside(path: Path, content: bytes) -> None:
    """Keep what another program made of a file that is about to be written again."""
    if not any(kept.read_bytes() == content for kept in path.parent.glob(f"{path.stem}.*.bak")):
        replace_file(path.with_suffix(f".{time.time_ns()}.bak"), content)


def _resaved_rows(path: Path, columns: tuple[str, ...]) -> list[Row]:
    """The rows as they were recorded, whatever their order and decimal mark now."""
    table = read_table(path, required=columns)
    for column in {"rt", "elapsed"} & set(columns):
        table[column] = table[column].str.replace(",", ".")
    elapsed = to_numbers(table["elapsed"])
    for line in table.index[elapsed.isna()][:1]:
        raise ManyarmsError(f"{path}, line {line} is not a recorded row. Remove it.")
    return table.loc[elapsed.sort_values(kind="stable").index, list(columns)].to_dict("records")


def _read_rows(path: Path, table: str) -> list[Row]:
    return parse_rows(path.read_bytes() if path.exists() else b"", path, table)


def parse_rows(content: bytes, path: Path, table: str) -> list[Row]:
    columns = COLUMNS[table]
    if not _as_recorded(content, table):
        return _resaved_rows(path, columns)
    lines = whole_lines(content).decode(errors="replace").split("\n")[1:-1]
    rows = []
    for number, cells in enumerate(csv.reader(lines), 2):
        if len(cells) == len(columns):
            rows.append(dict(zip(columns, cells, strict=True)))
        elif any(cells):
            raise ManyarmsError(f"{path}, line {number} is damaged. Restore the file from a copy.")
    for row in rows if b"'" in content else ():
        row.update({column: unescape_cell(cell) for column, cell in row.items()})
    return rows


@dataclass
class Record:
    """One participant's session, finished or not. Every cell is text."""

    header: Header
    tables: dict[str, list[Row]] = field(default_factory=lambda: {name: [] for name in COLUMNS})

    @property
    def code(self) -> str:
        return self.header.participant

    def count(self, *events: str) -> int:
        return sum(row["event"] in events for row in self.tables["events"])

    @property
    def finished(self) -> bool:
        return bool(self.count("finished"))

    @property
    def status(self) -> str:
        return _status(self.tables["events"])

    @property
    def rounds(self) -> int:
        """Paid rounds, of any task."""
        return len(self.paid("bandit")) + len(self.paid("horizon"))

    @property
    def elapsed(self) -> float:
        last = [rows[-1]["elapsed"] for rows in self.tables.values() if rows]
        return max(map(float, last), default=0.0)

    def paid(self, task: str) -> list[Row]:
        """The task's rows without the practice."""
        return [row for row in self.tables[task] if row["phase"] == "main"]

    def points(self, task: str) -> int:
        return points(self.paid(task))

    @property
    def bomb(self) -> tuple[int, int] | None:
        """The boxes collected, and the bomb's place."""
        for row in self.tables["answers"]:
            if row["item"] == BOMB_ITEM:
                return int(row["value"]), int(row["key"])
        return None

    @property
    def boxes_kept(self) -> int:
        return boxes_kept(*self.bomb) if self.bomb else 0

    @property
    def earnings(self) -> Earnings:
        """What the rows so far are worth."""
        scored = (self.points("bandit"), self.points("horizon"), self.boxes_kept)
        return self.header.payment.earnings(*scored)

    @property
    def owed(self) -> Decimal:
        """The total on the earnings screen, even if rows have been lost or edited since."""
        for row in self.tables["events"]:
            if row["event"] == "finished" and (shown := _SHOWN.fullmatch(row["detail"])):
                return Decimal(shown[1])
        return self.earnings.total

    def answers(self, step: str) -> dict[str, str]:
        return {row["item"]: row["value"] for row in self.tables["answers"] if row["step"] == step}

    def scores(self, study: Study) -> dict[str, float | str]:
        """Instrument scores, demographics and comprehension errors; unanswered ones are absent."""
        scores: dict[str, float | str] = {}
        for step in study.protocol.steps:
            given = self.answers(step.name)
            if isinstance(step, BombStep) and self.bomb:
                scores |= bomb_scores(self.bomb[0], step.boxes)
            elif step.name in study.scales:
                scores |= study.scales[step.name].score(given)
            elif isinstance(step, DemographicsStep):
                scores |= {item: value for item, value in given.items() if value}
            elif isinstance(step, ComprehensionStep) and given:
                tries = [row for row in self.tables["answers"] if row["step"] == step.name]
                scores[f"{step.name}_errors"] = sum(row["value"] != row["key"] for row in tries)
        return scores


def read_header(folder: Path) -> Header:
    try:
        return Header.model_validate_json((folder / HEADER).read_text(encoding="utf-8-sig"))
    except ValueError:
        raise ManyarmsError(f"{folder / HEADER} is damaged. Restore it from a copy.") from None


def session_folders(study: Study) -> list[Path]:
    return [folder for folder in visible(study.data) if (folder / HEADER).is_file()]


def read_headers(study: Study) -> list[Header]:
    return [read_header(folder) for folder in session_folders(study)]


def _status(events: list[Row]) -> str:
    happened = {row["event"] for row in events}
    if "finished" not in happened:
        return UNFINISHED
    return CUT_SHORT if happened & {"session_timeout", "wrapped_up"} else FINISHED


def read_status(folder: Path) -> str:
    """Quicker than reading the whole record."""
    return _status(_read_rows(table_path(folder, folder.name, "events"), "events"))


def read_record(folder: Path, code: str = "") -> Record:
    """`code` is the folder's name unless given."""
    header = read_header(folder)
    if header.participant != (code or folder.name):
        raise ManyarmsError(
            f"{folder} is a copy of {header.participant}'s data. Move it elsewhere."
        )
    paths = {table: table_path(folder, header.participant, table) for table in COLUMNS}
    record = Record(header, {table: _read_rows(path, table) for table, path in paths.items()})
    for task, place in (
        ("bandit", ("step", "phase", "round")),
        ("horizon", ("phase", "game", "trial")),
    ):
        _check_plays(paths[task], record.tables[task], place)
    return record


def _check_plays(path: Path, rows: list[Row], place: tuple[str, ...]) -> None:
    """Money depends on these rows, so one that is repeated or edited must not pass unseen."""
    seen = set()
    for row in rows:
        key = tuple(row[column] for column in place)
        if (
            key in seen
            or not (row["reward"] or "0").isdecimal()
            or row["phase"] not in ("practice", "main")
        ):
            where = ", ".join(f"{column} {row[column]}" for column in place)
            raise ManyarmsError(
                f"{path}: the row for {where} is repeated, or its phase or reward was edited. "
                "Restore the file from a copy."
            )
        seen.add(key)


def read_records(study: Study) -> list[Record]:
    """Everyone who has begun, in order of code, without pilots and erased participants."""
    erased = study.erased
    return [read_record(folder) for folder in session_folders(study) if folder.name not in erased]
