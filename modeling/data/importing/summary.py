"""The audit's opening: how the files were understood, for a person to check at a glance."""

import re

import pandas as pd

from manyarms.modeling.data.dataset import GAME, Arms, Dataset
from manyarms.modeling.data.importing.findings import CHECK, READ, SUMMARY, Findings, some
from manyarms.modeling.data.importing.sheet import Sheet
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.table_files import name_key

_FIRST = ("participant", "session", "condition", "block", "game", "round", "trial", "arm", "side")


def _amount(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _span(counts: pd.Series) -> str:
    return " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))


def _size(title: str, rows: pd.DataFrame, arms: Arms) -> str:
    games = rows.groupby(GAME, sort=False).size()
    each = games.groupby("participant").size()
    return (
        f"{_amount(len(each), 'participant')}, {_amount(rows['session'].nunique(), 'session')}, "
        f"{_amount(len(games), 'game')} ({_span(each)} each), {len(rows):,} {title} rounds "
        f"({_span(games)} a game), {arms.count} arms."
    )


def _conditions(data: Dataset) -> str:
    pairs = pd.concat(rows[["participant", "condition"]] for rows in data.rounds.values())
    pairs = pairs.drop_duplicates()
    sizes = pairs["condition"].value_counts()
    design = "within" if pairs["participant"].duplicated().any() else "between"
    listed = some((f"{label} ({sizes[label]:,})" for label in data.groups), 20)
    return f"Conditions, {design} people: {listed}."


def _columns(sheet: Sheet, imported: set[str]) -> str:
    named = sheet.columns | {role: ", ".join(each.names) for role, each in sheet.per_arm.items()}
    roles = [
        role if name_key(named[role]) == name_key(role) else f"{role} = {named[role]}"
        for role in sorted(named, key=lambda role: (*_FIRST, role).index(role))
    ]
    spare = [n for n in sheet.spare if not re.fullmatch(sheet.layout.trial_columns, name_key(n))]
    about_people = [name for name in spare if name_key(name) in imported]
    kept = [
        n
        for n in spare
        if n not in about_people and name_key(n) in map(name_key, sheet.options.keep)
    ]
    unused = [name for name in spare if name not in about_people + kept]
    parts = [f"{len(sheet.table):,} rows of {sheet.layout.title}.", f"Roles: {'; '.join(roles)}."]
    parts += [f"Participant columns: {some(about_people, 30)}."] if about_people else []
    parts += [f"Kept: {some(kept, 30)}."] if kept else []
    return " ".join([*parts, f"Unused: {some(unused, 30) or 'none'}."])


def summarise(data: Dataset, sheets: list[Sheet], findings: Findings) -> None:
    lines = []
    for task in data.tasks:
        analysis, arms = analysis_of(task), data.arms[task]
        lines += [
            _size(analysis.title, data.rounds[task], arms),
            f"The best arm comes from {arms.best_source}."
            if arms.best_source
            else "The best arm is unknown, so hit rates are null. To state it, add --column "
            "means=A,B, draws=A,B or correct=NAME, or list the --arms from best to worst.",
            f"Rewards are scaled by a first expectation of {arms.prior_mean:.3g} and an SD of "
            f"{arms.sd:.3g}, from {arms.scale_words}.",
        ]
    for line in [*lines, *([_conditions(data)] if data.groups else [])]:
        findings.add(READ, SUMMARY, line)
    imported = set(map(name_key, data.participants.columns))
    for sheet in sheets:
        findings.add(READ, SUMMARY, _columns(sheet, imported), source=sheet.source)
    codes = data.participants.index
    for code in codes[codes.str.casefold().duplicated(keep=False)]:
        message = "Another ID differs only in letter case. They count as two people."
        findings.add(CHECK, "similar IDs", message, code)
