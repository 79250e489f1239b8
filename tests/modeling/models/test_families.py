import numpy as np
import pytest

from manyarms.errors import ManyarmsError
from manyarms.modeling.models.catalogue import family_of
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.models.stepping import forecast, play, walk
from manyarms.modeling.planning.truth import from_prior
from tests.modeling.toy_games import any_family, toy_games

MODELS = [
    *("eei-ewa", "ewa", "eei", "ee-ewa", "stationary-eei-ewa", "discounted-eei-ewa-0.5"),
    *("delta+asymmetric+decay+perseveration+lapse", "kalman+bonus+scaled-noise"),
    *("restless+perseveration+lapse", "ewa+perseveration"),
]
TWO_ARMED = ["hybrid", "ucb+lapse", "thompson+perseveration", "delta+ddm", "hybrid+ddm"]
HORIZON = ["horizon-logistic+lapse", "horizon-kalman", "horizon-kalman+ddm"]


def some_parameters(family, rows, seed=0):
    rng = np.random.default_rng(seed)
    raw = {name: np.full(rows, rng.normal(0, 0.5)) for name in family.effects + family.shared}
    return {name: values + family.plausible.get(name, 0) for name, values in raw.items()}


@pytest.mark.parametrize(
    ("model", "arms"), [(m, 8) for m in MODELS] + [(m, 2) for m in MODELS + TWO_ARMED + HORIZON]
)
def test_the_options_chances_add_to_one(model, arms):
    family = any_family(model, arms)
    games = toy_games(family)
    p = family.parameters(some_parameters(family, len(games.lengths)))
    for beliefs, seen in walk(family, p, games):
        np.testing.assert_allclose(forecast(family, p, beliefs, seen).sum(axis=-1), 1)


@pytest.mark.parametrize("model", MODELS + TWO_ARMED[:3])
def test_simulated_games_occur_as_often_as_their_likelihood_says(model):
    family, count = any_family(model, 2), 40_000
    unplayed = toy_games(family, lengths=[4] * count, person=range(count))
    unplayed.seen.update(safe1=np.ones((count, 4)), safe2=np.zeros((count, 4)))
    payouts = np.broadcast_to([[60.0, 40], [45, 55], [52, 48], [50, 50]], (count, 4, 2))
    raw = some_parameters(family, count)
    games, _ = play(family, raw, unplayed, payouts, np.random.default_rng(0))
    p = family.parameters(raw)
    likelihood = np.prod([family.probability(p, *step) for step in walk(family, p, games)], axis=0)
    _, first, counts = np.unique(
        games.seen["choice"], axis=0, return_index=True, return_counts=True
    )
    np.testing.assert_allclose(counts / count, likelihood[first], atol=0.008)


def test_the_horizon_filter_follows_the_published_learning_rates():
    family, first, final = any_family("horizon-kalman"), 0.7, 0.3
    rates = {"first_rate_logit": np.log(7 / 3), "final_rate_logit": np.log(3 / 7)}
    p = family.parameters(dict.fromkeys(family.effects, 0.0) | rates)
    drift = final**2 / (1 - final)
    means, rate, seen = np.full(2, 50.0), np.full(2, first / (1 - first) - drift), {}
    for n, (side, reward) in enumerate([(1, 70), (1, 62), (0, 41), (1, 55)], start=1):
        rate += drift
        rate[side] = 1 / (1 / rate[side] + 1)
        means[side] += rate[side] * (reward - means[side])
        seen |= {f"side{n}": side, f"reward{n}": reward}
    seen |= {"choice": 1, "horizon": 0, "information": -1}
    expected = 1 / (1 + np.exp(-(means[1] - means[0]) / 8))
    assert family.probability(p, {}, seen) == pytest.approx(expected)


def test_the_horizon_priors_are_weak():
    """The documented prior ranges reach well past every published mean."""
    family, rng = any_family("horizon-kalman"), np.random.default_rng(0)
    games = toy_games(family, person=range(5), traits=0)
    draws = [from_prior(family, games, rng).typical(family) for _ in range(2000)]
    natural = family.natural({name: np.array([d[name] for d in draws]) for name in family.effects})
    ranges = {name: np.quantile(values, [0.025, 0.975]) for name, values in natural.items()}
    np.testing.assert_allclose(ranges["bonus_h1"], [-20, 20], rtol=0.1)
    np.testing.assert_allclose(ranges["bonus_h6"], [-28, 28], rtol=0.1)
    np.testing.assert_allclose(ranges["noise_h1"], [1.1, 57], rtol=0.2)
    np.testing.assert_allclose(ranges["first_rate"], [0.12, 0.88], rtol=0.15)


@pytest.mark.parametrize("look_up", [family_of, any_family])
@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("eei-eva", "Did you mean 'eei-ewa'"),
        ("delta+laps", "'lapse'"),
        ("ee-ewa+lapse", "no exten"),
        ("hybrid", "for 2 arms"),
        ("delta+ddm", "for 2 arms"),
        ("delta+lapse+ddm", "guesses"),
    ],
)
def test_a_wrong_model_name_is_explained(look_up, model, message):
    with pytest.raises(ManyarmsError, match=message):
        look_up(model)


@pytest.mark.parametrize(
    "given", [{"trait_sd": 0}, {"trait_sd": (1, 2)}, {"rho_logit": 1}, {"rho": (0, 1)}]
)
def test_an_unusable_prior_is_refused(given):
    with pytest.raises(ManyarmsError, match=next(iter(given))):
        Priors.from_settings(given).arrays(family_of("ewa"), ["intercept"])
