"""The measures that only some designs have. The rounds decide which apply, not a preset's name."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.diagnostics.description import Description, Measure
from manyarms.modeling.diagnostics.reversals import NEAR, RUN, around_reversals, reversal_columns
from manyarms.modeling.diagnostics.rounds import of_choices
from manyarms.modeling.diagnostics.statistics import pooled_mean
from manyarms.tasks.schedule import best_arms, by_arm

ONE_RISKY = ("Only arm 1 risky", "Only arm 2 risky")
ALIKE = ("Both risky", "Both safe")
_FEWEST_DIFFERENCES = 6
_PLAYS_TO_SEEM_SAFE = 20
Columns = dict[str, pd.Series]


def _outcomes(rounds: pd.DataFrame) -> Columns:
    """A win is the higher of the only two rewards that its condition and session have."""
    rewards = rounds.groupby(["condition", "session"])["reward"]
    if not (two := rewards.transform("nunique") == 2).any():
        return {}
    won = rounds["last_reward"] == rewards.transform("max")
    return {
        "win_stay": 1 - rounds["switch"].where(two & won),
        "lose_shift": rounds["switch"].where(two & ~won),
    }


def spreads(rounds: pd.DataFrame, arms: Arms) -> np.ndarray:
    """Round × arm: the SDs or, without them, 0 for an arm that is sure and 1 for a noisy one."""
    if "sd1" in rounds:
        return rounds[by_arm("sd", arms.count)].to_numpy()
    if "draw1" in rounds and "mean1" in rounds:
        draws = rounds[by_arm("draw", arms.count)]
        noisy = (draws - arms.means_in(rounds)).abs().groupby(rounds["game_id"]).transform("max")
        steady = draws.groupby(rounds["game_id"]).transform("nunique") == 1
        return np.where(noisy > 0, 1, np.where(steady, 0, np.nan))
    paid = rounds.groupby("arm")["reward"].agg(["nunique", "count"])
    paid = paid[paid["count"] >= _PLAYS_TO_SEEM_SAFE]
    each = (paid["nunique"] > 1).astype(float).reindex(range(1, arms.count + 1))
    return np.tile(each, (len(rounds), 1))


def _risks(rounds: pd.DataFrame, arms: Arms, choices: np.ndarray) -> Columns:
    riskiest = best_arms(sds := spreads(rounds, arms))
    if np.isnan(riskiest).all():
        return {}
    risky = pd.Series(of_choices(choices, riskiest))
    best = np.broadcast_to(arms.best_in(rounds), riskiest.shape)
    columns = {
        "risky": risky,
        "risky_best": pd.Series((best * riskiest).sum(-1) / best.sum(-1).clip(1)).where(
            risky.notna()
        ),
    }
    if arms.count == 2:
        first, second = sds.T
        kinds = [first > second, first < second, first > 0, first == 0]
        columns["kind"] = pd.Series(np.select(kinds, [*ONE_RISKY, *ALIKE], ""))
    return columns


def _differences(rounds: pd.DataFrame, arms: Arms, choices: np.ndarray) -> Columns:
    """Where means differ between games and not within them: a choice curve's two axes.

    With two arms it is of choosing the first, and with more of choosing the best.
    """
    if "mean1" not in rounds:
        return {}
    means = arms.means_in(rounds)
    if two := arms.count == 2:
        lead = pd.Series(means[:, 0] - means[:, 1])
    else:
        lead = pd.Series(np.diff(np.sort(means), axis=-1)[:, -1])
    lead = lead.where(lead.groupby(rounds["game_id"]).transform("nunique") == 1)
    if lead.abs().nunique() < _FEWEST_DIFFERENCES:
        return {}
    third = (3 * lead.abs().where(lead != 0).rank(pct=True)).map(np.ceil).mask(lead == 0, 1)
    chose = pd.Series(1 - choices) if two else rounds["hit"]
    return {"difference": lead, "band": third.where(lead >= 0, -third), "chose": chose}


def with_patterns(rounds: pd.DataFrame, arms: Arms) -> pd.DataFrame:
    """Add to scored rounds the columns of whichever of these measures apply."""
    free = rounds["arm"].where(rounds["forced"] == 0) if "forced" in rounds else rounds["arm"]
    choices = free.to_numpy() - 1
    return rounds.assign(
        **_outcomes(rounds),
        **reversal_columns(rounds, arms),
        **_risks(rounds, arms, choices),
        **_differences(rounds, arms, choices),
    )


def curve(rounds: pd.DataFrame, column: str, by: str) -> pd.DataFrame:
    """The column's mean, interval and number of choices at each value of `by`."""
    rows = rounds.dropna(subset=[column, by])
    return pooled_mean(rows, column, rows[by].to_numpy()).assign(choices=rows.groupby(by).size())


def choice_curve(rounds: pd.DataFrame) -> pd.DataFrame:
    points = curve(rounds, "chose", "band")
    return points.assign(difference=rounds.groupby("band")["difference"].mean())


def _by_difference(rounds: pd.DataFrame) -> pd.DataFrame:
    kinds = [("all", rounds), *(rounds.groupby("kind") if "kind" in rounds else ())]
    table = pd.concat([choice_curve(rows).assign(kind=kind) for kind, rows in kinds if kind])
    table = table.rename(columns={"mean": "share"}).reset_index(drop=True)
    return table[["kind", "difference", "choices", "share", "low", "high"]]


def _reversals(task: str, rounds: pd.DataFrame) -> Description:
    since, within = rounds["since_reversal"], f"within {rounds['followed'].iloc[0]} rounds"
    before, after = rounds["hit"][rounds["until_reversal"] > -NEAR], rounds["hit"][since <= NEAR]
    reason = "No reversal came while someone was on the best arm, with enough rounds left"
    listed = [
        ("reversals", (since == 1).sum() / rounds["game_id"].nunique(), "Reversals a game"),
        ("hit_rate_before_reversal", before.mean(), f"Hit rate in the {NEAR} rounds before one"),
        ("hit_rate_after_reversal", after.mean(), f"… in the {NEAR} rounds after"),
        ("perseveration", rounds["perseveration"].mean(), "Rounds kept to the former best arm"),
        (
            "rounds_to_recover",
            rounds["rounds_to_recover"].mean(),
            f"Rounds before {RUN} hits in a row",
        ),
        ("recovered_rate", rounds["recovered"].mean(), f"… share of reversals with those {within}"),
    ]
    table = curve(around_reversals(rounds), "hit", "since_reversal")
    table = table.rename(columns={"mean": "hit_rate"}).rename_axis("since_reversal").reset_index()
    measures = [Measure(*each, reason=reason) for each in listed]
    return Description(measures, {f"{task}_by_reversal": table})


def describe_patterns(task: str, rounds: pd.DataFrame) -> Description:
    """What no game of the study has is absent, and what only these rounds lack is null."""
    two_values = "No such choices: the rewards must take just two values"
    listed = [
        ("win_stay", "win_stay", "Share of wins after which people stayed", two_values),
        ("lose_shift", "lose_shift", "Share of losses after which they switched", two_values),
        ("risky_rate", "risky", "Share of choices of the riskier arm", "No arm was riskier"),
        ("mean_rating", "rating", "Mean rating", "No round was rated"),
    ]
    measures = [
        Measure(name, rounds[column].mean(), meaning, reason=reason)
        for name, column, meaning, reason in listed
        if column in rounds
    ]
    tables = {f"{task}_by_difference": _by_difference(rounds)} if "band" in rounds else {}
    described = Description(measures, tables)
    return described | _reversals(task, rounds) if "since_reversal" in rounds else described
