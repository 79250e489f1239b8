"""Stimulus sets: reading the draws, and finding the set that each game was really played on."""

from collections.abc import Mapping
from itertools import takewhile
from string import ascii_uppercase

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.choices import MAX_COUNT, natural_order
from manyarms.modeling.data.importing.findings import CHECK, READ, Findings, some
from manyarms.modeling.data.importing.layouts import Sheet
from manyarms.modeling.tasks.bandit.arms import MAX_ARMS
from manyarms.table_files import is_missing, map_cells
from manyarms.tasks.game import PRACTICE

MAX_SETS = 1000


def _arm_columns(sheet: Sheet) -> list[str]:
    lettered = sheet.columns["first"] == sheet.named("A")
    names = ascii_uppercase if lettered else (f"arm{n}" for n in range(1, MAX_ARMS + 1))
    return [name for name in takewhile(bool, map(sheet.named, names)) if name]


def read_draws(sheets: list[Sheet]) -> dict[str, np.ndarray]:
    """Each set's rewards, round × arm."""
    sets: dict[str, np.ndarray] = {}
    for whole in sheets:
        sheet = whole.rows(
            ~(
                is_missing(whole.cells("round"))
                | is_missing(whole.cells("first")) & is_missing(whole.cells("second"))
            )
        )
        rounds = sheet.counts("round", MAX_COUNT)
        rewards = np.column_stack([sheet.numbers(name) for name in _arm_columns(sheet)])
        names = map_cells(sheet.cells("set"), lambda name: name.lower() or "set1")
        if len(sets) + len(set(names)) > MAX_SETS:
            raise ManyarmsError(
                f"{sheet.source} is over the limit of {MAX_SETS:,} sets. Check its Set column."
            )
        for name in natural_order(set(names) - {PRACTICE}):
            own = names == name
            order = np.argsort(rounds[own])
            if name in sets or not np.array_equal(
                rounds[own][order] - min(rounds[own].min(), 1), np.arange(own.sum())
            ):
                raise ManyarmsError(
                    f"{sheet.source}: the set '{name}' must have each round exactly once. Check "
                    "the columns Round and Set."
                )
            sets[name] = rewards[own][order]
    if len({table.shape[1] for table in sets.values()}) > 1:
        raise ManyarmsError(
            f"{some(s.source for s in sheets)} differ in their number of arms. Import them apart."
        )
    return sets


def _drawn(rows: pd.DataFrame, table: np.ndarray) -> np.ndarray:
    """What the table holds for each row's choice; NaN if there was none, or the table ends."""
    rounds, arms = rows["round"].to_numpy(), rows["arm"].to_numpy()
    inside = (rounds <= len(table)) & (arms <= table.shape[1])
    drawn = np.full(len(rows), np.nan)
    drawn[inside] = table[rounds[inside] - 1, arms[inside].astype(int) - 1]
    return drawn


def matching_sets(
    rows: pd.DataFrame, sets: Mapping[str, np.ndarray], findings: Findings
) -> np.ndarray:
    """For each row, the set that holds most of its game's rewards, or "" if none holds half."""
    if not sets or rows.empty:
        return np.full(len(rows), "", dtype=object)
    game, rewards = (
        rows.groupby(["participant", "game"]).ngroup().to_numpy(),
        rows["reward"].to_numpy(),
    )
    games = rows.iloc[np.unique(game, return_index=True)[1]]
    names, labels = np.array(list(sets), dtype=object), map_cells(games["labelled_set"], str.lower)
    hits = np.array([np.bincount(game, _drawn(rows, table) == rewards) for table in sets.values()])
    played = np.bincount(game, ~np.isnan(rewards))
    best = (hits + 0.5 * (names[:, None] == labels)).argmax(axis=0)  # the label breaks a tie
    agreeing = hits.max(axis=0)
    found = np.where(
        (2 * agreeing > played) | (played == 0) & (names[best] == labels), names[best], ""
    )
    for place in np.flatnonzero((found == "") | (labels != "") & (found != labels)):
        share = f"{agreeing[place]:.0f} of {played[place]:.0f} rewards"
        message = (
            f"is labelled {labels[place]}, but {share} come from {found[place]}, which is used"
            if found[place]
            else f"matches no set (at best {share}), so it is not compared with optimal play"
        )
        code, number = games[["participant", "game"]].iloc[place]
        findings.add(CHECK, "set label", f"Game {number} {message}.", code)
    if unlabelled := np.sum((labels == "") & (found != "")):
        findings.add(
            READ, "sets", f"{unlabelled:,} games name no set; theirs was found from the rewards."
        )
    for name, table in sets.items():
        _report_other_rewards(rows[found[game] == name], name, table, findings)
    return found[game]


def _report_other_rewards(
    rows: pd.DataFrame, name: str, table: np.ndarray, findings: Findings
) -> None:
    drawn = _drawn(rows, table)
    differing = rows.assign(drawn=drawn)[np.abs(drawn - rows["reward"].to_numpy()) > 0]
    people: dict[tuple[float, ...], list[str]] = {}
    for code, *cell in (
        differing[["participant", "round", "arm", "drawn", "reward"]].to_numpy().tolist()
    ):
        people.setdefault(tuple(cell), []).append(code)
    for (number, arm, listed, seen), codes in sorted(people.items()):
        findings.add(
            CHECK,
            "draws",
            f"In {name}, round {number}, arm {arm:g}, the draws have {listed:g} where "
            f"{len(codes)} participant(s) saw {seen:g}: {some(codes)}. Both are kept as they are.",
        )
