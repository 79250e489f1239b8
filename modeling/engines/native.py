"""The native engine: a pilot run to learn the geometry, then chains until they converge."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from manyarms.modeling.engines.chains import Chain
from manyarms.modeling.engines.density import build, read
from manyarms.modeling.engines.driver import Density
from manyarms.modeling.engines.guide import Guide, learn_guide
from manyarms.modeling.engines.sampling import MOST_KEPT, Run, Sampling, mixing
from manyarms.modeling.engines.thinning import Thinning
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import PriorArrays

_SHORTEST_PILOTED_WARMUP = 200
_PILOT_DEPTH = 7
_PILOT_DRAWS_USED = 2000
_TARGET_ACCEPT = 0.85
_SWITCHING_TRAJECTORY = 3.0
"""The least that a hidden-state model's trajectory lasts, in steps × the pilot's step size."""
_LONGEST_BETWEEN_LOOKS = 2500


def sample(
    hierarchy: Hierarchy, games: Games, priors: PriorArrays, sampling: Sampling, bar: tqdm
) -> tuple[Run, Density]:
    """Return sampled positions, and a density that can read them."""
    sampler = _Sampler(hierarchy, games, priors, sampling, bar)
    bar.total = sampling.warmup + next(_looks(sampling))
    if sampling.warmup >= _SHORTEST_PILOTED_WARMUP:
        sampler.pilot()
    return sampler.until_converged(), sampler.density()


@dataclass
class _Sampler:
    hierarchy: Hierarchy
    games: Games
    priors: PriorArrays
    sampling: Sampling
    bar: tqdm
    guide: Guide | None = None
    piloted: int = 0
    """The iterations of warm-up that the pilot took."""
    trajectory: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.sampling.seed)
        self.starts = _starts(self.hierarchy, self.games, self.sampling.chain_count, self.rng)

    def density(self) -> Density:
        return build(self.hierarchy, self.games, self.priors, self.guide)

    def pilot(self) -> None:
        """Learn a guide, and move the starts to where the pilot's chains ended."""
        tune, length = self.sampling.warmup // 5, self.sampling.warmup * 2 // 5
        with self._running(tune, length, Thinning(length), maxdepth=_PILOT_DEPTH) as chains:
            self._wait(chains, length)
        by_chain = np.stack([chain.positions(length) for chain in chains])
        positions = np.concatenate(by_chain)
        positions = positions[:: -(-len(positions) // _PILOT_DRAWS_USED)]
        readout = read(self.density(), positions)
        shared = positions[:, : self.hierarchy.shared]
        self.guide = learn_guide(readout.effects, shared, readout.slopes)
        top = self.hierarchy.population_size
        self.starts[:, :top] = by_chain[:, -1, :top]
        self.piloted = tune + length
        if self.hierarchy.family.switches:
            # These mix no better for a trajectory's adapting its length, and a fixed length keeps
            # the chains abreast, so that no core's work is thrown away.
            step = np.median([chain.statistics(length)["step_size"] for chain in chains])
            depth = np.clip(np.ceil(np.log2(_SWITCHING_TRAJECTORY / step)), 6, 10)
            self.trajectory = {"maxdepth": int(depth), "check_turning": False}

    def until_converged(self) -> Run:
        sampling, bar = self.sampling, self.bar
        with self._running(
            sampling.warmup - self.piloted,
            sampling.draws or sampling.budget,
            Thinning(sampling.draws or MOST_KEPT),
            target_accept=_TARGET_ACCEPT,
            **self.trajectory,
        ) as chains:
            # Looking only at fixed lengths keeps the result independent of how fast the chains ran.
            for length in _looks(sampling):
                bar.total = sampling.warmup + length
                self._wait(chains, length)
                if self._converged(chains, length):
                    break
            bar.update(bar.total - bar.n)
        statistics = [chain.statistics(length) for chain in chains]
        return Run(
            [chain.positions(length) for chain in chains],
            {name: np.stack([each[name] for each in statistics]) for name in statistics[0]},
        )

    @contextmanager
    def _running(
        self, tune: int, length: int, thinning: Thinning, **tuning: Any
    ) -> Iterator[list[Chain]]:
        chains: list[Chain] = []
        try:
            for start in self.starts:
                seed = int(self.rng.integers(2**63))
                chains.append(Chain(self.density(), start, tune, length, thinning, seed, **tuning))
            yield chains
        finally:
            for chain in chains:
                chain.stop()

    def _wait(self, chains: list[Chain], length: int) -> None:
        while not all(chain.wait_for(length, 0.05) for chain in chains):
            done = self.piloted + min(chain.iterations for chain in chains)
            self.bar.update(min(done, self.bar.total) - self.bar.n)

    def _converged(self, chains: list[Chain], length: int) -> bool:
        top = self.hierarchy.population_size
        population = self.hierarchy.decode(np.stack([c.positions(length, top) for c in chains]))
        mixed = mixing(population.by_name(self.hierarchy.family, self.games.traits))
        self.bar.set_postfix_str(f"ESS {mixed.ess.min():.0f}, R-hat {mixed.r_hat.max():.3f}", False)
        return self.sampling.accepts(mixed)


def _starts(
    hierarchy: Hierarchy, games: Games, chains: int, rng: np.random.Generator
) -> np.ndarray:
    size = hierarchy.population_size + len(games.people) * hierarchy.effects
    starts = rng.uniform(-0.3, 0.3, (chains, size))
    # A trait in large units, such as income, would otherwise start everyone at an extreme.
    reach = np.abs(games.design).max(axis=0).clip(1).repeat(hierarchy.effects)
    starts[:, hierarchy.shared : hierarchy.coefficients] /= reach
    for name, value in hierarchy.family.plausible.items():
        starts[:, (hierarchy.family.shared + hierarchy.family.effects).index(name)] += value
    return starts


def _looks(sampling: Sampling) -> Iterator[int]:
    """The lengths at which convergence is checked."""
    length = max(100, 5 * sampling.min_ess // sampling.chain_count)
    while not sampling.draws and length < sampling.budget:
        yield length
        length += min(length // 7, _LONGEST_BETWEEN_LOOKS)
    yield sampling.draws or sampling.budget
