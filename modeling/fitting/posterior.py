"""Sample a problem with either engine, and hold the draws as an ArviZ DataTree."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from manyarms.modeling.engines.sampling import mixing
from manyarms.modeling.engines.starts import starting_points
from manyarms.modeling.fitting.problem import Problem
from manyarms.modeling.models.family import Family, Named
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.population import Population
from manyarms.progress import progress

_INDIVIDUAL_DRAWS = 1000
"""About how many draws of people's effects are kept; a study has hundreds of them."""
_LIKELIHOOD_CHUNK = 1000
_TAKEN = (
    *("gamma", "tau", "tau_within", "correlation", "shared", "chain", "draw"),
    *("trait", "effect", "other_effect", "shared_parameter"),
)
"""Names in the saved draws that a researcher's own parameter may have too."""
_NEWCOMERS = 20_000
"""How many possible sets of effects stand in for a participant whom the fit has not seen."""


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
    cell_effects: np.ndarray
    """Chain × kept draw × cell × effect."""
    log_likelihood: np.ndarray
    """Chain × draw × person."""
    statistics: dict[str, np.ndarray]
    target_accept: float

    @property
    def converged(self) -> bool:
        mixed = mixing(self.population.reported(self.problem.family, self.problem.games))
        return self.problem.sampling.accepts(mixed, self.statistics["diverging"])

    def thinned(self, most: int = 0, *, cells: bool = False) -> tuple[Population, np.ndarray]:
        """Matching draws of the population and of people's or cells' effects, chains joined."""
        chains, kept = self.effects.shape[:2]
        chain, draw = np.divmod(spread_over(chains * kept, most or chains * kept), kept)
        population = self.population.map(lambda part: part[chain, self.kept[draw]])
        return population, (self.cell_effects if cells else self.effects)[chain, draw].astype(float)

    def raw(self, most: int) -> Named:
        """Every unbounded parameter, as draw × row."""
        population, cells = self.thinned(most, cells=True)
        by_row = cells[:, self.problem.games.cell]
        return self.problem.family.named(by_row, population.shared[:, None])

    def draws_for(self, games: Games, rng: np.random.Generator) -> Named:
        """One person's parameters as draw × row: their own, or the population's if they are new."""
        population, cells = self.thinned(cells=True)
        fitted = self.problem.games
        if games.people[0] in fitted.people:
            by_row = cells[:, fitted.cell[fitted.person == fitted.people.index(games.people[0])]]
        else:
            population = population.select(np.arange(_NEWCOMERS) % len(cells))
            by_row = population.draw_rows(games, population.draw_effects(games.between, rng), rng)
        return self.problem.family.named(by_row, population.shared[:, None])

    def tree(self) -> xr.DataTree:
        family, games = self.problem.family, self.problem.games
        shared, gamma, tau, cholesky, tau_within = self.population
        natural = family.reported(self.population.typical(family), games.scale.unit)
        variables = {x + "_natural" * (x in _TAKEN): ((), y) for x, y in natural.items()} | {
            "gamma": (("trait", "effect"), gamma),
            "tau": (("effect",), tau),
            "correlation": (("effect", "other_effect"), (cholesky @ cholesky.mT).astype("float32")),
        }
        if family.shared:
            variables["shared"] = (("shared_parameter",), shared)
        effects = {"effects": (("participant", "effect"), self.effects)}
        if tau_within is not None:
            variables["tau_within"] = (("effect",), tau_within)
            effects["cell_effects"] = (("cell", "effect"), self.cell_effects)
        names = {
            "trait": games.traits,
            "effect": family.effects,
            "other_effect": family.effects,
            "shared_parameter": family.shared,
            "participant": games.people,
        }
        tree = as_tree(variables, self.log_likelihood, self.statistics, names)
        tree["individuals"] = group_of(effects, names).assign_coords(draw=self.kept)
        return tree


def population_of(tree: xr.DataTree) -> Population:
    """Read back the draws that `Posterior.tree` holds, with the chains joined."""
    draws = tree.children["posterior"].dataset
    gamma, tau, correlation = (draws[name].values for name in ("gamma", "tau", "correlation"))
    shared = draws["shared"].values if "shared" in draws else tau[..., :0]
    within = draws["tau_within"].values if "tau_within" in draws else None
    # Correlations are stored in single precision, which can leave them a hair from definite.
    cholesky = np.linalg.cholesky(correlation + 1e-6 * np.eye(tau.shape[-1]))
    return Population(shared, gamma, tau, cholesky, within).map(np.concatenate)


def raw_of(tree: xr.DataTree, family: Family, games: Games) -> Named:
    """Every unbounded parameter, as draw × row, at the draws that have people's effects."""
    own, draws = tree.children["individuals"].dataset, tree.children["posterior"].dataset
    cells = np.concatenate(own["cell_effects" if games.repeated else "effects"].values)
    shared = np.empty((len(cells), 0))
    if family.shared:
        shared = np.concatenate(draws["shared"].values[:, own["draw"].values])
    return family.named(cells[:, games.cell].astype(float), shared[:, None])


def group_of(variables: dict[str, Any], names: dict[str, list[str]]) -> xr.Dataset:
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
    return xr.DataTree.from_dict({name: group_of(group, names) for name, group in groups.items()})


# The matrices here are tiny, and BLAS's idle threads would spin on the chains' cores.
@threadpool_limits.wrap(limits=1)
def sample(problem: Problem, quiet: bool = False) -> Posterior:
    from manyarms.modeling.engines import density, native, stan, verifying

    games, sampling = problem.games, problem.sampling
    hierarchy = Hierarchy.of(problem.family, games)
    priors = problem.priors.arrays(problem.family, games.traits, games.trait_sds)
    if sampling.engine == "stan":
        points = starting_points(hierarchy, games, 2, np.random.default_rng(sampling.seed))
        dtype = verifying.verified_precision(hierarchy, games, priors, points)
        run = stan.sample(hierarchy, games, priors, sampling)
        reader = density.build(hierarchy, games, priors, game_dtype=dtype)
    else:
        with progress(f"Fitting {problem.model}", sampling.warmup, "iterations", quiet) as bar:
            run, reader = native.sample(hierarchy, games, priors, sampling, bar)

    chains, draws = run.statistics["diverging"].shape
    kept = spread_over(draws, -(-_INDIVIDUAL_DRAWS // chains))
    read = [density.read(reader, chain[kept]) for chain in run.positions]
    if (log_likelihood := run.log_likelihood) is None:
        log_likelihood = np.empty((chains, draws, len(games.people)))
        log_likelihood[:, kept] = [chain.log_likelihood for chain in read]
        others = np.delete(np.arange(draws), kept)
        for chain, first in product(range(chains), range(0, len(others), _LIKELIHOOD_CHUNK)):
            chunk = others[first : first + _LIKELIHOOD_CHUNK]
            values = density.read(reader, run.positions[chain][chunk])
            log_likelihood[chain, chunk] = values.log_likelihood
    top = np.stack([chain[:, : hierarchy.population_size] for chain in run.positions])
    return Posterior(
        problem,
        hierarchy.decode(top),
        kept,
        np.stack([chain.effects for chain in read]),
        np.stack([chain.cell_effects for chain in read], dtype=np.float32),
        log_likelihood,
        run.statistics,
        run.target_accept,
    )
