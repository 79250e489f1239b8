"""Sessions that exist in more than one copy: saved by a spreadsheet, or moved between PCs."""

from functools import partial

import pytest

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.cubicles.monitor import overview
from manyarms.sessions.running.admission import refusal
from manyarms.sessions.running.station import Station
from manyarms.tasks.game import Turn
from tests.mishaps import held_open
from tests.sessions.helpers import (
    IBAN,
    OTHER_IBAN,
    answers_of,
    at_round,
    bank_file,
    code_of,
    contents,
    copy_now,
    gives_account,
    iban_of,
    play,
    record_of,
    saved_by_excel,
    sit,
    transfers,
)


def sorted_and_thinned(content):
    header, *rows = saved_by_excel(content).splitlines(keepends=True)
    return b"".join([header, *sorted(rows[2:], reverse=True)])


def with_dates_respelled(content):
    header, *rows = saved_by_excel(content, ",").splitlines(keepends=True)
    return b"".join([header, *(b"1/2/2030 9:15" + row[row.index(b",") :] for row in rows)])


@pytest.mark.parametrize("when", ["while playing", "after finishing"])
@pytest.mark.parametrize(
    "save",
    [saved_by_excel, sorted_and_thinned, with_dates_respelled, lambda content: b"PK\3\4\0\xff"],
)
def test_the_shared_copy_saved_by_a_spreadsheet_is_no_conflict(lab, save, when):
    staff, pc, _ = lab("study1")
    code = code_of(pc)
    play(pc, code, at_round(10))
    copy_now(pc)
    path = staff.data / code / f"{code}_bandit.csv"
    saved = save(path.read_bytes())
    if when == "while playing":
        path.write_bytes(saved)
    play(pc, code, gives_account)
    copy_now(pc)
    if when == "after finishing":
        path.write_bytes(saved)
        copy_now(pc)
    assert not conflicts(staff) and answers_of(staff, code) == answers_of(pc, code)
    assert [backup.read_bytes() for backup in path.parent.glob("*.bak")] == [saved]
    assert transfers(bank_file(staff)) == {code: (record_of(pc, code).earnings.total, IBAN)}


def test_an_edited_reward_is_a_real_conflict(lab):
    staff, pc, _ = lab()
    code = code_of(pc)
    play(pc, code, at_round(10))
    copy_now(pc)
    path, last = staff.data / code / f"{code}_bandit.csv", record_of(pc, code).paid("bandit")[-1]
    cells = f",{last['reward']},{last['total']},"
    path.write_bytes(path.read_bytes().replace(cells.encode(), f",1000,{last['total']},".encode()))
    play(pc, code)
    copy_now(pc)
    assert conflicts(staff) == [code] and list(manyarms.copies(staff, code)["rounds"]) == [10, 100]


def test_a_file_open_on_the_share_holds_up_no_other_session_and_no_order(lab):
    staff, pc, _ = lab()
    first, second, third = sorted(pc.own_codes)[:3]
    play(pc, first, at_round(5))
    copy_now(pc)
    play(pc, first)
    play(pc, second)
    manyarms.move(staff, third, "c2")
    link = Station(pc, pilot=False).link
    with held_open(staff.data / first / f"{first}_bandit.csv"):
        link.exchange()
    assert f"{first}_bandit.csv is open" in link.problem and not record_of(staff, first).finished
    assert record_of(staff, second).finished and refusal(pc, third)
    link.exchange()
    assert not link.problem and answers_of(staff, first) == answers_of(pc, first)


@pytest.fixture
def moved(lab):
    """The staff have 40 rounds of a code, and have moved it from c1 to c2."""
    staff, old, new = lab("study1")
    code = code_of(old)
    play(old, code, at_round(40))
    copy_now(old)
    assert manyarms.move(staff, code, "c2") == 52
    return staff, old, new, code


def test_a_ruling_shows_both_copies_is_never_made_unasked_and_can_be_changed(moved, command):
    staff, dead, spare, code = moved
    play(dead, code, at_round(43))  # never copied
    sit(spare, code)
    for pc in (spare, dead, dead):
        copy_now(pc)
    assert conflicts(staff) == [code] and code in overview(staff)
    cubicles = [row["cubicle"] for row in record_of(staff, code).paid("bandit")]
    assert cubicles == ["c1"] * 40 + ["c2"] * 60

    failed, shown, error = command("settle", staff.folder, code)
    assert failed and "--use c2 or --use c1" in error and conflicts(staff) == [code]
    for pc in (dead, spare):
        assert f"EUR {record_of(pc, code).earnings.total}" in shown
    with pytest.raises(ManyarmsError, match="Choose one with --use"):
        manyarms.settle(staff, code)
    for name, pc in (("c1", dead), ("c1", dead), ("C2", spare), ("c1", dead)):
        assert command("settle", staff.folder, code, "--use", name)[0] == 0
        copy_now(spare)
        copy_now(dead)
        assert not conflicts(staff) and contents(staff.data / code) == contents(pc.data / code)
        assert sorted(manyarms.copies(staff, code)["rounds"]) == [43, 100]


def test_a_moved_code_stops_on_the_old_pc_as_soon_as_that_hears_of_it(lab):
    staff, old, new = lab()
    code = code_of(old)

    def moves_at_round_20(prompt, station):
        if isinstance(prompt, Turn) and len(prompt.history) == 20:
            manyarms.move(staff, code, "c2")
            station.link.exchange()

    sit(old, code, moves_at_round_20)
    assert record_of(old, code).rounds == record_of(staff, code).rounds == 20
    with pytest.raises(ManyarmsError, match="allotted to c2"):
        sit(old, code)
    sit(new, code)
    for pc in (new, old):
        copy_now(pc)
    assert not conflicts(staff) and record_of(staff, code).rounds == 100


@pytest.mark.parametrize("first_back", ["old", "new"])
def test_an_account_typed_on_the_old_pc_is_never_paid_unasked(moved, first_back):
    staff, old, new, code = moved
    sit(new, code, lambda prompt, _: gives_account(prompt))
    play(old, code, partial(gives_account, iban=OTHER_IBAN), seed=2)  # cut off from the share
    if first_back == "old":
        copy_now(old)
        with pytest.raises(ManyarmsError, match="No one is due"):
            bank_file(staff, unfinished=True)
    copy_now(new)
    copy_now(old)
    assert conflicts(staff) == [code]
    manyarms.settle(staff, code, "c1")
    assert iban_of(staff, code) == OTHER_IBAN
    manyarms.settle(staff, code, "c2")
    assert transfers(bank_file(staff)) == {code: (record_of(new, code).earnings.total, IBAN)}


def test_notes_made_on_the_old_pc_are_no_conflict(moved):
    staff, old, new, code = moved
    play(old, code, at_round(40))  # resumed, and closed again
    sit(new, code)
    for pc in (old, new, old):
        copy_now(pc)
    assert not conflicts(staff) and answers_of(staff, code) == answers_of(new, code)


def test_a_revived_pc_does_not_replay_what_was_played_elsewhere(lab):
    staff, first, second = lab()
    code = code_of(first)
    play(first, code, at_round(5))
    manyarms.move(staff, code, "c2")
    sit(second, code, lambda prompt, _: at_round(50)(prompt))
    copy_now(second)
    manyarms.move(staff, code, "c1")
    with pytest.raises(ManyarmsError, match="another cubicle.*manyarms settle"):
        sit(first, code)
    with pytest.raises(ManyarmsError, match="manyarms settle"):
        manyarms.move(staff, code, "c2")
    manyarms.settle(staff, code, "c2")
    sit(first, code)
    copy_now(first)
    cubicles = [row["cubicle"] for row in record_of(staff, code).paid("bandit")]
    assert cubicles == ["c2"] * 50 + ["c1"] * 50 and not conflicts(staff)
    assert sorted(manyarms.copies(staff, code)["rounds"]) == [5, 100]


def test_a_ruling_can_go_back_to_a_shorter_copy_or_to_none(moved):
    staff, old, new, code = moved
    play(old, code, gives_account)  # someone else, cut off from the share
    copy_now(old)
    for rounds in (100, 40, 0):
        found = manyarms.copies(staff, code).set_index("rounds")
        manyarms.settle(staff, code, found["copy"].get(rounds, "none"))
        for pc in (new, old):
            copy_now(pc)
        assert not conflicts(staff) and len(manyarms.load(staff).bandit) == rounds
    sit(new, code)
    copy_now(new)
    assert {row["cubicle"] for row in record_of(staff, code).paid("bandit")} == {"c2"}
    assert not conflicts(staff) and iban_of(staff, code) is None
