"""The tables that every export shares, and what each of their columns means."""

from typing import NamedTuple

import pandas as pd

from manyarms.modeling.data.dataset import SCALE_COLUMNS, Dataset
from manyarms.modeling.data.importing.identifiers import holds_iban, identifies
from manyarms.modeling.data.loading import notes, scale_items
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.table_files import name_key


class Meaning(NamedTuple):
    description: str
    units: str = ""


_MEANINGS = {
    "participant": Meaning("The participant's code."),
    "task": Meaning("The name of the task."),
    "condition": Meaning("The condition's label; missing if the study has none."),
    "session": Meaning("The participant's visit, from 1."),
    "game": Meaning("The game's number, from 1."),
    "round": Meaning("The paid round within the game, from 1."),
    "arm": Meaning(
        "The arm chosen, from 1 in the order of the design's means, or in that of the import's "
        "labels; missing if no choice was made."
    ),
    "reward": Meaning("The reward shown; missing if no choice was made.", "points"),
    "rt": Meaning("Response time; missing if unknown or impossible.", "s"),
    "prior_mean": Meaning("What a newcomer is taken to expect of an arm.", "points"),
    "reward_sd": Meaning("The standard deviation of an arm's rewards.", "points"),
    "forced": Meaning("1 on a forced trial, else 0."),
    "simulated": Meaning("1 for a simulated participant, 0 for a person."),
    "finished": Meaning("1 if the session was finished, else 0."),
    "missed_deadlines": Meaning("Paid rounds whose deadline passed with no choice."),
    "timeouts": Meaning("Times that a limit or the staff cut the session short."),
    "focus_losses": Meaning("Times that the window lost the focus."),
    "bomb_test": Meaning("Bomb task: boxes collected, as the source file gives it."),
    "bomb_boxes": Meaning("Bomb task: boxes collected."),
    "bomb_dominated": Meaning("Bomb task: 1 if no box or every box was collected."),
    "crra": Meaning("Bomb task: r in u(x) = x^r; below 1 is risk-averse."),
    "crra_low": Meaning("Bomb task: the lowest r that fits the choice."),
    "crra_high": Meaning("Bomb task: the highest r that fits the choice; missing if unbounded."),
    "log_crra": Meaning("The natural logarithm of crra."),
    "SSR": Meaning("Situation-specific rational thinking style."),
    "SSE": Meaning("Situation-specific experiential thinking style."),
    "maximiz": Meaning("Maximization tendency."),
    "rewardRA": Meaning("Bomb task earnings, as the source file gives them."),
    "age": Meaning("Age.", "year"),
}
_PER_ARM = {
    "mean": Meaning("What arm {} paid on average in this round.", "points"),
    "draw": Meaning("What arm {} would have paid in this round.", "points"),
    "set_draw": Meaning("What arm {} would have paid in this round, by the game's set.", "points"),
    "best": Meaning("1 if arm {} was a best arm in this round, 0 if not; missing if unknown."),
}
_RESERVED = ("participant", "participant_id", "task", "simulated", "forced", *SCALE_COLUMNS)


def task_tables(data: Dataset) -> dict[str, pd.DataFrame]:
    tables = {
        task: analysis_of(task).exported(data.rounds[task], data.arms[task]) for task in data.tasks
    }
    tables |= {name: rows for name, rows in data.steps.items() if len(rows)}
    return {name: rows.assign(simulated=int(data.simulated)) for name, rows in tables.items()}


def people_table(data: Dataset) -> pd.DataFrame:
    """Indexed by code. An account number that was typed into a free answer is taken out, as are
    identifiers that an earlier release imported."""
    people = data.participants.replace(float("inf"), float("nan"))
    imported = data.protocol.imported if data.protocol else None
    for name, column in list(people.items()):
        asked_for = not imported or name_key(name) in map(name_key, imported.keep)
        if not asked_for and identifies(name, column.dropna().astype(str).unique()):
            notes.warning(f"Note: {name} could identify people, and was not exported.")
            del people[name]
        elif column.dtype.kind not in "iuf":
            people[name] = column.mask(column.map(lambda cell: holds_iban(str(cell))).astype(bool))
    tables = [*data.rounds.values(), *data.steps.values()]
    taken = {*(name for rows in tables for name in rows), *_RESERVED} - {"condition"}
    return people.rename(columns={name: f"own_{name}" for name in taken}).rename_axis("participant")


def meanings(data: Dataset, names: list[str]) -> dict[str, Meaning]:
    known = dict(_MEANINGS)
    for name, rows in data.steps.items():
        known = dict.fromkeys(rows, Meaning(f"As recorded by the step '{name}'.")) | known
    for task in data.tasks:
        known |= {name: Meaning(*meaning) for name, meaning in analysis_of(task).meanings.items()}
        for arm in range(1, data.arms[task].count + 1):
            for stem, (text, units) in _PER_ARM.items():
                known[f"{stem}{arm}"] = Meaning(text.format(arm), units)
    for scale in scale_items(data):
        caveat = " The items were examples, not the validated instrument." if scale.example else ""
        text = f"Mean of {scale.answers.shape[1]} items of the scale '{scale.scale}'.{caveat}"
        known[scale.score] = Meaning(f"{known.get(scale.score, ('',))[0]} {text}".strip())
    other = Meaning("A fact about the participant, as answered or as supplied by the researcher.")
    return {name: known.get(name, other) for name in names}


def codebook(data: Dataset, table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for name, meaning in meanings(data, list(table.columns)).items():
        values = table[name].dropna()
        if numeric := values.dtype.kind in "iuf":
            seen = f"{values.min():g} to {values.max():g}" if len(values) else ""
        else:
            values = values[values != ""]
            labels = sorted(map(str, values.unique()))
            seen = " | ".join(labels) if len(labels) <= 12 else f"{len(labels):,} different values"
        rows.append(
            (name, "number" if numeric else "text", *meaning, seen, len(table) - len(values))
        )
    return pd.DataFrame(
        rows, columns=["column", "type", "description", "units", "values", "missing"]
    )


def title(data: Dataset) -> str:
    name = data.protocol.title if data.protocol else "Explore-exploit study"
    return f"{name} (simulated data)" if data.simulated else name


def summary(data: Dataset) -> str:
    played = " and ".join(analysis_of(task).summary(data) for task in task_tables(data))
    who = "simulated participants" if data.simulated else "participants"
    return (
        f"Choices, rewards and response times of {len(data.participants):,} {who} who played "
        f"{played}. Practice rounds and pilot sessions are left out. Exported by manyarms."
    )
