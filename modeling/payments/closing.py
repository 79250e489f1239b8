"""`purge` and `erase`, neither of which may leave anyone unpaid and untraceable."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import NoReturn

from manyarms.disk import delete, replace_file
from manyarms.errors import FileInUse, ManyarmsError
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import notes
from manyarms.modeling.engines.stan_cache import forget_runs
from manyarms.modeling.payments import bank_files, ledger
from manyarms.modeling.payments.balances import balances
from manyarms.modeling.payments.keys import account_session, take_over
from manyarms.modeling.payments.owed import CONFLICT
from manyarms.sessions.bank.accounts import (
    account_file,
    accounts_of,
    codes_with_accounts,
    delete_accounts,
    staff_account,
)
from manyarms.sessions.cubicles.erasing import erase_here, holding_all
from manyarms.sessions.cubicles.sync import FAILED, deliver, shared_study
from manyarms.sessions.running.records import UNFINISHED
from manyarms.sessions.study.folder import Study, StudyFolder, staff_study
from manyarms.sessions.visits import in_words, next_session, person_of
from manyarms.sessions.web.places import keep_payable, read_places


def purge(study: StudyFolder, *, final: bool = False) -> int:
    """Delete the bank files and bonus lists, and the accounts of everyone who is paid in full.
    Call it only once the payments are made. Returns how many accounts went.

    Args:
        study: The staff's study. Cubicles follow when they next copy, or are merged.
        final: Nobody will come for a further session, so no account is kept for one.

    >>> manyarms.purge("my-study")
    """
    study = staff_study(study)
    with ledger.paying(study):
        take_over(study)
        if completed := bank_files.finish_interrupted(study):
            raise ManyarmsError(
                f"{completed} was interrupted, and is whole only now. Send it, and purge once it "
                "is paid."
            )
        files = bank_files.bank_files(study)
        ahead = {file.batch for file in files if file.day > date.today()}
        # One account may pay any of a person's sessions, so theirs go together or not at all.
        table = balances(study).set_index("participant")
        holders = set(map(person_of, codes_with_accounts(study)))
        holders |= {code for code, place in read_places(study).items() if place.payable_id}
        expected = () if final else holders - study.erased
        reasons = {
            "have different copies": table.index[table["status"] == CONFLICT],
            "are still due money": table.index[table["due"] > 0],
            "were paid more than they earned, perhaps for another copy": table.index[
                table["due"] < 0
            ],
            "have not finished": {*table.index[table["status"] == UNFINISHED]}
            | holders - set(map(person_of, table.index)) - study.erased,
            "are to be paid on a later day": ledger.paid_in(ledger.read_ledger(study), ahead),
            "have a session to come (if nobody will return, add --final)": [
                person for person in expected if next_session(study, person)
            ],
        }
        for reason, codes in reasons.items():
            if kept := sorted(holders & set(map(person_of, codes))):
                notes.warning(f"Note: accounts kept, because they {reason}: {some(kept, 50)}.")
            holders -= set(kept)
        delete_accounts(study, accounts_of(study, holders))
        keep_payable(study, holders, False)
        bank_files.delete_bank_files(study, {file.batch for file in files} - ahead)
    return len(holders)


def _require_paid(study: Study, person: str, in_hand: set[str]) -> None:
    """`in_hand` names the cubicles whose sessions have only just been taken in."""

    def refuse(code: str, cause: str) -> NoReturn:
        raise ManyarmsError(
            f"{in_words(study, code)} {cause}; or, if they give up the money, add --forfeit."
        )

    table = balances(study).set_index("participant")
    own = table.loc[[code for code in table.index if person_of(code) == person]]
    for code, status, due, currency in own[["status", "due", "currency"]].itertuples():
        if status == CONFLICT:
            refuse(
                code,
                "has different copies, so what they are owed is not known. Settle and pay first",
            )
        if due > 0:
            refuse(code, f"is still due {currency} {due}. Pay them first, with `manyarms pay`")
    if (cubicle := study.allotment.get(person)) and (code := next_session(study, person)):
        if code == person or code in own.index:
            refuse(code, f"has not finished here, so {cubicle} may hold more. Merge it first")
        if cubicle not in in_hand:
            refuse(
                code,
                f"has not begun here, but {cubicle} may hold it. Give its folder after the code",
            )


def _close_accounts(study: Study, person: str, forfeit: bool) -> None:
    known = [*ledger.read_ledger(study)["participant"], *codes_with_accounts(study)]
    codes = dict.fromkeys(
        [*study.session_codes(person), *(c for c in known if person_of(c) == person)]
    )
    closed = [code for code in codes if not _kept_payable(study, code, forfeit)]
    keep_payable(study, [person], len(closed) < len(codes))
    # Delete last: one session's account may be the one that another must keep.
    delete(*[staff_account(study, code) for code in closed])


def _kept_payable(study: Study, code: str, forfeit: bool) -> bool:
    """Someone in a bank file or bonus list stays payable until `purge`, in case it is cancelled."""
    entries = ledger.read_ledger(study)
    own = entries[entries["participant"] == code]
    if len(own) and (forfeit or ledger.ERASED not in set(own["batch"])):
        ledger.add_entries(
            study, ledger.ERASED, own[["participant", "currency"]][-1:].assign(amount=Decimal(0))
        )
    pending = [
        f for f in bank_files.bank_files(study) if code in ledger.paid_in(entries, {f.batch})
    ]
    owed = not forfeit and code in ledger.due_after_erasure(entries)
    if not (pending or owed):
        return False
    kept, source = staff_account(study, code), account_session(study, code)
    if source and (account := account_file(study, source)) and account != kept:
        kept.parent.mkdir(exist_ok=True)
        replace_file(kept, account.read_bytes())
    for file in pending:
        payee = "Prolific ID" if file.is_bonus_list else "sealed account"
        notes.warning(
            f"Note: {in_words(study, code)} is in {file.path}, which must still be sent if it has "
            f"not been. That file and their {payee} stay until `manyarms purge`."
        )
    return True


def erase(
    study: StudyFolder, code: str, copies: Iterable[Path | str] = (), *, forfeit: bool = False
) -> None:
    """Erase every session of someone who withdraws. Connected cubicles follow when they next copy.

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
    in_hand = set()
    for copy in others:
        staff.require_same(copy)
        if copy.cubicle:
            outcomes = deliver(copy, staff)  # they may have earned more there
            if not any(outcome.startswith(FAILED) for outcome in outcomes.values()):
                in_hand.add(copy.cubicle_name)
    with ledger.paying(staff):
        with holding_all(staff, code):
            take_over(staff)
            if not (forfeit or staff.simulated or code in staff.erased):
                _require_paid(staff, code, in_hand)
            _close_accounts(staff, code, forfeit)
        in_use = []
        for each in (staff, *others):
            try:
                erase_here(each, code)
            except FileInUse as error:
                in_use.append(error)
    forget_runs()
    if in_use:
        raise ManyarmsError(f"{code} is erased from all but the files in use. {in_use[0]}")
