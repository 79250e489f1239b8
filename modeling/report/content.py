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
        kind: "paragraph", "heading", "caution" or "reference".

    >>> manyarms.Text("A leap is a round in which the worse arm overtakes the better.")
    """

    text: str
    kind: str = "paragraph"


@dataclass(frozen=True)
class Plot:
    """A figure of the report, which is also saved as PNG and PDF.

    Attributes:
        name: The name of its files, without a suffix.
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
        name: The name of its files, without a suffix.
        caption: Shown above it.
        frame: Its cells. The index is not shown.
        folded: Show it only when the reader opens it.
        mixed: The rows are different measures, so round each row on its own.
        crossed: The columns after the first are named by the data, such as conditions or models,
            so show their names as they are.

    >>> manyarms.Table("leapfrog_recovery", "Hits after a leap.", frame)
    """

    name: str
    caption: str
    frame: pd.DataFrame
    folded: bool = False
    mixed: bool = False
    crossed: bool = False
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
    """Paragraphs that it adds to the methods."""
