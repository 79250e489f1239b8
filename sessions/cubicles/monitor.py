"""What each cubicle is doing now."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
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
    read_header,
    read_status,
    session_folders,
)
from manyarms.sessions.study.fingerprint import fingerprint
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import split_code
from manyarms.sessions.visits import all_in_words

NO_SIGNAL, CALLS, NOT_BEGUN = "no signal", "calls for help", "not begun"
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


@dataclass(frozen=True)
class Reading:
    """A PC's last status, and what to make of it."""

    status: Status
    state: str
    silence: float = 0
    alerts: tuple[str, ...] = ()

    @property
    def row(self) -> dict[str, object]:
        status = self.status
        return status.model_dump() | {
            "state": self.state,
            "session": str(status.session or ""),
            "time": _minutes(status.elapsed) if status.participant else "",
            "silence": _minutes(self.silence) if self.silence else "",
            "attention": "; ".join(self.alerts),
        }


def _unheard(cubicle: str, state: str) -> Reading:
    return Reading(Status(cubicle=cubicle, state=state), state)


def _reading(path: Path, pulse: Pulse, design: str) -> Reading:
    try:
        content, age = pulse.read(path)
        status = Status.model_validate_json(content)
    except (OSError, ValueError):  # the file is being replaced; the next refresh reads it
        return _unheard(path.stem, "unknown")
    lost = status.state != "closed" and age > NO_SIGNAL_SECONDS
    silence = status.silence + age if status.state == "playing" and age < inf else 0
    alerts = {
        CALLS: status.calling and status.state != "closed",
        NO_SIGNAL + (f" for {_minutes(age)}" if age < inf else ""): lost,
        "waiting for staff": status.state == "paused" and not status.held,
        "no response": not lost and silence > SILENCE_SECONDS,
        "runs another version of the design": status.fingerprint != design,
        "markers are not being sent": status.markers_failing and status.state == "playing",
        status.problem: bool(status.problem),
    }
    raised = tuple(filter(alerts.get, alerts))
    return Reading(status, NO_SIGNAL if lost else status.state, silence, raised)


def monitor(study: Study | Path | str) -> pd.DataFrame:
    """A row for each cubicle: participant, step, progress, time, earnings, silence, focus losses.

    Args:
        study: The staff's study.

    >>> manyarms.monitor("my-study")
    """
    study = Study.open(study)
    return cubicle_rows(study, Pulse(study))


def readings(study: Study, pulse: Pulse, expected: Iterable[str] = ()) -> dict[str, Reading]:
    """By cubicle, in order. The `expected` are listed even if they have never run."""
    allotted, design = set(study.allotment.values()), fingerprint(study)
    found = {name: _unheard(name, "not started") for name in allotted or expected}
    for path in visible(study.folder / STATUS):
        found[path.stem] = _reading(path, pulse, design)
    if allotted:
        found.pop(ONE_PC, None)  # left from trying the study out
    return {name: found[name] for name in sorted(found, key=lambda name: (len(name), name))}


def calling(study: Study, pulse: Pulse) -> list[str]:
    """The cubicles that call for help."""
    paths = visible(study.folder / STATUS)
    return [path.stem for path in paths if CALLS in _reading(path, pulse, "").alerts]


def cubicle_rows(study: Study, pulse: Pulse) -> pd.DataFrame:
    table = pd.DataFrame([each.row for each in readings(study, pulse).values()], columns=COLUMNS)
    return table if study.protocol.sessions > 1 else table.drop(columns="session")


def _tally(folders: list[Path]) -> str:
    counts = Counter(map(read_status, folders))
    shown = [FINISHED, *[CUT_SHORT] * (CUT_SHORT in counts), UNFINISHED]
    return ", ".join(f"{counts[name]} {name}" for name in shown)


def counts(study: Study | Path | str) -> pd.DataFrame:
    """A row for each condition and session: how many have finished, and how many have not begun.

    Args:
        study: The staff's study.

    >>> manyarms.counts("my-study")
    """
    study = Study.open(study)
    erased, sessions = study.erased, range(1, study.protocol.sessions + 1)
    states = {
        (code, session): (seat.condition, NOT_BEGUN)
        for code, seat in study.roster.items()
        for session in sessions
    }
    for folder in session_folders(study):
        states[split_code(folder.name)] = read_header(folder).condition, read_status(folder)
    tally = Counter(
        (condition, session, state)
        for (code, session), (condition, state) in states.items()
        if code not in erased
    )
    table = pd.DataFrame(
        {"condition": condition, "session": session}
        | {
            state.replace(" ", "_"): tally[condition, session, state]
            for state in (FINISHED, CUT_SHORT, UNFINISHED, NOT_BEGUN)
        }
        for condition in study.protocol.conditions or ("",)
        for session in sessions
    )
    return table if len(sessions) > 1 else table.drop(columns="session")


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
