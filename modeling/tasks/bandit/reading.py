"""Long tables of bandit choices, as rows of `Dataset.bandit`."""

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.data.importing import choices
from manyarms.modeling.data.importing.assembly import ArmLabels
from manyarms.modeling.data.importing.findings import CHECK, READ, SET_ASIDE, Findings
from manyarms.modeling.data.importing.layouts import Sheet
from manyarms.modeling.tasks.bandit.arms import number_arms
from manyarms.modeling.tasks.bandit.layouts import BANDIT, DRAWS
from manyarms.modeling.tasks.bandit.sets import matching_sets, read_draws
from manyarms.table_files import map_cells, name_key

PUBLISHED_ARMS = 3
STUDY3_LENGTHS = (20, 50, 100, 200)
_GAME = ["participant", "game"]


def is_published(sheet: Sheet) -> bool:
    """Whether it is in one of Ferecatu and De Bruyn's (2022) layouts."""
    return [name_key(sheet.columns[role]) for role in ("arm", "reward")] == ["picks", "results"]


def _is_our_own(sheet: Sheet) -> bool:
    return bool(sheet.named("timed_out") or sheet.named("labelled_set"))


def _counted_from_one(rows: pd.DataFrame, findings: Findings) -> pd.Series:
    """A file may have been pasted together from some that count from 0 and some from 1."""
    if rows["round"].min() != 0:
        return rows["round"]
    findings.add(
        READ, "rounds", "Rounds counted from 0 now count from 1.", source=rows["source"].iloc[0]
    )
    games = rows.groupby(["participant", "condition", "game"])["round"]
    first, last = games.transform("min"), games.transform("max")
    ends = last[first == 0].unique()
    return rows["round"] + ((first == 0) | last.isin(ends) | ~last.isin(ends + 1))


def _file_rows(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    sheet = choices.played_rows(sheet, "round", "arm", findings)
    rows = choices.people_and_conditions(sheet, findings).assign(
        game=sheet.labels("game"),
        labelled_set=sheet.labels("set"),
        arm=map_cells(sheet.cells("arm"), choices.arm_label),
        reward=sheet.numbers("reward") - np.abs(np.nan_to_num(sheet.numbers("loss"))),
        rt=choices.times(sheet, "rt"),
    )
    if "round" in sheet.columns:
        rows["round"] = sheet.counts("round", choices.MAX_COUNT)
        rows["round"] = _counted_from_one(rows, findings)
    else:
        rows["round"] = rows.groupby(["participant", "condition", "game"]).cumcount() + 1
        sheet.refuse(
            rows["round"] > choices.MAX_COUNT,
            "participant",
            f"A game can have up to {choices.MAX_COUNT:,} rounds.",
        )
        message = "No column numbers the rounds, so they were taken in the order of the rows."
        findings.add(READ, "rounds", message, source=sheet.source)
    return choices.in_seconds(rows, findings)


def _numbered_games(rows: pd.DataFrame) -> pd.Series:
    """A person's games in the order of their labels, and then of their conditions."""
    ranks = {
        name: rows[name].map(
            {s: n for n, s in enumerate(choices.natural_order(rows[name].unique()))}
        )
        for name in ("game", "condition")
    }
    order = (ranks["game"] * len(rows) + ranks["condition"]).astype("int64")
    return order.groupby(rows["participant"]).rank(method="dense").astype("int64")


def _restarted(rows: pd.DataFrame) -> pd.Series:
    """Some files go on counting rounds from one game into the next."""
    spans = rows.groupby(_GAME)["round"].agg(["min", "max"])
    before = spans["max"].groupby("participant").shift()
    offsets = before.where(spans["min"] == before + 1, 0).astype("int64").rename("offset")
    return rows["round"] - rows.join(offsets, on=_GAME)["offset"]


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


def bandit_rows(
    sheets: list[Sheet], arms: ArmLabels, findings: Findings
) -> tuple[pd.DataFrame, int]:
    """The rounds, with where each came from, and the number of arms."""
    rows = pd.concat([_file_rows(sheet, findings) for sheet in sheets], ignore_index=True)
    published, our_own = all(map(is_published, sheets)), all(map(_is_our_own, sheets))
    if rows.empty:
        return rows, PUBLISHED_ARMS
    arms = PUBLISHED_ARMS if arms is None and published else arms
    rows["arm"], count = number_arms(rows, arms, published or our_own, findings)
    rows["game"] = _numbered_games(rows)
    rows = choices.without_repeats(rows, [*_GAME, "round"], findings)
    rows["round"] = _restarted(rows)
    rows = choices.without_half_rows(rows, "arm", findings)
    if not our_own:  # in our own files, a row with no choice is a missed deadline
        rows = choices.without_idle_people(rows, "arm", findings)
        if (
            published
            and rows["condition"].nunique() == 1
            and not any("set" in s.columns for s in sheets)
        ):
            rows = _lengths_as_conditions(rows, findings)
        padding = rows["round"] > _last_played(rows)
        findings.add_rows(
            SET_ASIDE, "empty rows", rows[padding], "Rows after a game's last choice were left out"
        )
        rows = rows[~padding]
    findings.add_rows(CHECK, "no choice", rows[rows["arm"].isna()], "Rounds have no choice")
    return _with_gaps_filled(rows, findings), count


def reward_scale(rows: pd.DataFrame) -> tuple[float, float] | None:
    """The middle of the rewards' range and their SD within an arm; None on the usual 0 to 100."""
    rewards = rows["reward"].dropna()
    if rewards.empty or (rewards.between(0, 100).mean() > 0.95 and rewards.max() > 20):
        return None
    spread = (rows["reward"] - rows.groupby("arm")["reward"].transform("mean")).std()
    return float(rewards.min() + rewards.max()) / 2, float(f"{spread:.3g}") if spread > 0 else 1.0


def read_bandit(
    sheets: list[Sheet], labels: ArmLabels, known: Arms | None, findings: Findings
) -> tuple[pd.DataFrame, Arms]:
    sets = known.sets if known else read_draws([s for s in sheets if s.layout is DRAWS])
    drawn = next((table.shape[1] for table in sets.values()), None)
    given = known.count if known else drawn if labels is None else labels
    rows, count = bandit_rows([s for s in sheets if s.layout is BANDIT], given, findings)
    if drawn not in (None, count):
        raise ManyarmsError(f"The draws have {drawn} arms, but --arms gives {count}. Correct one.")
    rows = rows.assign(set=matching_sets(rows, sets, findings))
    prior_mean, sd = reward_scale(rows) or (Arms.prior_mean, Arms.sd)
    return rows, known or Arms(count, prior_mean, sd, ranked=True, sets=sets)
