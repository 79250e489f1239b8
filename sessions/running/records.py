"""Reading what a participant has recorded under data/CODE/."""

import csv
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from manyarms.disk import replace_file, visible
from manyarms.errors import ManyarmsError
from manyarms.instruments.bomb import BOMB_ITEM, BombStep, bomb_scores, boxes_kept
from manyarms.instruments.questions import ComprehensionStep, DemographicsStep
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.payoff import Earnings, Payment
from manyarms.sessions.study.roster import split_code
from manyarms.table_files import read_table, to_numbers, unescape_cell
from manyarms.tasks.prompts import Row, points
from manyarms.tasks.registry import built_in_tasks
from manyarms.tasks.settings import Name
from manyarms.tasks.task import RewardScale

HEADER = "session.json"
FINISHED, CUT_SHORT, UNFINISHED = "finished", "cut short", "unfinished"
_SHOWN = re.compile(r"earned [A-Z]{3} (\d+(?:\.\d+)?)")
_SECONDS = re.compile(r"\d+(\.\d+)?")
ONLINE = "online"
"""Stands for the cubicle in the rows of a session in a browser."""
ANSWERS, EVENTS, ONSETS = "answers", "events", "onsets"
ONSET_COLUMNS = ("onset", "event", "code", "sent", "sitting", "phase", "game", "round", "button")
RESPONSE = ("rt", "device", "timed_out", "dropped_frames")
Columns = tuple[str, ...]
_PLACE = ("step", "phase", "game", "round", "trial")
_ENDS_IN_FINGERPRINT = re.compile(rb"[,;]f[0-9a-f]{11}\r?$")


class OwnTable(BaseModel):
    """The table of a researcher's own task or step, so that it can be read without their code."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    columns: Columns
    scale: RewardScale | None = None
    """A task has one; a Python step does not."""


def columns_of(
    own_tables: Mapping[str, OwnTable], more: Mapping[str, Columns] | None = None
) -> dict[str, Columns]:
    """Of each table that a session may have, the events last."""
    tables = {name: (*task.columns, *RESPONSE) for name, task in built_in_tasks().items()}
    tables |= {name: table.columns for name, table in own_tables.items()}
    tables |= {name: (*tables.get(name, ()), *columns) for name, columns in (more or {}).items()}
    tables |= {ANSWERS: ("item", "value", "key", "example", *RESPONSE), EVENTS: ("event", "detail")}
    # Excel needs a byte-order mark, which some readers take as part of the first column's name.
    # So `time`, which analyses rarely use, comes first.
    before, after = (
        ("time", "participant", "condition", "step"),
        ("elapsed", "cubicle", "simulated", "fingerprint"),
    )
    return {name: (*before, *own, *after) for name, own in tables.items()}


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
    own_tables: dict[Name, OwnTable] = {}
    more_columns: dict[Name, Columns] = {}
    """What this design adds to a task's table, and the table of onsets if it has one."""
    blocks: tuple[str, ...] = ()
    """In the order played."""
    online: str = ""
    """If it is played in a browser, how they came: "prolific", "sona", "link" or "pilot"."""

    @cached_property
    def columns(self) -> dict[str, Columns]:
        return columns_of(self.own_tables, self.more_columns)


def heading(columns: Columns) -> bytes:
    return (",".join(columns) + "\n").encode("utf-8-sig")


def table_path(folder: Path, code: str, table: str) -> Path:
    return folder / f"{code}_{table}.csv"


def whole_lines(content: bytes) -> bytes:
    """Without a half-written last line, whose reward was never shown."""
    end = content.rfind(b"\n") + 1
    return content + b"\n" if _ENDS_IN_FINGERPRINT.search(content[end:]) else content[:end]


def _as_recorded(content: bytes, columns: Columns) -> bool:
    """False once another program, such as Excel, has saved the file in a layout of its own."""
    return content.startswith(heading(columns)) or heading(columns).startswith(
        content.rstrip(b"\0")
    )


def without_torn_line(content: bytes, columns: Columns) -> bytes:
    return whole_lines(content) if _as_recorded(content, columns) else content


def keep_aside(path: Path, content: bytes) -> None:
    """Keep what another program made of a file that is about to be written again."""
    if not any(kept.read_bytes() == content for kept in path.parent.glob(f"{path.stem}.*.bak")):
        replace_file(path.with_suffix(f".{time.time_ns()}.bak"), content)


def _resaved_rows(path: Path, columns: tuple[str, ...]) -> list[Row]:
    """The rows as they were recorded, whatever their order and decimal mark now."""
    table = read_table(path, required=columns)
    clocks = ("onset", "sent") if path.stem.endswith(f"_{ONSETS}") else ("rt",)
    for column in {*clocks, "elapsed"} & set(columns):
        table[column] = table[column].str.replace(",", ".")
    table.attrs["decimal"] = "."  # or 48.288 would be in doubt, in a file with decimal commas
    elapsed = to_numbers(table["elapsed"])
    if elapsed.isna().any():
        raise ManyarmsError(
            f"{path}, line {elapsed.isna().idxmax()} is not a recorded row. Remove it."
        )
    return table.loc[elapsed.sort_values(kind="stable").index, list(columns)].to_dict("records")


def _read_rows(path: Path, columns: Columns) -> list[Row]:
    return parse_rows(path.read_bytes() if path.exists() else b"", path, columns)


def parse_rows(content: bytes, path: Path, columns: Columns) -> list[Row]:
    if not _as_recorded(content, columns):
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
    tables: dict[str, list[Row]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.tables = {name: self.tables.get(name, []) for name in self.header.columns}

    @property
    def scored(self) -> list[str]:
        """The tables in which points are earned."""
        return [name for name in self.tables if name not in (ANSWERS, EVENTS, ONSETS)]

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
        return sum(len(self.paid(task)) for task in self.scored)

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
        scored = {task: self.points(task) for task in self.scored}
        return self.header.payment.earnings(scored, self.boxes_kept)

    @property
    def shown_total(self) -> Decimal | None:
        """On the earnings screen, if the session came that far and recorded it."""
        for row in self.tables["events"]:
            if row["event"] == "finished" and (shown := _SHOWN.fullmatch(row["detail"])):
                return Decimal(shown[1])
        return None

    @property
    def owed(self) -> Decimal:
        """What the earnings screen showed, even if rows have been lost or edited since."""
        return self.earnings.total if (shown := self.shown_total) is None else shown

    def answers(self, step: str) -> dict[str, str]:
        return {row["item"]: row["value"] for row in self.tables["answers"] if row["step"] == step}

    def scores(self, study: Study) -> dict[str, float | str]:
        """Instrument scores, demographics and comprehension errors; unanswered ones are absent."""
        scores: dict[str, float | str] = {}
        session = split_code(self.code)[1]
        for step in study.version(self.header.condition, session).protocol.steps:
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
    return _status(_read_rows(table_path(folder, folder.name, EVENTS), columns_of({})[EVENTS]))


def read_record(folder: Path, code: str = "") -> Record:
    """`code` is the folder's name unless given."""
    header = read_header(folder)
    if header.participant != (code or folder.name):
        raise ManyarmsError(
            f"{folder} is a copy of {header.participant}'s data. Move it elsewhere."
        )
    paths = {table: table_path(folder, header.participant, table) for table in header.columns}
    record = Record(header, {t: _read_rows(path, header.columns[t]) for t, path in paths.items()})
    for task in record.scored:
        place = tuple(column for column in _PLACE if column in header.columns[task])
        _check_plays(paths[task], record.tables[task], place)
    for row in record.tables.get(ONSETS, ()):
        if not _SECONDS.fullmatch(row["onset"]):
            raise ManyarmsError(
                f"{paths[ONSETS]}: '{row['onset']}' is no onset. Restore the file from a copy."
            )
    return record


def _check_plays(path: Path, rows: list[Row], place: tuple[str, ...]) -> None:
    """Money depends on these rows, so one that is repeated or edited must not pass unseen."""
    seen = set()
    for row in rows:
        key = tuple(row[column] for column in place)
        if (
            key in seen
            or not (row["reward"] or "0").removeprefix("-").isdecimal()
            or not (row.get("endowment") or "0").isdecimal()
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
    return [read_record(f) for f in session_folders(study) if not study.is_erased(f.name)]
