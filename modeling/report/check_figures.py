"""Figures of a fit's predictive checks of learning and of response times."""

import pandas as pd
from matplotlib.figure import Figure

from manyarms.modeling.report import style
from manyarms.modeling.report.style import INK, colour, counted, panels, percent

_MEASURES = {
    "hit_rate": "Choices of the best arm",
    "reward": "Mean reward",
    "switch_rate": "Choices that switched",
}


def learning(table: pd.DataFrame) -> Figure:
    parts = table.rename(columns={"predicted": "mean"}).groupby("measure", sort=False)
    figure, axes = panels(len(parts), 2.4)
    for panel, (measure, rows) in zip(axes, parts, strict=True):
        middles = (rows["first_round"] + rows["last_round"]) / 2
        style.band(panel, middles, rows, color=colour(0), label="Model")
        panel.plot(middles, rows["observed"], "o", color=INK, ms=2.5, label="Observed")
        counted(panel, "Round")
        panel.set_ylabel(label := _MEASURES[str(measure)])
        if measure != "reward":
            percent(panel, label, whole=False)
    style.legend_below(figure, axes[0])
    return figure


def response_times(table: pd.DataFrame) -> Figure:
    times = table.dropna(subset="quantile").rename(columns={"predicted": "mean"})
    parts = times.groupby("responses", sort=False)
    figure, axes = panels(len(parts), 2.4, sharey=True)
    for panel, (responses, rows) in zip(axes, parts, strict=True):
        style.band(panel, rows["quantile"], rows, color=colour(0), label="Model")
        panel.plot(rows["quantile"], rows["observed"], "o", color=INK, ms=3, label="Observed")
        panel.set(title=str(responses).capitalize(), xlabel="Quantile", xticks=rows["quantile"])
    axes[0].set(ylabel="Response time (s)", ylim=(0, None))
    style.legend_below(figure, axes[0])
    return figure
