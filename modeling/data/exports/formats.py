"""The tidy table, Psych-DS and hBayesDM. Each format gives its files' text, by relative path."""

import json

import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.data.exports import codebook
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.table_files import table_text

Files = dict[str, str]
_FOR_EXCEL = "\ufeff"


def json_text(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def tidy_files(data: Dataset) -> Files:
    tasks = [rows.assign(task=task) for task, rows in codebook.task_tables(data).items()]
    people = codebook.people_table(data).drop(columns="condition", errors="ignore")
    table = pd.concat(tasks, ignore_index=True).join(people, on="participant")
    table.insert(1, "task", table.pop("task"))
    return {
        "trials.csv": _FOR_EXCEL + table_text(table),
        "codebook.csv": _FOR_EXCEL + table_text(codebook.codebook(data, table)),
    }


def psych_ds_files(data: Dataset) -> Files:
    tables = {
        f"task-{task.replace('_', '')}": rows for task, rows in codebook.task_tables(data).items()
    }
    tables["description-participants"] = codebook.people_table(data).reset_index()
    names = list(dict.fromkeys(name for table in tables.values() for name in table))
    variables = [
        {"@type": "PropertyValue", "name": name, "description": meaning.description}
        | ({"unitText": meaning.units} if meaning.units else {})
        for name, meaning in codebook.meanings(data, names).items()
    ]
    description = {
        "@context": "https://schema.org/",
        "@type": "Dataset",
        "name": codebook.title(data),
        "description": codebook.summary(data),
        "variableMeasured": variables,
    }
    files = {f"data/{name}_data.csv": table_text(table) for name, table in tables.items()}
    return files | {"dataset_description.json": json_text(description)}


def _hbayesdm_table(rows: pd.DataFrame, choices: pd.Series, kept: list[str]) -> str:
    columns = {
        "subjID": rows["participant"],
        "choice": choices,
        "gain": rows["reward"].clip(lower=0),
        "loss": rows["reward"].clip(upper=0),
        "outcome": rows["reward"],
    }
    kept = [*kept, "simulated"] if rows["simulated"].any() else kept
    table = pd.DataFrame(columns).join(rows[kept])
    return table_text(table[choices.notna()], separator="\t", missing="NA")


def hbayesdm_files(data: Dataset) -> Files:
    tables, labels = codebook.task_tables(data), ["condition"] if data.groups else []
    return {
        f"{name}.txt": _hbayesdm_table(rows, rows["choice"], [*labels, *kept])
        for task in data.tasks
        for name, rows, kept in analysis_of(task).hbayesdm_tables(tables[task])
    }
