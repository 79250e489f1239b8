"""Posterior predictive checks: the model plays everyone's games afresh, beside what they did."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.diagnostics.rounds import of_choices
from manyarms.modeling.fitting.checks import by_decile, switch_rates, switches
from manyarms.modeling.models.family import Family, Named
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.payouts import payouts_for
from manyarms.modeling.models.stepping import best_is_known, play

BLOCKS = 20
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_GUESSES, _GUESSED_PAYOUTS = 20, 1_000_000


def _beside(observed: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """`predicted` has a first axis of draws."""
    low, high = np.nanquantile(predicted, [0.025, 0.975], axis=0)
    return {"observed": observed, "predicted": np.nanmean(predicted, 0), "low": low, "high": high}


def _curves(games: Games, arms: Arms | None, first: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each measure's mean in the blocks of rounds that begin at `first`, as [draw ×] block."""
    choices = games.seen["choice"]
    measures = {"hit_rate": of_choices(choices, arms.best_in(games.seen))} if arms else {}
    measures["reward"] = games.in_points(games.seen["reward"])
    measures["switch_rate"] = np.insert(1.0 * switches(games), 0, np.nan, axis=-1)
    for name, values in measures.items():
        counted = games.chosen & ~np.isnan(values)
        sums, counts = (
            np.add.reduceat(x.sum(axis=-2), first, axis=-1)
            for x in (np.where(counted, values, 0), counted)
        )
        yield name, sums / counts


def learning(real: Games, replayed: Games, arms: Arms) -> pd.DataFrame:
    length = real.rounds.shape[1]
    first = np.arange(0, length, -(-length // BLOCKS))
    known = arms if best_is_known(arms, real) else None
    observed, predicted = (dict(_curves(games, known, first)) for games in (real, replayed))
    rounds = {"first_round": first + 1, "last_round": np.append(first[1:], length)}
    parts = [
        pd.DataFrame({"measure": name} | rounds | _beside(observed[name], predicted[name]))
        for name in observed
    ]
    return pd.concat(parts, ignore_index=True).dropna(subset="observed")


def _kinds(games: Games, family: Family, arms: Arms) -> dict[str, np.ndarray]:
    """The responses whose times are checked apart."""
    if column := family.level_column:
        return {f"{column} {x}": games.seen[column] == k for k, x in enumerate(family.levels)}
    if best_is_known(arms, games):
        hit = of_choices(games.seen["choice"], arms.best_in(games.seen))
        return {"better arm": hit == 1, "worse arm": hit == 0}
    return {f"arm {arm + 1}": games.seen["choice"] == arm for arm in range(family.options)}


def response_times(real: Games, replayed: Games, family: Family, arms: Arms) -> pd.DataFrame:
    """Quantiles of everyone's times together and, with a deadline, the share that missed it."""

    def quantiles(games: Games, kind: str) -> np.ndarray:
        counted = games.chosen & _kinds(games, family, arms)[kind] & ~np.isnan(real.seen["rt"])
        times = np.where(counted, games.seen["rt"], np.nan).reshape(-1, real.rounds.size)
        return np.nanquantile(times, QUANTILES, axis=1).T

    parts = [
        pd.DataFrame(
            {"responses": kind, "quantile": QUANTILES}
            | _beside(quantiles(real, kind)[0], quantiles(replayed, kind))
        )
        for kind in _kinds(real, family, arms)
    ]
    if family.constants["deadline"]:
        shares = (1 - x.chosen.sum(axis=(-2, -1)) / x.played.sum() for x in (real, replayed))
        parts.append(pd.DataFrame({"responses": ["share missed"]} | _beside(*shares)))
    return pd.concat(parts, ignore_index=True).dropna(subset="observed")


def replay_tables(
    family: Family, raw: Named, games: Games, arms: Arms, rng: np.random.Generator
) -> tuple[dict[str, pd.DataFrame], dict[str, float]]:
    """Also gives the mean absolute error in people's switch rates."""
    payouts, tables, measures = payouts_for(games, family.options, rng), {}, {}
    if payouts is None and (not family.timed or "points" in family.columns):
        return {}, {}
    if payouts is not None and "draw1" not in games.seen:
        # Guessed rewards bring luck of their own, which the intervals must allow for.
        more = min(_GUESSED_PAYOUTS // payouts.size, _MOST_GUESSES)
        payouts = np.array(
            [payouts, *(payouts_for(games, family.options, rng) for _ in range(more))]
        )
    replayed, _ = play(family, raw, games, payouts, rng)
    # A block or a kind of response may be empty.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        if payouts is not None:
            observed, predicted = (
                switch_rates(g, switches(g), g.chosen) for g in (games, replayed)
            )
            tables["switching"] = by_decile(observed, predicted)
            tables["learning"] = learning(games, replayed, arms)
            measures["switch_mae"] = float(np.nanmean(abs(predicted - observed)))
        if family.timed:
            tables["response_times"] = response_times(games, replayed, family, arms)
    return tables, measures
