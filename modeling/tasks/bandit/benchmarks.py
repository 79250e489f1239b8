"""What other policies would have earned on each participant's own rewards."""

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.diagnostics.benchmarks import SUFFIXES, benchmarks_by_round
from manyarms.tasks.schedule import by_arm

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


def _tables(games: pd.DataFrame, arms: Arms, length: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The reward tables of games of one length, and each row's place among them, or -1.

    A game that paid something else than its set holds has a table of its own.
    """
    sets = {name: arms.sets.get(name, np.empty(0))[:length] for name in games["set"].unique()}
    sets = {
        name: each for name, each in sets.items() if len(each) == length and np.isfinite(each).all()
    }
    tables, places = list(sets.values()), pd.Index(list(sets)).get_indexer(games["set"])
    if tables:
        rounds, paid = games["round"].to_numpy() - 1, games["reward"].to_numpy()
        chosen = games["arm"].fillna(1).to_numpy(int) - 1
        differs = (places >= 0) & (np.abs(np.stack(tables)[places, rounds, chosen] - paid) > 0)
        for game in games["game_id"][differs].unique():
            own = (games["game_id"] == game).to_numpy()
            tables.append(tables[places[own][0]].astype(float))
            tables[-1][rounds[own & differs], chosen[own & differs]] = paid[own & differs]
            places[own] = len(tables) - 1
    return tables, places


def with_benchmarks(rounds: pd.DataFrame, arms: Arms, discount: float) -> pd.DataFrame:
    """Add each benchmark's play to every round; NaN where the game's reward table is unknown."""
    added = {name: np.full(len(rounds), np.nan) for name in (*_TOTALS, *_HITS)}
    best = np.broadcast_to(arms.best_in(rounds), (len(rounds), arms.count))
    if "draw1" in rounds:  # the arms may drift, so the Gittins index does not apply
        draws = rounds[by_arm("draw", arms.count)].to_numpy()[None]
        found = benchmarks_by_round(draws, best, (), prior_mean=0, sd=1, discount=discount)
        added |= {name: values[0] for name, values in found.items()}
    offsets = rounds["condition"].map(arms.offsets).astype(float).fillna(0)
    for (length, offset), games in rounds.groupby(["length", offsets]):
        tables, places = _tables(games, arms, int(length))
        if not tables:
            continue
        rows, place = games.index[places >= 0], games["round"].to_numpy()[places >= 0] - 1
        marks = np.full((len(tables), int(length), arms.count), np.nan)
        marks[places[places >= 0], place] = best[rows]
        scale = {"prior_mean": arms.prior_mean + offset, "sd": arms.sd, "discount": discount}
        for name, values in benchmarks_by_round(np.stack(tables), marks, SUFFIXES, **scale).items():
            added[name][rows] = values[places[places >= 0], place]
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
