"""The native engine: a short pilot run to choose the centring, then chains until they converge."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
from tqdm import tqdm

from manyarms.modeling.engines.centring import Centring, approximate_likelihood, mended
from manyarms.modeling.engines.chains import Chain
from manyarms.modeling.engines.density import build, read
from manyarms.modeling.engines.driver import Density
from manyarms.modeling.engines.sampling import (
    MOST_KEPT,
    Run,
    Sampling,
    diverged,
    mixing,
)
from manyarms.modeling.engines.starts import starting_points
from manyarms.modeling.engines.thinning import Thinning
from manyarms.modeling.engines.verifying import suits_single, verified_precision
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import PriorArrays

_LEAST_WARMUP_FOR_PILOT = 200
_PILOT_DEPTH = 7
_PILOT_DRAWS_USED = 2000
_PRECISION_DRAWS = 5
_HIDDEN_STATE_INTEGRATION_TIME = 3.0
"""With hidden states, the trajectory length to aim for: leapfrog steps × the pilot's step size."""
_LONGEST_BETWEEN_CHECKS = 2500


def sample(
    hierarchy: Hierarchy, games: Games, priors: PriorArrays, sampling: Sampling, bar: tqdm
) -> tuple[Run, Density]:
    """Return sampled positions, and the density to give `density.read` with them."""
    sampler = _Sampler(hierarchy, games, priors, sampling, bar)
    bar.total = sampling.warmup + next(_lengths_to_check(sampling))
    sampler.game_dtype = verified_precision(hierarchy, games, priors, sampler.starts[:2])
    sampler.pilot()
    for target_accept in sampling.target_accepts:
        run = sampler.until_converged(target_accept)
        if sampler.raise_precision(run.positions):
            sampler.pilot()
            run = sampler.until_converged(target_accept)
        if not diverged(run.statistics["diverging"]):
            break
        if sampler.trajectory:  # smaller steps need more of them
            sampler.trajectory["maxdepth"] += 1
    return run, sampler.density()


@dataclass
class _Sampler:
    hierarchy: Hierarchy
    games: Games
    priors: PriorArrays
    sampling: Sampling
    bar: tqdm
    centring: Centring | None = None
    game_dtype: str = "float32"
    pilot_iterations: int = 0
    """The iterations of warm-up that the pilot took."""
    trajectory: dict[str, Any] = field(default_factory=dict)
    """nutpie's settings for the length of a trajectory, if the pilot fixed it."""

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.sampling.seed)
        self.starts = starting_points(
            self.hierarchy, self.games, self.sampling.chain_count, self.rng
        )

    def density(self) -> Density:
        return build(self.hierarchy, self.games, self.priors, self.centring, self.game_dtype)

    def raise_precision(self, chains: Sequence[np.ndarray]) -> bool:
        """Go to double precision if these draws need it, and say whether it did."""
        if self.game_dtype == "float64":
            return False
        few = np.concatenate([chain[:: ceil(len(chain) / _PRECISION_DRAWS)] for chain in chains])
        if not suits_single(self.hierarchy, self.games, self.density(), few):
            self.game_dtype = "float64"
        return self.game_dtype == "float64"

    def pilot(self) -> None:
        """Approximate each person's likelihood from a short run, and keep its last population."""
        if self.sampling.warmup < _LEAST_WARMUP_FOR_PILOT:
            return
        warmup, length = self.sampling.warmup // 5, self.sampling.warmup * 2 // 5
        with self._running(warmup, length, Thinning(length), maxdepth=_PILOT_DEPTH) as chains:
            self._wait(chains, length)
        by_chain = np.stack([chain.positions(length) for chain in chains])
        if self.raise_precision(list(by_chain)):
            self.pilot()
            return
        positions = np.concatenate(by_chain)
        positions = positions[:: ceil(len(positions) / _PILOT_DRAWS_USED)]
        values, population = read(self.density(), positions), self.hierarchy.decode(positions)
        cells = approximate_likelihood(values.cell_effects, population.shared, values.gradients)
        typical = population.map(lambda x: x.mean(axis=0))
        self.centring = Centring.of(cells, self.games, typical)
        size = self.hierarchy.population_size
        # People's parameters are not carried over, since the approximation changes their meaning.
        self.starts[:, :size] = by_chain[:, -1, :size]
        starting = read(self.density(), self.starts).cell_effects
        self.centring = Centring.of(
            mended(cells, values.cell_effects, starting), self.games, typical
        )
        self.pilot_iterations = warmup + length
        if self.hierarchy.family.switches:
            # Hidden-state models mix as well with trajectories of one length as with NUTS's own.
            # All chains then run at one speed, so none runs ahead making draws that go unused.
            step = np.median([chain.statistics(length)["step_size"] for chain in chains])
            depth = np.clip(np.ceil(np.log2(_HIDDEN_STATE_INTEGRATION_TIME / step)), 6, 10)
            self.trajectory = {"maxdepth": int(depth), "check_turning": False}

    def until_converged(self, target_accept: float) -> Run:
        sampling, bar = self.sampling, self.bar
        with self._running(
            sampling.warmup - self.pilot_iterations,
            sampling.draws or sampling.budget,
            Thinning(sampling.draws or MOST_KEPT),
            target_accept=target_accept,
            **(self.trajectory or ({} if sampling.patient else {"maxdepth": _PILOT_DEPTH})),
        ) as chains:
            # Checking at fixed lengths keeps the result independent of how fast the chains ran.
            for length in _lengths_to_check(sampling):
                bar.total = sampling.warmup + length
                self._wait(chains, length)
                if self._converged(chains, length):
                    break
            bar.update(bar.total - bar.n)
        statistics = [chain.statistics(length) for chain in chains]
        return Run(
            [chain.positions(length) for chain in chains],
            {name: np.stack([each[name] for each in statistics]) for name in statistics[0]},
            target_accept,
        )

    @contextmanager
    def _running(
        self, warmup: int, length: int, thinning: Thinning, **tuning: Any
    ) -> Iterator[list[Chain]]:
        chains: list[Chain] = []
        try:
            for start in self.starts:
                seed = int(self.rng.integers(2**63))
                chains.append(
                    Chain(self.density(), start, warmup, length, thinning, seed, **tuning)
                )
            yield chains
        finally:
            for chain in chains:
                chain.stop()

    def _wait(self, chains: list[Chain], length: int) -> None:
        while not all(chain.wait_for(length, 0.05) for chain in chains):
            done = self.pilot_iterations + min(chain.iterations for chain in chains)
            self.bar.update(min(done, self.bar.total) - self.bar.n)

    def _converged(self, chains: list[Chain], length: int) -> bool:
        size = self.hierarchy.population_size
        population = self.hierarchy.decode(np.stack([c.positions(length, size) for c in chains]))
        mixed = mixing(population.reported(self.hierarchy.family, self.games))
        self.bar.set_postfix_str(f"ESS {mixed.ess.min():.0f}, R-hat {mixed.r_hat.max():.3f}", False)
        return self.sampling.accepts(mixed)


def _lengths_to_check(sampling: Sampling) -> Iterator[int]:
    """The lengths at which convergence is checked."""
    length = max(100, 5 * sampling.min_ess // sampling.chain_count)
    while not sampling.draws and length < sampling.budget:
        yield length
        length += min(length // 7, _LONGEST_BETWEEN_CHECKS)
    yield sampling.draws or sampling.budget
