"""What each form does. An action calls the function behind a command, and says what happened."""

import re
import threading
from collections.abc import Callable
from datetime import date
from decimal import Decimal, InvalidOperation

from manyarms.errors import ManyarmsError
from manyarms.modeling.desk.asked import Asked
from manyarms.modeling.payments import balances, closing, extras, keys, transfers
from manyarms.sessions.cubicles import seating, settling
from manyarms.sessions.desk import room, sittings

_REPORTING = threading.Lock()
_AT_THE_DESK = {
    "manyarms settle": "on the Trouble page",
    "manyarms account": "on the Bank page",
    "manyarms purge": "on the Bank page",
    "manyarms pay": "the Paying page",
    "--paid": "Paid in cash, on the Paying page",
    "--cancel": "in the ledger, on the Paying page",
    "--forfeit": "the box about giving up money",
    "--unfinished": "under 'Date, address and more'",
    "--payer-street": "under 'Date, address and more'",
}


def directions(messages: list[str]) -> list[str]:
    """The commands' messages name commands and options. Say where those are here."""
    named = [name for name in _AT_THE_DESK if any(name in message for message in messages)]
    places = "; ".join(f"{name} is {_AT_THE_DESK[name]}" for name in named)
    return [f"At the desk, {places}."] if named else []


def order(asked: Asked) -> str:
    room.send(asked.study, asked["order"], asked["cubicle"].split(), asked.at)
    return ""  # each tile says what became of it


def open_sitting(asked: Asked) -> str:
    sittings.open_sitting(asked.study, asked["name"], re.split(r"[\r\n,;]", asked["expected"]))
    return ""


def attend(asked: Asked) -> str:
    person = sittings.mark_attendance(asked.study, asked.who, came=not asked["absent"])
    return f"{person.name} is marked as {'absent' if asked['absent'] else 'here'}."


def seat(asked: Asked) -> str:
    code, cubicle = sittings.seat(
        asked.study, asked.who, cubicle=asked["cubicle"], code=asked["code"]
    )
    return f"Seated in {cubicle}, with code {code}."


def move(asked: Asked) -> str:
    code, to = asked["code"], asked["to"]
    answers = sittings.move_to_free(asked.study, code, to)
    return f"{code} is moved to {to}, with {answers} answers. Start them there."


def send_home(asked: Asked) -> str:
    payee = extras.send_home(asked.study, asked.who, fee=asked["fee"])
    return f"They are listed as {payee}. Mark their fee as paid when you hand it over."


def call_back(asked: Asked) -> str:
    extras.send_home(asked.study, asked.who, undo=True)
    return "They are listed as here again, with no fee."


def forget_id(asked: Asked) -> str:
    sittings.forget_id(asked.study, asked["id"])
    return "That ID is deleted from every sitting."


def mark_paid(asked: Asked) -> str:
    try:
        shown = Decimal(asked["amount"])
    except InvalidOperation:
        raise ManyarmsError("The amount is missing. Load the page again.") from None
    coin = asked["coin"] or 0
    entry = balances.mark_paid(asked.study, asked["code"], round_up=coin, expected=shown).iloc[0]
    return f"{asked['code']} is paid {entry['currency']} {entry['amount']} in cash."


def top_up(asked: Asked) -> str:
    amount = {"minimum" if asked["kind"] == "minimum" else "by": asked["amount"]}
    added = extras.top_up(asked.study, asked["codes"].split(), reason=asked["reason"], **amount)
    return f"Granted {added['currency'].iloc[0]} {sum(added['extra'])} in all. It is now due."


def cancel(asked: Asked) -> str:
    undone = transfers.cancel_payment(asked.study, asked["batch"], asked["code"].split())
    return f"Cancelled {asked['batch']} for {', '.join(undone['participant'])}."


def bank_file(asked: Asked) -> str:
    try:
        day = date.fromisoformat(asked["date"]) if asked["date"] else None
    except ValueError:
        raise ManyarmsError(f"Write the day to pay as {date.today()}.") from None
    parts = ("street", "postcode", "town", "country")
    path = transfers.bank_file(
        asked.study,
        payer_name=asked["name"],
        payer_iban=asked["iban"],
        passphrase=asked["passphrase"],
        payer_bic=asked["bic"].strip(),
        payer_address={part: asked[part] for part in parts if asked[part].strip()},
        on=day,
        unfinished=bool(asked["unfinished"]),
        schema=asked["schema"],
    )
    return f"Send {path} to the bank, once. Its people now count as paid."


def account(asked: Asked) -> str:
    keys.set_account(asked.study, asked["code"], asked["name"], asked["iban"])
    return "Sealed. Any bank file made from now on pays them to this account."


def purge(asked: Asked) -> str:
    deleted = closing.purge(asked.study, final=bool(asked["final"]))
    return f"Deleted {deleted} account(s), and the bank files and bonus lists that are paid."


def merge(asked: Asked) -> str:
    # Windows' "Copy as path" adds the quotes.
    rows = seating.merge(asked.study, [asked["folder"].strip().strip('"')])
    outcomes = [f"{code}: {outcome}" for code, outcome in rows[["participant", "outcome"]].values]
    return "; ".join(outcomes) or "That folder holds no sessions."


def settle(asked: Asked) -> str:
    settling.settle(asked.study, asked["code"], asked["use"])
    if asked["use"] == settling.NONE:
        return f"{asked['code']} can start afresh."
    return f"{asked['code']} is paid and analysed from the copy {asked['use']}."


def erase(asked: Asked) -> str:
    closing.erase(asked.study, asked["code"], forfeit=bool(asked["forfeit"]))
    return f"{asked['code']} is erased. Delete any exports or backups yourself."


def report(asked: Asked) -> str:
    from manyarms.modeling.report.report import report as write  # matplotlib is slow to import

    with _REPORTING:  # matplotlib's settings are global
        write(asked.study.folder)
    return "The report is ready."


ACTIONS: dict[str, Callable[[Asked], str]] = {
    action.__name__.replace("_", "-"): action
    for action in (
        *(order, open_sitting, attend, seat, move, send_home, call_back, mark_paid, top_up, cancel),
        *(bank_file, account, purge, merge, settle, erase, forget_id, report),
    )
}
