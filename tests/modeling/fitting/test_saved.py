import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import manyarms
from manyarms.modeling.fitting import code
from manyarms.modeling.fitting.saved import saved_fits, saved_results

TRIAL = {"warmup": 20, "draws": 10, "chains": 2}


def on_disk(study, key):
    return {name: fit.summary[key] for name, fit in saved_fits(manyarms.load(study)).items()}


def give_ages(study, missing=0):
    codes = manyarms.load(study).participants.index
    people = pd.DataFrame({"participant": codes, "years": range(20, 20 + len(codes))})
    people[missing:].to_csv(study / "participants.csv", index=False)


def test_a_fit_keeps_its_own_draws_when_its_folder_is_taken_or_gone(small_bandit):
    first = manyarms.fit(small_bandit, "delta", **TRIAL)
    reused = manyarms.fit(small_bandit, "delta", **TRIAL)
    opened = manyarms.Fit.open(small_bandit / "results/fits/delta")
    second = manyarms.fit(small_bandit, "delta", seed=1, **TRIAL)
    assert reused.posterior.equals(first.posterior)
    shutil.rmtree(small_bandit / "results")
    assert opened.posterior.equals(first.posterior)
    assert not second.posterior.equals(first.posterior)


def test_a_trial_neither_destroys_nor_displaces_a_converged_fit(small_bandit, command):
    real = manyarms.fit(small_bandit, "delta")
    _, printed, _ = command("fit", small_bandit, "--model", "delta", "--draws", 10, "--json")
    aside = json.loads(printed)["saved_as"]
    assert aside.startswith("delta~")
    assert on_disk(small_bandit, "converged") == {"delta": True, aside: False}
    assert manyarms.Fit.open(small_bandit / "results/fits/delta").posterior.equals(real.posterior)


@pytest.mark.parametrize(
    "other", [{"seed": 1}, {"traits": ["years"]}, {"priors": {"intercept_sd": 2}}]
)
def test_the_latest_settings_take_the_documented_path_and_the_earlier_stay(
    small_bandit, other, monkeypatch
):
    give_ages(small_bandit)
    first, second = (manyarms.fit(small_bandit, "delta", **TRIAL, **each) for each in ({}, other))
    keys = [fit.summary["key"] for fit in (first, second)]
    assert list(on_disk(small_bandit, "key").values()) == keys[::-1]
    monkeypatch.setattr("manyarms.modeling.fitting.solving.solve", None)
    manyarms.fit(small_bandit, "delta", **TRIAL)
    assert on_disk(small_bandit, "key") == {"delta": keys[0], f"delta~{keys[1][:6]}": keys[1]}


def test_new_data_replace_the_fit_with_those_settings_but_not_the_users_file(small_bandit):
    give_ages(small_bandit, missing=1)
    manyarms.fit(small_bandit, "delta", traits=["years"], **TRIAL)
    (small_bandit / "results/fits/delta/notes.csv").write_text("mine")
    give_ages(small_bandit)
    assert on_disk(small_bandit, "changed") == {"delta": "data"}
    manyarms.fit(small_bandit, "delta", traits=["years"], **TRIAL)
    assert on_disk(small_bandit, "participants") == {"delta": 12}
    assert [path.read_text() for path in small_bandit.rglob("notes.csv")] == ["mine"]


def test_filling_in_a_trait_outdates_a_comparison(small_bandit):
    give_ages(small_bandit, missing=1)
    manyarms.compare(small_bandit, ["delta", "eei-ewa-no-traits"], traits=["years"], **TRIAL)
    assert set(on_disk(small_bandit, "participants").values()) == {11}
    assert saved_results(manyarms.load(small_bandit), "compare").summary["current"]
    give_ages(small_bandit)
    assert not saved_results(manyarms.load(small_bandit), "compare").summary["current"]
    assert set(on_disk(small_bandit, "changed").values()) == {"data"}


@pytest.mark.parametrize("change", ["years", "condition"])
def test_filling_in_a_trait_or_a_new_condition_outdates_a_contrast(small_bandit, change):
    give_ages(small_bandit)
    file = small_bandit / "participants.csv"
    whole = pd.read_csv(file).assign(
        condition=[*"ab" * 5, "a", change == "condition" and "c" or "b"]
    )
    whole.assign(**{change: whole[change][:-1]}).to_csv(file, index=False)
    manyarms.contrast(small_bandit, "delta", traits=["years"], **TRIAL)
    assert saved_results(manyarms.load(small_bandit), "contrast").summary["current"]
    whole.to_csv(file, index=False)
    assert not saved_results(manyarms.load(small_bandit), "contrast").summary["current"]


def test_a_change_to_the_models_code_outdates_its_fit(small_bandit, monkeypatch):
    first = manyarms.fit(small_bandit, "delta", **TRIAL)
    monkeypatch.setattr("manyarms.modeling.models.delta.PRIOR_MEAN", 49.0)
    assert on_disk(small_bandit, "changed") == {"delta": "model"}
    assert manyarms.fit(small_bandit, "delta", **TRIAL).summary["key"] != first.summary["key"]
    assert on_disk(small_bandit, "changed") == {"delta": None}


def test_the_digest_covers_the_hierarchy_its_coordinates_and_its_priors():
    covered = "".join(code._hierarchy())
    assert all(f"class {name}" in covered for name in ("Hierarchy", "Guide", "Priors"))


def test_comments_and_docstrings_are_no_change_to_a_model():
    plain = code.without_prose("def f():\n    return 1")
    assert code.without_prose('def f():\n  "Why."\n  return 1  # why') == plain
    assert code.without_prose("def f():\n    return 2") != plain


def test_a_released_fit_survives_a_new_one(tmp_path):
    released = Path(__file__).parents[2] / "released/simulated-bandit"
    study = shutil.copytree(released, tmp_path / "study")
    manyarms.fit(study, "delta", traits=[], **TRIAL)
    kept, before = study / "results/fits/delta~48a204", released / "results/fits/delta"
    assert manyarms.Fit.open(kept).posterior.equals(manyarms.Fit.open(before).posterior)


def test_a_comparison_does_not_displace_the_fit_that_was_asked_for(small_bandit):
    give_ages(small_bandit)
    asked = manyarms.fit(small_bandit, "delta", traits=["years"])
    manyarms.compare(small_bandit, ["delta", "delta+lapse"], validate=(), warmup=200)
    assert on_disk(small_bandit, "key")["delta"] == asked.summary["key"]
