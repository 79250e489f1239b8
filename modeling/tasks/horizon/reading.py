"""The Horizon task's layouts, as rows of `Dataset.horizon`."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import GAME
from manyarms.modeling.data.importing import choices
from manyarms.modeling.data.importing.findings import CHECK, READ, SET_ASIDE, Findings
from manyarms.modeling.data.importing.layouts import Sheet, missing_column
from manyarms.modeling.tasks.horizon.layouts import LONG, ONLINE, TIDY_HORIZON, WIDE
from manyarms.table_files import map_cells
from manyarms.tasks.horizon.design import FORCED_TRIALS

MAX_TRIALS = 100
_LEFT_AND_RIGHT = {WIDE.title: ("1", "2"), LONG.title: ("0", "1"), ONLINE.title: ("1", "0")}
_CODINGS = (("0", "1"), ("1", "2"), ("LEFT", "RIGHT"), ("L", "R"))


def _sides(sheet: Sheet, column: str) -> np.ndarray:
    labels = map_cells(sheet.cells(column), choices.arm_label)
    left, right = _LEFT_AND_RIGHT.get(sheet.layout.title) or max(
        _CODINGS, key=lambda coding: sum((labels == label).sum() for label in coding)
    )
    sides = np.select([labels == left, labels == right], [0.0, 1.0], np.nan)
    sheet.refuse(
        np.isnan(sides) & (labels != ""), column, f"Give {left} for left or {right} for right."
    )
    return sides


def _games(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    """For each row of the file: whose it is, its game, and that game's length and means."""
    rows = choices.people_and_conditions(sheet, findings)
    for name in ("mean_left", "mean_right"):
        rows[name] = sheet.numbers(name)
        sheet.refuse(rows[name].isna(), name, "Give the machine's mean.")
    rows["horizon"] = sheet.counts("horizon", MAX_TRIALS)
    people = [rows["participant"], rows["condition"]]
    if "game" not in sheet.columns:
        findings.add(
            READ, "games", "Games were numbered in the order of the rows.", source=sheet.source
        )
        return rows.assign(game=rows.groupby(people).cumcount() + 1)
    games = pd.Series(sheet.counts("game", choices.MAX_COUNT))
    rows["game"] = games + (games == 0).any()
    parts = [
        pd.Series(sheet.labels(part)) for part in ("session", "block") if part in sheet.columns
    ]
    if parts:
        # Where the numbering starts again in each session or block, it is made to run on.
        places = [
            part.map({s: n for n, s in enumerate(choices.natural_order(part.unique()))})
            for part in parts
        ]
        order = rows.groupby([*places, rows["game"]]).ngroup()
        if order.groupby([*people, rows["game"]]).nunique().max() > 1:
            rows["game"] = order.groupby(people).rank(method="dense").astype("int64")
    return rows


def _free_choices(sheet: Sheet, lengths: pd.Series) -> pd.Series:
    fix = f"Give the game's length with its {FORCED_TRIALS} forced trials, such as 5 or 10."
    sheet.refuse(lengths <= FORCED_TRIALS, "horizon", fix)
    return lengths - FORCED_TRIALS


def _wide_rows(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    def column(name: str) -> str:
        if not (found := sheet.named(name)):
            raise missing_column(sheet, name)
        return found

    sheet = choices.played_rows(sheet, "horizon", column("c1"), findings)
    games = _games(sheet, findings)
    lengths = games["horizon"].to_numpy()
    games["horizon"] = _free_choices(sheet, games["horizon"])
    trials = np.arange(1, lengths.max(initial=FORCED_TRIALS) + 1)
    sides = np.column_stack([_sides(sheet, column(f"c{n}")) for n in trials])
    rewards = np.column_stack([sheet.numbers(column(f"r{n}")) for n in trials])
    times = np.column_stack([choices.times(sheet, sheet.named(f"rt{n}") or "rt") for n in trials])
    if "uc" in sheet.columns:
        differs = np.abs(sides[:, :FORCED_TRIALS].sum(axis=1) - sheet.numbers("uc")) > 0
        message = "uc is not the number of 2s in c1 to c4; the choices were trusted"
        findings.add_rows(CHECK, "forced plays", games[differs], message)
    game, trial = np.nonzero(trials <= lengths[:, None])
    rows = games.iloc[game].reset_index(drop=True)
    return rows.assign(
        trial=trial + 1, side=sides[game, trial], reward=rewards[game, trial], rt=times[game, trial]
    )


def _long_rows(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    sheet = choices.played_rows(sheet, "trial", "side", findings)
    rows, trials = _games(sheet, findings), sheet.counts("trial", MAX_TRIALS)
    rows["trial"] = trials + (trials == 0).any()
    if sheet.layout is not TIDY_HORIZON or (rows["trial"] <= rows["horizon"]).all():
        rows["horizon"] = _free_choices(sheet, rows["horizon"])
    beyond = rows["trial"] > rows["horizon"] + FORCED_TRIALS
    sheet.refuse(beyond, "trial", "The game's horizon allows fewer trials. Correct one of the two.")
    return rows.assign(
        side=_sides(sheet, "side"), reward=sheet.numbers("reward"), rt=choices.times(sheet, "rt")
    )


def is_usable(rows: pd.DataFrame) -> pd.Series:
    """Whether each row's game has all its forced trials, and got as far as a free one."""
    forced = (rows["trial"] <= FORCED_TRIALS) & rows["side"].notna()
    needed = forced | (rows["trial"] == FORCED_TRIALS + 1)
    return needed.groupby([rows[name] for name in GAME]).transform("sum") == FORCED_TRIALS + 1


def without_unbegun_games(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Drop the games in which a recorded session stopped before the first free choice."""
    usable = is_usable(rows)
    for code, games in rows[~usable].groupby("participant")["game"].nunique().items():
        message = f"{games} Horizon game(s) ended before a free choice."
        findings.add(SET_ASIDE, "incomplete games", message, code)
    return rows[usable].reset_index(drop=True)


def horizon_rows(sheets: list[Sheet], findings: Findings) -> pd.DataFrame:
    files = [
        (_wide_rows if sheet.layout is WIDE else _long_rows)(sheet, findings) for sheet in sheets
    ]
    rows = pd.concat([choices.in_seconds(rows, findings) for rows in files], ignore_index=True)
    rows = choices.without_repeats(rows, [*GAME, "trial"], findings)
    rows = choices.without_half_rows(rows, "side", findings)
    rows = choices.without_idle_people(rows, "side", findings)
    usable = is_usable(rows)
    message = "Games that lack a forced trial, or the first free one, were left out"
    findings.add_rows(SET_ASIDE, "incomplete games", rows[~usable], message)
    findings.add_rows(
        CHECK, "no choice", rows[usable & rows["side"].isna()], "Trials have no choice"
    )
    return rows[usable]
