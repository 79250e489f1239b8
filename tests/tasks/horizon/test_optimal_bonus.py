import pytest

from manyarms.tasks.horizon.optimal import indifference, optimal_bonus


@pytest.mark.parametrize(("horizon", "bonus"), [(1, 0), (2, 1.26), (6, 3.05), (11, 3.93)])
def test_optimal_bonus(horizon, bonus):
    assert optimal_bonus(horizon) == pytest.approx(bonus, abs=0.005)


def test_the_bonus_scales_with_the_rewards_spread():
    assert optimal_bonus(6, sd=16) == pytest.approx(6.1, abs=0.01)


def test_the_better_known_option_gets_the_opposite_bonus():
    assert indifference(4, 2, 3) == pytest.approx(-indifference(2, 4, 3))
    assert indifference(3, 3, 4) == pytest.approx(0, abs=1e-9)
