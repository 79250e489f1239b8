import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

import manyarms
from manyarms.modeling.comparison import validation
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.problem import Problem
from manyarms.modeling.models.catalogue import family_of
from manyarms.modeling.models.stepping import of_choice, walk
from tests.modeling.toy_games import any_family, toy_games

QUICK = {"warmup": 100, "draws": 50, "chains": 2}
PAPERS_MODELS = {"eei-ewa", "ewa", "eei", "stationary-eei-ewa", "ee-ewa", "eei-ewa-no-traits"}


def test_the_command_compares_the_papers_six_models_and_resumes(small_bandit, command):
    options = ("--warmup", 20, "--draws", 20, "--chains", 2, "--json")
    code, printed, notes = command("compare", small_bandit, *options)
    rows = {row["model"]: row for row in json.loads(printed)}
    assert code == 0 and set(rows) == PAPERS_MODELS and "NOT CONVERGED" in notes
    assert rows["ewa"]["hit_rate"] == rows["ewa"]["hit_rate_filtered"]
    assert rows["eei"]["hit_rate"] < rows["eei"]["hit_rate_filtered"]

    saved = sorted((small_bandit / "results/fits").glob("*/record.json"))
    saved.pop().unlink()
    written = [path.stat().st_mtime_ns for path in saved]
    assert command("compare", small_bandit, *options)[1] == printed
    assert [path.stat().st_mtime_ns for path in saved] == written


def test_both_validations_prefer_the_model_behind_the_data(simulated):
    values = {"perseveration": 2.0, "tau:perseveration": 0.2}
    study = simulated("bandit", "delta+perseveration", 32, values=values)
    models = ["delta", "delta+perseveration"]
    found = manyarms.compare(study, models, validate=["temporal", "participants"], **QUICK)
    table = found.tables["validation"]
    assert table.query("rank == 1")["model"].tolist() == ["delta+perseveration"] * 2
    losers = table.query("rank == 2")
    assert (losers["lpd_difference"] < -2 * losers["difference_se"]).all()
    assert len(list((study / "results/jobs").rglob("*.json"))) == 2 * (1 + 10)


@pytest.mark.parametrize("scheme", validation.SCHEMES)
@pytest.mark.parametrize("model", ["eei-ewa", "horizon-logistic"])
def test_changing_a_held_out_choice_cannot_change_the_prediction_for_it(model, scheme, monkeypatch):
    family = any_family(model)
    games = toy_games(family, lengths=(10, 10, 10), person=(0, 1, 2))
    fitted = next(f for f in validation.splits(games, scheme, 0) if f[0] < 10)
    made, real = [], validation.forecasts
    monkeypatch.setattr(validation, "forecasts", lambda *a: made.append(real(*a)) or made[-1])

    def predictions(games):
        made.clear()
        validation.validate(Problem(model, family, games, Sampling(warmup=30, draws=20)), fitted)
        return made[0][0][0]

    choices = games.seen["choice"].copy()
    choices[0, 8] = (choices[0, 8] + 1) % family.options
    before, after = (
        predictions(games),
        predictions(replace(games, seen=games.seen | {"choice": choices})),
    )
    np.testing.assert_array_equal(after[:9], before[:9])
    assert not np.allclose(after[9], before[9])


def test_one_step_predictions_add_up_to_the_log_predictive_density():
    family, rng = family_of("eei-ewa"), np.random.default_rng(0)
    games, fitted = toy_games(family, lengths=(9, 6), person=(0, 0)), np.array([4, 2])
    raw = family.named(rng.normal(size=(50, 2, 9)), rng.normal(-1, 1, (50, 1, 7)))
    held_out = games.played & (np.arange(9) >= fitted[:, None])
    chances, logs = validation.forecasts(family, raw, games, fitted)
    predicted = of_choice(chances, games.seen["choice"])
    np.testing.assert_allclose(logs[held_out], np.log(predicted[held_out]))
    p = family.parameters(raw)
    chances = [np.broadcast_to(family.probability(p, *s), (50, 2)) for s in walk(family, p, games)]
    joint = np.log(np.stack(chances, axis=-1)[:, held_out]).sum(axis=1)
    assert np.log(predicted[held_out]).sum() == pytest.approx(logsumexp(joint, b=1 / 50))


def test_a_contrast_finds_a_difference_between_games(simulated):
    study = simulated("study2", "delta", 16, values={"log_sensitivity~condition=second": 1.0})
    apart = manyarms.contrast(study, "delta", traits=(), warmup=200, draws=300).table
    row = apart.set_index("name").loc["log_sensitivity"]
    assert row["contrast"] == "second - first" and 0.3 < row["low"] < 1.0 < row["high"]

    manyarms.contrast(study, "delta", traits=(), carry_over=True, warmup=200, draws=300)
    first, second = (
        manyarms.Fit.open(study / f"results/fits/delta@{g}") for g in ("first", "second")
    )
    earlier = first.parameters.set_index("name").loc["rate_logit", ["mean", "sd"]].tolist()
    assert second.summary["priors"]["normal"]["rate_logit"] == pytest.approx(earlier)


def test_profiles_follow_a_traits_effect(simulated):
    study = simulated("study1", "delta", 30, values={"log_sensitivity~SSR": 0.8})
    fit = manyarms.fit(study, "delta", traits=["SSR"], warmup=200, draws=200)
    table = manyarms.profiles(study, [{"SSR": 3}, {"SSR": 6}], fit=fit).table
    low, high = table.query("measure == 'total'").itertuples()
    assert 5000 < low.mean < low.high < high.low < high.mean < 6500
    with pytest.raises(manyarms.ManyarmsError, match="Unknown trait"):
        manyarms.profiles(study, [{"SSE": 3}], fit=fit)
