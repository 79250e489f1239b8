"""What the people of a sitting are due, as the paying page and the printouts show it."""

from dataclasses import dataclass
from decimal import Decimal

from manyarms.modeling.payments import ledger
from manyarms.modeling.payments.balances import BY_HAND, balances, in_coins
from manyarms.modeling.payments.keys import account_session
from manyarms.modeling.payments.owed import CONFLICT
from manyarms.sessions.cubicles.status import ONE_PC
from manyarms.sessions.desk.attendance import Attendee, read_attendance, sitting_names
from manyarms.sessions.running.records import ONLINE, UNFINISHED, session_folders
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import all_in_words, as_typed, in_words, person_of
from manyarms.sessions.web.places import prolific_ids, read_places


@dataclass(frozen=True)
class Due:
    code: str
    """As staff type it."""
    name: str
    person: Attendee | None
    cubicle: str
    status: str
    currency: str
    items: list[tuple[str, Decimal]]
    """What makes up the total."""
    total: Decimal
    paid: Decimal
    in_cash: Decimal
    """The part of `paid` that was handed over."""
    due: Decimal
    to_pay: Decimal
    """In coins; nothing while the amount is in dispute."""
    by_transfer: bool
    """They are due money, and the next bank file or Prolific's bonus list would pay it."""

    @property
    def is_final(self) -> bool:
        return self.status not in (UNFINISHED, CONFLICT)

    @property
    def cash(self) -> Decimal:
        """What they sign for, before or after it is marked as paid."""
        return self.in_cash if self.by_transfer else self.in_cash + self.to_pay

    @property
    def rounding(self) -> Decimal:
        return self.to_pay - self.due if self.to_pay and not self.by_transfer else Decimal(0)


def unlisted(study: Study) -> list[str]:
    """Sessions that no sitting lists and that nobody has paid, so that they could be overlooked."""
    paid = ledger.paid_so_far(ledger.read_ledger(study))
    codes = [folder.name for folder in session_folders(study) if not paid[folder.name]]
    return all_in_words(study, sorted(set(codes) - sitting_names(study).keys()))


def dues(study: Study, sitting: str | None, coin: Decimal) -> list[Due]:
    """For one sitting, or with None for the whole study."""
    listed = [each for each in read_attendance(study) if sitting in (None, each.sitting)]
    people = {person.payee: person for person in listed}
    table = balances(study, None if sitting is None else people)
    entries = ledger.standing(ledger.read_ledger(study))
    cash = ledger.paid_so_far(entries[entries["batch"].map(lambda b: BY_HAND in b).astype(bool)])
    parts = table.loc[:, "show_up":"bomb"].columns
    labels = {"show_up": "Show-up fee", "bomb": "Boxes"}
    allotment = {**study.allotment, **dict.fromkeys(read_places(study), ONLINE)}
    from_prolific, found = prolific_ids(study), []
    for row in table.to_dict("records"):
        code = row["participant"]
        items = [(labels.get(p, p.replace("_", " ").capitalize()), row[p]) for p in parts]
        own = entries[entries["participant"] == code]
        items += [(why[:1].upper() + why[1:], x) for why, x in own[["reason", "extra"]].to_numpy()]
        # Rows may have been lost since the earnings screen, whose total is what counts.
        items.append(("Other earnings", row["total"] - sum(amount for _, amount in items)))
        reserve, nought = ledger.is_reserve(study, code), row["total"] * 0
        payable = row["due"] > 0 and row["status"] != CONFLICT
        banked = payable and row["currency"] == "EUR" and bool(account_session(study, code))
        found.append(
            Due(
                code=code if reserve else as_typed(study, code),
                name=code if reserve else in_words(study, code),
                person=people.get(code),
                cubicle="" if reserve else allotment.get(person_of(code), ONE_PC),
                status=row["status"],
                currency=row["currency"],
                items=[(label, amount + nought) for label, amount in items if amount],
                total=row["total"],
                paid=row["paid"],
                in_cash=cash[code] + nought,
                due=row["due"],
                to_pay=in_coins(row["due"], coin) if payable else nought,
                by_transfer=banked or (payable and person_of(code) in from_prolific),
            )
        )
    in_table = set(table["participant"])
    # The cash box must still add up after someone has withdrawn.
    for code, currency in dict(entries[["participant", "currency"]].to_numpy().tolist()).items():
        shown = (sitting is None or code in people) and code not in in_table
        if shown and (paid := cash[code]) and study.is_erased(code):
            names, nought = (as_typed(study, code), in_words(study, code)), paid * 0
            whose = (*names, people.get(code), "", ledger.ERASED, currency, [("Paid", paid)])
            found.append(Due(*whose, paid, paid, paid, nought, nought, by_transfer=False))
    # An order that paying does not change, so no row moves under the pointer.
    return sorted(found, key=lambda due: (due.person.number if due.person else 0, due.code))
