"""Long tables of bandit choices, as rows of `Dataset.bandit`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import MEASURED, Arms
from manyarms.modeling.data.importing import choices, games, scale
from manyarms.modeling.data.importing.findings import CHECK, READ, SET_ASIDE, Findings
from manyarms.modeling.data.importing.missing import MissingCodes
from manyarms.modeling.data.importing.options import NONE, ArmLabels, quoted
from manyarms.modeling.data.importing.sheet import Sheet
from manyarms.modeling.tasks.bandit import best, doubts
from manyarms.modeling.tasks.bandit import sets as stimuli
from manyarms.modeling.tasks.bandit.arms import arm_labels, check_best_is_first
from manyarms.modeling.tasks.bandit.layouts import BANDIT, DRAWS
from manyarms.table_files import is_missing, name_key

PUBLISHED = Arms()
BY_LAYOUT, BY_USER = "the published layout, where it is arm 1", "the ranking given at import"
STUDY3_LENGTHS = (20, 50, 100, 200)
_GAME = ["participant", "game"]


def is_published(sheet: Sheet) -> bool:
    """Whether it is in one of Ferecatu and De Bruyn's (2022) layouts."""
    return [name_key(sheet.columns[role]) for role in ("arm", "reward")] == ["picks", "results"]


def _counted_from_one(rows: pd.DataFrame, findings: Findings) -> pd.Series:
    """A file may have been pasted together from some that count from 0 and some from 1."""
    zero_based = rows["round"].groupby(rows["source"]).transform("min") == 0
    if not zero_based.any():
        return rows["round"]
    findings.add(READ, "rounds", "Rounds counted from 0 now count from 1.")
    # A count may run on through a person's games.
    people = rows.groupby(["source", "participant"])["round"]
    first, last = people.transform("min"), people.transform("max")
    ends = last[first == 0].unique()
    return rows["round"] + (zero_based & ((first == 0) | last.isin(ends) | ~last.isin(ends + 1)))


def _refuse_running_totals(sheet: Sheet, rows: pd.DataFrame) -> None:
    rises = (
        rows.sort_values("round", kind="stable")
        .groupby(games.LABELS, sort=False)["reward"]
        .diff()
        .dropna()
    )
    if len(rises) >= 30 and (rises >= 0).all() and (rises > 0).mean() > 0.25:
        name = sheet.columns["reward"]
        raise ManyarmsError(
            f"{sheet.source}: {name} never falls within a game, so it may be a running total. Name "
            "each round's reward with --column reward=NAME, or confirm --column "
            f"reward={quoted(name)}."
        )


def _file_rows(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    won = sheet.flags("reward")  # TRUE and FALSE, or win and loss
    rewards = won if _are_flags(sheet, won) else sheet.numbers("reward")
    if rewards is won and any(cell.isalpha() for cell in sheet.cells("reward")[won == 0].unique()):
        message = f"The words in {sheet.columns['reward']} were read as rewards of 1 and 0."
        findings.add(READ, "rewards", message, source=sheet.source)
    # Beside a gain and a loss, an outcome is their sum already.
    if "loss" in sheet.stated or sheet.named("gain", "win") not in sheet.spare:
        rewards = rewards - np.abs(np.nan_to_num(sheet.numbers("loss")))
    rows = choices.labelled_rows(sheet, findings).assign(
        game=sheet.labels("game"),
        labelled_set=sheet.labels("set"),
        arm=sheet.choices("arm"),
        reward=rewards,
        rt=choices.times(sheet, "rt"),
        forced=(sheet.flags("forced") == 1).astype(float),
    )
    if counted := "round" in sheet.columns:
        rows["round"] = sheet.counts("round", choices.MAX_COUNT)
        rows["round"] = _counted_from_one(rows, findings)
    else:
        rows["round"] = rows.groupby(["source", "participant"]).cumcount() + 1
        message = "No column numbers the rounds, so they were taken in the order of the rows."
        findings.add(READ, "rounds", message, source=sheet.source)
    if not sheet.ours:
        rows["block"] = games.blocks_that_are_games(rows, sheet)
        if "game" not in sheet.stated:
            games.refuse_conditions_of_rounds(rows, sheet)
        doubts.ask_which_choice(sheet, rows)
        doubts.ask_about_pairs(sheet, rows)
    if not counted:
        fix = f"A game can have up to {choices.MAX_COUNT:,} rounds."
        sheet.refuse(rows.groupby(games.LABELS).cumcount() >= choices.MAX_COUNT, "participant", fix)
    if not (sheet.ours or "reward" in sheet.stated):
        _refuse_running_totals(sheet, rows)
    return rows


def _are_flags(sheet: Sheet, flags: np.ndarray) -> bool:
    return bool((~np.isnan(flags) | is_missing(sheet.cells("reward"))).all())


def _last_played(rows: pd.DataFrame) -> pd.Series:
    played = rows.assign(round=rows["round"].where(rows["arm"].notna(), 0))
    return played.groupby(_GAME)["round"].transform("max")


def _lengths_as_conditions(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """In Study 3 the condition is the game's length, which NA rows may pad or cut short."""
    played, listed = _last_played(rows), rows.groupby(_GAME)["round"].transform("max")
    lengths = played
    for planned in reversed(STUDY3_LENGTHS):
        lengths = lengths.mask((played <= planned) & (planned <= listed), planned)
    if lengths[played > 0].nunique() < 2:
        return rows
    findings.add(READ, "conditions", "Games differ in length, so the length is the condition.")
    return rows.assign(condition=lengths.astype(str))


def _with_gaps_filled(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """An absent round becomes one with no choice, so that no switch is counted across it."""
    steps = rows["round"] - rows.groupby(_GAME)["round"].shift(fill_value=0)
    if (steps == 1).all():
        return rows
    if steps.sum() > 10 * len(rows) + choices.MAX_COUNT:
        raise ManyarmsError(
            f"{rows['source'].iloc[0]}: most rounds are absent. Check which column numbers them "
            "(--column round=NAME)."
        )
    message = "Rounds are absent before these rows, and count as rounds with no choice"
    findings.add_rows(CHECK, "absent rounds", rows[steps > 1], message)
    filled = rows.loc[rows.index.repeat(steps)]
    ahead = filled.groupby(level=0).cumcount(ascending=False).to_numpy()
    filled = filled.reset_index(drop=True)
    filled["round"] -= ahead
    filled.loc[ahead > 0, ["arm", "reward", "rt"]] = np.nan
    return filled


def _numbered_arms(
    sheets: list[Sheet], arms: ArmLabels, codes: MissingCodes, findings: Findings
) -> tuple[pd.DataFrame, list[str]]:
    """The sheets' rows with what they say of each arm, and the arms' labels."""
    parts = [_file_rows(sheet, findings) for sheet in sheets]
    if (rows := pd.concat(parts, ignore_index=True)).empty:
        return rows, []
    from_one = all(sheet.ours or is_published(sheet) for sheet in sheets)
    counts = (len(family.names) for sheet in sheets for family in sheet.per_arm.values())
    arms = next(counts, None) if arms is None else arms
    if arms is None:
        codes.ask_about_choices(rows, "arm")
    rows = choices.without_codes(rows, rows["arm"] != "", codes, findings)
    labels = arm_labels(rows, arms, from_one, findings)
    ends = np.cumsum([0, *map(len, parts)])
    further = [
        pd.DataFrame(best.arm_columns(sheet, own := rows[start:end], labels), own.index)
        for sheet, start, end in zip(sheets, ends, ends[1:], strict=False)
    ]
    numbers = rows["arm"].map({label: float(n) for n, label in enumerate(labels, 1)}).astype(float)
    return rows.assign(arm=numbers).join(pd.concat(further)), labels


def _in_games(rows: pd.DataFrame, sheets: list[Sheet], findings: Findings) -> pd.DataFrame:
    ours = all(sheet.ours for sheet in sheets)
    rows["session"] = games.numbered_sessions(rows, findings, ours=ours)
    rows = choices.without_repeats(rows, [*games.LABELS, "round"], sheets, findings)
    rows = games.numbered_games(rows, findings, ours=ours)
    rows = rows.sort_values([*_GAME, "round"], ignore_index=True)
    rows = choices.without_half_rows(rows, "arm", findings)
    if not ours:  # in our own files, a row with no choice is a missed deadline
        rows = choices.without_idle_people(rows, "arm", findings)
        padding = _padding(rows)
        unlabelled = rows["condition"].nunique() == 1
        if unlabelled and all(is_published(s) and "set" not in s.columns for s in sheets):
            rows = _lengths_as_conditions(rows, findings)
        message = "Rows after a game's last choice were left out"
        findings.add_rows(SET_ASIDE, "empty rows", rows[padding], message)
        rows = rows[~padding]
    findings.add_rows(CHECK, "no choice", rows[rows["arm"].isna()], "Rounds have no choice")
    rows = _with_gaps_filled(rows, findings)
    return rows if rows["forced"].any() else rows.drop(columns="forced")


def _padding(rows: pd.DataFrame) -> pd.Series:
    """Rows after a game's last choice, unless they are few and rare enough to be missed rounds."""
    played, listed = _last_played(rows), rows.groupby(_GAME)["round"].transform("max")
    ends = rows["round"] == listed
    alike = ends.groupby([played, listed]).transform("sum")
    return (rows["round"] > played) & ((listed > played + 2) | (alike > max(2, 0.15 * ends.sum())))


def read_bandit(
    sheets: list[Sheet], known: Arms | None, findings: Findings
) -> tuple[pd.DataFrame, Arms]:
    options, playing = sheets[0].options, [sheet for sheet in sheets if sheet.layout is BANDIT]
    ours, published = all(s.ours for s in playing), all(map(is_published, playing))
    codes = MissingCodes((NONE,) if ours else options.missing, findings)
    playing = [
        best.without_sparse_families(choices.trial_rows(s, codes, findings), findings)
        for s in playing
    ]
    sets = known.sets if known else stimuli.read_draws([s for s in sheets if s.layout is DRAWS])
    drawn = next((table.shape[1] for table in sets.values()), None)
    given = known.count if known else drawn if options.arms is None else options.arms
    rows, labels = _numbered_arms(
        playing, given or (PUBLISHED.count if published else None), codes, findings
    )
    if rows.empty:
        return rows.assign(session=1), PUBLISHED
    if drawn not in (None, len(labels)):
        raise ManyarmsError(
            f"The draws have {drawn} arms, but --arms gives {len(labels)}. Correct one."
        )
    rows = _in_games(rows, playing, findings)
    sets = sets or stimuli.exported_sets(playing)
    rows = rows.assign(set=stimuli.matching_sets(rows, sets, findings))
    sets = stimuli.as_seen(sets, rows)

    listed = not isinstance(options.arms, int | None)
    ranking = (
        BY_USER if listed else BY_LAYOUT if published and len(labels) == PUBLISHED.count else ""
    )
    arms = best.with_best_source(
        replace(known or Arms(len(labels)), sets=sets),
        rows,
        known.best_source if known else ranking,
    )
    if arms.ranked and not known:
        check_best_is_first(rows, labels, findings, stated=listed)
    if sets and not arms.best_source:
        rows = stimuli.with_draws(rows, sets)
        arms = best.with_best_source(arms, rows, "")
    if known and known.scale_source != MEASURED:
        return rows, arms
    return rows, scale.with_scale(arms, rows, "arm", playing, PUBLISHED if published else None)
