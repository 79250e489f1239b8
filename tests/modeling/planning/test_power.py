import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.planning import batches
from manyarms.modeling.planning.design import Design
from tests.modeling.planning.test_recover import two_conditions

NULLS = [
    ("study1", "exploit_gap~maximiz", 30),
    ("study2", "rho_logit~condition=second", 30),
    ("study3", "rho_logit~condition=200", None),  # games of 20 to 200 rounds
    ("horizon-short", "directed[6]", 80),
    ("horizon-short", "random[6]", 80),
]


@pytest.fixture
def new(tmp_path):
    return lambda preset: manyarms.new(tmp_path / preset, preset, participants=24, seed=1).folder


@pytest.mark.parametrize(("preset", "effect", "length"), NULLS)
def test_with_no_effect_power_is_the_significance_level(new, preset, effect, length):
    found = manyarms.power(
        new(preset), {effect: 0}, participants=[24], lengths=[length] if length else [], studies=600
    )
    assert found.table["power"].item() == pytest.approx(0.05, abs=0.03)


def test_power_and_cost_grow_with_the_study(new, command):
    options = ("--effect", "log_sensitivity~SSR=0.25", "--model", "delta", "--studies", 120)
    sizes = ("--participants", "10,60", "--rounds", "20,100", "--json")
    code, printed, _ = command("power", new("study1"), *options, *sizes)
    rows = {(row["participants"], row["length"]): row for row in json.loads(printed)}
    small, large = rows[10, 20], rows[60, 100]
    assert code == 0 and small["power"] + 4 * small["power_se"] < large["power"]
    assert large["cost"] / 60 == pytest.approx(1 + 5900 / 1500 + 1.25, abs=0.3)


def test_a_model_based_test_finds_the_published_horizon_effect_and_resumes(new):
    study = new("horizon-short")
    options = {"participants": [48], "test": "model", "studies": 3, "warmup": 200}
    assert manyarms.power(study, {"directed[6]": 0.97}, **options).table["power"].item() == 1
    kept = {path: path.stat().st_mtime_ns for path in (study / "results/jobs").rglob("*.json")}
    manyarms.power(study, {"directed[6]": 0.97}, **options)
    assert len(kept) == 3 and all(path.stat().st_mtime_ns == t for path, t in kept.items())


@pytest.mark.slow
def test_with_no_effect_the_model_based_test_keeps_its_level(new):
    options = {"participants": [16], "test": "model", "studies": 150}
    found = manyarms.power(new("horizon-short"), {"directed[6]": 0}, **options)
    print(found)
    assert 0.005 < found.table["power"].item() < 0.1


def test_a_study_with_nothing_to_test_is_explained(new, command):
    code, _, error = command("power", new("bandit"))
    assert code == 1 and "no traits or conditions" in error


def test_simulated_play_has_no_hit_rate_if_nothing_says_which_arm_is_best(small_bandit):
    data = manyarms.load(small_bandit)
    data = replace(data, arms={"bandit": Arms()}, traits=("age",), protocol=None)
    data.participants["age"] = range(12)
    with pytest.raises(manyarms.ManyarmsError, match="no hit rate"):
        manyarms.power(data, {"rate_logit~age": 0}, model="delta", measure="hit_rate", studies=1)
    fit = manyarms.fit(data, "delta", warmup=20, draws=20)
    means = manyarms.profiles(data, [{}], fit=fit).table.set_index("measure")["mean"]
    assert means.isna().to_dict() == {"total": False, "hit_rate": True, "switch_rate": False}


def test_conditions_keep_no_lucky_stimuli_through_a_batch(tmp_path):
    """Drifting arms make some games far easier than others."""
    study = two_conditions(tmp_path / "study", "restless")
    options = {"participants": [16], "lengths": [40], "measure": "hit_rate"}
    row = manyarms.power(study, {"uncertainty_bonus~condition=b": -2}, **options).table.iloc[0]
    assert row["power"] == pytest.approx(0.43, abs=0.08)  # as in 1,600 studies
    # With each batch's stimuli left in place, this ratio is 1.9.
    assert row["power_se"] / np.sqrt(row["power"] * (1 - row["power"]) / 400) < 1.4


def test_stimuli_are_exchanged_only_between_games_that_are_drawn_alike(tmp_path):
    rng = np.random.default_rng(0)

    def dealt(study):
        design = Design.of(study)
        plan = design.plan("delta", rng, 16)
        rows = batches.deal(design.study, plan, 20, rng)
        assert (np.sort(rows) == np.arange(32)).all()
        return (rows != np.arange(32)).mean(), (
            plan.games.conditions[rows] != plan.games.conditions
        ).mean()

    study = two_conditions(tmp_path / "drawn", "reversal")
    assert dealt(study) == pytest.approx((1, 0.5), abs=0.1)
    protocol = study / "protocol.toml"
    text = protocol.read_text(encoding="utf-8").replace("[0.8, 0.2]", "[0.6, 0.4]", 1)
    protocol.write_text(text, encoding="utf-8")
    assert dealt(manyarms.draw(study).folder) == (pytest.approx(1, abs=0.1), 0)
    assert dealt(two_conditions(tmp_path / "sets", "bandit")) == (0, 0)


def test_the_error_of_power_grows_if_batches_differ():
    even, uneven = np.arange(400) % 2 == 0, np.arange(400) // 40 % 2 == 0
    assert batches.standard_error(pd.Series(even)) == pytest.approx(0.025)
    assert batches.standard_error(pd.Series(uneven)) == pytest.approx(0.5 / 3)


def test_an_effect_of_the_first_level_is_not_corrected_to_its_opposite(tmp_path):
    study = two_conditions(tmp_path / "study", "reversal", ["low", "high"])
    for given in (
        {"effect": {"rate_logit~condition=high": 1}},
        {
            "effect": {"rate_logit~condition=low": 1},
            "values": {"log_sensitivity~condition=high": 1},
        },
    ):
        with pytest.raises(manyarms.ManyarmsError, match="condition=low; .* reverse the sign"):
            manyarms.power(study, **given)
