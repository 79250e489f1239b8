"""What a report is made of, whatever it is then written as."""

from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Text:
    text: str
    kind: str = "paragraph"
    """Or `heading`, `caution` or `reference`."""


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    figure: Figure
    kind: ClassVar[str] = "plot"


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    frame: pd.DataFrame
    folded: bool = False
    """Shown on request, because few readers need it."""
    mixed: bool = False
    """Its rows are different measures, so each row is rounded on its own."""
    crossed: bool = False
    """Its columns after the first are named by the data, such as conditions or models."""
    kind: ClassVar[str] = "table"


@dataclass(frozen=True)
class Strip:
    """One game's choices in miniature."""

    label: str
    note: str
    rounds: int
    arms: int
    paths: list[tuple[str, str]]
    """Each arm's colour, and its SVG path."""


@dataclass(frozen=True)
class Strips:
    caption: str
    strips: list[Strip]
    kind: ClassVar[str] = "strips"


Block = Text | Plot | Table | Strips


@dataclass
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    """Plain sentences for the top of the report."""
    methods: list[str] = field(default_factory=list)
    """Sentences that it adds to the methods."""
