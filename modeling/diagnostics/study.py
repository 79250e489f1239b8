"""Describe whichever tasks and scales a study holds."""

from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Dataset
from manyarms.modeling.data.loading import scale_items
from manyarms.modeling.diagnostics.description import Description, Measure, by_group
from manyarms.modeling.diagnostics.statistics import cronbach_alpha
from manyarms.modeling.results import replace_outputs
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.table_files import table_bytes


def _headcount(data: Dataset) -> Description:
    played = {
        task: data.rounds[task][["participant", "condition"]].drop_duplicates().assign(task=task)
        for task in data.tasks
    }

    def count(rows: pd.DataFrame) -> Description:
        measures = [Measure("participants", rows["participant"].nunique(), "People who played")]
        if len(played) > 1:
            measures += [
                Measure(f"{task}_participants", people, f"… the {task} task")
                for task, people in rows.groupby("task")["participant"].nunique().items()
            ]
        return Description(measures, {})

    return by_group(data.groups, count, pd.concat(played.values()))


def _scales(data: Dataset) -> Description:
    rows, measures = [], []
    for scale in scale_items(data):
        answers = scale.answers[scale.answers.index.isin(data.participants.index)].dropna()
        scores, alpha = answers.mean(axis=1), cronbach_alpha(answers)
        rows.append(
            {
                "scale": scale.scale,
                "score": scale.score,
                "wording": "example" if scale.example else "own",
                "items": answers.shape[1],
                "participants": len(answers),
                "mean": scores.mean(),
                "sd": scores.std(),
                "alpha": alpha,
            }
        )
        meaning = f"Cronbach's alpha of {scale.score}{' (example items)' if scale.example else ''}"
        measures.append(Measure(f"alpha_{scale.score}", alpha, meaning))
    return Description(measures, {"scales": pd.DataFrame(rows)} if rows else {})


def describe_study(data: Dataset, *, exclusion: bool, discount: float) -> dict[str, pd.DataFrame]:
    if not data.tasks:
        raise ManyarmsError(
            f"{data.folder or 'This dataset'} has no paid rounds yet. Collect some with "
            "`manyarms run`, or try the analysis on `manyarms simulate`."
        )
    with threadpool_limits(1):  # on such narrow matrices, more threads only spin
        described = [
            analysis_of(task).describe(data, exclusion=exclusion, discount=discount)
            for task in data.tasks
        ]
    parts = [_headcount(data), *described, _scales(data)]
    order = {label: place for place, label in enumerate([EVERYONE, *data.groups])}
    measures = sorted((m for part in parts for m in part.measures), key=lambda m: order[m.group])
    tables = {name: table for part in parts for name, table in part.tables.items()}
    return {"describe": _summary(measures)} | tables


def _summary(measures: list[Measure]) -> pd.DataFrame:
    table = pd.DataFrame([vars(measure) for measure in measures]).astype({"value": float})
    reason = table["reason"].where(table["value"].isna(), "")
    meaning = table["meaning"].where(reason == "", table["meaning"] + ". " + reason)
    return table[["group", "measure", "value"]].assign(meaning=meaning, reason=reason)


def groups_across(summary: pd.DataFrame) -> pd.DataFrame:
    """`describe`'s table as people read it: a row a measure, and a column a group."""
    rows = summary.dropna(subset="value").groupby("measure")["meaning"].first()
    values = summary.pivot(index="measure", columns="group", values="value")
    values = values.loc[summary["measure"].unique(), summary["group"].unique()].dropna(how="all")
    return values.set_axis(pd.MultiIndex.from_arrays([values.index, rows[values.index]]))


def save_tables(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    files = {folder / f"{name}.csv": table_bytes(table) for name, table in tables.items()}
    replace_outputs(folder, "describe", files)
