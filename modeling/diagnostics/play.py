"""What `describe` says alike of every task of free choices: hits, sessions and conditions."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.diagnostics.description import Description, Measure
from manyarms.modeling.diagnostics.effects import CELL, Levels, effect_tables
from manyarms.modeling.diagnostics.reliability import reliability
from manyarms.tasks.schedule import by_arm

RATES = {
    "switch_rate": "switch",
    "hit_rate": "hit",
    "regret": "regret",
    "mean_rt": "rt",
    "win_stay": "win_stay",
    "lose_shift": "lose_shift",
    "perseveration": "perseveration",
    "rounds_to_recover": "rounds_to_recover",
    "risky_rate": "risky",
    "mean_rating": "rating",
}
"""Each measure that is a mean over scored rounds, and its column. All have the first four."""
WORDS = {
    "switch_rate": "the switch rate",
    "hit_rate": "the hit rate",
    "regret": "regret",
    "mean_rt": "response time",
    "win_stay": "win-stay",
    "lose_shift": "lose-shift",
    "perseveration": "perseveration",
    "rounds_to_recover": "the time to recover",
    "risky_rate": "the share of risky choices",
    "mean_rating": "the mean rating",
}
_STRAGGLERS = 0.1


def _rates_in(rounds: pd.DataFrame) -> dict[str, str]:
    return {name: column for name, column in RATES.items() if column in rounds}


def rates(rounds: pd.DataFrame, by: Sequence[str] = ("participant",)) -> pd.DataFrame:
    own = _rates_in(rounds)
    return rounds.groupby(list(by))[list(own.values())].mean().set_axis(list(own), axis=1)


def why_no_hits(rounds: pd.DataFrame, arms: Arms) -> str:
    if not np.isnan(arms.best_in(rounds)).all():
        return "No free choice was made while an arm was known to be best"
    if not np.isnan(arms.regret_base(rounds)).all():
        return "No best arm: all arms have the same mean"
    return (
        "No best arm is known. To name it, import with --column means=A,B, --column draws=A,B, "
        "--column correct=NAME or --arms"
    )


def hits_and_regret(rounds: pd.DataFrame, arms: Arms) -> tuple[Measure, Measure]:
    hits = "Share of free choices of a best arm"
    if rounds["hit"].notna().any():
        hits += f", going by {arms.best_source}"
    regret = f"Best {regret_basis(rounds, arms)} less the chosen arm’s, a round"
    unknown = "No regret: the arms’ means are unknown, and so are their draws"
    known = not np.isnan(arms.regret_base(rounds)).all()
    return (
        Measure("hit_rate", rounds["hit"].mean(), hits, reason=why_no_hits(rounds, arms)),
        Measure("regret", rounds["regret"].mean(), regret, reason="" if known else unknown),
    )


def regret_basis(rounds: pd.DataFrame, arms: Arms) -> str:
    """Where a table of rewards has no means, its draws stand in for them."""
    if "draw1" not in rounds:
        return "mean"
    means, draws = arms.means_in(rounds), rounds[by_arm("draw", arms.count)].to_numpy()
    return "draw" if np.isnan(means).all() or (means == draws).all() else "mean"


def comparable(games: pd.DataFrame) -> pd.DataFrame:
    """The games whose totals can be averaged: the finished ones, or all while none is."""
    return games[games["finished"]] if games["finished"].any() else games


def across_sessions(task: str, rounds: pd.DataFrame) -> Description:
    """Each rate's reliability, and its value in each session."""
    own = _rates_in(rounds)
    rounds = rounds[[*CELL, "game", *own.values()]]
    described = reliability(task, rounds, rates, {name: WORDS[name] for name in own})
    people = rounds.groupby("session")["participant"].nunique().rename("participants")
    by_session = pd.concat([people, rates(rounds, ["session"])], axis=1)
    described.tables[f"{task}_by_session"] = by_session.reset_index()
    return described


def common_rounds(rounds: pd.DataFrame) -> pd.DataFrame:
    """The opening rounds that every condition and session has, as games of that `length`.

    Play changes over a game, so whole games of different lengths differ even if people do not. A
    few games that were broken off do not shorten everyone's; they are left out.
    """
    games = rounds.groupby("game_id").agg(
        condition=("condition", "first"),
        session=("session", "first"),
        reached=("round", "max"),
        length=("length", "first"),
    )
    whole = comparable(games.assign(finished=games["reached"] == games["length"]))
    reached = whole.groupby(["condition", "session"])["reached"]
    common = int(reached.quantile(_STRAGGLERS, interpolation="higher").min())
    kept = games.index[games["reached"] >= (1 - _STRAGGLERS) * common]
    opening = rounds[rounds["game_id"].isin(kept) & (rounds["round"] <= common)]
    return opening.assign(length=common).reset_index(drop=True)


def condition_tables(
    task: str,
    rounds: pd.DataFrame,
    order: pd.Series,
    scores: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
    levels: Levels | None = None,
) -> dict[str, pd.DataFrame]:
    """Tests on the common rounds, the values tested, and tests of whole games if those differ.

    `scores` gives further measures, indexed by participant, condition and session.
    """

    def cells_of(rows: pd.DataFrame) -> pd.DataFrame:
        cells = rates(rows, CELL).drop(columns="mean_rt")
        return cells.join(scores(rows)) if scores else cells

    common = common_rounds(rounds)
    length, cells = common["length"].iloc[0], cells_of(common)
    found = effect_tables(task, cells.reset_index(), list(cells), order, levels=levels)
    found[f"{task}_by_cell"] = cells.reset_index()
    found = {name: table.assign(rounds=length) for name, table in found.items()}
    if rounds.groupby(["condition", "session"])["round"].max().nunique() > 1:
        ended = rounds.groupby("game_id")["round"].transform("max") == rounds["length"]
        cells = cells_of(comparable(rounds.assign(finished=ended)).reset_index(drop=True))
        tests = effect_tables(task, cells.reset_index(), list(cells), order, levels=levels)
        if (whole := tests.get(f"{task}_condition_tests")) is not None:
            # No p-value: it would test the games' lengths, which are known to differ.
            shown = ["measure", "design", "effect", "statistic", "value", "df1", "df2", "n"]
            found[f"{task}_whole_games"] = whole[shown]
    return found
