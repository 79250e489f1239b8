"""Numbers and column names as a reader expects them."""

import re
from collections.abc import Iterable
from math import isfinite

import pandas as pd

from manyarms.modeling.report.content import Table

SIGNIFICANCE = 0.05
MISSING = "–"
_HEADINGS = {
    "meaning": "Measure",
    "p": "p",
    "n": "n",
    "z": "z",
    "df1": "df1",
    "df2": "df2",
    "r_hat": "R-hat",
    "ess_bulk": "Bulk ESS",
    "low": "95% low",
    "high": "95% high",
    "max_r_hat": "Highest R-hat",
    "min_ess_bulk": "Lowest bulk ESS",
    "mean_rt": "Mean time (s)",
    "alpha": "Cronbach’s α",
}
_FIXED_DECIMALS = {"cost": 2, **dict.fromkeys(["mean", "sd", "low", "high", "estimate", "se"], 3)}
_CAPITALS = re.compile(r"\b(sd|se|waic|mse|mae|elpd|rmse|lpd)\b", re.IGNORECASE)


def number(value: float, decimals: int = 2) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−") if isfinite(value) else MISSING


def share(value: float) -> str:
    return f"{number(100 * value, 1)}%" if isfinite(value) else MISSING


def count(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}{'' if amount == 1 else 's'}"


def listed(names: Iterable[object], most: int = 12, last: str = "and") -> str:
    words = [str(name) for name in names]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} others"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def p_value(p: float) -> str:
    return "< .001" if p < 0.001 else number(p, 3).removeprefix("0")


def statistic(test: pd.Series) -> str:
    """A row of a table of tests, as in `t(29) = 5.06, p < .001`."""
    degrees = ", ".join(f"{df:.0f}" for df in (test["df1"], test["df2"]) if isfinite(df))
    p = p_value(test["p"])
    relation = p if p.startswith("<") else f"= {p}"
    return f"{test['statistic']}({degrees}) = {number(test['value'])}, p {relation}"


def _heading(column: str) -> str:
    words = column.replace("_", " ")
    plain = _CAPITALS.sub(lambda found: found[0].upper(), words[:1].upper() + words[1:])
    return _HEADINGS.get(column, plain)


def headings(table: Table) -> list[str]:
    first, *rest = map(str, table.frame.columns)
    return [_heading(first), *(rest if table.crossed else map(_heading, rest))]


def _decimals(values: list[float]) -> int:
    """How many decimals to show: fewer for larger values, and none for whole numbers."""
    finite = [abs(value) for value in values if isfinite(value)]
    if all(value % 1 == 0 for value in finite):
        return 0
    return 1 if max(finite) >= 100 else 2 if max(finite) >= 3 else 3


def _cells(column: pd.Series, by_row: list[int]) -> list[str]:
    if column.dtype.kind == "b":
        return ["yes" if value else "no" for value in column]
    if column.dtype.kind not in "iuf":
        return [MISSING if pd.isna(value) else str(value) for value in column]
    values = column.astype(float).tolist()
    if by_row:
        return [number(value, decimals) for value, decimals in zip(values, by_row, strict=True)]
    if column.name == "p":
        return [p_value(value) for value in values]
    decimals = _FIXED_DECIMALS.get(str(column.name).partition(" ")[0]) or _decimals(values)
    return [number(value, decimals) for value in values]


def rows(table: Table, most: int | None = None) -> list[tuple[str, ...]]:
    frame = table.frame.iloc[:most]
    by_row = [*map(_decimals, frame.select_dtypes("number").to_numpy())] if table.mixed else []
    columns = [_cells(column, by_row) for _, column in frame.items()]
    return list(zip(*columns, strict=True))


def numeric_columns(table: Table) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in table.frame.dtypes]


def condition_findings(tests: pd.DataFrame, names: dict[str, str]) -> list[str]:
    """Say which of the named measures differed between conditions, and which did not."""
    tests = tests[tests["measure"].isin(list(names))].dropna(subset="p")
    sentences = []
    for opening, rows in (
        ("Conditions differed in", tests[tests["p"] < SIGNIFICANCE]),
        ("No difference between conditions was detected in", tests[tests["p"] >= SIGNIFICANCE]),
    ):
        parts = [f"{names[row['measure']]} ({statistic(row)})" for _, row in rows.iterrows()]
        if parts:
            sentences.append(f"{opening} {listed(parts)}.")
    return sentences


def interval(row: pd.Series) -> str:
    return f"{number(row['mean'])} [{number(row['low'])}, {number(row['high'])}]"


def either(values: Iterable[float]) -> str:
    return listed((f"{value:g}" for value in values), last="or")


def deadline(seconds: float | None) -> str:
    return f", with {seconds:g} s for each choice" if seconds else ""
