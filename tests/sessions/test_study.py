import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from manyarms.errors import ManyarmsError
from manyarms.sessions.running.admission import require_playable
from manyarms.sessions.running.preflight import check
from manyarms.sessions.study.creation import draw, new
from manyarms.sessions.study.fingerprint import assignment_digest, fingerprint
from manyarms.sessions.study.folder import Study
from manyarms.tasks.bandit.design import draw_rewards
from manyarms.tasks.gittins import optimal_total
from tests.sessions.helpers import bandit_games, edit, horizon_trials, play, record_of


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_seed_repeats_the_whole_folder(tmp_path):
    a, b, c = (
        new(tmp_path / n, participants=5, seed=s).folder
        for n, s in ("a1", "b1", "c2")
        for s in [int(s)]
    )
    assert contents(a) == contents(b) != contents(c)


def test_new_shows_how_alike_its_sets_are_and_overwrites_nothing(tmp_path, command):
    code, printed, _ = command("new", tmp_path / "s", "--preset", "bandit", "--seed", 3)
    study = Study.open(tmp_path / "s")
    totals = study.task("bandit").likeness()["optimal_total"]
    assert code == 0 and f"{totals[0]:.0f}" in printed and len(totals) == 5
    rng = np.random.default_rng(0)
    by_chance = optimal_total(
        np.stack([draw_rewards(study.task("bandit").design, 100, rng) for _ in range(100)])
    )
    assert totals.std() < by_chance.std() / 3
    assert "already in use" in command("new", tmp_path / "s")[2]
    assert "Did you mean 'study1'" in command("new", tmp_path / "t", "--preset", "studi1")[2]
    assert not (tmp_path / "t").exists()


def test_study3_balances_lengths_and_sets_and_short_games_open_the_long(tmp_path):
    study = new(tmp_path / "s", "study3", participants=40, seed=1)
    seats, sets = [study.seat(code) for code in study.codes], study.task("bandit").sets
    assert set(Counter((seat.condition, seat.sets[0]) for seat in seats).values()) == {2}
    assert {seat.condition for seat in seats[:4]} == {"20", "50", "100", "200"}
    for seat in seats:
        (game,) = bandit_games(study, seat.code)
        assert np.array_equal(game.rewards, sets[seat.sets[0]][: int(seat.condition)])


def test_study2_plays_two_different_sets(fresh):
    study = fresh("study2")
    for code in study.codes:
        first, second = bandit_games(study, code)
        assert len(set(study.seat(code).sets)) == 2
        assert not np.array_equal(first.rewards, second.rewards)


def test_each_participant_has_a_horizon_schedule_of_their_own(fresh):
    study = fresh("horizon-short")
    assert len({horizon_trials(study, code).to_csv() for code in study.codes}) == 12


def test_edited_arms_need_a_new_draw_and_then_play(fresh):
    study = edit(fresh(), 'bandit = ["1", "2", "3"]', 'bandit = ["a", "s", "d", "f"]')
    study = edit(study, "[65, 50, 35]", "[70, 60, 50, 40]")
    with pytest.raises(ManyarmsError, match="manyarms draw"):
        require_playable(study)
    redrawn = draw(study)
    require_playable(redrawn)
    play(redrawn, study.codes[0])
    assert {row["arm"] for row in record_of(study, study.codes[0]).paid("bandit")} == set("1234")


def test_once_there_are_data_draw_only_adds_codes(fresh):
    study = fresh("horizon-short")
    play(study, study.codes[0])
    before = contents(study.folder / "stimuli")
    with pytest.raises(ManyarmsError, match="must stay as they are"):
        draw(study)
    larger = draw(study, participants=14)
    assert larger.codes[:12] == study.codes and len(horizon_trials(larger, larger.codes[13])) == 600
    assert before.items() < contents(study.folder / "stimuli").items()


@pytest.mark.parametrize(
    ("file", "old", "new_text", "message"),
    [
        (
            "protocol.toml",
            "rounds = 100",
            "rouds = 100",
            "no. 4 > bandit: unknown key 'rouds'. Did you mean 'rounds'",
        ),
        ("protocol.toml", "rounds = 100", "rounds = 0", "rounds > for everyone: 0 is not allowed"),
        ("protocol.toml", "rounds = 100", "rounds = true", "rounds cannot be true or false"),
        ("protocol.toml", "rounds = 100", "rounds = 101", "has 100 rounds of 101"),
        ("protocol.toml", "rounds = 100", "rounds = { a = 5 }", "Use the same labels"),
        ("protocol.toml", "sd = 15", "sd = -1", "bandit > sd: -1 is not allowed"),
        ("protocol.toml", "sd = 15", "sd = nan", "bandit > sd"),
        ("protocol.toml", "[65, 50, 35]", "[165, 50, 35]", "within 0 to 100"),
        ("protocol.toml", "= 0.05", "= 0,05", "line 11"),
        ("protocol.toml", '"EUR"', "“EUR”", "straight quotes"),
        ("protocol.toml", "= 1500", "= 0", "bandit_points_per_unit"),
        ("protocol.toml", '"bomb"', '"bom"', "unknown kind 'bom'"),
        ("protocol.toml", '"debriefing"', '"consent"\nname = "again"', "must be the first step"),
        ("protocol.toml", '"maximization"', '"../x"', "Start with a letter"),
        ("protocol.toml", '"maximization"', '"grit"', "grit.toml is missing"),
        ("protocol.toml", '"2", "3"]', '"1", "3"]', "two meanings"),
        ("protocol.toml", "format = 1", "format = 2", "Upgrade"),
        ("roster.csv", "participant", "person", "participant"),
        ("roster.csv", "\n1,", "\n1,0", "line 2"),
        ("roster.csv", ",set1", ",set9", "Unknown set 'set9'"),
        ("stimuli/sets.csv", "set1,2,", "set1,1,", "each round once"),
        ("stimuli/sets.csv", "set1,2,", "set1,2,x", "line 3"),
        ("stimuli/sets.csv", "set1,2,", "set1,2,9", "round 2, arm1"),
        ("text/instructions.txt", "{rounds}", "{ronds}", "Did you mean 'rounds'"),
        ("text/screens.toml", 'back = "Back"', "", "add the line back"),
        ("text/comprehension.toml", "correct = 2", "correct = 4", "counting from 1"),
        ("scales/maximization.toml", '"max2"', '"max1"', "two items have the id 'max1'"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(fresh, command, file, old, new_text, message):
    study = fresh("study1")
    path = study.folder / file
    path.write_text(path.read_text("utf-8").replace(old, new_text, 1), "utf-8")
    code, printed, error = command("check", study.folder, "--no-display")
    said = re.sub(r"\s+", " ", printed + error)
    assert code == 1 and message in said and str(study.folder) in said


@pytest.mark.parametrize("preset", ["study3", "horizon-short"])
def test_files_saved_again_by_excel_and_notepad_mean_the_same(fresh, preset):
    study = fresh(preset)
    code = study.codes[0]
    play(study, code)

    def meaning():
        again = Study.open(study.folder)
        record = record_of(again, code)
        facts = (record.earnings, record.scores(again), record.finished, record.elapsed)
        return fingerprint(again), again.roster, assignment_digest(again, code), facts

    before = meaning()
    for path in study.folder.rglob("[!.]*.*"):
        if path.suffix == ".csv":
            table = pd.read_csv(path, dtype=str).rename(columns=str.upper)
            text = table.replace(r"^(\d+)\.(\d+)$", r"\1,\2", regex=True).to_csv(
                sep=";", index=False
            )
            text += ";" * (table.shape[1] - 1) + "\n"
        else:
            text = path.read_text("utf-8")
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert meaning() == before


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_text_in_another_encoding_is_refused_with_the_fix(fresh, encoding):
    study = fresh()
    (study.folder / "text/instructions.txt").write_text("# Café", encoding=encoding)
    with pytest.raises(ManyarmsError, match="instructions.txt is not UTF-8.*Save As"):
        require_playable(study)


def test_the_preflight_finds_characters_that_the_font_lacks(fresh):
    pytest.importorskip("psychopy")
    study = fresh("study1")
    results = check(study, display=False).set_index("check")["result"]
    assert set(results.drop(["staff PIN", "scales"])) == {"ok"}
    study = edit(study, "Welcome", "ようこそ, Zoë", "text/consent.txt")
    _, result, detail = check(study, display=False).iloc[-1]
    assert result == "FAILED" and "consent.txt uses う こ そ よ," in detail
