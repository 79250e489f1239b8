"""Classical tests. Too little data gives NaN, never an error.

statsmodels and scipy.stats take a second to load, so they are imported where they are used.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import helmert, khatri_rao

SIGNIFICANCE = 0.05
CROSS = " × "
ORDER = ("order",)
_ROUNDING = 1e-20  # a sum of squares below this share of the data's own is zero
_FEWEST_IN_AN_ORDER = 2  # orders weigh equally, so one person would decide the test
UNEQUAL_SIZES = 1.25
"""The F test bears unequal variances, unless one group is this many times another."""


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
    estimate: float = nan
    """For two levels, the second less the first; for 2 × 2, the difference of those differences."""
    low: float = nan
    high: float = nan
    epsilon: float = nan
    """Greenhouse and Geisser's, by which the degrees of freedom have been multiplied."""


def margin(se: Any, df: Any, alpha: float = SIGNIFICANCE) -> Any:
    """Half the width of a t interval, for numbers or arrays."""
    return se * special.stdtrit(df, 1 - alpha / 2)


def paired_t(before: pd.Series, after: pd.Series, effect: str = "") -> Result:
    """Two-sided test that `after` differs from `before`, over the complete pairs."""
    from statsmodels.stats.weightstats import DescrStatsW

    change = (after - before).dropna()
    n = len(change)
    if n < 2 or change.var() <= _ROUNDING * (after**2).mean():
        return Result(effect, "t", n=n)
    sample = DescrStatsW(change.to_numpy(float))
    t, p, df = sample.ttest_mean()
    return Result(effect, "t", t, nan, df, p, n, sample.mean, *sample.tconfint_mean())


def _contrasts(levels: int) -> np.ndarray:
    """Level × contrast, orthogonal and of equal length. Two levels get −1 and 1."""
    return -np.sqrt(2) * helmert(levels).T


def _coded(labels: pd.Series, levels: Sequence[object]) -> np.ndarray:
    """Person × contrast, summing to zero over the levels. Any other label is at their mean."""
    if len(levels) < 2:
        return np.empty((len(labels), 0))
    return (labels.to_numpy()[:, None] == np.array(levels, object)) @ _contrasts(len(levels)) / 2


def usable_orders(orders: pd.Series) -> list[str]:
    """The orders that enough people played in to serve as a covariate; none if under two are."""
    counts = orders.value_counts()
    common = sorted(counts.index[counts >= _FEWEST_IN_AN_ORDER])
    return common if len(common) > 1 else []


def _separate_error(
    design: np.ndarray, tested: list[int], squares: np.ndarray, groups: np.ndarray
) -> tuple[float, float, float]:
    """The tested terms' error variance and degrees of freedom, if each group has its own variance.

    This is Box's approximation: Welch's test for two groups, and Brown and Forsythe's F for more.
    """
    inverse = np.linalg.pinv(design)
    basis, leverage = np.linalg.qr(inverse[tested].T)[0], (design * inverse.T).sum(axis=1)
    free = np.bincount(groups, 1 - leverage).clip(1e-9)
    variances = np.bincount(groups, squares) / free
    parts = np.bincount(groups, (basis**2).sum(axis=1)) * variances
    weighted = basis.T @ (basis * variances[groups, None])
    total = parts.sum()
    return total / len(tested), total**2 / (weighted**2).sum(), total**2 / (parts**2 / free).sum()


def _f_test(
    effect: str,
    scores: np.ndarray,
    design: np.ndarray,
    tested: list[int],
    floor: float,
    gg: bool,
    groups: np.ndarray,
) -> Result:
    """Test columns of a person × term design, on person × contrast scores.

    `groups` numbers each person's group from 0.
    """
    from statsmodels.regression.linear_model import OLS

    (n, contrasts), terms = scores.shape, design.shape[1]
    if not (contrasts and tested and n > terms) or np.linalg.matrix_rank(design) < terms:
        return Result(effect, "F", n=n)
    fits = [OLS(score, design).fit() for score in scores.T]
    residuals = np.column_stack([fit.resid for fit in fits])
    error = residuals.T @ residuals
    if error.trace() <= floor:
        return Result(effect, "F", n=n)
    # A contrast may have no error of its own, so each is tested against the pooled error.
    pooled, df = error.trace() / (contrasts * (n - terms)), [len(tested), float(n - terms)]
    if (sizes := np.bincount(groups)).max() > UNEQUAL_SIZES * sizes.min() and sizes.min() > 1:
        pooled, *df = _separate_error(design, tested, (residuals**2).mean(axis=1), groups)
    restriction = np.eye(terms)[tested]
    tests = [fit.f_test(restriction, fit.normalized_cov_params * pooled) for fit in fits]
    f = float(np.mean([test.fvalue for test in tests]))
    epsilon = error.trace() ** 2 / (contrasts * (error**2).sum()) if gg and contrasts > 1 else nan
    df1, df2 = np.array(df) * contrasts * np.nan_to_num(epsilon, nan=1)
    estimate = low = high = nan
    if contrasts == len(tested) == 1:
        estimate, variance = fits[0].params[tested[0]], fits[0].normalized_cov_params.diagonal()
        half = margin((variance[tested[0]] * pooled) ** 0.5, df2)
        low, high = estimate - half, estimate + half
    p = special.fdtrc(df1, df2, f)
    return Result(effect, "F", f, df1, df2, p, n, estimate, low, high, epsilon)


def cell_means(table: pd.DataFrame, measure: str, within: Sequence[str]) -> pd.DataFrame:
    """Person × cell of the crossed factors, for those who have a value in every cell."""
    table = table.dropna(subset=measure)
    means = table.groupby(["participant", *within])[measure].mean()
    if not within:
        return means.to_frame()
    cells = pd.MultiIndex.from_product([table[f].drop_duplicates().sort_values() for f in within])
    every = cells if len(within) > 1 else cells.get_level_values(0)
    return means.unstack(list(within)).reindex(columns=every).dropna()


def _subsets(factors: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for size in range(1, len(factors) + 1):
        yield from combinations(factors, size)


def between_terms(
    table: pd.DataFrame, people: pd.Index, between: Sequence[str], order: pd.Series | None
) -> dict[tuple[str, ...], np.ndarray]:
    """Person × contrast for the mean, for each effect between people and, if it serves, `ORDER`."""
    labels = table.groupby("participant")[list(between)].first().reindex(people)
    terms: dict[tuple[str, ...], np.ndarray] = {(): np.ones((len(people), 1))}
    for term in _subsets(between):
        last = labels[term[-1]]
        coded = _coded(last, last.drop_duplicates().sort_values().tolist())
        terms[term] = khatri_rao(terms[term[:-1]].T, coded.T).T
    if order is not None and (orders := usable_orders(order := order.reindex(people))):
        covariate = _coded(order, orders)
        design = np.column_stack([*terms.values(), covariate])
        if np.linalg.matrix_rank(design) == design.shape[1]:  # else a factor is the order already
            terms[ORDER] = covariate
    return terms


def anova(
    table: pd.DataFrame,
    measure: str,
    within: Sequence[str] = (),
    between: str | Sequence[str] = (),
    *,
    order: pd.Series | None = None,
    sphericity: bool = True,
) -> list[Result]:
    """Type III ANOVA of a between, within or mixed design: main effects, then interactions.

    A person's rows in one cell are averaged, and anyone who lacks a cell is left out.

    Args:
        table: Has `participant`, the measure and the factors.
        measure: The column to test.
        within: The factors that vary within people.
        between: The factor or factors that vary between them.
        order: A categorical covariate, by participant.
        sphericity: False leaves out Greenhouse and Geisser's correction.
    """
    table = table.dropna(subset=measure)
    cells = cell_means(table, measure, within)
    scores, sizes = cells.to_numpy(float), [table[factor].nunique() for factor in within]
    between = [between] if isinstance(between, str) else between
    effects = list(_subsets([*between, *within]))
    if len(cells) < 2:
        return [Result(CROSS.join(tested), "F", n=len(cells)) for tested in effects]
    terms = between_terms(table, cells.index, between, order)
    design = np.column_stack(list(terms.values()))
    term_of = [term for term, columns in terms.items() for _ in columns.T]
    # People of one group have the same row in every term but the order.
    assigned = design[:, [term != ORDER for term in term_of]]
    groups = np.unique(assigned, axis=0, return_inverse=True)[1].ravel()
    floor, results = _ROUNDING * (scores**2).sum(), []
    for tested in effects:
        # Contrast the tested factors, and average over the rest.
        weights: list[Any] = [
            _contrasts(levels) if factor in tested else np.full((levels, 1), 1 / levels)
            for factor, levels in zip(within, sizes, strict=True)
        ]
        own = tuple(factor for factor in between if factor in tested)
        columns = [place for place, term in enumerate(term_of) if term == own]
        effect = scores @ reduce(np.kron, weights) if weights else scores
        results.append(
            _f_test(CROSS.join(tested), effect, design, columns, floor, sphericity, groups)
        )
    return results


def varies_within(table: pd.DataFrame, factor: str) -> bool:
    """Whether to test the factor within people: unless more can be compared between them."""
    pairs = table[["participant", factor]].drop_duplicates()
    repeated = pairs["participant"].duplicated(keep=False)
    alone = pairs.loc[~repeated, factor].value_counts()
    return pairs.loc[repeated, "participant"].nunique() > alone.iloc[1:].sum()


def as_varied(
    table: pd.DataFrame, factors: Sequence[str]
) -> tuple[pd.DataFrame, tuple[str, ...], tuple[str, ...]]:
    """The rows to test, the factors that vary within people, and those that vary between them.

    Someone who has several levels of a factor of the second kind is left out.
    """
    within = tuple(factor for factor in factors if varies_within(table, factor))
    between = tuple(f for f in factors if f not in within and table[f].nunique() > 1)
    for factor in between:
        table = table[table.groupby("participant")[factor].transform("nunique") == 1]
    return table, within, between


def holm(p: pd.Series) -> pd.Series:
    """p-values corrected for one another. A test that could not be made does not count."""
    from statsmodels.stats.multitest import multipletests

    made = p.dropna()
    adjusted = multipletests(made, method="holm")[1] if len(made) else []
    return pd.Series(adjusted, made.index, float).reindex(p.index)


def correlation(x: pd.Series, y: pd.Series, *, ranks: bool = False) -> float:
    """Pearson's r over the complete pairs, or Spearman's with `ranks`."""
    complete = x.notna() & y.notna()
    x, y = x[complete], y[complete]
    if len(x) < 3 or any(each.var() <= _ROUNDING * (each**2).mean() for each in (x, y)):
        return nan
    return x.rank().corr(y.rank()) if ranks else x.corr(y)


def correlation_test(x: pd.Series, y: pd.Series, effect: str = "") -> Result:
    """Two-sided test of Pearson's r."""
    from scipy.stats import pearsonr

    complete = x.notna() & y.notna()
    n = int(complete.sum())
    if np.isnan(correlation(x, y)):
        return Result(effect, "r", n=n)
    r, p = test = pearsonr(x[complete], y[complete])
    return Result(
        effect, "r", r, nan, n - 2, p, n, r, *(test.confidence_interval() if n > 3 else (-1, 1))
    )


def pooled_mean(rows: pd.DataFrame, column: str, by: np.ndarray | None = None) -> pd.DataFrame:
    """For each value of `by`, the column's `mean`, and a 95% interval over participants.

    A rate's interval ends at 0 and 1.
    """
    keys = [np.zeros(len(rows)) if by is None else by, rows["participant"]]
    each = rows[column].groupby(keys).agg(["sum", "count"])
    totals, people = each.groupby(level=0).sum(), (each["count"] > 0).groupby(level=0).sum()
    mean = totals["sum"] / totals["count"]
    squares = ((each["sum"] - each["count"].mul(mean, level=0)) ** 2).groupby(level=0).sum()
    df = (people - 1).where(people > 1)
    half = margin((squares * people / df) ** 0.5 / totals["count"], df)
    curve = pd.DataFrame({"mean": mean, "low": mean - half, "high": mean + half})
    return curve.clip(0, 1) if rows[column].dropna().isin([0, 1]).all() else curve


def logit(outcome: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """A logistic regression's intercept and slope; NaN if a threshold separates the outcomes."""
    from statsmodels.discrete.discrete_model import Logit

    yes, no = predictor[outcome == 1], predictor[outcome == 0]
    if not (len(yes) and len(no) and yes.min() < no.max() and no.min() < yes.max()):
        return np.full(2, nan)
    centre, spread = predictor.mean(), predictor.std()  # so that it converges alike in any units
    design = np.column_stack([np.ones(len(outcome)), (predictor - centre) / spread])
    with warnings.catch_warnings(action="ignore"):  # failure shows in `converged`
        fit = Logit(outcome, design, check_rank=False).fit(disp=False)
    intercept, slope = fit.params if fit.mle_retvals["converged"] else (nan, nan)
    return np.array([intercept - slope * centre / spread, slope / spread])


def logit_by_person(outcome: pd.Series, predictor: pd.Series, people: pd.Series) -> pd.DataFrame:
    """Each person's jackknife pseudo-value of a pooled logit's `intercept` and `slope`.

    They average to the pooled estimates and vary as people do, so that they can be tested like
    any other measure, even where a person has too few choices for a logit of their own.
    """
    person, codes = pd.factorize(people)
    y, x = outcome.to_numpy(float), predictor.to_numpy(float)
    estimates, shifts = logit(y, x), np.full((len(codes), 2), nan)
    if len(codes) > 1 and np.isfinite(estimates).all():
        p, z = special.expit(estimates[0] + estimates[1] * x), (x - x.mean()) / x.std()
        scores = np.column_stack([np.bincount(person, (y - p) * z**k) for k in range(2)])
        moments = np.column_stack([np.bincount(person, p * (1 - p) * z**k) for k in range(3)])
        others = (moments.sum(axis=0) - moments)[:, [[0, 1], [1, 2]]]
        # One Newton step from the pooled fit to the fit without each person.
        steps = (np.linalg.pinv(others, hermitian=True) @ scores[..., None])[..., 0]
        shifts = steps @ np.array([[1, 0], [-x.mean() / x.std(), 1 / x.std()]])
        shifts -= shifts.mean(axis=0)
    index = pd.Index(codes, name="participant")
    return pd.DataFrame(estimates + (len(codes) - 1) * shifts, index, ["intercept", "slope"])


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
