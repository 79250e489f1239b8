import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import manyarms
from manyarms.sessions.running.records import read_records
from manyarms.sessions.running.simulated import mark_simulated
from tests.modeling.diagnostics.made import both_tasks, play_bandit, values

BANDIT_KEYS = {
    "switch_rate",
    "hit_rate",
    "mean_total",
    "optimal_total",
    "optimal_total_approximate",
}
HORIZON_KEYS = {"included", "p_high_info_h1", "p_high_info_h6", "bonus_h1", "bonus_h6", "bonus_t"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("described") / "study"
    study = mark_simulated(manyarms.new(folder, "study3", participants=12, seed=1))
    for code in study.codes:
        play_bandit(study, code, [0, 0, 1, 1, 1] * 40)
    return study


def test_json_is_alone_on_standard_output(study, command):
    code, out, _ = command("describe", study.folder, "--json")
    summary = pd.DataFrame(json.loads(out))
    assert code == 0
    assert summary["group"].unique().tolist() == ["all", "20", "50", "100", "200"]
    assert values(summary, "20")[["participants", "hit_rate", "switch_rate"]].tolist() == (
        pytest.approx([3, 0.4, 7 / 19])
    )
    assert len(pd.read_csv(study.results / "describe.csv")) == len(summary)


def test_scales_with_example_items_are_called_examples(study, command):
    assert "alpha of SSR (example items)" in command("describe", study.folder, "--json")[1]
    assert re.search(r"SSR +example", command("describe", study.folder)[1])
    scales = manyarms.tables(study.folder)["scales"].set_index("score")
    answers = pd.DataFrame(
        [
            study.scales["thinking_style"].keyed(r.answers("thinking_style"))
            for r in read_records(study)
        ]
    )
    covariance = answers[study.scales["thinking_style"].scores["SSR"]].cov().to_numpy()
    alpha = 10 / 9 * (1 - covariance.trace() / covariance.sum())
    assert scales.loc["SSR", "alpha"] == pytest.approx(alpha)


def test_a_subset_does_not_replace_the_studys_saved_tables(study):
    manyarms.describe(study.folder)
    saved = (study.results / "describe.csv").read_bytes()
    manyarms.describe(manyarms.load(study.folder).group("20"))
    assert (study.results / "describe.csv").read_bytes() == saved


def test_both_tasks_give_each_key_once():
    value = values(manyarms.describe(both_tasks()))
    assert value.index.is_unique
    assert value[[*BANDIT_KEYS, *HORIZON_KEYS, "noise_horizon_f"]].notna().all()
    assert value[["participants", "horizon_participants"]].tolist() == [8, 6]


def test_exclusion_is_explained_and_can_be_turned_off(wilson, command):
    assert (
        "Excluded participant 24: last choice correct in 169 of 320"
        in command("describe", wilson)[2]
    )
    out = command("describe", wilson, "--json", "--no-exclusion")[1]
    assert values(pd.DataFrame(json.loads(out)))["included"] == 31


@pytest.mark.parametrize("name", ["describe", "report"])
def test_an_unplayed_study_gets_a_message(name, tmp_path, command):
    manyarms.new(tmp_path / "empty", "bandit", participants=2)
    code, _, error = command(name, tmp_path / "empty")
    assert code == 1
    assert "no paid rounds yet" in error


def test_describe_leaves_the_slow_libraries_alone(study):
    script = (
        "import sys, manyarms; manyarms.describe(sys.argv[1]);"
        "print({'matplotlib', 'numba'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, study.folder], text=True)
    assert printed.strip() == "set()"
