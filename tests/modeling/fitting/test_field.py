"""The field's other models on their papers' data, and the constants and defaults of each design."""

from dataclasses import replace

import numpy as np
import pytest

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.constants import constants_for
from manyarms.modeling.fitting.problem import main_model, make_problem
from manyarms.modeling.models.stepping import likelihoods
from manyarms.modeling.planning.design import Design
from tests.modeling.planning.test_recover import two_conditions

GERSHMAN = {"prior_mean": 0, "prior_variance": 100, "reward_variance": 10}
HDDM = {"arm": "response", "game": "split_by", "correct": "response"}


def assert_meets(fit, reference):
    """Within one SD of a posterior from NumPyro."""
    found = fit.parameters.set_index("name")["mean"]
    assert fit.converged
    assert {name: found[name] for name in reference} == {
        name: pytest.approx(mean, abs=sd) for name, (mean, sd) in reference.items()
    }


def pooled_log_likelihood(problem, **natural):
    family, unit = problem.family, problem.games.scale.unit
    on_scale = {name: x / unit ** family.dimensions.get(name, 0) for name, x in natural.items()}
    family.parameters = lambda raw: on_scale
    return np.log(likelihoods(family, {}, problem.games)).sum()


def test_hybrid_on_gershmans_second_experiment(real_data):
    data = manyarms.load(real_data / "gershman2018/data2.csv")
    problem = make_problem(data, "hybrid", Sampling(), constants=GERSHMAN)
    pooled = {"value_weight": 0.0437, "directed_weight": 0.0333, "random_weight": 0.5595}
    assert pooled_log_likelihood(problem, **pooled) == pytest.approx(-3329.49, abs=0.01)
    fit = manyarms.fit(data, constants=GERSHMAN)
    reference = [(0.014, 0.023), (0.128, 0.020), (0.875, 0.100)]
    assert_meets(fit, dict(zip(pooled, reference, strict=True)))
    first, second = (fit.rounds.iloc[n] for n in (0, 1))
    assert (first["value"], first["uncertainty"], first["chance"]) == pytest.approx((0, 10, 0.5))
    assert second[f"uncertainty{first['arm']}"] == pytest.approx((100 * 10 / 110) ** 0.5)
    curves = fit.tables["learning"].query("measure == 'hit_rate'")
    assert curves["observed"].mean() == pytest.approx(0.829, abs=0.001)
    assert (curves["observed"] - curves["predicted"]).abs().max() < 0.08
    by_default = manyarms.fit(data).parameters.set_index("name")["low"]
    assert by_default["directed_weight"] > 0 and by_default["random_weight"] > 0
    assert "fit hybrid" in make_problem(data, "kalman+bonus", Sampling()).notes[-1]


def test_an_arm_that_always_pays_nothing_is_known_from_the_start(real_data):
    problem = make_problem(
        manyarms.load(real_data / "gershman2018/data1.csv"), "hybrid", Sampling()
    )
    constants = problem.family.constants
    assert (constants["known_arm"], constants["known_reward"]) == (2, 0)
    assert problem.family.start({})["variance"][1] == 0


def test_restless_on_wittes_first_session(real_data):
    fit = manyarms.fit(real_data / "witte/restless1.csv")
    assert fit.model == "restless" and "Daw" in fit.summary["constants"]["decay"]["source"]
    assert_meets(fit, {"sensitivity": (0.131, 0.004), "bonus": (-0.70, 0.11)})


def test_the_diffusion_on_hddms_example(real_data):
    data = manyarms.load(real_data / "hddm/rlddm_data.csv", columns=HDDM)
    fit = manyarms.fit(data, "delta+ddm", traits=[])
    reference = {"rate": (0.104, 0.036), "drift_scale": (3.12, 0.86), "boundary": (1.706, 0.082)}
    assert_meets(fit, reference | {"non_decision": (0.375, 0.043)})
    assert "60 rounds with no choice are left out" in fit.summary["notes"][-1]


def as_from_elsewhere(data, *dropped):
    rounds = data.bandit.loc[:, ~data.bandit.columns.str.fullmatch(rf"({'|'.join(dropped)})\d")]
    arms = replace(data.arms["bandit"], means=None)
    return replace(
        data, protocol=None, settings={}, rounds={"bandit": rounds}, arms={"bandit": arms}
    )


@pytest.mark.parametrize(
    ("preset", "model"),
    [
        *(("bandit", "eei-ewa"), ("short-games", "hybrid"), ("safe-risky", "hybrid")),
        *(("restless", "restless"), ("reversal", "delta")),
    ],
)
def test_the_default_model_follows_the_design_however_little_the_files_say(
    simulated, preset, model
):
    study = simulated(preset, "delta", 12)
    data = manyarms.load(study)
    assert Design.of(study).main_model == main_model(data) == model
    assert main_model(as_from_elsewhere(data, "mean")) == model
    assert main_model(as_from_elsewhere(data, "mean", "draw", "sd")) == model


@pytest.mark.parametrize(
    ("preset", "model", "edits", "expected"),
    [
        ("short-games", "hybrid", [], {"prior_variance": 100, "reward_variance": 10}),
        ("safe-risky", "hybrid", [], {"reward_variance": 16, "safe_variance": 1}),
        (
            *("restless", "restless", [("drift = 2.8", "drift = 1.5"), ("sd = 4", "sd = 6")]),
            {"reward_variance": 36, "drift_variance": 2.25, "centre": 50},
        ),
    ],
)
def test_constants_come_from_the_protocol_or_else_from_the_data(
    simulated, preset, model, edits, expected
):
    data = manyarms.load(simulated(preset, model, 30, edits, redraw=True))
    stated = constants_for(data, "bandit", model, {})
    assert {x: stated[x].value for x in expected} == pytest.approx(expected, rel=1e-3)
    assert {each.source for each in stated.values()} == {"the protocol"}
    measured = constants_for(as_from_elsewhere(data, "mean", "draw"), "bandit", model, {})
    assert {x: measured[x].value for x in expected} == pytest.approx(expected, rel=0.2)
    assert {each.source for each in measured.values()} == {"the data"}
    stated = constants_for(data, "bandit", model, {"reward_variance": 2})["reward_variance"]
    assert stated.value == 2 and "--set, in place of the protocol" in stated.source


@pytest.mark.parametrize(
    ("given", "message"),
    [({"prior_varience": 1}, "mean 'prior_variance'"), ({"reward_variance": 0}, "above 0")],
)
def test_a_wrong_constant_is_refused(small_bandit, given, message):
    with pytest.raises(ManyarmsError, match=message):
        manyarms.fit(small_bandit, "restless", constants=given)


def test_noisier_rewards_do_not_pass_for_an_effect_on_exploration(tmp_path):
    design = two_conditions(tmp_path / "design", "short-games")
    protocol = design / "protocol.toml"
    text = protocol.read_text(encoding="utf-8").replace("sd = 3.1623", "sd = 16", 1)
    protocol.write_text(text.replace("games = 6", "games = 20"), encoding="utf-8")
    manyarms.draw(design)
    same = {f"tau_within:raw_{x}_weight": 0.1 for x in ("value", "directed", "random")}
    data = manyarms.load(manyarms.simulate(design, values=same))
    for each in (data, as_from_elsewhere(data, "mean", "draw")):
        fit = manyarms.fit(each, warmup=400, draws=300)
        constants = {name: stated["value"] for name, stated in fit.summary["constants"].items()}
        assert constants["reward_variance"] == pytest.approx({"a": 256, "b": 10}, rel=0.1)
        assert constants["prior_variance"] == pytest.approx(100, rel=0.2)
        effects = fit.parameters[fit.parameters["name"].str.contains("~condition")]
        assert len(effects) == 3 and (effects["mean"] / effects["sd"]).abs().max() < 3
    second = fit.rounds[fit.rounds["round"] == 2]
    learned = (
        second[["uncertainty1", "uncertainty2"]].min(axis=1).groupby(second["condition"]).mean()
    )
    noise, prior = np.array([*constants["reward_variance"].values()]), constants["prior_variance"]
    np.testing.assert_allclose(learned**2, prior * noise / (prior + noise))
    alone = make_problem(data, "hybrid", Sampling(), group="b", constants={"prior_mean@b": 1})
    assert {"reward_variance": 10, "prior_mean": 1}.items() < alone.family.constants.items()


def test_a_safe_arm_is_learned_at_once(simulated):
    study = simulated("safe-risky", "hybrid", 4)
    rounds = manyarms.load(study).bandit
    found = manyarms.fit(study, warmup=50, draws=20).rounds
    first = rounds[(rounds["round"] == 1) & (rounds["arm"] == 1)]
    after = found["uncertainty1"].to_numpy()[first.index + 1] ** 2
    np.testing.assert_allclose(after, np.where(first["sd1"] == 0, 100 / 101, 1600 / 116))
