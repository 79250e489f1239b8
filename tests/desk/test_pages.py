"""The desk's pages in Chromium, on studies that were played by script."""

import json
from decimal import Decimal

import pytest
from playwright.sync_api import expect

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.modeling.payments.extras import top_up
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.desk.sittings import attendance, open_sitting, seat
from tests.desk.desks import cells, desk, go, opened_by, press, submit, tile, told
from tests.sessions.helpers import (
    IBAN,
    OTHER_IBAN,
    PASSPHRASE,
    at_round,
    copy_now,
    edit,
    play,
    record_of,
    transfers,
)

MARKUP = "<img src=x id=planted>\"'{{7*7}}"


def test_paying_by_cash_top_up_and_bank_file(fresh, page, tmp_path, command):
    study = fresh()
    open_sitting(study, "Monday")
    for name in ("a1", "b2"):
        play(study, seat(study, name)[0])
    cash, bank = study.codes[:2]
    with desk(study) as address:
        page.goto(address + "bank")
        form = page.get_by_role("form", name="Add or correct an account")
        for label, text in {"Code": bank, "Account holder": "Test Holder", "IBAN": IBAN}.items():
            form.get_by_label(label).fill(text)
        press(page, "Seal it")
        told(page, "Sealed")
        go(page, "Paying")
        expect(page.locator(f"[data-key={bank}]")).to_contain_text("by transfer")
        go(page, "Top-up or minimum for all")
        page.get_by_label("Raise the total").check()
        page.get_by_label("Amount in EUR").fill("9.10")
        page.get_by_label("Reason").fill("lab minimum")
        submit(page, "Grant it")
        page.get_by_label("Round cash up to").select_option("1.00")
        expect(page.locator("tfoot")).to_contain_text("Cash to pay: EUR 10.00")
        signed = cells(opened_by(page, "Signature sheet"))
        assert [row[1:3] for row in signed[:-1]] == [[cash, "EUR 10.00"]]
        page.get_by_role("button", name=f"Paid in cash: {cash}").dblclick()
        told(page, f"{cash} is paid EUR 10.00")
        earned = record_of(study, cash).owed
        assert cells(opened_by(page, "Receipts").locator("section").first) == [
            ["Show-up fee", "1.00"],
            ["Bandit", str(earned - 1)],
            ["Lab minimum", str(Decimal("9.10") - earned)],
            ["Rounded up to 1.00", "0.90"],
            ["Total", "EUR 10.00"],
            ["Paid in cash", "10.00"],
        ]

        go(page, "Bank")
        page.get_by_label("Holder of the lab's account").fill("Our Lab")
        page.get_by_label("The lab's IBAN").fill(OTHER_IBAN)
        for passphrase, answer in (("a wrong one", "not the passphrase"), (PASSPHRASE, "once")):
            page.get_by_label("passphrase").fill(passphrase)
            press(page, "Make the file")
            told(page, answer)
        (path,) = (tmp_path / "home").rglob("transfer-1.xml")
        assert transfers(path) == {bank: (Decimal("9.10"), IBAN)}
        expect(page.get_by_label("passphrase")).to_have_value("")
        go(page, "The bank refused it, or it was never sent")
        submit(page, "Cancel it")
        assert not path.exists()
        go(page, "Paying")
        expect(page.locator(".notice")).to_have_count(0)
        play(study, unseated := study.codes[5])
        go(page, "See the whole study")
        press(page, f"Paid in cash: {unseated}")
        told(page, f"{unseated} is paid")
    due = manyarms.pay(study).set_index("participant")["due"].to_dict()
    assert due == {cash: 0, unseated: 0, bank: Decimal("9.10")}
    assert command("printout", study.folder, "cards", "--to", tmp_path / "cards.html")[0] == 0
    page.set_content((tmp_path / "cards.html").read_text("utf-8"))
    assert page.locator(".code").all_inner_texts() == [cash, bank]


def test_settling_erasing_and_results(lab, page):
    staff, first, second = lab(offline=True)
    open_sitting(staff, "Monday")
    code, _ = seat(staff, "a1")
    play(first, code)
    manyarms.move(staff, code, "c2")
    manyarms.merge(staff, [second.folder])
    play(second, code, at_round(30), seed=2)
    with desk(staff) as address:
        page.goto(address + "trouble")
        for pc, outcome in ((second, "copied"), (first, "on the Trouble page")):
            page.get_by_label("The folder's path").fill(f'"{pc.folder}"')
            press(page, "Merge it")
            told(page, outcome)
        go(page, f"{code} was played in two places. Settle it")
        assert ["Rounds", "30", "100"] in cells(page)
        page.get_by_label("Use copy c1").check()
        submit(page, "Settle")
        assert not conflicts(staff) and record_of(staff, code).rounds == 100

        go(page, "Results")
        assert cells(page) == [["Everyone", "1", "0", "0", "11"]]
        press(page, "Make the report")
        expect(opened_by(page, "Open the report").locator("#findings")).to_contain_text("1 partic")

        go(page, "Trouble")
        page.get_by_label("Their code or recruiting ID").fill("a1")
        submit(page, "Show what goes")
        expect(page.locator("main")).to_contain_text(f"due EUR {record_of(staff, code).owed}")
        page.get_by_label("is the right person").check()
        press(page, "Erase for good")
        told(page, "Pay them first")
        assert not staff.erased
        page.get_by_label("They give up").check()
        submit(page, "Erase for good")
    assert staff.erased == {code} and list(attendance(staff)["recruiting_id"]) == [""]


def test_text_stays_text_and_every_page_fits_a_laptop(fresh, lab, page):
    study = edit(fresh(), 'title = "', f"title = {json.dumps(MARKUP * 3)} # ")
    staff, pc, _ = lab(study)
    open_sitting(staff, MARKUP * 3, [MARKUP])
    code, _ = seat(staff, MARKUP * 3)
    play(pc, code)
    copy_now(pc)
    top_up(staff, code, by=1, reason=MARKUP)
    status = {"cubicle": "c2", "calling": True} | dict.fromkeys(("state", "problem"), MARKUP)
    (staff.folder / "status/c2.json").write_text(json.dumps(status))
    staff.results.mkdir(exist_ok=True)
    (staff.results / "report.html").write_text("<title>a</title><script>document.title=1</script>")
    names = ["room", "sitting", "paying", "bank", "trouble", "results", "ledger", "top-up"]
    names += [f"{name}?code={code}" for name in ("move", "settle", "erase", "top-up")]
    names += ["send-home?number=1", "cancel?batch=top-up-1", f"erase?code={MARKUP}"]
    names.append(unknown := f"erase?code={MARKUP}x")
    names += ["print-signatures", "print-receipts", "print-cards"]
    with desk(staff) as address:
        for name in names:
            assert page.goto(address + name).ok == (name != unknown), name
            assert MARKUP in page.locator("body").inner_text(), name
            assert not page.locator("#planted").count(), name
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
        page.goto(address + "report")
        assert page.title() == "a"
        page.goto(address + "sitting")
        press(page, f"{MARKUP} came")
        told(page, f"{MARKUP} is marked as here")


def test_someone_is_seated_by_keyboard_alone_and_the_focus_survives_updates(lab, page):
    staff, *pcs = lab()

    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    def enter_on(target):
        tab_to(target)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    with desk(staff) as address:
        page.goto(address)
        enter_on(page.get_by_role("link", name="Sitting", exact=True))
        enter_on(page.get_by_label("Name"))
        tab_to(page.get_by_label("Recruiting ID (optional)"))
        page.keyboard.type("a1\n")
        told(page, f"Seated in c1, with code {pcs[0].own_codes[0]}")
        with page.expect_download() as saving:
            page.get_by_role("link", name="Save the attendance list").press("Enter")
        assert "a1,seated,not begun" in saving.value.path().read_text("utf-8-sig")
        page.goto(address)
        tab_to(button := page.get_by_role("button", name="Seat someone in c2"))
        copy_now(pcs[1])
        expect(tile(page, "c2")).not_to_contain_text("not started")
        expect(button).to_be_focused()
        page.keyboard.press("Enter")
        expect(tile(page, "c2")).to_contain_text(pcs[1].own_codes[0])
        expect(tile(page, "c2")).to_be_focused()


def test_a_reserve_is_called_back_and_the_cash_adds_up_after_an_erasure(fresh, page):
    study = fresh()
    open_sitting(study, "Monday", ["sona-1", "sona-2", "sona-3"])
    play(study, code := seat(study, "sona-1")[0])
    paid = manyarms.mark_paid(study, code)["amount"].sum()
    with pytest.raises(ManyarmsError, match="sona-1 is a recruiting ID"):
        top_up(study, code, by=1, reason="sona-1 waited")
    manyarms.erase(study, code)
    manyarms.send_home(study, "sona-2", fee=3)
    manyarms.mark_paid(study, manyarms.send_home(study, "sona-3", fee=2))
    with desk(study) as address:
        page.goto(address + "sitting")
        press(page, "Call back sona-3")
        told(page, "has been paid their fee")
        press(page, "Call back sona-2")
        press(page, "Seat sona-2")
        told(page, "Seated in")
        go(page, "Paying")
        expect(page.locator("tfoot")).to_contain_text(f"handed out: EUR {paid + 2}")
        expect(page.locator("tfoot")).to_contain_text("to pay: EUR 0.00")
        page.goto(address + "cancel?batch=show-up-2")
        expect(page.locator("main")).to_contain_text("would count as overpaid")
        page.goto(address + "erase?code=sona-3")
        submit(page, "Delete it")
    assert list(attendance(study)["recruiting_id"]) == ["", "sona-2", ""]
