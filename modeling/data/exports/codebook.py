"""The tables that every export shares, and what each of their columns means."""

import re
from typing import NamedTuple

import pandas as pd

from manyarms.modeling.data.dataset import OFFSET_COLUMN, SCALE_COLUMNS, Dataset
from manyarms.modeling.data.exports.masking import masked
from manyarms.modeling.data.importing.identifiers import identifies
from manyarms.modeling.data.importing.sheet import KEPT
from manyarms.modeling.data.loading import notes, scale_items
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.table_files import name_key
from manyarms.tasks.game_step import GameStep


class Meaning(NamedTuple):
    description: str
    units: str = ""


_MEANINGS = {
    "participant": Meaning("The participant's code."),
    "task": Meaning("The name of the task."),
    "condition": Meaning("The condition's label; missing if the study has none."),
    "block_order": Meaning("The order in which the participant played the protocol's blocks."),
    "sessions_finished": Meaning("How many of the study's sessions the participant finished."),
    "lab_sitting": Meaning("The name of the sitting at which the desk seated the participant."),
    "online": Meaning("1 if the participant played a session in a browser, else 0."),
    "session": Meaning("The participant's visit, from 1."),
    "game": Meaning("The game's number, from 1. It runs on through a participant's sessions."),
    "round": Meaning("The paid round within the game, from 1."),
    "arm": Meaning(
        "The arm chosen, from 1 in the order of the design's means, or in that of the import's "
        "labels; missing if no choice was made."
    ),
    "reward": Meaning("The reward shown; missing if no choice was made.", "points"),
    "rt": Meaning("Response time; missing if unknown or impossible.", "s"),
    "prior_mean": Meaning("What a newcomer is taken to expect of an arm.", "points"),
    OFFSET_COLUMN: Meaning(
        "What this condition adds to prior_mean, as a frame of gains or of losses does.", "points"
    ),
    "rating": Meaning("The rating given in this round; missing if none was."),
    "rating_rt": Meaning("The rating's response time.", "s"),
    "reward_sd": Meaning("The standard deviation of an arm's rewards.", "points"),
    "forced": Meaning("1 on a forced trial, else 0."),
    "simulated": Meaning("1 for a simulated participant, 0 for a person."),
    "finished": Meaning("1 if the participant finished every session, else 0."),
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
    "sd": Meaning("The standard deviation of arm {}'s rewards; 0 is a safe arm.", "points"),
    "draw": Meaning("What arm {} would have paid in this round.", "points"),
    "set_draw": Meaning("What arm {} would have paid in this round, by the game's set.", "points"),
    "best": Meaning("1 if arm {} was a best arm in this round, 0 if not; missing if unknown."),
}
_RESERVED = ("participant", "participant_id", "task", "simulated", "forced", *SCALE_COLUMNS)
_LATER_SESSION = re.compile(r"(.+)_session(\d+)")


def _design_columns(data: Dataset, task: str) -> dict[str, pd.Series]:
    """A level of each factor, under a name that no other column has."""
    levels = data.rounds[task]["condition"].str.split("/")
    return {f"factor_{name}": levels.str[place] for place, name in enumerate(data.factors)}


def _design_meanings(data: Dataset) -> dict[str, Meaning]:
    if not (protocol := data.protocol):
        return {}
    known = {}
    for name in data.factors:
        levels = (protocol.between | protocol.within).get(name, protocol.conditions)
        varied = "within" if name in protocol.within else "between"
        known[f"factor_{name}"] = Meaning(
            f"The level of the factor '{name}', which varied {varied} people: {', '.join(levels)}."
        )
    if len(data.factors) > 1:
        known["condition"] = Meaning(f"The levels of the factors, as {'/'.join(data.factors)}.")
    if protocol.blocks:
        how = f"The order was {protocol.block_order}."
        known["block_order"] = Meaning(f"{_MEANINGS['block_order'].description} {how}")
    asked = dict.fromkeys(
        f"'{rating.text}', {'after' if rating.after_feedback else 'before'} the reward, from "
        f"{_point(rating.lowest, rating.lowest_label)} to "
        f"{_point(rating.highest, rating.highest_label)}"
        for step in protocol.every_step
        if isinstance(step, GameStep) and (rating := step.rating)
    )
    if asked:
        known["rating"] = Meaning(f"The answer to {'; or '.join(asked)}. Missing if not asked.")
    return known


def _point(number: int, label: str) -> str:
    return f"{number} ({label})" if label else str(number)


def task_tables(data: Dataset) -> dict[str, pd.DataFrame]:
    tables = {
        task: analysis_of(task)
        .exported(data.rounds[task], data.arms[task])
        .assign(**_design_columns(data, task))
        for task in data.tasks
    }
    tables |= {name: rows for name, rows in data.steps.items() if len(rows)}
    return {name: rows.assign(simulated=int(data.simulated)) for name, rows in tables.items()}


def people_table(data: Dataset) -> pd.DataFrame:
    """Indexed by code. An account number or recruiting ID that was typed into a free answer is
    taken out, as are identifiers that an earlier release imported."""
    people = data.participants.replace(float("inf"), float("nan"))
    imported = data.protocol.imported if data.protocol else None
    for name, column in list(people.items()):
        asked_for = not imported or name_key(name) in map(name_key, imported.keep)
        if not asked_for and identifies(name, column.dropna().astype(str).unique()):
            notes.warning(f"Note: {name} could identify people, and was not exported.")
            del people[name]
    people = masked(data, people)
    tables = [*data.rounds.values(), *data.steps.values()]
    taken = {
        *(name for rows in tables for name in rows),
        *_RESERVED,
        OFFSET_COLUMN,
        *(f"factor_{name}" for name in data.factors),
    } - {"condition"}
    return people.rename(columns={name: f"own_{name}" for name in taken}).rename_axis("participant")


def meanings(data: Dataset, names: list[str]) -> dict[str, Meaning]:
    known = _MEANINGS | _design_meanings(data)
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
    for name in names:
        if name.startswith(KEPT):
            known.setdefault(name, Meaning("A column of rounds, kept from the source file."))
        if name not in known and (later := _LATER_SESSION.fullmatch(name)):
            text, units = known.get(later[1], other)
            known[name] = Meaning(f"{text} As taken again in session {later[2]}.", units)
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
        f"{played}. The tables of rounds leave out practice and pilot sessions. Exported by "
        "manyarms."
    )
