"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class ManyarmsError(Exception):
    """A problem that the user can fix. The message names the cause and the fix."""


def unknown(kind: str, value: object, choices: Iterable[object]) -> ManyarmsError:
    """Build the error for a value that is not one of the choices, suggesting the nearest."""
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(value), names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listed = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    remedy = f"Choose from: {listed}." if names else "There are none to choose from."
    return ManyarmsError(f"Unknown {kind} '{value}'.{hint} {remedy}")
