import errno
import os
import shutil
import signal
import sys
from itertools import count
from random import Random

import pytest

from manyarms.errors import ManyarmsError
from manyarms.instruments.bomb import BombChoice, BombOutcome
from manyarms.sessions.running.recorder import open_recorder
from manyarms.sessions.running.records import table_path
from manyarms.sessions.running.runner import Closed, Session, StaffCall
from manyarms.sessions.study.creation import draw
from manyarms.tasks.game import Turn
from manyarms.tasks.prompts import Response
from tests.sessions.helpers import Scripted, answers_of, at_round, edit, play, record_of

posix_only = pytest.mark.skipif(os.name != "posix", reason="Needs fork and resource limits")
WATCHED = ("game.py", "bomb.py", "scales.py", "questions.py", "recorder.py", "disk.py")
HORIZON = 'kind = "horizon"\ngames = 16\ndifferences = [8]\n\n[[steps]]\nkind = "demographics"'


def play_watched(study, code, watcher):
    """Play, calling `watcher` at each call and return of the rules, the runner and the recorder."""
    with open_recorder(study, code) as recorder:
        session = Session(study, recorder, Scripted(study, code), Random(1))
        sys.setprofile(lambda frame, *_: frame.f_code.co_filename.endswith(WATCHED) and watcher())
        try:
            session.run()
        finally:
            sys.setprofile(None)


def killed_after(study, code, moments):
    if not (child := os.fork()):
        passed = count()
        try:
            play_watched(study, code, lambda: next(passed) == moments and os.kill(os.getpid(), 9))
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_200_kills_at_random_points_change_no_row(fresh, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)  # a kill keeps what the system has taken
    study = edit(fresh("study1"), 'kind = "demographics"', HORIZON)
    study = draw(edit(study, "rounds = 100", "rounds = 30"))
    code, chance, moments = study.codes[0], Random(3), count()
    play_watched(study, code, lambda: next(moments))
    expected, length = answers_of(study, code), next(moments)
    assert all(expected.values())
    kills, steps = 0, set()
    while kills < 200:
        shutil.rmtree(study.data / code)
        while killed_after(study, code, chance.randrange(length // 3)):
            kills += 1
            for path in sorted((study.data / code).glob("*.csv")):
                if chance.random() < 0.2:  # as a power cut might leave it
                    with path.open("ab") as file:
                        last = path.read_bytes().splitlines(keepends=True)[-1:] or [b"\0" * 9]
                        file.write(
                            last[0][: chance.randrange(8)] if last[0].endswith(b"\n") else b""
                        )
        assert answers_of(study, code) == expected
        record = record_of(study, code)
        assert record.finished
        events = record.tables["events"]
        steps |= {row["step"] for row in events if row["event"] == "resumed"}
    assert {"bandit", "horizon", "thinking_style"} <= steps


@pytest.mark.parametrize("kept", [1, 30, -30, -2])
def test_a_half_written_line_is_neither_paid_nor_kept(fresh, kept):
    study, whole = fresh(), fresh(name="whole")
    code = study.codes[0]
    play(whole, code)
    play(study, code, at_round(20))
    path = table_path(study.data / code, code, "bandit")
    *lines, last = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines) + last[:kept])
    assert len(record_of(study, code).paid("bandit")) == 19
    play(study, code)
    assert answers_of(study, code) == answers_of(whole, code)


def test_a_last_line_that_lacks_only_its_newline_is_not_replayed(fresh):
    study = fresh()
    code = study.codes[0]
    play(study, code, at_round(20))
    before = record_of(study, code).tables["bandit"]
    path = table_path(study.data / code, code, "bandit")
    path.write_bytes(path.read_bytes().rstrip())
    play(study, code, seed=2)
    assert record_of(study, code).tables["bandit"][:30] == before
    assert len(record_of(study, code).paid("bandit")) == 100


def test_a_file_sorted_and_saved_in_a_spreadsheet_resumes(fresh):
    study, whole = fresh(), fresh(name="whole")
    code = study.codes[0]
    play(whole, code)
    play(study, code, at_round(20))
    path = table_path(study.data / code, code, "bandit")
    header, *rows = path.read_text("utf-8").replace(",", ";").replace(".", ",").splitlines()
    path.write_text("\n".join([header, *reversed(rows)]), "utf-8", newline="\r\n")
    play(study, code)
    assert answers_of(study, code) == answers_of(whole, code)


@pytest.mark.parametrize("mishap", ["folder moved", "file deleted", "file overwritten"])
def test_a_mishap_to_the_files_in_mid_session_loses_nothing(fresh, tmp_path, mishap):
    study, whole = fresh(), fresh(name="whole")
    code = study.codes[0]
    path = table_path(study.data / code, code, "bandit")
    play(whole, code)
    play(study, code, at_round(20))
    happen = {
        "folder moved": lambda: study.data.rename(tmp_path / "away"),
        "file deleted": path.unlink,
        "file overwritten": lambda: path.write_text("notes\n"),
    }

    def script(prompt):
        if isinstance(prompt, Turn) and len(prompt.history) == 20:
            happen[mishap]()
        if isinstance(prompt, StaffCall):
            return Response((tmp_path / "away").rename(study.data))
        return None

    play(study, code, script)
    assert answers_of(study, code) == answers_of(whole, code)
    kept = [backup.read_text() for backup in path.parent.glob("*.bak")]
    assert kept == ["notes\n"] * (mishap == "file overwritten")


def test_each_choice_is_on_disk_before_its_reward_is_shown(fresh):
    study = fresh()
    code, on_disk = study.codes[0], []

    def script(prompt):
        if isinstance(prompt, Turn) and not prompt.practice:
            on_disk.append((len(prompt.history), len(record_of(study, code).paid("bandit"))))

    play(study, code, script)
    assert on_disk == [(played, played) for played in range(101)]


def test_a_full_disk_pauses_for_staff_and_loses_nothing(fresh, monkeypatch):
    study, whole = fresh(), fresh(name="whole")
    code, full, calls = study.codes[0], [False], []
    play(whole, code)

    def fsync(file):
        if full[0]:
            raise OSError(errno.ENOSPC, "No space left on device")

    def script(prompt):
        if isinstance(prompt, StaffCall):
            calls.append((prompt.text, len(record_of(study, code).paid("bandit"))))
            full[0] = len(calls) < 2
            return Response(True)
        full[0] = isinstance(prompt, Turn) and len(prompt.history) == 50
        return None

    monkeypatch.setattr(os, "fsync", fsync)
    with open_recorder(study, code) as recorder:
        Session(study, recorder, Scripted(study, code, script)).run()
    assert [rows for _, rows in calls] == [50, 50] and "No space left" in calls[0][0]
    assert answers_of(study, code) == answers_of(whole, code)


def test_the_bomb_is_placed_by_the_system_and_cannot_be_retaken(fresh):
    study = fresh("study1")

    def stop_at_outcome(prompt):
        if isinstance(prompt, BombOutcome):
            raise Closed

    code, places = study.codes[0], set()
    for _ in range(6):
        shutil.rmtree(study.data / code, ignore_errors=True)
        with pytest.raises(Closed), open_recorder(study, code, durable=False) as recorder:
            Session(study, recorder, Scripted(study, code, stop_at_outcome)).run()
        places.add(record_of(study, code).bomb[1])
    assert len(places) > 1
    taken = record_of(study, code).bomb
    assert not any(isinstance(prompt, BombChoice) for prompt in play(study, code, seed=5))
    assert record_of(study, code).bomb == taken


def test_a_finished_code_and_one_in_use_are_refused(fresh):
    study = fresh()
    first, second = study.codes[:2]
    play(study, first)
    with pytest.raises(ManyarmsError, match="already finished"):
        play(study, first)
    with open_recorder(study, second), pytest.raises(ManyarmsError, match="in a session now"):
        play(study, second)


def test_a_participant_cannot_resume_on_another_set(fresh):
    study = fresh()
    code = study.codes[0]
    play(study, code, at_round(5))
    name = study.roster[code].sets[0]
    other = "set1" if name != "set1" else "set2"
    with pytest.raises(ManyarmsError, match="changed after their session began"):
        play(edit(study, f"{code},,{name}", f"{code},,{other}", "roster.csv"), code)
