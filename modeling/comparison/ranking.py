"""Which model predicts best, or why no ranking is given, in a sentence."""

from collections.abc import Sequence

import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.models.catalogue import is_timed
from manyarms.modeling.report.wording import count, number

HELD_OUT = {"temporal": "later rounds", "participants": "new participants"}


def require_comparable(models: Sequence[str]) -> None:
    kinds = {is_timed(model): model for model in models}
    if len(kinds) > 1:
        raise ManyarmsError(
            f"{kinds[True]} explains choices and their times, and {kinds[False]} only choices, "
            "so they cannot be ranked against each other. Give +ddm to all of them, or to none."
        )


def _lead(how: str, scores: pd.DataFrame, difference: str) -> str:
    best, second = (row for _, row in scores.sort_values("rank").head(2).iterrows())
    lead, error = -second[difference], second["difference_se"]
    size = f"{number(lead, 1)} (SE {number(error, 1)})"
    if lead > 2 * error:
        return (
            f"{how}, {best['model']} predicted best of {len(scores)} models: {size} ahead of "
            f"{second['model']} in log predictive density."
        )
    return (
        f"{how}, {best['model']} and {second['model']} were too close to tell apart: the first led "
        f"by {size} in log predictive density."
    )


def _by_validation(scheme: str, scores: pd.DataFrame) -> str:
    how = f"On held-out {HELD_OUT[scheme]}"
    if not scores["converged"].all():
        return f"{how}, no ranking is given: some of those fits did not converge."
    return _lead(how, scores, "lpd_difference")


def _by_loo(scores: pd.DataFrame) -> str:
    unit = scores["unit"].iloc[0]
    if scores["rank"].notna().all():
        how = f"Leaving out one {unit} at a time (PSIS-LOO, which passed its check)"
        return _lead(how, scores, "elpd_difference")
    if scores["units"].isna().any():
        return "No ranking is given, since not every model converged."
    worst = scores.loc[scores["high_pareto_k"].idxmax()].to_dict()  # type: ignore[union-attr]
    return (
        f"No ranking is given: PSIS-LOO fails its Pareto k check for {worst['high_pareto_k']:,.0f} "
        f"of {count(worst['units'], unit)} in {worst['model']}. To rank the models on held-out "
        "choices, compare them with --validate temporal."
    )


def rankings(tables: dict[str, pd.DataFrame]) -> list[str]:
    """Held-out choices decide where there are any."""
    if "validation" in tables:
        parts = tables["validation"].groupby(["task", "scheme"], sort=False)
        return [_by_validation(str(scheme), rows) for (_, scheme), rows in parts if len(rows) > 1]
    if "loo" not in tables:  # saved by version 0.1
        return ["No ranking is given. Run “manyarms compare” again for one."]
    return [_by_loo(rows) for _, rows in tables["loo"].groupby("task") if len(rows) > 1]
