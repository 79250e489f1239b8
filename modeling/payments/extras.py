"""Money that staff grant beyond what a session earned. It is then due like the rest."""

import re
from collections.abc import Iterable
from decimal import Decimal

import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.payments import ledger
from manyarms.modeling.payments.balances import Money, as_money, balances
from manyarms.modeling.payments.owed import CONFLICT
from manyarms.modeling.payments.transfers import cancel_payment
from manyarms.sessions.desk.attendance import (
    CAME,
    SENT_HOME,
    editing,
    meant_sitting,
    read_attendance,
)
from manyarms.sessions.desk.sittings import Who, attendee, one_line, unseat
from manyarms.sessions.running.records import UNFINISHED
from manyarms.sessions.study.folder import Study, StudyFolder, staff_study
from manyarms.sessions.visits import all_in_words, with_sessions


def _refuse(study: Study, codes: Iterable[str], cause: str) -> None:
    if named := all_in_words(study, sorted(codes)):
        raise ManyarmsError(f"{some(named)} {cause}. Nothing was recorded.")


def top_up(
    study: StudyFolder,
    codes: Iterable[str] | str,
    *,
    reason: str,
    by: Money | None = None,
    minimum: Money | None = None,
) -> pd.DataFrame:
    """Grant more than these sessions earned, and return the ledger's new entries.

    Args:
        study: The staff's study.
        codes: One participant's code, or several; or one session, as in "KDW472.2".
        reason: Kept in the ledger for good, so name nobody in it.
        by: The amount to add to each.
        minimum: Instead, the total to raise each to. Those who have that much get nothing.

    >>> manyarms.top_up("my-study", "KDW472", by="2.00", reason="Waited for a spare PC")
    """
    study, reason = staff_study(study), one_line(reason, "a reason")
    ids = {person.recruiting_id.casefold() for person in read_attendance(study)}
    if named := [word for word in re.findall(r"[\w@.-]{4,}\b", reason) if word.casefold() in ids]:
        raise ManyarmsError(
            f"{named[0]} is a recruiting ID, and a reason is kept for good. Reword it."
        )
    if (by is None) == (minimum is None):
        raise ManyarmsError("Give either the amount to add (--by), or the minimum (--minimum).")
    amount = as_money(study, str(minimum if by is None else by), "a top-up")
    with ledger.paying(study):
        table = balances(study)
        wanted = ledger.spelled(study, codes, set(table["participant"]))
        table = table[table["participant"].isin(wanted) & (table["status"] != ledger.ERASED)]
        status = table.set_index("participant")["status"]
        _refuse(study, wanted - set(status.index), "has no session here. Check the code")
        _refuse(study, status.index[status == CONFLICT], "has different copies. Settle them first")
        if by is None:
            _refuse(study, status.index[status == UNFINISHED], "may yet earn more. Let them finish")
        else:
            granted = ledger.standing(ledger.read_ledger(study))
            same = granted[(granted["extra"] == amount) & (granted["reason"] == reason)]
            again = wanted & set(same["participant"])
            _refuse(study, again, "has this top-up already. For a second, give another reason")
        table = table.assign(extra=amount - table["total"] if by is None else amount)
        if (table := table[table["extra"] > 0]).empty:
            raise ManyarmsError("That would add nothing to anyone's total. Nothing was recorded.")
        batch = ledger.next_batch(study, "top-up")
        added = ledger.add_entries(study, batch, table.assign(amount=Decimal(0), reason=reason))
    return with_sessions(study, added)


def _call_back(study: Study, who: Who) -> str:
    person = attendee(read_attendance(study), meant_sitting(study, None), who)
    if person.attendance != SENT_HOME:
        raise ManyarmsError(f"{person.name} has not been sent home. Nothing was changed.")
    entries = ledger.standing(ledger.read_ledger(study))
    entries = entries[entries["participant"] == person.payee]
    if any(entries["amount"]):
        raise ManyarmsError(
            f"{person.name} has been paid their fee. If they hand it back, cancel that payment "
            "first, with --cancel."
        )
    for batch in entries["batch"]:
        cancel_payment(study, batch, [person.payee])
    with editing(study) as people:
        attendee(people, person.sitting, person.number).attendance = CAME
    return person.payee


def send_home(
    study: StudyFolder, who: Who = None, *, fee: Money | None = None, undo: bool = False
) -> str:
    """Grant a show-up fee to someone who came and does not play. Returns what the ledger calls
    them, such as "reserve-7", which `mark_paid` takes in place of a code.

    Args:
        study: The staff's study.
        who: Their recruiting ID as text, or their number in the attendance list. Without it,
            someone new is added, with no ID.
        fee: By default, the protocol's `show_up_fee`.
        undo: Call them back instead, so that they can be seated. Their unpaid fee is cancelled.

    >>> manyarms.mark_paid("my-study", manyarms.send_home("my-study", "40117", fee="5.00"))
    """
    study = staff_study(study)
    if undo:
        return _call_back(study, who)
    terms = study.protocol.payment
    amount = terms.earnings({}).show_up if fee is None else as_money(study, fee, "a fee")
    with ledger.paying(study):
        with editing(study) as people:
            person = attendee(people, meant_sitting(study, None), who)
            if person.attendance != SENT_HOME:
                unseat(study, person)
            person.attendance = SENT_HOME
        # The list comes first, so that no fee is under a number that someone else could be given.
        if ledger.extras_so_far(ledger.read_ledger(study))[person.payee]:
            raise ManyarmsError(f"{person.name} has been granted their fee already.")
        entry = {"participant": person.payee, "amount": Decimal(0), "currency": terms.currency}
        entry |= {"extra": amount, "reason": "show-up fee of a reserve"}
        if amount:
            ledger.add_entries(study, ledger.next_batch(study, "show-up"), pd.DataFrame([entry]))
    return person.payee
