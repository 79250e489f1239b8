"""Stimulus sets: reading the draws, and finding the set that each game was really played on."""

from collections.abc import Mapping
from itertools import takewhile
from string import ascii_uppercase

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.choices import MAX_COUNT
from manyarms.modeling.data.importing.findings import CHECK, READ, Findings, some
from manyarms.modeling.data.importing.ordering import natural_order
from manyarms.modeling.data.importing.per_arm import MAX_ARMS
from manyarms.modeling.data.importing.sheet import Sheet
from manyarms.table_files import is_missing, map_cells
from manyarms.tasks.game import PRACTICE
from manyarms.tasks.schedule import by_arm

MAX_SETS = 1000
EXPORTED = "set_draw"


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
        rewards = sheet.matrix(_arm_columns(sheet))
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
        code, number = games[["participant", "game"]].iloc[place]
        share = f"{agreeing[place]:.0f} of {played[place]:.0f} rewards"
        message = (
            "A game's rewards come from another set than its label names, and that one is used "
            f"(game {number} is labelled {labels[place]}, but {share} are {found[place]}'s)."
            if found[place]
            else "A game matches no set, so it is not compared with optimal play "
            f"(game {number}, at best {share})."
        )
        findings.add(CHECK, "set label", message, code)
    if unlabelled := np.sum((labels == "") & (found != "")):
        findings.add(
            READ, "sets", f"{unlabelled:,} games name no set; theirs was found from the rewards."
        )
    for name, table in sets.items():
        _report_other_rewards(rows[found[game] == name], name, table, findings)
    return found[game]


def _contradicting(rows: pd.DataFrame, table: np.ndarray) -> pd.DataFrame:
    drawn = _drawn(rows, table)
    return rows.assign(drawn=drawn)[np.abs(drawn - rows["reward"].to_numpy()) > 0]


def _report_other_rewards(
    rows: pd.DataFrame, name: str, table: np.ndarray, findings: Findings
) -> None:
    differing = _contradicting(rows, table)[["participant", "round", "arm", "drawn", "reward"]]
    for code, number, arm, listed, seen in differing.to_numpy().tolist():
        message = (
            "The draws differ from what participants saw, and benchmarks use what they saw "
            f"({name}, round {number}, arm {arm:g} has {listed:g}, but paid {seen:g})."
        )
        findings.add(CHECK, "draws", message, code)


def as_seen(sets: Mapping[str, np.ndarray], rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """Where nobody who played a set's cell saw its value, it takes what most of them saw."""
    corrected = dict(sets)
    for name, own in rows[rows["set"] != ""].groupby("set"):
        corrected[str(name)] = table = sets[str(name)].copy()
        plays = own.groupby(["round", "arm"]).size()
        for (number, arm), seen in _contradicting(own, table).groupby(["round", "arm"])["reward"]:
            if len(seen) == plays[number, arm]:
                table[number - 1, int(arm) - 1] = seen.mode()[0]
    return corrected


def with_draws(
    rows: pd.DataFrame, sets: Mapping[str, np.ndarray], stem: str = "draw"
) -> pd.DataFrame:
    """With what each arm would have paid in each row's round, by its set."""
    draws = np.full((len(rows), next(iter(sets.values())).shape[1]), np.nan)
    for name, table in sets.items():
        own = ((rows["set"] == name) & (rows["round"] <= len(table))).to_numpy()
        draws[own] = table[rows["round"].to_numpy()[own] - 1]
    return rows.assign(**dict(zip(by_arm(stem, draws.shape[1]), draws.T, strict=True)))


def exported_sets(sheets: list[Sheet]) -> dict[str, np.ndarray]:
    """Our exports have each round's draws beside it."""
    sets: dict[str, np.ndarray] = {}
    for sheet in sheets:
        if sheet.ours and (names := [n for n in by_arm(EXPORTED, MAX_ARMS) if n in sheet.table]):
            draws = pd.DataFrame(sheet.matrix(names))
            keys = [sheet.table["set"].to_numpy(), sheet.counts("round", MAX_COUNT)]
            for name, table in draws.groupby(keys).first().dropna().groupby(level=0):
                rounds = table.droplevel(0)
                sets[str(name)] = rounds.reindex(range(1, rounds.index.max() + 1)).to_numpy()
    return sets
