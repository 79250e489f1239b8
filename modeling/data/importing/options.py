"""What the user states about their files, where the files do not."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from manyarms.errors import unknown

Columns = Mapping[str, str | Sequence[str]]
"""The user's own column names, by role."""
ArmLabels = int | Sequence[str | int] | None
"""How many arms there are, or their labels from best to worst."""
Codes = str | float | Sequence[str | float]
NONE = "none"
"""As a column's name: the table has no such column. As a code: no value is one."""
IDS = {"same": "", "per-condition": "condition", "per-session": "session", "per-file": "file"}
DECIMALS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class Options:
    columns: Columns = field(default_factory=dict)
    arms: ArmLabels = None
    missing: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    ids: str | None = None
    names: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        for name, value, choices in (("ids", self.ids, IDS), ("decimal", self.decimal, DECIMALS)):
            if value is not None and value not in choices:
                raise unknown(f"--{name}", value, choices)


def texts(given: Codes | None) -> tuple[str, ...]:
    """One value or several, as typed."""
    values = () if given is None else [given] if isinstance(given, str | int | float) else given
    return tuple(str(value).strip() for value in values)


def quoted(value: object) -> str:
    """As it must be typed in a shell, on any system."""
    return str(value) if re.fullmatch(r"[\w.,+-]+", str(value)) else f'"{value}"'
