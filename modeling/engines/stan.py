"""The Stan engine, through PyStan."""

import asyncio
import os
import re
import shutil
import sys
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from io import StringIO
from multiprocessing import get_context
from subprocess import TimeoutExpired
from threading import current_thread, main_thread
from typing import Any
from unittest.mock import patch

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from modeling.engines.programs import model_data, program_text
from modeling.engines.sampling import MOST_KEPT, Run, Sampling, mixing
from modeling.models.games import Games
from modeling.models.hierarchy import Hierarchy
from modeling.models.population import Population
from modeling.models.priors import PriorArrays
from modeling.progress import note
from tasks.errors import ManyarmsError

_FIRST_DRAWS = 1000
_LONGEST_RUN = 30_000
"""Iterations a chain, whatever the budget. At the paper's size they take hours."""
BUILT_IN = "the built-in program"
"""Its indices are tested, so it is compiled without Stan's checks on them."""
# In a shared library, the compiler otherwise calls Stan's smallest functions through a table.
_FLAGS: tuple[str, ...] = (
    "-fno-semantic-interposition",
    "-fvisibility-inlines-hidden",
    "-fno-math-errno",
    "-fno-plt",
)
if sys.platform == "linux":
    _FLAGS += ("-mtls-dialect=gnu2",)  # every autodiff node looks up a thread-local tape
_STATISTICS = {
    "diverging": "divergent__",
    "energy": "energy__",
    "n_steps": "n_leapfrog__",
    "step_size": "stepsize__",
}

Draws = dict[str, np.ndarray]
"""Chain × draw × the variable's own shape."""


_STAN_THREAD = ThreadPoolExecutor(1)


def _call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call PyStan, with its progress on standard error.

    It starts an event loop, which a notebook's thread cannot, and a model works only on the thread
    that loaded it. A plain script keeps it on the main thread, where Ctrl+C reaches it.
    """
    warnings.filterwarnings("ignore", module="httpstan")  # about its own use of aiohttp
    with redirect_stdout(sys.stderr):
        if current_thread() is main_thread() and asyncio._get_running_loop() is None:
            return function(*arguments, **options)
        return _STAN_THREAD.submit(function, *arguments, **options).result()


def build(text: str, data: Mapping[str, Any], seed: int | None = 0, name: str = BUILT_IN) -> Any:
    """Compile a program, which takes about a minute the first time, and bind its data."""
    if not find_spec("stan") or not any(map(shutil.which, ("g++", "clang++"))):
        raise ManyarmsError(
            "Stan needs PyStan and a C++ compiler, on Linux or macOS. Install g++ or clang, "
            "or use --engine native, which needs neither."
        )
    with warnings.catch_warnings(action="ignore"):  # about PyStan's own use of pkg_resources
        import stan
        from httpstan.compile import compile as translate
    try:
        translate(text, "model_check")  # PyStan's own report of a mistake leaves out its place
        # Parallel jobs would otherwise build the same program into the same folder.
        lock = FileLock(user_cache_path("manyarms", ensure_exists=True) / "stan.lock")
        flags = [
            os.environ.get("CPPFLAGS", ""),
            *_FLAGS,
            "-DSTAN_NO_RANGE_CHECKS" * (name == BUILT_IN),
        ]
        with lock, patch.dict(os.environ, CPPFLAGS=" ".join(flags)):
            return _call(stan.build, text, data=dict(data), random_seed=seed)
    except TimeoutExpired:  # PyStan gives Stan's translator one second
        raise ManyarmsError("The computer was too busy to build a Stan program. Retry.") from None
    except (ValueError, RuntimeError) as error:
        raise _explained(error, name) from None


def _explained(error: Exception, name: str) -> ManyarmsError:
    message = re.sub(r"'?[^\s']*model_\w+\.stan'?", lambda _: name, str(error)).replace("\\n", "\n")
    return ManyarmsError(f"Stan could not run {name}. Correct it and try again.\n{message}")


def _sample(model: Any, **options: Any) -> Any:
    """Sample in processes of our own. PyStan's outlive the run, and so would keep a worker or an
    interrupted command from ever exiting."""
    from httpstan import services_stub

    pool = ProcessPoolExecutor(
        options["num_chains"], get_context("fork"), services_stub.init_worker
    )
    with pool, patch.object(services_stub, "executor", pool):
        fit = model.sample(**options)
        if fit is None:  # PyStan swallows Ctrl+C
            for process in list(pool._processes.values()):
                process.kill()
            raise KeyboardInterrupt
    return fit


def _by_chain(fit: Any, variable: str) -> np.ndarray:
    own_shape = dict(zip(fit.param_names, fit.dims, strict=True)).get(variable, ())
    shape = (*own_shape, fit.num_samples // fit.num_thin, fit.num_chains)
    values = fit[variable] if np.prod(shape) else np.empty(0)
    return np.moveaxis(values.reshape(shape), (-1, -2), (0, 1))


def run_until_converged(
    model: Any,
    variables: list[str],
    judged: Callable[[Draws], Mapping[str, np.ndarray]],
    sampling: Sampling,
    name: str = BUILT_IN,
    most_kept: int = MOST_KEPT,
    **options: Any,
) -> tuple[Draws, Draws]:
    """Return the variables' draws and the sampler's statistics.

    PyStan cannot extend a chain, so a run that falls short is repeated at greater length.
    """
    chains, length = sampling.chain_count, sampling.draws or _FIRST_DRAWS
    longest = min(sampling.budget, _LONGEST_RUN)
    while True:
        thin = 1 if sampling.draws else -(-length // most_kept)
        try:
            fit = _call(
                _sample,
                model,
                num_chains=chains,
                num_warmup=sampling.warmup,
                num_samples=length // thin * thin,
                num_thin=thin,
                **options,
            )
        except (ValueError, RuntimeError) as error:
            raise _explained(error, name) from None
        draws = {variable: _by_chain(fit, variable) for variable in variables}
        mixed = mixing(judged(draws))
        if sampling.draws or length >= longest or sampling.accepts(mixed):
            statistics = {ours: _by_chain(fit, theirs) for ours, theirs in _STATISTICS.items()}
            return draws, statistics | {"diverging": statistics["diverging"] > 0}
        shortfall = sampling.min_ess / max(np.nan_to_num(mixed.ess).min(), 1)
        length = min(int(length * max(2, 1.5 * shortfall)), longest)
        note(f"Not converged yet. Sampling again with {length:,} draws a chain.")


def sample(hierarchy: Hierarchy, games: Games, priors: PriorArrays, sampling: Sampling) -> Run:
    """Sample a built-in program, and return its draws as the native engine's unguided positions."""
    family = hierarchy.family
    note("Building the Stan program, which takes about a minute the first time.")
    # Stan's style checker warns, wrongly, that priors given as data are no priors.
    with redirect_stderr(StringIO()):
        model = build(program_text(family), model_data(family, games, priors), sampling.seed)

    def population(draws: Draws) -> Population:
        return Population(*(draws[name] for name in Population._fields))

    draws, statistics = run_until_converged(
        model,
        [*Population._fields, "xi"],
        lambda draws: population(draws).by_name(family, games.traits),
        sampling,
        init_radius=0.3,
        init=[{"gamma": np.zeros_like(priors.gamma_mean)}] * sampling.chain_count,
        delta=0.85,
    )
    positions = hierarchy.encode(population(draws), draws["xi"].swapaxes(-1, -2))
    return Run(list(positions), statistics)
