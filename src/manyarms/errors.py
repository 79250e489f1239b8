"""The errors that users are meant to see."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class ManyarmsError(Exception):
    """A problem that the user can fix. The message names the cause and the fix."""


class FileInUse(ManyarmsError, OSError):
    def __init__(self, path: object) -> None:
        self.cause = f"{path} is open in another program, such as Excel, or you may not use it"
        super().__init__(f"{self.cause}. Close it, and try again.")


def _as_ours(error: ManyarmsError | OSError) -> ManyarmsError | OSError:
    denied = isinstance(error, PermissionError) and error.filename
    return FileInUse(denied) if denied else error


def cause_of(error: ManyarmsError | OSError) -> str:
    error = _as_ours(error)
    return getattr(error, "cause", None) or getattr(error, "strerror", None) or str(error)


def explained(error: ManyarmsError | OSError) -> str:
    """The cause and the fix, for the system's errors as for ours."""
    if isinstance(error := _as_ours(error), ManyarmsError):
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space, and try again."
    return f"{error}. Check the path, its permissions and the free disk space."


def unknown(kind: str, value: object, choices: Iterable[object]) -> ManyarmsError:
    """Build the error for a value that is not one of the choices, suggesting the nearest."""
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(value), names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listed = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    remedy = f"Choose from: {listed}." if names else "There are none to choose from."
    return ManyarmsError(f"Unknown {kind} '{value}'.{hint} {remedy}")
