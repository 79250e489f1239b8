"""What the two engines share: their settings, their result, and when a run is long enough."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from manyarms.errors import ManyarmsError, unknown

ENGINES = ("native", "stan")
WARMUP = 1000
MOST_KEPT = 4000
"""The most draws that a chain keeps. A longer run is thinned, unless `Sampling.draws` is given."""
TARGET_ACCEPTS = (0.85, 0.95, 0.99)
"""A Stan run with too many divergences is repeated at the next of these, in smaller steps."""
TOLERABLE_DIVERGENCES = 0.01
_SIMULATED_BUDGET = 3000
_LIMITS = {"seed": (0, 2**31 - 1), "chains": (1, 64), "warmup": (1, 100_000), "draws": (1, 200_000)}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def diverged(diverging: np.ndarray) -> bool:
    return bool(diverging.mean() > TOLERABLE_DIVERGENCES)


class Mixing(NamedTuple):
    """Convergence diagnostics, with an entry for each parameter."""

    ess: np.ndarray
    r_hat: np.ndarray


def mixing(parameters: Mapping[str, np.ndarray]) -> Mixing:
    """Bulk ESS and rank-normalised split R-hat of each chain × draw array."""
    from arviz_stats.base import array_stats

    # One parameter at a time: together they would take hundreds of megabytes.
    mixed = Mixing(*np.full((2, len(parameters)), np.nan))
    for index, draws in enumerate(parameters.values()):
        if draws.shape[1] >= 8:
            # R-hat needs two chains, and a lone chain's halves can serve.
            chains = draws if len(draws) > 1 else draws[0, : draws.size // 2 * 2].reshape(2, -1)
            with np.errstate(all="ignore"):
                mixed.ess[index] = array_stats.ess(draws, 0, 1, method="bulk")
                mixed.r_hat[index] = array_stats.rhat(chains, 0, 1)
    return mixed


@dataclass(frozen=True)
class Sampling:
    engine: str = "native"
    seed: int = 0
    chains: int | None = None
    """One for each core, and at least two, unless given."""
    warmup: int = WARMUP
    draws: int | None = None
    """The draws for each chain. By default, sampling goes on until the chains converge."""
    min_ess: int = 400
    max_r_hat: float = 1.01
    budget: int = 200_000
    """Each chain stops after this many iterations, even if the fit has not converged."""
    patient: bool = True
    """If not, a posterior that needs tiny steps is given up on sooner."""

    def __post_init__(self) -> None:
        if self.engine not in ENGINES:
            raise unknown("engine", self.engine, ENGINES)
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise ManyarmsError(f"{name} is {value}. Give a number from {low} to {high:,}.")

    @property
    def chain_count(self) -> int:
        return self.chains or min(max(2, cores()), _LIMITS["chains"][1])

    @property
    def target_accepts(self) -> tuple[float, ...]:
        return TARGET_ACCEPTS if self.patient else TARGET_ACCEPTS[:2]

    def lighter(self, budget: int | None = None) -> "Sampling":
        """Looser settings for validation, recovery and power, which average over many fits.

        Without a budget they are for simulated studies, of which the prior makes a few all but
        impossible to sample.
        """
        return replace(
            self,
            chains=self.chains or 2,
            min_ess=100,
            max_r_hat=1.05,
            budget=budget or _SIMULATED_BUDGET,
            patient=budget is not None,
            warmup=min(self.warmup, 500),
        )

    def accepts(self, mixed: Mixing, diverging: np.ndarray | None = None) -> bool:
        """Whether every parameter has converged and, if that is known, few draws diverged."""
        if diverging is not None and diverged(diverging):
            return False
        return bool((mixed.ess >= self.min_ess).all() and (mixed.r_hat <= self.max_r_hat).all())


class Run(NamedTuple):
    positions: list[np.ndarray]
    """Draw × parameter, for each chain. Unthinned, they are too large to copy into one array."""
    statistics: dict[str, np.ndarray]
    """Chain × draw."""
    target_accept: float
    log_likelihood: np.ndarray | None = None
    """Chain × draw × person, if the engine has worked it out already."""
