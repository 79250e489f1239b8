"""Model-free tests of whether conditions and sessions change bandit play."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import stdtr

from manyarms.modeling.data.dataset import in_label_order
from manyarms.modeling.diagnostics.effects import CELL, Levels
from manyarms.modeling.diagnostics.play import common_rounds, condition_tables
from manyarms.modeling.diagnostics.statistics import logit_by_person
from manyarms.modeling.tasks.bandit.benchmarks import distance_from_optimal


def _logits(rounds: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each person's part in the logit of switching on the last reward, in each group of rounds."""
    following = rounds[["participant", *by, "switch", "last_reward"]].dropna()
    parts = [
        logit_by_person(rows["switch"], rows["last_reward"], rows["participant"])
        .assign(**dict(zip(by, labels, strict=True)))
        .reset_index()
        for labels, rows in following.groupby(by)
    ]
    empty = following[["participant", *by]].assign(intercept=np.nan, slope=np.nan)
    return (pd.concat(parts) if parts else empty).set_index(["participant", *by])


def _logit_table(rounds: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """The logit of switching on last reward × condition. The first label is the reference."""
    fitted, rows = _logits(rounds, ["condition"]), []
    conditions = fitted.index.get_level_values("condition")
    for column, term in (("intercept", ""), ("slope", "last_reward")):
        each = {c: fitted.loc[conditions == c, column].droplevel("condition") for c in labels}
        reference = each[labels[0]]
        for label, values in each.items():
            name, estimate, n = term or "intercept", values.mean(), values.count()
            pulls = (values - values.mean()) / np.sqrt(n * (n - 1) or np.nan)
            if label == labels[0]:
                reference_pulls = pulls
            else:
                name = " × ".join(filter(None, [term, f"condition[{label}]"]))
                estimate, n = estimate - reference.mean(), min(n, reference.count())
                # Someone in both conditions pulls on both, so the two partly cancel.
                pulls = pulls.sub(reference_pulls, fill_value=0)
            se = np.sqrt((pulls**2).sum()) if n > 1 and pulls.any() else np.nan
            p = 2 * stdtr(n - 1, -abs(estimate / se))
            rows.append({"term": name, "estimate": estimate, "se": se, "z": estimate / se, "p": p})
    rows.insert(1, rows.pop(len(labels)))  # the reference's two terms come first
    return pd.DataFrame(rows)


def condition_tests(
    rounds: pd.DataFrame,
    order: pd.Series,
    benchmarked: Callable[[pd.DataFrame], pd.DataFrame],
    levels: Levels | None = None,
) -> dict[str, pd.DataFrame]:
    """The tests that any task gets, and those of forgone earnings and of reactions to reward.

    `benchmarked` adds the benchmarks afresh, since optimal play depends on a game's length.
    """

    def scores(rows: pd.DataFrame) -> pd.DataFrame:
        forgone = distance_from_optimal(benchmarked(rows))[["forgone", "forgone_per_round"]]
        games = rows.groupby("game_id")[CELL].first().join(forgone)
        slopes = _logits(rows, CELL[1:])["slope"].rename("switch")
        return games.groupby(CELL).mean().join(slopes)

    tables = condition_tables("bandit", rounds, order, scores, levels)
    if len(labels := in_label_order(set(rounds["condition"].unique()) - {""})) > 1:
        tables["bandit_condition_logit"] = _logit_table(common_rounds(rounds), labels)
    return tables
