"""Predict choices that the fit has not seen: the paper's Table 5, and Figures 13 and 14.

Each choice is predicted one step ahead. Draws are weighted by how well they predicted the person's
earlier held-out choices, so the logs of the predictions add up to the log predictive density.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from manyarms.modeling.engines.sampling import mixing
from manyarms.modeling.fitting import checks
from manyarms.modeling.fitting.own_program import elements, sample_own
from manyarms.modeling.fitting.posterior import sample
from manyarms.modeling.fitting.problem import Problem
from manyarms.modeling.models.family import Family, Named
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.stepping import forecast, of_choice, tolerating_overflow, walk

SCHEMES = ("temporal", "participants")
FITTED_SHARE = 0.8
FOLDS = 10
BUDGET = 50_000
"""Iterations a chain: a quarter of a full fit's, for a quarter of its ESS."""


def splits(games: Games, scheme: str, seed: int) -> list[np.ndarray]:
    """For each fit, how many opening rounds of each row it sees."""
    if scheme == "temporal":
        return [np.maximum((games.lengths * FITTED_SHARE).astype(int), 1)]
    fold = np.random.default_rng(seed).permutation(len(games.people)) % FOLDS
    return [games.lengths * (fold[games.person] != held_out) for held_out in np.unique(fold)]


@tolerating_overflow
def forecasts(
    family: Family, raw: Named, games: Games, fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For one person's held-out rounds: the chances as row × round × option, and the log
    predictive densities as row × round. `raw` is draw × row."""
    predictions = np.full((*games.rounds.shape, family.options), 1 / family.options)
    log_weights, log_densities = (
        np.zeros(len(next(iter(raw.values())))),
        np.zeros(games.rounds.shape),
    )
    for row in range(len(games.lengths)):
        game = games.only(np.arange(len(games.lengths)) == row)
        p = family.parameters({name: x[:, min(row, x.shape[1] - 1)] for name, x in raw.items()})
        for t, (beliefs, seen) in enumerate(walk(family, p, game)):
            if t >= fitted[row]:
                chances = np.nan_to_num(forecast(family, p, beliefs, seen), copy=False)
                likelihood = chances[:, int(seen["choice"][0])]
                if family.timed:
                    likelihood = np.nan_to_num(family.likelihood(p, beliefs, seen))
                weights = softmax(log_weights)
                predictions[row, t] = weights @ chances
                log_densities[row, t] = np.log(weights @ likelihood)
                log_weights += np.log(likelihood)
    return predictions, log_densities


def _held_out(games: Games, fitted: np.ndarray) -> np.ndarray:
    return games.played & (np.arange(games.rounds.shape[1]) >= fitted[:, None])


def validate(problem: Problem, fitted: np.ndarray) -> dict[str, Any]:
    """Fit the opening rounds and score the rest, giving a row for each person who has any."""
    games, family = problem.games, problem.family
    rng = np.random.default_rng(problem.sampling.seed)
    if problem.program is None:
        posterior = sample(replace(problem, games=games.opening(fitted).only(fitted > 0)), True)
        converged = posterior.converged
    else:
        variables, _, log_chance, statistics = sample_own(problem, fitted)
        converged = problem.sampling.accepts(mixing(elements(variables)), statistics["diverging"])
    people = []
    for person in np.unique(games.person[fitted < games.lengths]):
        rows = games.person == person
        own = games.only(rows)
        held_out, choices = _held_out(own, fitted[rows]), own.seen["choice"]
        chosen = held_out & own.chosen
        scores = {"participant": own.people[0], "choices": int(chosen.sum())}
        if problem.program is None:
            chances, logs = forecasts(family, posterior.draws_for(own, rng), own, fitted[rows])
            log_predicted, chance = logs[held_out], of_choice(chances, choices)[chosen]
            if "reward" in own.seen:
                switch = 1 - of_choice(chances[:, 1:], choices[:, :-1])
                for name, values in (("observed", checks.switches(own)), ("predicted", switch)):
                    scores[name] = float(checks.switch_rates(own, values, chosen)[0])
        else:
            assert log_chance is not None
            by_draw = np.concatenate(log_chance)[:, rows, : choices.shape[1]][:, held_out]
            so_far = logsumexp(by_draw.cumsum(axis=1), axis=0, b=1 / len(by_draw))
            log_predicted = np.diff(so_far, prepend=0)
            chance = np.exp(log_predicted) * (np.nan if family.timed else 1)
        totals = {"lpd": log_predicted, "hits": chance, "errors": (1 - chance) ** 2}
        people.append(scores | {name: float(values.sum()) for name, values in totals.items()})
    return {"people": people, "converged": converged}


def score_tables(results: dict[str, list[dict[str, Any]]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rank the models, given each one's jobs. Standard errors are over participants."""
    people = {
        model: pd.DataFrame([row for job in jobs for row in job["people"]])
        .set_index("participant")
        .reindex(columns=["choices", "lpd", "hits", "errors", "observed", "predicted"])
        for model, jobs in results.items()
    }
    best = max(people.values(), key=lambda scores: scores["lpd"].sum())["lpd"]
    rows, deciles = [], []
    for model, scores in people.items():
        behind, root = scores["lpd"] - best, np.sqrt(len(scores))
        rows.append(
            {
                "model": model,
                "lpd": scores["lpd"].sum(),
                "lpd_se": scores["lpd"].std() * root,
                "lpd_difference": behind.sum(),
                "difference_se": behind.std() * root,
                "hit_rate": scores["hits"].sum(min_count=1) / scores["choices"].sum(),
                "mse": scores["errors"].sum(min_count=1) / scores["choices"].sum(),
                "switch_mae": (scores["predicted"] - scores["observed"]).abs().mean(),
                "converged": all(job["converged"] for job in results[model]),
            }
        )
        observed, predicted = scores[["observed", "predicted"]].to_numpy(float).T
        deciles.append(checks.by_decile(observed, predicted[None]).assign(model=model))
    table = pd.DataFrame(rows).sort_values("lpd", ascending=False, ignore_index=True)
    return table.assign(rank=table.index + 1), pd.concat(deciles).drop(columns=["low", "high"])
