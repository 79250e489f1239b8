import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from sessions import courier, cubicles
from sessions.bank import bank_details, purge
from sessions.copying import conflicts, settle
from sessions.courier import Courier
from sessions.erasing import erase
from sessions.launch import Desk, require_allotted
from sessions.monitor import monitor, overview
from sessions.records import read_records
from sessions.runner import Session
from sessions.status import Status
from sessions.study import Study
from tasks.bandit.rules import BanditTurn
from tasks.errors import ManyarmsError
from tests.sessions.helpers import (
    IBAN,
    Scripted,
    answers_of,
    at_round,
    edit,
    files_holding,
    gives_account,
    play,
    record_of,
)
from tests.xvfb import wait_for


@pytest.fixture
def lab(fresh, tmp_path):
    def set_up(preset="bandit", count=2, offline=False):
        staff, names = fresh(preset), [f"c{number}" for number in range(1, count + 1)]
        (tmp_path / "bank").mkdir()
        cubicles.set_pin(staff, "open sesame")
        if not offline:
            cubicles.set_bank_folder(staff, tmp_path / "bank")
        cubicles.allot(staff, names)
        return staff, *(cubicles.cubicle(staff, n, tmp_path / n, offline=offline) for n in names)

    return set_up


def code_of(cubicle):
    return next(code for code, name in cubicle.allotment.items() if name == cubicle.cubicle_name)


def courier_of(cubicle):
    return Courier(cubicle, lambda: Status(cubicle=cubicle.cubicle_name, state="closed"), 0.2)


def copy_now(cubicle):
    with courier_of(cubicle) as link:
        pass
    assert not link.problem


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()}


def test_twelve_cubicles_lose_and_duplicate_nothing_when_the_shared_folder_goes_away(lab, tmp_path):
    staff, *pcs = lab(count=12)
    away = tmp_path / "away"
    gates = {
        30: threading.Barrier(12, lambda: staff.folder.rename(away), timeout=120),
        70: threading.Barrier(12, lambda: away.rename(staff.folder), timeout=120),
    }

    def sit(pc):
        code = code_of(pc)

        def script(prompt):
            played = len(prompt.history) if isinstance(prompt, BanditTurn) else 0
            if played == 20:
                wait_for(
                    lambda: (staff.data / code / f"{code}_bandit.csv").exists(), "a first copy"
                )
            if played == 60:
                wait_for(lambda: link.problem, "the outage to be noticed")
                assert not staff.folder.exists()
            if played in gates:
                gates[played].wait()

        with courier_of(pc) as link:
            play(pc, code, script)
            wait_for(lambda: contents(pc.data / code) == contents(staff.data / code), "catching up")

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(sit, pcs))
    records = read_records(staff)
    assert sorted(record.code for record in records) == sorted(staff.codes)
    for record in records:
        assert [int(row["round"]) for row in record.paid("bandit")] == list(range(1, 101))
    assert not conflicts(staff) and overview(staff).startswith("12 finished, 0 unfinished")
    assert all(len(read_records(pc)) == 1 for pc in pcs)


def test_a_session_starts_and_ends_while_the_shared_folder_hangs(lab, monkeypatch):
    staff, pc, _ = lab()
    code, released, reach = code_of(pc), threading.Event(), courier.shared_study
    monkeypatch.setattr(courier, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(courier, "shared_study", lambda study: released.wait() and reach(study))
    desk = Desk(pc, pilot=False)
    with desk.courier, ExitStack() as sitting:
        Session(pc, desk.admit(code, sitting), Scripted(pc, code)).run()
    assert "does not answer" in desk.courier.problem and not read_records(staff)
    released.set()
    wait_for(lambda: contents(pc.data / code) == contents(staff.data / code), "catching up")


def test_a_code_runs_only_in_its_own_cubicle_and_each_gets_every_condition(lab):
    staff, first, second = lab("study3")
    require_allotted(first, code_of(first))
    for elsewhere in (second, staff):
        with pytest.raises(ManyarmsError, match="allotted to c1"):
            require_allotted(elsewhere, code_of(first))
    pairs = {(name, staff.roster[code].condition) for code, name in staff.allotment.items()}
    assert len(pairs) == 8
    assert not files_holding(staff.folder.parent, "open sesame")


def test_a_participant_moves_from_a_dead_pc_and_its_extra_rows_are_flagged(lab):
    staff, dead, spare = lab()
    code = code_of(dead)
    play(dead, code, at_round(40))
    copy_now(dead)
    play(dead, code, at_round(43))  # never copied
    assert cubicles.move(staff, code, "c2") == 50
    with ExitStack() as sitting:
        recorder = Desk(spare, pilot=False).admit(code, sitting)
        assert len(recorder.record.paid("bandit")) == 40
        Session(spare, recorder, Scripted(spare, code)).run()
    copy_now(spare)
    for _ in range(2):
        copy_now(dead)
    with pytest.raises(ManyarmsError, match="allotted to c2"):
        require_allotted(dead, code)
    (kept,) = (staff.folder / "conflicts" / code).iterdir()
    assert conflicts(staff) == [code] and code in overview(staff)
    assert contents(kept) == contents(dead.data / code)
    assert [row["cubicle"] for row in record_of(staff, code).paid("bandit")] == ["c1"] * 40 + [
        "c2"
    ] * 60

    settle(staff, code, use=kept.name)
    copy_now(spare)
    assert not conflicts(staff) and len(record_of(staff, code).paid("bandit")) == 43
    assert len(list((staff.folder / "conflicts" / code).iterdir())) == 1


def test_a_revived_pc_does_not_replay_what_was_played_elsewhere(lab):
    staff, first, second = lab()
    code = code_of(first)
    play(first, code, at_round(5))
    cubicles.move(staff, code, "c2")
    play(second, code, at_round(50))
    copy_now(second)
    cubicles.move(staff, code, "c1")
    with ExitStack() as sitting, pytest.raises(ManyarmsError, match="another cubicle"):
        Desk(first, pilot=False).admit(code, sitting)


def test_two_studies_cannot_share_a_bank_folder(lab, fresh, tmp_path):
    lab()
    with pytest.raises(ManyarmsError, match="another study's"):
        cubicles.set_bank_folder(fresh(name="twin"), tmp_path / "bank")


def test_offline_cubicles_merge_and_bank_details_move_only_on_request(lab, tmp_path):
    staff, pc, other = lab("study1", offline=True)
    code = code_of(pc)
    play(pc, code, at_round(10))
    older = shutil.copytree(pc.folder, tmp_path / "stick")
    play(pc, code, gives_account)
    outcomes = cubicles.merge(staff, [pc.folder, older, other.folder])["outcome"]
    assert list(outcomes) == ["copied", "up to date"]
    assert answers_of(staff, code) == answers_of(pc, code) and not bank_details(staff)
    cubicles.merge(staff, [pc.folder], bank_details=True)
    assert files_holding(tmp_path, IBAN) == [staff.private / "details" / f"{code}.json"]


def test_bank_details_go_to_the_staff_only_folder_alone_and_can_be_purged(lab, tmp_path):
    staff, pc, other = lab("study1")
    code = code_of(pc)
    play(pc, code, gives_account)
    copy_now(pc)
    copy_now(other)
    for secret in (IBAN, "Test Holder"):
        assert files_holding(tmp_path, secret) == [tmp_path / "bank" / f"{code}.json"]
    assert bank_details(staff)[code].name == "Test Holder" and not bank_details(other)
    (staff.private / "transfers").mkdir(parents=True)
    (staff.private / "transfers" / "batch.xml").write_text(IBAN)
    assert purge(staff) == 1 and not files_holding(tmp_path, IBAN)


def test_erasing_reaches_every_copy_and_nothing_brings_the_data_back(lab, tmp_path):
    staff, pc, other = lab("study1")
    code, stays = code_of(pc), code_of(other)
    for cubicle in (pc, other):
        play(cubicle, code_of(cubicle), gives_account if cubicle is pc else None)
    stick = shutil.copytree(pc.folder, tmp_path / "stick")
    copy_now(pc)
    copy_now(other)
    (staff.results / "fits").mkdir(parents=True)
    (staff.results / "fits" / "fit.nc").write_text(code)
    (staff.folder / "participants.csv").write_text(f"participant;iq\n{code};99\n{stays};101\n")
    erase(staff.folder, code.lower())
    copy_now(pc)
    cubicles.merge(staff, [stick], bank_details=True)
    assert {path.name for path in files_holding(tmp_path, code)} == {
        "roster.csv",
        "allotment.csv",
        "erased.txt",
    }
    assert not files_holding(tmp_path, IBAN)
    assert [record.code for record in read_records(staff)] == [stays]
    with pytest.raises(ManyarmsError, match="erased"):
        require_allotted(pc, code)


def test_the_monitor_shows_a_live_session_then_its_silence(lab, monkeypatch, command):
    staff, pc, _ = lab()
    code, desk, seen = code_of(pc), Desk(pc, pilot=False), []

    def script(prompt):
        if isinstance(prompt, BanditTurn) and len(prompt.history) == 37:
            player.notify("focus_lost", "")
            with desk.courier:
                seen.append(session.saved.earnings.total)

    with ExitStack() as sitting:
        player = Scripted(pc, code, script)
        player.paused_at = None
        session = Session(pc, desk.admit(code, sitting), player)
        desk.sitting, desk.state = (session, player), "playing"
        session.run()
    live, idle = monitor(staff).to_dict("records")
    assert (live["participant"], live["step"], live["progress"]) == (code, "bandit (2/3)", "37/100")
    assert (live["earnings"], live["focus_losses"]) == (f"EUR {seen[0]}", 1)
    assert (idle["cubicle"], idle["state"]) == ("c2", "not started")
    assert "37/100" in command("monitor", staff.folder, "--once")[1]
    monkeypatch.setattr("time.time", lambda: (staff.folder / "status/c1.json").stat().st_mtime + 90)
    assert monitor(staff)["attention"][0] == "no signal for 1:30"


def test_set_up_refuses_what_would_leak_or_overwrite(fresh, tmp_path):
    staff = fresh("study1")
    cubicles.allot(staff, ["c1"])
    with pytest.raises(ManyarmsError, match="needs a staff PIN"):
        cubicles.cubicle(staff, "c1", tmp_path / "c1")
    cubicles.set_pin(staff, "4711")
    with pytest.raises(ManyarmsError, match="staff-only"):
        cubicles.cubicle(staff, "c1", tmp_path / "c1")
    with pytest.raises(ManyarmsError, match="outside the study"):
        cubicles.set_bank_folder(staff, staff.data)
    with pytest.raises(ManyarmsError, match="is in use"):
        cubicles.cubicle(staff, "c1", fresh(name="other").folder, offline=True)
    with pytest.raises(ManyarmsError, match="not a copy"):
        cubicles.merge(staff, [edit(Study.open(tmp_path / "other"), "seed = 7", "seed = 8").folder])
