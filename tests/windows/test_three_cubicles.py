"""A lab day in three real windows, each its own process, and one of them the Windows build."""

import re
from contextlib import ExitStack
from decimal import Decimal

import pytest
from schwifty import IBAN

import manyarms
from manyarms.sessions.cubicles.copying import conflicts
from tests.sessions.helpers import PASSPHRASE, PAYER, edit, files_holding, saved_by_excel, transfers
from tests.xvfb import PC, virtual_screen, wait_for

pytestmark = pytest.mark.wine
ROUNDS = 12


def begin(seat, code):
    seat.see("participant code")
    seat.enter(code)
    seat.skip_to(f"Day 1 of {ROUNDS}")


def play(seat, first, last):
    for day in range(first, last + 1):
        seat.see(f"Day {day} of {ROUNDS}")
        seat.press(str(1 + day % 3))


def resume(seat, code, played):
    seat.see("participant code")
    seat.enter(code)
    seat.see(f"session of code {code}")
    assert f"after {played} rounds" in " ".join(seat.text.replace("|", " ").split())
    seat.press("space")
    seat.enter("0000", shown="••••")
    seat.see("Wrong PIN")
    seat.enter("4711", shown="••••")


def finish(seat, iban):
    seat.skip_to("account holder")
    seat.enter("Test Holder")
    seat.enter(iban)
    seat.press("1", "space")
    seat.see("Your earnings")
    return Decimal(re.search(r"Total \| EUR ([\d.]+)", seat.text)[1]), iban


def test_everyone_is_paid_through_a_kill_a_move_and_a_file_saved_from_excel(pc, fresh, tmp_path):
    staff = edit(fresh(), "rounds = 10\nrounds = 100", f"rounds = 0\nrounds = {ROUNDS}")
    staff = edit(
        staff, 'kind = "earnings"', 'kind = "payment_details"\n[[steps]]\nkind = "earnings"'
    )
    manyarms.set_pin(staff, "4711")
    manyarms.allot(staff, ["c1", "c2", "c3"])
    for name in ("c1", "c2"):
        manyarms.cubicle(staff, name, tmp_path / name)
    assert pc.manyarms("cubicle", staff.folder, "--name", "c3", "--to", tmp_path / "c3")[0] == 0
    killed, moved, windows = staff.codes[:3]
    ibans = [IBAN.generate("DE", "37040044", str(n)).compact for n in (1, 2, 3)]

    def copied(code):
        return sum(manyarms.load(staff.folder).bandit["participant"] == code)

    with ExitStack() as room:
        first, second = (PC(room.enter_context(virtual_screen())) for _ in range(2))
        c2 = room.enter_context(second.seated(tmp_path, "run", tmp_path / "c2"))
        c3 = room.enter_context(pc.seated(tmp_path, "run", tmp_path / "c3"))
        with first.seated(tmp_path, "run", tmp_path / "c1") as c1:
            for seat, code in ((c1, killed), (c2, moved), (c3, windows)):
                begin(seat, code)
                play(seat, 1, 5)
        c1 = room.enter_context(first.seated(tmp_path, "run", tmp_path / "c1"))
        wait_for(lambda: copied(windows) == copied(moved) == 5, "the rounds to be copied")
        path = staff.data / windows / f"{windows}_bandit.csv"
        path.write_bytes(saved_by_excel(path.read_bytes()))
        manyarms.move(staff, moved, "c3")
        c2.see("cannot go on at this PC")

        resume(c1, killed, 5)
        shown = {}
        for seat, code, iban in ((c1, killed, ibans[0]), (c3, windows, ibans[1])):
            play(seat, 6, ROUNDS)
            shown[code] = finish(seat, iban)
        c3.press("space")
        resume(c3, moved, 5)
        play(c3, 6, ROUNDS)
        shown[moved] = finish(c3, ibans[2])
        wait_for(lambda: set(manyarms.pay(staff)["status"]) == {"finished"}, "all to be copied")

    assert not conflicts(staff) and not files_holding(staff.folder, "Test Holder")
    payer = ("--payer-name", PAYER["payer_name"], "--payer-iban", PAYER["payer_iban"])
    options = ("--sepa", *payer, "--to", tmp_path / "bank")
    status, _, errors = pc.manyarms("pay", staff.folder, *options, typed=f"{PASSPHRASE}\n")
    assert status == 0, errors
    assert transfers(tmp_path / "bank" / "transfer-1.xml") == shown
    status, printed, errors = pc.manyarms("describe", staff.folder)
    assert status == 0 and "…" in printed, errors  # a pipe is UTF-8
