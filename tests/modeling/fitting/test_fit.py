import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats import summary

import manyarms
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.problem import make_problem
from manyarms.modeling.fitting.saved import saved_fits
from manyarms.modeling.fitting.solving import solve

QUICK = {"warmup": 200, "draws": 50, "chains": 2}


def test_the_command_takes_exactly_the_draws_asked_for_and_gives_its_verdict(small_bandit, command):
    options = ("--chains", 3, "--warmup", 30, "--draws", 20)
    code, printed, _ = command("fit", small_bandit, *options, "--json")
    result = json.loads(printed)
    assert (code, result["draws"], result["converged"]) == (0, 60, False)
    assert result["waic"] > 0 and result["divergences"] >= 0
    parameters = {row["name"]: row for row in result["parameters"]}
    assert {"lambda_explore", "lambda_exploit", "rho", "phi"} < set(parameters)
    assert {"transition[inertia,explore]", "disappointment[explore,exploit]"} < set(parameters)
    assert {"mean", "sd", "low", "high", "ess_bulk", "r_hat"} < set(parameters["rho"])

    code, printed, notes = command("fit", small_bandit, *options)
    assert code == 0 and "Reusing" in notes and "NOT CONVERGED" in printed
    for path in (small_bandit / "results/fits/eei-ewa").glob("*.csv"):
        assert not pd.read_csv(path)["converged"].any()


def test_a_default_fit_converges_repeats_from_its_seed_and_opens_in_arviz(small_bandit):
    fit = manyarms.fit(small_bandit, "delta", seed=3)
    assert fit.converged
    assert fit.parameters["ess_bulk"].min() >= 400 and fit.parameters["r_hat"].max() <= 1.01
    unsaved = manyarms.load(small_bandit)
    pd.testing.assert_frame_equal(manyarms.fit(unsaved, "delta", seed=3).parameters, fit.parameters)
    assert not manyarms.fit(unsaved, "delta", seed=4).parameters.equals(fit.parameters)

    tree = xr.load_datatree(small_bandit / "results/fits/delta/posterior.nc")
    theirs = summary(tree, var_names=["rate"], round_to="none").iloc[0]
    ours = fit.parameters.set_index("name").loc["rate"]
    assert float(theirs["mean"]) == pytest.approx(ours["mean"])
    assert float(theirs["ess_bulk"]) == pytest.approx(ours["ess_bulk"])


def test_a_fit_that_runs_out_of_budget_says_so(small_bandit):
    sampling = Sampling(chains=2, warmup=50, budget=40)
    fit = solve(make_problem(manyarms.load(small_bandit), "ewa", sampling))
    assert not fit.converged and "budget is spent" in fit.summary["verdict"]


def test_changed_data_or_settings_are_fitted_again(small_bandit):
    first = manyarms.fit(small_bandit, "delta", **QUICK)
    narrow = manyarms.fit(small_bandit, "delta", priors={"rate_logit": (2, 0.01)}, **QUICK)
    assert narrow.parameters.set_index("name")["mean"]["rate_logit"] == pytest.approx(2, abs=0.01)
    assert saved_fits(manyarms.load(small_bandit))["delta"].summary["current"]

    code = first.tables["individuals"]["participant"][0]
    for path in [p for p in (small_bandit / "data").rglob("*.csv") if code in str(p)]:
        path.unlink()
    assert not saved_fits(manyarms.load(small_bandit))["delta"].summary["current"]
    assert manyarms.fit(small_bandit, "delta", **QUICK).summary["participants"] == 11


@pytest.mark.parametrize(
    "damage",
    [
        *(b"", b'{"summary": {"model": ', b"\0" * 64, b"\xff\xfe\xfa", b"null", b"[]", b"{}"),
        b'{"summary": {}, "tables": {}}',
        b'{"summary": 1, "tables": {"parameters": {"mean": [1], "sd": [1, 2]}}}',
    ],
)
def test_a_damaged_record_is_explained_and_fitted_again(small_bandit, command, damage):
    first = manyarms.fit(small_bandit, "delta", **QUICK)
    folder = small_bandit / "results/fits/delta"
    (folder / "record.json").write_bytes(damage)
    code, _, error = command("profiles", small_bandit, "--fit", folder)
    assert code == 1 and "is damaged" in error and "delete the folder" in error

    again = manyarms.fit(small_bandit, "delta", **QUICK)
    pd.testing.assert_frame_equal(again.parameters, first.parameters)
    assert manyarms.Fit.open(str(folder)).summary["key"] == first.summary["key"]


def test_damaged_draws_are_explained(small_bandit, command):
    manyarms.fit(small_bandit, "delta", **QUICK)
    draws = small_bandit / "results/fits/delta/posterior.nc"
    draws.write_bytes(draws.read_bytes()[:100])
    code, _, error = command("profiles", small_bandit, "--fit", draws.parent)
    assert code == 1 and "posterior.nc is missing or damaged" in error


def test_fitting_a_subset_leaves_the_studys_own_fit_alone(small_bandit):
    manyarms.fit(small_bandit, "delta", **QUICK)
    data = manyarms.load(small_bandit)
    subset = manyarms.fit(data.only(data.participants.index[:5]), "delta", **QUICK)
    assert subset.summary["participants"] == 5
    assert saved_fits(data)["delta"].summary["participants"] == 12


def test_a_traits_units_do_not_matter(small_bandit):
    data = manyarms.load(small_bandit)
    data.participants["income"] = np.linspace(10_000, 90_000, 12)
    data.participants["thousands"] = data.participants["income"] / 1000
    fits = [manyarms.fit(data, "delta", traits=[name]) for name in ("income", "thousands")]
    assert all(fit.converged for fit in fits)
    large, small = (fit.parameters.query("kind == 'trait'") for fit in fits)
    gap = (1000 * large["mean"] - small["mean"]) / small["sd"]
    assert gap.abs().max() < 0.3


def test_the_tables_inside_a_fit_are_probabilities(small_bandit):
    tables = manyarms.fit(small_bandit, **QUICK).tables
    np.testing.assert_allclose(tables["transitions"].groupby(["after", "from"])["mean"].sum(), 1)
    states = tables["states"]
    assert len(states) == 12 * 30
    for kind in ("filtered", "smoothed"):
        np.testing.assert_allclose(states.filter(like=kind).sum(axis=1), 1)
        switched = states.groupby("participant")["arm"].diff() != 0
        assert (states.loc[switched, f"{kind}_inertia"] == 0).all()
    np.testing.assert_allclose(
        tables["choice_by_state"].groupby(["state", "arm"])["share"].sum(), 1
    )


@pytest.mark.parametrize(("chains", "warmup", "draws"), [(1, 1, 1), (1, 20, 10), (2, 5, 3)])
def test_the_shortest_runs_still_give_a_result(small_bandit, command, chains, warmup, draws):
    options = ("--chains", chains, "--warmup", warmup, "--draws", draws)
    code, printed, _ = command("fit", small_bandit, *options, "--json")
    assert code == 0 and json.loads(printed)["draws"] == chains * draws


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--engine", "jax"), "Choose from: native, stan"),
        (("--chains", 0), "from 1 to 64"),
        (("--group", "x"), "Unknown group"),
        (("--prior", "trait_sd"), "NAME=NUMBER"),
        (("--stan", "absent.stan"), "no file absent.stan"),
        (("--priors-from", "nowhere"), "not a saved result"),
        (("--model", "horizon-kalman"), "no horizon task. Choose a model of its own task"),
    ],
)
def test_bad_options_are_explained(small_bandit, command, options, message):
    code, _, error = command("fit", small_bandit, *options)
    assert code == 1 and message in error


def test_a_study_without_data_is_explained(tmp_path, command):
    code, _, error = command("fit", manyarms.new(tmp_path / "empty").folder)
    assert code == 1 and "manyarms run" in error
