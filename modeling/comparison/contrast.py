"""The `contrast` call: the posterior differences between conditions."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Source
from manyarms.modeling.engines.sampling import WARMUP, Sampling
from manyarms.modeling.fitting.constants import Constants, names_in, require_known
from manyarms.modeling.fitting.fit import announce, carrying_over
from manyarms.modeling.fitting.many import fit_many, provenance, unconverged_warning
from manyarms.modeling.fitting.preparing import tasks_of
from manyarms.modeling.fitting.problem import Problem, about, main_model, make_problem
from manyarms.modeling.fitting.saved import opened
from manyarms.modeling.fitting.states import transition_chances
from manyarms.modeling.fitting.summaries import intervals
from manyarms.modeling.fitting.traits import CONDITION, condition_values
from manyarms.modeling.models.catalogue import NO_TRAITS
from manyarms.modeling.models.family import Family, Named
from manyarms.modeling.models.population import Population
from manyarms.modeling.models.registry import Model, model_name
from manyarms.modeling.results import Results, require_savable
from manyarms.modeling.tasks.registry import analysis_of, bare_model, task_of

_PAIRS = 10_000

Draws = dict[tuple[str, str], np.ndarray]
"""One condition's parameters, by name and kind."""


def contrast(
    source: Source,
    model: Model | None = None,
    *,
    constants: Constants | None = None,
    carry_over: bool = False,
    traits: Sequence[str] | None = None,
    exclude: bool = True,
    scheduler: str | None = None,
    engine: str = "native",
    seed: int = 0,
    chains: int | None = None,
    warmup: int = WARMUP,
    draws: int | None = None,
) -> Results:
    """Summarise every parameter's difference between each pair of conditions.

    Conditions of different people are fitted apart. If anyone played several, one fit of them all
    gives paired differences.

    Args:
        source: A study folder, a long table of choices or a `Dataset`. Only a folder keeps results.
        model: A name from docs/models.md, or your own model's class, file or name. Write TASK:MODEL
            if it suits several of the study's tasks. By default, the one that suits the design.
        constants: The model's fixed numbers by name, as docs/models.md lists them. By default they
            come from the protocol, or else from the data.
        carry_over: Whether a later game takes its priors from the fit of the game before.
        traits: The participant columns that predict people's parameters. By default, the study's
            scores.
        exclude: Whether to leave out those who fail the task's test against chance.
        scheduler: A Dask scheduler's address, to run the fits on a cluster.
        engine: "native" or "stan". Both fit the same posterior.
        seed: The same seed repeats the result.
        chains: By default one for each core, and at least two.
        warmup: Each chain's iterations before its draws.
        draws: Exactly this many for each chain. By default, sampling goes on until it converges.

    Returns:
        A row for each parameter and pair of conditions.

    >>> manyarms.contrast("my-study3", "ewa").table
    """
    data, sampling = opened(source), Sampling(engine, seed, chains, warmup, draws)
    require_savable(data.folder, "contrast")
    model = model_name(model) if model else main_model(data)
    task = task_of(model, tasks_of(data))
    given, choices = require_known(constants, names_in([model])), data.rounds[task]
    groups = [group for group in data.groups if (choices["condition"] == group).any()]
    if len(groups) < 2:
        raise ManyarmsError("This study has fewer than two conditions. Use `manyarms fit`.")
    if carry_over:
        position = choices.groupby("condition")["game"].mean()
        if analysis_of(task).length_unit != "rounds" or position.duplicated().any():
            raise ManyarmsError(
                "--carry-over needs conditions that are games played one after another. Leave it "
                "out, or choose an order with `manyarms fit --group LABEL --priors-from FIT`."
            )
        groups.sort(key=position.get)
    paired = not carry_over and choices.groupby("participant")[CONDITION].nunique().max() > 1
    fitted = model
    if paired and bare_model(model) == NO_TRAITS:  # it would have no term for the conditions
        fitted, traits = model.removesuffix("-no-traits"), []
    if paired and traits is not None and CONDITION not in traits:
        traits = [*traits, CONDITION]
    problems = [
        make_problem(
            data, fitted, sampling, group=group, traits=traits, exclude=exclude, constants=given
        )
        for group in ([EVERYONE] if paired else groups)
    ]
    if paired and not condition_values(problems[0].games):
        raise ManyarmsError(
            "Those who have all the traits played only one condition. Use fewer traits."
        )
    announce(problems[:1], fitted)
    if carry_over:
        fits = fit_many(data, problems[:1], scheduler)
        for problem in problems[1:]:
            fits += fit_many(data, [carrying_over(fits[-1], problem)], scheduler)
    else:
        fits = fit_many(data, problems, scheduler)

    if paired:
        population = fits[0].population()
        draws_of = {
            label: _in_condition(problems[0], population, values)
            for label, values in condition_values(problems[0].games).items()
            if label in groups
        }
        converged = dict.fromkeys(groups, fits[0].converged)
    else:
        rng = np.random.default_rng(seed)
        draws_of = {
            group: _of_own_fit(problem, fit.population(), rng)
            for group, problem, fit in zip(groups, problems, fits, strict=True)
        }
        converged = {group: fit.converged for group, fit in zip(groups, fits, strict=True)}
    tables = [
        _differences(draws_of[a], draws_of[b], f"{b} - {a}").assign(
            converged=converged[a] and converged[b]
        )
        for a, b in combinations(draws_of, 2)
    ]
    how = ", paired within people" if paired else ""
    summary = {
        "verdict": f"Differences in {model} between conditions{how}." + unconverged_warning(fits),
        "model": model,
        "carry_over": carry_over,
        "paired": bool(paired),
        "fits": provenance(fits),
    }
    found = Results(
        summary | about(problems[0].family), {"contrasts": pd.concat(tables, ignore_index=True)}
    )
    return found.save_in(data.folder, "contrast")


def _of_own_fit(problem: Problem, population: Population, rng: np.random.Generator) -> Draws:
    """Draws in a random order, since the fits are independent."""
    family, population = (
        problem.family,
        population.select(rng.integers(len(population.tau), size=_PAIRS)),
    )
    kinds = population.by_kind(family, problem.games)
    draws = {(name, kind): x for kind, named in kinds.items() for name, x in named.items()}
    return draws | _transitions(family, population.typical(family))


def _in_condition(problem: Problem, population: Population, condition: dict[str, float]) -> Draws:
    """An average person's parameters, and the effects of traits that interact with conditions."""
    family, games = problem.family, problem.games
    average = games.design_at(condition)
    raw = population.at(average, family)
    draws = {(name, "natural"): x for name, x in family.reported(raw, games.scale.unit).items()}
    draws |= {(name, "intercept"): raw[name] for name in family.effects}
    for trait, centre in zip(games.traits[1:], games.centres, strict=True):
        if trait not in condition and trait not in games.interactions:
            slopes = (games.design_at(condition | {trait: centre + 1}) - average) @ population.gamma
            draws |= {(f"{e}~{trait}", "trait"): slopes[:, k] for k, e in enumerate(family.effects)}
    return draws | _transitions(family, raw)


def _transitions(family: Family, raw: Named) -> Draws:
    chances = transition_chances(hidden, raw) if (hidden := family.hidden_states) else {}
    return {(f"P({a}→{b} | {after})", "transition"): x for (after, a, b), x in chances.items()}


def _differences(first: Draws, second: Draws, label: str) -> pd.DataFrame:
    """What a joint fit holds equal in the two conditions is left out."""
    rows = [row for row in first if row in second and (first[row] != second[row]).any()]
    difference = np.stack([second[row] - first[row] for row in rows], axis=1)
    return pd.DataFrame(rows, columns=["name", "kind"]).assign(
        contrast=label, **intervals(difference), p_positive=(difference > 0).mean(axis=0)
    )
