import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.sessions.cubicles import link, sync
from manyarms.sessions.cubicles import monitor as watching
from manyarms.sessions.cubicles import seating as cubicles
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.cubicles.link import Link
from manyarms.sessions.cubicles.monitor import monitor, overview
from manyarms.sessions.cubicles.status import Status
from manyarms.sessions.running.admission import refusal
from manyarms.sessions.running.records import read_records
from manyarms.sessions.running.runner import Session, WrapUp
from manyarms.sessions.running.station import Station
from manyarms.sessions.study.folder import Study
from manyarms.table_files import read_table
from manyarms.tasks.game import Turn
from tests.sessions.helpers import (
    IBAN,
    Scripted,
    answers_of,
    at_round,
    code_of,
    contents,
    copy_now,
    edit,
    files_holding,
    gives_account,
    iban_of,
    play,
    record_of,
    sit,
)
from tests.xvfb import wait_for


def link_of(cubicle, state="closed"):
    return Link(cubicle, lambda: Status(cubicle=cubicle.cubicle_name, state=state), interval=0.2)


def test_twelve_cubicles_lose_and_duplicate_nothing_when_the_shared_folder_goes_away(lab, tmp_path):
    staff, *pcs = lab(count=12)
    away = tmp_path / "away"
    gates = {
        30: threading.Barrier(12, lambda: staff.folder.rename(away), timeout=120),
        70: threading.Barrier(12, lambda: away.rename(staff.folder), timeout=120),
    }

    def take_part(pc):
        code = code_of(pc)

        def script(prompt):
            played = len(prompt.history) if isinstance(prompt, Turn) else 0
            if played == 20:
                wait_for(
                    lambda: (staff.data / code / f"{code}_bandit.csv").exists(), "a first copy"
                )
            if played == 60:
                wait_for(lambda: copying.problem, "the outage to be noticed")
                assert not staff.folder.exists()
            if played in gates:
                gates[played].wait()

        with link_of(pc) as copying:
            play(pc, code, script)
            wait_for(lambda: contents(pc.data / code) == contents(staff.data / code), "catching up")

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(take_part, pcs))
    records = read_records(staff)
    assert sorted(record.code for record in records) == sorted(staff.codes)
    for record in records:
        assert [int(row["round"]) for row in record.paid("bandit")] == list(range(1, 101))
    assert not conflicts(staff) and overview(staff).startswith("12 finished, 0 unfinished")
    assert all(len(read_records(pc)) == 1 for pc in pcs)


def test_a_session_starts_and_ends_while_the_shared_folder_hangs(lab, monkeypatch):
    staff, pc, _ = lab()
    code, released, reach = code_of(pc), threading.Event(), sync.shared_study
    monkeypatch.setattr(link, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(sync, "shared_study", lambda study: released.wait() and reach(study))
    station = Station(pc, pilot=False)
    with station.link, ExitStack() as sitting:
        Session(pc, station.admit(code, sitting), Scripted(pc, code)).run()
    assert "does not answer" in station.link.problem and not read_records(staff)
    released.set()
    wait_for(lambda: contents(pc.data / code) == contents(staff.data / code), "catching up")


def test_a_code_runs_only_in_its_own_cubicle_and_each_gets_every_condition(lab):
    staff, first, second = lab("study3")
    assert not refusal(first, code_of(first))
    for elsewhere in (second, staff):
        with pytest.raises(ManyarmsError, match="allotted to c1"):
            sit(elsewhere, code_of(first))
    pairs = {(name, staff.roster[code].condition) for code, name in staff.allotment.items()}
    assert len(pairs) == 8
    assert not files_holding(staff.folder.parent, "open sesame")


def test_offline_cubicles_merge_with_their_sealed_bank_details(lab, tmp_path):
    staff, pc, other = lab("study1", offline=True)
    code = code_of(pc)
    play(pc, code, at_round(10))
    older = shutil.copytree(pc.folder, tmp_path / "stick")
    play(pc, code, gives_account)
    outcomes = cubicles.merge(staff, [pc.folder, older, other.folder])["outcome"]
    assert list(outcomes) == ["copied", "up to date"]
    assert answers_of(staff, code) == answers_of(pc, code) and iban_of(staff, code) == IBAN
    assert not files_holding(tmp_path, IBAN) and not files_holding(tmp_path, "Test Holder")
    assert "locked" not in (pc.folder / "bank-key.toml").read_text()


def test_a_cubicle_holds_only_its_own_schedules_also_after_a_move(lab):
    staff, first, second = lab("horizon-short")

    def schedules(pc):
        return {path.stem for path in pc.folder.glob("stimuli/horizon/*")}

    code, own = code_of(first), set(first.own_codes)
    assert schedules(first) == own and len(own) == 6
    assert "FAILED" not in set(manyarms.check(first, display=False)["result"])
    cubicles.move(staff, code, "c2")
    copy_now(first)
    sit(second, code)
    assert schedules(first) == own - {code} and record_of(second, code).finished
    assert schedules(second) == set(staff.codes) - schedules(first)


def test_columns_that_staff_added_survive_and_stay_off_the_cubicles(lab):
    staff, first, _ = lab()
    for name in ("allotment.csv", "roster.csv"):
        table = read_table(staff.folder / name).rename(columns=str.title)
        table.assign(Seen_by="seen " + table["Participant"]).to_csv(
            staff.folder / name, sep=";", index=False
        )
    cubicles.move(staff, code_of(first), "c2")
    staff = manyarms.draw(staff.folder, participants=14)
    cubicles.allot(staff, ["c1", "c2"])
    copy_now(first)
    for name in ("allotment.csv", "roster.csv"):
        table = read_table(staff.folder / name)
        assert list(table["Seen_by"]) == [f"seen {code}" for code in staff.codes[:12]] + ["", ""]
    assert not files_holding(first.folder, "seen ")


def test_a_cut_short_session_is_shown_as_such(lab, command):
    staff, pc, _ = lab()
    play(pc, code_of(pc), at_round(7, WrapUp))
    copy_now(pc)
    assert overview(staff).startswith("0 finished, 1 cut short, 0 unfinished")
    assert list(manyarms.pay(staff)["status"]) == ["cut short"]
    assert "Cut short" in command("pay", staff.folder)[1]


@pytest.mark.parametrize("clock", [-3600, 3600])
def test_the_monitor_tells_a_dead_pc_from_one_whose_clock_is_wrong(lab, monkeypatch, clock):
    staff, pc, _ = lab()
    path, playing = staff.folder / "status/c1.json", link_of(pc, "playing")

    def send():
        playing.exchange()
        os.utime(path, (time.time() + clock,) * 2)

    send()
    monkeypatch.setattr(watching, "LISTEN_SECONDS", 0.2)
    assert monitor(staff)["state"][0] == "no signal"
    monkeypatch.setattr(watching, "LISTEN_SECONDS", 60)
    monkeypatch.setattr(time, "sleep", lambda seconds: send())
    pulse = watching.Pulse(staff)
    assert watching.cubicle_rows(staff, pulse)["state"][0] == "playing"
    later = time.monotonic() + 16
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert watching.cubicle_rows(staff, pulse)["state"][0] == "no signal"


def test_the_monitor_shows_a_live_session_then_its_silence(lab, monkeypatch, command):
    staff, pc, _ = lab()
    code, station, seen = code_of(pc), Station(pc, pilot=False), []

    def script(prompt):
        if isinstance(prompt, Turn) and len(prompt.history) == 37:
            player.notify("focus_lost", "")
            with station.link:
                seen.append(session.saved.earnings.total)

    with ExitStack() as sitting:
        player = Scripted(pc, code, script)
        session = Session(pc, station.admit(code, sitting), player)
        station.sitting, station.state = (session, player), "playing"
        session.run()
    live, idle = monitor(staff).to_dict("records")
    assert (live["participant"], live["step"], live["progress"]) == (code, "bandit (2/3)", "37/100")
    assert (live["earnings"], live["focus_losses"]) == (f"EUR {seen[0]}", 1)
    assert (idle["cubicle"], idle["state"]) == ("c2", "not started")
    assert "37/100" in command("monitor", staff.folder, "--once")[1]
    monkeypatch.setattr("time.time", lambda: (staff.folder / "status/c1.json").stat().st_mtime + 90)
    monkeypatch.setattr(watching, "LISTEN_SECONDS", 0)
    assert monitor(staff)["attention"][0] == "no signal for 1:30"


def test_set_up_refuses_what_would_leak_or_overwrite(fresh, tmp_path):
    staff = fresh("study1", key=False)
    cubicles.allot(staff, ["c1"])
    with pytest.raises(ManyarmsError, match="needs a staff PIN"):
        cubicles.cubicle(staff, "c1", tmp_path / "c1")
    cubicles.set_pin(staff, "4711")
    with pytest.raises(ManyarmsError, match="manyarms bank-key"):
        cubicles.cubicle(staff, "c1", tmp_path / "c1")
    manyarms.set_bank_key(staff, "four plain words here")
    with pytest.raises(ManyarmsError, match="in use"):
        cubicles.cubicle(staff, "c1", fresh(name="other").folder, offline=True)
    with pytest.raises(ManyarmsError, match="not a copy"):
        cubicles.merge(staff, [edit(Study.open(tmp_path / "other"), "seed = 7", "seed = 8").folder])


@pytest.mark.parametrize("name", ["NUL", "com1", "Aux", "LPT9"])
def test_names_that_windows_keeps_for_devices_are_refused(fresh, name):
    study = fresh()
    with pytest.raises(ManyarmsError, match="for a device"):
        cubicles.allot(study, [name])
    study = edit(study, study.codes[3], name, "roster.csv")
    found = manyarms.check(study, display=False).set_index("check")
    assert found.at["stimuli", "result"] == "FAILED"
    with pytest.raises(ManyarmsError, match="for a device"):
        play(study, name)
