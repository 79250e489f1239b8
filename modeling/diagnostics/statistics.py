"""Classical tests. Too little data gives NaN, never an error.

Importing statsmodels takes longer than all of `describe`, so the few tests needed are written on
numpy, and the test suite holds each one to statsmodels or SciPy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from math import nan

import numpy as np
import pandas as pd
from scipy import special

_ROUNDING = 1e-20  # a sum of squares below this is zero


@dataclass(frozen=True)
class Result:
    """A test of one effect."""

    effect: str
    statistic: str
    value: float = nan
    df1: float = nan
    df2: float = nan
    p: float = nan
    n: int = 0
    """The participants who had the data for it."""


def paired_t(before: pd.Series, after: pd.Series, effect: str = "") -> Result:
    """Two-sided test that `after` differs from `before`, over the complete pairs."""
    change = (after - before).dropna()
    n = len(change)
    if n < 2 or change.var() < _ROUNDING:
        return Result(effect, "t", n=n)
    t = change.mean() / change.sem()
    return Result(effect, "t", t, nan, n - 1, 2 * special.stdtr(n - 1, -abs(t)), n)


def _f_test(effect: str, explained: float, df1: int, error: float, df2: int, n: int) -> Result:
    if df1 < 1 or df2 < 1 or error < _ROUNDING:
        return Result(effect, "F", n=n)
    f = (explained / df1) / (error / df2)
    return Result(effect, "F", f, df1, df2, special.fdtrc(df1, df2, f), n)


def anova_between(table: pd.DataFrame, measure: str, factor: str) -> Result:
    """One-way ANOVA on a table with a row a participant."""
    table = table.dropna(subset=measure)
    values, levels = table[measure], table[factor].nunique()
    fitted = values.groupby(table[factor]).transform("mean")
    explained, error = ((fitted - values.mean()) ** 2).sum(), ((values - fitted) ** 2).sum()
    return _f_test(factor, explained, levels - 1, error, len(values) - levels, len(values))


def anova_within(table: pd.DataFrame, measure: str, factors: Sequence[str]) -> list[Result]:
    """Repeated-measures ANOVA, main effects then interactions, on those with every cell."""
    table = table.dropna(subset=measure)
    levels = [np.sort(table[factor].unique()) for factor in factors]
    people = table["participant"].unique()
    cells = table.groupby(["participant", *factors])[measure].mean()
    crossed = cells.reindex(pd.MultiIndex.from_product([people, *levels])).to_numpy(float)
    scores = crossed.reshape(len(people), np.prod([len(each) for each in levels]))
    scores = scores[~np.isnan(scores).any(axis=1)]
    n, results = len(scores), []
    for size in range(1, len(factors) + 1):
        for tested in combinations(factors, size):
            name = " × ".join(tested)
            if n < 2:
                results.append(Result(name, "F", n=n))
                continue
            # Centre over the tested factors and average over the rest.
            parts = [np.full((len(each), len(each)), 1 / len(each)) for each in levels]
            parts = [
                np.eye(len(mean)) - mean if factor in tested else mean
                for factor, mean in zip(factors, parts, strict=True)
            ]
            projection = reduce(np.kron, parts)
            effect, df = scores @ projection, round(np.trace(projection))
            explained = n * (effect.mean(axis=0) ** 2).sum()
            error = ((effect - effect.mean(axis=0)) ** 2).sum()
            results.append(_f_test(name, explained, df, error, df * (n - 1), n))
    return results


def condition_anova(table: pd.DataFrame, measure: str) -> Result:
    """Test `condition`: as a repeated measure if anyone has several, otherwise between people."""
    people = table.groupby(["participant", "condition"], as_index=False)[measure].mean()
    if people["participant"].duplicated().any():
        return anova_within(people, measure, ["condition"])[0]
    return anova_between(people, measure, "condition")


def correlation(x: pd.Series, y: pd.Series, *, ranks: bool = False) -> float:
    """Pearson's r over the complete pairs, or Spearman's with `ranks`."""
    complete = x.notna() & y.notna()
    x, y = x[complete], y[complete]
    if len(x) < 3 or x.min() == x.max() or y.min() == y.max():
        return nan
    return x.rank().corr(y.rank()) if ranks else x.corr(y)


def correlation_test(x: pd.Series, y: pd.Series, effect: str = "") -> Result:
    """Two-sided test of Pearson's r."""
    r, n = correlation(x, y), int((x.notna() & y.notna()).sum())
    return Result(effect, "r", r, nan, n - 2, special.betainc((n - 2) / 2, 0.5, 1 - r**2), n)


def logit(outcome: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Logistic regression coefficients; NaN if the design is singular or the data separated."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(25):
        p = special.expit(design @ coefficients)
        information = design.T * (p * (1 - p)) @ design
        if np.linalg.matrix_rank(information) < len(coefficients):
            break
        step = np.linalg.solve(information, design.T @ (outcome - p))
        coefficients += step
        if np.abs(step).max() < 1e-8:
            return coefficients
    return np.full_like(coefficients, nan)


def clustered_logit(
    outcome: np.ndarray, design: pd.DataFrame, clusters: pd.Series
) -> tuple[pd.DataFrame, np.ndarray]:
    """Logistic regression with cluster-robust errors: a row a term, and their covariance."""
    x = design.to_numpy(float)
    coefficients = logit(outcome, x)
    (n, terms), count = x.shape, clusters.nunique()
    covariance = np.full((terms, terms), nan)
    if count > 1 and n > terms and np.isfinite(coefficients).all():
        p = special.expit(x @ coefficients)
        bread = np.linalg.inv(x.T * (p * (1 - p)) @ x)
        scores = pd.DataFrame(x * (outcome - p)[:, None]).groupby(clusters.to_numpy()).sum()
        small_sample = count / (count - 1) * (n - 1) / (n - terms)
        covariance = small_sample * bread @ (scores.T @ scores).to_numpy() @ bread
    se = np.sqrt(np.maximum(np.diag(covariance), 0))
    # A term that one person alone informs has no spread between clusters to measure.
    se[se < 1e-7] = nan
    z = coefficients / se
    table = {"term": design.columns, "estimate": coefficients, "se": se, "z": z}
    return pd.DataFrame(table).assign(p=2 * special.ndtr(-np.abs(z))), covariance


def binomial_above_chance(successes: pd.Series, trials: pd.Series) -> np.ndarray:
    """One-sided p-value of at least this many successes, at a chance of a half."""
    return special.bdtrc(successes.to_numpy(int) - 1, trials.to_numpy(int), 0.5)


def cronbach_alpha(items: pd.DataFrame) -> float:
    """Internal consistency of scored items (columns), over those who answered them all."""
    items = items.dropna()
    n, k = items.shape
    spread = items.sum(axis=1).var()
    if n < 3 or k < 2 or spread < _ROUNDING:
        return nan
    return k / (k - 1) * (1 - items.var().sum() / spread)
