"""From a study's tables to the arrays that a model is fitted to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import EVERYONE, Dataset, in_label_order
from manyarms.modeling.models.games import INTERCEPT, Games
from manyarms.modeling.tasks.registry import analysis_of

CONDITION = "condition"
MAX_TRAITS = 40


class Prepared(NamedTuple):
    games: Games
    levels: tuple[int, ...]
    """Of the task's design, if its models have any."""
    left_out: dict[str, str]
    """Each participant who is not in the games, and why."""


def tasks_of(data: Dataset) -> list[str]:
    if not (tasks := data.tasks):
        raise ManyarmsError(
            f"{data.folder or 'This study'} has no choices yet. Collect some with `manyarms run`, "
            "bring them in with `manyarms import`, or try `manyarms simulate`."
        )
    return tasks


def prepare(
    data: Dataset, task: str, traits: Sequence[str] | None = None, group: str = EVERYONE
) -> Prepared:
    """`traits` defaults to the study's own and its conditions. A missed round counts for nothing.

    Traits are centred on the whole study, so that the intercepts of its groups can be compared.
    """
    if task not in tasks_of(data):
        raise ManyarmsError(f"This study has no {task} choices. Choose a model of its own task.")
    choices, levels = analysis_of(task).choices(data)
    playing = set(choices["participant"].unique())
    left_out = {code: "no choices" for code in data.participants.index if code not in playing}
    columns = _trait_columns(data, traits)
    for code, missing in columns.isna().iterrows():
        if missing.any() and code in playing:
            left_out[str(code)] = "lacks " + ", ".join(columns.columns[missing])
    choices = choices[~choices["participant"].isin(left_out)]
    if choices.empty:
        raise ManyarmsError("Nobody has both choices and all the traits. Use fewer traits.")

    row = choices.groupby(["participant", "label"], sort=True).ngroup().to_numpy()
    order = np.argsort(row, kind="stable")
    lengths = np.bincount(row)
    first = np.cumsum(lengths) - lengths
    index = order[first[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)]
    rows = choices.iloc[index[:, 0]]
    person, people = pd.factorize(rows["participant"])

    by_row = columns.loc[rows["participant"]].reset_index(drop=True)
    if group == EVERYONE and (traits is None or CONDITION in traits):
        by_row[CONDITION] = rows[CONDITION].to_numpy()
    between, within = _design(by_row, person)
    seen = choices.columns.drop(["participant", "label", CONDITION, "round"])
    games = Games(
        people=list(people),
        person=person,
        labels=rows["label"].to_numpy(),
        conditions=rows[CONDITION].to_numpy(str),
        lengths=lengths,
        seen={name: choices[name].to_numpy(float)[index] for name in seen},
        rounds=choices["round"].to_numpy()[index],
        traits=[INTERCEPT, *between.columns, *within.columns],
        between=np.column_stack([np.ones(len(people)), (between - between.mean()).to_numpy(float)]),
        within=(within - within.mean()).to_numpy(float),
        centres=np.append(between.mean(), within.mean()),
    )
    if group != EVERYONE:
        if group not in games.conditions:
            raise unknown("group", group, [EVERYONE, *filter(None, np.unique(games.conditions))])
        games = games.only(games.conditions == group)
    return Prepared(games, levels, left_out)


def _trait_columns(data: Dataset, traits: Sequence[str] | None) -> pd.DataFrame:
    people = data.participants
    if traits is None:
        # An instrument that nobody has reached yet should not leave everybody out.
        traits = [name for name in data.traits if name in people and people[name].notna().any()]
    names = [name for name in dict.fromkeys(traits) if name != CONDITION]
    for name in names:
        if name not in people:
            raise unknown("trait", name, dict.fromkeys([*people.columns, CONDITION]))
    return people[names].replace([np.inf, -np.inf, ""], np.nan)


def _design(by_row: pd.DataFrame, person: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Columns for what varies between people, by person, and within them, by row."""
    columns = {}
    for name, values in by_row.items():
        if pd.api.types.is_numeric_dtype(values):
            columns[name] = values.astype(float)
        else:
            text = values.astype(str)
            levels = in_label_order(text.unique())
            columns |= {f"{name}={level}": 1.0 * (text == level) for level in levels[1:]}
    design = pd.DataFrame(columns, index=by_row.index)
    design = design.loc[:, design.nunique() > 1]
    if design.shape[1] > MAX_TRAITS:
        raise ManyarmsError(
            f"The traits make {design.shape[1]} columns, counting each category; the limit is "
            f"{MAX_TRAITS}. Use fewer, and check that numbers have not been read as text."
        )
    varies = (design.groupby(person).nunique() > 1).any()
    return design.loc[:, ~varies].groupby(person).first(), design.loc[:, varies]
