"""A whole sitting: Chromium at the desk, and three real cubicles with real key presses."""

import csv
from contextlib import ExitStack
from decimal import Decimal
from math import ceil

import pytest
from playwright.sync_api import expect

import manyarms
from manyarms.sessions.cubicles.copying import conflicts, in_use
from tests import xvfb
from tests.desk.desks import cells, desk, go, opened_by, press, submit, tile, told
from tests.sessions.helpers import edit, files_holding, record_of
from tests.xvfb import seated, virtual_screen, wait_for

pytestmark = pytest.mark.skipif(not xvfb.AVAILABLE, reason="Needs Xvfb, xdotool, openbox, PsychoPy")
ROUNDS, START_SCREEN = 8, "Please type your participant code"


def play(seat, first, last):
    seat.skip_to(f"Day {first} of {ROUNDS}")
    for day in range(first, last + 1):
        seat.see(f"Day {day} of {ROUNDS}")
        seat.press("1")


def see_session(seat):
    """An order is done before its screen is up, and a key pressed meanwhile would go astray."""
    wait_for(lambda: START_SCREEN not in seat.text, "the session to begin")
    seat.see("F1: call the staff")


def rounds_copied(staff, code):
    return len(in_use(staff, code).rows("bandit"))


def test_a_sitting_survives_a_killed_cubicle_a_lost_share_and_a_restarted_desk(
    fresh, lab, page, tmp_path
):
    study = edit(fresh(), "rounds = 10\nrounds = 100", f"rounds = 0\nrounds = {ROUNDS}")
    staff, *pcs = lab(study, count=3)
    first, second, third = codes = [pc.own_codes[0] for pc in pcs]
    with ExitStack() as stack:
        one, two, three = seats = [
            stack.enter_context(
                seated(stack.enter_context(virtual_screen()), tmp_path, "run", pc.folder)
            )
            for pc in pcs
        ]
        with desk(staff) as address:
            page.goto(address)
            for name in ("c1", "c2", "c3"):
                expect(tile(page, name)).to_contain_text("start screen")
            go(page, "Sitting")
            page.get_by_label("Name").fill("Monday 10:00")
            page.get_by_label("Recruiting IDs").fill("sona-1\nsona-2\nsona-3\nsona-4\nsona-5")
            submit(page, "Open the sitting")
            for number, code in enumerate(codes, 1):
                press(page, f"Seat sona-{number}")
                told(page, f"Seated in c{number}, with code {code}")
            press(page, "Seat sona-4")
            told(page, "No cubicle is free")
            press(page, "sona-5 is absent")
            go(page, "Send home sona-4")
            page.get_by_label("Show-up fee").fill("3,00")
            submit(page, "Send home")

            go(page, "Room")
            press(page, "Start all")
            for name in ("c1", "c2", "c3"):  # a tile shows its order for only two minutes
                expect(tile(page, name)).to_contain_text("Start: done")
            for seat, name in zip(seats, ("c1", "c2", "c3"), strict=True):
                see_session(seat)
                play(seat, 1, 3)
                expect(tile(page, name)).to_contain_text(f"3/{ROUNDS}")
            one.see("F1: call the staff")
            one.press("F1")
            one.see("The staff are called")
            expect(tile(page, "c1")).to_contain_text("calls for help")
            press(page, "Answered c1")
            one.see("F1: call the staff")

            wait_for(lambda: rounds_copied(staff, third) == 3, "the third's rounds")
            three.process.kill()
            press(page, "Pause c1")
            one.see("have paused the session")
            one.xdotool("key", "2")
            press(page, "Pause c2")
            two.see("have paused the session")
            press(page, "Continue c1")
            one.see(f"Day 4 of {ROUNDS}")

            # With no share the desk says so, and the cubicles carry on. The PIN ends a pause.
            away = staff.folder.rename(tmp_path / "away")
            expect(page.locator("#stale")).to_contain_text("cannot be reached")
            play(one, 4, ROUNDS)
            one.skip_to("Your earnings")
            earned = one.text
            two.press("ctrl+shift+s")
            two.enter("open sesame", "•" * 11)
            two.press("1", "space")
            two.see(f"Day 4 of {ROUNDS}")
            play(two, 4, 5)
            two.see(f"Day 6 of {ROUNDS}")
            assert not staff.folder.exists()
            away.rename(staff.folder)
            expect(tile(page, "c1")).to_contain_text("finished")
            expect(page.locator("#stale")).to_be_empty()
        expect(page.locator("#stale")).to_contain_text("The desk does not answer")

        with desk(staff) as address:
            page.goto(address)
            expect(tile(page, "c3")).to_contain_text("no signal")
            expect(tile(page, "c3")).to_contain_text("sona-3")
            go(page, "Move c3")
            page.get_by_label("c1").check()
            submit(page, "Move them")
            told(page, f"{third} is moved to c1, with 3 answers")
            press(page, "Start c1")
            one.see("Welcome back")
            play(one, 4, ROUNDS)
            one.skip_to("Your earnings")
            press(page, "To payment c2")
            two.see("Your earnings")
            expect(tile(page, "c2")).to_contain_text("cut short")

            go(page, "Paying")
            page.get_by_label("Round cash up to").select_option("0.50")
            expect(page.locator("[data-state=unfinished]")).to_have_count(0)
            owed = {code: record_of(staff, code).owed for code in codes} | {"reserve-4": 3}
            cash = {code: ceil(amount * 2) * Decimal("0.50") for code, amount in owed.items()}
            expect(page.locator("tfoot")).to_contain_text(f"pay: EUR {sum(cash.values())}")
            for code, amount in cash.items():
                press(page, f"Paid in cash: {code}")
                told(page, f"{code} is paid EUR {amount}")
            *rows, total = cells(opened_by(page, "Signature sheet"))

    assert {row[1]: row[2] for row in rows} == {code: f"EUR {x}" for code, x in cash.items()}
    assert total == ["Total for 4", f"EUR {sum(cash.values())}"]
    assert f"EUR {owed[first]}" in earned and not conflicts(staff)
    table = manyarms.pay(staff).set_index("participant")
    assert table["paid"].to_dict() == cash and not any(table["due"])
    for code, rounds in ((first, ROUNDS), (second, 5), (third, ROUNDS)):
        played = [
            (int(row["round"]), row["button"]) for row in record_of(staff, code).paid("bandit")
        ]
        assert played == [(day, "1") for day in range(1, rounds + 1)]
    assert [record_of(staff, first).count(e) for e in ("paused", "help_called")] == [1, 1]
    export = manyarms.export(staff.folder, "csv", tmp_path / "export")
    with (export / "trials.csv").open(encoding="utf-8-sig") as file:
        assert {row["lab_sitting"] for row in csv.DictReader(file)} == {"Monday 10:00"}
    assert files_holding(tmp_path, "sona-") == [staff.folder / "attendance.csv"]


def test_on_one_pc_the_staff_menu_returns_to_the_start_screen_and_commands_give_orders(
    fresh, tmp_path, command
):
    study = fresh()
    left, next_up = study.codes[:2]
    run = ("run", study.folder, "--participant", left)
    with virtual_screen() as screen, seated(screen, tmp_path, *run) as seat:
        seat.skip_to("Day 1 of 10 ")
        assert "F1" not in seat.text
        seat.press("1", "ctrl+shift+s", "4", "space")
        seat.see(START_SCREEN)
        wait_for(lambda: list(manyarms.monitor(study)["state"]) == ["start screen"], "news")
        command("sitting", study.folder, "Tuesday")
        assert command("seat", study.folder)[1] == f"{next_up} is seated in this-pc.\n"
        status, printed, _ = command("order", study.folder, "start")
        assert status == 0 and "done" in printed
        see_session(seat)
        status, printed, _ = command("order", study.folder, "continue", "this-pc")
        assert status == 1 and "refused: it is not paused" in printed
    assert len(record_of(study, left).tables["bandit"]) == 1
    assert record_of(study, left).count("closed") == record_of(study, next_up).count("started") == 1
