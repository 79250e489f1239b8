"""Fit a researcher's own Stan program against the documented data block."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.engines import stan
from manyarms.modeling.engines.programs import study_data, without_comments
from manyarms.modeling.fitting.problem import Problem
from manyarms.modeling.tasks.registry import analysis_of

LOG_LIK = "log_lik"
STUDY_SIZES = {"people": "participant", "cells": "cell", "games": "game", "rounds": "round"}
"""The data's sizes, and the dimension that each makes."""
_MOST_KEPT = 1000
_DECLARATION = (
    r"\b(?:array\s*\[([^\]]*)\]\s*)?(?:int|real|\w*vector|\w*matrix|simplex|\w*ordered|cholesky\w+)"
    r"\s*(?:<[^>]*>\s*)?(?:\[([^\]]*)\])?\s*(?:\w+\s*,\s*)*\b{}\s*[=;,]"
)


class OwnDraws(NamedTuple):
    population: stan.Draws
    """The parameters on which convergence is judged."""
    others: stan.Draws
    """People's parameters, transformed parameters and generated quantities."""
    log_chance: np.ndarray | None
    """Chain × draw × row × round, and 0 in the padding."""
    statistics: stan.Draws


def population_variables(text: str) -> list[str]:
    """The parameters whose declarations are not sized by people, cells, games or rounds."""
    pattern = r"(?:^|\})\s*parameters\s*\{(.*?)\}"
    block = re.search(pattern, without_comments(text), flags=re.DOTALL)
    declarations = block[1].split(";") if block else []
    kept = [d for d in declarations if STUDY_SIZES.keys().isdisjoint(re.findall(r"\w+", d))]
    unsized = [re.sub(r"\[.*?\]|<.*?>", " ", d, flags=re.DOTALL) for d in kept]
    return [name for d in unsized for name in re.findall(r"(\w+)\s*(?:,|$)", d)]


def dimensions(text: str, name: str, rank: int) -> list[str]:
    """A variable's dimensions: the study's own where its declaration has them, or else NAME_0…"""
    code = without_comments(text)
    found = re.search(_DECLARATION.format(name), code[max(code.find("parameters"), 0) :])
    sizes = ",".join(filter(None, found.groups())).replace(" ", "").split(",") if found else []
    return [
        STUDY_SIZES[size] if size in STUDY_SIZES and size not in sizes[:axis] else f"{name}_{axis}"
        for axis, size in enumerate((sizes + [""] * rank)[:rank])
    ]


def indexed(name: str, shape: Iterable[int]) -> dict[str, Any]:
    """Each element's index, under its Stan name."""
    return {
        name + (f"[{','.join(str(i + 1) for i in index)}]" if index else ""): index
        for index in np.ndindex(*shape)
    }


def elements(variables: stan.Draws) -> dict[str, np.ndarray]:
    """Each element under its Stan name, except constants such as a triangle's zeros."""
    found = {
        element: draws[:, :, *index]
        for name, draws in variables.items()
        for element, index in indexed(name, draws.shape[2:]).items()
    }
    return {name: x for name, x in found.items() if np.ptp(x) or x.flat[0] not in (0, 1)}


def sample_own(problem: Problem, fitted: np.ndarray | None = None) -> OwnDraws:
    text, games, name = str(problem.program), problem.games, problem.model
    assert problem.recipe
    data = study_data(games, problem.family, fitted)
    data |= analysis_of(problem.recipe.task).stan_data(games.seen)
    model = stan.build(text, data, problem.sampling.seed, name)
    population = population_variables(text)
    if not population:
        raise ManyarmsError(f"{name} has no population parameter. Declare one in `parameters`.")
    shapes = dict(zip(model.param_names, model.dims, strict=True))
    if LOG_LIK in shapes and tuple(shapes[LOG_LIK]) != games.rounds.shape:
        raise ManyarmsError(f"In {name}, declare {LOG_LIK} as array[games] vector[rounds].")
    draws, statistics, _ = stan.run_until_converged(
        model,
        list(shapes),
        lambda draws: elements({variable: draws[variable] for variable in population}),
        problem.sampling,
        name,
        _MOST_KEPT,
        init_radius=0.3,
    )
    log_chance = np.where(games.played, draws.pop(LOG_LIK), 0) if LOG_LIK in draws else None
    return OwnDraws({x: draws.pop(x) for x in population}, draws, log_chance, statistics)
