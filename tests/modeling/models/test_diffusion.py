import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.problem import make_problem
from manyarms.modeling.models import wiener
from tests.modeling.planning.test_recover import two_conditions
from tests.modeling.toy_games import any_family

PROCESSES = [(0.0, 1.0), (1.3, 1.7), (-4.0, 2.5), (0.4, 0.5), (12.0, 3.0)]
DEADLINE = [("rounds = 160", "rounds = 160\ndeadline_seconds = 1.2")]


@pytest.mark.parametrize(("drift", "boundary"), PROCESSES)
def test_the_density_is_that_of_the_whole_series(drift, boundary):
    seconds, k = np.geomspace(0.01, 1.5, 30)[:, None] * boundary**2, np.arange(1, 400)
    terms = k * np.exp(-((k * np.pi / boundary) ** 2) * seconds / 2) * np.sin(k * np.pi / 2)
    tilt = np.exp(drift * boundary / 2 - drift**2 * seconds[:, 0] / 2)
    expected = np.pi / boundary**2 * tilt * terms.sum(axis=1)
    np.testing.assert_allclose(
        wiener.density(seconds[:, 0], drift, boundary), expected, 1e-9, 1e-100
    )


@pytest.mark.parametrize(("drift", "boundary"), PROCESSES)
def test_survival_and_simulated_times_follow_the_density(drift, boundary):
    drawn = wiener.draw_seconds(np.full(200_000, drift), boundary, np.random.default_rng(0))
    for share in (0.01, 0.3, 0.7, 0.99):
        moment = np.quantile(drawn, share)
        reached = quad(
            lambda t: wiener.density(t, np.array([drift, -drift]), boundary).sum(), 1e-6, moment
        )[0]
        assert wiener.survival(moment, drift, boundary) == pytest.approx(1 - reached, abs=1e-7)
        assert reached == pytest.approx(share, abs=4 * (share * (1 - share) / len(drawn)) ** 0.5)


@pytest.mark.parametrize("log_boundary", [-30.0, -18.0, 0.0])
def test_a_response_before_the_diffusion_began_is_a_guess_or_a_pause(log_boundary):
    family, beliefs = any_family("delta+ddm", 2), {"value": [48.0, 53.0]}
    p = family.parameters(dict.fromkeys(family.effects, 0.0) | {"log_boundary": log_boundary})
    early = {"choice": 1, "rt": 0.1, "missed": 0, "deadline": 1.6}
    expected = 0.05 * 0.5 / 1.6 + 0.002 * (5 / 5.1) ** 3 / 5
    assert family.likelihood(p, beliefs, early) == pytest.approx(expected)
    just_after = early | {"rt": 0.3 + np.geomspace(1e-7, 0.1, 50)}
    assert family.likelihood(p, beliefs, just_after).max() < 100


def test_each_horizon_starts_from_its_own_times():
    family, rng = any_family("horizon-logistic+ddm"), np.random.default_rng(0)
    horizon = np.arange(400) % 2
    seconds = np.where(horizon, 1.2, 0.3) + wiener.draw_seconds(np.zeros(400), 1.0, rng)
    guess = family.first_guess({"rt": seconds, "horizon": horizon}, np.ones(400, bool))
    p = family.natural(dict.fromkeys(family.effects, 0.0) | guess)
    assert 0.2 < p["non_decision"] < 0.33 and 1.1 < p["non_decision[6]"] < 1.23


def test_responses_and_misses_add_up_to_one_and_are_simulated_as_often():
    family, count = any_family("delta+ddm", 2), 200_000
    p, beliefs = family.parameters(dict.fromkeys(family.effects, 0.5)), {"value": [48.0, 53.0]}

    def likelihood(rt, choice=0, missed=0):
        return family.likelihood(
            p, beliefs, {"choice": choice, "rt": rt, "missed": missed, "deadline": 1.6}
        )

    shares = [quad(likelihood, 0, 1.6, (arm,), points=[0.39])[0] for arm in (0, 1)]
    shares.append(likelihood(1.6, missed=1))
    assert sum(shares) == pytest.approx(1, abs=1e-6)
    assert likelihood(np.nan, 0) + likelihood(np.nan, 1) == pytest.approx(1)
    unplayed = {"rt": np.zeros(count), "deadline": 1.6}
    drawn = family.respond(p, beliefs, unplayed, np.random.default_rng(0))
    outcomes = np.where(drawn["missed"], 2, drawn["choice"]).astype(int)
    np.testing.assert_allclose(np.bincount(outcomes) / count, shares, atol=0.004)
    assert likelihood(3600.0) > np.exp(-35)


def test_a_study_with_a_deadline_gives_back_its_true_values(simulated):
    true = {"boundary": 1.9, "non_decision": 0.35, "rate": 0.4, "drift_scale": 2.0}
    spread = {f"tau:{x}": 0.1 for x in any_family("delta+ddm", 2).effects}
    study = simulated("reversal", "delta+ddm", 12, DEADLINE, values=true | spread)
    data = manyarms.load(study)
    missed = data.bandit["arm"].isna()
    assert 0.2 < missed.mean() < 0.5 and data.bandit["rt"][~missed].max() <= 1.2
    fit = manyarms.fit(study, "delta+ddm")
    found = fit.parameters.set_index("name").loc[list(true)]
    assert fit.converged and ((found["mean"] - list(true.values())) / found["sd"]).abs().max() < 3
    assert fit.summary["constants"]["deadline"] == {"value": 1.2, "source": "the protocol"}
    assert fit.summary["choices"] == (~missed).sum() == fit.rounds["prediction_error"].count()
    times = fit.tables["response_times"]
    assert times["observed"].iloc[-1] == pytest.approx(missed.mean())
    assert (times["observed"] / times["predicted"] - 1).abs().max() < 0.1

    # Another lab's copy of the same rows does not state the deadline, but shows it.
    elsewhere = replace(data, protocol=None, settings={})
    found = manyarms.fit(elsewhere, "delta+ddm", warmup=50, draws=20).summary["constants"]
    assert found["deadline"] == {"value": 1.2, "source": "the data"}


def test_people_who_differ_tenfold_in_speed_are_each_found(simulated):
    # Slow enough that even the fastest take the 0.2 s of a decision.
    spread = {"tau:log_boundary": 3.0, "tau:log_non_decision": 2.5, "log_non_decision": 2.5}
    study = simulated("short-games", "hybrid+ddm", 12, values=spread)
    fit = manyarms.fit(study, "hybrid+ddm", warmup=400, draws=200)
    found = fit.tables["individuals"].query("name == 'non_decision'").set_index("participant")
    fastest = manyarms.load(study).bandit.groupby("participant")["rt"].quantile(0.1)
    assert fastest.max() > 10 * fastest.min() and fit.summary["max_r_hat"] < 1.1
    assert (found["mean"] < fastest).all() and found["mean"].corr(fastest) > 0.8


def test_each_condition_has_its_own_deadline(tmp_path):
    design = two_conditions(tmp_path / "design", "reversal")
    text = (design / "protocol.toml").read_text(encoding="utf-8").replace("= 160", "= 80")
    for label, name, seconds in (("a", "calm", 1.4), ("b", "hurried", 0.8)):
        text = text.replace(
            f'"{label}"\ndeadline_seconds = 3', f'"{name}"\ndeadline_seconds = {seconds}'
        )
    (design / "protocol.toml").write_text(text, encoding="utf-8")
    manyarms.draw(design)
    ours = manyarms.load(
        manyarms.simulate(design, "delta+ddm", values={"tau_within:log_boundary": 0.1})
    )
    data = replace(ours, protocol=None, settings={})
    fit = manyarms.fit(data, "delta+ddm", warmup=400, draws=300)
    expected = pytest.approx({"calm": 1.4, "hurried": 0.8}, abs=0.02)
    assert fit.summary["constants"]["deadline"]["value"] == expected
    boundary = fit.parameters.set_index("name").loc["log_boundary~condition=hurried"]
    assert abs(boundary["mean"]) < 3 * boundary["sd"] < 0.6

    def stated(data, **given):
        return make_problem(data, "delta+ddm", Sampling(), constants=given).family.stated[
            "deadline"
        ]

    kept = replace(
        data,
        rounds={"bandit": data.bandit.assign(kept_deadline=1400 - 600 * (data.bandit["game"] - 1))},
    )
    assert stated(ours) == {"value": expected, "source": "the protocol"}
    assert stated(kept) == {"value": expected, "source": "the column deadline"}
    assert stated(data, **{"deadline@calm": 1.5})["value"]["calm"] == 1.5
    for seconds, message in ((1400, "in seconds"), (0.8, "after their deadline")):
        with pytest.raises(ManyarmsError, match=message):
            stated(data, deadline=seconds)


def test_a_longer_horizons_caution_does_not_pass_for_noise(simulated):
    true = {"log_boundary[6]": 2.0, "random[6]": 0.0, "log_noise": 0.5}
    study = simulated("horizon-short", "horizon-logistic+ddm", 16, values=true)
    fit = manyarms.fit(study, "horizon-logistic+ddm", exclude=False, warmup=400, draws=400)
    found = fit.parameters.set_index("name").loc[list(true)]
    assert ((found["mean"] - list(true.values())) / found["sd"]).abs().max() < 3
    assert set(fit.tables["response_times"]["responses"]) == {"horizon 1", "horizon 6"}
    rows = fit.rounds.merge(manyarms.load(study).horizon, on=["participant", "game", "trial"])
    assert len(rows) == len(fit.rounds) and (rows["arm"] == rows["side"] + 1).all()
    assert (rows["reward_x"] == rows["reward_y"]).all()


def test_it_is_ranked_only_against_other_models_of_times(simulated):
    study = simulated("short-games", "hybrid+ddm", 8)
    with pytest.raises(ManyarmsError, match="cannot be ranked"):
        manyarms.compare(study, ["hybrid+ddm", "hybrid"])
    with pytest.raises(ManyarmsError, match="cannot be ranked"):
        manyarms.recover(study, "hybrid", confusion=["hybrid+ddm", "delta"])
    found = manyarms.compare(study, ["delta+ddm", "hybrid+ddm"], validate=["temporal"], warmup=300)
    assert found.tables["validation"]["model"][0] == "hybrid+ddm"
    data = manyarms.load(study)
    with pytest.raises(ManyarmsError, match="no response time"):
        manyarms.fit(replace(data, rounds={"bandit": data.bandit.assign(rt=np.nan)}), "delta+ddm")


def test_keys_pressed_before_their_screen_count_as_choices_without_times(real_data):
    data = manyarms.load(real_data / "wilson2014/exp1.csv")
    timed, plain = (make_problem(data, f"horizon-logistic{x}", Sampling()) for x in ("+ddm", ""))
    assert timed.games.chosen.sum() == plain.games.chosen.sum()
    assert np.nanmin(plain.games.seen["rt"][plain.games.chosen]) < 0.001
    assert np.nanmin(timed.games.seen["rt"][timed.games.chosen]) >= 0.2
    assert re.search(r"too quick for a decision.* seriously: .*\(\d+%\)", " ".join(timed.notes))
    times = timed.games.by_person((timed.games.seen["rt"] > 0).sum(axis=1))
    quick = plain.games.by_person((plain.games.chosen & (plain.games.seen["rt"] < 0.2)).sum(axis=1))
    made = plain.games.by_person(plain.games.chosen.sum(axis=1))
    assert (quick > made / 2).any()
    assert (times[quick > made / 2] == 0).all()
    np.testing.assert_array_equal(times[quick < 3], (made - quick)[quick < 3])
    assert "too quick" not in " ".join(plain.notes)


def test_a_spell_of_mashing_loses_all_its_times_and_nobody_elses():
    rt = np.full((3, 60), 0.7)
    rt[0, 10] = 0.1  # one slip
    rt[1, 40:] = np.resize([0.15, 0.17, 0.12, 0.23], 20)
    rows = pd.DataFrame({"subject": np.arange(180) // 60, "trial": np.arange(180) % 60 + 1})
    rows = rows.assign(choice=np.arange(180) % 2 + 1, reward=np.arange(180) % 3 // 2, rt=rt.ravel())
    games = make_problem(manyarms.load(rows), "delta+ddm", Sampling()).games
    blank = [np.isnan(times).nonzero()[0].tolist() for times in games.seen["rt"]]
    assert blank == [[10], list(range(37, 60)), []]
