"""Paying by bank transfer, and cancelling a payment that never arrived."""

from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path

import pandas as pd

from manyarms.disk import require_closed
from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import notes
from manyarms.modeling.payments import bank_files, ledger, sepa
from manyarms.modeling.payments.balances import balances, without
from manyarms.modeling.payments.keys import account_session, take_over
from manyarms.modeling.payments.owed import CONFLICT
from manyarms.sessions.bank.accounts import (
    account_file,
    entered_over,
    open_account,
    typed_account,
    typed_digest,
)
from manyarms.sessions.bank.details import BankDetails
from manyarms.sessions.bank.sealing import PayerKey, require_bank_key, unlock
from manyarms.sessions.running.records import UNFINISHED
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import all_in_words, person_of, with_sessions
from manyarms.sessions.web.places import prolific_ids
from manyarms.sessions.web.settings import PROLIFIC
from manyarms.table_files import table_bytes


def require_payable(study: Study) -> None:
    if study.simulated:
        raise ManyarmsError(
            f"{study.folder} is simulated, and simulated data never enter a bank file."
        )
    if study.protocol.imported:
        raise ManyarmsError(
            f"{study.folder} was imported, so it has no bank details. Pay from the spreadsheet."
        )
    require_bank_key(study)


def _typed_another(study: Study, code: str, over: str, iban: str, key: PayerKey) -> bool:
    """Whether the participant gave a different account after staff had entered theirs."""
    if typed_digest(study, code) in ("", over):
        return False
    typed = open_account(typed_account(study, code), code, key)
    return typed is not None and typed.iban != iban


def _note_shared_accounts(accounts: Mapping[str, BankDetails], paying: list[str]) -> None:
    holders: dict[str, dict[str, None]] = {}
    for code, account in accounts.items():
        holders.setdefault(account.iban, {})[person_of(code)] = None
    for codes in map(list, holders.values()):
        if len(codes) > 1 and set(codes) & set(map(person_of, paying)):
            notes.warning(
                f"Note: {some(codes)} gave the same account. Check that they are different people."
            )


def _payments(study: Study, key: PayerKey, payer: sepa.Payer, unfinished: bool) -> pd.DataFrame:
    """Who goes into the bank file. Everyone who is due money but stays out of it is named."""
    table = balances(study)
    sources = {
        code: each for code in table["participant"] if (each := account_session(study, code))
    }
    files = {code: path for code, each in sources.items() if (path := account_file(study, each))}
    accounts = {
        code: account for code, path in files.items() if (account := open_account(path, code, key))
    }
    entered = {
        code: over for code in accounts if (over := entered_over(files[code], key)) is not None
    }
    overtaken = [
        code
        for code, over in entered.items()
        if _typed_another(study, sources[code], over, accounts[code].iban, key)
    ]
    abroad = [code for code, account in accounts.items() if payer.lacks_address_for(account.iban)]
    due = table[(table["due"] > 0) | (table["status"] == CONFLICT)]
    codes, status = due["participant"], due["status"]
    disputed = set(map(person_of, codes[status == CONFLICT]))
    awaiting = [code for code in codes if code not in files and person_of(code) in disputed]
    held_back = {
        "have different copies (see `manyarms settle`)": status == CONFLICT,
        "have no account until another of their sessions is settled": codes.isin(awaiting),
        "came from Prolific (use --prolific)": codes.map(person_of).isin(list(prolific_ids(study))),
        "are not owed euros": due["currency"] != "EUR",
        "have not finished (add --unfinished to pay them now)": (status == UNFINISHED)
        & (not unfinished),
        "have no account (add one with `manyarms account`, or pay by hand and use --paid CODE)": (
            ~codes.isin(list(files))
        ),
        "have an account that this key cannot open (enter it with `manyarms account`)": (
            ~codes.isin(list(accounts))
        ),
        "typed another account after staff had entered one (enter the right one with "
        "`manyarms account`)": codes.isin(overtaken),
        "are paid across the EEA's border (add --payer-street, --payer-postcode and "
        "--payer-town)": codes.isin(abroad),
    }
    due = without(study, due, held_back)
    if repeats := len(set(map(person_of, table["participant"][table["paid"] > 0]))):
        notes.warning(f"Note: what {repeats} participant(s) were paid before is not paid again.")
    if due.empty:
        raise ManyarmsError(
            "No one is due a bank transfer, so no file was written. `manyarms pay` shows who "
            "was paid."
        )
    _note_shared_accounts(accounts, list(due["participant"]))
    if by_staff := all_in_words(study, (c for c in due["participant"] if c in entered)):
        notes.warning(f"Note: staff entered the account of {some(by_staff, 50)}.")
    details = [accounts[code] for code in due["participant"]]
    return due[["participant", "currency"]].assign(
        name=[d.name for d in details], iban=[d.iban for d in details], amount=due["due"]
    )


def bank_file(
    study: Study | Path | str,
    *,
    payer_name: str,
    payer_iban: str,
    passphrase: str = "",
    payer_bic: str = "",
    payer_address: Mapping[str, str] | None = None,
    on: date | None = None,
    unfinished: bool = False,
    schema: str = sepa.SCHEMAS[0],
    to: Path | str | None = None,
) -> Path:
    """Write a SEPA file for everyone who is due money, and count them as paid from now on.

    Args:
        study: The staff's study.
        payer_name: The holder of the lab's account.
        payer_iban: The lab's account.
        passphrase: Of the study's bank key.
        payer_bic: If the bank asks for it.
        payer_address: Its "street", "postcode", "town" and, if it is not the IBAN's, "country".
            Transfers across the EEA's border need it.
        on: The day to pay; today unless given.
        unfinished: Pay unfinished sessions too.
        schema: Or "pain.001.001.03", for older systems.
        to: A folder outside the study; by default one under manyarms-bank-files in your home.

    >>> manyarms.bank_file("my-study", payer_name="Our Lab", payer_iban=iban, passphrase=getpass())
    """
    study, on = Study.open(study), on or date.today()
    with ledger.paying(study):
        require_payable(study)
        if not passphrase:
            raise ManyarmsError("The accounts are sealed. Give the passphrase of the bank key.")
        payer = sepa.Payer.of(payer_name, payer_iban, payer_bic, payer_address or {})
        key = unlock(study, passphrase)
        take_over(study)
        if completed := bank_files.finish_interrupted(study, bank_files.TRANSFER):
            return completed
        batch = ledger.next_batch(study, bank_files.TRANSFER)
        file = bank_files.new_bank_file(study, batch, on, to)
        payments = sepa.with_references(_payments(study, key, payer, unfinished), file.batch)
        named = payments.assign(purpose=all_in_words(study, payments["participant"]))
        xml = sepa.transfer_xml(named, payer, title=study.protocol.title, on=on, schema=schema)
        bank_files.issue(study, file, payments, [table_bytes(with_sessions(study, payments)), xml])
    return file.path


def was_purged(study: Study, batch: str) -> bool:
    """Whether this is a bank transfer or bonus list that still stands, and whose file is gone."""
    if not batch.startswith((bank_files.TRANSFER, PROLIFIC)):
        return False
    with ledger.paying(study):
        take_over(study)
    listed = {file.batch for file in bank_files.bank_files(study)}
    return batch not in listed and bool(ledger.paid_in(ledger.read_ledger(study), {batch}))


def cancel_payment(
    study: Study | Path | str, batch: str, codes: Iterable[str] = ()
) -> pd.DataFrame:
    """Make a batch's amounts due again, when the money never arrived. Returns the new entries.

    A top-up or a rounding that the batch granted is taken back.

    Args:
        study: The staff's study.
        batch: As the ledger names it, such as "transfer-1" or "by-hand-2".
        codes: Only these participants' payments. If the batch paid several of someone's
            sessions, add the number, as in "KDW472.2".

    >>> manyarms.cancel_payment("my-study", "transfer-1")
    """
    study = Study.open(study)
    with ledger.paying(study):
        entries = ledger.read_ledger(study)
        if batch not in (
            batches := entries.loc[entries["batch"] != ledger.ERASED, "batch"].unique()
        ):
            raise unknown("batch", batch, batches)
        entries = entries[entries["batch"] == batch]
        left = ledger.standing(entries)
        standing = set(left["participant"])
        wanted = ledger.spelled(study, codes, set(entries["participant"])) or standing
        late = ledger.finish_interrupted(study)
        if not standing and set(late["batch"]) == {batch}:
            return with_sessions(study, late)
        if not wanted or wanted - standing:
            whose = some(all_in_words(study, sorted(wanted - standing))) or "anyone"
            raise ManyarmsError(
                f"{batch} has no payment left to cancel for {whose}. See {ledger.LEDGER}."
            )
        require_closed(study.folder / ledger.LEDGER, study.folder / bank_files.REGISTER)
        if wanted == standing:
            # Left in place, the file could still be sent, beside the one that replaces it.
            take_over(study)
            bank_files.delete_bank_files(study, {batch})
        undone = left[left["participant"].isin(wanted)]
        undone = undone.assign(amount=-undone["amount"], extra=-undone["extra"])
        return with_sessions(study, ledger.add_entries(study, batch, undone))
