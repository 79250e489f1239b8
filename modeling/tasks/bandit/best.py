"""What a table says of each round's arms: their means, their draws, and which was best."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.data.importing import per_arm
from manyarms.modeling.data.importing.findings import SET_ASIDE, Findings
from manyarms.modeling.data.importing.options import quoted
from manyarms.modeling.data.importing.sheet import Sheet
from manyarms.modeling.tasks.bandit import doubts
from manyarms.modeling.tasks.bandit.arms import are_counted, in_order
from manyarms.table_files import is_missing, name_key
from manyarms.tasks.schedule import by_arm

_SIDES = ({"LEFT", "RIGHT"}, {"L", "R"})
STEMS = {"best": "best", "means": "mean", "draws": "draw"}
_SOURCES = {
    "best1": "the file’s record of which arm was correct",
    "mean1": "each arm’s means",
    "draw1": "each arm’s draws, as the one that paid most in the round",
}


def without_sparse_families(sheet: Sheet, findings: Findings) -> Sheet:
    """reward_left and reward_right may be filled for the chosen arm alone."""
    families = dict(sheet.per_arm)
    for role, family in sheet.per_arm.items():
        filled = np.all([~is_missing(sheet.table[name]) for name in family.names], axis=0)
        if not filled.any() and not sheet.ours:
            del families[role]
            message = f"{', '.join(family.names)} are never all filled, so they were not used."
            findings.add(SET_ASIDE, "best arm", message, source=sheet.source)
    return replace(sheet, per_arm=families)


def _orders(names: Sequence[str], labels: list[str]) -> str:
    if len(labels) > 2:
        wanted = ",".join(f"MEAN_OF_{label}" for label in labels)
        return f"List them in the order of the choices, as --column means={quoted(wanted)}."
    return " ".join(
        f"If {names[0]} is {label}'s, add --column means={quoted(','.join(order))}."
        for label, order in zip(labels, (names, names[::-1]), strict=True)
    )


def _sides_chosen(sheet: Sheet, role: str, rows: pd.DataFrame) -> np.ndarray | None:
    """0 for left and 1 for right, if the values are by side and the arms change sides."""
    names = sheet.per_arm[role].names
    if len(names) != 2 or "left" not in name_key(names[0]) or sheet.ours:
        return None
    for name in sheet.spare:
        if {*map(str.upper, sheet.table[name].unique())} - {"", "NA"} in _SIDES:
            cells = sheet.choices(name)
            sides = pd.Series(cells).str[:1].map({"L": 0.0, "R": 1.0}).to_numpy(float)
            chosen = re.search("resp|choice|chosen|key|press", name_key(name))
            if (chosen or name_key(name) == "side") and not doubts.go_together(rows, cells):
                return sides
    if doubts.CHOSEN_THING.fullmatch(name_key(sheet.columns["arm"])) and role not in sheet.stated:
        raise ManyarmsError(
            f"{sheet.source}: {' and '.join(names)} are by side, and no column says which side was "
            f"chosen. If the arms never change sides, add --column {role}={quoted(','.join(names))}"
            f", in the order of their labels. Otherwise add --column {role}=none."
        )
    return None


def _family(sheet: Sheet, role: str, rows: pd.DataFrame, labels: list[str]) -> np.ndarray:
    """Row × arm. Columns follow the labels' own order, if they have one, and else --arms."""
    names, listed = sheet.per_arm[role].names, not isinstance(sheet.options.arms, int | None)
    if len(names) != len(labels):
        raise ManyarmsError(
            f"{sheet.source}: {', '.join(names)} are {len(names)} columns, for {len(labels)} arms. "
            f"Name each arm's with --column {role}=A,B, or none with --column {role}=none."
        )
    certain = are_counted(labels) or sheet.per_arm[role].labelled
    ordered = in_order(labels) if certain else labels
    places = rows["arm"].map({label: n for n, label in enumerate(ordered)}).to_numpy(float)
    if (sides := _sides_chosen(sheet, role, rows)) is not None:
        # Each side's value goes to the arm that was there.
        values = per_arm.in_arm_order(sheet, role, sides, rows["reward"].to_numpy())
        values = np.where((sides == places)[:, None], values, values[:, ::-1])
        values[np.isnan(sides + places)] = np.nan
    elif role == "means" and not (certain or listed or role in sheet.stated):
        raise ManyarmsError(
            f"{sheet.source}: nothing says which of {', '.join(names)} is the mean of which "
            f"choice. {_orders(names, labels)}"
        )
    else:
        values = per_arm.in_arm_order(sheet, role, places, rows["reward"].to_numpy())
    if role == "draws":  # what people saw is what counts
        paid = ~np.isnan(places + rows["reward"].to_numpy())
        values[paid, places[paid].astype(int)] = rows["reward"][paid]
    chances = role == "means" and per_arm.is_a_chance(names[0])
    if chances and role not in sheet.stated and rows["reward"].nunique() > 2:
        raise ManyarmsError(
            f"{sheet.source}: {', '.join(names)} look like chances of winning, but the rewards "
            "vary in size. If the highest marks the best arm, add --column "
            f"means={','.join(names)}. If not, name the expected rewards there, or add "
            "--column means=none."
        )
    if chances and rows["reward"].nunique() == 2 and not sheet.ours:
        loss, win = rows["reward"].min(), rows["reward"].max()
        values = loss + (win - loss) * values / (100 if np.nanmax(values) > 1 else 1)
    return values[:, [ordered.index(label) for label in labels]]


def _marked(named: np.ndarray, labels: list[str]) -> np.ndarray:
    marks = named[:, None] == np.array(labels, dtype=object)
    return np.where(marks.any(axis=1, keepdims=True), marks, np.nan)


def _ask_what_correct_means(sheet: Sheet, rows: pd.DataFrame, flags: np.ndarray) -> None:
    name, rewards = sheet.columns["correct"], rows["reward"]
    hits = pd.Series(flags, rows.index).where(rows["arm"] != "")
    ranges = rewards.groupby(hits).agg(["min", "max"])
    if len(ranges) == 2 and ranges.at[0, "max"] < ranges.at[1, "min"]:
        raise ManyarmsError(
            f"{sheet.source}: {name} is 1 exactly when the reward is high, so it may only mark a "
            f"win. If it marks a choice of the best arm, add --column correct={quoted(name)}. If "
            "not, add --column correct=none."
        )
    matches = (rows["arm"] == sheet.choices("correct")).astype(float).where(hits.notna())
    if matches.std() and hits.std() and matches.corr(rewards) > max(hits.corr(rewards), 0):
        raise ManyarmsError(
            f"{sheet.source}: {name} may say whether the choice was correct, or which arm was. Add "
            f"--column correct={quoted(name)} for the first, or --column best={quoted(name)} for "
            "the second."
        )


def _correct(sheet: Sheet, rows: pd.DataFrame, labels: list[str]) -> np.ndarray | None:
    """Row × arm. Among over two arms, a correct choice says nothing of the others."""
    for role in sorted(
        filter(sheet.columns.get, ("best", "correct")), key=lambda r: r not in sheet.stated
    ):
        named, flags = sheet.choices(role), sheet.flags(role)
        given = (named != "") & (rows["arm"] != "").to_numpy()
        are_flags, are_arms = ~np.isnan(flags[given]), np.isin(named[given], labels)
        if are_arms.all() and given.any() and (role == "best" or not are_flags.all()):
            return _marked(named, labels)
        if role in sheet.stated:
            wrong = np.zeros(len(named), bool)
            wrong[given] = ~(are_arms if role == "best" else are_flags)
            sheet.refuse(wrong, role, f"Give {'an arm' if role == 'best' else '1 or 0'}.")
        elif not are_flags.all() or len(set(flags[given])) < 2:
            continue  # such as a score of the person's
        else:
            _ask_what_correct_means(
                replace(sheet, columns={"correct": sheet.columns[role]}), rows, flags
            )
        chosen = _marked(rows["arm"].to_numpy(), labels)
        others = 1 - flags[:, None] if len(labels) == 2 else np.nan
        return np.where(chosen == 1, flags[:, None], others + 0 * chosen)
    return None


def arm_columns(sheet: Sheet, rows: pd.DataFrame, labels: list[str]) -> dict[str, np.ndarray]:
    """mean1…, draw1… and best1… for a sheet's rows, as far as it has them."""
    found = {STEMS[role]: _family(sheet, role, rows, labels) for role in sheet.per_arm}
    wanted = not found or {"best", "correct"} & sheet.stated
    if "best" not in found and wanted and (best := _correct(sheet, rows, labels)) is not None:
        found["best"] = best
    return {
        name: column
        for stem, values in found.items()
        for name, column in zip(by_arm(stem, len(labels)), values.T, strict=True)
    }


def with_best_source(arms: Arms, rows: pd.DataFrame, ranking: str) -> Arms:
    """`ranking` names what lists the arms from best to worst, if anything does."""
    source = next((source for name, source in _SOURCES.items() if name in rows), "")
    return replace(arms, ranked=bool(ranking) and not source, best_source=source or ranking)
