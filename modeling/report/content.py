"""What a report is made of, whatever it is then written as."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Text:
    """A paragraph of the report.

    Attributes:
        text: Plain text, which is never read as HTML.

    >>> manyarms.Text("A leap is a round in which the worse arm overtakes the better.")
    """

    text: str
    kind: str = "paragraph"
    """Or `heading`, `caution` or `reference`."""


@dataclass(frozen=True)
class Plot:
    """A figure of the report, which is also saved as PNG and PDF.

    Attributes:
        name: Of its files.
        caption: Shown under it.
        figure: A Matplotlib figure.

    >>> manyarms.Plot("leapfrog_recovery", "Hits after a leap.", figure)
    """

    name: str
    caption: str
    figure: Figure
    kind: ClassVar[str] = "plot"


@dataclass(frozen=True)
class Table:
    """A table of the report, which is also saved as CSV and LaTeX.

    Attributes:
        name: Of its files.
        caption: Shown above it.
        frame: Its columns; the index is not shown.

    >>> manyarms.Table("leapfrog_recovery", "Hits after a leap.", frame)
    """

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
