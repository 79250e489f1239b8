from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms, Dataset
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.preparing import prepare
from manyarms.modeling.fitting.problem import make_problem
from manyarms.modeling.models.catalogue import family_of
from manyarms.modeling.models.priors import Priors
from tests.modeling.diagnostics.made import bandit_of, game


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


def with_rounds(data, **columns):
    return replace(data, rounds={"bandit": data.bandit.assign(**columns)})


def test_rewards_around_50_with_another_spread_are_scaled_too(data):
    problem = make_problem(replace(data, arms={"bandit": Arms(sd=30)}), "delta", Sampling())
    games = problem.games
    assert games.seen["reward"][0].tolist() == [30, 40] and games.scale.unit == 2
    assert "first expectation of 50 and an SD of 30, from the protocol" in problem.notes[-1]


def test_games_of_one_condition_and_session_share_a_cell(data):
    once = prepare(with_rounds(data, condition=""), "bandit").games
    assert once.cell.tolist() == [0, 0, 1] and not once.repeated
    twice = prepare(data, "bandit", []).games
    assert twice.cell.tolist() == [0, 1, 2, 3] and twice.repeated and not twice.retested


def test_conditions_that_number_their_games_alike_stay_apart(data):
    assert prepare(with_rounds(data, game=1), "bandit").games.lengths.tolist() == [2, 1, 1]


def test_the_session_is_a_default_term_unless_it_is_the_condition(data):
    sessions = [1, 1, 1, 2, 1, 1]
    games = prepare(with_rounds(data, condition="", session=sessions), "bandit").games
    assert games.traits == ["intercept", "score", "session=2"] and games.retested
    games = prepare(with_rounds(data, session=sessions), "bandit").games
    assert games.traits == ["intercept", "score", "condition=second"]
    assert games.dropped_traits["session"] == "it cannot be told from the condition"


@pytest.mark.parametrize(
    "traits",
    [["score*condition"], ["score", "condition", "score:condition"], ["score : condition"]],
)
def test_an_interaction_is_the_product_of_centred_traits(data, traits):
    games = prepare(data, "bandit", traits).games
    assert games.traits == ["intercept", "score", "condition=second", "score:condition=second"]
    np.testing.assert_allclose(games.design[:, 3], [2 / 3, -4 / 3, -2 / 3])
    np.testing.assert_allclose(
        games.design_at({"score": 1, "condition=second": 1}), games.design[1]
    )
    assert games.trait_sds == pytest.approx({"score": 8**0.5, "score:condition=second": 8**0.5})


def test_dropped_traits_are_named(data):
    data.participants["site"] = "Paris"
    assert prepare(data, "bandit").games.notes == [
        "The trait none is left out: nobody has a value for it."
    ]
    assert prepare(data, "bandit", ["site*score"]).games.dropped_traits == {
        "site": "it is the same for everyone",
        "site:score": "site is the same for everyone",
    }


def test_traits_from_example_items_are_named(simulated):
    games = prepare(manyarms.load(simulated("study1", "random", 3)), "bandit").games
    assert games.example_traits == ("SSR", "SSE", "maximiz")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [1.2 / 8**0.5, 1]),
        ({"trait_sd_per_sd": 2}, [2 / 8**0.5, 1]),
        ({"trait_sd": 0.5}, [0.5, 0.5]),
        ({"rate_logit~score": (0, 3)}, [3, 1]),
    ],
)
def test_a_traits_prior_is_per_sd_unless_it_is_given_per_unit(data, given, expected):
    games = prepare(data, "bandit").games
    priors = Priors.from_settings(given).arrays(family_of("delta"), games.traits, games.trait_sds)
    np.testing.assert_allclose(priors.gamma_sd[1:, 0], expected)


@pytest.mark.parametrize(
    ("visits", "terms"),
    [
        (lambda n: [("ab"[n % 2], 1), ("ba"[n % 2], 1)], ["condition=b", "position=2"]),
        (lambda n: [("a", 1), ("b", 1)], ["condition=b"]),
        (lambda n: [("ab"[n % 2], 1), ("ba"[n % 2], 2)], ["condition=b", "session=2"]),
        (
            lambda n: [("ab"[n % 2], 1), ("ab"[n % 2], 2)],
            ["condition=b", "session=2", "condition=b:session=2"],
        ),
    ],
    ids=["two orders", "one order", "crossover", "mixed"],
)
def test_the_default_terms_follow_the_design(visits, terms):
    games = [
        game([1, 2], participant=f"P{n}", condition=label, session=session, number=number)
        for n in range(4)
        for number, (label, session) in enumerate(visits(n), 1)
    ]
    assert prepare(bandit_of(*games), "bandit").games.traits[1:] == terms
    within = [term for term in terms if ":" not in term] if len(terms) < 3 else terms[:1]
    assert prepare(bandit_of(*games), "bandit", ["condition"]).games.traits[1:] == within


@pytest.mark.parametrize(("people", "said"), [(1, True), (4, True), (5, False)])
def test_a_few_people_are_not_taken_to_show_a_population(small_bandit, people, said):
    data = manyarms.load(small_bandit)
    notes = make_problem(data.only(data.participants.index[:people]), "delta", Sampling()).notes
    assert ("owe much to their priors" in " ".join(notes)) == said
