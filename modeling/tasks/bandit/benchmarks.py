"""What other policies would have earned on each participant's own rewards."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.diagnostics.benchmarks import SUFFIXES, benchmarks_by_round

POLICIES = {
    "random_total": "Random (expected)",
    "total": "Participants",
    "optimal_total": "Optimal (exact Gittins)",
    "optimal_total_approximate": "Approximate Gittins",
    "optimal_total_finite": "Finite-horizon index",
    "perfect_total": "Perfect information",
}
_TOTALS = [name for name in POLICIES if name != "total"]
_HITS = [f"optimal_hit{suffix}" for suffix in SUFFIXES.values()]


def with_benchmarks(rounds: pd.DataFrame, arms: Arms, discount: float) -> pd.DataFrame:
    """Add each benchmark's play to every round; NaN where the game's reward table is unknown."""
    added = {name: np.full(len(rounds), np.nan) for name in (*_TOTALS, *_HITS)}
    for length, games in rounds.groupby("length"):
        known = {name: arms.sets.get(name, np.empty(0))[:length] for name in games["set"].unique()}
        known = {
            name: table
            for name, table in known.items()
            if len(table) == length and np.isfinite(table).all()
        }
        if not known:
            continue
        table = pd.Index(list(known)).get_indexer(games["set"])
        rows, place = games.index[table >= 0], games["round"].to_numpy()[table >= 0] - 1
        scale = {"prior_mean": arms.prior_mean, "sd": arms.sd, "discount": discount}
        found = benchmarks_by_round(
            np.stack([*known.values()]), arms.best_in({}), SUFFIXES, **scale
        )
        for name, values in found.items():
            added[name][rows] = values[table[table >= 0], place]
    return rounds.assign(**added)


def distance_from_optimal(rounds: pd.DataFrame) -> pd.DataFrame:
    """For each game, the benchmarks over the rounds it lasted, and the participant's shortfall."""
    games = rounds.groupby("game_id")
    table = games[_TOTALS].sum(min_count=1)
    total, hit_rate = games["reward"].sum(), games["hit"].mean()
    finite_shortfall = table["optimal_total_finite"] - total
    return table.assign(
        forgone=table["optimal_total"] - total,
        forgone_finite=finite_shortfall,
        forgone_per_round=finite_shortfall / games.size(),
        excess_exploration=games["optimal_hit"].mean() - hit_rate,
        excess_exploration_finite=games["optimal_hit_finite"].mean() - hit_rate,
    )


def benchmark_table(games: pd.DataFrame) -> pd.DataFrame:
    """Table 1 of Ferecatu and De Bruyn (2022), over the games whose rewards are known."""
    totals = games.dropna(subset="optimal_total")[list(POLICIES)].astype(float)
    mean = totals.mean()
    gain = mean - mean["random_total"]

    def share_of(whole: float) -> pd.Series:
        return gain / (whole if whole > 0 else np.nan)

    table = {
        "policy": pd.Series(POLICIES),
        "mean_total": mean,
        "sd_total": totals.std(),
        "gain_over_random": share_of(mean["random_total"]),
        "efficiency_vs_perfect": share_of(gain["perfect_total"]),
        "efficiency_vs_optimal": share_of(gain["optimal_total"]),
        "efficiency_vs_approximate": share_of(gain["optimal_total_approximate"]),
    }
    return pd.DataFrame(table).dropna(subset="mean_total").reset_index(drop=True)
