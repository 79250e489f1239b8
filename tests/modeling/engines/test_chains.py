"""The sampler, against a posterior that is small enough to find by weighting draws of the prior."""

import numpy as np
import pytest

from manyarms.modeling.engines.chains import advance
from manyarms.modeling.engines.density import read
from manyarms.modeling.engines.sampling import Sampling, mixing
from manyarms.modeling.engines.thinning import Thinning
from manyarms.modeling.engines.warmup import Sampler
from manyarms.modeling.models.catalogue import family_of
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.population import Population
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.models.stepping import likelihoods
from tests.modeling.toy_games import toy_games

FAMILY = family_of("delta")
DESIGNS = {"one cell each": (0, 1, 2), "two cells for one": (0, 0, 1)}


def quiet(done):
    pass


def watched(population, cell_effects):
    """Means and spreads at every level, as draw × quantity."""
    own = cell_effects.reshape(len(cell_effects), -1)
    return np.hstack([population.gamma[:, 0], population.tau, own, abs(own)])


@pytest.fixture(scope="module", params=DESIGNS)
def known(request):
    """Games, and the posterior mean and SD of what is watched."""
    games = toy_games(FAMILY, lengths=(8, 8, 5), person=DESIGNS[request.param], traits=0)
    rng, count = np.random.default_rng(0), 400_000
    priors = Priors().arrays(FAMILY, games.traits)
    correlation = 2 * rng.beta(priors.lkj, priors.lkj, count) - 1
    cholesky = np.zeros((count, 2, 2))
    cholesky[:, 0, 0], cholesky[:, 1] = 1, np.c_[correlation, np.sqrt(1 - correlation**2)]
    tau, within = np.split(rng.exponential(1 / priors.tau_rate, (count, 4)), 2, axis=1)
    gamma = rng.normal(priors.gamma_mean, priors.gamma_sd, (count, *priors.gamma_mean.shape))
    population = Population(tau[:, :0], gamma, tau, cholesky, within if games.repeated else None)
    rows = population.draw_rows(games, population.draw_effects(games.between, rng), rng)
    weights = likelihoods(FAMILY, FAMILY.named(rows, tau[:, None, :0]), games).prod(axis=(1, 2))
    assert weights.sum() ** 2 / (weights**2).sum() > 20_000
    values = watched(population, rows)
    mean = np.average(values, 0, weights)
    return games, mean, np.average((values - mean) ** 2, 0, weights) ** 0.5


def sampler_of(games, seed=0):
    sampling = Sampling(seed=seed, chains=2, warmup=300)
    priors = Priors().arrays(FAMILY, games.traits)
    return Sampler(Hierarchy.of(FAMILY, games), games, priors, sampling)


def run(sampler, length, most_kept=None):
    chains = sampler.chains(thinning := Thinning(most_kept or length), length)
    advance(chains, sampler.tuning, length, False, sampler.rng, quiet)
    kept = chains[0].rows[thinning.kept(length)]
    return np.stack([x.draws[kept] for x in chains]), np.stack([x.statistics[kept] for x in chains])


@pytest.mark.parametrize("moves", ["as tuned", "steps too large", "mostly jumps", "one pinned"])
def test_each_kind_of_move_keeps_the_posterior(known, moves):
    games, mean, sd = known
    sampler = sampler_of(games)
    if moves == "one pinned":
        sampler.tuning.pinned[-2:] = True
    sampler.warm_up(quiet)
    if moves == "steps too large":
        sampler.step_sizes = [1.8, 1.8]
    if moves == "mostly jumps":
        sampler.tuning = sampler.tuning._replace(jumps=2.0)
    positions, statistics = run(sampler, 30_000, 8000)
    if moves == "steps too large":
        assert (statistics["step_size"] < 1).mean() > 0.3
    positions = np.concatenate(positions)
    values = watched(
        sampler.hierarchy.decode(positions), read(sampler.density, positions).cell_effects
    )
    ess = mixing(dict(enumerate(values.T.reshape(len(mean), 2, -1)))).ess
    assert ess.min() > (250 if moves == "one pinned" else 1000)
    assert (abs(values.mean(axis=0) - mean) < 4 * sd * np.sqrt(1 / ess + 1 / 20_000)).all()


@pytest.mark.parametrize("length", [1, 10, 11, 20, 21, 79, 80, 81, 1000])
def test_thinning_keeps_evenly_spaced_iterations_that_nothing_overwrites(length):
    thinning = Thinning(10)
    kept, rows = thinning.kept(length), thinning.storage_rows(5000)
    assert min(length, 5) <= len(kept) <= 10 and len(set(np.diff(kept))) <= 1
    last_written = {row: iteration for iteration, row in enumerate(rows)}
    assert [last_written[row] for row in rows[kept]] == list(kept)
    assert rows.max() < 60


def test_a_thinned_chain_has_the_draws_and_statistics_of_a_whole_one():
    whole, thinned = (run(sampler_of(toy_games(FAMILY)), 100, most) for most in (100, 25))
    for every, some in zip(whole, thinned, strict=True):
        np.testing.assert_array_equal(every[:, 3::4], some)


def test_steps_that_fail_even_at_their_finest_are_divergent_and_move_nothing():
    sampler = sampler_of(toy_games(FAMILY))
    sampler.step_sizes = [5000.0, 0.1]
    positions, statistics = run(sampler, 20)
    assert statistics["diverging"].mean(axis=1).tolist() == [1, 0]
    np.testing.assert_allclose(positions[0, -1], sampler.starts[0], rtol=1e-6)


def test_an_interruption_stops_the_chains():
    def interrupt(done):
        raise KeyboardInterrupt

    sampler = sampler_of(toy_games(FAMILY))
    chains = sampler.chains(Thinning(10), 2_000_000)
    with pytest.raises(KeyboardInterrupt):
        advance(chains, sampler.tuning, 2_000_000, False, sampler.rng, interrupt)
    assert all(chain.iterations[0] < 2_000_000 for chain in chains)


@pytest.mark.parametrize("warmup", [1, 9, 11, 40])
def test_any_length_of_warm_up_gives_usable_tuning(warmup):
    games = toy_games(FAMILY)
    sampling, priors = Sampling(chains=1, warmup=warmup), Priors().arrays(FAMILY, games.traits)
    sampler = Sampler(Hierarchy.of(FAMILY, games), games, priors, sampling)
    sampler.warm_up(quiet)
    positions, _ = run(sampler, 50)
    assert np.isfinite(positions).all() and positions.std(axis=1).min() > 0
