"""What the tables of all tasks have in common: people, conditions, times and repeated rows."""

import re
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE
from manyarms.modeling.data.importing.findings import READ, SET_ASIDE, Findings
from manyarms.modeling.data.importing.layouts import Sheet
from manyarms.table_files import (
    MISSING,
    cell_text,
    is_missing,
    map_cells,
    parse_numbers,
    to_numbers,
)

MAX_COUNT = 10_000
"""The most rounds in a game, and games of a person."""
LONGEST_SECONDS = 3600
_MILLISECONDS_FROM = 50
_TOTALS = ("total", "totals", "sum", "mean", "average")
_UNPAID = ("practice", "training", "pilot")


def natural_order(labels: Iterable[str]) -> list[str]:
    """Sorted so that game2 comes before game10."""
    return sorted(
        set(labels), key=lambda s: (re.sub(r"\d+", lambda n: n[0].zfill(20), s.lower()), s)
    )


def arm_label(cell: str) -> str:
    """Normalise a label: 2, 2.0 and 2,0 all become "2", and a becomes "A"."""
    number = float(parse_numbers([cell])[0])
    return (
        "" if cell.lower() in MISSING else cell.upper() if np.isnan(number) else cell_text(number)
    )


def played_rows(sheet: Sheet, place: str, choice: str, findings: Findings) -> Sheet:
    """Drop practice rows, and the notes, totals and NA rows that belong to no round."""
    practice = map_cells(sheet.cells("phase"), lambda cell: cell.lower() in _UNPAID).astype(bool)
    if practice.any():
        findings.add(
            READ,
            "practice",
            f"{practice.sum():,} practice rows were left out.",
            source=sheet.source,
        )
    nobody = (sheet.cells("participant") == "").to_numpy()
    unplaced = is_missing(sheet.cells(place)) if place in sheet.columns else False
    empty = is_missing(sheet.cells(choice)) & (unplaced | nobody)
    empty[-1:] |= sheet.table.iloc[-1:, 0].str.lower().isin(_TOTALS).to_numpy()
    if empty.any():
        findings.add_rows(
            SET_ASIDE,
            "empty rows",
            sheet.rows(empty).origins(),
            "Rows that hold no choice were left out",
        )
    kept = ~(practice | empty)
    sheet.refuse(nobody & kept, "participant", "Give every row its participant's ID.")
    return sheet.rows(kept)


def _conditions(sheet: Sheet, findings: Findings) -> np.ndarray:
    """A label that was typed in several ways, such as Sham and sham, is one condition."""
    labels, usual, spelling = sheet.labels("condition"), dict[str, str](), {}
    for label in pd.Series(labels, dtype=object).value_counts().index:
        key = normalize("NFKC", label).casefold().rstrip(".")
        spelling[label] = usual.setdefault(key, label)
        if spelling[label] != label:
            message = f"The condition '{label}' was read as '{spelling[label]}'."
            findings.add(READ, "conditions", message, source=sheet.source)
    return map_cells(labels, spelling.__getitem__)


def people_and_conditions(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    labels = _conditions(sheet, findings)
    sheet.refuse(
        labels == EVERYONE, "condition", "That word stands for everyone. Rename the condition."
    )
    return sheet.origins().assign(condition=labels)


def times(sheet: Sheet, column: str) -> np.ndarray:
    """Response times. One that cannot be read becomes -1, so that `in_seconds` reports it."""
    numbers = to_numbers(sheet.cells(column)).to_numpy()
    return np.where(np.isnan(numbers) & ~is_missing(sheet.cells(column)), -1, numbers)


def in_seconds(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """One file's rows, without the times that cannot be true."""
    seconds = rows["rt"].to_numpy()
    if (seconds > 0).any() and (median := np.median(seconds[seconds > 0])) > _MILLISECONDS_FROM:
        message = f"The median response time is {median:g}, so times were read as milliseconds."
        findings.add(READ, "response time", message, source=rows["source"].iloc[0])
        seconds = seconds / 1000
    impossible = (seconds <= 0) | (seconds > LONGEST_SECONDS)
    if impossible.any():
        message = "An impossible or unreadable response time was blanked; the choice is kept"
        findings.add_rows(SET_ASIDE, "response time", rows[impossible], message)
    return rows.assign(rt=np.where(impossible, np.nan, seconds))


def without_repeats(rows: pd.DataFrame, place: list[str], findings: Findings) -> pd.DataFrame:
    """Sorted by `place`. A row that was pasted twice counts once; two that disagree are refused."""
    rows = rows.sort_values(place, kind="stable", ignore_index=True)
    if not (again := rows.duplicated(place)).any():
        return rows
    copies = rows.drop(columns=["source", "line"]).duplicated()
    if (differing := again & ~copies).any():
        second = differing.idxmax()
        one, other = rows.loc[second - 1], rows.loc[second]
        raise ManyarmsError(
            f"{one['source']}, line {one['line']} and {other['source']}, line {other['line']} are "
            f"both {place[-1]} {one[place[-1]]} of participant {one['participant']}, and they "
            "differ. Remove one. If they belong to different games, say which column tells them "
            "apart: --column game=NAME or --column condition=NAME."
        )
    findings.add_rows(SET_ASIDE, "repeated rows", rows[again], "Exact repeats were counted once")
    return rows[~again].reset_index(drop=True)


def without_idle_people(rows: pd.DataFrame, choice: str, findings: Findings) -> pd.DataFrame:
    idle = rows[choice].isna().groupby(rows["participant"]).transform("all")
    findings.add_rows(SET_ASIDE, "no choices", rows[idle], "Left out, since no row has a choice")
    return rows[~idle]


def without_half_rows(rows: pd.DataFrame, choice: str, findings: Findings) -> pd.DataFrame:
    """Treat a choice without a reward, or the reverse, as missed, since models need both."""
    half = rows[choice].isna() != rows["reward"].isna()
    message = "A choice with no reward, or the reverse, counts as a round with no choice"
    findings.add_rows(SET_ASIDE, "incomplete rows", rows[half], message)
    played = rows[choice].notna() & ~half
    return rows.assign(**{name: rows[name].where(played) for name in (choice, "reward", "rt")})
