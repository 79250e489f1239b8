"""What each participant has been paid and is still due, and payments made by hand."""

import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from math import ceil
from pathlib import Path

import pandas as pd

from manyarms.disk import replace_file, require_writable
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Source
from manyarms.modeling.data.importing import imported_terms
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import load, notes
from manyarms.modeling.payments import ledger
from manyarms.modeling.payments.owed import CONFLICT, STATUSES, owed_from_data, owed_in_lab
from manyarms.sessions.running.records import UNFINISHED
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import all_in_words, with_sessions
from manyarms.sessions.web.base_rewards import with_base_reward
from manyarms.table_files import table_bytes

SPREADSHEET = "payments.csv"
BY_HAND = "by-hand"
Money = Decimal | str | float


def pay(source: Source | Study) -> pd.DataFrame:
    """Itemise what each participant earned, was paid and is due. Amounts are exact Decimals.

    Each session has a row, and unfinished ones come last. For a study folder this also writes
    results/payments.csv.

    Args:
        source: A study folder, a loaded dataset, or a file of choices.

    >>> manyarms.pay("my-study")["total"].sum()
    """
    if isinstance(source, Study) or isinstance(source, Path | str) and not Path(source).is_file():
        study = Study.open(source)
        table = with_sessions(study, balances(study))
        require_writable(study.results)
        replace_file(study.results / SPREADSHEET, table_bytes(table), durable=False)
        return table
    data = load(source)
    if data.folder:
        study = Study.open(data.folder)
        table = with_sessions(study, balances(study))
        return table[table["participant"].isin(data.participants.index)]
    terms = data.protocol.payment if data.protocol else imported_terms(data)
    return _with_due(owed_from_data(data, terms), {}, {})


def _with_due(
    table: pd.DataFrame, so_far: dict[str, Decimal], extras: dict[str, Decimal]
) -> pd.DataFrame:
    # Adding nought gives an amount at least the total's decimals, and never rounds it.
    rows = table[["participant", "status", "total"]].to_numpy()
    paid = [so_far.get(code, 0) + total * 0 for code, _, total in rows]
    # An erased participant's total is what they had been paid, extras and all.
    extra = [
        extras.get(code, 0) * (status != ledger.ERASED) + total * 0 for code, status, total in rows
    ]
    table.insert(list(table).index("total"), "extra", pd.Series(extra, table.index, object))
    table = table.assign(total=table["total"] + table["extra"], paid=paid)
    table = table.assign(due=table["total"] - table["paid"])
    return table.sort_values(
        "status", key=lambda names: names.map(STATUSES.index), kind="stable", ignore_index=True
    )


def balances(study: Study, only: Collection[str] | None = None) -> pd.DataFrame:
    """By session, whose code is under `participant`. `only` spares reading the other sessions."""
    entries = ledger.read_ledger(study)
    if study.protocol.imported:
        owed = owed_from_data(load(study), study.protocol.payment)
    else:
        owed = owed_in_lab(study, entries, only)
    if only is not None:
        owed = owed[owed["participant"].isin(list(only))]
    paid, from_prolific = ledger.paid_so_far(entries), with_base_reward(study)
    for code, status, fee in owed[["participant", "status", "show_up"]].to_numpy():
        # Prolific pays its base reward for the completion code, which ends a session.
        if code in from_prolific and status != UNFINISHED:
            paid[code] += fee
    return _with_due(owed, paid, ledger.extras_so_far(entries))


def without(study: Study, due: pd.DataFrame, held_back: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Leave out the rows that are marked for any reason, and say who they are."""
    for reason, held in held_back.items():
        if left_out := all_in_words(study, due.loc[held[due.index], "participant"]):
            notes.warning(f"Note: left out, because they {reason}: {some(left_out, 50)}.")
        due = due[~held[due.index]]
    return due


def as_money(study: Study, given: Money, what: str) -> Decimal:
    """An amount that staff typed, with a decimal point or comma."""
    text, places = str(given).strip(), study.protocol.payment.decimals
    # Three digits after the mark could be thousands, unless the currency has three decimals.
    if not re.fullmatch(rf"\d{{1,6}}([.,]\d{{0,{places}}})?", text, re.ASCII):
        raise ManyarmsError(
            f"'{text[:20]}' cannot be {what}. Give an amount under a million, with up to {places} "
            f"decimals, such as {Decimal(2):.{places}f}."
        )
    return round(Decimal(text.replace(",", ".")), places)


def in_coins(due: Decimal, coin: Decimal) -> Decimal:
    return ceil(due / coin) * coin + due * 0 if coin and due > 0 else due


def mark_paid(
    study: Study | Path | str,
    codes: Iterable[str] | str,
    *,
    round_up: Money = 0,
    expected: Money | None = None,
) -> pd.DataFrame:
    """Record that these participants were paid what is due by other means, such as cash.

    Args:
        study: The staff's study.
        codes: One participant's code, or several. If money is due for several of someone's
            sessions, add the number, as in "KDW472.2".
        round_up: The smallest coin, such as "0.50". Each payment is rounded up to it.
        expected: The sum that was handed over. If another is due by now, nothing is recorded.

    >>> manyarms.mark_paid("my-study", ["KDW472"], round_up="0.50")
    """
    study = Study.open(study)
    coin = as_money(study, round_up, "a coin")
    with ledger.paying(study):
        table = balances(study)
        unsettled = table[(table["due"] > 0) | (table["status"] == CONFLICT)]
        wanted = ledger.spelled(study, codes, set(unsettled["participant"]))
        table = table[table["participant"].isin(wanted)]
        if disputed := all_in_words(study, table["participant"][table["status"] == CONFLICT]):
            raise ManyarmsError(
                f"{some(disputed)} has different copies, so the amount is not known. Run "
                "`manyarms settle` first. Nothing was recorded."
            )
        due = table[table["due"] > 0]
        if settled := all_in_words(study, sorted(wanted - set(due["participant"]))):
            raise ManyarmsError(
                f"Nothing is due to {some(settled)}: they were paid already, or have not "
                "played. Nothing was recorded."
            )
        amounts = due["due"].map(lambda amount: in_coins(amount, coin))
        if expected is not None and Decimal(str(expected)) != sum(amounts):
            raise ManyarmsError(
                f"The amount due is now {sum(amounts)}, not {expected}. Nothing was recorded. "
                "Check what you handed over, and mark it again."
            )
        rounding = amounts - due["due"]
        reasons = [f"rounded up to {coin}" if extra else "" for extra in rounding]
        cash = due.assign(amount=amounts, extra=rounding, reason=reasons)
        batch = ledger.next_batch(study, BY_HAND)
        return with_sessions(study, ledger.add_entries(study, batch, cash))
