"""Sealing the readable bank details that version 0.1 stored."""

import json
from contextlib import suppress
from pathlib import Path

from manyarms.disk import DRAFT, delete, replace_file, visible
from manyarms.errors import ManyarmsError
from manyarms.sessions.bank.accounts import staff_account, store_account, typed_account
from manyarms.sessions.bank.details import BankDetails, valid_iban
from manyarms.sessions.study.folder import LAB, Study
from manyarms.sessions.study.lab import settings_file

PRIVATE = "private"


def _stores(study: Study) -> list[Path]:
    handed_in = "" if study.cubicle else study.lab.bank_folder
    if handed_in and not Path(handed_in).is_dir():
        raise ManyarmsError(
            f"The bank folder {handed_in} may hold accounts, but cannot be reached. Connect it, or "
            f"correct its path in {study.folder / LAB}, and run the command again."
        )
    return [study.folder / PRIVATE / "details", *([Path(handed_in)] if handed_in else [])]


def readable_accounts(study: Study) -> list[Path]:
    files = [path for store in _stores(study) for path in visible(store)]
    return [path for path in files if path.suffix == ".json" and path.stem in study.roster]


def _read(path: Path) -> BankDetails:
    with suppress(ValueError, TypeError):
        details = BankDetails(**json.loads(path.read_bytes()))
        if iban := valid_iban(details.iban):
            return BankDetails(details.name, iban)
    raise ManyarmsError(
        f"{path} does not hold a name and a valid IBAN. Correct it, or note what you can and "
        "delete it, and run the command again."
    )


def seal_readable_accounts(study: Study) -> None:
    """Each file is deleted only once its sealed form is on disk."""
    for path in readable_accounts(study):
        if (code := path.stem) not in study.erased:
            sealed = typed_account(study, code)
            if not sealed.parent.is_dir():  # handed in before its rows were copied
                sealed = staff_account(study, code)
                sealed.parent.mkdir(exist_ok=True)
            store_account(study, code, _read(path), sealed)
        delete(path)
    for store in _stores(study):
        delete(*store.glob(f".*{DRAFT}"))
    for folder in (_stores(study)[0], study.folder / PRIVATE):
        with suppress(OSError):  # absent, or it holds files of the lab's own
            folder.rmdir()
    if study.lab.bank_folder and not study.cubicle:
        lab = study.lab.model_copy(update={"bank_folder": ""})
        replace_file(study.folder / LAB, settings_file(lab))
