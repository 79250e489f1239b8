"""The shape of a description: headline measures and tables, for everyone and by condition."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from manyarms.modeling.data.dataset import EVERYONE


@dataclass(frozen=True)
class Measure:
    """One headline number of `describe`.

    Attributes:
        measure: Its name. For a task of your own, `describe` puts `TASK_` in front.
        value: NaN if the data cannot give it.
        meaning: A few words that are printed beside it.
        group: `all` or a condition's label. `describe` fills it in.
        reason: Why there is no value, as a sentence. It is shown only if `value` is NaN.

    >>> manyarms.Measure("win_stay", 0.8, "Stays after a win")
    """

    measure: str
    value: float
    meaning: str
    group: str = EVERYONE
    reason: str = ""


@dataclass(frozen=True)
class Description:
    measures: list[Measure]
    tables: dict[str, pd.DataFrame]

    def __or__(self, other: "Description") -> "Description":
        return Description(self.measures + other.measures, self.tables | other.tables)


def by_group(
    groups: list[str], describe: Callable[..., Description], *inputs: pd.DataFrame
) -> Description:
    """Describe the inputs whole, then each condition's rows, and stack the results by `group`."""
    described = {EVERYONE: describe(*inputs)}
    for label in groups:
        parts = [table[table["condition"] == label] for table in inputs]
        if len(parts[0]):
            described[label] = describe(*parts)
    measures = [
        replace(measure, group=label)
        for label, each in described.items()
        for measure in each.measures
    ]
    tables = {}
    for name, whole in described[EVERYONE].tables.items():
        parts = [each.tables[name].assign(group=label) for label, each in described.items()]
        filled = [part for part in parts if len(part)] or parts[:1]
        tables[name] = pd.concat(filled, ignore_index=True)[["group", *whole.columns]]
    return Description(measures, tables)
