"""Which rows make one session and one game, and the order in which they were played."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.findings import CHECK, READ, Findings, some
from manyarms.modeling.data.importing.options import quoted
from manyarms.modeling.data.importing.ordering import counted_order, natural_order, worded_order
from manyarms.modeling.data.importing.sheet import Sheet

SITTING = ["participant", "session", "condition"]
LABELS = [*SITTING, "block", "game"]
"""Together they tell one game from another, in a file's own words."""


def _ranks(labels: pd.Series, order: Sequence[str]) -> pd.Series:
    return labels.map({label: place for place, label in enumerate(order)})


def numbered_sessions(rows: pd.DataFrame, findings: Findings, *, ours: bool) -> pd.Series:
    """Each row's visit, from 1. A lab's sittings, which nobody attends twice, are all the first."""
    visits = rows[["participant", "session"]].drop_duplicates()
    most, labels = visits.groupby("participant").size().max(), list(visits["session"].unique())
    if ours and all(label.isdecimal() for label in labels):
        return rows["session"].astype(int)
    if not most > 1:
        return pd.Series(1, rows.index)
    if "" in labels:
        row = rows[rows["session"] == ""].iloc[0]
        raise ManyarmsError(
            f"{row['source']}, line {row['line']} has no session, though other rows have. Give it "
            "one, or ignore sessions with --column session=none."
        )
    order = worded_order(labels) or counted_order(labels)
    if len(labels) == most:  # everyone shares the labels, even those who missed a visit
        order = order or labels
        if order != [str(number + 1) for number in range(most)]:
            findings.add(
                READ, "sessions", f"The sessions {some(order)} count from 1, in this order."
            )
        return _ranks(rows["session"], order) + 1
    places = (
        _ranks(visits["session"], order) if order else pd.Series(range(len(visits)), visits.index)
    )
    visits["visit"] = places.groupby(visits["participant"]).rank().astype(int)
    findings.add(READ, "sessions", "Each person's sessions were numbered from 1.")
    return rows.merge(visits, "left", ["participant", "session"])["visit"].set_axis(rows.index)


def restart(rows: pd.DataFrame, keys: list[str], part: str) -> bool:
    """Whether rounds are numbered afresh in each `part` of the rows that share `keys`."""
    starts = rows.drop_duplicates([*keys, part, "round"])
    return bool(starts.duplicated([*keys, "round"]).any())


def _varies(rows: pd.DataFrame, keys: list[str], name: str) -> bool:
    return bool(rows.drop_duplicates([*keys, name]).duplicated(keys).any())


def blocks_that_are_games(rows: pd.DataFrame, sheet: Sheet) -> pd.Series:
    """A block whose rounds restart is a game. One whose rounds run on may be a stretch of one."""
    keys, counted, name = [*SITTING, "game"], "round" in sheet.columns, sheet.columns.get("block")
    if not _varies(rows, keys, "block") or counted and restart(rows, keys, "block"):
        return rows["block"]
    if "game" in sheet.columns:
        return pd.Series("", rows.index)
    sign = "the rounds run on through them" if counted else "no column numbers the rounds"
    raise ManyarmsError(
        f"{rows['source'].iloc[0]}: {name} divides people's rounds into blocks, but {sign}. If "
        f"each block had new arms, add --column game={quoted(name)}. If they are stretches of one "
        "game, add --column game=none."
    )


def refuse_conditions_of_rounds(rows: pd.DataFrame, sheet: Sheet) -> None:
    """Conditions that alternate may each have their own arms, or be cues within one game."""
    keys, name = ["participant", "session", "block", "game"], sheet.columns.get("condition")
    if not _varies(rows, keys, "condition") or restart(rows, keys, "condition"):
        return
    ordered = rows.sort_values([*keys, "round"])[[*keys, "condition"]]
    stretches = (ordered != ordered.shift()).any(axis=1).sum()
    if stretches > len(ordered.drop_duplicates()):
        raise ManyarmsError(
            f"{rows['source'].iloc[0]}: {name} changes back and forth within a person's rounds. If "
            f"each condition has its own arms, add --column game={quoted(name)} --column "
            f"condition={quoted(name)}. If the rounds are one game, add --column condition=none."
        )


def _running_count(rows: pd.DataFrame) -> list[str] | None:
    """The rows through which one count of rounds runs, if that is more than one game's."""
    for scope in (["participant"], ["participant", "session"]):
        if _varies(rows, scope, "id") and not restart(rows, scope, "id"):
            return scope
    return None


def _label_ranks(games: pd.DataFrame) -> tuple[list[str], bool, bool]:
    """Add ranks of the labels. Return their columns, and whether words, or numbers, order them."""
    ranks, worded, counted = list[str](), False, False
    for name in ("block", "game", "condition"):
        if _varies(games, ["participant", "session"], name):
            labels = list(games[name].unique())
            words, numbers = worded_order(labels), counted_order(labels)
            games[f"{name}_rank"] = _ranks(games[name], words or natural_order(labels))
            if not ranks:
                worded, counted = bool(words), bool(numbers) and name != "condition"
            ranks.append(f"{name}_rank")
    return ranks, worded, counted


def _in_playing_order(rows: pd.DataFrame, games: pd.DataFrame, counted: bool) -> bool:
    """Whether the file lists rounds as they were played, and not shuffled or sorted as text."""
    rising = (rows.groupby("id")["round"].diff().dropna() > 0).all()
    people = games.groupby(["participant", "session"])
    labels = games["block"] + "/" + games["game"]
    as_text = ((labels > labels.shift(fill_value="")) | (people.cumcount() == 0)).all()
    return bool(rising and (people["source"].nunique() == 1).all() and not (counted and as_text))


def numbered_games(rows: pd.DataFrame, findings: Findings, *, ours: bool) -> pd.DataFrame:
    """With each person's games numbered in the order played, and each game's rounds from 1."""
    rows = rows.assign(id=rows.groupby(LABELS, sort=False).ngroup())
    games = rows.drop_duplicates("id").set_index("id")[[*LABELS, "source"]]
    ranks, worded, counted = _label_ranks(games)
    if not ours and (scope := _running_count(rows)):
        games["start"] = rows.groupby("id")["round"].min()
        rows, ranks = rows.assign(round=_counted_by_game(rows, scope)), ["start"]
    elif ranks and not (ours or worded):
        if _in_playing_order(rows, games, counted):
            ranks = []
        elif not counted:
            message = "Nothing shows the order of a person's games, so they are sorted by label."
            findings.add(CHECK, "order of games", message)
    games = games.sort_values(["session", *ranks], kind="stable")
    numbers = games.groupby("participant").cumcount() + 1
    return rows.assign(game=rows["id"].map(numbers)).drop(columns=["id", "block"])


def _counted_by_game(rows: pd.DataFrame, scope: list[str]) -> pd.Series:
    """A number that the count skips is a lost round of the game, unless it falls between two."""
    ordered = rows.sort_values([*scope, "round"], kind="stable")
    steps = ordered.groupby(scope)["round"].diff().fillna(ordered["round"])
    begins = ~ordered.duplicated("id") & ordered.duplicated(scope)
    steps = pd.Series(np.where(begins, 1, steps), ordered.index)
    return steps.groupby(ordered["id"]).cumsum().astype("int64")
