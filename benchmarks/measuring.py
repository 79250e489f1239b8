"""Stopwatches for the benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numba
import numpy as np
import psutil

from manyarms.modeling.data.loading import load
from manyarms.modeling.engines import density, stan
from manyarms.modeling.engines.driver import evaluate
from manyarms.modeling.engines.programs import model_data, program_text
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.problem import main_model, make_problem
from manyarms.modeling.models.hierarchy import Hierarchy

MANYARMS = Path(sys.executable).with_name("manyarms")


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of resident memory, summed over the process and its children."""
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def measure(*command: object, environment: Mapping[str, str] | None = None) -> Measured:
    """Run a whole command, which must succeed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, peak = perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=errors,
            env={**os.environ, **(environment or {})},
        )
        while True:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                code = process.wait(min(0.5, 0.02 + (perf_counter() - began) / 10))
                break
        seconds = perf_counter() - began
        output.seek(0), errors.seek(0)
        if code:
            raise subprocess.SubprocessError(f"{command} failed:\n{output.read()}{errors.read()}")
        return Measured(seconds, peak / 1e6, output.read())


def seconds_of(function: Callable[[], object]) -> float:
    began = perf_counter()
    function()
    return perf_counter() - began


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
