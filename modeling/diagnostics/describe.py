"""Model-free description of a study: `describe` and `tables`."""

from pathlib import Path

import pandas as pd

from manyarms.modeling.data.dataset import Dataset, Source
from manyarms.modeling.data.loading import load
from manyarms.modeling.diagnostics.study import describe_study, save_tables
from manyarms.tasks.gittins import DISCOUNT


def tables(
    source: Source, *, exclusion: bool = True, discount: float = DISCOUNT
) -> dict[str, pd.DataFrame]:
    """Every model-free table by name: by round, by participant, benchmarks, fits and tests.

    Given a study folder, it also writes each table to `results/NAME.csv`.

    Args:
        source: A study folder, a long table of choices, or a `Dataset`.
        exclusion: False keeps those who fail a task's test against chance.
        discount: The Gittins index's discount a round, between 0 and 1.

    >>> manyarms.tables("my-study")["describe"]
    """
    data = load(source)
    described = describe_study(data, exclusion=exclusion, discount=discount)
    # A Dataset may be a subset of its folder, and must not replace the whole study's tables.
    if not isinstance(source, Dataset) and data.folder:
        save_tables(described, Path(data.folder) / "results")
    return described


def describe(source: Source, *, exclusion: bool = True, discount: float = DISCOUNT) -> pd.DataFrame:
    """The headline measures, a row for each `group` (`all` or a condition) and `measure`.

    A `value` that the data cannot give is NaN. Given a study folder, it also writes every table
    of `tables` to `results/`.

    Args:
        source: A study folder, a long table of choices, or a `Dataset`.
        exclusion: False keeps those who fail a task's test against chance.
        discount: The Gittins index's discount a round, between 0 and 1.

    >>> manyarms.describe("my-study").query("group == 'all'")
    """
    return tables(source, exclusion=exclusion, discount=discount)["describe"]
