"""The Stan engine, through PyStan."""

import asyncio
import platform
import re
import shutil
import sys
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from io import StringIO
from threading import current_thread, main_thread
from typing import Any

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.engines.programs import model_data, program_text
from manyarms.modeling.engines.sampling import (
    MOST_KEPT,
    Run,
    Sampling,
    diverged,
    mixing,
)
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.population import Population
from manyarms.modeling.models.priors import PriorArrays
from manyarms.progress import note

_FIRST_DRAWS = 1000
_LONGEST_RUN = 30_000
"""The most iterations for a chain, whatever the budget. At the paper's size they take hours."""
BUILT_IN = "the built-in program"
"""What messages call our own programs. They are tested, so compile without Stan's range checks."""
# Without these, calls to Stan's smallest functions go through the shared library's symbol table.
_FLAGS: tuple[str, ...] = (
    "-fno-semantic-interposition",
    "-fvisibility-inlines-hidden",
    "-fno-math-errno",
    "-fno-plt",
    "-w",  # its warnings are about Stan's own headers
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

    PyStan starts an event loop, which fails on a thread that already has one, as a notebook's does.
    Such calls all go to one other thread, since a model works only on the thread that loaded it.
    A plain script's calls stay on the main thread, where Ctrl+C reaches them.
    """
    warnings.filterwarnings("ignore", module="httpstan")  # about its own use of aiohttp
    with redirect_stdout(sys.stderr):
        if current_thread() is main_thread() and asyncio._get_running_loop() is None:
            return function(*arguments, **options)
        return _STAN_THREAD.submit(function, *arguments, **options).result()


def _require_stan() -> None:
    system, machine = platform.system(), platform.machine()
    if find_spec("httpstan") and find_spec("stan"):
        if any(map(shutil.which, ("g++", "clang++"))):
            return
        cause = "Stan needs a C++ compiler, and there is none on the PATH. Install g++ or clang."
    elif system == "Darwin":
        cause = (
            "Stan needs PyStan, which is built only for macOS 14 or later (13 on an Intel Mac). "
            "If you have that, run `pip install pystan`."
        )
    elif (system, machine) == ("Linux", "x86_64"):
        cause = "Stan needs PyStan, which is not installed. Run `pip install pystan`."
    else:
        cause = (
            f"Stan cannot run here: PyStan has no build for {system} on {machine}. "
            "It runs on x86-64 Linux and on macOS 14 or later."
        )
    raise ManyarmsError(f"{cause} The built-in models need no Stan with --engine native.")


def build(text: str, data: Mapping[str, Any], seed: int | None = 0, name: str = BUILT_IN) -> Any:
    """Compile a program, which takes about a minute the first time, and bind its data."""
    _require_stan()
    with warnings.catch_warnings(action="ignore"):  # about PyStan's own use of pkg_resources
        import stan

        from manyarms.modeling.engines import stan_server
    note("Building the Stan program, which takes about a minute the first time.")
    flags = [*_FLAGS, "-DSTAN_NO_RANGE_CHECKS" if name == BUILT_IN else ""]
    try:
        with stan_server.building(text, flags), redirect_stderr(StringIO()) as messages:
            model = _call(stan.build, text, data=dict(data), random_seed=seed)
    except (ValueError, RuntimeError) as error:
        try:
            stan_server.translate(text)  # PyStan's own report of a mistake leaves out its line
        except ValueError as mistake:
            raise _explained(mistake, name) from None
        raise _explained(error, name) from None
    if model is None:  # PyStan swallows Ctrl+C
        raise KeyboardInterrupt
    # The built-in programs take their priors as data, so Stan wrongly warns that they have none.
    if name != BUILT_IN:
        note(messages.getvalue().strip())
    return model


def _explained(error: Exception, name: str) -> ManyarmsError:
    message = re.sub(r"'?[^\s']*model_\w+\.stan'?", lambda _: name, str(error)).replace("\\n", "\n")
    return ManyarmsError(f"Stan could not run {name}. Correct it and try again.\n{message}")


def _sample(model: Any, **options: Any) -> Any:
    from manyarms.modeling.engines import stan_server

    with stan_server.sampling(options["num_chains"]):
        fit = model.sample(**options)
        if fit is None:  # PyStan swallows Ctrl+C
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
) -> tuple[Draws, Draws, float]:
    """Return the variables' draws, the sampler's statistics and its target acceptance rate.

    `judged` turns the draws into the parameters that must converge, each as chain × draw.
    PyStan cannot extend a chain, so a run that falls short is repeated at greater length.
    One that diverges is repeated with smaller steps.
    """
    chains, length = sampling.chain_count, sampling.draws or _FIRST_DRAWS
    longest = min(sampling.budget, _LONGEST_RUN)
    target, *stricter = sampling.target_accepts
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
                delta=target,
                **options,
            )
        except (ValueError, RuntimeError) as error:
            raise _explained(error, name) from None
        draws = {variable: _by_chain(fit, variable) for variable in variables}
        statistics = {ours: _by_chain(fit, theirs) for ours, theirs in _STATISTICS.items()}
        statistics["diverging"] = statistics["diverging"] > 0
        if stricter and diverged(statistics["diverging"]):
            note("Too many draws diverged. Sampling again with smaller steps.")
            target, *stricter = stricter
            continue
        mixed = mixing(judged(draws))
        if sampling.draws or length >= longest or sampling.accepts(mixed):
            return draws, statistics, target
        shortfall = sampling.min_ess / max(np.nan_to_num(mixed.ess).min(), 1)
        length = min(int(length * max(2, 1.5 * shortfall)), longest)
        note(f"Not converged yet. Sampling again with {length:,} draws a chain.")


def sample(hierarchy: Hierarchy, games: Games, priors: PriorArrays, sampling: Sampling) -> Run:
    """Sample a built-in program, and return its draws as non-centred native positions."""
    family = hierarchy.family
    model = build(program_text(family), model_data(family, games, priors), sampling.seed)

    def population(draws: Draws) -> Population:
        whole = Population(*(draws[name] for name in Population._fields))
        return whole if hierarchy.repeated else whole._replace(tau_within=None)

    draws, statistics, target = run_until_converged(
        model,
        [*Population._fields, "xi", "epsilon", "log_likelihood"],
        lambda draws: population(draws).reported(family, games),
        sampling,
        init_radius=0.3,
        init=[{"gamma": np.zeros_like(priors.gamma_mean)}] * sampling.chain_count,
    )
    positions = hierarchy.encode(population(draws), draws["xi"].mT, draws["epsilon"].mT)
    return Run(list(positions), statistics, target, draws["log_likelihood"])
