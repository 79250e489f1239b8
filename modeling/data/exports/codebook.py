"""The tables that every export shares, and what each of their columns means."""

from typing import NamedTuple

import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.data.importing.traits import holds_iban
from manyarms.modeling.data.loading import scale_items
from manyarms.tasks.horizon.design import FORCED_TRIALS


class Meaning(NamedTuple):
    description: str
    units: str = ""


_MEANINGS = {
    "participant": Meaning("The participant's code."),
    "task": Meaning("bandit or horizon."),
    "condition": Meaning("The condition's label; missing if the study has none."),
    "game": Meaning("The game's number, from 1."),
    "set": Meaning("Bandit: the stimulus set that matches most of the game's rewards."),
    "labelled_set": Meaning("Bandit: the stimulus set that the source file names."),
    "round": Meaning("Bandit: the paid round within the game, from 1."),
    "arm": Meaning("Bandit: the arm chosen, from 1, the best; missing if no choice was made."),
    "reward": Meaning("The reward shown; missing if no choice was made.", "points"),
    "rt": Meaning("Response time; missing if unknown or impossible.", "s"),
    "trial": Meaning("Horizon: the trial within the game, from 1."),
    "forced": Meaning("Horizon: 1 on the four forced trials, else 0."),
    "horizon": Meaning("Horizon: the number of free choices in the game."),
    "side": Meaning("Horizon: 0 for left, 1 for right; missing if no choice was made."),
    "mean_left": Meaning("Horizon: the left machine's true mean.", "points"),
    "mean_right": Meaning("Horizon: the right machine's true mean.", "points"),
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
    "gameReward": Meaning("Bandit earnings with the show-up fee, as the source file gives them."),
    "age": Meaning("Age.", "year"),
}
_RESERVED = ("participant", "participant_id", "task", "simulated", "forced")


def task_tables(data: Dataset) -> dict[str, pd.DataFrame]:
    forced = (data.horizon["trial"] <= FORCED_TRIALS).astype(int)
    tables = {"bandit": data.bandit, "horizon": data.horizon.assign(forced=forced)}
    return {
        task: rows.assign(simulated=int(data.simulated))
        for task, rows in tables.items()
        if len(rows)
    }


def people_table(data: Dataset) -> pd.DataFrame:
    """Indexed by code. An account number that was typed into a free answer is taken out."""
    people = data.participants.replace(float("inf"), float("nan"))
    for name, column in people.items():
        if column.dtype.kind not in "iuf":
            people[name] = column.mask(column.map(lambda cell: holds_iban(str(cell))).astype(bool))
    taken = {*data.bandit.columns, *data.horizon.columns, *_RESERVED} - {"condition"}
    return people.rename(columns={name: f"own_{name}" for name in taken}).rename_axis("participant")


def meanings(data: Dataset, names: list[str]) -> dict[str, Meaning]:
    known = dict(_MEANINGS)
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
    tasks = {
        "bandit": f"a {data.arms}-armed bandit",
        "horizon": "the Horizon task (Wilson et al. 2014)",
    }
    played = " and ".join(name for task, name in tasks.items() if len(getattr(data, task)))
    who = "simulated participants" if data.simulated else "participants"
    return (
        f"Choices, rewards and response times of {len(data.participants):,} {who} who played "
        f"{played}. Practice rounds and pilot sessions are left out. Exported by manyarms."
    )
