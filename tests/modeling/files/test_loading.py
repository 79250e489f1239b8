import shutil

import pandas as pd
import pytest

import manyarms
from manyarms import ManyarmsError
from manyarms.modeling.data.loading import audit, scale_items
from manyarms.sessions.running.simulated import mark_simulated, play_simulated, simulated_scores
from manyarms.tasks.prompts import Response
from tests.modeling.diagnostics.made import play_bandit
from tests.sessions.helpers import at_round, bandit_games, edit, horizon_trials, is_bandit, play


def test_a_study_that_no_one_has_played_is_empty(fresh):
    data = manyarms.load(fresh("study1").folder)
    assert data.bandit.empty and data.participants.empty


def test_scores_become_traits_with_no_manual_step(fresh):
    study = mark_simulated(fresh("study1"))
    code, arms = study.codes[0], [n % 3 for n in range(100)]
    play_bandit(study, code, arms)
    data, game = manyarms.load(study.folder), bandit_games(study, code)[0]
    assert data.simulated and data.traits == ("log_crra", "SSR", "SSE", "maximiz")
    for trait in data.traits:
        assert data.participants.at[code, trait] == simulated_scores(study, code, seed=1)[trait]
    assert list(data.bandit["reward"]) == list(game.rewards[range(100), arms])
    assert set(data.bandit["set"]) == {study.seat(code).sets[0]}
    (items,) = [scale for scale in scale_items(data) if scale.score == "SSR"]
    assert items.example
    assert items.answers.loc[code].mean() == pytest.approx(data.participants.at[code, "SSR"])


def test_unfinished_sessions_torn_lines_and_missed_deadlines(fresh):
    study = edit(fresh(), "rounds = 100", "rounds = 100\ndeadline_seconds = 60")
    code, stop = study.codes[0], at_round(5)

    def script(prompt):
        misses = is_bandit(prompt) and not prompt.practice and len(prompt.history) == 2
        return Response(None) if misses else stop(prompt)

    play(study, code, script)
    with (study.data / code / f"{code}_bandit.csv").open("a") as file:
        file.write("2030-01-01T10:00:00,half a li")
    shutil.copytree(study.data / code, study.folder / "pilot" / study.codes[1])
    data = manyarms.load(study.folder)
    assert list(data.bandit["arm"].isna()) == [False, False, True, False, False]
    assert data.participants[["finished", "missed_deadlines"]].to_numpy().tolist() == [[0, 1]]
    assert {"unfinished", "missed deadline", "pilots"} <= set(audit(data)["topic"])


def test_horizon_files_load_the_same_after_excel(fresh):
    study = fresh("horizon-short")
    code = study.codes[0]
    play(study, code)
    before, path = manyarms.load(study.folder).horizon, study.data / code / f"{code}_horizon.csv"
    assert list(before["mean_left"]) == list(horizon_trials(study, code)["mean_left"])
    rows = pd.read_csv(path).sample(frac=1, random_state=1)
    rows.to_csv(path, sep=";", decimal=",", index=False)
    pd.testing.assert_frame_equal(manyarms.load(study.folder).horizon, before)


def test_a_changed_design_is_caught(fresh, caplog):
    study = fresh()
    play(study, study.codes[0])
    edit(study, "rounds = 100", "rounds = 90")
    assert "design changed" in set(audit(study.folder)["topic"])
    assert "protocol.toml changed after collection began" in caplog.text


def test_simulated_and_real_data_never_mix(fresh):
    real, simulated = fresh(), mark_simulated(fresh(name="copy"))
    play_simulated(simulated, real.codes[0], seed=1)
    shutil.copytree(simulated.data, real.data, dirs_exist_ok=True)
    for use in (manyarms.load, manyarms.pay):
        with pytest.raises(ManyarmsError, match="holds simulated data"):
            use(real.folder)


def test_a_choice_outside_the_arms_is_refused(fresh):
    study = fresh()
    code = study.codes[0]
    play(study, code)
    path = study.data / code / f"{code}_bandit.csv"
    pd.read_csv(path).assign(arm=4).to_csv(path, index=False)
    with pytest.raises(ManyarmsError, match="_bandit.csv, game 1, round 1: arm cannot be '4'"):
        manyarms.load(study.folder)


def test_researchers_add_their_own_columns(fresh, write):
    study = fresh()
    first, second = sorted(study.codes[:2])
    for code in (first, second):
        play(study, code, at_round(3))
    write(
        "study/participants.csv",
        "Participant;sleep;site;condition",
        f"{second};7,5;north;b",
        f"{first};NA;south;a",
    )
    data = manyarms.load(study.folder)
    assert data.participants["sleep"].dropna().to_dict() == {second: 7.5}
    assert list(data.participants["site"]) == ["south", "north"]
    assert (data.groups, data.traits) == (["a", "b"], ())
    write("study/participants.csv", "participant,finished", f"{first},1")
    with pytest.raises(ManyarmsError, match="already has finished"):
        manyarms.load(study.folder)
