"""Drawn games follow the distributions that their settings state."""

import numpy as np
import pytest
from scipy import stats

from manyarms import ManyarmsError
from manyarms.tasks.bandit.design import BanditStep
from manyarms.tasks.bandit.own_table import read_games
from manyarms.tasks.bandit.rewards import Rewards
from manyarms.tasks.settings import validated


def drawn(games, rounds, **settings):
    """The rewards and the means, as game × round × arm, and the games."""
    rng = np.random.default_rng(0)
    schedule = [Rewards(**settings).draw(rounds, rng) for _ in range(games)]
    return *(
        np.array([getattr(g, part) for g in schedule]) for part in ("rewards", "means")
    ), schedule


def is_normal(values, mean, sd):
    return stats.kstest(np.ravel(values), "norm", (mean, sd)).pvalue > 0.001


def test_each_arm_has_its_own_mean_and_sd():
    rewards, means, _ = drawn(1, 5000, means=[-400, 30, 600], sd=[100, 0, 300])
    assert (means == [-400, 30, 600]).all() and (rewards[..., 1] == 30).all()
    assert is_normal(rewards[..., 0], -400, 100) and is_normal(rewards[..., 2], 600, 300)


def test_rewards_stay_within_their_range():
    rewards = drawn(1, 2000, means=[-5, 5], sd=10, lowest=-10, highest=10)[0]
    assert (rewards.min(), rewards.max()) == (-10, 10)


def test_arms_win_at_their_chances():
    rewards, means, _ = drawn(1, 20_000, chances=[0.8, 0.1], win=[10, 100], lose=-5)
    assert set(rewards[..., 0].flat) == {10, -5} and set(rewards[..., 1].flat) == {100, -5}
    assert (rewards > 0).mean(axis=1)[0] == pytest.approx([0.8, 0.1], abs=0.01)
    assert (means == [7, 5.5]).all()


def test_each_game_draws_its_means_and_which_arms_are_safe():
    rewards, means, games = drawn(2000, 4, means=[0, 0], game_sd=100, sd=40, safe_chance=0.25)
    assert (means == means[:, :1]).all() and is_normal(means[:, 0], 0, 100)
    assert abs(np.corrcoef(means[:, 0].T)[0, 1]) < 0.06
    safe, noise = np.array([game.sds for game in games]) == 0, (rewards - means).swapaxes(1, 2)
    assert safe.mean() == pytest.approx(0.25, abs=0.025)
    assert not noise[safe].any() and is_normal(noise[~safe] / 40, 0, 1)


def test_means_drift_by_a_decaying_random_walk():
    rewards, means, _ = drawn(30, 200, means=[20, 40, 60, 80], sd=4, drift=2.8, decay=0.9836)
    assert (means[:, 0] == [20, 40, 60, 80]).all()
    before, after = means[:, :-1] - 50, means[:, 1:] - 50
    assert is_normal(after - 0.9836 * before, 0, 2.8)
    assert (before * after).sum() / (before**2).sum() == pytest.approx(0.9836, abs=0.004)
    assert (rewards - means).std() == pytest.approx(4, rel=0.02)


def test_drifting_chances_are_reflected_at_their_bounds():
    means = drawn(20, 500, chances=[0.3, 0.7], drift=0.1, bounds=[0.25, 0.75])[1]
    assert stats.kstest(means[:, 50::25].ravel(), "uniform", (0.25, 0.5)).pvalue > 0.001


def test_a_reversal_trades_the_best_arm_for_the_worst():
    means = drawn(1, 6, means=[50, 70, 30], sd=1, reverse_after=[2, 5])[1][0]
    assert means.tolist() == [[50, 70, 30]] * 2 + [[50, 30, 70]] * 3 + [[50, 70, 30]]


def test_random_reversals_are_uniform_over_their_range():
    means = drawn(1, 60_000, chances=[0.8, 0.2], reverse_every=[20, 40])[1][0, :, 0]
    lengths = np.diff(np.flatnonzero(np.diff(means)), prepend=-1)
    assert set(lengths) == set(range(20, 41))
    assert stats.chisquare(np.bincount(lengths)[20:]).pvalue > 0.001


GAUSSIAN = {"means": [60, 40], "sd": 5}


@pytest.mark.parametrize(
    ("step", "named"),
    [
        ({"rewards": {}}, "one of means, chances and table"),
        ({"rewards": {"means": [60, 40]}}, "needs an sd"),
        ({"rewards": {"means": [60], "sd": 1}}, "means needs a value for each"),
        ({"rewards": GAUSSIAN | {"sd": [1, 2, 3]}}, "sd needs one value"),
        ({"rewards": GAUSSIAN | {"sd": [1, -2]}}, "sd: -2 is not allowed"),
        ({"rewards": GAUSSIAN | {"win": 3}}, "win does not go with means"),
        ({"rewards": GAUSSIAN | {"highest": 50}}, "means must lie within"),
        ({"rewards": GAUSSIAN | {"centre": 50}}, "centre has no effect"),
        ({"rewards": GAUSSIAN | {"reverse_after": [100]}}, "reverse_after must be below"),
        ({"rewards": GAUSSIAN | {"reverse_every": [40, 20]}}, "reverse_every as"),
        ({"rewards": {"chances": [80, 20]}}, "chances > no. 1: 80 is not allowed"),
        ({"rewards": {"chances": [0.5, 0.5], "reverse_after": [9]}}, "would change nothing"),
        ({"rewards": {"chances": [0.8, 0.2], "lose": 5}}, "minus sign"),
        ({"rewards": {"chances": [0.8, 0.2], "drift": 2.8}}, "drift and game_sd are chances"),
        ({"games": 3}, r"Add \[steps.rewards\]"),
        ({"games": 1000, "rewards": GAUSSIAN}, "games × rounds"),
        ({"games": 3, "break_every": 10, "rewards": GAUSSIAN}, "break_every counts games"),
        ({"screen": {"risk_labels": True}, "rewards": GAUSSIAN}, "risk_labels needs safe arms"),
        ({"fixation_seconds": 0.5}, "Set feedback_seconds"),
        ({"interval_seconds": [2, 1], "feedback_seconds": 1}, "interval_seconds as"),
        ({"rating": {"text": "Sure?", "rounds": [101]}}, "rating must fall within"),
    ],
)
def test_an_impossible_step_is_refused_by_its_setting(step, named):
    with pytest.raises(ManyarmsError, match=named):
        validated(BanditStep, step, "protocol.toml")


def test_a_table_as_excel_saves_it(tmp_path):
    path = tmp_path / "rewards.csv"
    path.write_text(
        "Game;Round;Arm 1;Arm 2;Mean 1;Mean 2\n2;1;5;6;4,5;7\n1;2;3;-4;2;1\n1;1;1;2;2;1\n"
    )
    games, has_means = read_games(path)
    assert [game.rewards.tolist() for game in games] == [[[1, 2], [3, -4]], [[5, 6]]]
    assert has_means and games[1].means.tolist() == [[4.5, 7]]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("round,arm1,arm2\n1,5,\n", "line 2: give a number in every cell"),
        ("round,arm1,arm2\n1,5,6\n3,5,6\n", "line 3: give each game's rounds once"),
        ("round,arm1,arm2\n1,0.5,6\n", "whole rewards"),
        ("round,arm1,arm2,arm4\n1,5,6,7\n", "'arm4' is not"),
        ("round,arm1,arm2,mean1\n1,5,6,7\n", "a mean for each"),
    ],
)
def test_a_faulty_table_is_refused_by_its_line(tmp_path, text, named):
    (tmp_path / "rewards.csv").write_text(text)
    with pytest.raises(ManyarmsError, match=named):
        read_games(tmp_path / "rewards.csv")
