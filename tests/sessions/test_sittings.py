"""Naming a sitting, marking who came, and seating them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.sessions.cubicles.monitor import counts
from manyarms.sessions.desk.room import places
from manyarms.sessions.desk.sittings import attendance, mark_attendance, open_sitting, seat
from manyarms.sessions.running.runner import WrapUp
from manyarms.table_files import read_table
from tests.sessions.helpers import at_round, copy_now, edit, files_holding, play, sit


def test_each_gets_the_next_unused_code_of_a_free_cubicle(lab):
    staff, first, second = lab()
    with pytest.raises(ManyarmsError, match="No sitting is open"):
        seat(staff)
    play(first, first.own_codes[0])
    copy_now(first)
    open_sitting(staff, " Monday  10:00", ["a1", "A1", "", "b2"])
    assert seat(staff, "a1") == (first.own_codes[1], "c1")
    with pytest.raises(ManyarmsError, match="c1 is taken"):
        seat(staff, "b2", cubicle="c1")
    with pytest.raises(ManyarmsError, match="as seated"):
        seat(staff, "A1")
    assert seat(staff, 2) == (second.own_codes[0], "c2")
    with pytest.raises(ManyarmsError, match="No cubicle is free"):
        seat(staff)
    mark_attendance(staff, "b2", came=False)
    assert seat(staff) == (second.own_codes[0], "c2")
    listed = attendance(staff)
    assert list(listed["attendance"]) == ["seated", "absent", "seated"]
    assert set(listed["sitting"]) == {"Monday 10:00"}


def test_a_code_that_may_be_in_use_is_not_taken_back(lab):
    staff, pc, _ = lab()
    open_sitting(staff, "Monday")
    code, _ = seat(staff, "a1")

    def script(prompt, station):
        if not (staff.data / code).exists():
            station.link._folder = staff.folder
            station.link._beat()  # the status alone
            with pytest.raises(ManyarmsError, match="may be under way in c1"):
                mark_attendance(staff, "a1")
            station.link.exchange()

    sit(pc, code, script)
    with pytest.raises(ManyarmsError, match="has begun"):
        mark_attendance(staff, "a1")


def test_a_cubicle_is_not_free_before_its_debriefing_nor_while_it_is_dead(fresh, lab, monkeypatch):
    earnings = 'kind = "earnings"'
    ((study := fresh()).folder / "text/debriefing.txt").write_text("Thank you.")
    staff, pc, _ = lab(edit(study, earnings, f'{earnings}\n\n[[steps]]\nkind = "debriefing"'))
    open_sitting(staff, "Monday")
    code, _ = seat(staff, "a1")
    seen = {}

    def script(prompt, station):
        if station.sitting[0].saved.finished:
            station.sitting[1].paused_at = None
            station.link.exchange()
            seen[station.sitting[0].step.kind] = (
                places(staff)["c1"].is_free,
                station.objection("start"),
            )

    sit(pc, code, script)
    assert seen["debriefing"] == (True, "") and seen["earnings"][0] is False
    assert "yet to see the debriefing" in seen["earnings"][1]
    monkeypatch.setattr("manyarms.sessions.cubicles.monitor.NO_SIGNAL_SECONDS", -1)
    assert seat(staff)[1] == "c2"
    with pytest.raises(ManyarmsError, match="c1 gives no signal"):
        seat(staff)
    with pytest.raises(ManyarmsError, match="several columns"):
        open_sitting(staff, "Monday", ["a2\tA Name"])


def test_desks_that_seat_at_once_hand_out_no_code_twice(lab):
    staff, *pcs = lab(count=4)
    open_sitting(staff, "Monday")
    with ThreadPoolExecutor(4) as pool:
        seats = list(pool.map(lambda _: seat(staff), range(4)))
    assert set(seats) == {(pc.own_codes[0], pc.cubicle_name) for pc in pcs}


def test_a_returning_id_gets_its_own_code_until_no_session_is_left(fresh, lab):
    study = manyarms.draw(edit(fresh(), "seed = 7", "seed = 7\nsessions = 2").folder)
    staff, *pcs = lab(study)
    code = pcs[0].own_codes[0]
    for name, pc in zip(("1", "Pilot"), pcs, strict=True):
        open_sitting(staff, name)
        assert seat(staff, "a1", cubicle=pc.cubicle_name) == (code, pc.cubicle_name)
        sit(pc, code)
        copy_now(pc)
    open_sitting(staff, "Friday")
    with pytest.raises(ManyarmsError, match="has taken part already"):
        seat(staff, "A1")
    with pytest.raises(ManyarmsError, match="was given to a1"):
        seat(staff, "b2", code=code)
    person = manyarms.load(staff.folder).participants.loc[code]
    assert (person["lab_sitting"], person["lab_sitting_session2"]) == ("1", "Pilot")


def test_the_name_reaches_exports_and_the_id_does_not(fresh, tmp_path):
    study = fresh()
    open_sitting(study, "=Monday; late")
    code, _ = seat(study, "@sona-77")
    play(study, code)
    play(study, study.codes[1])
    for form in ("csv", "bids", "psych-ds"):
        assert files_holding(manyarms.export(study.folder, form, tmp_path / form), "Monday; late")
    assert files_holding(tmp_path, "sona-77") == [study.folder / "attendance.csv"]
    sittings = manyarms.load(study.folder).participants["lab_sitting"]
    assert sittings.dropna().to_dict() == {code: "=Monday; late"}
    attendance(study, to=tmp_path / "list.csv")
    assert (tmp_path / "list.csv").read_text("utf-8-sig").splitlines() == [
        "sitting,recruiting_id,attendance,status",
        "'=Monday; late,'@sona-77,seated,finished",
    ]
    with pytest.raises(ManyarmsError, match="exists already"):
        attendance(study, to=tmp_path / "list.csv")


def test_a_list_saved_from_excel_keeps_its_notes_until_someone_is_erased(fresh):
    study, ids = fresh(), ["Zoë-1", "b2"]
    open_sitting(study, "Monday", ids)
    code, _ = seat(study, ids[0])
    play(study, code)
    path = study.folder / "attendance.csv"
    table = read_table(path).rename(columns=str.title).assign(Note=["was late", "on time"])
    table[::-1].to_csv(path, sep=";", index=False, encoding="cp1252")
    seat(study, "b2")
    assert list(attendance(study)["recruiting_id"]) == ids
    assert list(read_table(path)["Note"]) == ["was late", "on time"]
    manyarms.erase(study, code, forfeit=True)
    assert not files_holding(study.folder, "Zoë") and not files_holding(study.folder, "was late")
    assert list(attendance(study)["attendance"]) == ["withdrew", "seated"]


@pytest.mark.parametrize(
    ("name", "expected"), [("", []), ("x" * 101, []), ("a\0b", []), ("ok", map(str, range(501)))]
)
def test_names_and_lists_past_the_limits_are_refused(fresh, name, expected):
    study = fresh()
    with pytest.raises(ManyarmsError, match="1 to 100|up to 500"):
        open_sitting(study, name, expected)
    assert not list(study.folder.glob("sittings.csv"))


def test_counts_go_by_condition(fresh, command):
    study = fresh("study3")
    done, cut, erased = [c for c in study.codes if study.roster[c].condition == "50"]
    play(study, done)
    play(study, cut, at_round(3, WrapUp))
    manyarms.erase(study, erased)
    table = counts(study).set_index("condition")
    assert list(table.loc["50"]) == [1, 1, 0, 0] and list(table.loc["20"]) == [0, 0, 0, 3]
    assert "cut short" in command("counts", study.folder)[1]
