"""Tables as PsychoPy Builder, jsPsych, Gorilla, E-Prime and spreadsheets save them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.findings import READ, Findings, some
from manyarms.modeling.data.importing.options import quoted
from manyarms.modeling.data.importing.sheet import Sheet
from manyarms.modeling.data.importing.usual_names import LOOP_COUNT, LOOPS
from manyarms.table_files import is_missing, map_cells

BOOKKEEPING = re.compile(
    r"date|expName|expStart|expVersion|psychopyVersion|frameRate|OS|notes|thisRow\.t"
    r"|trial_type|trial_index|time_elapsed|internal_node_id|plugin_version|stimulus|logfile"
    r"|.*\.(this\w+|ran|started|stopped|duration)",
    re.IGNORECASE,
)
PRACTICE = re.compile(r"(?<![a-z])(prac(ti[cs]e)?|tutorial|demo)(?![a-z])", re.IGNORECASE)
_RESPONSES = {".keys": ".rt", ".clicked_name": ".time", ".response": ".rt", ".resp": ".rt"}
_COUNTER = ".thisn"
_KINDS = (
    *("trial_type", "task", "trial_part", "test_part", "sender", "event", "routine", "screen"),
    *("screen name", "zone type", "display"),
)
_LIST = re.compile(r"\[\s*(['\"]?)([^,]*?)\1\s*\]")


def _with_roles(sheet: Sheet, **columns: str) -> Sheet:
    new = {role: name for role, name in columns.items() if role not in sheet.stated and name}
    return replace(sheet, columns=new | sheet.columns)


def with_builder_roles(sheet: Sheet) -> Sheet:
    """Builder names a response after its component. Ours is the one that goes with the rewards."""
    choice, rewards = sheet.layout.choice, sheet.cells("reward")
    responses = [
        name
        for name in sheet.spare
        if name.lower().endswith(tuple(_RESPONSES))
        and (sheet.table[name][~is_missing(rewards)] != "").mean() > 0.5
    ]
    if choice not in sheet.columns and len(responses) > 1:
        raise ManyarmsError(
            f"{sheet.source}: the choice could be {' or '.join(responses)}. Say which, as in "
            f"--column {choice}={quoted(responses[0])}."
        )
    sheet = _with_roles(sheet, **{choice: next(iter(responses), "")})
    component, dot, kind = sheet.columns.get(choice, "").lower().rpartition(".")
    if dot + kind in _RESPONSES:
        sheet = _with_roles(sheet, rt=sheet.named(component + _RESPONSES[dot + kind]) or "")
    for role in (choice, "rt", "reward"):
        if role in sheet.columns and any(cell[:1] == "[" for cell in sheet.cells(role).unique()):
            sheet = sheet.with_cells(sheet.columns[role], map_cells(sheet.cells(role), _only_item))
    return sheet


def _only_item(cell: str) -> str:
    found = _LIST.fullmatch(cell)
    return (found[2] or "None") if found else cell


def refuse_several_clicks(sheet: Sheet) -> None:
    cells = sheet.cells(sheet.layout.choice)
    several = map_cells(cells, lambda cell: cell[:1] == "[").astype(bool)
    fix = "It lists several responses. Leave the one that counted."
    sheet.refuse(several, sheet.layout.choice, fix)


def _with_loops(sheet: Sheet, findings: Findings) -> Sheet:
    """Keep the rows of the loops that pay. Their counters give the round, and the outer ones' the
    block."""
    loops = {
        name[: -len(_COUNTER)]: sheet.table[name].to_numpy()
        for name in sheet.table
        if name.lower().endswith(_COUNTER)
    }
    paid, place = ~is_missing(sheet.cells("reward")), sheet.layout.place
    if not loops or not paid.any():
        return sheet
    innermost, blocks, rounds = (np.full(len(paid), "", dtype=object) for _ in range(3))
    practice = np.zeros(len(paid), bool)

    def pace(name: str) -> float:
        counts = loops[name][paid & (loops[name] != "")]
        return float((counts[1:] != counts[:-1]).mean()) if len(counts) > 1 else 0

    for name in sorted(loops, key=pace):
        inside = loops[name] != ""
        blocks[inside] += rounds[inside] + f" {name} "
        innermost[inside], rounds[inside] = name, loops[name][inside]
        practice |= inside & bool(re.search("prac|tutorial|demo", name.lower()))
    trials = pd.Series(innermost).isin(set(innermost[paid & ~practice]) - {""}).to_numpy()
    if (others := ~trials | practice).any():
        message = f"{others.sum():,} rows of practice and other routines were left out."
        findings.add(READ, "other rows", message, source=sheet.source)
    if place not in sheet.columns:
        sheet = sheet.with_cells(LOOP_COUNT, rounds)
        sheet = sheet.with_cells(LOOPS, blocks) if len(set(blocks[~others])) > 1 else sheet
    return sheet.rows(~others)


def _without_other_screens(sheet: Sheet, findings: Findings) -> Sheet:
    """jsPsych and others write a row for every screen, and a column says which kind it is."""
    kinds = [name for name in map(sheet.named, _KINDS) if name in sheet.spare]
    played = ~is_missing(sheet.cells(sheet.layout.choice)) & ~is_missing(sheet.cells("reward"))
    if not kinds or not played.any() or sheet.ours:
        return sheet
    kind = sheet.table.groupby(kinds, sort=False).ngroup().to_numpy()
    kept = np.isin(kind, kind[played])
    for name in kinds:
        kept &= ~map_cells(sheet.table[name], lambda cell: bool(PRACTICE.search(cell))).astype(bool)
    if sheet.layout.place not in sheet.columns and kinds == ["trial_type"]:
        # One plugin may show the choice and much else. Only a round sets the reward, if to null.
        kept &= (sheet.cells("reward") != "").to_numpy()
    if not kept.all():
        shown = some(sheet.table[kinds][~kept].drop_duplicates().agg(" ".join, axis=1).str.strip())
        message = f"{(~kept).sum():,} rows of other screens were left out ({shown})."
        findings.add(READ, "other rows", message, source=sheet.source)
    return sheet.rows(kept)


def with_merged_cells_filled(sheet: Sheet, findings: Findings) -> Sheet:
    """A cell that a spreadsheet merged over a person's rows is saved in the first of them."""
    codes = sheet.cells("participant")
    given = codes[codes != ""]
    if codes.iloc[:1].eq("").all() or given.duplicated().any() or 2 * len(given) > len(codes):
        return sheet
    for role in filter(sheet.columns.get, ("participant", "session", "condition", "block", "game")):
        cells = sheet.cells(role)
        if (cells[(codes != "").to_numpy()] != "").all():
            sheet = sheet.with_cells(
                sheet.columns[role], cells.mask(cells == "").ffill().to_numpy()
            )
    message = "Each ID is on one row only, and was carried down to the rows below it."
    findings.add(READ, "merged cells", message, source=sheet.source)
    return sheet


def trials_only(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    return _without_other_screens(_with_loops(sheet, findings), findings).table
