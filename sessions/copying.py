"""Copying participants' files between two copies of a study.

A participant's files only ever grow, so of two versions one should begin with the other. If
neither does, the code was played twice: both versions are kept, and the code is flagged.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from sessions.disk import replace_file, visible
from sessions.records import COLUMNS, HEADER, table_path, whole_lines
from sessions.study import Study, StudyFolder, staff_study
from tasks.errors import unknown

CONFLICTS, SETTLED = "conflicts", "settled"
Files = Mapping[str, bytes]


def snapshot(folder: Path, code: str) -> dict[str, bytes]:
    """The header first and the events last, which is the order to write them in."""
    tables = [table_path(folder, code, table) for table in COLUMNS]
    # Read the other way round, so that "finished" is never copied without the rows before it.
    rows = {path.name: whole_lines(path.read_bytes()) for path in tables[::-1] if path.exists()}
    header = {HEADER: (folder / HEADER).read_bytes()} if (folder / HEADER).exists() else {}
    return header | dict(reversed(rows.items()))


def _extends(longer: Files, shorter: Files) -> bool:
    return all(longer.get(name, b"").startswith(content) for name, content in shorter.items())


def _make(folder: Path, root: Path) -> None:
    """Never make `root` itself: an absent shared folder must not turn into a local one."""
    for part in folder.relative_to(root).parts:
        root /= part
        root.mkdir(exist_ok=True)


def _write(files: Files, existing: Files, folder: Path, root: Path) -> None:
    _make(folder, root)
    for name, content in files.items():
        if existing.get(name) != content:
            replace_file(folder / name, content)


def take_in(ours: Files, code: str, target: Path, *, keep_conflict: bool = True) -> str:
    """Bring the `target` study up to date. Returns "copied", "up to date" or "conflict"."""
    theirs = snapshot(target / "data" / code, code)
    if _extends(theirs, ours):
        return "up to date"
    if _extends(ours, theirs):
        _write(ours, theirs, target / "data" / code, target)
        return "copied"
    if keep_conflict:
        _set_aside(code, ours, target)
    return "conflict"


def _set_aside(code: str, files: Files, target: Path) -> None:
    for folder in visible(target / CONFLICTS / code):
        kept = snapshot(folder, code)
        if _extends(kept, files):
            return None
        if _extends(files, kept):
            return _write(files, kept, folder, target)
    return _write(files, {}, target / CONFLICTS / code / _copy_name(files), target)


def _copy_name(files: Files) -> str:
    return "copy-" + hashlib.sha256(b"".join(files.values())).hexdigest()[:8]


def conflicts(study: Study) -> list[str]:
    """The codes with a second, different version that the staff have not yet ruled on."""
    return [
        code.name
        for code in visible(study.folder / CONFLICTS)
        if any(not (copy / SETTLED).exists() for copy in visible(code))
    ]


def settle(study: StudyFolder, code: str, use: str | None = None) -> None:
    """Keep the version under data/, or swap it for the copy named `use`. Nothing is deleted."""
    study = staff_study(study)
    code = study.code(code)
    if code not in conflicts(study):
        raise unknown("code in conflict", code, conflicts(study))
    copies = {copy.name: copy for copy in visible(study.folder / CONFLICTS / code)}
    if use is not None:
        if use not in copies:
            raise unknown("copy", use, copies)
        current = study.data / code
        current.rename(copies[use].with_name(_copy_name(snapshot(current, code))))
        copies[use].rename(current)
        (current / SETTLED).unlink(missing_ok=True)
    for copy in visible(study.folder / CONFLICTS / code):
        (copy / SETTLED).touch()
