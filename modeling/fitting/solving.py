"""Turn a problem into a finished fit. This is the job that runs on a worker."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from manyarms.modeling.fitting import checks, states, summaries
from manyarms.modeling.fitting.own_program import elements, sample_own
from manyarms.modeling.fitting.posterior import Posterior, as_tree, sample
from manyarms.modeling.fitting.problem import FORMAT, Problem
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.fitting.traits import condition_values
from manyarms.modeling.results import records

_STEPPED_ROWS = 20_000
"""Draws × games that the tables step through: a few seconds' work."""


def stepped_draws(problem: Problem) -> int:
    return int(np.clip(_STEPPED_ROWS // len(problem.games.lengths), 50, 400))


def solve(problem: Problem, quiet: bool = True) -> Fit:
    if problem.program is not None:
        return _solve_own(problem)
    family, games = problem.family, problem.games
    posterior = sample(problem, quiet)
    raw = posterior.raw(stepped_draws(problem))
    measures = summaries.waic(posterior.log_likelihood) | checks.accuracy(family, raw, games)
    parameters = summaries.parameter_table(posterior.population.by_kind(family, games))
    tables = {"parameters": summaries.per_sd(parameters, games.trait_sds)} | own_tables(posterior)
    if "reward" in games.seen:
        rng = np.random.default_rng(problem.sampling.seed)
        tables["switching"], measures["switch_mae"] = checks.replicated_switching(
            family, raw, games, rng
        )
    if hidden := family.hidden_states:
        population = posterior.population
        tables["transitions"] = states.transition_table(hidden, population.typical(family))
        if by_condition := [
            states.transition_table(hidden, population.at(games.design_at(values), family)).assign(
                condition=label
            )
            for label, values in condition_values(games).items()
        ]:
            joined = pd.concat(by_condition, ignore_index=True)
            tables["transitions_by_condition"] = joined.set_index("condition").reset_index()
        tables |= states.state_tables(family, hidden, raw, games)
    measures["target_accept"] = posterior.target_accept
    summary = _summary(problem, tables["parameters"], posterior.statistics, measures)
    return Fit(summary, tables, posterior.tree())


def own_tables(posterior: Posterior) -> dict[str, pd.DataFrame]:
    """Each person's and each cell's effects, and the natural parameters that differ among them."""
    family, games = posterior.problem.family, posterior.problem.games

    def table(whose: dict[str, Any], cells: bool = False) -> pd.DataFrame:
        population, effects = posterior.thinned(cells=cells)
        raw = family.named(effects, population.shared[:, None])
        kinds = {
            "natural": family.reported(raw, games.scale.unit),
            "effect": {name: raw[name] for name in family.effects},
        }
        parts = [
            pd.DataFrame(whose | {"name": name, "kind": kind} | summaries.intervals(x))
            for kind, parameters in kinds.items()
            for name, x in parameters.items()
            if x.shape[1] == effects.shape[1]
        ]
        return pd.concat(parts, ignore_index=True)

    tables = {"individuals": table({"participant": games.people})}
    if games.repeated:
        rows = games.cell_rows
        whose = {
            "participant": np.array(games.people)[games.person[rows]],
            "condition": games.conditions[rows],
            "session": games.sessions[rows],
        }
        tables["cells"] = table(whose, cells=True)
    return tables


def _solve_own(problem: Problem) -> Fit:
    games = problem.games
    variables, log_chance, statistics = sample_own(problem)
    parameters = summaries.parameter_table({"stan": elements(variables)})
    measures: dict[str, Any] = {"waic": None}
    by_person = None
    if log_chance is not None:
        by_person = games.by_person(log_chance.sum(axis=-1))
        chances = np.exp(log_chance[..., games.played])
        measures = summaries.waic(by_person)
        measures |= {"hit_rate": chances.mean(), "mse": ((1 - chances) ** 2).mean()}
    dimensions = {
        name: ([f"{name}_{axis}" for axis in range(draws.ndim - 2)], draws)
        for name, draws in variables.items()
        if draws.size
    }
    tree = as_tree(dimensions, by_person, statistics, {"participant": games.people})
    return Fit(
        _summary(problem, parameters, statistics, measures), {"parameters": parameters}, tree
    )


def _summary(
    problem: Problem, parameters: pd.DataFrame, statistics: dict, measures: dict[str, Any]
) -> dict[str, Any]:
    sampling, games = problem.sampling, problem.games
    sampler = "pystan" if sampling.engine == "stan" else "nutpie"
    summary = {
        "model": problem.model,
        "task": problem.recipe and problem.recipe.task,
        "group": problem.recipe and problem.recipe.group,
        "engine": sampling.engine,
        **summaries.convergence(parameters, statistics["diverging"], sampling),
        **measures,
        "participants": len(games.people),
        "cells": len(games.cell_rows),
        "choices": int(games.lengths.sum()),
        "traits": games.traits[1:],
        "trait_centres": dict(zip(games.traits[1:], games.centres, strict=True)),
        "trait_sds": dict(games.trait_sds),
        "dropped_traits": dict(games.dropped_traits),
        "example_traits": list(games.example_traits),
        "reward_scale": games.scale._asdict(),
        "notes": games.notes,
        "left_out": problem.left_out,
        "seed": sampling.seed,
        "warmup": sampling.warmup,
        "priors": None if problem.program else asdict(problem.priors),
        "versions": {name: version(name) for name in ("manyarms", "numpy", "numba", sampler)},
        "program": problem.program,
        "format": FORMAT,
        "key": problem.key,
        "data_digest": games.digest,
        "recipe": problem.recipe and asdict(problem.recipe),
    }
    return records(pd.DataFrame([summary]))[0]
