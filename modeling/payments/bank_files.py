"""Where the bank files are. They name people, so they lie outside the study, which only lists them.
Prolific's bonus lists count among them, and lie with the other recruiting IDs.

A file takes its real name only after its payments are in the ledger. So no interruption leaves a
file that could be paid twice, or a payment without its file.
"""

import platform
from datetime import date
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from manyarms.disk import DRAFT, delete, replace_file, require_closed, sync_folder, write_new
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.loading import notes
from manyarms.modeling.payments import ledger
from manyarms.sessions.bank.sealing import require_bank_key
from manyarms.sessions.study.folder import PROTOCOL, Study
from manyarms.sessions.web.places import RECRUITING
from manyarms.sessions.web.settings import PROLIFIC
from manyarms.table_files import read_table, table_bytes

REGISTER = "bank-files.csv"
TRANSFER = "transfer"


class BankFile(NamedTuple):
    batch: str
    pay_on: str
    """As "day 2027-01-20", since a spreadsheet would respell a bare date."""
    computer: str
    folder: str

    @property
    def day(self) -> date:
        try:
            return date.fromisoformat(self.pay_on.removeprefix("day "))
        except ValueError:
            raise ManyarmsError(
                f"{REGISTER} gives '{self.pay_on}' as {self.batch}'s pay_on. Write it as "
                f"'day {date.today()}', with the day on which the bank pays."
            ) from None

    @property
    def is_bonus_list(self) -> bool:
        return self.batch.startswith(PROLIFIC)

    @property
    def files(self) -> list[Path]:
        """Any list for people to read, then the file to send."""
        suffixes = (".txt",) if self.is_bonus_list else (".csv", ".xml")
        return [Path(self.folder) / f"{self.batch}{suffix}" for suffix in suffixes]

    @property
    def drafts(self) -> list[Path]:
        return [path.with_name(f".{path.name}{DRAFT}") for path in self.files]

    @property
    def path(self) -> Path:
        return self.files[-1]


def bank_files(study: Study) -> list[BankFile]:
    if not (path := study.folder / REGISTER).exists():
        return []
    table = read_table(path, required=BankFile._fields)
    files = map(BankFile._make, table[list(BankFile._fields)].to_numpy().tolist())
    lists = str(study.folder / RECRUITING)  # they move with the study
    return [file._replace(folder=lists) if file.is_bonus_list else file for file in files]


def _save(study: Study, files: list[BankFile]) -> None:
    replace_file(
        study.folder / REGISTER, table_bytes(pd.DataFrame(files, columns=BankFile._fields))
    )


def new_bank_file(study: Study, batch: str, on: date, to: Path | str | None = None) -> BankFile:
    name = f"{study.folder.resolve().name}-{require_bank_key(study).public[:8]}"
    folder = Path(to or Path.home() / "manyarms-bank-files" / name).resolve()
    if any((parent / PROTOCOL).exists() for parent in (folder, *folder.parents)):
        raise ManyarmsError(
            f"{folder} is inside a study, where others could read the accounts. Give --to a "
            "folder that only the payer can read."
        )
    return BankFile(batch, f"day {on}", platform.node(), str(folder))


def new_bonus_list(study: Study) -> BankFile:
    batch, folder = ledger.next_batch(study, PROLIFIC), study.folder / RECRUITING
    return BankFile(batch, f"day {date.today()}", platform.node(), str(folder))


def write_drafts(file: BankFile, contents: list[bytes]) -> None:
    Path(file.folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    delete(*file.drafts)
    for draft, content in zip(file.drafts, contents, strict=True):
        write_new(draft, content, mode=0o600)


def publish(file: BankFile) -> None:
    for draft, path in zip(file.drafts, file.files, strict=True):
        if draft.exists():
            draft.replace(path)
    sync_folder(file.path.parent)


def add_to_register(study: Study, file: BankFile) -> None:
    _save(study, [*(old for old in bank_files(study) if old.batch != file.batch), file])


def issue(study: Study, file: BankFile, payments: pd.DataFrame, contents: list[bytes]) -> None:
    if taken := [path for path in file.files if path.exists()]:
        remedy = "move it away" if file.is_bonus_list else "give another folder with --to"
        raise ManyarmsError(
            f"{taken[0]} exists, but is not in this folder's {ledger.LEDGER}. If it came from "
            "another copy of the study, pay from that one, or its people could be paid twice. "
            f"Otherwise {remedy}."
        )
    require_closed(study.folder / ledger.LEDGER, study.folder / REGISTER)
    try:
        write_drafts(file, contents)
        add_to_register(study, file)
        ledger.add_entries(study, file.batch, payments)
    except BaseException:
        if file not in bank_files(study):
            delete(*file.drafts)
        elif file.batch not in set(ledger.read_ledger(study)["batch"]):
            finish_interrupted(study, file.batch)
        else:
            notes.warning(f"Note: {file.batch} is recorded. Run this again to get its file.")
        raise
    finish_interrupted(study, file.batch)


def finish_interrupted(study: Study, kind: str = "") -> Path | None:
    """Undo a bank file that the ledger lacks, or complete one that it has and return its path.

    With a `kind`, only among the batches whose names begin so.
    """
    files, batches, completed = bank_files(study), set(ledger.read_ledger(study)["batch"]), None
    for file in (file for file in files if file.batch.startswith(kind)):
        unfinished = file.drafts[-1].exists()
        if file.batch in batches and unfinished:
            ledger.finish_interrupted(study)
            publish(file)
            completed = file.path
        elif unfinished:
            _save(study, [other for other in bank_files(study) if other != file])
            delete(*file.drafts)
        elif file.batch not in batches:
            raise ManyarmsError(
                f"{file.path} is not in {ledger.LEDGER}, so its people could be paid twice. "
                f"Restore {ledger.LEDGER} from a backup. If that file was never sent, delete "
                f"it and its row in {REGISTER}."
            )
    return completed


def delete_bank_files(study: Study, batches: set[str]) -> None:
    files = bank_files(study)
    for file in (file for file in files if file.batch in batches):
        if not (file.is_bonus_list or file.computer == platform.node() or file.path.exists()):
            notes.warning(f"Note: delete {file.path} and its .csv yourself, on {file.computer}.")
        delete(*file.files, *file.drafts)
    if any(file.batch in batches for file in files):
        _save(study, [file for file in files if file.batch not in batches])
