"""The benchmark's figures, and how they are printed."""

from collections.abc import Iterator
from typing import NamedTuple


class Row(NamedTuple):
    name: str
    result: str
    target: str = ""
    met: bool = False

    def __str__(self) -> str:
        verdict = f"  [{self.target}: {'met' if self.met else 'NOT MET'}]" if self.target else ""
        return f"  {self.name:56} {self.result}{verdict}"


Rows = Iterator[Row]
"""Figures that stand or fall together. They are measured only as they are asked for."""
