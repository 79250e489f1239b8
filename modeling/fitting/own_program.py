"""Fit a researcher's own Stan program against the documented data block."""

import re
from typing import NamedTuple

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.engines import stan
from manyarms.modeling.engines.programs import study_data
from manyarms.modeling.fitting.problem import Problem

LOG_LIK = "log_lik"
_MOST_KEPT = 1000


class OwnDraws(NamedTuple):
    variables: stan.Draws
    """The population's parameters."""
    log_chance: np.ndarray | None
    """Chain × draw × row × round, and 0 in the padding."""
    statistics: stan.Draws


def population_variables(text: str) -> list[str]:
    """The parameters whose declarations are not sized by people, cells, games or rounds."""
    code = re.sub(r"//[^\n]*|/\*.*?\*/", "", text, flags=re.DOTALL)
    block = re.search(r"(?:^|\})\s*parameters\s*\{(.*?)\}", code, flags=re.DOTALL)
    declarations = block[1].split(";") if block else []
    kept = [d for d in declarations if not re.search(r"\b(people|cells|games|rounds)\b", d)]
    unsized = [re.sub(r"\[.*?\]|<.*?>", " ", d, flags=re.DOTALL) for d in kept]
    return [name for d in unsized for name in re.findall(r"(\w+)\s*(?:,|$)", d)]


def elements(variables: stan.Draws) -> dict[str, np.ndarray]:
    """Each element under its Stan name, except constants such as a triangle's zeros."""
    found = {}
    for name, draws in variables.items():
        for index in np.ndindex(draws.shape[2:]):
            suffix = f"[{','.join(str(i + 1) for i in index)}]" if index else ""
            found[name + suffix] = draws[:, :, *index]
    return {name: x for name, x in found.items() if np.ptp(x) or x.flat[0] not in (0, 1)}


def sample_own(problem: Problem, fitted: np.ndarray | None = None) -> OwnDraws:
    text, games, name = str(problem.program), problem.games, problem.model
    model = stan.build(text, study_data(games, problem.family, fitted), problem.sampling.seed, name)
    population = population_variables(text)
    if not population:
        raise ManyarmsError(f"{name} has no population parameter. Declare one in `parameters`.")
    shapes = dict(zip(model.param_names, model.dims, strict=True))
    if LOG_LIK in shapes and tuple(shapes[LOG_LIK]) != games.rounds.shape:
        raise ManyarmsError(f"In {name}, declare {LOG_LIK} as array[games] vector[rounds].")
    draws, statistics, _ = stan.run_until_converged(
        model,
        population + [LOG_LIK] * (LOG_LIK in shapes),
        lambda draws: elements({variable: draws[variable] for variable in population}),
        problem.sampling,
        name,
        _MOST_KEPT,
        init_radius=0.3,
    )
    log_chance = np.where(games.played, draws.pop(LOG_LIK), 0) if LOG_LIK in draws else None
    return OwnDraws(draws, log_chance, statistics)
