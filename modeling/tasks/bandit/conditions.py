"""Model-free tests of whether conditions change bandit play."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from manyarms.modeling.diagnostics.statistics import Result, clustered_logit, condition_anova

_MEASURES = ["switch_rate", "hit_rate", "forgone", "forgone_per_round"]


def condition_tests(
    rounds: pd.DataFrame, games: pd.DataFrame, labels: list[str]
) -> dict[str, pd.DataFrame]:
    """ANOVAs on each participant's measures, and the logit of switching on reward × condition.

    The first label is the logit's reference. `forgone_per_round`, against the finite-horizon
    index, is the measure that compares games of different lengths.
    """
    games = games[games["condition"].isin(labels)]
    design = (
        "within" if games.groupby("participant")["condition"].nunique().max() > 1 else "between"
    )
    rows = [
        {"measure": measure, "design": design, **asdict(condition_anova(games, measure))}
        for measure in _MEASURES
        if games[measure].notna().any()
    ]

    rounds = rounds[rounds["condition"].isin(labels)].dropna(subset=["switch", "last_reward"])
    reward = rounds["last_reward"]
    others = {f"condition[{label}]": rounds["condition"] == label for label in labels[1:]}
    slopes = {f"last_reward × {name}": reward * member for name, member in others.items()}
    terms = pd.DataFrame({"intercept": 1.0, "last_reward": reward, **others, **slopes})
    table, covariance = clustered_logit(rounds["switch"].to_numpy(), terms, rounds["participant"])

    tested, people = slice(-len(slopes), None), rounds["participant"].nunique()
    result = Result("last_reward × condition", "χ²", n=people)
    spread, estimates = covariance[tested, tested], table["estimate"].to_numpy()[tested]
    if table["se"].notna().all() and np.linalg.matrix_rank(spread, hermitian=True) == len(slopes):
        wald = estimates @ np.linalg.solve(spread, estimates)
        p = chdtrc(len(slopes), wald)
        result = Result(result.effect, "χ²", wald, len(slopes), p=p, n=people)
    rows.append({"measure": "switch", "design": "clustered logit", **asdict(result)})
    return {"bandit_condition_tests": pd.DataFrame(rows), "bandit_condition_logit": table}
