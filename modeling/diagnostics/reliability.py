"""How reliably a measure tells people apart: across two sessions, or across halves of one."""

from collections.abc import Callable, Mapping, Sequence
from math import nan

import pandas as pd
from scipy.special import fdtri

from manyarms.modeling.diagnostics.description import Description, Measure
from manyarms.modeling.diagnostics.statistics import SIGNIFICANCE, correlation_test

KINDS = {"retest": "Test-retest ICC(3,1)", "split_half": "Split-half reliability"}
_FEWEST = 3
_COLUMNS = ["measure", "kind", "reliability", "low", "high", "n"]


def icc(first: pd.Series, second: pd.Series) -> tuple[float, float, float]:
    """Shrout and Fleiss's (1979) ICC(3,1) of complete pairs, and its 95% interval."""
    people, error = (first + second).var(), (first - second).var()
    if len(first) < _FEWEST or first.nunique() == second.nunique() == 1:
        return nan, nan, nan
    bound = fdtri(len(first) - 1, len(first) - 1, 1 - SIGNIFICANCE / 2)
    value, low, high = ((people * f - error) / (people * f + error) for f in (1, 1 / bound, bound))
    return value, low, high


def split_half(odd: pd.Series, even: pd.Series) -> tuple[float, float, float]:
    """The halves' correlation and its 95% interval, each stepped up by Spearman and Brown's rule.

    The rule has no lower bound, so a negative correlation is left as it is.
    """
    test = correlation_test(odd, even)
    value, low, high = (2 * r / (1 + r) if r > 0 else r for r in (test.value, test.low, test.high))
    return value, low, high


def _parts(rows: pd.DataFrame, alike: Sequence[str]) -> tuple[str, pd.Series]:
    """The kind of reliability that the rows allow, if any, and each row's part: 0, 1 or NaN."""
    visits = rows[["participant", "session"]].drop_duplicates()
    two = sorted(visits["session"].unique())[:2]
    if visits.loc[visits["session"].isin(two), "participant"].duplicated().sum() >= _FEWEST:
        return "retest", rows["session"].map({session: at for at, session in enumerate(two)})
    game = rows.groupby(["participant", *alike, "condition", "game"]).ngroup()
    place = game - game.groupby(rows["participant"]).transform("min")
    several = rows.loc[place == 1, "participant"].nunique() >= _FEWEST
    return "split_half" if several else "", place % 2


def reliability(
    task: str,
    rows: pd.DataFrame,
    scores: Callable[[pd.DataFrame], pd.DataFrame],
    names: Mapping[str, str],
    alike: Sequence[str] = (),
) -> Description:
    """The measures `retest_NAME` and `split_half_NAME`, and the table `TASK_reliability`.

    Args:
        task: The task's name.
        rows: Have `participant`, `condition`, `session` and `game`.
        scores: Gives participant × measure from some of the rows.
        names: Each measure in words.
        alike: Columns that are constant within a game, on which to balance the halves.
    """
    kind, part = _parts(rows, alike)
    found, measures = [], []
    if kind:
        first, second = (scores(rows[part == at]).reindex(columns=list(names)) for at in (0, 1))
        for name in names:
            pairs = pd.concat([first[name], second[name]], axis=1, keys=[0, 1]).dropna()
            estimate = (icc if kind == "retest" else split_half)(pairs[0], pairs[1])
            found.append((name, kind, *estimate, len(pairs)))
    for name, _, value, low, high, n in found:
        reason = "Too few people have it twice" if n < _FEWEST else "People do not differ in it"
        measures += [
            Measure(f"{kind}_{name}", value, f"{KINDS[kind]} of {names[name]}", reason=reason),
            Measure(f"{kind}_{name}_low", low, "… its 95% interval, from", reason=reason),
            Measure(f"{kind}_{name}_high", high, "… to", reason=reason),
        ]
    if kind != "retest":
        reason = f"No retest: fewer than {_FEWEST} people have two sessions"
        measures += [
            Measure(f"retest_{name}", nan, f"{KINDS['retest']} of {words}", reason=reason)
            for name, words in names.items()
        ]
    return Description(measures, {f"{task}_reliability": pd.DataFrame(found, columns=_COLUMNS)})
