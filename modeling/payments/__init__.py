"""Paying participants: what is owed, the bank file, and the record that stops a second payment."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path

import pandas as pd

from modeling.dataset import Source
from modeling.importing import imported_terms
from modeling.importing.findings import some
from modeling.loading import load, notes
from modeling.payments import ledger, sepa
from modeling.payments.owed import CONFLICT, FINISHED, UNFINISHED, owed_from_data, owed_in_lab
from sessions.bank import TRANSFERS, bank_details
from sessions.disk import replace_file, visible
from sessions.study import Study
from tasks.errors import ManyarmsError, unknown
from tasks.tables import table_text, write_table

SPREADSHEET = "payments.csv"


def pay(source: Source | Study) -> pd.DataFrame:
    """Itemise what each participant earned, was paid and is due. Amounts are exact Decimals.

    Unfinished sessions come last. For a study folder this also writes results/payments.csv.

    >>> manyarms.pay("my-study")["total"].sum()
    """
    if isinstance(source, Study) or isinstance(source, Path | str) and not Path(source).is_file():
        study = Study.open(source)
        table = _balances(study)
        study.results.mkdir(exist_ok=True)
        write_table(table, study.results / SPREADSHEET)
        return table
    data = load(source)
    if data.folder:
        table = _balances(Study.open(data.folder))
        return table[table["participant"].isin(data.participants.index)]
    terms = data.protocol.payment if data.protocol else imported_terms(data)
    return _with_due(owed_from_data(data, terms), pd.DataFrame(columns=["participant", "amount"]))


def _with_due(table: pd.DataFrame, entries: pd.DataFrame) -> pd.DataFrame:
    so_far = ledger.paid_so_far(entries)
    paid = [
        so_far[code].quantize(total) for code, total in table[["participant", "total"]].to_numpy()
    ]
    table = table.assign(paid=paid).assign(due=lambda rows: rows["total"] - rows["paid"])
    order = {FINISHED: 0, UNFINISHED: 1, CONFLICT: 2}
    return table.sort_values("status", key=lambda s: s.map(order), kind="stable", ignore_index=True)


def _balances(study: Study) -> pd.DataFrame:
    imported = study.protocol.imported
    owed = owed_from_data(load(study), study.protocol.payment) if imported else owed_in_lab(study)
    return _with_due(owed, ledger.read_ledger(study))


def _require_payable(study: Study) -> None:
    if study.simulated:
        raise ManyarmsError(
            f"{study.folder} is simulated, and simulated data never enter a bank file."
        )
    if study.protocol.imported:
        raise ManyarmsError(
            f"{study.folder} was imported, so it has no bank details. Pay from the spreadsheet."
        )
    recorded = set(ledger.read_ledger(study)["batch"])
    for path in visible(study.private / TRANSFERS):
        if path.suffix == ".xml" and path.stem not in recorded:
            raise ManyarmsError(
                f"{path} is not in {ledger.LEDGER}, so its people could be paid twice. Restore "
                f"{ledger.LEDGER} from a backup, or delete that file if the bank never had it."
            )


def _transfers(study: Study, unfinished: bool) -> pd.DataFrame:
    """Who goes into the bank file. Everyone who is due money but stays out of it is named."""
    table, accounts = _balances(study), bank_details(study)
    due = table[table["due"] > 0]
    held_back = {
        "have two conflicting sessions (see `manyarms settle`)": due["status"] == CONFLICT,
        "are not owed euros": due["currency"] != "EUR",
        "gave no bank details (pay them by hand, then use --paid CODE)": ~due["participant"].isin(
            list(accounts)
        ),
        "have not finished (add --unfinished to pay them now)": (due["status"] == UNFINISHED)
        & (not unfinished),
    }
    for reason, held in held_back.items():
        if codes := list(due.loc[held, "participant"]):
            notes.warning(f"Note: left out, because they {reason}: {some(codes, 50)}.")
        due = due[~held[due.index]]
    if (repeats := (table["paid"] > 0).sum()) > 0:
        notes.warning(f"Note: what {repeats} participant(s) were paid before is not paid again.")
    if due.empty:
        raise ManyarmsError(
            "No one is due a bank transfer, so no file was written. `manyarms pay` shows who "
            "was paid."
        )
    holders: dict[str, list[str]] = {}
    for code, account in accounts.items():
        holders.setdefault(account.iban, []).append(code)
    for codes in holders.values():
        if len(codes) > 1:
            notes.warning(
                f"Note: {some(codes)} gave the same account. Check that they are different people."
            )
    details = [accounts[code] for code in due["participant"]]
    return due[["participant", "currency"]].assign(
        name=[d.name for d in details], iban=[d.iban for d in details], amount=due["due"]
    )


def bank_file(
    study: Study | Path | str,
    *,
    payer_name: str,
    payer_iban: str,
    payer_bic: str = "",
    on: date | None = None,
    unfinished: bool = False,
    schema: str = sepa.SCHEMAS[0],
) -> Path:
    """Write a SEPA file for everyone who is due money, and count them as paid from now on.

    >>> manyarms.bank_file("my-study", payer_name="Our Lab", payer_iban="NL91ABNA0417164300")
    """
    study = Study.open(study)
    with ledger.paying(study):
        _require_payable(study)
        payer = sepa.payer_account(payer_name, payer_iban, payer_bic)
        payments, batch = _transfers(study, unfinished), ledger.next_batch(study, "transfer")
        xml = sepa.transfer_xml(
            payments,
            payer,
            batch=batch,
            title=study.protocol.title,
            on=on or date.today(),
            schema=schema,
        )
        study.private.mkdir(mode=0o700, exist_ok=True)
        (study.private / TRANSFERS).mkdir(mode=0o700, exist_ok=True)
        path = study.private / TRANSFERS / f"{batch}.xml"
        # The ledger comes first: a missing file can be put right, a double payment cannot.
        ledger.add_entries(study, batch, payments)
        try:
            replace_file(
                path.with_suffix(".csv"), table_text(payments).encode("utf-8-sig"), mode=0o600
            )
            replace_file(path, xml, mode=0o600)
        except OSError as error:
            raise ManyarmsError(
                f"{path} could not be written ({error}). Undo it with --cancel {batch}, then "
                "try again."
            ) from None
    return path


def mark_paid(study: Study | Path | str, codes: Iterable[str] | str) -> pd.DataFrame:
    """Record that these participants were paid what is due by other means, such as cash.

    >>> manyarms.mark_paid("my-study", ["KDW472"])
    """
    study = Study.open(study)
    typed = [codes] if isinstance(codes, str) else codes
    wanted = {code if study.protocol.imported else study.code(code) for code in typed}
    with ledger.paying(study):
        table = _balances(study)
        due = table[table["participant"].isin(wanted) & (table["due"] > 0)]
        if settled := sorted(wanted - set(due["participant"])):
            raise ManyarmsError(
                f"Nothing is due to {some(settled)}: they were paid already, or have not "
                "played. Nothing was recorded."
            )
        return ledger.add_entries(
            study, ledger.next_batch(study, "by-hand"), due.assign(amount=due["due"])
        )


def cancel_payment(
    study: Study | Path | str, batch: str, codes: Iterable[str] = ()
) -> pd.DataFrame:
    """Make a batch's amounts due again, or only those of `codes`, when the money never arrived.

    >>> manyarms.cancel_payment("my-study", "transfer-1")
    """
    study = Study.open(study)
    with ledger.paying(study):
        entries = ledger.read_ledger(study)
        if batch not in set(entries["batch"]):
            raise unknown("batch", batch, entries["batch"].unique())
        entries = entries[entries["batch"] == batch]
        standing = {code: amount for code, amount in ledger.paid_so_far(entries).items() if amount}
        wanted = set(codes) or set(standing)
        if not wanted or wanted - set(standing):
            whose = some(sorted(wanted - set(standing))) or "anyone"
            raise ManyarmsError(
                f"{batch} has no payment left to cancel for {whose}. See {ledger.LEDGER}."
            )
        # Left in place, the file could still be sent, beside the one that replaces it.
        for suffix in (".xml", ".csv"):
            (study.private / TRANSFERS / f"{batch}{suffix}").unlink(missing_ok=True)
        undone = entries[entries["participant"].isin(wanted)].drop_duplicates("participant")
        amounts = [-standing[code] for code in undone["participant"]]
        return ledger.add_entries(study, batch, undone.assign(amount=amounts))
