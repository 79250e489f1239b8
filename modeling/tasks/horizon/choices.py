"""What a Horizon player knew at each free choice, and who played above chance."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import GAME, Arms, Dataset
from manyarms.modeling.diagnostics.statistics import binomial_above_chance
from manyarms.modeling.tasks.horizon.model import FORCED, scaled_choices
from manyarms.tasks.horizon.design import FORCED_TRIALS
from manyarms.tasks.horizon.optimal import REWARD_SD

EXCLUSION_P = 0.01


def chose(side: pd.Series, lead: pd.Series) -> pd.Series:
    """1 where the side played is the one that the right's `lead` favours; NaN if it is a tie."""
    return (side == (lead > 0)).astype(float).where(side.notna() & (lead.abs() > 0))


def unit_of(arms: Arms) -> float:
    """One of Wilson et al.'s points, in the study's own units."""
    return arms.sd / REWARD_SD


def better_source(trials: pd.DataFrame) -> str:
    """What says which side is better; empty if nothing does."""
    sources = {"mean": "the sides’ true means", "draw": "the mean of each side’s draws in the game"}
    known = (trials[[f"{stem}_left", f"{stem}_right"]].notna().all(axis=1) for stem in sources)
    return next(
        (words for words, rows in zip(sources.values(), known, strict=True) if rows.any()), ""
    )


def _true_lead(data: Dataset) -> pd.Series:
    """How much better the right side is: by the means, else by the game's draws, else NaN."""
    trials = data.horizon
    lead = trials["mean_right"] - trials["mean_left"]
    if lead.isna().any():
        drawn = trials["draw_right"] - trials["draw_left"]
        lead = lead.fillna(drawn.groupby([trials[name] for name in GAME]).transform("mean"))
    return _exact(lead, data)


def _exact(lead: pd.Series, data: Dataset) -> pd.Series:
    """Rounded, so that equal means are exactly equal."""
    unit = unit_of(data.arms["horizon"])
    return (lead / unit).round(9) * unit


def exclusion_test(data: Dataset) -> pd.DataFrame:
    """A row a participant: were their games' last choices better than chance, one-sided?

    Someone whose better side is never known cannot be tested, and stays.
    """
    trials, lead = data.horizon, _true_lead(data)
    last = trials["trial"] == FORCED_TRIALS + trials["horizon"]
    people = trials["participant"]
    scored = (
        chose(trials["side"], lead).where(last).groupby(people, sort=False).agg(["count", "sum"])
    )
    games, correct = scored["count"], scored["sum"].astype(int)
    testable = lead.notna().groupby(people, sort=False).any()
    p = np.where(testable, binomial_above_chance(correct, games), np.nan)
    table = pd.DataFrame({"games": games, "correct": correct, "accuracy": correct / games, "p": p})
    table["included"] = (p < EXCLUSION_P) | ~testable
    table["reason"] = [
        ""
        if row.included
        else f"last choice correct in {row.correct} of {row.games} games, "
        f"not above chance (p = {row.p:.2g})"
        for row in table.itertuples()
    ]
    return table.rename_axis("participant").reset_index()


def included(data: Dataset) -> list[str]:
    """The codes that pass the exclusion test. Give it all of a person's games, not one group's."""
    tested = exclusion_test(data)
    return tested.loc[tested["included"], "participant"].tolist()


def free_choices(data: Dataset) -> pd.DataFrame:
    """A row for each free choice made, with what had been seen before it.

    `choice` counts from 1. `delta_reward` is the observed mean on the right minus the left's, and
    `delta_plays` likewise. `delta_info` is +1 when the right was played less, −1 when more.
    """
    trials = data.horizon
    paid = trials["reward"].notna()
    left, right = (trials["side"] == 0) & paid, (trials["side"] == 1) & paid
    seen = pd.DataFrame(
        {
            "trials": 1,
            "plays_left": left * 1,
            "plays_right": right * 1,
            "sum_left": trials["reward"].where(left, 0),
            "sum_right": trials["reward"].where(right, 0),
        },
        index=trials.index,
    )
    before = seen.groupby([trials[name] for name in GAME], sort=False).cumsum() - seen
    lead = before["sum_right"] / before["plays_right"] - before["sum_left"] / before["plays_left"]
    delta_plays = before["plays_right"] - before["plays_left"]
    table = trials[[*GAME, "session", "horizon", "side", "rt"]].assign(
        choice=trials["trial"] - FORCED_TRIALS,
        correct=chose(trials["side"], _true_lead(data)),
        delta_plays=delta_plays,
        delta_reward=_exact(lead, data),
        delta_info=-np.sign(delta_plays),
    )
    # If earlier rows of a game are lost, what the player had seen is unknown.
    known = (before["trials"] == trials["trial"] - 1) & lead.notna()
    return table[known & (table["choice"] >= 1) & table["side"].notna()].reset_index(drop=True)


def first_free_choices(data: Dataset) -> pd.DataFrame:
    """A row a game: its first free choice, and `forced_side_1`, `forced_reward_1` … `_4`.

    Games without that choice, or without all four forced plays, are left out.
    """
    forced = data.horizon[data.horizon["trial"] <= FORCED_TRIALS]
    first = free_choices(data).query("choice == 1")
    for trial in range(1, FORCED_TRIALS + 1):
        names = {"side": f"forced_side_{trial}", "reward": f"forced_reward_{trial}"}
        plays = forced.loc[forced["trial"] == trial, [*GAME, *names]].dropna()
        first = first.merge(plays.rename(columns=names), on=GAME)
    return first


def modelled_choices(data: Dataset) -> tuple[pd.DataFrame, tuple[int, ...]]:
    """A row for each game's first free choice. A person's games in one condition share a label."""
    trials = data.horizon
    places = trials.loc[trials["trial"] == FORCED_TRIALS + 1, GAME].reset_index(names="place")
    first = first_free_choices(data).merge(places, on=GAME).set_index("place")
    horizons, horizon = np.unique(first["horizon"], return_inverse=True)
    forced = [(name, play) for name in ("side", "reward") for play in FORCED]
    table = first[["participant", "condition", "session"]].assign(
        round=first["game"],
        label=pd.factorize(first["condition"], sort=True)[0] + 1,
        choice=first["side"],
        horizon=horizon,
        information=first["delta_info"],
        difference=first["delta_reward"],
        **{f"{name}{play}": first[f"forced_{name}_{play}"] for name, play in forced},
    )
    return scaled_choices(table, data.arms["horizon"]), tuple(map(int, horizons))
