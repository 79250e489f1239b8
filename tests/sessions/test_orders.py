"""Orders from the desk: only staff can give one, and it fires at most once and never late."""

import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.sessions.desk import room, sittings
from manyarms.sessions.desk.keys import DESKS, desks_of, enrol, this_desk
from manyarms.sessions.desk.orders import LAPSE_SECONDS, read_order, write_order
from manyarms.sessions.running.runner import Declined, Session
from manyarms.sessions.running.station import Station
from manyarms.tasks.prompts import Response
from tests.sessions.helpers import Scripted, code_of, edit, files_holding, play


@pytest.fixture(autouse=True)
def clocks(monkeypatch):
    """They stand still, so that a busy machine makes nothing lapse. A test moves them on."""
    now = {"time": time.time(), "monotonic": time.monotonic()}
    for name in now:
        monkeypatch.setattr(time, name, lambda name=name: now[name])
    monkeypatch.setattr("manyarms.sessions.cubicles.monitor.LISTEN_SECONDS", 0)
    monkeypatch.setattr("manyarms.sessions.cubicles.monitor.NO_SIGNAL_SECONDS", 1e9)
    monkeypatch.setattr("manyarms.sessions.cubicles.monitor.INTERVAL_SECONDS", 1e9)
    return now


def opened(pc):
    station = Station(pc, pilot=False)
    station.state = "start screen"
    station.link.exchange()
    return station


@pytest.fixture
def seated(lab):
    """The staff's study, and the station of c1, where someone is seated."""
    staff, pc, _ = lab()
    sittings.open_sitting(staff, "Monday")
    sittings.seat(staff, cubicle="c1")
    return staff, opened(pc)


def send(staff, action="start", *cubicles):
    room.send(staff, action, cubicles, time.time())


def taken(station):
    station.link.exchange()
    order = station.intercom.take()
    station.link.exchange()
    return order


def outcome(staff):
    return room.places(staff)["c1"].outcome


def begin(station, stack):
    recorder = station.admit_ordered(stack)
    player = Scripted(station.study, recorder.record.code)
    station.sitting = Session(station.study, recorder, player), player
    station.state = "playing"
    station.report_start("done")
    station.link.exchange()
    return station.sitting[0]


def test_an_order_shows_each_stage_and_fires_once_however_often_it_is_replayed(seated):
    staff, station = seated
    send(staff)
    start = read_order(staff.folder, "c1")
    assert outcome(staff) == "sent"
    station.link.exchange()
    assert outcome(staff) == "arrived"
    assert taken(station).code == code_of(station.study)
    with ExitStack() as stack:
        begin(station, stack)
        assert outcome(staff) == "done"
        send(staff, "pause")
        pause = read_order(staff.folder, "c1")
        assert taken(station).action == "pause" and not taken(station)
        for replayed in (start, pause):
            write_order(staff.folder, replayed)
            assert not taken(station)


def test_no_order_outlives_the_program_that_it_was_for(seated):
    staff, station = seated
    send(staff)
    assert not taken(opened(station.study))
    assert outcome(staff) == room.RESTARTED


@pytest.mark.parametrize("clock", ["time", "monotonic"])
def test_an_order_lapses_by_either_clock(seated, clocks, clock):
    staff, station = seated
    send(staff)
    clocks[clock] += LAPSE_SECONDS + 1
    assert outcome(staff) == (room.NO_ANSWER if clock == "time" else "sent")
    assert not taken(station) and outcome(staff) == "lapsed"


def test_an_order_lapses_in_a_busy_window_and_on_a_share_that_hung(seated, clocks):
    staff, station = seated
    send(staff)
    station.link.exchange()
    clocks["monotonic"] += LAPSE_SECONDS + 1
    assert not taken(station) and outcome(staff) == "lapsed"
    room.send(staff, "start", (), time.time() - LAPSE_SECONDS - 1)
    assert not taken(station) and outcome(staff) == "lapsed"
    send(staff)
    assert taken(station)


@pytest.mark.parametrize(
    "change",
    [{"signature": ""}, {"signature": "zz"}, {"code": "ABC234"}, {"id": "0"}, {"waited": -99.0}],
    ids=str,
)
def test_an_altered_order_is_refused(seated, change):
    staff, station = seated
    send(staff)
    genuine = read_order(staff.folder, "c1")
    write_order(staff.folder, genuine.model_copy(update=change))
    assert not taken(station) and "not from a desk" in outcome(staff)
    write_order(staff.folder, genuine)
    assert taken(station)


@pytest.mark.parametrize("content", [b"", b"\xff\0", b"[]", b"{" * 100_000], ids=len)
def test_a_file_that_is_no_order_does_no_harm(seated, content):
    staff, station = seated
    (staff.folder / "orders").mkdir()
    (staff.folder / "orders/c1.json").write_bytes(content)
    assert not taken(station) and not station.link.problem and outcome(staff) == ""


def test_writing_to_the_share_makes_nobody_a_desk(seated, monkeypatch, tmp_path):
    staff, station = seated
    pc, genuine, home = station.study, this_desk().id, Path.home()
    secret = (home / ".manyarms/desk.key").read_bytes()
    assert files_holding(tmp_path, secret.hex()) == []
    assert [p for p in tmp_path.rglob("*") if p.is_file() and secret in p.read_bytes()] == [
        home / ".manyarms/desk.key"
    ]
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "another account")
    (staff.folder / DESKS).unlink()
    other = enrol(staff).id
    manyarms.cubicle(staff, "c1", pc.folder)
    send(staff)
    assert not taken(station) and "not from a desk" in outcome(staff)
    assert list(desks_of(pc.folder)) == [genuine]

    with pytest.raises(ManyarmsError, match="has no desk"):
        manyarms.cubicle(staff, "c1", pc.folder, trust=[other[:-1]])
    manyarms.cubicle(staff, "c1", pc.folder, trust=[genuine, other])
    send(staff)
    assert taken(station)


def test_an_order_is_refused_when_it_no_longer_fits(seated):
    staff, station = seated
    send(staff, "pause", "c1")
    assert not taken(station) and outcome(staff) == "refused: nobody is in a session there"
    send(staff)
    taken(station)
    with ExitStack() as stack:
        session = begin(station, stack)
        send(staff, "start", "c1")
        assert not taken(station) and outcome(staff) == "refused: someone is in a session there"
        assert station.objection("pause", "ABC234") == "someone else is in a session there"
        session.run()
        assert station.objection("start", session.code) == "they have finished"
    station.link.exchange()
    with pytest.raises(ManyarmsError, match="c2 cannot be reached"):
        send(staff, "pause", "c2")
    with pytest.raises(ManyarmsError, match="No cubicle can take"):
        send(staff, "payment")


def test_start_all_passes_over_someone_who_declined_but_not_over_the_next_person(seated):
    staff, station = seated
    send(staff)
    taken(station)
    station.report_start("done")
    station.blank.declined = True
    station.link.exchange()
    send(staff, "answer", "c1")
    taken(station)
    with pytest.raises(ManyarmsError, match="No cubicle can take"):
        send(staff)
    sittings.mark_attendance(staff, 1)
    assert sittings.seat(staff, cubicle="c1")[0] == code_of(station.study)
    send(staff)
    assert taken(station)


def test_declining_frees_the_cubicle_while_its_last_page_is_still_up(fresh, lab):
    staff, pc, _ = lab(fresh("study1"))
    sittings.open_sitting(staff, "Monday")
    code, _ = sittings.seat(staff, cubicle="c1")
    station = opened(pc)
    send(staff)
    taken(station)
    station.report_start("done")

    def decline(prompt):
        if not isinstance(prompt, Declined):
            return Response(1)
        station.link.exchange()
        place = room.places(staff)["c1"]
        assert place.declined and place.actions == ["start"]
        sittings.mark_attendance(staff, 1)
        return None

    with ExitStack() as sitting:
        player = Scripted(pc, code, decline)
        session = Session(pc, station.admit(code, sitting), player)
        station.sitting, station.state = (session, player), "playing"
        assert session.run() == "declined"
    assert sittings.seat(staff, cubicle="c1")[0] == code


def test_a_start_names_its_session_so_none_is_played_twice(fresh, lab):
    staff, pc, _ = lab(manyarms.draw(edit(fresh(), "seed = 7", "seed = 7\nsessions = 2").folder))
    sittings.open_sitting(staff, "Monday")
    code, _ = sittings.seat(staff, cubicle="c1")
    station = opened(pc)
    send(staff)
    assert taken(station)
    play(pc, code)
    with ExitStack() as stack:
        assert station.admit_ordered(stack) is None
    station.link.exchange()
    assert outcome(staff) == f"refused: By this PC's data, {code} session 2 is next."
