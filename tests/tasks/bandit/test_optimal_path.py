import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from manyarms.errors import ManyarmsError
from manyarms.tasks import gittins as optimal


@pytest.fixture(scope="module")
def published_sets(real_data):
    draws = pd.read_csv(real_data / "ferecatu2022" / "exp_draws_study1.csv")
    return np.array([table[["A", "B", "C"]] for _, table in draws.groupby("Set")])


@pytest.mark.parametrize(
    ("discount", "n", "expected"),
    [
        (0.99, [1, 2, 3, 5, 10, 50, 100], [1.5758, 1.0415, 0.8061, 0.5747, 0.3529, 0.0998, 0.0549]),
        (0.95, [1, 2, 10], [0.9956, 0.6343, 0.1899]),
    ],
)
def test_exact_indices(discount, n, expected):
    assert optimal.exact_bonus(100, discount)[np.array(n) - 1] == pytest.approx(expected, abs=1e-4)


def test_patience_raises_the_index_and_knowledge_lowers_it():
    bonus = np.array([optimal.exact_bonus(50, discount) for discount in (0.01, 0.5, 0.9, 0.999)])
    assert (np.diff(bonus, axis=0) > 0).all()
    assert (np.diff(bonus, axis=1) < 0).all()


def test_the_approximation_overstates_an_untried_arm():
    assert optimal.approximate_bonus(1)[0] == pytest.approx(4.08, abs=0.005)


def test_totals_on_the_published_sets(published_sets):
    assert optimal.optimal_total(published_sets) == pytest.approx(
        [6379.7, 6594.7, 6267.3, 6586.3, 6413.8], abs=0.05
    )
    approximate = optimal.optimal_total(published_sets, rule="approximate")
    assert approximate.tolist() == [6278, 6501, 6069, 6500, 6408]


@pytest.mark.parametrize("n", [1, 4, 30])
def test_finite_index_with_two_rounds_left_matches_its_closed_form(n):
    spread = 1 / np.sqrt(n * (n + 1))

    def gain(lead):
        return lead + lead * stats.norm.cdf(lead / spread) + spread * stats.norm.pdf(lead / spread)

    assert optimal.finite_bonus(40)[n - 1, 1] == pytest.approx(
        -optimize.brentq(gain, -1, 0), abs=3e-4
    )


def test_finite_index_vanishes_in_the_last_round_and_ignores_the_games_length():
    short, long = optimal.finite_bonus(20), optimal.finite_bonus(40)
    assert long[:, 0] == pytest.approx(0, abs=1e-9)
    assert (np.diff(long[0]) > 0).all()
    assert short[4, :16] == pytest.approx(long[4, :16])


def test_gittins_over_explores_a_short_game():
    random = np.random.default_rng(1)
    tables = random.normal(random.normal(50, 15, (3000, 1, 3)), 15, (3000, 8, 3))
    gain = optimal.optimal_total(tables, rule="finite") - optimal.optimal_total(tables)
    assert gain.mean() > 3 * stats.sem(gain)


@pytest.mark.parametrize("arms", [2, 8])
@pytest.mark.parametrize("rule", ["exact", "approximate", "finite"])
def test_any_number_of_arms_settles_on_the_best(arms, rule):
    table = np.tile([*np.linspace(10, 45, arms - 1), 80], (60, 1))
    assert (optimal.optimal_arms(table, rule=rule)[-20:] == arms - 1).all()


def test_the_path_takes_the_highest_index(published_sets):
    arms = optimal.optimal_arms(published_sets[0])
    mean, bonus = optimal.index_history(
        arms, published_sets[0], prior_mean=50, sd=15, discount=0.99
    )
    assert (np.argmax(mean + bonus, axis=1) == arms).all()


@pytest.mark.parametrize(
    ("settings", "message"), [({"discount": 1}, "between 0 and 1"), ({"rule": "exakt"}, "'exact'")]
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ManyarmsError, match=message):
        optimal.optimal_total(np.ones((5, 2)), **settings)
