import numpy as np
import pytest

import manyarms
from manyarms.modeling.engines import chains
from manyarms.modeling.engines.density import build
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.engines.thinning import Thinning
from manyarms.modeling.fitting.problem import make_problem
from manyarms.modeling.models.hierarchy import Hierarchy


@pytest.fixture
def run_chain(small_bandit):
    problem = make_problem(manyarms.load(small_bandit), "ewa", Sampling())
    hierarchy = Hierarchy.of(problem.family, problem.games)
    priors = problem.priors.arrays(problem.family, problem.games.traits)
    start = np.full(hierarchy.population_size + 12 * hierarchy.n_effects, -0.5)

    def run(length, max_draws):
        density = build(hierarchy, problem.games, priors)
        chain = chains.Chain(density, start, 50, 10_000, Thinning(max_draws), 0)
        while not chain.wait_for(length, 0.05):
            pass
        chain.stop()
        return chain.positions(length), chain.statistics(length)["step_size"]

    return run


@pytest.fixture
def short_segments(monkeypatch):
    monkeypatch.setattr(chains, "_SEGMENT_VALUES", 0)
    monkeypatch.setattr(chains, "_SHORTEST_SEGMENT", 30)


@pytest.mark.parametrize("length", [1, 10, 11, 20, 21, 79, 80, 81, 1000])
def test_thinning_keeps_evenly_spaced_iterations_that_nothing_overwrites(length):
    thinning = Thinning(10)
    kept, rows = thinning.kept(length), thinning.storage_rows(5000)
    assert min(length, 5) <= len(kept) <= 10 and len(set(np.diff(kept))) <= 1
    last_written = {row: iteration for iteration, row in enumerate(rows)}
    assert [last_written[row] for row in rows[kept]] == list(kept)
    assert rows.max() < 60


def test_a_thinned_chain_has_the_draws_and_statistics_of_a_whole_one(run_chain, short_segments):
    for every, thinned in zip(run_chain(100, 100), run_chain(100, 25), strict=True):
        np.testing.assert_array_equal(every[3::4], thinned)


def test_each_segment_starts_where_the_last_ended(run_chain, short_segments, monkeypatch):
    sample, starts = chains.nutpie.sample, []

    def recording(model, **settings):
        starts.append(model.initial_point_func(0).copy())
        return sample(model, **settings)

    monkeypatch.setattr(chains.nutpie, "sample", recording)
    positions, _ = run_chain(100, 100)
    np.testing.assert_array_equal(starts[1:4], positions[29::30])
