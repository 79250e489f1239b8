from itertools import product

import numpy as np
import pytest
from scipy.special import expit, softmax

from manyarms.modeling.engines import density
from manyarms.modeling.engines.centring import (
    Centring,
    LikelihoodApproximation,
    approximate_likelihood,
)
from manyarms.modeling.engines.driver import evaluate
from manyarms.modeling.fitting.states import state_chances
from manyarms.modeling.models.catalogue import family_of
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.models.stepping import walk
from tests.modeling.toy_games import toy_games

FAMILY = family_of("eei-ewa")


def set_up(games, centring=None, dtype="float64"):
    hierarchy = Hierarchy.of(FAMILY, games)
    priors = Priors().arrays(FAMILY, games.traits)
    position = np.random.default_rng(2).normal(0, 0.5, hierarchy.size(games))
    position[0] -= 2.5
    return hierarchy, density.build(hierarchy, games, priors, centring, dtype), position


def raw_at(hierarchy, native, position, games):
    people, population = density.read(native, position[None]), hierarchy.decode(position)
    effects = people.cell_effects[0, games.cell].astype(float)
    return FAMILY.named(effects, population.shared), people.log_likelihood[0]


def path_chances(effects, shared, choices, rewards):
    """The chance of the choices along every path of states, straight from the paper's equations."""
    sensitivity = expit([shared[0], shared[0] + np.exp(effects[6])])
    rho, phi = expit(effects[7:])
    attraction, experience = np.full(3, 50.0), np.ones(3)
    emissions, moves = [], []
    for t, (arm, reward) in enumerate(zip(choices, rewards, strict=True)):
        repeat = t > 0 and arm == choices[t - 1]
        emissions.append([*(softmax(s * attraction)[arm] for s in sensitivity), repeat])
        logits = effects[:6] + shared[1:] * (reward <= np.mean([50, *rewards[:t]]))
        moves.append(softmax(np.c_[logits.reshape(3, 2), np.zeros(3)], axis=1))
        attraction[arm] = (phi * experience[arm] * attraction[arm] + reward) / (
            rho * experience[arm] + 1
        )
        experience[arm] = rho * experience[arm] + 1
    paths = np.array([(0, *rest) for rest in product(range(3), repeat=len(choices) - 1)])
    chances = np.prod([np.take(emissions[t], s) for t, s in enumerate(paths.T)], 0)
    for t in range(len(choices) - 1):
        chances = chances * moves[t][paths[:, t], paths[:, t + 1]]
    return paths, chances


def test_likelihood_and_smoothed_states_match_a_sum_over_every_path():
    games = toy_games(FAMILY, lengths=(7, 4, 1), person=(0, 1, 2))
    games.seen["reward"][0, :2] = 50  # a tie with the mean disappoints
    hierarchy, native, position = set_up(games)
    raw, log_likelihood = raw_at(hierarchy, native, position, games)
    one_draw = {name: np.atleast_2d(values) for name, values in raw.items()}
    smoothed = state_chances(FAMILY, FAMILY.hidden_states, one_draw, games)["smoothed"]
    for row, length in enumerate(games.lengths):
        paths, chances = path_chances(
            np.array([raw[name][row] for name in FAMILY.effects]),
            np.array([raw[name] for name in FAMILY.shared]),
            games.seen["choice"][row, :length].astype(int),
            games.seen["reward"][row, :length],
        )
        assert log_likelihood[row] == pytest.approx(np.log(chances.sum()), abs=1e-5)
        by_state = np.tensordot(chances, paths[..., None] == np.arange(3), 1) / chances.sum()
        np.testing.assert_allclose(smoothed[row, :length], by_state, atol=1e-9)


def test_single_precision_lanes_match_numpy_on_long_unequal_games_in_several_blocks():
    lengths = np.random.default_rng(0).integers(1, 1001, 40)
    games = toy_games(FAMILY, lengths=lengths, person=np.arange(40) * 5 // 12)
    games.sessions[games.sessions == 3] = 1  # two games of one cell, with another between them
    games.within[:] = games.sessions[:, None]
    hierarchy, native, position = set_up(games, dtype="float32")
    raw, log_likelihood = raw_at(hierarchy, native, position, games)
    p = FAMILY.parameters(raw)
    chances = np.stack([FAMILY.probability(p, *step) for step in walk(FAMILY, p, games)], axis=1)
    expected = games.by_person((np.log(chances) * games.played).sum(axis=1))
    np.testing.assert_allclose(log_likelihood, expected, rtol=2e-5)


def test_centring_changes_the_coordinates_and_not_the_posterior():
    games, rng = toy_games(FAMILY), np.random.default_rng(3)
    roots = [rng.normal(size=(count, 9, 9)) for count in (4, 5)]
    centring = Centring(*(LikelihoodApproximation(r[:, 0], r @ r.mT) for r in roots))
    hierarchy, centred, position = set_up(games, centring)
    plain = set_up(games)[1]
    population, gradient = hierarchy.decode(position), np.empty_like(position)

    values = density.read(centred, position[None])
    effects = values.effects[0]
    deviations = (
        effects - games.between @ population.gamma[:2],
        values.cell_effects[0] - games.row_effects(effects, population.gamma),
    )
    scales = (population.tau[:, None] * population.cholesky, np.diag(population.tau_within))
    standardised = [np.linalg.solve(s, d.T).T for s, d in zip(scales, deviations, strict=True)]
    log_jacobian = sum(
        -np.linalg.slogdet(np.eye(9) + root.T @ own.curvature @ root)[1].sum() / 2
        for root, own in zip(scales, centring, strict=True)
    )
    expected = evaluate(plain, hierarchy.encode(population, *standardised), gradient) + log_jacobian
    assert evaluate(centred, position, gradient) == pytest.approx(expected, abs=1e-4)

    direction = rng.normal(size=len(position))
    derivative = gradient @ direction
    up, down = (evaluate(centred, position + h * direction, gradient) for h in (1e-5, -1e-5))
    assert derivative == pytest.approx((up - down) / 2e-5, rel=1e-5)


def test_the_approximation_recovers_a_normal_likelihood():
    rng = np.random.default_rng(0)
    curvature, gradient = np.array([[4.0, 1.0], [1.0, 2.0]]), np.array([1.0, -3.0])
    effects = rng.normal(1, [1, 0.2], (200, 3, 2))
    approximation = approximate_likelihood(
        effects, rng.normal(size=(200, 1)), gradient - effects @ curvature
    )
    np.testing.assert_allclose(approximation.curvature, [curvature] * 3, atol=1e-3)
    np.testing.assert_allclose(approximation.gradient_at_zero, [gradient] * 3, atol=1e-3)


@pytest.mark.parametrize("person", [(0, 0, 1, 2, 3), (0, 1, 2, 3, 4)])
def test_draws_can_be_carried_to_another_centring(person):
    games, rng = toy_games(FAMILY, person=person), np.random.default_rng(3)
    roots = [rng.normal(size=(count, 9, 9)) for count in (max(person) + 1, 5)]
    centring = Centring(*(LikelihoodApproximation(r[:, 0], r @ r.mT) for r in roots))
    hierarchy, plain, position = set_up(games)
    draws = np.stack([position, position / 2])
    before, top = density.read(plain, draws), draws[:, : hierarchy.population_size]
    carried = centring.positions(hierarchy, games, top, before.effects, before.cell_effects)
    after = density.read(set_up(games, centring)[1], carried)
    np.testing.assert_allclose(after.effects, before.effects, atol=1e-5)
    np.testing.assert_allclose(after.cell_effects, before.cell_effects, atol=1e-5)
