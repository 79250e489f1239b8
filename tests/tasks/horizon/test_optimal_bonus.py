import pytest

from tasks.horizon.optimal import optimal_bonus


@pytest.mark.parametrize(("horizon", "bonus"), [(1, 0), (2, 1.26), (6, 3.05), (11, 3.93)])
def test_optimal_bonus(horizon, bonus):
    assert optimal_bonus(horizon) == pytest.approx(bonus, abs=0.005)


def test_the_bonus_scales_with_the_rewards_spread():
    assert optimal_bonus(6, sd=16) == pytest.approx(6.1, abs=0.01)
