"""Labels that mean nothing have no effect, and a real effect is found as often as `power` says.

Finished fits stay in pytest's cache until the model's code changes, so an interrupted run resumes.
"""

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.posterior import sample
from manyarms.modeling.fitting.problem import make_problem
from manyarms.modeling.fitting.summaries import parameter_table
from manyarms.modeling.jobs import run_or_recall
from tests.modeling.placebo import relabelled

pytestmark = pytest.mark.slow
SHUFFLES = 20


def condition_rows(problem):
    """The rows of the fit's table that are effects of a condition."""
    posterior = sample(problem, quiet=True)
    effects = posterior.population.by_kind(problem.family, problem.games)["trait"]
    table = parameter_table({"trait": {n: x for n, x in effects.items() if "~condition=" in n}})
    return table.assign(divergent=posterior.statistics["diverging"].mean()).to_dict("list")


@pytest.fixture
def fitted(cache):
    def fit_all(studies, model, **sampling):
        problems = [
            make_problem(data, model, Sampling(seed=seed, chains=2, **sampling))
            for seed, data in enumerate(studies)
        ]
        jobs = [(problem.key, (problem,)) for problem in problems]
        done = run_or_recall(condition_rows, jobs, "Fitting", cache.mkdir("placebo"))
        rows = pd.concat(map(pd.DataFrame, done.values()))
        print(
            f"\n{model}, {len(problems[0].games.people)} people, {sampling}: median ESS "
            f"{rows['ess_bulk'].median():.0f}, lowest {rows['ess_bulk'].min():.0f}, R-hat up to "
            f"{rows['r_hat'].max():.3f}, divergent up to {rows['divergent'].max():.1%}"
        )
        return rows.assign(found=(rows["low"] > 0) | (rows["high"] < 0))

    return fit_all


@pytest.fixture(scope="module")
def both_sessions(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("witte") / "witte"
    manyarms.import_files(real_data / "witte", to=folder)
    data = manyarms.load(folder)
    sessions = data.bandit.groupby("participant")["session"].nunique()
    return data.only(sessions.index[sessions == 2])


@pytest.mark.parametrize(
    ("study", "people", "within", "model", "sampling"),
    [
        ("toghi", None, "condition", "horizon-logistic", {}),
        ("both_sessions", None, "session", "delta", {"warmup": 300, "draws": 500}),
        ("study1", None, None, "eei-ewa", {"warmup": 500, "draws": 500}),
        ("both_sessions", 32, "session", "eei-ewa", {"warmup": 400, "draws": 300}),
    ],
    ids=["toghi", "witte-delta", "study1", "witte-eei-ewa"],
)
def test_few_intervals_exclude_zero(request, fitted, study, people, within, model, sampling):
    data = manyarms.load(request.getfixturevalue(study))
    data = data.only(data.participants.index[:people])
    rows = fitted([relabelled(data, seed, within) for seed in range(SHUFFLES)], model, **sampling)
    print(f"{rows['found'].sum()} of {len(rows)} intervals exclude zero")
    assert rows["found"].mean() <= 0.1


def test_a_planted_effect_is_found_as_often_as_power_says(tmp_path, fitted):
    """`power` plays arrays. These studies go through the runner, the files and the loader."""
    name, studies, settings = "log_sensitivity~condition=second", 40, {"warmup": 300, "draws": 400}
    design = manyarms.new(tmp_path / "design", "study2", participants=16, seed=1).folder
    effect = {name: 0.4}
    promised = (
        manyarms.power(
            design,
            effect,
            model="delta",
            participants=[16],
            test="model",
            studies=studies,
            **settings,
        )
        .table["power"]
        .item()
    )
    played = [
        manyarms.load(
            manyarms.simulate(design, "delta", values=effect, to=tmp_path / str(n), seed=n)
        )
        for n in range(studies)
    ]
    found = fitted(played, "delta", **settings).query("name == @name")["found"].mean()
    print(f"power {promised:.3f}, found {found:.3f}")
    mean = (promised + found) / 2
    assert 0.2 < mean < 0.9
    assert abs(found - promised) < 2 * np.sqrt(2 * mean * (1 - mean) / studies)
