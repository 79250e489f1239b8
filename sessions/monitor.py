"""What each cubicle is doing now."""

import time
from pathlib import Path

import pandas as pd

from sessions.copying import conflicts
from sessions.disk import visible
from sessions.fingerprint import fingerprint
from sessions.records import has_finished, session_folders
from sessions.status import ONE_PC, STATUS, Status
from sessions.study import Study

NO_SIGNAL_SECONDS = 15
SILENCE_SECONDS = 120
COLUMNS = (
    *("cubicle", "state", "participant", "step", "progress"),
    *("time", "earnings", "silence", "focus_losses", "attention"),
)


def _minutes(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(max(int(seconds), 0), 60))


def _row(path: Path, design: str) -> dict[str, object]:
    try:
        status = Status.model_validate_json(path.read_bytes())
        age = max(time.time() - path.stat().st_mtime, 0)
    except (OSError, ValueError):  # caught while being replaced; the next look will do
        return {"cubicle": path.stem, "state": "unknown"}
    lost = status.state != "closed" and age > NO_SIGNAL_SECONDS
    silence = status.silence + age if status.state == "playing" else 0
    alerts = {
        f"no signal for {_minutes(age)}": lost,
        "waiting for staff": status.state == "paused",
        "no response": not lost and silence > SILENCE_SECONDS,
        "runs another version of the design": status.fingerprint != design,
        status.problem: bool(status.problem),
    }
    return status.model_dump() | {
        "state": "no signal" if lost else status.state,
        "time": _minutes(status.elapsed) if status.participant else "",
        "silence": _minutes(silence) if silence else "",
        "attention": "; ".join(alert for alert, raised in alerts.items() if raised),
    }


def monitor(study: Study | Path | str) -> pd.DataFrame:
    """A row for each cubicle: participant, step, progress, time, earnings, silence, focus losses.

    >>> manyarms.monitor("my-study")
    """
    study = Study.open(study)
    rows: dict[str, dict[str, object]] = {
        name: {"cubicle": name, "state": "not started"} for name in study.allotment.values()
    }
    for path in visible(study.folder / STATUS):
        rows[path.stem] = _row(path, fingerprint(study))
    if study.allotment:
        rows.pop(ONE_PC, None)  # left from trying the study out
    blank = dict.fromkeys(COLUMNS, "") | {"focus_losses": 0}
    names = sorted(rows, key=lambda name: (len(name), name))
    return pd.DataFrame([blank | rows[name] for name in names], columns=COLUMNS)


def overview(study: Study) -> str:
    """One line on the whole study."""
    ended = [has_finished(folder) for folder in session_folders(study)]
    line = f"{sum(ended)} finished, {ended.count(False)} unfinished, of {len(study.codes)} codes."
    if flagged := conflicts(study):
        line += f" Two different copies of: {', '.join(flagged)}. See `manyarms settle --help`."
    return line
