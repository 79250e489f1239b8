"""Rounding, top-ups and reserves' fees, which all go through the one ledger."""

from decimal import Decimal

import pytest

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.modeling.payments.extras import send_home, top_up
from manyarms.sessions.desk.sittings import open_sitting, seat
from manyarms.table_files import read_table
from tests.sessions.helpers import (
    IBAN,
    at_round,
    bank_file,
    edit,
    play,
    record_of,
    saved_by_excel,
    transfers,
)


@pytest.fixture
def played(fresh):
    """A study, the code of its one finished session, and what that earned."""
    study = fresh()
    open_sitting(study, "Monday")
    code, _ = seat(study)
    play(study, code)
    assert (earned := record_of(study, code).owed) % Decimal("0.50")
    return study, code, earned


def row(study, code):
    return list(manyarms.pay(study).set_index("participant").loc[code, "extra":].drop("currency"))


def test_rounding_is_granted_with_the_payment_and_cancelled_with_it(played, command):
    study, code, earned = played
    coins = (earned // Decimal("0.50") + 1) * Decimal("0.50")
    with pytest.raises(ManyarmsError, match=f"now {coins}, not {earned}"):
        manyarms.mark_paid(study, code, round_up="0.50", expected=earned)
    assert command("pay", study.folder, "--paid", code, "--round-up", "0,50")[0] == 0
    assert row(study, code) == [coins - earned, coins, coins, 0]
    with pytest.raises(ManyarmsError, match="Nothing is due"):
        manyarms.mark_paid(study, code, round_up=5)
    manyarms.cancel_payment(study, "by-hand-1")
    assert row(study, code) == [0, earned, 0, earned]


def test_a_top_up_is_granted_once_and_reaches_the_bank_file(played, command):
    study, code, earned = played
    arguments = ("top-up", study.folder, code.lower(), "--by", "2", "--reason", "=Waited")
    assert command(*arguments)[0] == 0
    assert "has this top-up already" in command(*arguments)[2]
    assert "'=Waited" in (study.folder / "paid.csv").read_text("utf-8")
    manyarms.set_account(study, code, "Test Holder", IBAN)
    assert transfers(bank_file(study)) == {code: (earned + 2, IBAN)}
    manyarms.cancel_payment(study, "top-up-1")
    assert row(study, code) == [0, earned, earned + 2, -2]


def test_a_minimum_raises_only_those_who_have_finished_below_it(played):
    study, code, earned = played
    play(study, unfinished := study.codes[1], at_round(5))
    with pytest.raises(ManyarmsError, match="may yet earn more"):
        top_up(study, [code, unfinished], minimum=9, reason="Lab minimum")
    with pytest.raises(ManyarmsError, match="has no session"):
        top_up(study, study.codes[2], by=1, reason="Late")
    top_up(study, code, minimum=9, reason="Lab minimum")
    assert row(study, code) == [9 - earned, 9, 0, 9]
    with pytest.raises(ManyarmsError, match="add nothing"):
        top_up(study, code, minimum=9, reason="Lab minimum")


@pytest.mark.parametrize("amount", ["", "-1", "1.500", "1,000.00", "1e3", "nan", "1000000", "٣"])
def test_what_is_not_plainly_an_amount_is_refused(played, amount):
    study, code, _ = played
    with pytest.raises(ManyarmsError, match="cannot be a top-up"):
        top_up(study, code, by=amount, reason="Late")


def test_a_reserve_gets_one_fee_and_uses_no_code(played, command):
    study, code, _ = played
    spare, _ = seat(study, "b2")
    assert "--paid reserve-2" in command("send-home", study.folder, "--id", "b2")[1]
    with pytest.raises(ManyarmsError, match="their fee already"):
        send_home(study, "b2", fee=5)
    assert row(study, "reserve-2") == [1, 1, 0, 1]
    status, printed, _ = command("pay", study.folder, "--paid", "Reserve-2")
    assert status == 0 and "Reserves who were sent home" in printed
    assert row(study, "reserve-2") == [1, 1, 1, 0] and seat(study)[0] == spare
    with pytest.raises(ManyarmsError, match="has begun"):
        send_home(study, 1)
    assert list(manyarms.load(study.folder).participants.index) == [code]


def test_with_several_sessions_each_has_its_own_extras(fresh):
    study = manyarms.draw(edit(fresh(), "seed = 7", "seed = 7\nsessions = 2").folder)
    open_sitting(study, "Monday")
    for session in study.session_codes(code := study.codes[0]):
        play(study, session)
    with pytest.raises(ManyarmsError, match="could mean 2 sessions"):
        top_up(study, code, by=1, reason="Late")
    top_up(study, f"{code}.2", by=1, reason="Late")
    manyarms.mark_paid(study, send_home(study, fee=3))
    table = manyarms.pay(study)
    assert list(table["extra"]) == [0, 1, 3] and list(table["paid"]) == [0, 0, 3]


def test_extras_survive_excel_and_an_edited_one_stops_all_paying(played):
    study, code, earned = played
    top_up(study, code, by="2.50", reason="Late")
    path = study.folder / "paid.csv"
    path.write_bytes(saved_by_excel(path.read_bytes()))
    assert row(study, code)[-1] == earned + Decimal("2.50")
    path.write_bytes(path.read_bytes().replace(b"2,5", b"25"))
    with pytest.raises(ManyarmsError, match="lost or changed"):
        manyarms.mark_paid(study, code)


def test_erasing_waits_for_a_top_up_and_does_not_count_it_twice(played):
    study, code, earned = played
    manyarms.mark_paid(study, code)
    top_up(study, code, by=2, reason="Late")
    with pytest.raises(ManyarmsError, match="still due EUR 2"):
        manyarms.erase(study, code)
    manyarms.mark_paid(study, code)
    manyarms.erase(study, code)
    manyarms.cancel_payment(study, "by-hand-2")
    assert row(study, code) == [0, earned + 2, earned, 2]
    assert list(read_table(study.folder / "paid.csv")["extra"].map(Decimal)) == [0, 2, 0, 0, 0]
