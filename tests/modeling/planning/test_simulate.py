import errno
import re

import numpy as np
import pytest

import manyarms
from manyarms.modeling.planning import recording
from manyarms.sessions.running import recorder
from manyarms.tasks.gittins import optimal_paths


def measures(study):
    return manyarms.describe(study).query("group == 'all'").set_index("measure")["value"]


def test_published_estimates_give_play_like_the_papers(simulated):
    found = measures(simulated("study1", "eei-ewa", 150))
    assert found["switch_rate"] == pytest.approx(0.363, abs=0.06)
    assert found["hit_rate"] == pytest.approx(0.681, abs=0.06)


def test_the_copy_is_marked_and_the_original_stays_empty(tmp_path, command):
    study = manyarms.new(tmp_path / "study", participants=3, seed=1).folder
    (study / "private").mkdir(exist_ok=True)
    (study / "private" / "secret.txt").write_text("secret")
    assert command("simulate", study)[0] == 0
    copy = tmp_path / "study-simulated"
    assert manyarms.load(copy).simulated and not list(copy.rglob("secret*"))
    assert not list((study / "data").iterdir())
    code, _, error = command("simulate", study)
    assert code == 1 and "already in use" in error


def test_the_rule_players_follow_their_rules(tmp_path):
    study = manyarms.new(tmp_path / "study", participants=6, seed=1).folder
    played = {
        rule: manyarms.load(manyarms.simulate(study, rule, to=tmp_path / rule))
        for rule in ("random", "optimal", "win-stay-lose-shift")
    }
    assert (played["random"].bandit["arm"] == 1).mean() == pytest.approx(1 / 3, abs=0.07)
    for _, game in played["optimal"].bandit.groupby("participant"):
        paths = optimal_paths(played["optimal"].arms["bandit"].sets[game["set"].iloc[0]]).arms
        assert (paths == game["arm"].to_numpy() - 1).all(axis=1).any()
    for _, game in played["win-stay-lose-shift"].bandit.groupby("participant"):
        np.testing.assert_array_equal(np.diff(game["arm"]) == 0, game["reward"][:-1] > 50)


def test_simulated_horizon_players_explore_more_when_it_pays(tmp_path):
    study = manyarms.new(tmp_path / "study", "horizon", participants=12, seed=1).folder
    for model, least in (("horizon-logistic", 0.04), ("optimal", 0.03)):
        found = measures(manyarms.simulate(study, model, to=tmp_path / model))
        assert found["included"] == 12
        assert found["p_high_info_h6"] > found["p_high_info_h1"] + least


def test_values_come_from_a_file_or_a_fit(small_bandit, tmp_path):
    study = manyarms.new(tmp_path / "study", participants=20, seed=1).folder
    path = tmp_path / "values.csv"
    path.write_text("Name;Value\nperseveration;6,5\ntau:perseveration;0\n")
    stuck = manyarms.simulate(study, "delta+perseveration", values=path, to=tmp_path / "stuck")
    assert measures(stuck)["switch_rate"] < 0.05

    fit = manyarms.fit(stuck, "delta+perseveration", warmup=200, draws=100)
    folder = stuck / "results/fits/delta+perseveration"
    again = manyarms.simulate(study, fit.model, values=folder, to=tmp_path / "again")
    assert measures(again)["switch_rate"] < 0.1
    with pytest.raises(manyarms.ManyarmsError, match="Did you mean 'rate_logit'"):
        manyarms.simulate(study, "delta", values={"rate_logi": 1}, to=tmp_path / "never")
    assert not (tmp_path / "never").exists()


def files_without_times(study):
    moment = rb"\d{4}-\d\d-\d\dT[\d:.]+[+-]\d\d:\d\d"
    files = filter(lambda path: path.is_file(), (study / "data").rglob("*"))
    return {path.relative_to(study): re.sub(moment, b"", path.read_bytes()) for path in files}


@pytest.mark.parametrize("preset", ["horizon", "reversal"])
def test_the_files_do_not_depend_on_how_they_are_recorded(tmp_path, monkeypatch, preset):
    study = manyarms.new(tmp_path / "study", preset, participants=3, seed=1).folder
    with monkeypatch.context() as patch:
        patch.setattr(recorder.BulkRecorder, "_keep", recorder.Recorder._keep)
        row_by_row = files_without_times(manyarms.simulate(study, to=tmp_path / "rows"))
    assert row_by_row == files_without_times(manyarms.simulate(study, to=tmp_path / "bulk"))
    monkeypatch.setattr(recording, "WORTH_WORKERS", 0)
    monkeypatch.setattr(recording, "cores", lambda: 2)
    monkeypatch.setattr(recording, "play_simulated", None)  # so only a worker can play
    assert row_by_row == files_without_times(manyarms.simulate(study, to=tmp_path / "workers"))


def test_a_full_disk_leaves_no_copy(tmp_path, monkeypatch):
    study, write = manyarms.new(tmp_path / "study", participants=2).folder, recorder.replace_file

    def without_room_for_rows(path, content, **options):
        if path.suffix == ".csv":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content, **options)

    monkeypatch.setattr(recorder, "replace_file", without_room_for_rows)
    with pytest.raises(manyarms.ManyarmsError, match="Free some disk space"):
        manyarms.simulate(study, "random", to=tmp_path / "copy")
    assert not (tmp_path / "copy").exists()
