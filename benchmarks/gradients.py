"""The time of one log density with its gradient, in each engine."""

from pathlib import Path
from time import perf_counter
from typing import Any

import numba
import numpy as np

from benchmarks.measuring import seconds_of
from manyarms.modeling.data.loading import load
from manyarms.modeling.engines import density, stan
from manyarms.modeling.engines.driver import evaluate
from manyarms.modeling.engines.programs import model_data, program_text
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.problem import main_model, make_problem
from manyarms.modeling.models.hierarchy import Hierarchy


def _parts(study: Path) -> tuple[Hierarchy, Any, Any]:
    data = load(study)
    problem = make_problem(data, main_model(data), Sampling())
    priors = problem.priors.arrays(problem.family, problem.games.traits, problem.games.trait_sds)
    return Hierarchy.of(problem.family, problem.games), problem.games, priors


def native_gradient(study: Path) -> float:
    """Seconds for a log density and gradient: like the baseline, the median of seven batches."""
    hierarchy, games, priors = _parts(study)
    size = hierarchy.size(games)
    position = np.random.default_rng(0).uniform(-0.3, 0.3, size)
    arguments = (density.build(hierarchy, games, priors), position, np.empty(size))
    compiled = evaluate.compile(tuple(map(numba.typeof, arguments)))
    batches = [seconds_of(lambda: [compiled(*arguments) for _ in range(1000)]) for _ in range(7)]
    return float(np.median(batches)) / 1000


def stan_gradient(study: Path) -> float:
    """Seconds a leapfrog step, from the gap between a long run and a short one.

    Asking PyStan for one gradient would mostly time sending it the data.
    """
    hierarchy, games, priors = _parts(study)
    family = hierarchy.family
    model = stan.build(program_text(family), model_data(family, games, priors), seed=None)
    settings = {"num_chains": 1, "num_samples": 1, "save_warmup": True, "max_depth": 6}

    def run(warmup: int) -> np.ndarray:
        began = perf_counter()
        steps = model.sample(num_warmup=warmup, init_radius=0.3, **settings)["n_leapfrog__"].sum()
        return np.array([perf_counter() - began, steps])

    run(1)
    return float(np.median([np.divide(*(run(40) - run(1))) for _ in range(3)]))
