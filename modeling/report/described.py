"""A described study, as the report's sections read it."""

from dataclasses import dataclass

import pandas as pd

from manyarms.modeling.data.dataset import EVERYONE, Dataset
from manyarms.modeling.diagnostics.study import groups_across
from manyarms.modeling.report.content import Table


@dataclass(frozen=True)
class Described:
    data: Dataset
    tables: dict[str, pd.DataFrame]
    exclusion: bool
    discount: float

    @property
    def overall(self) -> pd.Series:
        """Everyone's headline values, by measure."""
        summary = self.tables["describe"]
        return summary[summary["group"] == EVERYONE].set_index("measure")["value"]

    def reason(self, measure: str) -> str:
        """Why everyone's value of the measure is null."""
        summary = self.tables["describe"]
        return summary.loc[summary["measure"] == measure, "reason"].iloc[0]

    def measures(self, name: str, caption: str, first: str, last: str) -> Table:
        """`describe`'s measures from `first` to `last`, with a column for each group."""
        summary = self.tables["describe"]
        wanted = self.overall.loc[first:last].index  # type: ignore[misc]
        wide = groups_across(summary[summary["measure"].isin(wanted)]).droplevel("measure")
        return Table(
            name, caption, wide.reset_index(allow_duplicates=True), mixed=True, crossed=True
        )

    def table(self, name: str, caption: str, *, folded: bool = False) -> Table:
        """One of `describe`'s tables, without the columns that are empty in this study."""
        frame = self.tables[name]
        blank = [column for column in frame if (frame[column].isna() | (frame[column] == "")).all()]
        grouping = ["group"] if "group" in frame and not self.data.groups else []
        return Table(name, caption, frame.drop(columns=[*blank, *grouping]), folded)
