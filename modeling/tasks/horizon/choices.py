"""What a Horizon player knew at each free choice, and who played above chance."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import GAME, Dataset
from manyarms.modeling.diagnostics.statistics import binomial_above_chance
from manyarms.modeling.tasks.horizon.model import FORCED
from manyarms.tasks.horizon.design import FORCED_TRIALS

EXCLUSION_P = 0.01


def chose(side: pd.Series, lead: pd.Series) -> pd.Series:
    """1 where the side played is the one that the right's `lead` favours; NaN if it is a tie."""
    return (side == (lead > 0)).astype(float).where(side.notna() & (lead.abs() > 0))


def _correct(trials: pd.DataFrame) -> pd.Series:
    return chose(trials["side"], trials["mean_right"] - trials["mean_left"])


def exclusion_test(data: Dataset) -> pd.DataFrame:
    """A row a participant: were their games' last choices better than chance, one-sided?"""
    trials = data.horizon
    last = trials[trials["trial"] == FORCED_TRIALS + trials["horizon"]]
    scored = _correct(last).groupby(last["participant"]).agg(["count", "sum"])
    scored = scored.reindex(trials["participant"].unique(), fill_value=0).astype(int)
    games, correct = scored["count"], scored["sum"]
    p = binomial_above_chance(correct, games)
    table = pd.DataFrame({"games": games, "correct": correct, "accuracy": correct / games, "p": p})
    table["included"] = p < EXCLUSION_P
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
    table = trials[[*GAME, "horizon", "side", "rt"]].assign(
        choice=trials["trial"] - FORCED_TRIALS,
        correct=_correct(trials),
        delta_plays=delta_plays,
        delta_reward=lead.round(9),  # so that equal means are exactly equal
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
    first = first_free_choices(data)
    horizons, horizon = np.unique(first["horizon"], return_inverse=True)
    forced = [(name, play) for name in ("side", "reward") for play in FORCED]
    return first[["participant", "condition"]].assign(
        round=first["game"],
        label=pd.factorize(first["condition"], sort=True)[0] + 1,
        choice=first["side"],
        horizon=horizon,
        information=first["delta_info"],
        difference=first["delta_reward"],
        **{f"{name}{play}": first[f"forced_{name}_{play}"] for name, play in forced},
    ), tuple(map(int, horizons))
