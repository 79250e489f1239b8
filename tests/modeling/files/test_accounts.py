"""Sealed bank details, from the key's making to `purge` and `erase`."""

import io
import re
import shutil
from datetime import date, timedelta

import pytest

import manyarms
from manyarms import ManyarmsError
from manyarms.sessions.bank.accounts import codes_with_accounts
from manyarms.sessions.running.admission import refusal
from manyarms.sessions.running.records import read_records
from tests.mishaps import held_open
from tests.sessions.helpers import (
    IBAN,
    OTHER_IBAN,
    PASSPHRASE,
    at_round,
    bank_file,
    code_of,
    copy_now,
    files_holding,
    gives_account,
    iban_of,
    play,
    record_of,
    transfers,
)


def finish(pc, code=None):
    code = code or code_of(pc)
    play(pc, code, gives_account)
    copy_now(pc)
    return code


def test_check_names_the_one_step_and_nobody_plays_before_it(fresh, command, monkeypatch):
    study = fresh("study1", key=False)
    failed, found, _ = command("check", study.folder, "--no-display")
    assert failed and "manyarms bank-key" in " ".join(found.split())
    assert "manyarms bank-key" in command("run", study.folder)[2]
    monkeypatch.setattr("sys.stdin", io.StringIO(f"short\n{PASSPHRASE}\n"))
    assert "12 or more" in command("bank-key", study.folder)[2]
    (recovery,) = re.findall(r"(?:\w{4}-){7}\w{4}", command("bank-key", study.folder)[1])
    assert command("check", study.folder, "--no-display")[0] == 0
    assert manyarms.set_bank_key(study, PASSPHRASE) == recovery
    assert not files_holding(study.folder, recovery) and not files_holding(study.folder, PASSPHRASE)


@pytest.mark.parametrize("lost_too", [None, "bank-key.toml"])
def test_the_recovery_code_replaces_a_forgotten_passphrase(fresh, lost_too):
    study = fresh("study1")
    code, recovery = finish(study, study.codes[0]), manyarms.set_bank_key(study, PASSPHRASE)
    if lost_too:
        (study.folder / lost_too).unlink()
    with pytest.raises(ManyarmsError, match="--recover"):
        manyarms.set_bank_key(study, "a guess at the words")
    wrong = ("A" if recovery[0] != "A" else "B") + recovery[1:]
    with pytest.raises(ManyarmsError, match="not this study's recovery code"):
        manyarms.set_bank_key(study, "some newer words", recovery_code=wrong)
    manyarms.set_bank_key(
        study, "some newer words", recovery_code=recovery.lower().replace("-", " ")
    )
    assert transfers(bank_file(study, passphrase="some newer words"))[code][1] == IBAN


def test_after_a_key_is_replaced_its_people_stay_due_until_staff_enter_them(fresh, caplog):
    study = fresh("study1")
    code = finish(study, study.codes[0])
    manyarms.set_bank_key(study, PASSPHRASE, new=True)
    with pytest.raises(ManyarmsError, match="No one is due"):
        bank_file(study)
    assert re.search(f"cannot open.*{code}", caplog.text)
    manyarms.set_account(study, code, "Test Holder", IBAN)
    assert list(transfers(bank_file(study))) == [code]


def test_staff_add_and_correct_accounts_and_no_cubicle_undoes_it(lab, command):
    staff, pc, other = lab("study1")
    typed, skipped = finish(pc), code_of(other)
    play(other, skipped)
    copy_now(other)
    entry = ("--name", "Test Holder", "--iban")
    assert "not a valid IBAN" in command("account", staff.folder, typed, *entry, IBAN[:-1])[2]
    for code in (typed, skipped):
        assert command("account", staff.folder, code.lower(), *entry, OTHER_IBAN)[0] == 0
    copy_now(pc)
    assert [iban for _, iban in transfers(bank_file(staff)).values()] == [OTHER_IBAN] * 2
    command("account", staff.folder, typed, "--delete", "--yes")
    copy_now(pc)
    assert codes_with_accounts(staff) == [skipped] and not codes_with_accounts(pc)


def test_an_account_copied_to_another_code_is_not_paid(fresh):
    study = fresh("study1")
    first, second = (finish(study, code) for code in study.codes[:2])
    shutil.copy(study.data / first / "account.sealed", study.data / second)
    assert list(transfers(bank_file(study))) == [first]


def test_purge_keeps_the_accounts_of_all_who_may_still_be_paid(lab, tmp_path, caplog):
    staff, pc, _ = lab("study1")
    paid, later, due, unfinished = pc.own_codes[:4]
    finish(pc, paid)
    done = bank_file(staff)
    finish(pc, later)
    waiting = bank_file(staff, on=date.today() + timedelta(days=3))
    finish(pc, due)
    play(pc, unfinished, at_round(3))
    copy_now(pc)
    manyarms.set_account(staff, unfinished, "Test Holder", IBAN)
    manyarms.mark_paid(staff, unfinished)
    stick = shutil.copytree(pc.folder, tmp_path / "stick")
    assert manyarms.purge(staff) == 1 and not done.exists() and waiting.exists()
    assert all(code in caplog.text for code in (later, due, unfinished))
    copy_now(pc)
    manyarms.merge(staff, [stick])
    assert set(codes_with_accounts(staff)) == {later, due, unfinished}
    assert not list(tmp_path.glob(f"*/data/{paid}/*.sealed"))
    assert list(transfers(bank_file(staff))) == [due]


def test_erasing_reaches_every_copy_and_nothing_brings_the_data_back(lab, tmp_path):
    staff, pc, other = lab("study1")
    code, stays = finish(pc), finish(other)
    stick = shutil.copytree(pc.folder, tmp_path / "stick")
    (staff.results / "fits" / ".draft").mkdir(parents=True)
    (staff.results / "fits" / ".draft" / "fit.nc").write_text(code)
    (staff.folder / "participants.csv").write_text(f"participant;iq\n{code};99\n{stays};101\n")
    manyarms.set_account(staff, code, "Test Holder", IBAN)
    with pytest.raises(ManyarmsError, match=f"still due EUR {record_of(pc, code).owed}"):
        manyarms.erase(pc.folder, code)
    manyarms.erase(staff.folder, code.lower(), forfeit=True)
    copy_now(pc)
    manyarms.merge(staff, [stick])
    names = {path.name for path in files_holding(tmp_path, code)}
    assert names == {"roster.csv", "allotment.csv", "erased.txt"}
    assert {path.parent.name for path in tmp_path.rglob("*.sealed")} == {stays}
    assert [record.code for record in read_records(staff)] == [stays]
    assert "erased" in refusal(pc, code)


def test_a_session_that_has_not_been_copied_is_not_erased_unpaid(lab):
    staff, pc, _ = lab()
    play(pc, code := code_of(pc))
    with pytest.raises(ManyarmsError, match="c1 may hold more"):
        manyarms.erase(staff, code)
    with pytest.raises(ManyarmsError, match="still due"):
        manyarms.erase(staff, code, [pc.folder])


def test_erasing_leaves_an_unsent_transfer_and_everyone_in_it_payable(lab, tmp_path):
    staff, pc, other = lab("study1")
    code, _ = finish(pc), finish(other)
    path = bank_file(staff)
    expected = transfers(path)
    for _ in range(2):
        manyarms.erase(staff, code)
    copy_now(pc)
    assert transfers(path) == expected and not (staff.data / code).exists()
    manyarms.cancel_payment(staff, "transfer-1")
    manyarms.erase(staff, code)
    assert manyarms.purge(staff) == 0 and list(manyarms.pay(staff)["status"])[-1] == "erased"
    assert transfers(bank_file(staff)) == expected
    assert manyarms.purge(staff) == 2 and iban_of(staff, code) is None
    assert not files_holding(tmp_path, IBAN) and code not in set(manyarms.pay(staff)["participant"])


def test_erase_goes_ahead_with_a_result_open_and_finishes_when_run_again(fresh):
    study = fresh()
    play(study, code := study.codes[0])
    manyarms.mark_paid(study, code)
    manyarms.describe(study.folder)
    manyarms.pay(study)
    path = study.results / "payments.csv"
    with held_open(path), pytest.raises(ManyarmsError, match="erased from all but.*payments.csv"):
        manyarms.erase(study, code)
    assert [p for p in study.results.rglob("*") if p.is_file()] == [path]
    assert not list(study.data.rglob("*.*")) and code in study.erased
    manyarms.erase(study, code)
    assert not list(study.results.iterdir()) and not list(study.data.iterdir())
