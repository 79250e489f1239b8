"""A file open in Excel, a full disk, Ctrl-C and a kill, each at a chosen moment."""

import errno
import os
import sys
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch

from manyarms import ManyarmsError

CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
_watcher = [None]


def _audit(event, arguments):
    if _watcher[0] and event in (*CHANGES, "open") and not isinstance(arguments[0], int):
        writing = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writing:
            paths = arguments[: 2 if event == "os.rename" else 1]
            _watcher[0](event, [Path(os.fsdecode(path)).absolute() for path in paths])


sys.addaudithook(_audit)


@contextmanager
def watching(watcher):
    """Call `watcher(event, paths)` before each change to the disk. It may raise."""
    _watcher[0] = watcher
    try:
        yield
    finally:
        _watcher[0] = None


@contextmanager
def held_open(path):
    """On Windows the file is really open. Elsewhere its refusals are imitated."""

    def refuse(event, paths):
        folder_moves = event == "os.rename" and paths[0] in path.parents
        if path in paths or folder_moves:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))

    with path.open("rb") if os.name == "nt" else watching(refuse):
        yield


class Killed(BaseException):
    """From here on nothing reaches the disk, as if the program had ended."""


@contextmanager
def mishap(kind, moment, folder):
    """Strike at the `moment`th change under `folder`. Yields a list, empty if that never came."""
    changes, struck = count(), []

    def strike(event, paths):
        if not paths[0].is_relative_to(folder) or any(".lock" in part for part in paths[0].parts):
            return
        if (
            kind == "full disk"
            and event not in ("open", "os.mkdir")
            or event == "os.mkdir"
            and paths[0].exists()
        ):
            return
        if struck and kind != "Ctrl-C" or next(changes) == moment:
            struck.append(paths[0])
            raise {
                "Ctrl-C": KeyboardInterrupt(),
                "kill": Killed(),
                "full disk": OSError(errno.ENOSPC, "No space left on device"),
            }[kind]

    with ExitStack() as stack:
        stack.enter_context(patch("os.fsync", lambda file: None))
        stack.enter_context(watching(strike))
        try:
            yield struck
        except (KeyboardInterrupt, Killed, OSError, ManyarmsError):
            if not struck:
                raise
