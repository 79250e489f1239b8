"""The Horizon task's layouts, as rows of `Dataset.horizon`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import GAME, MEASURED, Arms
from manyarms.modeling.data.importing import choices, per_arm, scale
from manyarms.modeling.data.importing.findings import CHECK, READ, SET_ASIDE, Findings
from manyarms.modeling.data.importing.games import numbered_sessions
from manyarms.modeling.data.importing.layouts import missing_column
from manyarms.modeling.data.importing.missing import MissingCodes
from manyarms.modeling.data.importing.options import NONE
from manyarms.modeling.data.importing.ordering import natural_order
from manyarms.modeling.data.importing.sheet import PerArm, Sheet
from manyarms.modeling.tasks.horizon.layouts import LONG, ONLINE, WIDE
from manyarms.table_files import to_numbers
from manyarms.tasks.horizon.design import FORCED_TRIALS
from manyarms.tasks.horizon.optimal import REWARD_SD

MAX_TRIALS = 100
PUBLISHED = Arms(2, sd=REWARD_SD)
_LEFT_AND_RIGHT = {WIDE.title: ("1", "2"), LONG.title: ("0", "1"), ONLINE.title: ("1", "0")}
_CODINGS = (("0", "1"), ("1", "2"), ("LEFT", "RIGHT"), ("L", "R"))
_PER_SIDE = {"means": ["mean_left", "mean_right"], "draws": ["draw_left", "draw_right"]}


def _sides(sheet: Sheet, column: str) -> np.ndarray:
    labels = sheet.choices(column)
    commonest = natural_order(pd.Series(labels[labels != ""]).value_counts().index[:2])
    left, right = _LEFT_AND_RIGHT.get(sheet.layout.title) or max(
        (*_CODINGS, *([commonest] if len(commonest) == 2 else [])),
        key=lambda coding: sum((labels == label).sum() for label in coding),
    )
    sides = np.select([labels == left, labels == right], [0.0, 1.0], np.nan)
    if (strays := np.isnan(sides) & (labels != "")).any():
        code = f"If it means no response, add --missing {labels[strays][0][:60]}."
        sheet.refuse(strays, column, f"Give {left} for left or {right} for right. {code}")
    return sides


def _games(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    """For each row of the file: whose it is, and its game."""
    rows = choices.labelled_rows(sheet, findings)
    if role := next(
        filter(sheet.columns.get, ("game", "block") if sheet.layout.choice else ("game",)), None
    ):
        games = sheet.counts(role, choices.MAX_COUNT)
        rows = rows.assign(game=games + (games == 0).any())
        return rows.assign(block="") if role == "block" else rows
    if sheet.layout.choice:
        raise missing_column(sheet, "game")
    message = "Games were numbered in the order of the rows."
    findings.add(READ, "games", message, source=sheet.source)
    return rows.assign(game=rows.groupby(["source", "participant", "condition"]).cumcount() + 1)


def _running_on(rows: pd.DataFrame) -> pd.Series:
    """Where games are numbered afresh in each session or block, the count is made to run on."""
    blocks = {label: place for place, label in enumerate(natural_order(rows["block"].unique()))}
    order = rows.groupby([rows["session"], rows["block"].map(blocks), rows["game"]]).ngroup()
    people = [rows["participant"], rows["condition"]]
    if order.groupby([*people, rows["game"]]).nunique().max() > 1:
        return order.groupby(people).rank(method="dense").astype("int64")
    return rows["game"]


def _with_each_side(sheet: Sheet, rows: pd.DataFrame) -> pd.DataFrame:
    """With both machines' means and draws, where the file has them."""
    families = {role: each for role, each in sheet.per_arm.items() if len(each.names) == 2}
    if set(_PER_SIDE["means"]) <= set(sheet.columns) and "means" not in sheet.stated:
        families["means"] = PerArm((sheet.columns["mean_left"], sheet.columns["mean_right"]))
    sheet = replace(sheet, per_arm=families)
    for role, names in _PER_SIDE.items():
        played = rows["side"].to_numpy(), rows["reward"].to_numpy()
        rows[names] = per_arm.in_arm_order(sheet, role, *played) if role in families else np.nan
        rows.loc[rows[names].isna().any(axis=1), names] = np.nan  # one side alone says nothing
    return rows


def _free_choices(sheet: Sheet, lengths: np.ndarray) -> np.ndarray:
    fix = f"Give the game's length with its {FORCED_TRIALS} forced trials, such as 5 or 10."
    sheet.refuse(lengths <= FORCED_TRIALS, "horizon", fix)
    return lengths - FORCED_TRIALS


def _wide_rows(sheet: Sheet, codes: MissingCodes, findings: Findings) -> pd.DataFrame:
    def column(stem: str, trial: int) -> str:
        nonlocal sheet
        if not (found := sheet.named(f"{stem}{trial}")):
            if stem == "rt":
                return stem
            raise missing_column(sheet, f"{stem}{trial}")
        role = {"c": "side", "r": "reward"}.get(stem, stem)
        sheet = codes.blanked(sheet, found, role, numbers=stem != "c")
        return found

    first = column("c", 1)
    sheet = choices.played_rows(sheet, "horizon", first, findings)
    lengths = sheet.counts("horizon", MAX_TRIALS)
    games = _games(sheet, findings).assign(horizon=_free_choices(sheet, lengths))
    trials = np.arange(1, lengths.max(initial=FORCED_TRIALS) + 1)
    names = {stem: [column(stem, n) for n in trials] for stem in ("c", "r", "rt")}
    sides = np.column_stack([_sides(sheet, name) for name in names["c"]])
    rewards = sheet.matrix(names["r"])
    times = np.column_stack([choices.times(sheet, name) for name in names["rt"]])
    games = _with_each_side(sheet, games.assign(side=sides[:, 0], reward=rewards[:, 0]))
    if "uc" in sheet.columns:
        differs = np.abs(sides[:, :FORCED_TRIALS].sum(axis=1) - sheet.numbers("uc")) > 0
        message = "uc is not the number of 2s in c1 to c4; the choices were trusted"
        findings.add_rows(CHECK, "forced plays", games[differs], message)
    game, trial = np.nonzero(trials <= lengths[:, None])
    rows = games.iloc[game].reset_index(drop=True)
    return rows.assign(
        trial=trial + 1, side=sides[game, trial], reward=rewards[game, trial], rt=times[game, trial]
    )


def _horizons(sheet: Sheet, rows: pd.DataFrame, findings: Findings) -> np.ndarray:
    """A column of horizons counts all of a game's trials or its free ones, or only labels it."""
    played, labels = rows["trial"].where(rows["side"].notna(), 0), sheet.labels("horizon")
    games = ["source", "participant", "session", "condition", "block", "game"]
    lengths = played.groupby([rows[name] for name in games]).transform("max")
    numbers = to_numbers(sheet.cells("horizon")).to_numpy()
    if sheet.layout in (LONG, ONLINE) or np.mean(lengths <= numbers) > 0.9 and not sheet.ours:
        return _free_choices(sheet, sheet.counts("horizon", MAX_TRIALS))
    if sheet.ours or np.mean((lengths <= numbers + FORCED_TRIALS) & (numbers >= 1)) > 0.9:
        return sheet.counts("horizon", MAX_TRIALS)
    if "horizon" in sheet.columns:
        lengths = lengths.groupby(labels).transform("max")
    message = "Each game's horizon was taken from the number of trials played."
    findings.add(READ, "games", message, source=sheet.source)
    return np.maximum(lengths.to_numpy() - FORCED_TRIALS, 1)


def _long_rows(sheet: Sheet, codes: MissingCodes, findings: Findings) -> pd.DataFrame:
    sheet = choices.trial_rows(sheet, codes, findings)
    trials = sheet.counts("trial", MAX_TRIALS)
    rows = _games(sheet, findings).assign(
        trial=trials + (trials == 0).any(),
        side=_sides(sheet, "side"),
        reward=sheet.numbers("reward"),
        rt=choices.times(sheet, "rt"),
    )
    rows["horizon"] = _horizons(sheet, rows, findings)
    beyond = rows["trial"] > rows["horizon"] + FORCED_TRIALS
    fix = "The game's horizon allows fewer trials. Correct one of the two."
    sheet.refuse(beyond & rows["side"].notna(), "trial", fix)
    if beyond.any():
        message = f"{beyond.sum():,} rows that only pad short games were left out."
        findings.add(READ, "padding", message, source=sheet.source)
    return _with_each_side(sheet, rows)[~beyond]


def is_usable(rows: pd.DataFrame) -> pd.Series:
    """Whether each row's game has all its forced trials, and got as far as a free one."""
    forced = (rows["trial"] <= FORCED_TRIALS) & rows["side"].notna()
    needed = forced | (rows["trial"] == FORCED_TRIALS + 1)
    return needed.groupby([rows[name] for name in GAME]).transform("sum") == FORCED_TRIALS + 1


def without_unbegun_games(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Drop the games in which a recorded session stopped before the first free choice."""
    usable = is_usable(rows)
    for code, games in rows[~usable].groupby("participant")["game"].nunique().items():
        message = f"Horizon games ended before a free choice ({games})."
        findings.add(SET_ASIDE, "incomplete games", message, code)
    return rows[usable].reset_index(drop=True)


def _best_source(rows: pd.DataFrame) -> str:
    sources = {
        "mean_left": "each machine’s mean",
        "draw_left": "each machine’s mean draw in the game",
    }
    return next((source for name, source in sources.items() if rows[name].notna().any()), "")


def read_horizon(
    sheets: list[Sheet], known: Arms | None, findings: Findings
) -> tuple[pd.DataFrame, Arms]:
    ours = all(sheet.ours for sheet in sheets)
    codes = MissingCodes((NONE,) if ours else sheets[0].options.missing, findings)
    files = [(_wide_rows if s.layout is WIDE else _long_rows)(s, codes, findings) for s in sheets]
    rows = pd.concat(files, ignore_index=True)
    rows = choices.without_codes(rows, rows["side"].notna(), codes, findings)
    rows["session"] = numbered_sessions(rows, findings, ours=ours)
    rows["game"] = _running_on(rows)
    rows = choices.without_repeats(rows, [*GAME, "trial"], sheets, findings)
    rows = rows.sort_values([*GAME, "trial"], ignore_index=True)
    rows = choices.without_half_rows(rows, "side", findings)
    rows = choices.without_idle_people(rows, "side", findings)
    usable = is_usable(rows)
    message = "Games that lack a forced trial, or the first free one, were left out"
    findings.add_rows(SET_ASIDE, "incomplete games", rows[~usable], message)
    findings.add_rows(
        CHECK, "no choice", rows[usable & rows["side"].isna()], "Trials have no choice"
    )
    rows = rows[usable]
    arms = replace(known or PUBLISHED, count=2, best_source=_best_source(rows))
    if known and known.scale_source != MEASURED:
        return rows, arms
    forced = rows[rows["trial"] <= FORCED_TRIALS]  # what people choose does not bias these
    return rows, scale.with_scale(arms, forced, "side", sheets, PUBLISHED, within_games=True)
