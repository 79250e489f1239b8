"""The Stan programs and the native density are the same function."""

from functools import partial

import numpy as np
import pytest
from scipy.special import expit

from manyarms.modeling.engines import density, stan
from manyarms.modeling.engines.driver import evaluate
from manyarms.modeling.engines.programs import model_data, program_text
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.engines.warmup import Sampler
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import Priors
from tests.modeling.toy_games import any_family, toy_games

pytest.importorskip("httpstan", reason="PyStan has no build for this system")

MODELS = [
    ("eei-ewa", 3),
    ("eei-ewa", 5),
    ("ewa", 2),
    ("eei", 3),
    ("stationary-eei-ewa", 3),
    ("ee-ewa", 3),
    ("discounted-eei-ewa-0.7", 3),
    # Each further program takes a minute to build, so `test_generated.py` has the rest in one.
    pytest.param("delta+ddm", 2, marks=pytest.mark.slow),
]


@pytest.mark.parametrize("person", [(0, 0, 1, 2, 3), range(5)], ids=["repeated", "once"])
@pytest.mark.parametrize(("model", "arms"), MODELS)
def test_engines_agree_on_log_density_and_gradient(model, arms, person):
    family = any_family(model, arms, levels=(1, 6, 11))
    games = toy_games(family, person=person)
    hierarchy = Hierarchy.of(family, games)
    first = family.effects[0]
    normal = {first: (0.3, 0.5), f"tau:{first}": (1.0, 0.4), f"tau_within:{first}": (0.2, 0.7)}
    chosen = Priors(0.8, 1.2, 0.6, tau_rate=1.5, lkj=3.0, normal=normal)
    priors = chosen.arrays(family, games.traits)
    twin = stan.build(program_text(family), model_data(family, games, priors))
    tau = np.r_[
        hierarchy.n_coefficients : hierarchy.n_coefficients + hierarchy.n_effects,
        hierarchy.population_size - hierarchy.n_deviations : hierarchy.population_size,
    ]
    points = np.random.default_rng(1).normal(0, 0.4, (4, hierarchy.size(games)))
    points = np.vstack([points, points / 2])
    for name, value in family.plausible.items():
        points[:, (family.shared + family.effects).index(name)] += value

    expected, expected_gradients = [], []
    for point in points:
        # Stan samples log τ, and the native engine the inverse of softplus.
        scale, squash = np.logaddexp(0, point[tau]), expit(point[tau])
        theirs = point.copy()
        theirs[tau] = np.log(scale)
        gradient = np.array(twin.grad_log_prob(theirs.tolist()))
        gradient[tau] = (gradient[tau] - 1) * squash / scale + 1 - squash
        expected.append(twin.log_prob(theirs.tolist()) + np.log(squash / scale).sum())
        expected_gradients.append(gradient)

    # The engine leaves single precision wherever a choice is too unlikely for it.
    sampler = partial(Sampler, hierarchy, games, priors, Sampling())
    in_single = np.array([not sampler().raise_precision([point[None]]) for point in points])
    assert in_single.sum() >= 4
    for dtype, tolerance, kept in (("float64", 1e-7, slice(None)), ("float32", 5e-4, in_single)):
        points, expected, expected_gradients = (
            np.array(each)[kept] for each in (points, expected, expected_gradients)
        )
        native = density.build(hierarchy, games, priors, game_dtype=dtype)
        gradients = np.empty_like(points)
        values = [evaluate(native, *pair) for pair in zip(points, gradients, strict=True)]
        # Each engine drops its own constants.
        np.testing.assert_allclose(np.diff(values), np.diff(expected), rtol=0, atol=tolerance)
        np.testing.assert_allclose(gradients, expected_gradients, rtol=0, atol=tolerance)
