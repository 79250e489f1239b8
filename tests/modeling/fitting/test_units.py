"""A change in the units of rewards or of traits changes nothing but the units of the estimates."""

from dataclasses import replace

import numpy as np
import pytest

import manyarms
from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.fitting.preparing import prepare
from manyarms.modeling.models.games import Scale
from manyarms.modeling.planning.truth import Truth
from tests.modeling.toy_games import any_family, toy_games

QUICK = {"warmup": 200, "draws": 200, "chains": 2}


def in_other_units(data, task, factor, shift):
    arms, rounds = data.arms[task], data.rounds[task]
    moved = Arms(arms.count, arms.prior_mean * factor + shift, arms.sd * factor)
    rounds = rounds.assign(reward=rounds["reward"] * factor + shift)
    return replace(data, rounds={task: rounds}, arms={task: moved})


def test_a_fit_is_the_same_in_any_units_and_is_reported_in_the_studys(small_bandit):
    data = manyarms.load(small_bandit)
    usual, other = (
        manyarms.fit(each, "delta", **QUICK)
        for each in (data, in_other_units(data, "bandit", 0.3, 35))
    )
    for table in ("parameters", "individuals"):
        expected = usual.tables[table]
        factor = np.where(expected["name"] == "sensitivity", 1 / 0.3, 1)
        np.testing.assert_allclose(other.tables[table]["mean"], expected["mean"] * factor)
    assert other.summary["reward_scale"]["unit"] == pytest.approx(0.3)


def test_the_horizon_models_see_the_same_in_any_units(wilson):
    data = manyarms.load(wilson)
    usual, other = (
        prepare(each, "horizon").games for each in (data, in_other_units(data, "horizon", 0.1, 2))
    )
    assert (usual.scale.unit, other.scale.unit) == (1, pytest.approx(0.1))
    for name in usual.seen.keys() - usual.further:  # the rest are in the study's own units
        np.testing.assert_allclose(other.seen[name], usual.seen[name], atol=1e-7, err_msg=name)


@pytest.mark.parametrize(
    ("model", "stated", "effects"),
    [
        ("delta", {"sensitivity": 0.5, "rate": 0.5}, {"log_sensitivity": 0, "rate_logit": 0}),
        ("kalman+bonus", {"noise": 2, "bonus": 3}, {"log_noise": 0, "uncertainty_bonus": 1.5}),
        ("ewa", {"lambda_exploit": 2.5}, {"lambda_logit": 0}),
        (
            "horizon-logistic",
            {"bonus_h6": 3, "bonus_h1": 1, "noise_h1": 1.6, "bias": -2},
            {"directed[6]": 1, "information_bonus": 0.5, "log_noise": 0, "side_bias": -1},
        ),
    ],
)
def test_true_natural_values_are_in_the_studys_units(model, stated, effects):
    family = any_family(model)
    games = replace(toy_games(family), scale=Scale(unit=0.2))
    true = Truth(family, stated).population(games, None).reported(family, games)
    assert {name: true[name] for name in stated | effects} == pytest.approx(
        stated | effects, abs=1e-9
    )


def test_an_impossible_natural_value_is_explained():
    family = any_family("delta")
    with pytest.raises(manyarms.ManyarmsError, match="rate is 1.5. Give a number between 0 and 1"):
        Truth(family, {"rate": 1.5}).population(toy_games(family), None)


def test_a_trait_in_tiny_units_keeps_its_effect(simulated):
    values = {"log_sensitivity~SSR": 0.8}
    data = manyarms.load(simulated("study1", "delta", 16, values=values))
    data.participants["share"] = data.participants["SSR"] / 100
    usual, tiny = (
        manyarms.fit(data, "delta", traits=[name], **QUICK)
        .parameters.set_index("name")
        .loc[f"log_sensitivity~{name}"]
        for name in ("SSR", "share")
    )
    assert 0 < tiny["low"] < 80 < tiny["high"]
    assert tiny["mean_per_sd"] == pytest.approx(tiny["mean"] * data.participants["share"].std())
    assert tiny["mean_per_sd"] == pytest.approx(usual["mean_per_sd"], abs=0.06)
