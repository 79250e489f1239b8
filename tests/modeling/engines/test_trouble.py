"""What the sampler does about divergences, and about choices too unlikely for single precision."""

import numpy as np
import pandas as pd
import pytest

from manyarms.modeling.engines import density
from manyarms.modeling.engines.driver import evaluate
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.posterior import sample
from manyarms.modeling.fitting.problem import Problem
from manyarms.modeling.fitting.summaries import convergence
from manyarms.modeling.models.catalogue import family_of
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.models.stepping import play, walk
from tests.modeling.toy_games import toy_games

FAMILY = family_of("delta")


@pytest.fixture(scope="module")
def greedy():
    """Near-greedy players over long games. One of them ends on the arm that pays far less."""
    rng = np.random.default_rng(0)
    games = toy_games(FAMILY, lengths=[1000] * 4, person=range(4), traits=0)
    payouts = rng.normal([0, 0, -130], 4, (4, 1000, 3))
    raw = {"rate_logit": np.full(4, 2.0), "log_sensitivity": np.full(4, 3.5)}
    games = play(FAMILY, raw, games, payouts, rng)[0]
    games.seen["choice"][0, -1] = 2
    return games


def test_the_gradient_is_that_of_the_density_where_single_precision_clips(greedy):
    hierarchy = Hierarchy.of(FAMILY, greedy)
    native = density.build(hierarchy, greedy, Priors().arrays(FAMILY, greedy.traits))
    position, gradient, step = np.zeros((3, hierarchy.size(greedy)))
    position[:2], step[1] = (2, 3.5), 0.01
    up, down, _ = (evaluate(native, position + h * step, gradient) for h in (1, -1, 0))
    assert gradient[1] == pytest.approx((up - down) / 0.02, abs=0.5)


def test_a_choice_too_unlikely_for_single_precision_counts_in_full(greedy):
    posterior = sample(
        Problem("delta", FAMILY, greedy, Sampling(chains=2, warmup=200, draws=50)), True
    )
    p = FAMILY.parameters(posterior.raw(100))
    log_chances = np.log([FAMILY.probability(p, *step) for step in walk(FAMILY, p, greedy)])
    assert log_chances.min() < -45
    found = np.concatenate(posterior.log_likelihood)
    np.testing.assert_allclose(found, log_chances.sum(axis=0), atol=0.01)


@pytest.mark.parametrize(("count", "converged"), [(10, True), (11, False)])
def test_over_one_divergence_in_a_hundred_is_not_converged(count, converged):
    mixed = pd.DataFrame({"name": ["rate"], "ess_bulk": [900.0], "r_hat": [1.0]})
    found = convergence(mixed, (np.arange(1000) < count).reshape(2, -1), Sampling())
    assert found["converged"] is converged
    assert found["verdict"].startswith("Converged" if converged else "NOT CONVERGED")
