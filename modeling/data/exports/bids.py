"""The Brain Imaging Data Structure's layout for behavioural experiments."""

import re
from collections.abc import Mapping
from importlib.metadata import version

import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.data.exports import codebook, events
from manyarms.modeling.data.exports.formats import Files, json_text
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.table_files import map_cells, table_text

BIDS_VERSION = "1.10.0"
_RENAMED = {"rt": "response_time"}


def _subjects(codes: pd.Index) -> pd.Series:
    """Labels hold only letters and digits. If that would merge two people, all are numbered."""
    labels = [re.sub(r"[^A-Za-z0-9]", "", code) for code in codes]
    if len({label.lower() for label in labels if 0 < len(label) <= 40}) < len(labels):
        labels = [f"{n:0{len(str(len(codes)))}}" for n in range(1, len(codes) + 1)]
    return pd.Series([f"sub-{label}" for label in labels], codes)


def _tsv(table: pd.DataFrame) -> str:
    """A TSV cell has no room for a tab or a line break."""
    texts = {
        name: map_cells(column, lambda cell: " ".join(str(cell).split()))
        for name, column in table.items()
        if column.dtype.kind not in "iuf"
    }
    return table_text(table.assign(**texts).rename(columns=_RENAMED), separator="\t", missing="n/a")


def _sidecar(
    data: Dataset, table: pd.DataFrame, own: Mapping[str, tuple[str, str]] | None = None
) -> dict[str, dict[str, object]]:
    meanings = codebook.meanings(data, list(table.columns))
    meanings |= {name: codebook.Meaning(*own[name]) for name in meanings if own and name in own}
    return {
        _RENAMED.get(name, name): {"Description": meaning.description}
        | ({"Units": meaning.units} if meaning.units else {})
        for name, meaning in meanings.items()
    }


def _events_sidecar(data: Dataset, table: pd.DataFrame) -> dict[str, object]:
    sidecar = _sidecar(data, table, events.MEANINGS)
    happened = set(table["trial_type"])
    sidecar["trial_type"]["Levels"] = {
        e: text for e, text in events.EVENTS.items() if e in happened
    }
    return dict(sidecar)


def _by_session(rows: pd.DataFrame, subjects: pd.Series, name: str, visits: bool) -> Files:
    """A file for each of a participant's sessions, in a folder of its own if there are `visits`."""
    files = {}
    sessions = rows["session"] if visits else pd.Series(1, rows.index)
    dropped = ["participant", "session"] if name.endswith("events") else ["participant"]
    # Written once and then cut up, since each table costs milliseconds however short it is.
    header, *lines, _ = _tsv(rows.drop(columns=dropped)).rsplit("\n", len(rows) + 1)
    by_row = pd.Series(lines, rows.index, dtype=object)
    for (code, session), own in by_row.groupby([rows["participant"], sessions]):
        place = [subjects[code], *[f"ses-{session:g}"] * visits]
        files[f"{'/'.join(place)}/beh/{'_'.join(place)}_{name}.tsv"] = "\n".join([header, *own, ""])
    return files


def bids_files(data: Dataset) -> Files:
    tables = codebook.task_tables(data)
    people = codebook.people_table(data)
    people = people[
        people.index.isin(
            {code for rows in tables.values() for code in rows["participant"].unique()}
        )
    ]
    subjects = _subjects(people.index)
    # BIDS prescribes the values of these columns, and a study's own answers need not fit them.
    prescribed = ["sex", "handedness", "species", "strain", "strain_rrid", "HED"]
    prescribed += ["age"] if "age" in people and people["age"].dtype.kind not in "iuf" else []
    people = people.rename(columns={name: f"own_{name}" for name in prescribed}).reset_index()
    description = {
        "Name": codebook.title(data),
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "manyarms", "Version": version("manyarms")}],
    }
    files = {
        "dataset_description.json": json_text(description),
        "README": f"{codebook.title(data)}\n\n{codebook.summary(data)}\nThe JSON files "
        "describe each column.\n",
        "participants.json": json_text(_sidecar(data, people)),
    }
    people.insert(0, "participant_id", subjects.to_numpy())
    files["participants.tsv"] = _tsv(people)
    visits = bool(data.protocol and data.protocol.sessions > 1) or any(
        (rows["session"] > 1).any() for rows in data.rounds.values()
    )
    for task, rows in tables.items():
        columns = rows.drop(columns="participant")
        procedure = analysis_of(task).procedure() if task in data.rounds else "The lab's own task."
        about = {"TaskName": task, "TaskDescription": procedure}
        label = f"task-{task.replace('_', '')}"  # a label has only letters and digits
        files[f"{label}_beh.json"] = json_text(about | _sidecar(data, columns))
        files |= _by_session(rows, subjects, f"{label}_beh", visits)
        if task in data.rounds:
            timed = events.events_of(data, task)
            sidecar = _events_sidecar(data, timed.drop(columns=["participant", "session"]))
            files[f"{label}_events.json"] = json_text(about | sidecar)
            files |= _by_session(timed, subjects, f"{label}_events", visits)
    return files
