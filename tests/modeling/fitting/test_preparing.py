from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms, Dataset
from manyarms.modeling.fitting.preparing import prepare


@pytest.fixture
def data():
    rows = [
        *(("A", "first", 1, n, arm, 10.0 * n) for n, arm in enumerate([1, np.nan, 3], start=1)),
        ("A", "second", 2, 1, 2, 70.0),
        ("B", "first", 1, 1, 2, 55.0),
        ("C", "first", 1, 1, 1, 65.0),
    ]
    columns = ["participant", "condition", "game", "round", "arm", "reward"]
    people = pd.DataFrame(
        {"score": [5, 1, np.nan, 3], "hand": ["left", "right", "left", "left"], "none": np.nan},
        index=["B", "A", "C", "D"],
    )
    rounds = {"bandit": pd.DataFrame(rows, columns=columns).assign(session=1)}
    return Dataset(people, rounds, traits=("score", "none"), arms={"bandit": Arms()})


def test_traits_follow_codes_and_whoever_lacks_one_is_named(data):
    games, _, left_out = prepare(data, "bandit")
    assert games.people == ["A", "B"]
    assert left_out == {"C": "lacks score", "D": "no choices"}
    assert games.traits == ["intercept", "score", "condition=second"]
    np.testing.assert_allclose(games.design, [[1, -2, -1 / 3], [1, -2, 2 / 3], [1, 2, -1 / 3]])


def test_a_missed_round_is_skipped_and_the_rest_keep_their_numbers(data):
    games = prepare(data, "bandit").games
    assert games.lengths.tolist() == [2, 1, 1]
    assert games.rounds[0].tolist() == [1, 3]
    assert games.seen["choice"][0].tolist() == [0, 2]


def test_a_group_keeps_the_whole_studys_centres(data):
    games = prepare(data, "bandit", group="second").games
    assert (games.people, games.traits) == (["A"], ["intercept", "score"])
    assert games.between.tolist() == [[1, -2]]


def test_a_categorical_column_becomes_indicators(data):
    games = prepare(data, "bandit", ["hand"]).games
    assert games.traits == ["intercept", "hand=right"]
    np.testing.assert_allclose(games.between[:, 1], [2 / 3, -1 / 3, -1 / 3])


def test_rewards_on_another_scale_are_moved_to_the_models(data):
    games = prepare(replace(data, arms={"bandit": Arms(prior_mean=10, sd=30)}), "bandit").games
    assert games.seen["reward"][0].tolist() == [50, 60]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("bandit", ["scor"]), "Did you mean 'score'"),
        (("bandit", ["none"]), "Nobody"),
        (("bandit", None, "third"), "Unknown group"),
        (("horizon",), "no horizon choices"),
    ],
)
def test_impossible_requests_are_explained(data, arguments, message):
    with pytest.raises(ManyarmsError, match=message):
        prepare(data, *arguments)
