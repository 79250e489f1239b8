"""`purge` and `erase`, neither of which may leave anyone unpaid and untraceable."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from pathlib import Path

from manyarms.disk import delete, replace_file
from manyarms.errors import FileInUse, ManyarmsError
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import notes
from manyarms.modeling.engines.stan_cache import forget_runs
from manyarms.modeling.payments import bank_files, ledger
from manyarms.modeling.payments.balances import balances
from manyarms.modeling.payments.keys import take_over
from manyarms.modeling.payments.owed import CONFLICT
from manyarms.sessions.bank.accounts import (
    account_file,
    account_files,
    codes_with_accounts,
    delete_accounts,
    staff_account,
)
from manyarms.sessions.cubicles.erasing import erase_here
from manyarms.sessions.cubicles.sync import deliver, shared_study
from manyarms.sessions.running.recorder import holding
from manyarms.sessions.running.records import UNFINISHED
from manyarms.sessions.study.folder import Study, StudyFolder, staff_study


def purge(study: StudyFolder) -> int:
    """Delete the bank files, and the accounts of everyone who is paid in full. Call it only once
    the bank has made the payments. Returns how many accounts went.

    Args:
        study: The staff's study. Cubicles follow when they next copy, or are merged.

    >>> manyarms.purge("my-study")
    """
    study = staff_study(study)
    with ledger.paying(study):
        take_over(study)
        if completed := bank_files.finish_interrupted(study):
            raise ManyarmsError(
                f"{completed} was interrupted, and is whole only now. Send it to the bank, and "
                "purge once it is paid."
            )
        files = bank_files.bank_files(study)
        ahead = {file.batch for file in files if file.day > date.today()}
        table, holders = balances(study).set_index("participant"), set(codes_with_accounts(study))
        reasons = {
            "have different copies": table.index[table["status"] == CONFLICT],
            "are still due money": table.index[table["due"] > 0],
            "were paid more than they earned, perhaps for another copy": table.index[
                table["due"] < 0
            ],
            "have not finished": {*table.index[table["status"] == UNFINISHED]}
            | holders - set(table.index) - study.erased,
            "are to be paid on a later day": ledger.paid_in(ledger.read_ledger(study), ahead),
        }
        for reason, codes in reasons.items():
            if kept := sorted(holders & set(codes)):
                notes.warning(f"Note: accounts kept, because they {reason}: {some(kept, 50)}.")
            holders -= set(codes)
        delete_accounts(study, [path for code in holders for path in account_files(study, code)])
        bank_files.delete_bank_files(study, {file.batch for file in files} - ahead)
    return len(holders)


def _require_paid(study: Study, code: str) -> None:
    table = balances(study).set_index("participant")
    status, due, currency = (
        table.loc[code, ["status", "due", "currency"]]
        if code in table.index
        else (UNFINISHED, 0, "")
    )
    if status == CONFLICT:
        cause = "has different copies, so what they are owed is not known. Settle and pay first"
    elif due > 0:
        cause = f"is still due {currency} {due}. Pay them first, with `manyarms pay`"
    elif status == UNFINISHED and code in study.allotment:
        cause = f"has not finished here, so {study.allotment[code]} may hold more. Merge it first"
    else:
        return
    raise ManyarmsError(f"{code} {cause}; or, if they give up the money, add --forfeit.")


def _close_account(study: Study, code: str, forfeit: bool) -> None:
    """Someone in a bank file stays payable until `purge`, in case the bank refuses it."""
    entries = ledger.read_ledger(study)
    own = entries[entries["participant"] == code]
    if len(own) and (forfeit or ledger.ERASED not in set(own["batch"])):
        ledger.add_entries(study, ledger.ERASED, own[-1:].assign(amount=Decimal(0)))
    pending = [
        f for f in bank_files.bank_files(study) if code in ledger.paid_in(entries, {f.batch})
    ]
    owed = not forfeit and code in ledger.due_after_erasure(entries)
    kept = staff_account(study, code)
    if not (pending or owed):
        delete(kept)
    elif (account := account_file(study, code)) and account != kept:
        kept.parent.mkdir(exist_ok=True)
        replace_file(kept, account.read_bytes())
    for file in pending:
        notes.warning(
            f"Note: {code} is in {file.path}, which must still be sent if it has not been. That "
            "file and their sealed account stay until `manyarms purge`."
        )


def erase(
    study: StudyFolder, code: str, copies: Iterable[Path | str] = (), *, forfeit: bool = False
) -> None:
    """Erase a participant who withdraws. Connected cubicles follow when they next copy.

    Args:
        study: The staff's study, or a cubicle's copy that can reach it.
        code: The participant's code.
        copies: Other copies of the study to erase them from.
        forfeit: Erase them although they may still be due money.

    >>> manyarms.erase("my-study", "KDW472", copies=["E:/cubicle3"])
    """
    given, others = Study.open(study), [Study.open(folder) for folder in copies]
    if given.protocol.imported:
        raise ManyarmsError(
            f"{given.folder} was imported. Take {code} out of the source files, delete the "
            "folder, and import again."
        )
    staff = staff_study(shared_study(given) or given)
    others += [given] * (given is not staff)
    code = staff.code(code)
    for copy in others:
        staff.require_same(copy)
        if copy.cubicle:
            deliver(copy, staff)  # they may have earned more there
    with ledger.paying(staff):
        with holding(staff, code):
            take_over(staff)
            if not (forfeit or staff.simulated or code in staff.erased):
                _require_paid(staff, code)
            _close_account(staff, code, forfeit)
        in_use = []
        for each in (staff, *others):
            try:
                erase_here(each, code)
            except FileInUse as error:
                in_use.append(error)
    forget_runs()
    if in_use:
        raise ManyarmsError(f"{code} is erased from all but the files in use. {in_use[0]}")
