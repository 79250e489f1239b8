"""Effects of condition and session on each person's measures, whatever the design."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, product
from math import copysign

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import in_label_order
from manyarms.modeling.diagnostics import statistics
from manyarms.modeling.diagnostics.statistics import (
    CROSS,
    SIGNIFICANCE,
    anova,
    cell_means,
    holm,
    margin,
)

CELL = ["participant", "condition", "session"]
_VALUE = "measured value"  # no factor can have this name, whereas one may have a measure's
Levels = Callable[[pd.DataFrame], pd.DataFrame]
_MOST_LEVELS_IN_PAIRS = 4  # with more, each is compared with the first only


@dataclass(frozen=True)
class Design:
    """The factors of one ANOVA, and the rows that it uses."""

    cells: pd.DataFrame
    within: tuple[str, ...]
    between: tuple[str, ...] = ()
    order: pd.Series | None = None
    about: str = ""
    """If given, only the effects that involve this factor are wanted."""

    @property
    def kind(self) -> str:
        return "between" if not self.within else "mixed" if self.between else "within"

    def of(self, values: pd.Series) -> "Design":
        return replace(self, cells=self.cells.assign(**{_VALUE: values}))

    def tested(self) -> list[statistics.Result]:
        results = anova(self.cells, _VALUE, self.within, self.between, order=self.order)
        return [each for each in results if self.about in ("", *each.effect.split(CROSS))]

    def test(self, effect: str) -> statistics.Result:
        return next(result for result in self.tested() if result.effect == effect)

    @property
    def people(self) -> pd.Index:
        return cell_means(self.cells, _VALUE, self.within).index

    @property
    def covariate(self) -> str:
        terms = statistics.between_terms(self.cells, self.people, self.between, self.order)
        return "order" if statistics.ORDER in terms else ""

    def in_fixed_order(self, factor: str) -> bool:
        """Whether nearly everyone met the levels of a factor of conditions in one order."""
        if self.order is None or factor not in self.within:
            return False
        orders = self.order.reindex(self.people).dropna().map(lambda order: order.split("; ")[0])
        if factor != "condition":
            levels = set(self.cells[factor])
            met = (filter(levels.__contains__, re.split(", |/", order)) for order in orders)
            orders = pd.Series([", ".join(dict.fromkeys(each)) or None for each in met])
        shares = orders.value_counts(normalize=True)
        return not statistics.usable_orders(orders) and bool(shares.max() > 0.75)


def involving(tests: pd.DataFrame, factors: Sequence[str]) -> pd.Series:
    """Which tests are of any of these factors, alone or in an interaction."""
    return (
        tests["effect"]
        .map(lambda effect: not set(factors).isdisjoint(effect.split(CROSS)))
        .astype(bool)
    )


def has_effects(rows: pd.DataFrame) -> bool:
    """Whether there are conditions, or repeated sessions, to compare."""
    visits = rows[CELL].drop_duplicates()
    return len(set(visits["condition"]) - {""}) > 1 or _repeats(visits, "session")


def _repeats(cells: pd.DataFrame, factor: str, *alongside: str) -> bool:
    levels = cells.groupby(["participant", *alongside])[factor].nunique()
    return bool((levels > 1).any())


def _with_factors(
    cells: pd.DataFrame, order: pd.Series, named: Levels | None
) -> tuple[pd.DataFrame, pd.Series, Sequence[str]]:
    """Split labels such as "drug/before" into a column for each factor, and list the factors.

    Unless they are named, a label may cross an assignment with a step's condition.
    """
    if len(set(cells["condition"]) - {""}) > 1:
        cells = cells[cells["condition"] != ""]
    levels = (named(cells) if named else cells[["condition"]]).dropna()
    if levels.shape[1] > 1:
        cells = cells.loc[levels.index]
    elif cells["condition"].str.contains("/").all():
        parts = cells["condition"].str.partition("/")
        split = cells.assign(assignment=parts[0], condition=parts[2])
        crossed = parts[0].nunique() > 1 and _repeats(split, "condition")
        if crossed and not _repeats(split, "assignment"):
            levels = split[["assignment", "condition"]]
            order = order.dropna().astype(str).str.replace(r"[^,/]*/", "", regex=True)
    ranked = {
        str(factor): pd.Categorical(labels, in_label_order(labels.unique()), ordered=True)
        for factor, labels in levels.items()
    }
    return cells.assign(**ranked), order, list(ranked)


def _designs(
    cells: pd.DataFrame, order: pd.Series, factors: Sequence[str], task_factors: Sequence[str]
) -> list[Design]:
    """One ANOVA if conditions and sessions cross, and otherwise one for each."""
    kept, within, between = statistics.as_varied(cells, factors)
    own = tuple(factor for factor in task_factors if cells[factor].nunique() > 1)
    design = Design(kept, (*within, *own), between, order)
    if not _repeats(kept, "session"):
        return [design]
    tied = [factor for factor in within if not _repeats(kept, factor, "session")]
    if tied or not _repeats(kept, "session", *within):
        # A crossover. Unless the order varies, the sessions are just the conditions again.
        others = [factor for factor in within if tied and factor not in tied]
        sessions = replace(design, within=("session", *others, *own), about="session")
        # If a factor between people is the order, its interaction is the session's effect already.
        varies = (
            kept.groupby(["session", *between], observed=True)[tied].nunique().gt(1).any(axis=None)
        )
        return [design, sessions] if varies and statistics.usable_orders(order) else [design]
    crossed = replace(design, within=(*design.within, "session"))
    attended = design.cells.groupby("session")["participant"].nunique()
    if attended.min() >= attended.max() / 2:
        return [crossed]
    # Few came back, so conditions are compared in the session that most people have.
    fullest = design.cells[design.cells["session"] == attended.idxmax()]
    return [replace(design, cells=fullest), replace(crossed, about="session")]


def _pairs(labels: pd.Series) -> list[tuple[object, object]]:
    levels = labels.drop_duplicates().sort_values().tolist()
    pairs = list(combinations(levels, 2))
    return pairs if len(levels) <= _MOST_LEVELS_IN_PAIRS else pairs[: len(levels) - 1]


def _contrasts(
    design: Design, effect: str, task_factors: Sequence[str]
) -> Iterator[dict[str, object]]:
    """Pairs of levels, with intervals that hold for all the pairs at once (Bonferroni).

    In an interaction, what is compared is the change `across` two levels of the other factor.
    """
    factors = sorted(effect.split(CROSS), key=lambda factor: factor in task_factors)
    if len(factors) > 2 or factors[0] in task_factors:
        return
    compared = list(product(*(_pairs(design.cells[factor]) for factor in factors)))
    for pairs in compared:
        cells = design.cells
        for factor, pair in zip(factors, pairs, strict=True):
            cells = cells[cells[factor].isin(pair)]
        part = replace(design, cells=cells)
        test = plain = part.test(effect)
        if pd.isna(test.estimate):
            continue
        if part.covariate:
            plain = replace(part, order=None).test(effect)
        kept = cells[cells["participant"].isin(part.people)]
        cell = sorted({*part.between, *part.within})
        each = kept.groupby(["participant", *cell], observed=True)[_VALUE].mean()
        if len(part.between) > 1:  # groups weigh equally in the test, whatever their sizes
            each = each.groupby(cell, observed=True).mean()
        means, across = each.groupby(factors, observed=True).mean(), ""
        if len(factors) > 1:
            start, end = pairs[1]
            means = means.xs(end, level=1) - means.xs(start, level=1)
            across = f"{factors[1]} {start} to {end}"
        se = (test.high - test.estimate) / margin(1, test.df2)
        half = margin(se, test.df2, SIGNIFICANCE / len(compared))
        yield {
            "effect": effect,
            "factor": factors[0],
            "first": str(pairs[0][0]),
            "second": str(pairs[0][1]),
            "across": across,
            "mean_first": means.iloc[0],
            "mean_second": means.iloc[1],
            "difference": test.estimate,
            "low": test.estimate - half,
            "high": test.estimate + half,
            "t": test.estimate / se,
            "df": test.df2,
            "t_without_order": copysign(plain.value**0.5, plain.estimate),
            "df_without_order": plain.df2,
            "n": test.n,
        }


def effect_tables(
    task: str,
    cells: pd.DataFrame,
    measures: Sequence[str],
    order: pd.Series,
    task_factors: Sequence[str] = (),
    *,
    levels: Levels | None = None,
) -> dict[str, pd.DataFrame]:
    """`TASK_condition_tests`, a row a measure and effect, and `TASK_condition_contrasts`.

    Args:
        task: The task's name.
        cells: A row for each participant, condition, session and level of `task_factors`.
        measures: Its columns to test. Holm's correction covers them all.
        order: `Dataset.order`.
        task_factors: What else varies within people, by the task's own design.
        levels: `Dataset.levels`, which names the factors where several are crossed.
    """
    everyone = cells["participant"].nunique()
    cells = cells.reset_index(drop=True)
    rows, order, factors = _with_factors(cells[[*CELL, *task_factors]], order, levels)
    designs = _designs(rows, order, factors, task_factors)
    tests = []
    contrasts: list[dict[str, object]] = []
    for measure in (name for name in measures if cells[name].notna().any()):
        for design in (design.of(cells[measure]) for design in designs):
            covariate, fixed = design.covariate, set(filter(design.in_fixed_order, factors))
            for result in design.tested():
                more = {"covariate": covariate, "left_out": everyone - result.n}
                more["fixed_order"] = not fixed.isdisjoint(result.effect.split(CROSS))
                tests.append({"measure": measure, "design": design.kind, **asdict(result), **more})
                pairs = _contrasts(design, result.effect, task_factors)
                contrasts += ({"measure": measure, **pair} for pair in pairs)
    if not tests:
        return {}
    table = pd.DataFrame(tests)
    # The tests that involve conditions are one family, those of sessions another.
    family = np.select([involving(table, factors), involving(table, ["session"])], [1, 2])
    corrected = table["p"].groupby(family).transform(holm)
    table.insert(list(table).index("p") + 1, "p_holm", corrected)
    found = {f"{task}_condition_tests": table}
    return found | ({f"{task}_condition_contrasts": pd.DataFrame(contrasts)} if contrasts else {})
