"""`paid.csv`: who has been paid what. It holds no names or accounts, and only ever grows.

Each session is paid apart, so `participant` holds the session's code, such as KDW472.2. An entry's
`amount` is money handed over, and its `extra` is money granted beyond what the session earned.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import pandas as pd

from manyarms.disk import replace_file
from manyarms.errors import ManyarmsError
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import meant_session
from manyarms.table_files import read_table, table_bytes, to_numbers

LEDGER = "paid.csv"
BACKUP = "paid.backup"
"""The ledger as manyarms last wrote it, under a name that no spreadsheet opens."""
ERASED = "erased"
"""The batch of an entry of nought, which marks what someone had been paid when they withdrew."""
_COLUMNS = ["time", "batch", "participant", "amount", "currency"]
_EXTRA = {"extra": Decimal(0), "reason": ""}
"""Columns that a ledger may lack, and what it then means."""


def read_ledger(study: Study) -> pd.DataFrame:
    entries, written = _read(study, study.folder / LEDGER), _read(study, study.folder / BACKUP)
    if lost := _payments(written) - _payments(entries):
        batch, code, amount, extra = next(iter(lost))
        raise ManyarmsError(
            f"{study.folder / LEDGER} has lost or changed {code}'s {amount or extra} in {batch}, "
            f"so someone could be paid twice. Restore {LEDGER} by copying {BACKUP} over it. To "
            "undo a payment, use `manyarms pay --cancel`."
        )
    return entries


def finish_interrupted(study: Study) -> pd.DataFrame:
    """Back up any entries that an interruption left in the ledger alone, and return them."""
    entries, backup = read_ledger(study), study.folder / BACKUP
    late = entries[len(_read(study, backup)) :] if backup.exists() else entries[:0]
    if len(late):
        replace_file(backup, table_bytes(entries))
    return late


def _payments(entries: pd.DataFrame) -> Counter[tuple[str, str, Decimal, Decimal]]:
    return Counter(map(tuple, entries[["batch", "participant", "amount", "extra"]].to_numpy()))


def _read(study: Study, path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=[*_COLUMNS, *_EXTRA], dtype=object)
    entries = read_table(path, required=_COLUMNS)
    entries = entries.assign(**{name: "" for name in _EXTRA if name not in entries})
    entries["extra"] = entries["extra"].mask(entries["extra"] == "", "0")
    amounts, extras = to_numbers(entries["amount"]), to_numbers(entries["extra"])
    if (damaged := amounts.isna() | extras.isna() | (entries["participant"] == "")).any():
        line = damaged.idxmax()
        raise ManyarmsError(f"{path}, line {line} needs a participant and an amount. Restore them.")
    spelling = {c.upper(): c for person in study.roster for c in study.session_codes(person)}
    return entries.assign(
        participant=[spelling.get(code.upper(), code) for code in entries["participant"]],
        amount=pd.Series(map(_exact, entries["amount"], amounts), entries.index, dtype=object),
        extra=pd.Series(map(_exact, entries["extra"], extras), entries.index, dtype=object),
    )


def _exact(written: str, number: float) -> Decimal:
    """With the decimals that it was written with, whatever the protocol says now."""
    try:
        return Decimal(written)
    except InvalidOperation:  # a decimal comma
        return Decimal(str(number))


def spelled(study: Study, codes: Iterable[str] | str, likely: Collection[str]) -> set[str]:
    typed = [codes] if isinstance(codes, str) else codes
    return {
        code.lower() if is_reserve(study, code) else meant_session(study, code, likely)
        for code in typed
    }


def is_reserve(study: Study, code: str) -> bool:
    """Someone who was sent home has no code, and goes by their number in the attendance list."""
    named_so = re.fullmatch(r"reserve-\d+", code.lower())
    return bool(named_so) and not study.protocol.imported and code not in study.roster


def _sums(entries: pd.DataFrame, column: str) -> defaultdict[str, Decimal]:
    sums = defaultdict[str, Decimal](Decimal)
    for code, amount in zip(entries["participant"], entries[column], strict=True):
        sums[code] += amount
    return sums


def paid_so_far(entries: pd.DataFrame) -> defaultdict[str, Decimal]:
    return _sums(entries, "amount")


def extras_so_far(entries: pd.DataFrame) -> defaultdict[str, Decimal]:
    return _sums(entries, "extra")


def standing(entries: pd.DataFrame) -> pd.DataFrame:
    """The entries that have not been cancelled, and are not cancellations."""
    kept: dict[tuple[str, str], dict[str, Any]] = {}
    for entry in entries.to_dict("records"):
        first = kept.setdefault((entry["batch"], entry["participant"]), entry)
        if first is not entry:
            first.update({name: first[name] + entry[name] for name in ("amount", "extra")})
    rows = [entry for entry in kept.values() if entry["amount"] or entry["extra"]]
    return pd.DataFrame(rows, columns=entries.columns, dtype=object)


def paid_in(entries: pd.DataFrame, batches: set[str]) -> dict[str, Decimal]:
    """Each code's payment in these batches, unless it was cancelled."""
    paid = paid_so_far(entries[entries["batch"].isin(batches)])
    return {code: amount for code, amount in paid.items() if amount}


def due_after_erasure(entries: pd.DataFrame) -> dict[str, Decimal]:
    """The totals of erased participants whose payment has since been cancelled."""
    paid, totals = defaultdict[str, Decimal](Decimal), {}
    for batch, code, amount in entries[["batch", "participant", "amount"]].to_numpy():
        paid[code] += amount
        if batch == ERASED:
            totals[code] = paid[code]
    return {code: total for code, total in totals.items() if total > paid[code]}


def next_batch(study: Study, kind: str) -> str:
    used = set(read_ledger(study)["batch"])
    return next(name for n in range(1, len(used) + 2) if (name := f"{kind}-{n}") not in used)


def add_entries(study: Study, batch: str, payments: pd.DataFrame) -> pd.DataFrame:
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    blank = {name: value for name, value in _EXTRA.items() if name not in payments}
    added = payments.assign(time=now, batch=batch, **blank)[[*_COLUMNS, *_EXTRA]]
    added = added.reset_index(drop=True)
    entries = pd.DataFrame([*read_ledger(study).to_dict("records"), *added.to_dict("records")])
    content = table_bytes(entries)
    for name in (LEDGER, BACKUP):
        replace_file(study.folder / name, content)
    return added


@contextmanager
def paying(study: Study) -> Iterator[None]:
    """Let one person at a time pay, and only from the one copy that has the ledger."""
    from filelock import FileLock, Timeout

    if study.cubicle:
        raise ManyarmsError(f"{study.folder} is a cubicle's copy. Pay from the staff's study.")
    try:
        with FileLock(study.folder / ".paying.lock", timeout=5, mode=0o666):
            yield
    except Timeout:
        raise ManyarmsError(
            f"Someone else is paying from {study.folder}. Try again later."
        ) from None
