"""The native engine: a pilot run to learn the geometry, then chains until they converge."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from tqdm import tqdm

from modeling.engines.chains import Chain
from modeling.engines.density import build, read
from modeling.engines.driver import Density
from modeling.engines.guide import Guide, learn_guide
from modeling.engines.sampling import DRAW_BUDGET, Run, Sampling, mixing
from modeling.models.games import Games
from modeling.models.hierarchy import Hierarchy
from modeling.models.priors import PriorArrays

_SHORTEST_PILOTED_WARMUP = 200
_PILOT_DEPTH = 7
_PILOT_DRAWS_USED = 2000
_TARGET_ACCEPT = 0.85
# Hidden-state models need over a million gradients however they are divided into draws, and their
# slowest parameters take dozens of iterations to move. So to save memory their trajectories have at
# least 2^5 steps, and a full-length run keeps every fourth.
_SWITCHING_DEPTH, _SWITCHING_THIN = 5, 4


def sample(
    hierarchy: Hierarchy, games: Games, priors: PriorArrays, sampling: Sampling, bar: tqdm
) -> tuple[Run, Density]:
    """Return sampled positions, and a density that can read them."""
    rng = np.random.default_rng(sampling.seed)
    warmup = sampling.warmup
    top, size = hierarchy.population_size, len(games.people) * hierarchy.effects
    starts = rng.uniform(-0.3, 0.3, (sampling.chain_count, top + size))
    # A trait in large units, such as income, would otherwise start everyone at an extreme.
    reach = np.abs(games.design).max(axis=0).clip(1).repeat(hierarchy.effects)
    starts[:, hierarchy.shared : hierarchy.coefficients] /= reach
    for name, value in hierarchy.family.plausible.items():
        starts[:, (hierarchy.family.shared + hierarchy.family.effects).index(name)] += value
    guide: Guide | None = None
    bar.total = warmup + (sampling.draws or _first_look(sampling))

    @contextmanager
    def running(tune: int, draws: int, **tuning: Any) -> Iterator[list[Chain]]:
        chains: list[Chain] = []
        try:
            for start in starts:
                density, seed = build(hierarchy, games, priors, guide), int(rng.integers(2**63))
                chains.append(Chain(density, start, tune, draws, seed, **tuning))
            yield chains
        finally:
            for chain in chains:
                chain.stop()

    def collect(chains: list[Chain], draws: int, done_before: int) -> np.ndarray:
        # One more than needed, so that the last draw's statistics have been stored too.
        while not all(chain.wait_for(chain.warmup + draws + 1, 0.05) for chain in chains):
            bar.update(min(done_before + min(c.iterations for c in chains), bar.total) - bar.n)
        return np.stack([chain.positions(draws)[:, :top] for chain in chains])

    piloted = 0
    if warmup >= _SHORTEST_PILOTED_WARMUP:
        tune, draws = warmup // 5, warmup * 2 // 5
        with running(tune, draws + 1, maxdepth=_PILOT_DEPTH) as chains:
            collect(chains, draws, 0)
        pilot = np.concatenate([chain.positions(draws) for chain in chains])
        pilot = pilot[:: -(-len(pilot) // _PILOT_DRAWS_USED)]
        readout = read(build(hierarchy, games, priors), pilot)
        guide = learn_guide(readout.effects, pilot[:, : hierarchy.shared], readout.slopes)
        starts[:, :top] = [chain.positions(draws)[-1, :top] for chain in chains]
        piloted = tune + draws

    def converged(population: np.ndarray) -> bool:
        mixed = mixing(hierarchy.decode(population).by_name(hierarchy.family, games.traits))
        bar.set_postfix_str(f"ESS {mixed.ess.min():.0f}, R-hat {mixed.r_hat.max():.3f}", False)
        return sampling.accepts(mixed)

    long = not sampling.draws and sampling.budget >= DRAW_BUDGET
    tuning: dict[str, Any] = {"target_accept": _TARGET_ACCEPT}
    if hierarchy.family.switches:
        tuning |= {"mindepth": _SWITCHING_DEPTH, "thin": _SWITCHING_THIN if long else 1}
    most = sampling.draws or sampling.budget
    with running(warmup - piloted, most + 1, **tuning) as chains:
        # Looking only at fixed lengths keeps the result independent of how fast the chains ran.
        for draws in _looks(sampling):
            bar.total = warmup + draws
            if converged(collect(chains, draws, piloted)):
                break
        bar.update(bar.total - bar.n)
    statistics = [chain.statistics(draws) for chain in chains]
    run = Run(
        [chain.positions(draws) for chain in chains],
        {name: np.stack([each[name] for each in statistics]) for name in statistics[0]},
    )
    return run, build(hierarchy, games, priors, guide)


def _first_look(sampling: Sampling) -> int:
    return max(100, 5 * sampling.min_ess // sampling.chain_count)


def _looks(sampling: Sampling) -> Iterator[int]:
    draws = _first_look(sampling)
    while not sampling.draws and draws < sampling.budget:
        yield draws
        draws += draws // 7
    yield sampling.draws or sampling.budget
