import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import manyarms
from manyarms.modeling.comparison import loo
from manyarms.modeling.comparison.ranking import rankings
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.problem import Problem, make_problem
from tests.modeling.toy_games import any_family, toy_games


def test_it_matches_exact_leave_one_out_and_flags_a_unit_with_its_own_parameter():
    rng = np.random.default_rng(0)
    y = rng.normal(size=30)
    means = rng.normal(y.mean(), 30**-0.5, (4000, 1))
    found = loo.leave_one_out(norm.logpdf(y, means), np.arange(30) // 10)
    exact = norm.logpdf(y, (y.sum() - y) / 29, (1 + 1 / 29) ** 0.5).reshape(3, 10).sum(axis=1)
    assert found.failed == 0 and found.by_person == pytest.approx(exact, abs=0.03)

    own_effects = rng.normal(size=(4000, 30, 5))
    assert loo.leave_one_out(norm.logpdf(own_effects).sum(axis=-1), np.arange(30)).failed > 25


@pytest.mark.parametrize(
    ("model", "person", "unit"),
    [
        ("delta", (0, 1), "participant"),
        ("delta", (0, 0), "game"),
        ("horizon-kalman", (0, 1), "choice"),
    ],
)
def test_a_learners_choice_is_never_left_out_alone(model, person, unit):
    games = toy_games(family := any_family(model), lengths=(5, 5), person=person)
    assert loo.unit_for([Problem(model, family, games, Sampling())]) == unit


def test_the_units_add_up_to_each_persons_saved_likelihood(simulated):
    study = simulated("study2", "delta", 4, [("rounds = 100", "rounds = 10")])
    fit = manyarms.fit(study, "delta", traits=["condition"], warmup=20, draws=20, chains=2)
    problem = make_problem(manyarms.load(study), "delta", Sampling(), traits=["condition"])
    saved, _ = loo.log_likelihoods(fit, problem, "participant")
    for unit, units in (("game", 8), ("choice", 80)):
        logs, person = loo.log_likelihoods(fit, problem, unit)
        assert len(person) == units
        np.testing.assert_allclose(logs @ (person[:, None] == np.arange(4)), saved, rtol=1e-3)


def test_models_that_pass_are_ranked_with_errors_over_participants(monkeypatch):
    def fit(model):
        return manyarms.Fit({"model": model, "task": "coins", "converged": True}, {})

    scores = {"worse": [-3.0, -5.0, -7.0], "better": [-1.0, -2.0, -3.0]}
    noise = np.random.default_rng(0).normal(0, 1e-3, (1000, 3))
    monkeypatch.setattr(loo, "unit_for", lambda problems: "game")
    monkeypatch.setattr(
        loo, "log_likelihoods", lambda fit, *_: (noise + scores[fit.model], np.arange(3))
    )
    table = loo.loo_table([*map(fit, scores)], [None, None])
    assert table["model"].tolist() == ["better", "worse"]
    (sentence,) = rankings({"loo": table})
    assert "better predicted best of 2 models: 9.0 (SE 1.7) ahead of worse" in sentence


def test_where_it_fails_held_out_rounds_rank_the_models_or_nothing_does(simulated):
    values = {"perseveration": 2.0, "tau:perseveration": 0.5}
    edits = [("rounds = 100", "rounds = 30")]
    study = simulated("bandit", "delta+perseveration", 12, edits, values=values)
    models = ["delta", "delta+perseveration"]
    unranked = manyarms.compare(study, models, validate=(), chains=2)
    assert unranked.summary["verdict"].startswith("No ranking is given: PSIS-LOO fails")
    table = unranked.tables["loo"]
    assert table["rank"].isna().all() and table["elpd"].isna().equals(table["high_pareto_k"] > 0)
    assert pd.notna(unranked.table["waic"]).all()
    verdict = manyarms.compare(study, models, chains=2).summary["verdict"]
    assert verdict.startswith("On held-out later rounds, delta+perseveration predicted best")
