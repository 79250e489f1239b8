"""The `compare` call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.comparison import validation
from manyarms.modeling.comparison.loo import loo_table
from manyarms.modeling.comparison.ranking import rankings, require_comparable
from manyarms.modeling.data.dataset import EVERYONE, Dataset, Source
from manyarms.modeling.engines.sampling import WARMUP, Sampling
from manyarms.modeling.fitting.constants import Constants, names_in, require_known
from manyarms.modeling.fitting.fit import announce
from manyarms.modeling.fitting.many import fit_many, provenance, unconverged_warning
from manyarms.modeling.fitting.preparing import tasks_of
from manyarms.modeling.fitting.problem import Problem, make_problem
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.fitting.saved import ASIDE, MODEL, opened, problem_of, saved_fits
from manyarms.modeling.jobs import run_or_recall
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.registry import Model, model_name
from manyarms.modeling.results import Results, require_savable
from manyarms.modeling.tasks.registry import task_of, usual_models
from manyarms.progress import note

_MEASURES = (
    *("model", "task", "waic", "waic_se", "hit_rate", "hit_rate_filtered"),
    *("mse", "mse_filtered", "switch_mae", "converged"),
)


def compare(
    source: Source,
    models: Sequence[Model] | None = None,
    *,
    constants: Constants | None = None,
    validate: Sequence[str] | None = None,
    group: str = EVERYONE,
    traits: Sequence[str] | None = None,
    exclude: bool = True,
    scheduler: str | None = None,
    engine: str = "native",
    seed: int = 0,
    chains: int | None = None,
    warmup: int = WARMUP,
    draws: int | None = None,
) -> Results:
    """Fit several models to the same choices and set them side by side.

    Your own Stan programs join them once fitted. An interrupted comparison resumes.

    Args:
        source: A study folder, a long table of choices or a `Dataset`. Only a folder keeps results.
        models: Each as for `fit`. By default, those that suit the study's design.
        constants: The model's fixed numbers by name, as docs/models.md lists them. By default they
            come from the protocol, or else from the data.
        validate: "temporal", "participants" or both, to rank the models on held-out choices. By
            default they are ranked by PSIS-LOO or, if that fails its check, by "temporal". An
            empty list saves those further fits.
        group: A condition's label, to use only its games.
        traits: The participant columns that predict people's parameters. By default, the study's
            scores, conditions and sessions. "age*condition" adds an interaction.
        exclude: Whether to leave out those who fail the task's test against chance.
        scheduler: A Dask scheduler's address, to run the fits on a cluster.
        engine: "native" or "stan". Both fit the same posterior.
        seed: The same seed repeats the result.
        chains: By default one for each core, and at least two.
        warmup: Each chain's iterations before its draws.
        draws: Exactly this many for each chain. By default, sampling goes on until it converges.

    Returns:
        A row for each model. The ranks are in `tables["validation"]` if there is one, and
        otherwise in `tables["loo"]`.

    >>> manyarms.compare("my-study", ["ewa", "delta"], validate=["temporal"]).tables["validation"]
    """
    data, sampling = opened(source), Sampling(engine, seed, chains, warmup, draws)
    require_savable(data.folder, "compare")
    for scheme in validate or ():
        if scheme not in validation.SCHEMES:
            raise unknown("validation", scheme, validation.SCHEMES)
    tasks = tasks_of(data)
    models = models or [model for own in usual_models(data).values() for model in own]
    names = {name: task_of(name, tasks) for name in map(model_name, models)}
    options: dict[str, Any] = {"group": group, "traits": traits, "exclude": exclude}
    options |= {"compared": True, "constants": require_known(constants, names_in(names))}
    problems, own = [], []
    for task in dict.fromkeys(names.values()):
        require_comparable(rivals := [name for name in names if names[name] == task])
        problems += (found := [make_problem(data, name, sampling, **options) for name in rivals])
        announce(found, "the comparison")
        own += _own_programs(data, problems[-1])

    fits = fit_many(data, problems, scheduler) + [fit for fit, _ in own]
    problems += [problem for _, problem in own]
    scores = []
    for task in dict.fromkeys(names.values()):
        places = [place for place, fit in enumerate(fits) if fit.summary["task"] == task]
        scores.append(loo_table([fits[n] for n in places], [problems[n] for n in places]))
    loo = pd.concat(scores, ignore_index=True)
    table = pd.DataFrame([fit.summary for fit in fits]).reindex(columns=list(_MEASURES))
    tables = {"models": loo[["model", "task"]].merge(table), "loo": loo}
    if deciles := [
        f.tables["switching"].assign(model=f.model) for f in fits if "switching" in f.tables
    ]:
        tables["switching"] = pd.concat(deciles, ignore_index=True)
    if validate is None and _needs_validation(loo, problems):
        note("PSIS-LOO fails its check here, so the models are ranked on held-out rounds.")
        validate = ["temporal"]
    if validate:
        schemes = sorted(set(validate), reverse=True)
        tables |= _validation_tables(data, problems, schemes, scheduler)
    verdict = " ".join(rankings(tables)) or "No ranking is given: no model has a rival."
    summary = {"verdict": verdict + unconverged_warning(fits), "seed": seed, "group": group}
    return Results(summary | {"fits": provenance(fits)}, tables).save_in(data.folder, "compare")


def _needs_validation(loo: pd.DataFrame, problems: Sequence[Problem]) -> bool:
    """Whether held-out rounds can give the ranking that PSIS-LOO could not."""
    rivals = loo[loo.duplicated("task", keep=False)]
    return (
        rivals["rank"].isna().any()
        and loo["units"].notna().all()  # all converged, so this is no trial run
        # An own program may not have been written to hold rounds out.
        and all(p.program is None and _can_split(p.games, "temporal", 0) for p in problems)
    )


def _can_split(games: Games, scheme: str, seed: int) -> bool:
    splits = validation.splits(games, scheme, seed)
    return all(split.any() and (split < games.lengths).any() for split in splits)


def _own_programs(data: Dataset, like: Problem) -> list[tuple[Fit, Problem]]:
    """The researcher's saved Stan fits that give a likelihood for these very choices."""
    assert like.recipe
    found = []
    for name, fit in saved_fits(data).items():
        summary = fit.summary
        if summary["program"] is None or summary["task"] != like.recipe.task or ASIDE in name:
            continue
        if summary["waic"] is None:
            note(f"{fit.model} is not compared: it has no log_lik.")
        elif summary.get("explains_times", False) != like.family.timed:
            note(f"{fit.model} is not compared: only models of the same responses can be ranked.")
        elif summary["changed"] == MODEL:
            note(f"{fit.model} is not compared: it was edited after its fit. Fit it again.")
        elif (
            summary["changed"]
            or summary["group"] != like.recipe.group
            or (problem := problem_of(data, summary)).games.people != like.games.people
            or not np.array_equal(problem.games.lengths, like.games.lengths)
        ):
            note(f"{fit.model} is not compared: it was fitted to other data. Fit it again.")
        else:
            found.append((fit, replace(problem, sampling=replace(like.sampling, engine="stan"))))
    return found


def _validation_tables(
    data: Dataset, problems: list[Problem], schemes: Sequence[str], scheduler: str | None
) -> dict[str, pd.DataFrame]:
    jobs: dict[str, tuple] = {}
    keys: dict[tuple[str, str], dict[str, list[str]]] = {}
    for scheme in schemes:
        for problem in problems:
            light = replace(problem, sampling=problem.sampling.lighter(validation.BUDGET))
            splits = validation.splits(light.games, scheme, light.sampling.seed)
            if not _can_split(light.games, scheme, light.sampling.seed):
                raise ManyarmsError(
                    f"There is too little data for {scheme} validation. Leave it out."
                )
            own = {f"{light.key}-{scheme}{n}": (light, split) for n, split in enumerate(splits)}
            keys.setdefault((problem.recipe.task if problem.recipe else "", scheme), {})[
                problem.model
            ] = list(own)
            jobs |= own
    done = run_or_recall(validation.validate, jobs.items(), "Validating", data.folder, scheduler)
    scored = []
    for (task, scheme), by_model in keys.items():
        results = {model: [done[key] for key in own] for model, own in by_model.items()}
        scored.append(
            [t.assign(task=task, scheme=scheme) for t in validation.score_tables(results)]
        )
    scores, deciles = (pd.concat(tables, ignore_index=True) for tables in zip(*scored, strict=True))
    return {"validation": scores, "validation_switching": deciles}
