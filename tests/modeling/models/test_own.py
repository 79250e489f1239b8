"""A researcher's own model goes wherever a built-in one does, and its slips are explained."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from textwrap import dedent, indent

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.fitting.saved import saved_fits
from manyarms.modeling.models import registry
from tests.modeling.files.played import plain, played

TRIAL = {"warmup": 100, "draws": 50, "chains": 2}
STICKY = '''
import math
import numpy as np
import manyarms


@manyarms.register_model
class Sticky(manyarms.Family):
    """People <b>repeat</b> themselves."""

    name, effects, shared = "sticky", ["rate_logit", "log_tau"], ["stay"]
    constants, labels = {"first": 50.0}, {"rate": "speed of learning"}

    def natural(self, raw):
        return {"rate": manyarms.logistic(raw["rate_logit"]), "tau": 10 * np.exp(raw["log_tau"])}

    def start(self, p):
        return {"value": [self.constants["first"]] * self.options, "previous": -1}

    def utilities(self, p, beliefs, seen):
        pairs = enumerate(beliefs["value"])
        return [x / p["tau"] + p["stay"] * (beliefs["previous"] == arm) for arm, x in pairs]

    def update(self, p, beliefs, seen):
        values = beliefs["value"]
        for arm in range(self.options):
            values[arm] += (seen["choice"] == arm) * p["rate"] * (seen["reward"] - values[arm])
        return {"value": values, "previous": seen["choice"]}
'''


@pytest.fixture(autouse=True)
def forgetting_models():
    before = dict(registry.MODELS)
    yield
    for name in registry.MODELS.keys() - before.keys():
        if not registry.is_built_in(registry.MODELS[name]):
            del registry.MODELS[name]


@pytest.fixture
def written(tmp_path):
    def write(more="", name="sticky.py"):
        (tmp_path / name).write_text(STICKY + "\n" + indent(dedent(more), "    "), encoding="utf-8")
        return str(tmp_path / name)

    return write


def by_hand(rounds, rate, tau, stay):
    """Each round's value of the choice, and its chance."""
    values, previous = np.full(3, 50.0), -1
    for arm, reward in zip(rounds["arm"].astype(int) - 1, rounds["reward"], strict=True):
        odds = np.exp(values / tau + stay * (np.arange(3) == previous))
        yield values[arm], odds[arm] / odds.sum()
        values[arm] += rate * (reward - values[arm])
        previous = arm


def test_the_likelihood_and_the_values_by_round_are_those_of_a_plain_loop(small_bandit, written):
    fit = manyarms.fit(small_bandit, written(), **TRIAL)
    code = fit.rounds["participant"][0]
    rounds = manyarms.load(small_bandit).bandit.query("participant == @code")
    effects = np.concatenate(fit.posterior["individuals"]["effects"].sel(participant=code).values)
    stay = fit.posterior["posterior"]["shared"].values.ravel()
    each = np.array(
        [
            list(by_hand(rounds, manyarms.logistic(float(a)), 10 * np.exp(float(b)), c))
            for (a, b), c in zip(effects, stay, strict=True)
        ]
    )
    found = fit.posterior["log_likelihood"]["choices"].sel(participant=code).values.ravel()
    np.testing.assert_allclose(found, np.log(each[..., 1]).sum(axis=1), atol=1e-3)
    saved = pd.read_csv(small_bandit / "results/fits/sticky/rounds.csv")
    saved = saved.query("participant == @code")
    np.testing.assert_allclose(saved[["value", "chance"]], each.mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(saved["prediction_error"], rounds["reward"] - saved["value"].values)
    assert saved["uncertainty"].isna().all() and saved["previous"].iloc[0] == -1
    assert "tau_natural" in fit.posterior["posterior"] and "tau" in set(fit.parameters["name"])


def test_its_results_are_reported_without_running_its_file(
    small_bandit, written, tmp_path, command
):
    file = written(f"open({str(tmp_path / 'ran')!r}, 'a').close()")
    codes = manyarms.load(small_bandit).participants.index
    groups = pd.DataFrame({"participant": codes, "condition": [*"ab"] * 6})
    groups.to_csv(small_bandit / "participants.csv", index=False)
    short = ("--warmup", 100, "--draws", 50)
    code, printed, _ = command(
        "fit", small_bandit, "--model", file, "--set", "first=40", *short, "--json"
    )
    assert code == 0 and json.loads(printed)["constants"] == {
        "first": {"value": 40, "source": "--set"}
    }
    for name, *options in (
        ("compare", "--models", f"{file}+lapse,delta", "--validate", "temporal"),
        ("contrast", "--model", file),
        ("recover", "--model", file, "--studies", 1, "--confusion", f"{file},delta"),
    ):
        assert command(name, small_bandit, *options, *short)[0] == 0
    (tmp_path / "ran").unlink()
    subprocess.run([sys.executable, "-m", "manyarms", "report", small_bandit], check=True)
    page = (small_bandit / "results/report.html").read_text(encoding="utf-8")
    assert (
        not (tmp_path / "ran").exists()
        and "OUT OF DATE" not in page
        and "changed since" not in page
    )
    assert "Speed of learning" in page and "People &lt;b&gt;repeat" in page and "first = 40" in page


def test_power_and_simulate_take_it(tmp_path, written):
    design = manyarms.new(tmp_path / "design", "study3", participants=8, seed=1).folder
    effect = {"log_tau~condition=200": 3}
    found = manyarms.power(design, effect, model=written(), participants=[40], studies=40)
    assert found.table["power"][0] > 0.8
    study = manyarms.simulate(design, written(), values={"stay": 9})
    assert manyarms.describe(study).set_index("measure")["value"]["switch_rate"].max() < 0.05


def test_a_fit_goes_out_of_date_with_its_file_whether_or_not_that_has_run(small_bandit, written):
    def changed():
        return saved_fits(manyarms.load(small_bandit))["sticky"].summary["changed"]

    manyarms.fit(small_bandit, written(), **TRIAL)
    del registry.MODELS["sticky"]
    with Path(written("# only a comment")).open("a", encoding="utf-8") as script:
        script.write("\nanalysis = 'more'\n")
    assert changed() is None
    relabelled = written("labels = {'rate': 'speed'}")
    manyarms.fit(small_bandit, relabelled, **TRIAL)
    del registry.MODELS["sticky"]
    assert changed() is None
    edited = written("constants = {'first': 10.0}")
    assert changed() == "model"
    manyarms.load_plugin(edited)
    assert changed() == "model"
    assert manyarms.fit(small_bandit, "sticky", **TRIAL).rounds["value"][0] == 10


def test_it_sees_rewards_in_the_studys_units_and_any_kept_column(tmp_path):
    rows = plain(played(people=6, games=2, rounds=30, means=(30, 70)))
    rng = np.random.default_rng(0)
    rows = rows.assign(reward=rows["reward"] / 1000, stake=rng.integers(1, 9, len(rows)) / 2)
    rows = rows.assign(colour=rng.choice(["Red", "blue"], len(rows)))
    manyarms.import_files(rows, to=tmp_path / "study", keep=["stake", "colour"])

    class Echo(manyarms.Family):
        name, effects = "echo", ["bias"]

        def start(self, p):
            return {"last": 0.0}

        def utilities(self, p, beliefs, seen):
            return [p["bias"] * seen["stake"] * seen["colour_red"] + beliefs["last"], 0]

        def update(self, p, beliefs, seen):
            return {"last": seen["reward"]}

        def regressors(self, p, beliefs, seen):
            return {"at_stake": seen["stake"] * seen["colour_red"]}

    found = manyarms.fit(tmp_path / "study", Echo, **TRIAL).rounds
    np.testing.assert_allclose(found["at_stake"], rows["stake"] * (rows["colour"] == "Red"))
    np.testing.assert_allclose(found["last"][1:30], rows["reward"][:29])
    assert (found["reward"] == rows["reward"]).all()


def test_values_that_are_utilities_get_no_prediction_error_of_rewards(
    small_bandit, written, tmp_path
):
    (tmp_path / "beside_it.py").write_text("def utility(reward):\n    return reward**0.8\n")
    learning = """
    from beside_it import utility as felt

    def update(self, p, beliefs, seen):
        expected = manyarms.pick(beliefs["value"], seen["choice"])
        learned = expected + p["rate"] * (Sticky.felt(seen["reward"]) - expected)
        values = manyarms.put(beliefs["value"], seen["choice"], learned)
        return {"value": values, "previous": seen["choice"]}

    def regressors(self, p, beliefs, seen):
        return {"reward": beliefs["previous"]}
    """
    manyarms.compare(small_bandit, [written(learning)], validate=[], **TRIAL)
    rounds = manyarms.Fit.open(small_bandit / "results/fits/sticky").rounds
    assert rounds["prediction_error"].isna().all() and rounds["own_reward"][0] == -1


def test_a_model_of_the_horizon_task_sees_the_studys_own_units(simulated):
    data = manyarms.load(simulated("horizon-short", "horizon-logistic", 3))
    tenfold = data.horizon.assign(reward=data.horizon["reward"] * 10)
    data = replace(data, rounds={"horizon": tenfold}, arms={"horizon": Arms(2, 500, 80)})

    class Lead(manyarms.Family):
        name, task, effects = "lead", "horizon", ["slope"]

        def utilities(self, p, beliefs, seen):
            return [0, p["slope"] * seen["difference"] / 100]

        def regressors(self, p, beliefs, seen):
            return {"first": seen["reward1"], "lead": seen["difference"]}

    rounds = manyarms.fit(data, Lead, exclude=False, **TRIAL).rounds
    assert rounds["first"].tolist() == tenfold.query("trial == 1")["reward"].tolist()
    assert rounds["lead"].abs().mean() > 80


UTILITIES = "def utilities(self, p, beliefs, seen):\n    x = p['rate'] * p['tau'] * p['stay']\n    "
CHANCE = UTILITIES.replace("utilities", "probability")


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (
            UTILITIES + "return [max(x, 0), 0, 0]",
            r"sticky.py, line 32: .*np.maximum(.|\n)*max\(x, 0",
        ),
        (UTILITIES + "return [math.exp(x), 0, 0]", "line 32: .*np.exp"),
        (UTILITIES + "return [x, p['rat'], 0]", "line 32: KeyError: 'rat'"),
        (UTILITIES + "return [x, 0]", "list for the study's 3 arms"),
        (UTILITIES + "return [x * seen['reward'], 0, 0]", "round's own reward"),
        (UTILITIES + "return [x * seen['stak'], 0, 0]", "Unknown column 'stak'.*--keep stak"),
        (UTILITIES + "return [x * np.random.random(), 0, 0]", "two runs differ"),
        (UTILITIES + "return [np.log(-1 - abs(x)), 0, 0]", "chance of nan .* in round 1"),
        (UTILITIES + "y = x\n    x += 1\n    return [y, 0, 0]", "another likelihood or gradient"),
        (CHANCE + "return manyarms.logistic(x)", "must add up to 1"),
        (
            CHANCE + "return (seen['choice'] == 0) + 0 * x + 1e-320 * x * 1e-320",
            "chance of 0 .*lapse",
        ),
        ("effects = ['rate_logit', 'log_tau', 'spare']", "spare changes nothing"),
        ("effects = ['rate_logit', 'log_tau', 'rate']", "rate is both"),
        ("def update(self, p, beliefs, seen): return {'valu': 1}", "valu, which start does not"),
        ("def update(self, p, beliefs, seen): return {'value': 1}", "list of 3 in start"),
        ("def update(self, p, beliefs, seen): pass", "must return a dict"),
        ("def start(self, p): return {'value': np.zeros(3)}", "start gives a NumPy array"),
        (UTILITIES + "return [x * seen['draw1'], 0, 0]", "round's own reward"),
        (
            UTILITIES + "return [p['stay'] * (seen['round'] > 99), p['rate'] * p['tau'], 0]",
            "stay changes nothing on these",
        ),
        (UTILITIES + "return [manyarms.pick([x, 0, 1], seen['choice'] - 1), 0, 0]", "from 0 to 2"),
        ("labels = {'rat': 'speed'}", "rat, which is not a parameter"),
        ("dimensions = {'tau': 1}", "needs scaled = True"),
        ("name = 'delta'", "built-in delta"),
        ("name = 'horizon-kalman'", "built-in horizon-kalman"),
        ("constants = {'first': None}", "needs the constant first.*--set first="),
    ],
)
def test_a_slip_is_refused_before_any_sampling(small_bandit, written, slip, message):
    with pytest.raises(ManyarmsError, match=message):
        manyarms.fit(small_bandit, written(slip))
    assert not list(small_bandit.glob("results/fits/*"))


def test_a_softmax_written_by_hand_is_right_where_single_precision_would_overflow(
    small_bandit, written
):
    plain_fit = manyarms.fit(small_bandit, written(), warmup=300, draws=1000)
    by_hand = """
    def probability(self, p, beliefs, seen):
        odds = [np.exp(200 + x) for x in self.utilities(p, beliefs, seen)]
        return manyarms.pick(odds, seen["choice"]) / sum(odds)
    """
    found = manyarms.fit(small_bandit, written(by_hand), warmup=300, draws=1000).parameters
    assert ((found["mean"] - plain_fit.parameters["mean"]) / found["sd"]).abs().max() < 0.25
