"""The kinds of table that hold Horizon games."""

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.options import quoted
from manyarms.modeling.data.importing.sheet import Layout, Sheet, having
from manyarms.modeling.data.importing.usual_names import ARM, CHOICES, ROUND
from manyarms.table_files import to_numbers
from manyarms.tasks.horizon.design import FORCED_TRIALS

_HORIZON = CHOICES | {
    "condition": (*CHOICES["condition"], "stim", "tms"),
    "trial": (*ROUND[2:], *ROUND[:2]),
    "horizon": ("horizon", "gameLength", "horizon_length", "horizon_condition", "nfree"),
    "side": ("side", *ARM, "key"),
    "mean_left": ("mean_left",),
    "mean_right": ("mean_right",),
}
_OWN_ROLES = ("trial", "horizon", "side", "mean_left", "mean_right")
_LONGEST = 20
_ENOUGH_GAMES = 20


def _published(title: str, game: str, left: str, right: str, mark: str) -> Layout:
    own = {"game": (game,), "block": (), "mean_left": (left,), "mean_right": (right,)}
    return Layout(
        title,
        _HORIZON | own,
        ("participant", "game", "trial", "horizon", "side", "reward"),
        lambda sheet: (
            having(2, "mean_left", "mean_right")(sheet)
            and bool("horizon" in sheet.columns or sheet.named(mark))
        ),
        _OWN_ROLES,
        choice="side",
        place="trial",
    )


def _openings(sheet: Sheet) -> pd.DataFrame | None:
    """Each game's length, and whether it opens with four plays of one side; None unless there
    are two sides and short games."""
    sides = pd.Series(sheet.choices("side"))
    shares = sides[sides != ""].value_counts(normalize=True)
    trials = pd.Series(to_numbers(sheet.cells("trial")).to_numpy())
    # A totals row or a slip must not make forced trials pass for a bandit's free ones.
    if shares.empty or shares[:2].sum() < 0.9 or not trials.quantile(0.95) <= _LONGEST:
        return None
    trials += trials.min() == 0
    roles = ("participant", "session", "condition", "block", "game")
    keys = [sheet.table.index.codes[0], *(sheet.cells(role).to_numpy() for role in roles)]
    first = (sides == shares.index[0]) & (trials <= FORCED_TRIALS)
    games = pd.DataFrame(
        {"length": trials.where(sides != ""), "first": first, "rows": trials == trials.min()}
    )
    games = games.groupby(keys).agg({"length": "max", "first": "sum", "rows": "sum"})
    games = games[(games["length"] > FORCED_TRIALS) & (games["rows"] == 1)]
    return games.assign(one_sided=games["first"] % FORCED_TRIALS == 0) if len(games) else None


def _is_horizon(sheet: Sheet) -> bool:
    """By the design itself, so that no choice of names makes forced trials pass for free ones."""
    if "horizon" in sheet.stated and "horizon" not in sheet.columns:
        return False
    named = "horizon" in sheet.columns
    if named and (
        sheet.ours
        or {"horizon", "mean_left"} & sheet.stated
        or having(2, "mean_left", "mean_right")(sheet)
    ):
        return True
    if sheet.ours or not having(2, "side", "trial")(sheet) or (games := _openings(sheet)) is None:
        return False
    one_free = np.mean(games["length"] == FORCED_TRIALS + 1) > 0.1
    marked = named or "forced" in sheet.columns
    if len(games) < _ENOUGH_GAMES:
        return bool(one_free and marked)
    if (share := games["one_sided"].mean()) < 0.02:
        return bool(marked or one_free and games["length"].nunique() > 1)
    if named and one_free and "forced" not in sheet.columns:
        name = sheet.columns["horizon"]
        raise ManyarmsError(
            f"{sheet.source} looks like the Horizon task, but {share:.0%} of its games open with "
            f"four plays of one side, which that task never forces. If the first four trials were "
            f"forced, add --column horizon={quoted(name)}. If this is another task, rename {name}."
        )
    return bool(one_free and marked)


WIDE = Layout(
    "Horizon games (wide)",
    _HORIZON
    | {
        "horizon": ("gameLength",),
        "mean_left": ("m1",),
        "mean_right": ("m2",),
        "uc": ("uc",),
        "side": (),
        "reward": (),
        "rt": (),
    },
    required=("participant", "horizon"),
    claims=lambda sheet: (
        "horizon" in sheet.columns
        and "trial" not in sheet.columns
        and bool(sheet.named("uc", "c1"))
    ),
    mappable=_OWN_ROLES,
    trial_columns=r"(r|c|rt)\d+",
)
LONG = _published(
    "Horizon trials (long)", "task", "expected_reward0", "expected_reward1", "forced_choice"
)
ONLINE = _published("Horizon trials (online study)", "Block", "mu_L", "mu_R", "Info")
ANY_LONG = Layout(
    "Horizon trials",
    _HORIZON,
    ("participant", "trial", "side", "reward"),
    _is_horizon,
    _OWN_ROLES,
    choice="side",
    place="trial",
)
LAYOUTS = (WIDE, LONG, ONLINE, ANY_LONG)
