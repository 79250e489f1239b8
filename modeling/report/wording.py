"""Numbers and column names as a reader expects them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import floor, inf, isfinite, log10

import pandas as pd

from manyarms.modeling.report.content import Table

SHARE = "percentage points"
MISSING = "–"
_HEADINGS = {
    "meaning": "Measure",
    "p": "p",
    "p_holm": "Holm’s p",
    "epsilon": "ε",
    "n": "n",
    "t": "t",
    "df": "df",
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
    "p_high_info": "Less known option",
    "p_low_mean": "Lower mean",
    "noise_13": "Noise in [1 3]",
    "noise_22": "Noise in [2 2]",
    "alpha": "Cronbach’s α",
}
_FIXED_DECIMALS = {"cost": 2, **dict.fromkeys(["mean", "sd", "low", "high", "estimate", "se"], 3)}
_CAPITALS = re.compile(r"\b(sd|se|waic|mse|mae|elpd|rmse|lpd)\b", re.IGNORECASE)


def number(value: float, decimals: int = 2) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−") if isfinite(value) else MISSING


def share(value: float) -> str:
    return f"{number(100 * value, 1)}%" if isfinite(value) else MISSING


def sized(*values: float, digits: int = 3) -> list[str]:
    """Amounts in any units, all rounded to the largest one's leading digits."""
    largest = max((abs(value) for value in values if isfinite(value)), default=0) or 1
    return [number(value, max(0, digits - 1 - floor(log10(largest)))) for value in values]


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


@dataclass(frozen=True)
class Quantity:
    """A measure as a reader knows it."""

    words: str
    unit: str = SHARE
    axis: str = ""

    @property
    def limits(self) -> tuple[float, float]:
        return (0, 1) if self.unit == SHARE else (-inf, inf)

    def level(self, value: float) -> str:
        return share(value) if self.unit == SHARE else sized(value)[0]

    def change(self, value: float, low: float, high: float) -> str:
        """As in `3.7 percentage points, 95% CI 1.4 to 6.0`."""
        if self.unit == SHARE:
            shown = [number(100 * each, 1) for each in (value, low, high)]
        else:
            shown = sized(value, low, high)
        return f"{shown[0]} {self.unit}, 95% CI {shown[1]} to {shown[2]}"


def count(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}{'' if amount == 1 else 's'}"


def listed(names: Iterable[object], most: int = 12, last: str = "and") -> str:
    words = [str(name) for name in names]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} others"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def p_value(p: float) -> str:
    return "< .001" if p < 0.001 else number(p, 3).removeprefix("0")


def p_is(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"


def statistic(test: pd.Series) -> str:
    """A row of a table of tests, as in `t(29) = 5.06, p < .001`."""
    degrees = ", ".join(f"{round(df, 2):g}" for df in (test["df1"], test["df2"]) if isfinite(df))
    p = f", {p_is(test['p'])}" if "p" in test else ""
    return f"{test['statistic']}({degrees}) = {number(test['value'])}{p}"


def _heading(column: str) -> str:
    words = column.replace("_", " ")
    plain = _CAPITALS.sub(lambda found: found[0].upper(), capital(words))
    return _HEADINGS.get(column, plain)


def headings(table: Table) -> list[str]:
    first, *rest = map(str, table.frame.columns)
    return [_heading(first), *(rest if table.crossed else map(_heading, rest))]


def _decimals(values: list[float]) -> int:
    """How many decimals to show: fewer for larger values, and none for whole numbers."""
    finite = [abs(value) for value in values if isfinite(value)]
    if all(value % 1 == 0 for value in finite):
        return 0
    if 1e-9 < max(finite) < 0.01:  # rewards may be in any units
        return 1 - floor(log10(max(finite)))
    return 1 if max(finite) >= 100 else 2 if max(finite) >= 3 else 3


def _cells(column: pd.Series, by_row: list[int]) -> list[str]:
    if column.dtype.kind == "b":
        return ["yes" if value else "no" for value in column]
    if column.dtype.kind not in "iuf":
        return [MISSING if pd.isna(value) else str(value) for value in column]
    values = column.astype(float).tolist()
    if by_row:
        return [number(value, decimals) for value, decimals in zip(values, by_row, strict=True)]
    if column.name in ("p", "p_holm"):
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


def interval(row: pd.Series) -> str:
    return f"{number(row['mean'])} [{number(row['low'])}, {number(row['high'])}]"


def either(values: Iterable[float]) -> str:
    return listed((f"{value:g}" for value in values), last="or")


def deadline(seconds: float | None) -> str:
    return f", with {seconds:g} s for each choice" if seconds else ""
