"""The audit: a summary, then what was read, what was set aside, and what deserves a second look."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

READ, SET_ASIDE, CHECK = "read", "set aside", "check"
SUMMARY = "summary"
_DETAIL = re.compile(r"(.*?)(?: \(([^()]*)\))?\.?", re.DOTALL)


class Finding(NamedTuple):
    level: str
    topic: str
    message: str
    """What is particular to one participant goes last, in brackets, so that the rest is shared."""
    participant: str = ""
    source: str = ""


def some(values: Iterable[object], most: int = 6, between: str = ", ") -> str:
    shown = list(map(str, values))
    more = f"{between.strip(', ')} and {len(shown) - most:,} more" * (len(shown) > most)
    return between.join(shown[:most]) + more


def parts_of(message: str) -> tuple[str, str]:
    """What a message says of everyone, and its detail."""
    found = _DETAIL.fullmatch(message)
    assert found
    return found[1], found[2] or ""


def _joined(alike: list[Finding]) -> Finding:
    # The audit travels with the study and its report, so it keeps no folder of this computer.
    sources = some(dict.fromkeys(PurePath(each.source).name for each in alike if each.source), 3)
    codes = dict.fromkeys(each.participant for each in alike)
    if len({(each.participant, each.message) for each in alike}) == 1:
        return alike[0]._replace(source=sources)
    people: dict[str, dict[str, None]] = {}
    for each in alike:
        people.setdefault(parts_of(each.message)[1], {})[each.participant] = None
    details = [": ".join(filter(None, (some(who), detail))) for detail, who in people.items()]
    count = f"{len(codes):,} participants: " * (len(codes) > 1)
    message = f"{parts_of(alike[0].message)[0]} ({count}{some(details, 3, '; ')})."
    return Finding(alike[0].level, alike[0].topic, message, ", ".join(codes), sources)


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
            where = f"line{'s' * (len(found) > 1)} {some(sorted(found), 3)}"
            self.add(level, topic, f"{message} ({where}).", code, source)

    def table(self) -> pd.DataFrame:
        """A finding about many participants or files is one row."""
        alike: dict[tuple[str, str, str], list[Finding]] = {}
        for finding in self:
            shared = parts_of(finding.message)[0] if finding.participant else finding.message
            alike.setdefault((finding.level, finding.topic, shared), []).append(finding)
        ordered = sorted(
            map(_joined, alike.values()),
            key=lambda row: ([READ, SET_ASIDE, CHECK].index(row.level), row.topic != SUMMARY),
        )
        table = pd.DataFrame(ordered, columns=Finding._fields, dtype=str)
        return table[["level", "topic", "participant", "source", "message"]]
