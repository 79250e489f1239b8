"""The audit: what was read, what was set aside, and what deserves a second look."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

READ, SET_ASIDE, CHECK = "read", "set aside", "check"


class Finding(NamedTuple):
    level: str
    topic: str
    message: str
    participant: str = ""
    source: str = ""


def some(values: Iterable[object], most: int = 6) -> str:
    shown = list(map(str, values))
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" * (len(shown) > most))


class Findings(list[Finding]):
    def add(
        self, level: str, topic: str, message: str, participant: str = "", source: str = ""
    ) -> None:
        self.append(Finding(level, topic, message, participant, source))

    def add_rows(self, level: str, topic: str, rows: pd.DataFrame, message: str) -> None:
        """One finding for each participant among the rows, with the lines that it concerns."""
        lines: dict[tuple[str, str], dict[int, None]] = {}
        for code, source, line in rows[["participant", "source", "line"]].to_numpy().tolist():
            lines.setdefault((code, source), {})[line] = None
        for (code, source), found in lines.items():
            where = f"line{'s' * (len(found) > 1)} {some(sorted(found))}"
            self.add(level, topic, f"{message} ({where}).", code, source)

    def table(self) -> pd.DataFrame:
        ordered = sorted(self, key=lambda finding: [READ, SET_ASIDE, CHECK].index(finding.level))
        table = pd.DataFrame(ordered, columns=Finding._fields, dtype=str)
        return table[["level", "topic", "participant", "source", "message"]]
