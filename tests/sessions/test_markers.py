"""Markers and onsets, with a pseudo-terminal and a real LSL inlet as the receivers."""

import re
import secrets
import shutil
import sys
import threading
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import manyarms
from manyarms import ManyarmsError
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.markers import devices
from manyarms.sessions.markers import sender as sending
from manyarms.sessions.markers.devices import sender_for
from manyarms.sessions.markers.settings import Codes
from manyarms.sessions.running.recorder import open_recorder
from manyarms.sessions.running.records import read_record
from manyarms.sessions.running.runner import Closed, Session, StaffCall
from manyarms.sessions.running.station import Station
from manyarms.sessions.study.creation import draw
from manyarms.sessions.study.fingerprint import fingerprint
from manyarms.sessions.study.folder import Study
from manyarms.tasks.prompts import Response
from tests import xvfb
from tests.receivers import Inlet, Terminal
from tests.sessions.helpers import (
    Scripted,
    at_round,
    code_of,
    copy_now,
    edit,
    is_bandit,
    play,
    record_of,
    saved_by_excel,
    sit,
)
from tests.test_docs import blocks
from tests.xvfb import seated, virtual_screen, wait_for

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Needs a pseudo-terminal")
PROTOCOL = """
{markers}

[payment]
bandit_points_per_unit = 10

[[steps]]
kind = "bandit"
practice_rounds = 0
rounds = 4
endowment = 40
{timing}
rewards = {{ means = [5, 0, -5], sd = 0 }}

[[steps]]
kind = "earnings"
"""
PACED = (
    "interval_seconds = 0.2\nfixation_seconds = 0.3\ndelay_seconds = 0.4\nfeedback_seconds = 0.5"
)
OUTCOMES = {"5": 50, "0": 51, "-5": 52}


@pytest.fixture
def design(fresh):
    def make(markers="", timing=""):
        study = fresh(key=False)
        text = PROTOCOL.format(markers=markers and f"[markers]\n{markers}", timing=timing)
        (study.folder / "protocol.toml").write_text(text)
        return draw(study.folder)

    return make


@pytest.fixture
def terminal(tmp_path):
    return Terminal(tmp_path / "port")


@pytest.fixture
def inlet():
    return Inlet(f"test-{secrets.token_hex(4)}")


def marked(study, script=None, **options):
    with sender_for(study) as sender:
        return play(study, study.codes[0], script, sender=sender, **options)


def onsets_of(study, code=None):
    return record_of(study, code or study.codes[0]).tables["onsets"]


def codes_in(rows):
    return [int(row["code"]) for row in rows]


def test_markers_that_share_a_flip_each_have_a_pulse_and_a_rest(design, terminal):
    study = design(terminal.table)
    buttons = iter([0, 1, 2, 0])
    with terminal:
        marked(study, lambda p: is_bandit(p) and p.open and Response(next(buttons), 1, "key"))
    rounds = record_of(study, study.codes[0]).paid("bandit")
    outcomes = [OUTCOMES[row["reward"]] for row in rounds]
    assert set(outcomes) == {50, 51, 52}
    wanted = [1, 20, 3, 31, outcomes[0], 20, 32, outcomes[1], 20, 33, outcomes[2], 20, 31]
    assert terminal.codes == codes_in(onsets_of(study)) == [*wanted, outcomes[3]]
    line = [code for code, _ in terminal.heard]
    assert line[0] == line[-1] == 0 and not any(a and b for a, b in pairwise(line))
    feedback, choice = onsets_of(study)[4:6]
    assert feedback["onset"] == choice["onset"] and (feedback["round"], choice["round"]) == (
        "1",
        "2",
    )
    assert float(feedback["sent"]) < float(choice["sent"])


def test_each_event_has_its_onset_and_the_studys_own_code(design, terminal):
    rating = "deadline_seconds = 60\nrating = { text = 'Sure?', rounds = [1] }"
    codes = "codes = { fixation = 99, interval = 0, response = [101, 102, 104] }"
    study = design(f"{terminal.table}\n{codes}", f"{PACED}\n{rating}")
    with terminal:
        marked(study, lambda p: is_bandit(p) and p.open and len(p.history) == 1 and Response(None))
    rows, played = onsets_of(study), record_of(study, study.codes[0]).paid("bandit")[0]
    first, second = ([row for row in rows if row["round"] == n] for n in "12")
    outcome = {"5": "gain", "0": "zero", "-5": "loss"}[played["reward"]]
    events = ["interval", "fixation", "choice", "response", "rating", "rated", outcome]
    assert [row["event"] for row in first] == events
    gaps = [float(b["onset"]) - float(a["onset"]) for a, b in pairwise([*first, second[0]])]
    assert gaps == pytest.approx([0.2, 0.3, float(played["rt"]), 0.4, 2, 0, 0.5], abs=2e-4)
    assert [row["code"] for row in second] == ["", "99", "20", "40"]
    assert int(first[3]["code"]) == [101, 102, 104][int(played["button"]) - 1]
    assert terminal.codes == codes_in(row for row in rows if row["code"])


def test_a_forced_trial_has_its_own_marker(fresh):
    study = edit(fresh("horizon-short"), "[payment]", "[markers]\ndevice = 'lsl'\n[payment]")

    def stop(prompt):
        if len(getattr(prompt, "history", ())) == 4:
            raise Closed

    play(study, study.codes[0], stop)
    offers = [row["event"] for row in onsets_of(study) if row["code"] in ("20", "21")]
    assert offers == ["forced"] * 4 + ["choice"]


def test_a_stream_outlives_participants_and_is_announced_on_loopback(design, inlet):
    study = design(inlet.table)
    with sender_for(study) as sender, inlet:
        wait_for(lambda: not sender.problem(study), "the inlet")
        for code in study.codes[:2]:
            play(study, code, sender=sender)
        rows = onsets_of(study) + onsets_of(study, study.codes[1])
        wait_for(lambda: len(inlet.codes) == len(rows), "the markers")
        sockets = psutil.Process().net_connections()
    assert inlet.codes == codes_in(rows)
    assert {each.laddr.ip for each in sockets if each.laddr.port == 16571} == {"127.0.0.1"}


def test_only_the_staff_can_begin_a_session_that_nothing_records(design, inlet):
    study = design(inlet.table)
    prompts = marked(study, lambda prompt: isinstance(prompt, StaffCall) and Response(True))
    assert "No program is recording" in prompts[0].text and "will be lost" in prompts[1].text
    record = record_of(study, study.codes[0])
    assert record.finished and record.count("markers_failed") == 1
    assert not any(row["sent"] for row in record.tables["onsets"])
    assert "markers lost" in set(manyarms.audit(study.folder)["topic"])


def test_a_device_that_is_plugged_in_when_the_staff_are_called_serves(design, terminal):
    study = design(terminal.table)
    prompts = marked(
        study, lambda p: isinstance(p, StaffCall) and terminal.__enter__() and Response(True)
    )
    terminal.__exit__()
    assert str(terminal.port) in prompts[0].text and is_bandit(prompts[2])
    assert terminal.codes == codes_in(onsets_of(study))


def test_an_unplugged_device_is_logged_is_tried_again_and_loses_no_choice(design, terminal):
    study = design(terminal.table)

    def script(prompt):
        if is_bandit(prompt) and prompt.open and (played := len(prompt.history)) in (1, 3):
            before = {1: 6, 3: 12}[played]
            wait_for(lambda: len(onsets_of(study)) == before, "the rows so far")
            terminal.__exit__() if played == 1 else terminal.__enter__()
            wait_for(lambda: played == 1 or len(terminal.heard) > heard[0], "a reset, unasked")
            heard[0] = len(terminal.heard)

    heard = [0]
    with terminal:
        marked(study, script)
    record = record_of(study, study.codes[0])
    news = [row["event"] for row in record.tables["events"] if "markers" in row["event"]]
    assert news == ["markers_failed", "markers_restored"] and record.rounds == 4
    rows = record.tables["onsets"]
    assert [bool(row["sent"]) for row in rows] == [True] * 6 + [False] * 6 + [True] * 2
    assert terminal.codes == codes_in(row for row in rows if row["sent"])


def test_the_monitor_shows_that_markers_are_being_lost(design, terminal):
    study, seen = design(terminal.table), []
    station, code = Station(study, pilot=False), study.codes[0]

    def script(prompt):
        if is_bandit(prompt) and prompt.finished:
            session.onsets.settle()
            station.link.exchange()
            seen.extend(manyarms.monitor(study)["attention"])
        return isinstance(prompt, StaffCall) and Response(True)

    with station.markers, open_recorder(study, code) as recorder:
        player = Scripted(study, code, script)
        session = Session(study, recorder, player, sender=station.markers)
        station.sitting, station.state = (session, player), "playing"
        session.run()
    assert seen == ["markers are not being sent"]


def test_a_port_that_stops_taking_data_is_logged(design, terminal):
    import termios

    study = design(terminal.table)

    def stall(prompt):
        if is_bandit(prompt) and len(prompt.history) == 1:
            termios.tcflow(terminal.theirs, termios.TCOOFF)

    with terminal:
        marked(study, stall)
    record = record_of(study, study.codes[0])
    assert record.rounds == 4 and record.count("markers_failed") == 1


def test_a_driver_that_hangs_holds_up_no_round_and_sends_nothing_late(
    design, terminal, monkeypatch
):
    study, freed, write = design(terminal.table), threading.Event(), devices.SerialLine._set
    monkeypatch.setattr(sending, "HANG_SECONDS", 0.3)
    monkeypatch.setattr(
        devices.SerialLine, "_set", lambda line, c: (c == 20 and freed.wait(), write(line, c))
    )
    with terminal, sender_for(study) as sender:
        play(study, study.codes[0], sender=sender)
        record = record_of(study, study.codes[0])
        freed.set()
        wait_for(lambda: not sender.problem(study), "the driver")
    assert record.finished and record.rounds == 4 and len(record.tables["onsets"]) == 14
    (failure,) = (row for row in record.tables["events"] if row["event"] == "markers_failed")
    assert "does not answer" in failure["detail"] and terminal.codes == [1, 20]


def test_a_parallel_port_is_pulsed_through_psychopy(design, monkeypatch):
    """No port is at hand, so this shows only what is asked of PsychoPy's driver."""
    written = []
    port = SimpleNamespace(setData=written.append, readData=lambda: written[-1])
    driver = SimpleNamespace(ParallelPort={"0x0378": port}.__getitem__)
    monkeypatch.setitem(sys.modules, "psychopy.parallel", driver)
    monkeypatch.setattr(devices, "sys", SimpleNamespace(platform="win32"))
    study = design("device = 'parallel'\nport = '0x0378'")
    marked(study)
    assert written[2:] == [level for code in codes_in(onsets_of(study)) for level in (code, 0)]
    port.readData = lambda: 255  # as where there is no port
    with sender_for(study) as sender:
        assert "does not hold" in sender.problem(study)


def marker_check(study):
    return tuple(manyarms.check(study, display=False).set_index("check").loc["markers"])


def test_check_sends_a_marker_or_names_the_port(design, terminal):
    study = design(terminal.table)
    result, detail = marker_check(study)
    assert result == "FAILED" and str(terminal.port) in detail
    with terminal:
        assert marker_check(study)[0] == "ok"
    assert terminal.codes == [255]


def test_check_receives_its_own_stream(design, inlet):
    result, detail = marker_check(design(inlet.table))
    assert result == "ok" and "received" in detail


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("device = 'serial'", "name the serial port"),
        ("device = 'lsl'\nport = 'COM3'", "has no port"),
        ("device = 'usb'", "'lsl', 'serial' or 'parallel'"),
        ("device = 'lsl'\ncodes.gain = 256", "gain: 256 is not allowed"),
        ("device = 'lsl'\ncodes.gain = 32", "gain and response have the same code"),
        ("device = 'lsl'\ncodes.feedbak = 5", "unknown key 'feedbak'"),
        ("device = 'lsl'\ncodes.response = [31, 32]", "each of the 3 buttons"),
    ],
)
def test_an_impossible_table_is_refused(design, table, words):
    with pytest.raises(ManyarmsError, match=words):
        manyarms.run(design(table), pilot=True)


def test_a_cubicle_has_its_own_port_under_the_same_fingerprint(design, lab, terminal):
    study = design("device = 'serial'\nport = 'COM3'")
    before = fingerprint(study)
    study = edit(study, "'COM3'", f"'{terminal.port}-absent'\nports.c2 = '{terminal.port}'")
    assert fingerprint(study) == before
    with terminal:
        assert [marker_check(each)[0] for each in lab(study)] == ["warning", "FAILED", "ok"]
    assert fingerprint(edit(study, "[payment]", "codes.gain = 77\n[payment]")) != before


def test_a_pilot_sends_markers_and_a_simulated_player_does_not(design, terminal):
    study = design(terminal.table)
    with terminal:
        copy = Study.open(manyarms.simulate(study.folder, "random", participants=1))
        assert not terminal.heard and len(onsets_of(copy)) == 14
        marked(study, pilot=True)
    (pilot,) = (study.folder / "pilot").iterdir()
    assert terminal.codes == codes_in(read_record(pilot, study.codes[0]).tables["onsets"])


@pytest.mark.parametrize("timing", ["", "feedback_seconds = 1", "delay_seconds = 1", PACED])
def test_only_a_timed_study_has_onsets_and_they_are_no_task(design, timing):
    study = design(timing=timing)
    play(study, code := study.codes[0])
    kept = "delay" in timing
    assert (study.data / code / f"{code}_onsets.csv").exists() == kept
    assert ("onsets" in (study.data / code / "session.json").read_text()) == kept
    assert record_of(study, code).rounds == 4
    assert not any("onsets" in column for column in manyarms.pay(study))


def test_the_clock_runs_on_after_a_resume_even_from_excel_and_without_the_device(design):
    study = design("device = 'lsl'")
    play(study, code := study.codes[0], at_round(2))
    path = study.data / code / f"{code}_onsets.csv"
    path.write_bytes(saved_by_excel(path.read_bytes()))
    study = edit(study, "[markers]\ndevice = 'lsl'", "")
    play(study, code)
    rows = onsets_of(study)
    times = [float(row["onset"]) for row in rows]
    again = [(row["event"], row["round"]) for row in rows if row["sitting"] == "2"]
    assert times == sorted(times) and again[:2] == [("choice", "3"), ("resume", "")]


def test_onsets_are_copied_merged_and_erased(design, lab):
    staff, online, offline = lab(design(timing=PACED))
    for pc in (online, offline):
        sit(pc, code_of(pc))
    copy_now(online)
    manyarms.merge(staff, [offline.folder])
    for pc in (online, offline):
        assert onsets_of(staff, code_of(pc)) == onsets_of(pc, code_of(pc)) != []
    manyarms.erase(staff, gone := code_of(online), forfeit=True)
    copy_now(online)
    assert not list(staff.folder.parent.rglob(f"{gone}_onsets.csv"))


def test_an_onset_left_on_a_dead_pc_is_no_conflict(design, lab, tmp_path):
    staff, dead, spare = lab(design(timing=PACED))
    code = code_of(dead)
    sit(dead, code, lambda prompt, _: at_round(2)(prompt))
    copy_now(dead)
    path = staff.data / code / f"{code}_onsets.csv"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    assert manyarms.move(staff, code, "c2") == 2
    sit(spare, code)
    copy_now(spare)
    manyarms.merge(staff, [shutil.copytree(dead.folder, tmp_path / "rescued")])
    assert not conflicts(staff) and onsets_of(staff, code) == onsets_of(spare, code)


@pytest.mark.skipif(not xvfb.AVAILABLE, reason="Needs Xvfb, xdotool, openbox, PsychoPy")
@pytest.mark.parametrize("device", ["terminal", "inlet"])
def test_a_real_window_marks_a_session_through_a_kill(design, device, request, tmp_path):
    receiver = request.getfixturevalue(device)
    study = design(receiver.table)
    code = study.codes[0]
    run = ("run", study.folder, "--participant", code)
    log = study.data / code / f"{code}_onsets.csv"

    def attached():
        """The recorder has a connection to the program, so it need not wait for the staff."""
        sockets = psutil.Process(seat.process.pid).net_connections("tcp")
        return device == "terminal" or any(each.status == "ESTABLISHED" for each in sockets)

    with virtual_screen() as screen, receiver:
        for first, buttons, rows in ((1, "12", 9), (3, "31", 16)):
            with seated(screen, tmp_path, *run) as seat:
                wait_for(lambda: seat.text and attached(), "the recorder")
                seat.skip_to(f"{first} of 4")
                seat.press(*buttons)
                wait_for(lambda n=rows: log.read_text().count("\n") > n, "the onsets")
                wait_for(lambda n=rows: len(receiver.codes) == n, "the markers")
    rows, rounds = onsets_of(study), record_of(study, code).paid("bandit")
    assert receiver.codes == codes_in(rows) and all(row["sent"] for row in rows)
    offered = {row["round"]: float(row["onset"]) for row in rows if row["event"] == "choice"}
    waits = [float(r["onset"]) - offered[r["round"]] for r in rows if r["event"] == "response"]
    assert waits == pytest.approx([float(row["rt"]) for row in rounds], abs=2e-4)
    if device == "inlet":
        # Stamps and onsets are one reading on two clocks, whatever the delay of either.
        shifts = [at - float(row["onset"]) for at, row in zip(receiver.stamps, rows, strict=True)]
        assert shifts == pytest.approx([shifts[0]] * len(rows), abs=0.05)


def test_the_docs_tables_are_valid_and_list_the_default_codes(design):
    page = Path(__file__).parents[2] / "docs/markers.md"
    device, codes = blocks(page, "toml")
    assert design(device.removeprefix("[markers]") + codes).protocol.markers.codes.fixation == 8
    listed = {}
    for names, numbers in re.findall(r"^\| (`[a-z`, ]+) \| ([\d, ]+) \|", page.read_text(), re.M):
        listed |= zip(re.findall(r"\w+", names), map(int, numbers.split(",")), strict=True)
    assert listed == Codes().model_dump(exclude={"response"})
