"""Spare columns that would make a table of choices mean something else. Each is a question."""

import re

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.games import LABELS
from manyarms.modeling.data.importing.options import quoted
from manyarms.modeling.data.importing.sheet import Sheet
from manyarms.table_files import name_key

_THING = "(stim(ulus)?|image|img|symbol|fractal|option|colou?r|shape|picture|item|card|id)"
_CHOSEN = "(chosen|selected|picked|choice)"
CHOSEN_THING = re.compile(f"{_CHOSEN}{_THING}|{_THING}{_CHOSEN}")
_PAIR = re.compile(r"(stim(ulus)?)?pair(type|id)?|type|cue|context|splitby|state|stim(ulus)?")
_MOST_PAIRS = 12


def go_together(rows: pd.DataFrame, cells: np.ndarray) -> bool:
    """Whether, within each game, the cells are just other names for the arms."""
    made = rows[[*LABELS, "arm"]].assign(cell=cells)[(rows["arm"] != "") & (cells != "")]
    pairs = made.drop_duplicates()
    return not any(pairs.duplicated([*LABELS, name]).any() for name in ("arm", "cell"))


def ask_which_choice(sheet: Sheet, rows: pd.DataFrame) -> None:
    """Pictures that swap places give one choice by place, and another by picture."""
    for name in () if "arm" in sheet.stated else sheet.spare:
        if CHOSEN_THING.fullmatch(name_key(name)) and not go_together(rows, sheet.choices(name)):
            own = sheet.columns["arm"]
            raise ManyarmsError(
                f"{sheet.source}: the choice could be {own} or {name}, and they do not go "
                f"together. Name the one that rewards depend on: --column arm={quoted(name)} or "
                f"--column arm={quoted(own)}."
            )


def ask_about_pairs(sheet: Sheet, rows: pd.DataFrame) -> None:
    """In probabilistic selection and its like, several games take turns from round to round."""
    for name in () if "game" in sheet.stated else sheet.spare:
        if not _PAIR.fullmatch(name_key(name)):
            continue
        shown = rows.assign(cell=sheet.labels(name)).sort_values([*LABELS, "round"])
        shown = shown[(shown["arm"] != "") & (shown["cell"] != "")][[*LABELS, "cell"]]
        kinds = shown.drop_duplicates().groupby(LABELS).size()
        turns = (shown != shown.shift()).any(axis=1).sum()
        if kinds.max() > _MOST_PAIRS or turns <= kinds.sum():
            continue
        if not go_together(rows, sheet.labels(name)):
            game = sheet.columns.get("game")
            within = f"--column block={quoted(game)} " if game else ""
            own = game or sheet.columns.get("block") if rows["block"].nunique() > 1 else game
            raise ManyarmsError(
                f"{sheet.source}: {name} changes back and forth within a game. If each {name} has "
                f"its own arms, add {within}--column game={quoted(name)}. If the rounds are one "
                f"game, add --column game={quoted(own or 'none')}."
            )
