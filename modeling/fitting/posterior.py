"""Sample a problem with either engine, and hold the draws as an ArviZ DataTree."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from manyarms.modeling.fitting.problem import Problem
from manyarms.modeling.models.family import Named
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.population import Population
from manyarms.progress import progress

_INDIVIDUAL_DRAWS = 1000
"""About how many draws of people's effects are kept; a study has hundreds of them."""
_LIKELIHOOD_CHUNK = 1000


def spread_over(count: int, most: int) -> np.ndarray:
    """Up to `most` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


@dataclass(frozen=True)
class Posterior:
    problem: Problem
    population: Population
    """Chain × draw."""
    kept: np.ndarray
    """The draws, in each chain, that have effects."""
    effects: np.ndarray
    """Chain × kept draw × person × effect."""
    log_likelihood: np.ndarray
    """Chain × draw × person."""
    statistics: dict[str, np.ndarray]

    def thinned(self, most: int) -> tuple[Population, np.ndarray]:
        """Matching draws of the population and of the effects, with the chains joined."""
        chains, kept = self.effects.shape[:2]
        chain, draw = np.divmod(spread_over(chains * kept, most), kept)
        population = Population(*(part[chain, self.kept[draw]] for part in self.population))
        return population, self.effects[chain, draw].astype(float)

    def raw(self, most: int) -> Named:
        """Every unbounded parameter, as draw × row."""
        population, effects = self.thinned(most)
        by_row = self.problem.games.row_effects(effects, population.gamma)
        return self.problem.family.named(by_row, population.shared[:, None])

    def tree(self) -> xr.DataTree:
        family, games = self.problem.family, self.problem.games
        shared, gamma, tau, cholesky = self.population
        natural = family.natural(self.population.typical(family))
        variables = {name: ((), values) for name, values in natural.items()} | {
            "gamma": (("trait", "effect"), gamma),
            "tau": (("effect",), tau),
            "correlation": (("effect", "other_effect"), (cholesky @ cholesky.mT).astype("float32")),
        }
        if family.shared:
            variables["shared"] = (("shared_parameter",), shared)
        names = {
            "trait": games.traits,
            "effect": family.effects,
            "other_effect": family.effects,
            "shared_parameter": family.shared,
            "participant": games.people,
        }
        tree = as_tree(variables, self.log_likelihood, self.statistics, names)
        effects = {"effects": (("participant", "effect"), self.effects)}
        tree["individuals"] = _group(effects, names).assign_coords(draw=self.kept)
        return tree


def _group(variables: dict[str, Any], names: dict[str, list[str]]) -> xr.Dataset:
    group = xr.Dataset({name: (("chain", "draw", *d), x) for name, (d, x) in variables.items()})
    return group.assign_coords({d: names.get(str(d), range(n)) for d, n in group.sizes.items()})


def as_tree(
    variables: dict[str, Any],
    log_likelihood: np.ndarray | None,
    statistics: dict[str, np.ndarray],
    names: dict[str, list[str]],
) -> xr.DataTree:
    """`variables` has each one's dimensions, after chain and draw, and its values."""
    groups = {"posterior": variables, "sample_stats": {k: ((), x) for k, x in statistics.items()}}
    if log_likelihood is not None:
        groups["log_likelihood"] = {"choices": (("participant",), log_likelihood)}
    return xr.DataTree.from_dict({name: _group(group, names) for name, group in groups.items()})


# The matrices here are tiny, and BLAS's idle threads would spin on the chains' cores.
@threadpool_limits.wrap(limits=1)
def sample(problem: Problem, quiet: bool = False) -> Posterior:
    from manyarms.modeling.engines import density, native, stan

    games, sampling = problem.games, problem.sampling
    hierarchy = Hierarchy.of(problem.family, games)
    priors = problem.priors.arrays(problem.family, games.traits)
    if sampling.engine == "stan":
        run = stan.sample(hierarchy, games, priors, sampling)
        reader = density.build(hierarchy, games, priors)
    else:
        with progress(f"Fitting {problem.model}", sampling.warmup, "iterations", quiet) as bar:
            run, reader = native.sample(hierarchy, games, priors, sampling, bar)

    chains, draws = run.statistics["diverging"].shape
    log_likelihood = np.empty((chains, draws, len(games.people)))
    for chain, first in product(range(chains), range(0, draws, _LIKELIHOOD_CHUNK)):
        chunk = slice(first, first + _LIKELIHOOD_CHUNK)
        log_likelihood[chain, chunk] = density.read(
            reader, run.positions[chain][chunk]
        ).log_likelihood
    kept = spread_over(draws, -(-_INDIVIDUAL_DRAWS // chains))
    effects = np.stack([density.read(reader, chain[kept]).effects for chain in run.positions])
    top = np.stack([chain[:, : hierarchy.population_size] for chain in run.positions])
    return Posterior(problem, hierarchy.decode(top), kept, effects, log_likelihood, run.statistics)
