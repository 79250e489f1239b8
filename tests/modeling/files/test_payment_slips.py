"""Slips by staff that could send money to the wrong person, or send it twice."""

import io
import re
import shutil
from datetime import date, timedelta

import pytest

import manyarms
from manyarms import ManyarmsError
from manyarms.sessions.bank.accounts import codes_with_accounts, store_account, typed_account
from manyarms.sessions.bank.details import BankDetails
from manyarms.sessions.study.folder import Study
from tests.sessions.helpers import (
    IBAN,
    OTHER_IBAN,
    bank_file,
    gives_account,
    iban_of,
    play,
    transfers,
)


@pytest.fixture
def played(fresh):
    study = fresh("study1")
    play(study, study.codes[0], gives_account)
    return study, study.codes[0]


def with_second_copy(study, code):
    """Another session of the same code arrives, and is set aside."""
    first = study.folder / "conflicts" / code / "other"
    first.parent.mkdir(parents=True)
    (study.data / code).rename(first)
    play_again = study.folder.parent / "again"
    shutil.copytree(study.folder, play_again, ignore=shutil.ignore_patterns("conflicts", "paid*"))
    play(Study.open(play_again), code, gives_account)
    (play_again / "data" / code).rename(study.data / code)


def test_no_account_is_entered_for_a_code_that_nobody_has_played(played):
    study, _ = played
    with pytest.raises(ManyarmsError, match="no session here"):
        manyarms.set_account(study, study.codes[1], "Test Holder", OTHER_IBAN)


def test_an_entered_account_stays_with_its_copy(played):
    study, code = played
    with_second_copy(study, code)
    with pytest.raises(ManyarmsError, match="settle"):
        manyarms.set_account(study, code, "Test Holder", OTHER_IBAN)
    manyarms.settle(study, code, use="data")
    manyarms.set_account(study, code, "Test Holder", OTHER_IBAN)
    for iban in (IBAN, OTHER_IBAN):
        (aside,) = (study.folder / "conflicts" / code).iterdir()
        manyarms.settle(study, code, use=aside.name)
        assert iban_of(study, code) == iban
    manyarms.settle(study, code, use="none")
    assert iban_of(study, code) is None


def test_an_account_typed_after_the_staffs_entry_holds_the_payment_back(played, caplog):
    study, code = played
    manyarms.set_account(study, code, "Test Holder", OTHER_IBAN)
    store_account(study, code, BankDetails("Test Holder", IBAN), typed_account(study, code))
    with pytest.raises(ManyarmsError, match="No one is due"):
        bank_file(study)
    assert re.search(f"typed another account.*{code}", caplog.text)
    manyarms.set_account(study, code, "Test Holder", IBAN)
    assert transfers(bank_file(study))[code][1] == IBAN


def test_a_correction_names_the_bank_file_with_the_old_account(played, caplog):
    study, code = played
    bank_file(study)
    manyarms.set_account(study, code, "Test Holder", OTHER_IBAN)
    assert f"transfer-1 still pays {code} at the old account" in caplog.text


@pytest.mark.parametrize("slip", [r"\n.+", r"(?<=,\d)\.\d\d(?=,EUR)"], ids=["row", "decimals"])
def test_a_ledger_that_lost_a_payment_pays_nobody_until_restored(played, slip):
    study, _ = played
    bank_file(study)
    ledger = study.folder / "paid.csv"
    ledger.write_text(re.sub(slip, "", ledger.read_text("utf-8")), "utf-8")
    with pytest.raises(ManyarmsError, match="lost or changed.*paid.backup"):
        bank_file(study)
    shutil.copyfile(study.folder / "paid.backup", ledger)
    assert not manyarms.pay(study)["due"].any()


def test_purge_never_takes_a_day_it_cannot_read_for_a_past_one(played):
    study, code = played
    day = date.today() + timedelta(18)
    path, register = bank_file(study, on=day), study.folder / "bank-files.csv"
    register.write_text(register.read_text("utf-8").replace(f"day {day}", "1/2/27"), "utf-8")
    with pytest.raises(ManyarmsError, match="pay_on"):
        manyarms.purge(study)
    assert path.exists() and codes_with_accounts(study) == [code]


def test_cancelling_a_purged_batch_asks_first(played, command, monkeypatch):
    study, _ = played
    bank_file(study)
    manyarms.purge(study)
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert command("pay", study.folder, "--cancel", "transfer-1")[0]
    assert not manyarms.pay(study)["due"].any()
    assert command("pay", study.folder, "--cancel", "transfer-1", "--yes")[0] == 0
    assert manyarms.pay(study)["due"].all()
