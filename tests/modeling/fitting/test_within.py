"""People who play in several conditions or sessions."""

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.data.dataset import Arms, Dataset
from manyarms.modeling.fitting.preparing import prepare
from manyarms.modeling.models.catalogue import family_of
from manyarms.modeling.models.stepping import play

PEOPLE, ROUNDS = 32, 150
QUICK = {"warmup": 200, "draws": 200, "chains": 2}


@pytest.fixture(scope="module")
def study():
    """Two sessions, in conditions of either order. Also each person's true log sensitivities."""
    rng = np.random.default_rng(0)
    codes = [f"P{n:02}" for n in range(PEOPLE)]
    rounds = pd.MultiIndex.from_product(
        [codes, [1, 2], range(1, ROUNDS + 1)], names=["participant", "session", "round"]
    ).to_frame(index=False)
    is_b = (rounds["session"] + rounds.index // (2 * ROUNDS)) % 2 == 1
    rounds = rounds.assign(
        game=rounds["session"], condition=np.where(is_b, "b", "a"), arm=1.0, reward=0.0
    )
    people = pd.DataFrame({"age": rng.normal(30, 5, PEOPLE)}, codes)
    data = Dataset(people, {"bandit": rounds}, arms={"bandit": Arms()})
    games = prepare(data, "bandit").games
    true = rng.normal(0, 0.5, PEOPLE)[games.person] + rng.normal(0, 0.5, 2 * PEOPLE)
    payouts = rng.normal([57, 50, 43], 15, (2 * PEOPLE, ROUNDS, 3))
    raw = {"rate_logit": np.zeros_like(true), "log_sensitivity": true}
    seen = play(family_of("delta"), raw, games, payouts, rng)[0].seen
    rounds["arm"], rounds["reward"] = seen["choice"].ravel() + 1, seen["reward"].ravel()
    return data, pd.Series(true, [games.person, games.conditions]).unstack()


@pytest.fixture(scope="module")
def fit(study):
    return manyarms.fit(study[0], "delta", **QUICK)


def test_a_conditions_effect_is_as_uncertain_as_peoples_differences_make_it(study, fit):
    differences = study[1]["b"] - study[1]["a"]
    rows = fit.parameters.set_index("name")
    effect = rows.loc["log_sensitivity~condition=b"]
    assert effect["sd"] == pytest.approx(differences.sem(), rel=0.25)
    assert effect["mean"] == pytest.approx(differences.mean(), abs=0.1)
    assert "log_sensitivity~session=2" in rows.index
    within = rows.loc["tau_within:log_sensitivity", "mean"]
    assert within == pytest.approx(differences.std() / 2**0.5, abs=0.1)


def test_two_sessions_give_each_effects_retest_correlation(study, fit):
    retest = fit.parameters.set_index("name").loc["retest:log_sensitivity"]
    assert retest["mean"] == pytest.approx(study[1]["a"].corr(study[1]["b"]), abs=0.15)
    cells = fit.tables["cells"].query("name == 'log_sensitivity'")
    estimated = cells.pivot(index="participant", columns="condition", values="mean")
    assert np.corrcoef(estimated.to_numpy().ravel(), study[1].to_numpy().ravel())[0, 1] > 0.9


def test_a_contrast_of_the_same_people_is_the_joint_fits_effect(study, fit):
    found = manyarms.contrast(study[0], "delta", **QUICK)
    assert found.summary["paired"]
    effect = fit.parameters.set_index("name").loc["log_sensitivity~condition=b"]
    rows = found.table.set_index("name")
    assert set(rows.index) == {"rate", "sensitivity", "rate_logit", "log_sensitivity"}
    for column in ("mean", "low", "high"):
        assert rows.loc["log_sensitivity", column] == pytest.approx(effect[column])


def test_a_contrast_has_transitions_and_the_traits_that_interact(study):
    data = study[0].only(study[0].participants.index[:4])
    brief = {"traits": ["age*condition"], "warmup": 20, "draws": 20, "chains": 2}
    fit = manyarms.fit(data, "eei-ewa", **brief)
    rows = manyarms.contrast(data, "eei-ewa", **brief).table.set_index("name")["mean"]
    interaction = fit.parameters.set_index("name")["mean"]["rho_logit~age:condition=b"]
    assert rows["rho_logit~age"] == pytest.approx(interaction)
    moves = fit.tables["transitions_by_condition"].set_index(["after", "from", "to", "condition"])
    chances = moves["mean"].sort_index()["good", "explore", "exploit"]
    assert rows["P(explore→exploit | good)"] == pytest.approx(chances["b"] - chances["a"])
