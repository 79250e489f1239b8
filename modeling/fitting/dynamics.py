"""How a study's rewards behave, as far as its rounds of free choices show."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import GAME, Arms
from manyarms.modeling.data.importing.sheet import KEPT
from manyarms.modeling.diagnostics.patterns import spreads
from manyarms.modeling.diagnostics.rounds import of_choices
from manyarms.modeling.models.arithmetic import pick
from manyarms.modeling.models.by_condition import Cell
from manyarms.modeling.models.kalman import observed
from manyarms.modeling.models.trackers import drifted
from manyarms.tasks.schedule import by_arm

DAW = {"prior_mean": 50.0, "prior_variance": 1000.0, "reward_variance": 16.0}
DAW |= {"drift_variance": 7.84, "decay": 0.9836, "centre": 50.0}
"""The design of Daw et al. (2006), with the first beliefs of Witte, Thalmann and Schulz."""
SAFE_SHARE = 1 / 16
"""Of the rewards' variance. With none at all, V/TU would be infinite between two safe arms."""
CELL = ["condition", "session"]
_MOST_CELLS = 16
_GAMES_USED, _ROUNDS_USED = 200, 300


class Stated(NamedTuple):
    value: float | None
    """None if the design has no such thing. If cells differ, the largest of theirs."""
    source: str
    cells: Mapping[Cell, float | None] = {}
    """Each cell's own, if they differ."""

    @classmethod
    def by_cell(cls, values: Mapping[Any, float | None], source: str) -> "Stated":
        largest = max((float(x) for x in values.values() if x is not None), default=None)
        return cls(largest, source, dict(values) if len(set(values.values())) > 1 else {})

    def at(self, cell: Any) -> float | None:
        return self.cells.get(cell, self.value)

    def within(self, cells: Collection[Cell]) -> "Stated":
        return self.by_cell({cell: self.at(cell) for cell in cells}, self.source)

    @property
    def shown(self) -> float | dict[str, float | None] | None:
        """The value, or each one by its condition, its session or both."""
        if not self.cells:
            return self.value
        for where in ("{0}", "session {1}", "{0}, session {1}"):
            named = {where.format(*cell): x for cell, x in self.cells.items()}
            if all(named[where.format(*cell)] == x for cell, x in self.cells.items()):
                break
        return named


def safe_arms(rounds: pd.DataFrame, arms: Arms) -> np.ndarray:
    """Round × arm: whether it pays its mean for certain, in a study where some do not."""
    if set(names := by_arm(f"{KEPT}safe", arms.count)) <= set(rounds):
        return rounds[names].to_numpy() == 1
    safe = spreads(rounds.assign(game_id=rounds.groupby(GAME, sort=False).ngroup()), arms) == 0
    return safe & ~safe.all()


def _plays(rounds: pd.DataFrame, arms: Arms) -> pd.DataFrame:
    """Rewards about one first expectation. With every arm's draws, those of random choices."""
    arm, reward = rounds["arm"].to_numpy(), rounds["reward"].to_numpy()
    draws = rounds.reindex(columns=by_arm("draw", arms.count)).to_numpy()
    if not np.isnan(draws).any():
        arm = np.random.default_rng(0).integers(arms.count, size=len(rounds)) + 1.0
        reward = of_choices(arm - 1, draws)
    plays = {
        "game": rounds.groupby(GAME, sort=False).ngroup().to_numpy(),
        "round": rounds["round"].to_numpy(),
        "arm": arm,
        "reward": reward - (arms.offsets_in(rounds["condition"]) if arms.offsets else 0),
        "safe": of_choices(arm - 1, safe_arms(rounds, arms)),
    }
    return pd.DataFrame(plays).dropna()


def means_move(rounds: pd.DataFrame, arms: Arms) -> bool:
    """Whether the arms drift or reverse within a game."""
    if arms.means or arms.ranked:
        return False
    for stem in ("mean", "best"):
        if f"{stem}1" in rounds and rounds[f"{stem}1"].notna().any():
            truths = rounds[by_arm(stem, arms.count)].groupby([rounds[name] for name in GAME])
            return bool((truths.max() > truths.min()).any(axis=1).mean() > 0.25)
    # If they do, an arm's successive rewards are more alike than any two of its rewards.
    plays = _plays(rounds, arms)
    own = plays.groupby(["game", "arm"])["reward"]
    steps, about = own.diff().dropna(), plays["reward"] - own.transform("mean")
    return bool(2 * (about**2).sum() > (1.2 + 3 / max(len(steps), 1) ** 0.5) * (steps**2).sum())


def _drift(plays: pd.DataFrame, arms: Arms, start: dict[str, float]) -> dict[str, float]:
    """The constants under which a Kalman filter best predicts each reward."""
    from scipy.optimize import minimize

    plays = plays[(plays["game"] < _GAMES_USED) & (plays["round"] <= _ROUNDS_USED)]
    arm, reward = (
        plays.pivot_table(name, "round", "game").to_numpy() for name in ("arm", "reward")
    )
    unit = start["reward_variance"] ** 0.5
    choices, rewards = np.nan_to_num(arm) - 1, np.nan_to_num(reward - start["prior_mean"]) / unit

    def misfit(tried: np.ndarray) -> np.ndarray:
        noise, drift, fading = np.exp(tried[:3, :, None])
        centre = tried[3, :, None]
        first = start["prior_variance"] / unit**2
        beliefs = {"value": [0.0] * arms.count, "variance": [first] * arms.count}
        total = np.zeros(len(noise))
        for choice, paid in zip(choices, rewards, strict=True):
            spread = pick(beliefs["variance"], choice) + noise
            error = paid - pick(beliefs["value"], choice)
            total += (np.log(spread) + error**2 / spread) @ (choice >= 0)
            beliefs = drifted(observed(beliefs, choice, paid, noise), 1 - fading, centre, drift)
        return total / len(plays)

    def with_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        here, *moved = misfit(point[:, None] + 1e-6 * np.eye(4, 5, 1))
        return here, (np.array(moved) - here) / 1e-6

    bounds = [(-8, 1), (-10, 1), (-9, -0.7), (-5, 5)]
    found = minimize(with_gradient, [-1, -2, -4, 0], jac=True, bounds=bounds, tol=1e-5).x
    return {
        "reward_variance": np.exp(found[0]) * unit**2,
        "drift_variance": np.exp(found[1]) * unit**2,
        "decay": 1 - np.exp(found[2]),
        "centre": start["prior_mean"] + found[3] * unit,
    }


def _are_daws(found: dict[str, float]) -> bool:
    ratios = [found[name] / DAW[name] for name in ("reward_variance", "drift_variance")]
    level = abs(found["prior_mean"] - DAW["prior_mean"]) < 15
    return level and found["decay"] > 0.96 and all(2 / 3 < ratio < 3 / 2 for ratio in ratios)


def _estimates(rounds: pd.DataFrame, arms: Arms) -> tuple[dict[str, Any], dict[str, int]]:
    """Also gives how many observations are behind each variance."""
    plays, fixed = _plays(rounds, arms), dict[str, float | None]()
    paid = plays.groupby("arm")["reward"].agg(["min", "max"])
    known = paid.index[(paid["min"] == paid["max"]) & plays.groupby("arm")["safe"].all()][:1]
    fixed["known_arm"] = float(known[0]) if len(known) else None
    fixed["known_reward"] = float(paid["min"][known[0]]) if len(known) else None
    unknown = plays[~plays["arm"].isin(known)]
    # An arm's first reward is not selected by what it has paid.
    firsts = unknown.drop_duplicates(["game", "arm"])
    risky = unknown[unknown["safe"] == 0]
    own = risky.groupby(["game", "arm"])["reward"]
    noise = ((risky["reward"] - own.transform("mean")) ** 2).sum() / max(
        len(risky) - own.ngroups, 1
    )
    spread, least = firsts["reward"].var(ddof=0), arms.sd**2 / 100
    found = {
        "prior_mean": firsts["reward"].mean(),
        "prior_variance": max(spread, least),
        "reward_variance": max(noise, least),
    }
    found |= {"drift_variance": 0.0, "decay": 1.0, "centre": found["prior_mean"]}
    if means_move(rounds, arms):
        found |= _drift(plays, arms, found)
    between = spread - found["reward_variance"] * (1 - firsts["safe"].mean())
    found["prior_variance"] = max(between, found["reward_variance"] / 10, least)
    fixed["safe_variance"] = SAFE_SHARE * found["reward_variance"] if plays["safe"].any() else None
    counts = {"prior_variance": len(firsts), "reward_variance": len(risky) - own.ngroups}
    return found | fixed, counts | {"drift_variance": counts["reward_variance"] // 10}


def _differing(cells: list[tuple[dict[str, Any], dict[str, int]]]) -> set[str]:
    """The constants that differ by more than their estimates would by chance, and by much."""
    found, counts = (pd.DataFrame(each) for each in zip(*cells, strict=True))
    names = {name for name in ("known_arm", "known_reward") if found[name].nunique(False) > 1}
    names |= {"safe_variance"} if found["safe_variance"].isna().nunique() > 1 else set()
    with_it = {"reward_variance": ["safe_variance"], "drift_variance": ["decay", "centre"]}
    for name, count in counts.min().clip(lower=1).items():
        if found[name].max() > found[name].min() * np.exp(0.3 + 8 / count**0.5):
            names |= {str(name), *with_it.get(str(name), ())}
    spread = (found["prior_variance"] + found["reward_variance"]).max() ** 0.5
    if np.ptp(found["prior_mean"]) > spread * (0.3 + 6 / counts["prior_variance"].min() ** 0.5):
        names |= {"prior_mean", "centre"}
    return names


def measured(rounds: pd.DataFrame, arms: Arms) -> dict[str, Stated]:
    """Every constant of a design's rewards, in the study's units."""
    pooled, source = _estimates(rounds, arms)[0], "the data"
    parts = rounds[rounds["arm"].notna()].groupby(CELL)
    cells = {x: _estimates(own, arms) for x, own in parts} if 1 < len(parts) <= _MOST_CELLS else {}
    differing = _differing(list(cells.values())) if cells else set()
    if not differing and pooled["drift_variance"] and _are_daws(pooled):
        pooled, source = pooled | DAW, "the design of Daw et al. (2006), which the data fit"

    def stated(name: str) -> Stated:
        each = (
            {x: own[name] for x, (own, _) in cells.items()}
            if name in differing
            else {"": pooled[name]}
        )
        return Stated.by_cell({x: y and float(f"{y:.4g}") for x, y in each.items()}, source)

    return {name: stated(name) for name in pooled}
