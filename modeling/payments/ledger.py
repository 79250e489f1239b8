"""`paid.csv`: who has been paid what. It holds no names or accounts, and only ever grows.

Each session is paid apart, so `participant` holds the session's code, such as KDW472.2.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal, InvalidOperation
from pathlib import Path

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


def read_ledger(study: Study) -> pd.DataFrame:
    entries, written = _read(study, study.folder / LEDGER), _read(study, study.folder / BACKUP)
    if lost := _payments(written) - _payments(entries):
        batch, code, amount = next(iter(lost))
        raise ManyarmsError(
            f"{study.folder / LEDGER} has lost or changed {code}'s {amount} in {batch}, so someone "
            f"could be paid twice. Restore {LEDGER} by copying {BACKUP} over it. To undo a "
            "payment, use `manyarms pay --cancel`."
        )
    return entries


def finish_interrupted(study: Study) -> pd.DataFrame:
    """Back up any entries that an interruption left in the ledger alone, and return them."""
    entries, backup = read_ledger(study), study.folder / BACKUP
    late = entries[len(_read(study, backup)) :] if backup.exists() else entries[:0]
    if len(late):
        replace_file(backup, table_bytes(entries))
    return late


def _payments(entries: pd.DataFrame) -> Counter[tuple[str, str, Decimal]]:
    return Counter(zip(entries["batch"], entries["participant"], entries["amount"], strict=True))


def _read(study: Study, path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=_COLUMNS, dtype=object)
    entries = read_table(path, required=_COLUMNS)
    amounts = to_numbers(entries["amount"])
    if (damaged := amounts.isna() | (entries["participant"] == "")).any():
        line = damaged.idxmax()
        raise ManyarmsError(f"{path}, line {line} needs a participant and an amount. Restore them.")
    spelling = {c.upper(): c for person in study.roster for c in study.session_codes(person)}
    return entries.assign(
        participant=[spelling.get(code.upper(), code) for code in entries["participant"]],
        amount=pd.Series(map(_exact, entries["amount"], amounts), entries.index, dtype=object),
    )


def _exact(written: str, number: float) -> Decimal:
    """With the decimals that it was written with, whatever the protocol says now."""
    try:
        return Decimal(written)
    except InvalidOperation:  # a decimal comma
        return Decimal(str(number))


def spelled(study: Study, codes: Iterable[str] | str, likely: Collection[str]) -> set[str]:
    typed = [codes] if isinstance(codes, str) else codes
    return {meant_session(study, code, likely) for code in typed}


def paid_so_far(entries: pd.DataFrame) -> defaultdict[str, Decimal]:
    paid = defaultdict[str, Decimal](Decimal)
    for code, amount in zip(entries["participant"], entries["amount"], strict=True):
        paid[code] += amount
    return paid


def paid_in(entries: pd.DataFrame, batches: set[str]) -> dict[str, Decimal]:
    """Each code's payment in these batches, unless it was cancelled."""
    standing = paid_so_far(entries[entries["batch"].isin(batches)])
    return {code: amount for code, amount in standing.items() if amount}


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
    added = payments.assign(time=now, batch=batch)[_COLUMNS].reset_index(drop=True)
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
