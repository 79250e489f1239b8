"""What the tables of all tasks have in common: people, conditions, times and repeated rows."""

import re
from unicodedata import normalize

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE
from manyarms.modeling.data.importing import software
from manyarms.modeling.data.importing.findings import CHECK, READ, SET_ASIDE, Findings
from manyarms.modeling.data.importing.missing import MissingCodes
from manyarms.modeling.data.importing.options import quoted
from manyarms.modeling.data.importing.sheet import KEPT, NO_LABEL, Sheet
from manyarms.table_files import is_missing, map_cells, name_key, to_numbers

MAX_COUNT = 10_000
"""The most rounds in a game, and games of a person."""
LONGEST_SECONDS = 3600
_MILLISECONDS_FROM = 50
_MOST_KEPT_LABELS = 12
_TOTALS = ("total", "totals", "sum", "mean", "average")
_KEYS = ("participant", "session", "condition", "block", "game")
_UNPAID = ("practice", "training", "pilot")


def trial_rows(sheet: Sheet, codes: MissingCodes, findings: Findings) -> Sheet:
    """A long table's rows of paid play, without its codes for no response."""
    choice = sheet.layout.choice
    software.refuse_several_clicks(sheet)
    for role in filter(sheet.columns.get, (choice, "reward", "rt")):
        sheet = codes.blanked(sheet, sheet.columns[role], role, numbers=role != choice)
    # A column of that name that is mostly 1 holds the deadline itself.
    if 0 < (late := sheet.flags("timed_out") == 1).sum() < len(late) / 2:
        if (late & ~is_missing(sheet.cells(choice))).any():
            name = sheet.columns["timed_out"]
            message = f"Rounds that {name} marks count as missed, whatever choice they hold."
            findings.add(READ, "no response", message, source=sheet.source)
        sheet = sheet.with_cells(sheet.columns[choice], np.where(late, "", sheet.cells(choice)))
    return played_rows(sheet, sheet.layout.place, choice, findings)


def played_rows(sheet: Sheet, place: str, choice: str, findings: Findings) -> Sheet:
    """Drop practice rows, and the notes, totals and NA rows that belong to no round."""
    practice = map_cells(sheet.cells("phase"), lambda cell: cell.lower() in _UNPAID).astype(bool)
    training = map_cells(sheet.cells("phase"), lambda cell: cell.lower() == "training").astype(bool)
    if 3 * training.sum() > len(training) and "phase" not in sheet.stated:
        name = quoted(sheet.columns["phase"])
        raise ManyarmsError(
            f"{sheet.source}: {training.mean():.0%} of the rows are 'training', which may be "
            f"practice or the task itself. To leave them out, add --column phase={name}. To keep "
            f"them, add --column condition={name} or --column phase=none."
        )
    practice |= sheet.flags("practice") == 1
    for role in (
        () if sheet.ours else filter(sheet.columns.get, ("phase", "block", "game", "condition"))
    ):
        practice |= map_cells(sheet.cells(role), software.PRACTICE.search).astype(bool)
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
    if "reward" in sheet.columns:  # a key that was pressed on another screen
        empty |= unplaced & is_missing(sheet.cells("reward"))
    last = ~sheet.table.index.get_level_values(0).duplicated(keep="last")
    empty[last] |= sheet.table.iloc[last, 0].str.lower().isin(_TOTALS).to_numpy()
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


def one_spelling(labels: np.ndarray, name: str, source: str, findings: Findings) -> np.ndarray:
    """A label that was typed in several ways, such as Sham and sham, is one label."""
    usual, spelling = dict[str, str](), {}
    for label in pd.Series(labels, dtype=object).value_counts().index:
        key = normalize("NFKC", label).casefold().rstrip(".")
        spelling[label] = usual.setdefault(key, label)
        if spelling[label] != label:
            message = f"In {name}, '{label}' was read as '{spelling[label]}'."
            findings.add(READ, "spellings", message, source=source)
    return map_cells(labels, spelling.__getitem__)


def _kept(sheet: Sheet, findings: Findings) -> dict[str, np.ndarray]:
    """The columns named by --keep that vary within a person. Each label gets one of 0 and 1."""
    asked, columns = set(map(name_key, sheet.options.keep)), dict[str, np.ndarray]()
    for name in (name for name in sheet.spare if name_key(name) in asked):
        cells = sheet.table[name]
        if cells.groupby(sheet.cells("participant").to_numpy()).nunique().max() < 2:
            continue
        absent = cells.isin(NO_LABEL)
        labels = sorted(cells[~absent].str.lower().unique())
        if (to_numbers(cells).notna() | is_missing(cells)).mean() > 0.5:
            found = {name: sheet.matrix([name])[:, 0]}
        elif len(labels) <= _MOST_KEPT_LABELS:
            found = {
                f"{name}_{x}": np.where(absent, np.nan, cells.str.lower() == x) for x in labels
            }
        else:
            raise ManyarmsError(
                f"{sheet.source}: {name} has {len(labels):,} different texts. A column of rounds "
                f"can be kept if it holds numbers, or up to {_MOST_KEPT_LABELS} labels."
            )
        found = {re.sub(r"\W+", "_", each): x for each, x in found.items()}
        message = f"Models can read {name} as {', '.join(found)}."
        findings.add(READ, "kept columns", message, source=sheet.source)
        columns |= {KEPT + each: x for each, x in found.items()}
    return columns


def labelled_rows(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    """Whose each row is, where it came from, and its session, condition and block."""
    labels = {
        role: one_spelling(sheet.labels(role), role, sheet.source, findings)
        for role in ("session", "condition", "block")
    }
    fix = "That word stands for everyone. Rename the condition."
    sheet.refuse(labels["condition"] == EVERYONE, "condition", fix)
    carried = {name: sheet.matrix([name])[:, 0] for name in sheet.carried}
    carried |= _kept(sheet, findings)
    return sheet.origins().assign(
        **labels, **{n: x for n, x in carried.items() if np.isfinite(x).any()}
    )


def times(sheet: Sheet, column: str) -> np.ndarray:
    """Response times. One that cannot be read becomes -1, so that `in_seconds` reports it."""
    numbers = to_numbers(sheet.cells(column)).to_numpy()
    return np.where(np.isnan(numbers) & ~is_missing(sheet.cells(column)), -1, numbers)


def without_codes(
    rows: pd.DataFrame, made: pd.Series, codes: MissingCodes, findings: Findings
) -> pd.DataFrame:
    """With no code among the rewards and times, and with the times in seconds.

    Where no choice was `made`, whatever they hold is a filler.
    """
    for name in ("reward", "rt"):
        rows[name] = codes.without(rows[name].where(made).to_numpy(), name)
    codes.ask_about_numbers(rows, ["reward", "rt"])
    return _in_seconds(rows, findings)


def _in_seconds(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Each file has its own unit, or each person if files were pasted together. Times that cannot
    be true are blanked."""
    given = rows["rt"].where(rows["rt"] > 0)
    of_file, own = (
        given.groupby([rows[key] for key in keys]).transform("median")
        for keys in (["source"], ["source", "participant"])
    )
    milliseconds = own > np.where(of_file > _MILLISECONDS_FROM, 10, _MILLISECONDS_FROM)
    for source, marks in milliseconds[own.notna()].groupby(rows["source"]):
        if marks.all():
            message = f"The median time is above {_MILLISECONDS_FROM}, so times are milliseconds."
            findings.add(READ, "response time", message, source=str(source))
        elif marks.any():
            message = "Some people's times are in seconds, and these were read as milliseconds"
            findings.add_rows(CHECK, "response time", rows.loc[marks.index[marks]], message)
    seconds = rows["rt"].to_numpy() / np.where(milliseconds, 1000, 1)
    impossible = (seconds <= 0) | (seconds > LONGEST_SECONDS)
    if impossible.any():
        message = "An impossible or unreadable response time was blanked; the choice is kept"
        findings.add_rows(SET_ASIDE, "response time", rows[impossible], message)
    return rows.assign(rt=np.where(impossible, np.nan, seconds))


def _what_tells_apart(one: pd.Series, other: pd.Series, sheets: list[Sheet]) -> str:
    """The option that would put two rows with one round's number in different games."""
    if one["source"] != other["source"]:
        return (
            "If the files hold different people, add --ids per-file. If they hold different "
            "sessions, conditions or games, say so by their names, as in --names '*_{session}'."
        )
    sheet = next(s for s in sheets if one["source"] in s.table.index.unique(0))
    table, counter = sheet.table.loc[one["source"]], sheet.columns.get(sheet.layout.place)
    keys = [name for role, name in sheet.columns.items() if role in (*_KEYS, sheet.layout.place)]
    for name in [*sheet.spare, *filter(None, [sheet.columns.get("phase")])] if counter else ():
        if table[name].nunique() <= len(table) / 4 and not table.duplicated([*keys, name]).any():
            changes = (table != table.shift()).sum()
            if changes[name] > changes[counter] and to_numbers(table[name]).notna().all():
                swapped = f"--column game={quoted(counter)} --column round={quoted(name)}"
                return f"If {counter} numbers the games, add {swapped}."
            return (
                f"{name} tells them apart: add --column game={quoted(name)}, or give it the role "
                "session, condition or participant."
            )
    return (
        "If they belong to different games, say which column tells them apart with --column "
        "game=NAME, session=NAME or condition=NAME. If none does, and a game begins wherever the "
        "count starts again, add --column game=restart."
    )


def without_repeats(
    rows: pd.DataFrame, place: list[str], sheets: list[Sheet], findings: Findings
) -> pd.DataFrame:
    """A row that was pasted twice counts once; two that disagree are refused."""
    if not (again := rows.duplicated(place)).any():
        return rows
    copies = rows.drop(columns=["source", "line"]).duplicated()
    if (differing := again & ~copies).any():
        other = rows.loc[differing.idxmax()]
        one = rows[(rows[place] == other[place]).all(axis=1)].iloc[0]
        raise ManyarmsError(
            f"{one['source']}, line {one['line']} and {other['source']}, line {other['line']} are "
            f"both {place[-1]} {one[place[-1]]} of participant {one['participant']}, and they "
            f"differ. {_what_tells_apart(one, other, sheets)} Otherwise, remove one."
        )
    findings.add_rows(SET_ASIDE, "repeated rows", rows[again], "Exact repeats were counted once")
    return rows[~again].reset_index(drop=True)


def without_idle_people(rows: pd.DataFrame, choice: str, findings: Findings) -> pd.DataFrame:
    idle = rows[choice].isna().groupby(rows["participant"]).transform("all")
    findings.add_rows(SET_ASIDE, "no choices", rows[idle], "Left out, since no row has a choice")
    return rows[~idle]


def without_half_rows(rows: pd.DataFrame, choice: str, findings: Findings) -> pd.DataFrame:
    """Treat a choice without a reward as missed, since models need both."""
    half = rows[choice].notna() & rows["reward"].isna()
    message = "A choice with no reward counts as a round with no choice"
    findings.add_rows(SET_ASIDE, "incomplete rows", rows[half], message)
    return rows.assign(**{name: rows[name].mask(half) for name in (choice, "rt")})
