"""Turn a problem into a finished fit. This is the job that runs on a worker."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from manyarms.modeling.fitting import checks, states, summaries
from manyarms.modeling.fitting.by_round import round_values, rounds_group
from manyarms.modeling.fitting.own_program import (
    STUDY_SIZES,
    dimensions,
    elements,
    indexed,
    sample_own,
)
from manyarms.modeling.fitting.posterior import Posterior, as_tree, group_of, sample, spread_over
from manyarms.modeling.fitting.problem import FORMAT, Problem
from manyarms.modeling.fitting.replays import replay_tables
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.fitting.traits import condition_values
from manyarms.modeling.results import records
from manyarms.modeling.tasks.registry import analysis_of

_STEPPED_ROWS = 20_000
"""Draws × games that the tables step through: a few seconds' work."""
_OWN_DRAWS, _OWN_VALUES = 500, 10_000_000
"""The most draws of a chain, and numbers in all, kept of a Stan program's other variables."""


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
    rng = np.random.default_rng(problem.sampling.seed)
    replayed, errors = replay_tables(family, raw, games, problem.arms, rng)
    tables, measures = tables | replayed, measures | errors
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
    tree = posterior.tree()
    tree["rounds"] = _rounds(problem, round_values(family, raw, games))
    return Fit(summary, tables, tree)


def _rounds(problem: Problem, values: dict[str, np.ndarray]) -> xr.Dataset:
    assert problem.recipe
    return rounds_group(values, problem.games, analysis_of(problem.recipe.task).place)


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


def _other_tables(others: dict[str, Any], people: list[str]) -> dict[str, pd.DataFrame]:
    """A Stan program's variables for each person, and those that the study does not size."""
    individuals, generated = [], dict[str, np.ndarray]()
    for name, (names, draws) in others.items():
        if (sized := [x for x in names if x in STUDY_SIZES.values()]) == ["participant"]:
            own: Any = np.moveaxis(np.concatenate(draws), 1 + names.index("participant"), 1)
            individuals += [
                pd.DataFrame(
                    {"participant": people, "name": element, "kind": "stan"}
                    | summaries.intervals(own[:, :, *index])
                )
                for element, index in indexed(name, own.shape[2:]).items()
            ]
        elif not sized:
            generated |= elements({name: draws})
    tables = {"individuals": pd.concat(individuals, ignore_index=True)} if individuals else {}
    return tables | (
        {"generated": summaries.parameter_table({"stan": generated})} if generated else {}
    )


def _solve_own(problem: Problem) -> Fit:
    games, own = problem.games, sample_own(problem)
    parameters = summaries.parameter_table({"stan": elements(own.population)})
    measures: dict[str, Any] = {"waic": None}
    by_person, values = None, {}
    if own.log_chance is not None:
        by_person = games.by_person(own.log_chance.sum(axis=-1))
        measures = summaries.waic(by_person)
        if not problem.family.timed:
            chances = np.exp(np.concatenate(own.log_chance))
            values, played = {"chance": chances.mean(axis=0)}, chances[:, games.played]
            measures |= {"hit_rate": played.mean(), "mse": ((1 - played) ** 2).mean()}
    population, others = (
        {
            name: (dimensions(str(problem.program), name, draws.ndim - 2), draws)
            for name, draws in variables.items()
            if draws.size
        }
        for variables in (own.population, own.others)
    )
    tree = as_tree(population, by_person, own.statistics, {"participant": games.people})
    tree["rounds"] = _rounds(problem, values)
    if others:
        size = sum(draws[:, 0].size for _, draws in others.values())
        most = int(np.clip(_OWN_VALUES // size, 25, _OWN_DRAWS))
        kept = spread_over(own.statistics["diverging"].shape[1], most)
        thinned = {name: (names, draws[:, kept]) for name, (names, draws) in others.items()}
        tree["individuals"] = group_of(thinned, {"participant": games.people}).assign_coords(
            draw=kept
        )
    tables = {"parameters": parameters} | _other_tables(others, games.people)
    return Fit(_summary(problem, parameters, own.statistics, measures), tables, tree)


def _summary(
    problem: Problem, parameters: pd.DataFrame, statistics: dict, measures: dict[str, Any]
) -> dict[str, Any]:
    sampling, games = problem.sampling, problem.games
    libraries = ["manyarms", "numpy", "numba"] + ["pystan"] * (sampling.engine == "stan")
    summary = {
        "model": problem.model,
        "task": problem.recipe and problem.recipe.task,
        "group": problem.recipe and problem.recipe.group,
        "engine": sampling.engine,
        **summaries.convergence(parameters, statistics["diverging"], sampling),
        **measures,
        "participants": len(games.people),
        "cells": len(games.cell_rows),
        "choices": int(games.chosen.sum()),
        "explains_times": problem.family.timed,
        "columns": list(problem.family.columns),
        "traits": games.traits[1:],
        "trait_centres": dict(zip(games.traits[1:], games.centres, strict=True)),
        "trait_sds": dict(games.trait_sds),
        "dropped_traits": dict(games.dropped_traits),
        "example_traits": list(games.example_traits),
        "reward_scale": games.scale._asdict() if problem.family.scaled else None,
        "left_out": problem.left_out,
        "seed": sampling.seed,
        "warmup": sampling.warmup,
        "priors": None if problem.program else asdict(problem.priors),
        "versions": {name: version(name) for name in libraries},
        "program": problem.program,
        "format": FORMAT,
        "key": problem.key,
        "data_digest": problem.data_digest,
        "recipe": problem.recipe and asdict(problem.recipe),
    }
    return records(pd.DataFrame([summary]))[0]
