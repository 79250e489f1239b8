"""Catching a change to the design once collection has begun.

Fingerprints are of what the files say, so saving one again from Excel or Notepad changes nothing.
"""

import hashlib
import json
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import pandas as pd

from manyarms.disk import replace_file
from manyarms.errors import ManyarmsError
from manyarms.sessions.running.records import Header, read_headers
from manyarms.sessions.study.folder import AMENDMENTS, PROTOCOL, Study, StudyFolder, staff_study
from manyarms.table_files import read_table, table_bytes
from manyarms.tasks.registry import built_in_tasks
from manyarms.tasks.settings import read_text


def digest(content: object) -> str:
    text = json.dumps(content, sort_keys=True, default=str)
    # The letter stops a spreadsheet from reading it as a number.
    return "f" + hashlib.sha256(text.encode()).hexdigest()[:11]


def file_digests(study: Study) -> dict[str, str]:
    contents = {PROTOCOL: study.protocol.as_stored(), **study.every_text}
    for name in built_in_tasks():
        contents |= study.task(name).shared_stimuli()
    contents |= {file: _own_content(study.folder / file) for file in study.protocol.own_files}
    return {file: digest(content) for file, content in contents.items()}


def _own_content(path: Path) -> str:
    if path.suffix == ".py" or not path.is_file():
        return read_text(path)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fingerprint(study: Study) -> str:
    return digest(file_digests(study))


def assignment_digest(study: Study, code: str) -> str:
    """All that decides this participant's rewards. It may not change while they are mid-session."""
    seat, names = study.seat(code), dict.fromkeys([*built_in_tasks(), *study.protocol.tasks])
    stimuli = [study.as_played(code).task(name).own_stimuli(seat) for name in names]
    return digest([study.protocol.seed, seat.condition, *stimuli, *seat.blocks])


def _amendments(study: Study) -> pd.DataFrame:
    path, columns = study.folder / AMENDMENTS, ["time", "fingerprint", "reason"]
    return read_table(path, required=columns) if path.exists() else pd.DataFrame(columns=columns)


def _changed_files(now: Mapping[str, str], headers: list[Header]) -> str:
    files = {f for h in headers for f in {*h.files, *now} if h.files.get(f) != now.get(f)}
    return ", ".join(sorted(files)) or "the design"


def require_unchanged(study: Study) -> None:
    now, headers = file_digests(study), read_headers(study)
    if study.cubicle and study.cubicle.fingerprint != digest(now):
        raise ManyarmsError(
            f"The design in {study.folder} was edited after this cubicle was set up. Edit only the "
            "staff's study, then run `manyarms cubicle` again."
        )
    approved = list(_amendments(study)["fingerprint"][-1:])
    if study.cubicle and approved and approved != [digest(now)]:
        raise ManyarmsError(
            "The study was amended. Run `manyarms cubicle` again to update this PC."
        )
    if set(approved or [header.fingerprint for header in headers]) - {digest(now)}:
        raise ManyarmsError(
            f"{study.folder}: {_changed_files(now, headers)} changed after collection began. Undo "
            'the change, or record it with `manyarms amend STUDY --reason "..."`.'
        )


def amend(study: StudyFolder, reason: str) -> str:
    """Approve a design that changed after collection began, and return its new fingerprint.

    Earlier rows keep their own fingerprint.

    Args:
        study: The staff's study.
        reason: Why it changed. This is kept in amendments.csv.

    >>> manyarms.amend("my-study", "Corrected a typing error in the instructions")
    """
    study = staff_study(study)
    current = fingerprint(study)
    entry = {"time": datetime.now().astimezone().isoformat(timespec="seconds")}
    entry |= {"fingerprint": current, "reason": reason}
    rows = [*_amendments(study).to_dict("records"), entry]
    replace_file(study.folder / AMENDMENTS, table_bytes(pd.DataFrame(rows)))
    return current
