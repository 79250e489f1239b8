"""A study that was run with manyarms, as a dataset."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from manyarms.disk import visible
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import HORIZON_COLUMNS, empty_table
from manyarms.modeling.data.importing.assembly import (
    LABELLED_BANDIT_COLUMNS,
    AuditedDataset,
    ScaleItems,
    tidy,
)
from manyarms.modeling.data.importing.findings import CHECK, READ, SET_ASIDE, Findings, some
from manyarms.modeling.data.importing.traits import report_missing, typed
from manyarms.modeling.tasks.bandit.sets import matching_sets
from manyarms.modeling.tasks.horizon.reading import is_usable
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.running.records import Record, read_record, session_folders, table_path
from manyarms.sessions.study.fingerprint import require_unchanged
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.materials import miskeyed_items
from manyarms.tables import parse_numbers

_TASKS = {"bandit": LABELLED_BANDIT_COLUMNS, "horizon": HORIZON_COLUMNS}
_MIXTURE = "Simulated and real data cannot be used together."


def records(study: Study) -> Iterator[Record]:
    """One at a time, since a large study's rows would fill the memory as text."""
    erased = study.erased
    for folder in session_folders(study):
        if folder.name not in erased:
            record = read_record(folder)
            marks = {row["simulated"] == "1" for rows in record.tables.values() for row in rows}
            if marks | {record.header.simulated} != {study.simulated}:
                kind = "real" if study.simulated else "simulated"
                raise ManyarmsError(
                    f"{folder} holds {kind} data, unlike its study. {_MIXTURE} Move it out of "
                    f"{study.data}."
                )
            yield record


def _paid_columns(study: Study, record: Record, task: str) -> dict[str, np.ndarray]:
    rows, columns = record.paid(task), {}
    highest = {"arm": study.protocol.arms, "side": 1}
    for name, dtype in _TASKS[task].items():
        cells = [row[name.removeprefix("labelled_")] for row in rows]
        if dtype == "str":
            shared = {record.code: record.code}
            columns[name] = np.array(
                [shared.setdefault(cell, cell) for cell in cells], dtype=object
            )
            continue
        columns[name] = numbers = parse_numbers(cells)
        if name == "rt":
            numbers[numbers < 0] = np.nan
        elif name in highest or dtype == "int64":
            sound = (
                (numbers % 1 == 0)
                & (numbers >= (name != "side"))
                & (numbers <= highest.get(name, np.inf))
            )
            for place in np.flatnonzero(~sound):
                if cells[place] or dtype == "int64":
                    row = rows[place]
                    raise ManyarmsError(
                        f"{table_path(study.data / record.code, record.code, task)}, game "
                        f"{row['game']}, round {row.get('round', row.get('trial'))}: {name} cannot "
                        f"be '{cells[place]}'. Restore the file from a copy."
                    )
    columns["participant"][:] = record.code
    return columns


def _stacked(parts: list[dict[str, np.ndarray]], task: str, within: str) -> pd.DataFrame:
    if not parts:
        return empty_table(_TASKS[task])
    rows = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    return tidy(rows.sort_values(["participant", "game", within]), _TASKS[task])


def _person(study: Study, record: Record, findings: Findings) -> dict[str, object]:
    code, paid = record.code, [row for task in _TASKS for row in record.paid(task)]
    facts = {
        "finished": int(record.finished),
        "missed_deadlines": sum(not row["reward"] for row in paid),
        "timeouts": record.count("step_timeout", "session_timeout", "wrapped_up"),
        "focus_losses": record.count("focus_lost"),
    }
    if not record.finished:
        findings.add(
            CHECK,
            "unfinished",
            f"The session is unfinished. Its {len(paid):,} paid rounds are kept.",
            code,
        )
    for name, topic, message in (
        ("missed_deadlines", "missed deadline", "{} round(s) passed with no choice."),
        ("timeouts", "cut short", "A time limit or the staff cut the session short {} time(s)."),
        ("focus_losses", "focus lost", "The window lost the focus {} time(s)."),
    ):
        if facts[name]:
            findings.add(CHECK, topic, message.format(facts[name]), code)
    if record.owed != record.earnings.total:
        findings.add(
            CHECK,
            "altered",
            f"{code}'s rows add up to {record.earnings.total}, but their earnings screen showed "
            f"{record.owed}. Rows were lost or edited. Restore data/{code} from its cubicle or a "
            "backup.",
            code,
        )
    scores = record.scores(study)
    if scores.get("bomb_dominated"):
        findings.add(
            CHECK,
            "bomb task",
            f"Collected {scores['bomb_boxes']} boxes, which pays nothing for certain.",
            code,
        )
    return {**facts, **scores, "condition": record.header.condition}


def _participants(
    study: Study, people: Mapping[str, dict[str, object]], findings: Findings
) -> pd.DataFrame:
    names = dict.fromkeys(
        ["condition", *(name for row in people.values() for name in row), *study.traits]
    )
    codes = pd.Index(list(people), dtype=str, name="participant")
    table = pd.DataFrame(list(people.values()), codes, list(names)).astype({"condition": str})
    for name in table.columns.drop("condition"):
        if table[name].dtype.kind not in "if":
            answers = table[name].astype(object).where(table[name].notna(), "").map(str)
            table[name] = typed(answers, findings)
    report_missing(table, study.traits, findings)
    return table


def _check_folder(study: Study, fingerprints: Counter[str], findings: Findings) -> None:
    try:
        require_unchanged(study)
    except ManyarmsError as error:
        findings.add(CHECK, "design changed", str(error).removeprefix(f"{study.folder}: "))
    if len(fingerprints) > 1:
        versions = ", ".join(f"{name} ({count} people)" for name, count in fingerprints.items())
        findings.add(
            CHECK,
            "design changed",
            f"Sessions ran under different versions of the design: {versions}.",
        )
    for code in conflicts(study):
        findings.add(
            CHECK,
            "conflict",
            f"{code} was played in two places. The version under data/ is used.",
            code,
        )
    for stray in sorted(set(visible(study.data)) - set(session_folders(study))):
        findings.add(
            SET_ASIDE,
            "stray file",
            f"data/{stray.name} is not a recorded session, and was not read.",
        )
    for step, scale in study.scales.items():
        if items := miskeyed_items(scale):
            findings.add(
                CHECK,
                "altered",
                f"In scales/{step}.toml, {some(items)} is still reversed, as the example wording "
                "was. The published scale's is not, so delete that `reversed = true`.",
            )
        if scale.example:
            findings.add(
                CHECK,
                "example scale",
                f"The scale '{step}' has example items. It is not the validated instrument.",
            )
    if pilots := len(visible(study.folder / "pilot")):
        findings.add(READ, "pilots", f"{pilots} pilot session(s) were left out.")
    if study.erased:
        findings.add(
            READ, "erased", f"{len(study.erased)} participant(s) withdrew and were erased."
        )


def load_recorded(study: Study) -> AuditedDataset:
    findings, people, fingerprints = Findings(), {}, Counter[str]()
    parts: dict[str, list[dict[str, np.ndarray]]] = {task: [] for task in _TASKS}
    items: dict[str, list[dict[str, int]]] = {step: [] for step in study.scales}
    for record in records(study):
        people[record.code] = _person(study, record, findings)
        fingerprints.update({row["fingerprint"] for rows in record.tables.values() for row in rows})
        for task in _TASKS:
            if record.tables[task]:
                parts[task].append(_paid_columns(study, record, task))
        for step, scale in study.scales.items():
            items[step].append(scale.keyed(record.answers(step)))
    bandit, horizon = (
        _stacked(parts["bandit"], "bandit", "round"),
        _stacked(parts["horizon"], "horizon", "trial"),
    )
    bandit["set"] = pd.Series(matching_sets(bandit, study.stimuli, findings), dtype=str)
    usable = is_usable(horizon)
    for code, games in horizon[~usable].groupby("participant")["game"].nunique().items():
        findings.add(
            SET_ASIDE,
            "incomplete games",
            f"{games} Horizon game(s) ended before a free choice.",
            code,
        )
    participants = _participants(study, people, findings)
    finished = sum(row["finished"] == 1 for row in people.values())
    findings.add(READ, "kept", f"{len(people):,} participants began, and {finished:,} finished.")
    _check_folder(study, fingerprints, findings)
    scales = tuple(
        ScaleItems(
            step,
            score,
            scale.example,
            scale.citation,
            pd.DataFrame(items[step], participants.index, members, dtype=float),
        )
        for step, scale in study.scales.items()
        for score, members in scale.scores.items()
    )
    horizon = horizon[usable].reset_index(drop=True)
    return AuditedDataset(
        participants, bandit, horizon, study.traits, findings=findings, scales=scales
    )
