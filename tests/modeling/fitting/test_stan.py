import asyncio
from dataclasses import replace

import numpy as np
import pytest

import manyarms
from manyarms.modeling.engines import stan as engine
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.own_program import dimensions, population_variables

pytest.importorskip("httpstan", reason="PyStan has no build for this system")


def test_both_engines_return_the_same_posterior(small_bandit):
    async def as_in_a_notebook():
        return manyarms.fit(small_bandit, "ewa", engine="stan", chains=2, warmup=300, draws=600)

    # Stan's autodiff is bound to one thread, so a fresh process stands in for the notebook.
    from loky import ProcessPoolExecutor

    with ProcessPoolExecutor(1) as process:
        stan = process.submit(lambda: asyncio.run(as_in_a_notebook())).result()
    native = manyarms.fit(small_bandit, "ewa")
    assert stan.summary["draws"] == 1200 and list(stan.tables) == list(native.tables)
    assert stan.parameters["name"].tolist() == native.parameters["name"].tolist()
    gap = (stan.parameters["mean"] - native.parameters["mean"]) / native.parameters["sd"]
    assert gap.abs().max() < 0.3
    assert stan.summary["waic"] == pytest.approx(native.summary["waic"], abs=3)


def test_both_engines_agree_within_people(small_bandit):
    data = manyarms.load(small_bandit)
    later = data.bandit["round"] > 15
    halves = data.bandit.assign(game=1 + later, session=1 + later)
    data = replace(data, rounds={"bandit": halves})
    stan, native = (
        manyarms.fit(data, "ewa", engine=engine, chains=2, warmup=300, draws=600)
        for engine in ("stan", "native")
    )
    assert {"tau_within", "retest"} < set(stan.parameters["kind"])
    for table in ("parameters", "cells"):
        ours, theirs = native.tables[table], stan.tables[table]
        assert ((ours["mean"] - theirs["mean"]) / ours["sd"]).abs().max() < 0.35


@pytest.mark.parametrize(
    ("calm_from", "tried"), [(0.85, [0.85]), (0.95, [0.85, 0.95]), (1, [0.85, 0.95, 0.99])]
)
def test_a_run_that_diverges_is_repeated_in_smaller_steps(monkeypatch, calm_from, tried):
    targets = []

    def draws_of(target, variable):
        shape = (2, 100)
        return np.full(shape, target < calm_from) if variable == "divergent__" else np.ones(shape)

    monkeypatch.setattr(engine, "_sample", lambda _, delta, **__: targets.append(delta) or delta)
    monkeypatch.setattr(engine, "_by_chain", draws_of)
    _, statistics, target = engine.run_until_converged(None, ["x"], dict, Sampling(draws=100))
    assert targets == tried and target == tried[-1]
    assert statistics["diverging"].any() == (calm_from == 1)


def test_a_syntax_error_is_shown_with_its_line(small_bandit, tmp_path, command):
    path = tmp_path / "mine.stan"
    path.write_text("parameters {\n  real x;\n}\nmodel {\n  x ~ normal(0, 1]\n}\n")
    code, _, error = command("fit", small_bandit, "--stan", path)
    assert code == 1 and "mine.stan, line 5" in error and error.count("x ~ normal(0, 1]") == 1


def test_population_parameters_are_those_not_sized_by_people():
    text = """data { int people; } transformed data { }
    parameters { real<lower=0, upper=1> a, b; // for people
      vector[people] z; vector[cells] e; array[2, 3] row_vector<lower=0>[4] c; }
    transformed parameters { real d; }"""
    assert population_variables(text) == ["a", "b", "c"]


def test_a_variables_dimensions_are_read_from_its_declaration():
    text = """data { int people; int z; } parameters { matrix<lower=0>[2, people] y, z; }
    generated quantities { array[games] vector[rounds] q = f(z); real w = z[1, 1]; }"""
    assert dimensions(text, "z", 2) == ["z_0", "participant"]
    assert dimensions(text, "q", 2) == ["game", "round"] and dimensions(text, "w", 0) == []


def test_writing_a_program_out_never_overwrites(tmp_path, command):
    path = tmp_path / "mine.stan"
    assert command("stan", path, "--model", "kalman+bonus")[0] == 0
    assert "// effect[3]: uncertainty_bonus" in path.read_text()
    assert command("stan", path)[0] == 1


@pytest.mark.parametrize(
    "model", ["eei-ewa", "delta+lapse", "kalman", "horizon-kalman+lapse", "bandit:kalman"]
)
def test_every_written_out_program_is_valid_stan(model):
    from manyarms.modeling.engines.stan_server import translate

    assert "log_lik" in translate(manyarms.stan_program(model))


@pytest.mark.slow
def test_a_written_out_program_fits_and_validates_like_its_built_in(small_bandit, tmp_path):
    path = tmp_path / "mine.stan"
    path.write_text(manyarms.stan_program("stationary-eei-ewa"))
    mine = manyarms.fit(small_bandit, stan=path, chains=2)
    people = mine.tables["individuals"].query("name == 'person_effect[8]'")["mean"]
    ours = manyarms.fit(small_bandit, "stationary-eei-ewa").tables["individuals"]
    np.testing.assert_allclose(people, ours.query("name == 'rho_logit'")["mean"], atol=0.2)
    assert mine.posterior["individuals"]["xi"].dims[-1] == "participant"
    found = manyarms.compare(small_bandit, ["stationary-eei-ewa"], validate=["temporal"])
    assert np.ptp(found.table["waic"]) < 5 and np.ptp(found.table["hit_rate"]) < 0.01
    assert len(found.tables["validation"]) == 2 and np.ptp(found.tables["validation"]["lpd"]) < 2
