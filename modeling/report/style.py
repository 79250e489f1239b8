"""The look that all figures share."""

from collections.abc import Sequence
from io import BytesIO
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from manyarms.modeling.data.dataset import EVERYONE
from manyarms.modeling.diagnostics.statistics import margin

# Okabe and Ito's palette, which colour-blind readers can tell apart. Markers differ too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
MARKERS = "os^DvPX*"
INK, GREY = "#22272e", "#8a929c"
WIDTH = 7.2  # inches: a journal's two columns
_PANEL_LETTERS = 24  # as many as fit in the title of a panel a third as wide
SETTINGS: dict[Any, Any] = {
    "font.family": "DejaVu Sans",
    "font.size": 8,
    "text.parse_math": False,  # a $ in a user's label stays a $
    "text.usetex": False,
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
}


class NotebookFigure(Figure):
    """Shows itself in a notebook even though pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def blank(height: float) -> Figure:
    return NotebookFigure(figsize=(WIDTH, height), layout="constrained")


def panels(count: int, height: float, columns: int = 3, **shared: Any) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows of this height."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = blank(height * rows)
    axes = figure.subplots(rows, columns, squeeze=False, **shared).ravel().tolist()
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def bands(heights: list[float]) -> tuple[Figure, list[SubFigure]]:
    """A figure of rows that each have their own panels."""
    figure = blank(sum(heights))
    rows = figure.add_gridspec(len(heights), 1, height_ratios=heights)
    return figure, [figure.add_subfigure(rows[row]) for row in range(len(heights))]


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def marked(place: int) -> dict[str, Any]:
    return {"color": colour(place), "marker": MARKERS[place % len(MARKERS)]}


def percent(axes: Axes, label: str, *, whole: bool = True) -> None:
    axes.set_ylabel(label)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if whole:
        axes.set_ylim(-0.02, 1.02)


def titled(axes: Axes, name: str) -> None:
    """Title a narrow panel with a user's code or label, which may be long."""
    axes.set_title(fill(name, _PANEL_LETTERS))


def counted(axes: Axes, label: str) -> None:
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def legend_below(figure: Figure, *sources: Axes) -> None:
    """One legend for the whole figure, where it can hide no data."""
    entries = {
        label: handle
        for axes in sources
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = min(len(entries), max(1, 110 // (8 + max(map(len, entries)))))
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def everyone(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["group"] == EVERYONE]


def band(axes: Axes, x: Any, curve: pd.DataFrame, **look: Any) -> None:
    """A curve's `mean`, shaded from its `low` to its `high`."""
    (line,) = axes.plot(x, curve["mean"], **look)
    axes.fill_between(x, curve["low"], curve["high"], color=line.get_color(), alpha=0.2, lw=0)


def swarm(
    axes: Axes,
    wide: pd.DataFrame,
    start: float = 0,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> None:
    """Person × level as dots, a person's joined, beside each level's mean and 95% interval."""
    values = wide.to_numpy(float)
    x = start + np.arange(wide.shape[1]) + np.random.default_rng(0).uniform(-0.2, 0, (len(wide), 1))
    faint = min(1, 8 / max(len(wide), 1) ** 0.5)
    paths = np.stack([x, values], axis=-1)
    axes.add_collection(LineCollection(list(paths), colors=GREY, lw=0.4, alpha=0.45 * faint))
    for place, (_, sample) in enumerate(wide.items()):
        look: dict[str, Any] = {"color": colour(place), "alpha": 0.6 * faint, "mew": 0, "ms": 5}
        axes.plot(x[:, place], values[:, place], ".", **look)
        mean, half = sample.mean(), margin(sample.sem(), sample.count() - 1)
        reach = np.abs(np.clip([[mean - half], [mean + half]], *limits) - mean)
        axes.errorbar(start + place + 0.18, mean, reach, fmt="o", color=INK, ms=3.5)


def levels(axes: Axes, labels: Sequence[str], name: str) -> None:
    """Label the places of a `swarm`."""
    axes.set_xticks(range(len(labels)), [fill(label, _PANEL_LETTERS) for label in labels])
    if len(labels) * max(map(len, labels)) > _PANEL_LETTERS:
        axes.tick_params("x", labelrotation=90)
    axes.set(xlim=(-0.6, len(labels) - 0.4), xlabel=name)
