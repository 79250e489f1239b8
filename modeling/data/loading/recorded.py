"""A study that was run with manyarms, as a dataset."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from manyarms.disk import visible
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms, empty_table
from manyarms.modeling.data.importing.assembly import AuditedDataset, ScaleItems, tidy
from manyarms.modeling.data.importing.findings import CHECK, READ, SET_ASIDE, Findings, some
from manyarms.modeling.data.importing.traits import report_missing, typed
from manyarms.modeling.tasks.analysis import Analysis
from manyarms.modeling.tasks.registry import analysis_of, built_in_analyses
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.desk.attendance import sitting_names
from manyarms.sessions.running.records import Record, read_record, session_folders, table_path
from manyarms.sessions.study.fingerprint import require_unchanged
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.materials import miskeyed_items
from manyarms.sessions.study.roster import split_code
from manyarms.table_files import map_cells, parse_numbers
from manyarms.tasks.game import rating_item
from manyarms.tasks.prompts import Row
from manyarms.tasks.schedule import by_arm

_COUNTS = ("finished", "missed_deadlines", "timeouts", "focus_losses")
_SITTING = "lab_sitting"
_MIXTURE = "Simulated and real data cannot be used together."


def records(study: Study, only: Collection[str] | None = None) -> Iterator[Record]:
    """One at a time, since a large study's rows would fill the memory as text."""
    for folder in session_folders(study):
        if (only is None or folder.name in only) and not study.is_erased(folder.name):
            record = read_record(folder)
            marks = {row["simulated"] == "1" for rows in record.tables.values() for row in rows}
            if marks | {record.header.simulated} != {study.simulated}:
                kind = "real" if study.simulated else "simulated"
                raise ManyarmsError(
                    f"{folder} holds {kind} data, unlike its study. {_MIXTURE} Move it out of "
                    f"{study.data}."
                )
            yield record


def _paid_columns(
    study: Study, record: Record, analysis: Analysis, arms: int
) -> dict[str, np.ndarray]:
    rows, columns, person = record.paid(analysis.task), {}, split_code(record.code)[0]

    def refuse(wrong: np.ndarray, name: str) -> None:
        if wrong.any():
            row = rows[int(wrong.argmax())]
            raise ManyarmsError(
                f"{table_path(study.data / record.code, record.code, analysis.task)}, game "
                f"{row['game']}, round {row[analysis.place]}: {name} cannot be '{row[name]}'. "
                "Restore the file from a copy."
            )

    for name, dtype in analysis.columns.items():
        absent = "1" if name == "session" else ""
        cells = [row.get(name.removeprefix("labelled_"), absent) for row in rows]
        if dtype == "str":
            shared = {person: person}
            columns[name] = np.array(
                [shared.setdefault(cell, cell) for cell in cells], dtype=object
            )
            continue
        columns[name] = numbers = parse_numbers(cells)
        if name == "rt":
            numbers[numbers < 0] = np.nan
        elif name == analysis.choice:
            possible = np.isin(numbers - analysis.first_choice, range(arms))
            refuse(~possible & np.array(list(map(bool, cells)), bool), name)
        elif dtype == "int64":
            refuse(~((numbers % 1 == 0) & (numbers >= 1)), name)
    for name, stem in analysis.per_arm.items():
        if name in record.header.columns[analysis.task]:
            listed = [row[name].split() or [""] * arms for row in rows]
            refuse(np.array([len(cells) != arms for cells in listed], bool), name)
            numbers = parse_numbers([cell for cells in listed for cell in cells]).reshape(-1, arms)
            # Only a game whose arms differ in risk has SDs.
            given = np.array([bool(row[name]) or stem != "sd" for row in rows], bool)
            refuse(np.isnan(numbers).any(axis=1) & given, name)
            columns |= dict(zip(by_arm(stem, arms), numbers.T, strict=True))
    columns["participant"][:] = person
    played = study.version(record.header.condition, split_code(record.code)[1]).protocol.steps
    steps = {step.name: step for step in played if step.kind == analysis.task}
    columns["step"] = map_cells(np.array([row["step"] for row in rows], object), steps.get)
    rated = any(step.rating for step in steps.values())
    return columns | (_ratings(record, rows, analysis.place) if rated else {})


def _ratings(record: Record, rows: list[Row], place: str) -> dict[str, np.ndarray]:
    answers = {(row["step"], row["item"]): row for row in record.tables["answers"]}
    given = [answers.get((row["step"], rating_item(row["game"], row[place])), {}) for row in rows]
    return {
        name: parse_numbers([answer.get(cell, "") for answer in given])
        for name, cell in (("rating", "value"), ("rating_rt", "rt"))
    }


def _stacked(parts: list[dict[str, np.ndarray]], analysis: Analysis) -> pd.DataFrame:
    if not parts:
        return empty_table({**analysis.columns, "step": "object"})

    def column(name: str) -> np.ndarray:
        return np.concatenate([p[name] if name in p else p["game"] * np.nan for p in parts])

    rows = pd.DataFrame({name: column(name) for name in {n: 0 for part in parts for n in part}})
    if (rows["session"] > 1).any():  # a person's games are numbered on through their sessions
        last = rows.groupby(["participant", "session"])["game"].max()
        earlier = (last.groupby("participant").cumsum() - last).rename("earlier")
        rows["game"] += rows.join(earlier, on=["participant", "session"])["earlier"]
    types = dict.fromkeys(rows, "float64") | dict(analysis.columns, step="object")
    return tidy(rows.sort_values(["participant", "game", analysis.place]), types)


def _step_table(rows: list[Row], columns: Sequence[str]) -> pd.DataFrame:
    """A Python step's rows. A column is numeric if all its cells are."""
    table = pd.DataFrame(rows, columns=["participant", "condition", *columns], dtype=str)
    for name in columns:
        numbers = parse_numbers(table[name].tolist())
        if (np.isnan(numbers) == (table[name] == "")).all():
            table[name] = numbers
    return table.drop(columns="phase")


def _person(study: Study, record: Record, findings: Findings) -> dict[str, object]:
    code, paid = record.code, [row for task in record.scored for row in record.paid(task)]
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
            f"The session is unfinished, and its paid rounds are kept ({len(paid):,}).",
            code,
        )
    for name, topic, message in (
        ("missed_deadlines", "missed deadline", "Rounds passed with no choice ({})."),
        ("timeouts", "cut short", "A time limit or the staff cut the session short ({}×)."),
        ("focus_losses", "focus lost", "The window lost the focus ({}×)."),
    ):
        if facts[name]:
            findings.add(CHECK, topic, message.format(facts[name]), code)
    if failures := record.count("markers_failed"):
        message = f"The markers' device failed ({failures}×). The onsets show which were not sent."
        findings.add(CHECK, "markers lost", message, code)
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
            f"The boxes collected pay nothing for certain ({scores['bomb_boxes']}).",
            code,
        )
    order = {"block_order": ", ".join(record.header.blocks)} if record.header.blocks else {}
    online = {"online": 1} if record.header.online else {}
    return {**facts, **scores, **order, **online, "condition": record.header.condition}


def _over_sessions(study: Study, sessions: Mapping[int, dict[str, Any]]) -> dict[str, object]:
    """A score that was taken again keeps its first value, and the later one has its own column."""
    person: dict[str, Any] = {}
    for session, facts in sorted(sessions.items()):
        for name, value in facts.items():
            if name not in person:
                person[name] = value
            elif name in _COUNTS:
                person[name] += value
            elif name not in ("condition", "block_order", "online"):
                person[f"{name}_session{session}"] = value
    if study.protocol.sessions > 1:
        done = person["finished"]
        person |= {"finished": int(done == study.protocol.sessions), "sessions_finished": done}
    return person


def _participants(
    study: Study, people: Mapping[str, dict[str, object]], findings: Findings
) -> pd.DataFrame:
    names = dict.fromkeys(
        ["condition", *(name for row in people.values() for name in row), *study.traits]
    )
    codes = pd.Index(list(people), dtype=str, name="participant")
    table = pd.DataFrame(list(people.values()), codes, list(names)).astype({"condition": str})
    for name in table.columns.drop("condition"):
        if name.startswith(_SITTING):  # a label, even if it is written as a number
            table[name] = table[name].where(table[name] != "")
        elif table[name].dtype.kind not in "if":
            answers = table[name].astype(object).where(table[name].notna(), "").map(str)
            table[name] = typed(answers, findings)
    if "online" in table:
        table["online"] = table["online"].fillna(0)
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
    findings, fingerprints = Findings(), Counter[str]()
    visits: dict[str, dict[int, dict[str, object]]] = {}
    stated = {task: analysis.arms_of(study) for task, analysis in built_in_analyses().items()}
    arms = {task: known for task, known in stated.items() if known}
    parts: dict[str, list[dict[str, np.ndarray]]] = {task: [] for task in arms}
    step_rows: dict[str, list[Row]] = {}
    step_columns: dict[str, dict[str, None]] = {}
    items: dict[str, dict[str, dict[str, int]]] = {step: {} for step in study.scales}
    sittings = sitting_names(study)
    for record in records(study):
        code, session = split_code(record.code)
        sitting = {_SITTING: sittings.get(record.code, "")} if sittings else {}
        visits.setdefault(code, {})[session] = _person(study, record, findings) | sitting
        fingerprints.update({row["fingerprint"] for rows in record.tables.values() for row in rows})
        for name, table in record.header.own_tables.items():
            if table.scale:
                arms.setdefault(name, Arms.of(table.scale))
            else:
                visit = {"session": str(session)} if study.protocol.sessions > 1 else {}
                step_rows.setdefault(name, []).extend(row | visit for row in record.paid(name))
                step_columns.setdefault(name, {}).update(dict.fromkeys([*visit, *table.columns]))
        for task in filter(record.tables.get, arms):
            columns = _paid_columns(study, record, analysis_of(task), arms[task].count)
            parts.setdefault(task, []).append(columns)
        for step, scale in study.scales.items():
            items[step][code] = items[step].get(code) or scale.keyed(record.answers(step))
    people = {code: _over_sessions(study, sessions) for code, sessions in visits.items()}
    rounds, settings = {}, {}
    for task, own in parts.items():
        analysis = analysis_of(task)
        rows = _stacked(own, analysis)
        firsts = rows.drop_duplicates(["participant", "game"])
        settings[task] = firsts.set_index(["participant", "game"])["step"].dropna()
        rounds[task] = analysis.checked(rows.drop(columns="step"), arms[task], findings)
    steps = {name: _step_table(rows, list(step_columns[name])) for name, rows in step_rows.items()}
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
            pd.DataFrame(list(items[step].values()), participants.index, members, dtype=float),
        )
        for step, scale in study.scales.items()
        for score, members in scale.scores.items()
    )
    return AuditedDataset(
        participants,
        rounds,
        study.traits,
        arms,
        steps,
        settings=settings,
        findings=findings,
        scales=scales,
    )
