"""What each page shows. A page has the name of its template."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal

from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.desk.asked import Asked
from manyarms.modeling.desk.dues import dues, unlisted
from manyarms.modeling.desk.tiles import online_rows, tile
from manyarms.modeling.payments import bank_files, ledger, sepa
from manyarms.modeling.payments.balances import as_money, balances
from manyarms.modeling.payments.transfers import was_purged
from manyarms.sessions.bank.sealing import bank_key_of
from manyarms.sessions.cubicles import settling
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.cubicles.monitor import counts
from manyarms.sessions.desk.attendance import (
    current_sitting,
    meant_sitting,
    read_attendance,
    read_sittings,
)
from manyarms.sessions.desk.keys import this_desk
from manyarms.sessions.desk.room import places
from manyarms.sessions.desk.sittings import attendance, attendee
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import as_typed, in_words, person_of, with_sessions

Values = dict[str, object]
REPORT = "report.html"
EVERYONE = " "
"""In place of a sitting, none of which can have this name."""
_COINS = {0: ("5", "10", "50", "100"), 1: ("0.5", "1", "5")}
_CENTS = ("0.05", "0.10", "0.20", "0.50", "1", "5")


def _disputes(study: Study) -> dict[str, str]:
    return {as_typed(study, code): in_words(study, code) for code in conflicts(study)}


def room(asked: Asked) -> Values:
    study, desk = asked.study, this_desk()
    ids = {person.code: person.recruiting_id for person in read_attendance(study) if person.code}
    tiles = [tile(study, place, desk, ids) for place in places(study).values()]
    return {
        "tiles": tiles,
        "possible": {action for each in tiles for action in each.place.actions},
        "disputes": _disputes(study),
        "online": online_rows(study),
    }


def sitting(asked: Asked) -> Values:
    study, cubicles = asked.study, places(asked.study)
    listed = attendance(study).to_dict("records") if current_sitting(study) else []
    return {
        "listed": listed,
        "cubicles": list(cubicles),
        "free": [name for name, place in cubicles.items() if place.is_free],
        "sittings": list(read_sittings(study)),
        "suggested": f"{datetime.now():%a %d %b %H:%M}",
    }


def _coin(asked: Asked) -> Decimal:
    return as_money(asked.study, asked["coin"] or 0, "a coin")


def _shown_sitting(asked: Asked) -> str | None:
    """None stands for the whole study."""
    if asked["sitting"] == EVERYONE or not current_sitting(asked.study):
        return None
    return meant_sitting(asked.study, asked["sitting"])


def paying(asked: Asked) -> Values:
    study, shown, coin = asked.study, _shown_sitting(asked), _coin(asked)
    rows, totals = dues(study, shown, coin), dict[str, tuple[Decimal, Decimal]]()
    for currency in dict.fromkeys(row.currency for row in rows):
        own = [row for row in rows if row.currency == currency]
        cash, to_pay = [row.in_cash for row in own], [row.cash - row.in_cash for row in own]
        totals[currency] = sum(cash, Decimal()), sum(to_pay, Decimal())
    coins = _COINS.get(study.protocol.payment.decimals, _CENTS)
    return {
        "dues": rows,
        "totals": totals,
        "shown": shown,
        "unlisted": some(unlisted(study)) if shown else "",
        "sittings": list(read_sittings(study)),
        "coin": coin,
        "coins": [as_money(study, each, "a coin") for each in coins],
    }


def top_up(asked: Asked) -> Values:
    rows = dues(asked.study, None if asked["code"] else _shown_sitting(asked), Decimal())
    if code := asked["code"]:
        return {"dues": [row for row in rows if row.code == code]}
    return {"dues": [row for row in rows if row.is_final and row.cubicle]}


def send_home(asked: Asked) -> Values:
    study = asked.study
    person = attendee(read_attendance(study), current_sitting(study), asked.who)
    return {"person": person, "fee": study.protocol.payment.earnings({}).show_up}


def _entries(study: Study) -> list[dict[str, object]]:
    entries = ledger.standing(ledger.read_ledger(study)).to_dict("records")
    return [
        entry | {"code": code if ledger.is_reserve(study, code) else as_typed(study, code)}
        for entry in entries
        for code in [entry["participant"]]
    ]


def ledger_page(asked: Asked) -> Values:
    return {"entries": _entries(asked.study)[::-1]}


def cancel(asked: Asked) -> Values:
    entries = [entry for entry in _entries(asked.study) if entry["batch"] == asked["batch"]]
    entries = [entry for entry in entries if asked["code"] in ("", entry["code"])]
    due = balances(asked.study, [str(entry["participant"]) for entry in entries])
    due = due.set_index("participant")["due"]
    return {
        "entries": [entry | {"due": due.get(entry["participant"], 0)} for entry in entries],
        "purged": was_purged(asked.study, asked["batch"]),
    }


def bank(asked: Asked) -> Values:
    return {
        "has_key": bool(bank_key_of(asked.study)),
        "files": bank_files.bank_files(asked.study),
        "today": date.today(),
        "schemas": sepa.SCHEMAS,
    }


def move(asked: Asked) -> Values:
    study, code = asked.study, asked.study.code(asked["code"])
    free = [place for place in places(study).values() if place.is_free]
    return {"code": code, "home": study.allotment.get(code, ""), "free": free}


def trouble(asked: Asked) -> Values:
    return {"disputes": _disputes(asked.study)}


def settle(asked: Asked) -> Values:
    study = asked.study
    session = settling.session_to_settle(study, asked["code"])
    copies = settling.copies(study, code := as_typed(study, session))
    return {
        "code": code,
        "name": in_words(study, session),
        "copies": copies.astype(object).fillna("").to_dict("records"),
        "paid": ledger.paid_so_far(ledger.read_ledger(study)).get(session),
    }


def erase(asked: Asked) -> Values:
    study, typed = asked.study, asked["code"].strip()
    listed = [
        p for p in read_attendance(study) if typed and p.recruiting_id.upper() == typed.upper()
    ]
    known = [person for person in listed if person.code]
    is_code = typed.upper() in map(str.upper, study.codes)
    if listed and not (known or is_code):
        return {"code": "", "listed": listed}
    code = study.code(person_of(known[-1].code) if typed and known and not is_code else typed)
    own = balances(study, study.session_codes(code))
    return {"code": code, "sessions": with_sessions(study, own).to_dict("records")}


def results(asked: Asked) -> Values:
    path, table = asked.study.results / REPORT, counts(asked.study)
    made = path.is_file() and f"{datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d %H:%M}"
    return {"counts": table.to_dict("records"), "made": made}


PAGES: dict[str, Callable[[Asked], Values]] = {
    page.__name__.removesuffix("_page").replace("_", "-"): page
    for page in (
        *(room, sitting, paying, top_up, send_home, ledger_page, cancel, bank),
        *(move, trouble, settle, erase, results),
    )
}
