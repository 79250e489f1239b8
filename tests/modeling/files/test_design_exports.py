"""Exports of the designs beyond the published ones, and BIDS's events."""

import json
import subprocess
import sys
from pathlib import Path
from shutil import which

import pandas as pd
import pytest

import manyarms
from manyarms.sessions.study.creation import draw
from tests.sessions.helpers import at_round, edit, play, record_of

# Authors, a licence and the institution are for the researcher to add.
LEFT_TO_ADD = {"NO_AUTHORS", "TOO_FEW_AUTHORS", "JSON_KEY_RECOMMENDED", "SIDECAR_KEY_RECOMMENDED"}
PACED = """rounds = 6
fixation_seconds = 0.5
delay_seconds = 0.25
feedback_seconds = 1
rating = { text = "How sure?", every = 3, lowest_label = "a guess" }"""


def bids_issues(folder):
    validator = which("bids-validator-deno", path=Path(sys.executable).parent)
    result = subprocess.run([validator, folder, "--json"], capture_output=True, text=True)
    issues = json.loads(result.stdout)["issues"]["issues"]
    return [issue for issue in issues if issue["code"] not in LEFT_TO_ADD]


def tsv(folder, pattern):
    (path,) = folder.rglob(pattern)
    return pd.read_csv(path, sep="\t")


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """Two simulated people, in two sessions of two crossed factors, with timing and ratings."""
    folder = tmp_path_factory.mktemp("visits")
    study = manyarms.new(folder / "s", "framing", participants=2, seed=1)
    study = edit(study, "[within]", 'sessions = 2\n[between]\ndrug = ["real", "sham"]\n[within]')
    study = edit(study, "[payment]", '[markers]\ndevice = "serial"\nport = "COM3"\n[payment]')
    study = draw(edit(edit(study, "rounds = 80", PACED), "rounds = 80", PACED))
    return manyarms.load(manyarms.simulate(study.folder, "random", to=folder / "simulated"))


def test_each_session_has_its_events_and_the_validator_passes_them(visits, tmp_path):
    manyarms.export(visits, "bids", to=tmp_path)
    assert bids_issues(tmp_path) == []
    code = visits.participants.index[0]
    name = f"sub-{code}/ses-2/beh/sub-{code}_ses-2_task-bandit"
    events, rounds = tsv(tmp_path, f"{name}_events.tsv"), tsv(tmp_path, f"{name}_beh.tsv")
    paid = events[events["phase"] == "main"]
    responses = paid[paid["trial_type"] == "response"]
    same = ["condition", "game", "round", "arm", "reward", "response_time"]
    assert responses[same].to_numpy().tolist() == rounds[same].to_numpy().tolist()
    assert set(rounds["game"]) == {3, 4}
    assert list(responses["value"]) == list(responses["button"] + 30)
    assert list(paid["rating"].dropna()) == list(rounds["rating"].dropna())
    lasted = paid.groupby("trial_type")["duration"]
    assert set(lasted.get_group("fixation")) == {0.5}
    assert list(lasted.get_group("choice")) == pytest.approx(
        list(rounds["response_time"]), abs=2e-4
    )
    assert events["onset"].is_monotonic_increasing and events["sent"].isna().all()
    sidecar = json.loads((tmp_path / "task-bandit_events.json").read_bytes())
    assert set(events) <= set(sidecar)
    assert set(events["trial_type"]) <= set(sidecar["trial_type"]["Levels"])


def test_a_narrowed_dataset_has_only_its_own_events(visits, tmp_path):
    data = visits.group(label := visits.groups[0])
    manyarms.export(data, "bids", to=tmp_path)
    events = tsv(tmp_path, "*ses-1*_events.tsv").query("phase == 'main'")
    assert set(events["condition"].dropna()) == {label} and events["game"].nunique() == 1


def test_the_codebook_describes_the_design(visits, tmp_path):
    manyarms.export(visits, "csv", to=tmp_path)
    table = pd.read_csv(tmp_path / "trials.csv")
    said = pd.read_csv(tmp_path / "codebook.csv").set_index("column")["description"]
    assert (table["factor_drug"] + "/" + table["factor_frame"] == table["condition"]).all()
    assert "between people: real, sham" in said["factor_drug"] and "within" in said["factor_frame"]
    assert "'How sure?', before the reward, from 1 (a guess) to 7" in said["rating"]
    assert "counterbalanced" in said["block_order"] and "session 2" in said["age_session2"]
    expected = (table["prior_mean"] + table["prior_offset"]).groupby(table["factor_frame"]).mean()
    assert expected.to_dict() == {"gain": 50, "loss": -50}


@pytest.mark.parametrize("format", ["csv", "bids", "psych-ds"])
def test_sessions_ratings_and_expectations_are_imported_again(visits, tmp_path, format):
    manyarms.import_files(manyarms.export(visits, format, tmp_path / "out"), to=tmp_path / "in")
    again = manyarms.load(tmp_path / "in")
    pd.testing.assert_frame_equal(again.bandit[list(visits.bandit)], visits.bandit)
    assert again.arms["bandit"].offsets == visits.arms["bandit"].offsets


@pytest.mark.parametrize("preset", ["restless", "short-games", "safe-risky", "reversal", "framing"])
def test_a_presets_export_imports_with_the_same_measures(preset, tmp_path):
    study = manyarms.new(tmp_path / "s", preset, participants=3, seed=1)
    data = manyarms.load(manyarms.simulate(study.folder, "win-stay-lose-shift"))
    exported = manyarms.export(data, "csv", tmp_path / "out")
    manyarms.import_files(exported / "trials.csv", to=tmp_path / "in")
    again = manyarms.load(tmp_path / "in")
    pd.testing.assert_frame_equal(again.bandit[list(data.bandit)], data.bandit)
    measures = [manyarms.describe(each).drop(columns="meaning") for each in (again, data)]
    pd.testing.assert_frame_equal(*measures)
    said = pd.read_csv(exported / "codebook.csv").set_index("column")["description"]
    assert not said[list(data.bandit)].str.contains("A fact about").any()


def test_without_onsets_the_events_are_the_responses_as_their_rows_timed_them(tmp_path):
    study = manyarms.new(tmp_path / "s", "bandit", participants=1, seed=1)
    play(study, code := study.codes[0], at_round(5))
    events = tsv(manyarms.export(study.folder, "bids", tmp_path / "out"), "*_events.tsv")
    record = record_of(study, code)
    written = pd.to_datetime([row["time"] for row in record.tables["bandit"]])
    assert set(events["trial_type"]) == {"response"} and "value" not in events
    began = pd.Timestamp(record.header.started)
    assert list(events["onset"]) == pytest.approx(list((written - began).total_seconds()))


def test_imported_choices_are_given_no_onsets(tmp_path):
    rows = {"participant": "a", "arm": [1, 2, 1], "reward": [60, 40, 55], "rt": [0.5, 0.7, 0.6]}
    events = tsv(manyarms.export(pd.DataFrame(rows), "bids", tmp_path), "*_events.tsv")
    assert events["onset"].isna().all() and list(events["response_time"]) == rows["rt"]
    assert bids_issues(tmp_path) == []
