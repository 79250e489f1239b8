"""Where sealed bank details lie, and deleting them so that no copy brings them back.

What a participant types stays with the rows of that copy of their session. What staff enter is
kept apart, where no cubicle overwrites it, and goes before the account that it was entered over.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

from manyarms.disk import delete, drafts_of, replace_file, visible
from manyarms.sessions.bank.details import BankDetails, valid_iban
from manyarms.sessions.bank.sealing import PayerKey, require_bank_key
from manyarms.sessions.study.folder import CONFLICTS, Study
from manyarms.sessions.visits import person_of
from manyarms.tasks.settings import read_text

ACCOUNT, PURGED = "account.sealed", "purged.txt"
STAFF_ACCOUNT = "staff-account.sealed"
"""What staff entered for a copy that has since been set aside."""
_PADDED = 512  # so that a file's size says nothing of the name in it


def typed_account(study: Study, code: str) -> Path:
    return study.data / code / ACCOUNT


def staff_account(study: Study, code: str) -> Path:
    return study.folder / "accounts" / f"{code}.sealed"


def store_account(
    study: Study, code: str, details: BankDetails | None, path: Path, replaces: str | None = None
) -> None:
    """An empty file records that there is no account, in place of any that was given before.

    `replaces` marks an entry by staff, with the `typed_digest` of that moment.
    """
    sealed = b""
    if details:
        content = json.dumps({"participant": code, "replaces": replaces, **asdict(details)})
        sealed = require_bank_key(study).seal(content.ljust(_PADDED).encode())
    replace_file(path, sealed)


def account_file(study: Study, code: str) -> Path | None:
    """The account that was given for this session, if one was."""
    files = (staff_account(study, code), typed_account(study, code))
    return next((path for path in files if path.is_file() and path.stat().st_size), None)


def open_account(path: Path, code: str, key: PayerKey) -> BankDetails | None:
    """None if the file is damaged, is someone else's, or was sealed to a key that was replaced."""
    given = json.loads(key.open(path.read_bytes()) or "{}")
    iban = valid_iban(given.get("iban", ""))
    theirs = iban and person_of(given["participant"]) == person_of(code)
    return BankDetails(given["name"], iban) if iban and theirs else None


def typed_digest(study: Study, code: str) -> str:
    path = typed_account(study, code)
    return account_digest(sealed) if path.exists() and (sealed := path.read_bytes()) else ""


def entered_over(path: Path, key: PayerKey) -> str | None:
    """The `typed_digest` when staff entered this account; None if the participant typed it."""
    return json.loads(key.open(path.read_bytes()) or "{}").get("replaces")


def account_files(study: Study, code: str) -> list[Path]:
    """In every copy of the session."""
    aside = visible(study.folder / CONFLICTS / code)
    copies = [folder / name for folder in aside for name in (ACCOUNT, STAFF_ACCOUNT)]
    files = (staff_account(study, code), typed_account(study, code), *copies)
    return [path for path in files if path.is_file() and path.stat().st_size]


def codes_with_accounts(study: Study) -> list[str]:
    """By session, also one that the protocol no longer has."""
    places = (study.data, study.folder / CONFLICTS, staff_account(study, "").parent)
    codes = {path.name.removesuffix(".sealed") for place in places for path in visible(place)}
    return sorted(c for c in codes if person_of(c) in study.roster and account_files(study, c))


def accounts_of(study: Study, people: Collection[str]) -> list[Path]:
    """In every copy of each of their sessions."""
    codes = [code for code in codes_with_accounts(study) if person_of(code) in people]
    return [path for code in codes for path in account_files(study, code)]


def account_digest(sealed: bytes) -> str:
    return sha256(sealed).hexdigest()[:24]


def purged(study: Study) -> set[str]:
    """The digests of the deleted accounts. They say nothing of what was in them."""
    path = study.folder / PURGED
    return set(read_text(path).split()) if path.exists() else set()


def delete_accounts(study: Study, files: Iterable[Path]) -> None:
    if files := list(files):
        digests = purged(study) | {account_digest(path.read_bytes()) for path in files}
        replace_file(study.folder / PURGED, "".join(f"{d}\n" for d in sorted(digests)).encode())
        delete(*files, *(draft for path in files for draft in drafts_of(path)))


def follow_purge(staff: Study, copy: Study) -> None:
    gone, files = purged(staff), copy.data.glob(f"*/{ACCOUNT}")
    delete(*(path for path in files if gone and account_digest(path.read_bytes()) in gone))
