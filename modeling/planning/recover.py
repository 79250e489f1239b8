"""The `recover` call: simulate a study from known values, refit it, and see what comes back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from manyarms.errors import ManyarmsError
from manyarms.modeling.comparison import validation
from manyarms.modeling.comparison.ranking import require_comparable
from manyarms.modeling.data.dataset import Source
from manyarms.modeling.engines.sampling import WARMUP, Mixing, Sampling
from manyarms.modeling.fitting.constants import Constants
from manyarms.modeling.fitting.posterior import sample, spread_over
from manyarms.modeling.fitting.problem import Problem, about
from manyarms.modeling.fitting.solving import stepped_draws
from manyarms.modeling.fitting.states import state_chances
from manyarms.modeling.fitting.summaries import intervals, parameter_table
from manyarms.modeling.jobs import run_or_recall
from manyarms.modeling.models.population import Population
from manyarms.modeling.models.registry import Model, model_name
from manyarms.modeling.planning.design import Design
from manyarms.modeling.planning.truth import PRIOR, Truth, Values, assumed_table
from manyarms.modeling.results import Results, require_savable
from manyarms.modeling.tasks.registry import task_of
from manyarms.progress import note

STUDIES = 40
MAX_STUDIES = 10_000
_RANK_DRAWS, _RANK_BINS = 49, 5


def check_studies(studies: int) -> None:
    if not 1 <= studies <= MAX_STUDIES:
        raise ManyarmsError(f"Give 1 to {MAX_STUDIES:,} simulated studies, not {studies}.")


def recover(
    source: Source,
    model: Model | None = None,
    *,
    constants: Constants | None = None,
    values: Values = PRIOR,
    studies: int = STUDIES,
    participants: int | None = None,
    length: int | None = None,
    confusion: Sequence[Model] = (),
    scheduler: str | None = None,
    engine: str = "native",
    seed: int = 0,
    chains: int | None = None,
    warmup: int = WARMUP,
    draws: int | None = None,
) -> Results:
    """Report bias and interval coverage under the study's own design. It needs no collected data.

    Args:
        source: A study folder, a long table of choices or a `Dataset`. Only a folder keeps results.
        model: A name from docs/models.md, or your own model's class, file or name. Write TASK:MODEL
            if it suits several of the study's tasks. By default, the one that suits the design.
        constants: The model's fixed numbers by name, as docs/models.md lists them. By default they
            come from the protocol, or else from the data.
        values: The true values, as for `simulate`. By default each study draws its own from the
            prior.
        studies: How many to simulate and refit.
        participants: In each simulated study. By default, as many as the design has.
        length: A game's rounds or the number of games, as suits the task. By default, the design's.
        confusion: Models to simulate and tell apart on held-out rounds.
        scheduler: A Dask scheduler's address, to run the fits on a cluster.
        engine: "native" or "stan". Both fit the same posterior.
        seed: The same seed repeats the result.
        chains: By default one for each core, and at least two.
        warmup: Each chain's iterations before its draws.
        draws: Exactly this many for each chain. By default, sampling goes on until it converges.

    Returns:
        A row for each population parameter. `tables` also has `individuals` and `estimates` and,
        where they apply, `states` and `confusion`.

    >>> manyarms.recover("my-study", "delta", studies=100).table
    """
    design = Design.of(source)
    require_savable(design.data.folder, "recover")
    model, rivals = model_name(model or design.main_model), [*map(model_name, confusion)]
    sampling = Sampling(engine, seed, chains, warmup, draws)
    check_studies(studies)
    if len({task_of(name, design.tasks) for name in (model, *rivals)}) > 1:
        raise ManyarmsError("The models to tell apart are of different tasks. Keep to one.")
    require_comparable(rivals)
    design = design.with_constants(constants, [model, *rivals])

    def simulated(name: str, truth: Values, number: int) -> tuple[Problem, Population, Any, Any]:
        rng = np.random.default_rng([seed, number])
        plan = design.plan(name, rng, participants, length)
        population = Truth(plan.family, truth).population(plan.games, rng)
        played, effects, states = plan.played_by(population, rng)
        light = replace(sampling.lighter(), seed=int(rng.integers(2**31)))
        return Problem(name, plan.family, played.games, light), population, effects, states

    if from_prior := isinstance(values, str) and values == PRIOR:
        note(
            "Some truths from the prior are extreme, and slow to fit. Give --values to be quicker."
        )
    jobs = {job[0].key: job for job in (simulated(model, values, n) for n in range(studies))}
    done = run_or_recall(refit, jobs.items(), "Recovering", design.data.folder, scheduler)
    results = [done[key] for key in jobs]
    tables = _recovery_tables(results)
    if rivals:
        problems = [
            simulated(name, values if name == model or values == PRIOR else "published", n)[0]
            for name in dict.fromkeys(rivals)
            for n in range(studies)
        ]
        tables["confusion"] = _confusion(problems, design, scheduler)
    unconverged = sum(not result["converged"] for result in results)
    first, truth = next(iter(jobs.values()))[:2]
    games = first.games
    if not from_prior:
        tables["population"] = assumed_table(truth, first.family, games)
    summary = {
        "verdict": f"95% intervals covered {tables['parameters']['coverage'].mean():.1%} of true "
        f"values in {studies} simulated studies of {model}. That includes any fits that "
        f"did not converge: {unconverged} here.",
        "model": model,
        "task": task_of(model, design.tasks),
        "studies": studies,
        "unconverged": unconverged,
        "participants": len(games.people),
        "length": int(games.lengths.max()),
        "from_prior": from_prior,
        "values": Truth(first.family, values).source,
        "seed": seed,
    }
    return Results(summary | about(first.family), tables).save_in(design.data.folder, "recover")


def refit(
    problem: Problem, truth: Population, effects: np.ndarray, states: np.ndarray
) -> dict[str, Any]:
    family, games = problem.family, problem.games
    posterior = sample(problem, quiet=True)
    table = parameter_table(posterior.population.by_kind(family, games))
    true, drawn = (p.reported(family, games) for p in (truth, posterior.population))
    table["true"] = [float(true[name]) for name in table["name"]]
    # Few draws, far apart, so that their ranks are all but independent.
    table["rank"] = [
        int((x.ravel()[spread_over(x.size, _RANK_DRAWS)] < true[name]).sum())
        for name, x in drawn.items()
    ]
    estimated = intervals(posterior.thinned()[1])
    people = pd.DataFrame({key: x.ravel() for key, x in (estimated | {"true": effects}).items()})
    people["name"] = family.effects * len(games.people)
    mixed = Mixing(*table[["ess_bulk", "r_hat"]].to_numpy().T)
    result = {
        "converged": problem.sampling.accepts(mixed, posterior.statistics["diverging"]),
        "parameters": table.to_dict("list"),
        "individuals": _agreement(people)[["name", "coverage", "correlation"]].to_dict("list"),
    }
    if hidden := family.hidden_states:
        raw = posterior.raw(stepped_draws(problem) // 4)
        guessed = state_chances(family, hidden, raw, games)["smoothed"].argmax(axis=-1)[
            games.played
        ]
        size = len(family.states)
        counts = np.bincount(states[games.played] * size + guessed, minlength=size**2)
        result["states"] = dict(
            zip(family.states, counts.reshape(size, size).tolist(), strict=True)
        )
    return result


def _agreement(estimates: pd.DataFrame) -> pd.DataFrame:
    """For each name, how its estimates agree with their true values."""
    rows = []
    for name, own in estimates.groupby("name", sort=False):
        error, covered = own["mean"] - own["true"], own["true"].between(own["low"], own["high"])
        varies = len(own) > 2 and min(own["true"].std(), own["mean"].std()) > 1e-9
        rows.append(
            {
                "name": name,
                "coverage": covered.mean(),
                "coverage_se": covered.std(ddof=0) / len(own) ** 0.5,
                "bias": error.mean(),
                "bias_se": error.sem(),
                "rmse": (error**2).mean() ** 0.5,
                "correlation": own["true"].corr(own["mean"]) if varies else np.nan,
            }
        )
    return pd.DataFrame(rows)


def _recovery_tables(results: list[dict[str, Any]]) -> dict[str, pd.DataFrame]:
    def stacked(key: str) -> pd.DataFrame:
        return pd.concat(
            {n: pd.DataFrame(r[key]) for n, r in enumerate(results, 1)}, names=["study"]
        )

    def uniformity(ranks: pd.Series) -> float:
        counts = np.bincount(ranks * _RANK_BINS // (_RANK_DRAWS + 1), minlength=_RANK_BINS)
        return chdtrc(_RANK_BINS - 1, ((counts - counts.mean()) ** 2 / counts.mean()).sum())

    estimates = stacked("parameters").reset_index("study").reset_index(drop=True)
    by_name = estimates.groupby("name", sort=False)
    parameters = _agreement(estimates).assign(
        kind=by_name["kind"].first().to_numpy(), rank_p=by_name["rank"].agg(uniformity).to_numpy()
    )
    individuals = stacked("individuals").groupby("name", sort=False, as_index=False).mean()
    tables = {"parameters": parameters, "individuals": individuals, "estimates": estimates}
    if "states" in results[0]:
        names = list(results[0]["states"])
        counts = np.sum([list(result["states"].values()) for result in results], axis=0)
        shares = pd.DataFrame(counts / counts.sum(axis=1, keepdims=True).clip(1), columns=names)
        tables["states"] = pd.DataFrame({"true": names, "rounds": counts.sum(axis=1)}).join(shares)
    return tables


def _confusion(problems: list[Problem], design: Design, scheduler: str | None) -> pd.DataFrame:
    """How often each model best predicts the last rounds of each model's simulated studies."""
    families = {problem.model: problem.family for problem in problems}
    jobs, rows = {}, []
    for number, problem in enumerate(problems):
        (fitted,) = validation.splits(problem.games, "temporal", 0)
        for name, family in families.items():
            rival = replace(problem, model=name, family=family)
            jobs[f"{rival.key}-temporal0"] = (rival, fitted)
            rows.append((number, problem.model, name, f"{rival.key}-temporal0"))
    done = run_or_recall(
        validation.validate, jobs.items(), "Telling apart", design.data.folder, scheduler
    )
    fits = pd.DataFrame(rows, columns=["study", "simulated", "fitted", "key"])
    fits["lpd"] = [sum(person["lpd"] for person in done[key]["people"]) for key in fits["key"]]
    fits["share"] = fits["lpd"] == fits.groupby("study")["lpd"].transform("max")
    return fits.groupby(["simulated", "fitted"], sort=False, as_index=False)["share"].mean()
