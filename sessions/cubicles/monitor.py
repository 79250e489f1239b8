"""What each cubicle is doing now."""

import time
from collections import Counter
from contextlib import suppress
from math import inf
from pathlib import Path

import pandas as pd

from manyarms.disk import visible
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.cubicles.status import INTERVAL_SECONDS, ONE_PC, STATUS, Status
from manyarms.sessions.running.records import (
    CUT_SHORT,
    FINISHED,
    UNFINISHED,
    read_status,
    session_folders,
)
from manyarms.sessions.study.fingerprint import fingerprint
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import split_code
from manyarms.sessions.visits import all_in_words

NO_SIGNAL_SECONDS = 15
LISTEN_SECONDS = 2.5 * INTERVAL_SECONDS
SILENCE_SECONDS = 120
COLUMNS = (
    *("cubicle", "state", "participant", "session", "step", "progress"),
    *("time", "earnings", "silence", "focus_losses", "attention"),
)


def _minutes(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(max(int(seconds), 0), 60))


class Pulse:
    """How long each PC has been silent. Clocks may differ, so a change of status is what counts."""

    def __init__(self, study: Study) -> None:
        self._heard: dict[Path, tuple[bytes, float]] = {}
        """Each PC's last status, and when it was first seen by our own clock."""
        doubtful = set()
        for path in visible(study.folder / STATUS):
            with suppress(OSError, ValueError):
                content, age = path.read_bytes(), time.time() - path.stat().st_mtime
                self._heard[path] = content, time.monotonic() - max(age, 0)
                running = Status.model_validate_json(content).state != "closed"
                if running and not -INTERVAL_SECONDS <= age <= NO_SIGNAL_SECONDS:
                    self._heard[path] = content, time.monotonic() - age if age > 0 else -inf
                    doubtful.add(path)
        # A status dated far from now means that its PC has stopped, or that its clock is wrong.
        # Wait briefly: a PC that is still running will write its status again.
        deadline = time.monotonic() + LISTEN_SECONDS
        while doubtful and time.monotonic() < deadline:
            time.sleep(0.1)
            with suppress(OSError):
                doubtful = {path for path in doubtful if self.read(path)[1] > NO_SIGNAL_SECONDS}

    def read(self, path: Path) -> tuple[bytes, float]:
        content = path.read_bytes()
        if path not in self._heard or self._heard[path][0] != content:
            self._heard[path] = content, time.monotonic()
        return content, time.monotonic() - self._heard[path][1]


def _row(path: Path, pulse: Pulse, design: str) -> dict[str, object]:
    try:
        content, age = pulse.read(path)
        status = Status.model_validate_json(content)
    except (OSError, ValueError):  # the file is being replaced; the next refresh reads it
        return {"cubicle": path.stem, "state": "unknown"}
    lost = status.state != "closed" and age > NO_SIGNAL_SECONDS
    silence = status.silence + age if status.state == "playing" and age < inf else 0
    alerts = {
        "no signal" + (f" for {_minutes(age)}" if age < inf else ""): lost,
        "waiting for staff": status.state == "paused",
        "no response": not lost and silence > SILENCE_SECONDS,
        "runs another version of the design": status.fingerprint != design,
        "markers are not being sent": status.markers_failing and status.state == "playing",
        status.problem: bool(status.problem),
    }
    return status.model_dump() | {
        "state": "no signal" if lost else status.state,
        "session": str(status.session or ""),
        "time": _minutes(status.elapsed) if status.participant else "",
        "silence": _minutes(silence) if silence else "",
        "attention": "; ".join(alert for alert, raised in alerts.items() if raised),
    }


def monitor(study: Study | Path | str) -> pd.DataFrame:
    """A row for each cubicle: participant, step, progress, time, earnings, silence, focus losses.

    Args:
        study: The staff's study.

    >>> manyarms.monitor("my-study")
    """
    study = Study.open(study)
    return cubicle_rows(study, Pulse(study))


def cubicle_rows(study: Study, pulse: Pulse) -> pd.DataFrame:
    rows: dict[str, dict[str, object]] = {
        name: {"cubicle": name, "state": "not started"} for name in study.allotment.values()
    }
    design = fingerprint(study)
    for path in visible(study.folder / STATUS):
        rows[path.stem] = _row(path, pulse, design)
    if study.allotment:
        rows.pop(ONE_PC, None)  # left from trying the study out
    blank = dict.fromkeys(COLUMNS, "") | {"focus_losses": 0}
    names = sorted(rows, key=lambda name: (len(name), name))
    table = pd.DataFrame([blank | rows[name] for name in names], columns=COLUMNS)
    return table if study.protocol.sessions > 1 else table.drop(columns="session")


def _tally(folders: list[Path]) -> str:
    counts = Counter(map(read_status, folders))
    shown = [FINISHED, *[CUT_SHORT] * (CUT_SHORT in counts), UNFINISHED]
    return ", ".join(f"{counts[name]} {name}" for name in shown)


def overview(study: Study) -> str:
    """One line on the whole study."""
    folders, sessions = session_folders(study), study.protocol.sessions
    line = " ".join(
        f"Session {number}: " * (sessions > 1)
        + _tally([folder for folder in folders if split_code(folder.name)[1] == number])
        + f", of {len(study.codes)} codes."
        for number in range(1, sessions + 1)
    )
    if flagged := all_in_words(study, conflicts(study)):
        line += f" Two different copies of: {', '.join(flagged)}. See `manyarms settle`."
    return line
