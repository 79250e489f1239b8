"""The papers' results, from their real data."""

import numpy as np
import pandas as pd
import pytest

import manyarms

# WAIC and filtered hit rate, from Table 4 of Ferecatu and De Bruyn (2022).
TABLE_4 = {
    "eei-ewa": (10_886, 0.688),
    "ewa": (11_483, 0.632),
    "eei": (11_745, 0.743),
    "stationary-eei-ewa": (10_940, 0.685),
    "ee-ewa": (11_209, 0.675),
    "eei-ewa-no-traits": (10_869, 0.689),
}


def gamma_gap(fit, real_data):
    """How far each element of Γ is from the authors', in their posterior SDs."""
    theirs = pd.read_csv(real_data / "ferecatu2022/Counterfactual_analysis_heterogeneity_pars.csv")
    ours = fit.parameters.query("kind in ('intercept', 'trait')")["mean"].to_numpy()
    return np.abs(ours - theirs["Mean"]) / theirs["SD"]


@pytest.mark.slow
def test_the_default_fit_reproduces_tables_2_and_3(study1, real_data):
    fit = manyarms.fit(study1)
    assert fit.converged
    assert gamma_gap(fit, real_data).max() < 0.35
    assert fit.summary["waic"] == pytest.approx(10_886, abs=40)
    means = fit.parameters.set_index("name")["mean"][
        ["lambda_explore", "lambda_exploit", "rho", "phi"]
    ]
    np.testing.assert_allclose(means, [0.083, 0.199, 0.693, 0.222], atol=0.01)
    moves = fit.tables["transitions"].set_index(["after", "from", "to"])["mean"]
    assert moves["disappointing", "inertia", "inertia"] == pytest.approx(0.433, abs=0.03)
    assert fit.summary["hit_rate"] == pytest.approx(0.656, abs=0.003)
    assert fit.summary["mse"] == pytest.approx(0.221, abs=0.003)


@pytest.mark.slow
def test_the_stan_engine_reproduces_table_2(study1, real_data):
    fit = manyarms.fit(study1, engine="stan", chains=2, warmup=500, draws=2500)
    assert gamma_gap(fit, real_data).max() < 0.35
    assert fit.summary["waic"] == pytest.approx(10_886, abs=40)


@pytest.mark.slow
def test_compare_reproduces_table_4(study1):
    table = manyarms.compare(study1, validate=()).table.set_index("model")
    assert table["converged"].all()
    for model, (waic, hit_rate) in TABLE_4.items():
        assert table.loc[model, "waic"] == pytest.approx(waic, abs=60), model
        assert table.loc[model, "hit_rate_filtered"] == pytest.approx(hit_rate, abs=0.01), model


@pytest.mark.parametrize("model", ["horizon-logistic", "horizon-kalman"])
def test_a_longer_horizon_brings_more_bonus_and_more_noise(wilson, model):
    fit = manyarms.fit(wilson, model)
    assert fit.converged and fit.summary["left_out"] == {"24": "no better than chance"}
    assert (fit.parameters.set_index("name")["low"][["directed[6]", "random[6]"]] > 0).all()
