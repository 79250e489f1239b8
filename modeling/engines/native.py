"""The native engine: warm up, then run the chains until they converge."""

from math import ceil

import numpy as np
from tqdm import tqdm

from manyarms.modeling.engines.chains import advance
from manyarms.modeling.engines.driver import Density
from manyarms.modeling.engines.sampling import MOST_KEPT, Run, Sampling, mixing
from manyarms.modeling.engines.thinning import Thinning
from manyarms.modeling.engines.tuning import TARGET_ACCEPT
from manyarms.modeling.engines.warmup import Sampler
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import PriorArrays

_STATISTICS = ("diverging", "energy", "n_steps", "step_size")
_GROWTH = (1.15, 1.5)
"""The least and the most by which a run is lengthened before its next check."""


def sample(
    hierarchy: Hierarchy, games: Games, priors: PriorArrays, sampling: Sampling, bar: tqdm
) -> tuple[Run, Density]:
    """Return sampled positions, and the density to give `density.read` with them."""
    sampler = Sampler(hierarchy, games, priors, sampling)
    run = _run(sampler, bar)
    if sampler.raise_precision(run.positions):
        run = _run(sampler, bar)
    return run, sampler.density


def _run(sampler: Sampler, bar: tqdm) -> Run:
    def report(done: int) -> None:
        bar.update(done - bar.n)

    hierarchy, sampling = sampler.hierarchy, sampler.sampling
    most, thinning = sampling.draws or sampling.budget, Thinning(sampling.draws or MOST_KEPT)
    length = sampling.draws or min(max(100, 5 * sampling.min_ess // sampling.chain_count), most)
    bar.total = sampling.warmup + length
    sampler.warm_up(report)
    chains = sampler.chains(thinning, most)
    while True:
        bar.total = sampling.warmup + length
        advance(chains, sampler.tuning, length, False, sampler.rng, report, before=sampling.warmup)
        kept = chains[0].rows[thinning.kept(length)]
        if length == most:
            break
        top = np.stack([chain.draws[kept, : hierarchy.population_size] for chain in chains])
        mixed = mixing(hierarchy.decode(top).reported(hierarchy.family, sampler.games))
        bar.set_postfix_str(f"ESS {mixed.ess.min():.0f}, R-hat {mixed.r_hat.max():.3f}", False)
        if sampling.accepts(mixed):
            break
        # A slow run has by now seen modes that warm-up missed.
        if sampler.tuning.jumps and mixed.ess.min() < sampling.min_ess / 2:
            sampler.refit_mixtures(np.concatenate([chain.draws[kept] for chain in chains]))
        growth = np.clip(np.nan_to_num(sampling.min_ess / mixed.ess.min()), *_GROWTH)
        length = min(ceil(length * growth), most)
    statistics = np.stack([chain.statistics[kept] for chain in chains])
    return Run(
        [chain.draws[kept] for chain in chains],
        {name: statistics[name].copy() for name in _STATISTICS},
        TARGET_ACCEPT,
    )
