"""Writing that survives a power cut, a kill, a full disk, or a file that is open in Excel.

New content is written under a hidden name, and takes its place only once it is whole.
"""

import errno
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from manyarms.errors import FileInUse, ManyarmsError

DRAFT, PREVIOUS = ".partial", ".previous"
IN_USE_SECONDS = 2.0
"""Windows counts a reader as a user too, but a cubicle or a virus scanner soon lets go."""


def visible(folder: Path) -> list[Path]:
    """The folder's entries in order, without hidden or lock files; none if it is absent."""
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [entry for entry in entries if not entry.name.startswith((".", "~$"))]


def flush(descriptor: int) -> None:
    """Return once the file is on the drive itself."""
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there fsync stops at the drive's cache
        import fcntl

        with suppress(OSError):  # network drives lack it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    """Make new names durable, where the system allows: not on Windows."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _once_closed(change: Callable[[], object], path: Path, patient: bool = True) -> None:
    deadline = time.monotonic() + IN_USE_SECONDS * patient
    while True:
        try:
            change()
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise FileInUse(path) from None
            time.sleep(0.05)


def _files(path: Path) -> list[Path]:
    return [file for file in (path, *path.rglob("*")) if file.is_file()]


def require_closed(*paths: Path) -> None:
    """Refuse, before anything has changed, if one of these files or folders is in use."""
    for file in (file for path in paths for file in _files(path)):
        # Windows will not rename an open file, even to its own name.
        with suppress(FileNotFoundError):
            _once_closed(partial(file.replace, file), file)


def require_writable(folder: Path) -> None:
    probe = draft_of(folder / "probe")
    try:
        folder.mkdir(exist_ok=True)
        probe.write_bytes(b"manyarms")
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        raise ManyarmsError(
            f"{folder} cannot be written to. Get permission, or work on a copy of the study."
        ) from None
    finally:
        with suppress(OSError):
            probe.unlink()


def delete(*paths: Path) -> None:
    """Delete these files and folders. One that is in use is named after the rest have gone."""
    in_use: list[FileInUse] = []
    for file in (file for path in paths if not path.is_symlink() for file in _files(path)):
        try:
            _once_closed(partial(file.unlink, missing_ok=True), file, patient=not in_use)
        except FileInUse as error:
            in_use.append(error)
    if in_use:
        raise in_use[0]
    for path in paths:
        if path.is_symlink():
            path.unlink()
        elif path.is_dir():
            _once_closed(partial(shutil.rmtree, path), path)


def _discard(*drafts: Path) -> None:
    with suppress(OSError):
        delete(*drafts)


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{DRAFT}")


def drafts_of(path: Path) -> list[Path]:
    """What interrupted attempts to write this path have left."""
    drafts = path.parent.glob(f".*{DRAFT}")
    return [draft for draft in drafts if draft.name.rsplit(".", 2)[0] == f".{path.name}"]


def write_new(path: Path, content: bytes, *, durable: bool = True, mode: int = 0o666) -> None:
    """Create a file. If `durable`, it is on the drive and has been read back."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        if durable:
            file.flush()
            flush(file.fileno())
    if durable and path.read_bytes() != content:
        raise OSError(f"{path} did not read back as it was written")


@contextmanager
def replacing(
    *, durable: bool = True, mode: int = 0o666
) -> Iterator[Callable[[Path, bytes], None]]:
    """Give `write(path, content)`. The files take their places at the end, in that order, and
    only if all were written and none is in use."""
    drafts: dict[Path, Path] = {}

    def write(path: Path, content: bytes) -> None:
        drafts[path] = draft_of(path)
        write_new(drafts[path], content, durable=durable, mode=mode)

    try:
        yield write
        require_closed(*list(drafts)[1:])
        for path, draft in drafts.items():
            _once_closed(partial(draft.replace, path), path)
    except BaseException:
        _discard(*drafts.values())
        raise
    for folder in {path.parent for path in drafts if durable}:
        sync_folder(folder)


def replace_file(path: Path, content: bytes, *, durable: bool = True, mode: int = 0o666) -> None:
    """Write a whole file. Readers see the old content or the new, never a part."""
    with replacing(durable=durable, mode=mode) as write:
        write(path, content)


def replace_changed(path: Path, content: bytes) -> None:
    if not (path.exists() and path.read_bytes() == content):
        replace_file(path, content)


def swap_in(ready: Path, folder: Path) -> None:
    """Put a finished folder in another's place. After a kill, `restore_folders` undoes it."""
    previous = folder.with_name(f".{folder.name}{PREVIOUS}")
    restore_folders(folder.parent)
    require_closed(folder)
    delete(previous)
    try:
        if folder.exists():
            _once_closed(partial(folder.rename, previous), folder)
        _once_closed(partial(ready.rename, folder), folder)
    finally:
        restore_folders(folder.parent)
    _discard(previous)


def restore_folders(parent: Path) -> None:
    for previous in parent.glob(f".*{PREVIOUS}"):
        if not (folder := parent / previous.name[1:].removesuffix(PREVIOUS)).exists():
            previous.rename(folder)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Give an empty folder to fill, which takes this one's place at the end."""
    _discard(*drafts_of(folder))
    # tempfile's folders would stay closed to colleagues on Windows.
    draft = draft_of(folder)
    draft.mkdir(parents=True)
    try:
        yield draft
        swap_in(draft, folder)
    finally:
        _discard(draft)


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Give a folder to fill, whose entries move into this new or empty one at the end.

    The folder itself is not replaced, because it may be the current one or have its own
    permissions.
    """
    moving, existed = folder / f".moving{DRAFT}", folder.exists()
    _discard(*_listed(moving), *folder.glob(f".*{DRAFT}"))
    if folder.is_file() or visible(folder):
        raise ManyarmsError(f"{folder} is already in use. Give a new or empty folder.")
    draft = draft_of(folder / "new")
    draft.mkdir(parents=True)
    try:
        yield draft
        entries = visible(draft)
        replace_file(moving, "\n".join(entry.name for entry in entries).encode(), durable=False)
        for entry in entries:
            _once_closed(partial(entry.rename, folder / entry.name), entry)
        delete(draft, moving)
    except BaseException:
        _discard(*_listed(moving), draft, moving)
        with suppress(OSError):
            if not existed:
                folder.rmdir()
        raise


def _listed(moving: Path) -> Iterable[Path]:
    names = moving.read_text(encoding="utf-8").splitlines() if moving.is_file() else ()
    return [entry for entry in visible(moving.parent) if entry.name in names]
