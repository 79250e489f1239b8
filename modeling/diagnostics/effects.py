"""Effects of condition and session on each person's measures, whatever the design."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, product
from math import copysign

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import in_label_order
from manyarms.modeling.diagnostics import statistics
from manyarms.modeling.diagnostics.statistics import SIGNIFICANCE, anova, cell_means, holm, margin

CELL = ["participant", "condition", "session"]
_VARIED = ("assignment", "condition", "session")
_MOST_LEVELS_IN_PAIRS = 4  # with more, each is compared with the first only


@dataclass(frozen=True)
class Design:
    """The factors of one ANOVA, and the rows that it uses."""

    cells: pd.DataFrame
    within: tuple[str, ...]
    between: str | None = None
    order: pd.Series | None = None
    about: str = ""
    """If given, only the effects that involve this factor are wanted."""

    @property
    def kind(self) -> str:
        return "between" if not self.within else "mixed" if self.between else "within"

    def tested(self, measure: str) -> list[statistics.Result]:
        results = anova(self.cells, measure, self.within, self.between, order=self.order)
        return [result for result in results if self.about in result.effect]

    def test(self, measure: str, effect: str) -> statistics.Result:
        return next(result for result in self.tested(measure) if result.effect == effect)

    def people(self, measure: str) -> pd.Index:
        return cell_means(self.cells, measure, self.within).index

    def confounded(self, measure: str, effect: str) -> bool:
        """Whether the effect is one of conditions that nearly everyone played in one order."""
        if self.order is None or "condition" not in effect or self.covariate(measure):
            return False
        shares = self.order.reindex(self.people(measure)).value_counts(normalize=True)
        return bool(shares.max() > 0.75)

    def covariate(self, measure: str) -> str:
        if self.order is None:
            return ""
        return "order" if statistics.usable_orders(self.order.reindex(self.people(measure))) else ""


def has_effects(rows: pd.DataFrame) -> bool:
    """Whether there are conditions, or repeated sessions, to compare."""
    visits = rows[CELL].drop_duplicates()
    return len(set(visits["condition"]) - {""}) > 1 or _repeats(visits, "session")


def _repeats(cells: pd.DataFrame, factor: str, *alongside: str) -> bool:
    levels = cells.groupby(["participant", *alongside])[factor].nunique()
    return bool((levels > 1).any())


def _with_factors(cells: pd.DataFrame, order: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    """Split labels such as "drug/before", which cross an assignment with a step's condition."""
    if len(set(cells["condition"]) - {""}) > 1:
        cells = cells[cells["condition"] != ""]
    parts = cells["condition"].str.partition("/")
    split = cells.assign(assignment=parts[0], condition=parts[2])
    crossed = (parts[1] == "/").all() and parts[0].nunique() > 1 and _repeats(split, "condition")
    if crossed and not _repeats(split, "assignment"):
        cells, order = split, order.dropna().astype(str).str.replace(r"[^,/]*/", "", regex=True)
    ranked = {
        factor: pd.Categorical(cells[factor], in_label_order(cells[factor].unique()), ordered=True)
        for factor in ("assignment", "condition")
        if factor in cells
    }
    return cells.assign(**ranked), order


def _designs(cells: pd.DataFrame, order: pd.Series, task_factors: Sequence[str]) -> list[Design]:
    """One ANOVA if conditions and sessions cross, and otherwise one for each."""
    design = Design(cells, tuple(f for f in task_factors if cells[f].nunique() > 1))
    if statistics.varies_within(cells, "condition"):
        between = "assignment" if "assignment" in cells else None
        design = Design(cells, ("condition", *design.within), between, order)
    elif cells["condition"].nunique() > 1:
        design = Design(statistics.with_one_level(cells, "condition"), design.within, "condition")
    if not _repeats(design.cells, "session"):
        return [design]
    if "condition" in design.within and not _repeats(cells, "condition", "session"):
        # A crossover. Unless the order varies, the sessions are just the conditions again.
        sessions = replace(design, within=("session", *design.within[1:]), about="session")
        return [design, sessions] if statistics.usable_orders(order) else [design]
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


def _contrasts(design: Design, measure: str, effect: str) -> Iterator[dict[str, object]]:
    """Pairs of levels, with intervals that hold for all the pairs at once (Bonferroni).

    In an interaction, what is compared is the change `across` two levels of the other factor.
    """
    factors = sorted(effect.split(" × "), key=lambda factor: factor not in _VARIED)
    if len(factors) > 2 or factors[0] not in _VARIED:
        return
    compared = list(product(*(_pairs(design.cells[factor]) for factor in factors)))
    for pairs in compared:
        cells = design.cells
        for factor, pair in zip(factors, pairs, strict=True):
            cells = cells[cells[factor].isin(pair)]
        part = replace(design, cells=cells)
        test = plain = part.test(measure, effect)
        if pd.isna(test.estimate):
            continue
        if part.covariate(measure):
            plain = replace(part, order=None).test(measure, effect)
        kept = cells[cells["participant"].isin(part.people(measure))]
        each = kept.groupby(sorted({"participant", *factors, *part.within}), observed=True)[measure]
        means, across = each.mean().groupby(factors, observed=True).mean(), ""
        if len(factors) > 1:
            start, end = pairs[1]
            means = means.xs(end, level=1) - means.xs(start, level=1)
            across = f"{factors[1]} {start} to {end}"
        se = (test.high - test.estimate) / margin(1, test.df2)
        half = margin(se, test.df2, SIGNIFICANCE / len(compared))
        yield {
            "measure": measure,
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
) -> dict[str, pd.DataFrame]:
    """`TASK_condition_tests`, a row a measure and effect, and `TASK_condition_contrasts`.

    Args:
        task: The task's name.
        cells: A row for each participant, condition, session and level of `task_factors`.
        measures: Its columns to test. Holm's correction covers them all.
        order: `Dataset.order`.
        task_factors: What else varies within people, by the task's own design.
    """
    everyone = cells["participant"].nunique()
    designs = _designs(*_with_factors(cells, order), task_factors)
    tests = []
    contrasts: list[dict[str, object]] = []
    for measure in (name for name in measures if cells[name].notna().any()):
        for design in designs:
            for result in design.tested(measure):
                more = {"covariate": design.covariate(measure), "left_out": everyone - result.n}
                more["fixed_order"] = design.confounded(measure, result.effect)
                tests.append({"measure": measure, "design": design.kind, **asdict(result), **more})
                contrasts += _contrasts(design, measure, result.effect)
    if not tests:
        return {}
    table = pd.DataFrame(tests)
    # The tests that involve conditions are one family, those of sessions another.
    family = np.select(
        [table["effect"].str.contains(f) for f in ("assign|condition", "session")], [1, 2]
    )
    corrected = table["p"].groupby(family).transform(holm)
    table.insert(list(table).index("p") + 1, "p_holm", corrected)
    found = {f"{task}_condition_tests": table}
    return found | ({f"{task}_condition_contrasts": pd.DataFrame(contrasts)} if contrasts else {})
