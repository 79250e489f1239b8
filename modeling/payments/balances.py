"""What each participant has been paid and is still due, and payments made by hand."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

import pandas as pd

from manyarms.disk import replace_file, require_writable
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Source
from manyarms.modeling.data.importing import imported_terms
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import load
from manyarms.modeling.payments import ledger
from manyarms.modeling.payments.owed import CONFLICT, STATUSES, owed_from_data, owed_in_lab
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import all_in_words, with_sessions
from manyarms.table_files import table_bytes

SPREADSHEET = "payments.csv"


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
    return _with_due(owed_from_data(data, terms), {})


def _with_due(table: pd.DataFrame, so_far: dict[str, Decimal]) -> pd.DataFrame:
    # Adding nought gives a payment at least the total's decimals, and never rounds it.
    rows = table[["participant", "total"]].to_numpy()
    paid = [so_far.get(code, 0) + total * 0 for code, total in rows]
    table = table.assign(paid=paid).assign(due=lambda rows: rows["total"] - rows["paid"])
    return table.sort_values(
        "status", key=lambda names: names.map(STATUSES.index), kind="stable", ignore_index=True
    )


def balances(study: Study) -> pd.DataFrame:
    """By session, whose code is under `participant`."""
    entries = ledger.read_ledger(study)
    if study.protocol.imported:
        owed = owed_from_data(load(study), study.protocol.payment)
    else:
        owed = owed_in_lab(study, entries)
    return _with_due(owed, ledger.paid_so_far(entries))


def mark_paid(study: Study | Path | str, codes: Iterable[str] | str) -> pd.DataFrame:
    """Record that these participants were paid what is due by other means, such as cash.

    Args:
        study: The staff's study.
        codes: One participant's code, or several. If money is due for several of someone's
            sessions, add the number, as in "KDW472.2".

    >>> manyarms.mark_paid("my-study", ["KDW472"])
    """
    study = Study.open(study)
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
        batch = ledger.next_batch(study, "by-hand")
        return with_sessions(study, ledger.add_entries(study, batch, due.assign(amount=due["due"])))
