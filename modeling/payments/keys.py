"""Setting up the payer's key, and the accounts that staff enter."""

from contextlib import suppress
from datetime import date

import pandas as pd

from manyarms.disk import DRAFT, delete, replace_file, visible
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import notes
from manyarms.modeling.payments import bank_files, ledger
from manyarms.sessions.bank.accounts import (
    account_file,
    accounts_of,
    delete_accounts,
    staff_account,
    store_account,
    typed_digest,
)
from manyarms.sessions.bank.details import MAX_NAME, BankDetails, valid_iban, valid_name
from manyarms.sessions.bank.sealing import (
    BANK_KEY,
    PayerKey,
    bank_key_of,
    recovered,
    require_bank_key,
    unlock,
)
from manyarms.sessions.bank.takeover import PRIVATE, readable_accounts, seal_readable_accounts
from manyarms.sessions.cubicles.copying import in_use, is_disputed, rivals
from manyarms.sessions.running.records import keep_aside
from manyarms.sessions.study.folder import Study, StudyFolder, staff_study
from manyarms.sessions.study.lab import settings_file
from manyarms.sessions.study.roster import split_code
from manyarms.sessions.visits import as_typed, in_words, person_of


def set_bank_key(
    study: StudyFolder, passphrase: str, *, recovery_code: str = "", new: bool = False
) -> str:
    """Make the key that bank details are sealed to, and return its recovery code.

    If the study has a key, its passphrase gives the recovery code again.

    Args:
        study: The staff's study.
        passphrase: Twelve or more characters, known to the payer alone.
        recovery_code: Give the existing key this new passphrase.
        new: Replace a key whose passphrase and recovery code are both lost. The accounts that
            were sealed to it must then be entered again.

    >>> print(manyarms.set_bank_key("my-study", getpass()))
    """
    study = staff_study(study)
    path = study.folder / BANK_KEY
    with ledger.paying(study):
        readable_accounts(study)  # a bank folder that is away is reported before anything changes
        if path.exists() and not (recovery_code or new):
            key = unlock(study, passphrase)
        else:
            key = recovered(recovery_code) if recovery_code else PayerKey()
            if not new:
                _require_fitting(study, key, bool(recovery_code))
            locked = settings_file(key.locked_by(passphrase))
            if new and path.exists():
                keep_aside(path, path.read_bytes())
            replace_file(path, locked)
        take_over(study)
    return key.recovery_code


def _require_fitting(study: Study, key: PayerKey, recovering: bool) -> None:
    """Accounts sealed to one key must not be stranded by another."""
    known = None
    with suppress(ManyarmsError):  # a damaged file is what recovery is for
        known = bank_key_of(study)
    sealed = accounts_of(study, study.roster)
    if known and known.public == key.public or any(key.open(p.read_bytes()) for p in sealed):
        return
    if recovering and (known or sealed):
        raise ManyarmsError("That is not this study's recovery code. Check it for a slip.")
    if sealed:
        raise ManyarmsError(
            f"{study.folder} has sealed accounts, but its {BANK_KEY} is gone. Restore it, or add "
            "--recover and give the recovery code."
        )


def take_over(study: Study) -> None:
    """Seal the accounts that version 0.1 left readable, and move its bank files out."""
    transfers = study.folder / PRIVATE / "transfers"
    accounts = readable_accounts(study)
    batches = [path.stem for path in visible(transfers) if path.suffix == ".xml"]
    if not (accounts or batches or study.lab.bank_folder):
        return
    require_bank_key(study)
    for batch in batches:
        file = bank_files.new_bank_file(study, batch, date.today())
        old = [transfers / path.name for path in file.files]
        bank_files.write_drafts(file, [p.read_bytes() if p.exists() else b"" for p in old])
        bank_files.publish(file)
        bank_files.add_to_register(study, file)
        delete(*reversed(old))
        notes.warning(f"Note: {batch} has moved out of the study, to {file.path}.")
    delete(*transfers.glob("transfer-*.csv"), *transfers.glob(f".*{DRAFT}"))
    with suppress(OSError):
        transfers.rmdir()
    seal_readable_accounts(study)
    if accounts:
        notes.warning(f"Note: sealed {len(accounts)} account(s) that were stored readable.")
    if doubtful := [path.stem for path in accounts if rivals(study, path.stem)]:
        notes.warning(
            f"Note: {some(doubtful, 50)} played in two places, and it is not known where the "
            "account was typed. Settle, ask for it again, and enter it with `manyarms account`."
        )


def account_session(study: Study, code: str) -> str | None:
    """The session whose account pays this one: itself, else the last before it, else the next.

    A session with different copies lends none, since its account may be someone else's.
    """
    codes, number = study.session_codes(person_of(code)), split_code(code)[1]
    others = (*reversed(codes[: number - 1]), *codes[number:])
    lenders = (code, *(other for other in others if not is_disputed(study, other)))
    return next((each for each in lenders if account_file(study, each)), None)


def set_account(study: StudyFolder, code: str, name: str, iban: str) -> None:
    """Add or correct a participant's account. It is sealed at once, and needs no passphrase.

    It serves for all their sessions, but for a later one in which they type an account.

    Args:
        study: The staff's study.
        code: The participant's code.
        name: The account's holder.
        iban: The account.

    >>> manyarms.set_account("my-study", "KDW472", "A. Holder", "NL91 ABNA 0417 1643 00")
    """
    study = staff_study(study)
    code = study.code(code)
    require_bank_key(study)
    if not valid_name(name := name.strip()):
        raise ManyarmsError(f"Give the holder's name, in up to {MAX_NAME} characters.")
    if not (checked := valid_iban(iban.strip())):
        raise ManyarmsError("That is not a valid IBAN in the SEPA area. Check each character.")
    entries = ledger.read_ledger(study)
    sessions, paid = study.session_codes(code), set(entries["participant"])
    if not (begun := [each for each in sessions if in_use(study, each).files or each in paid]):
        raise ManyarmsError(
            f"{code} has no session here, so the account could go to whoever plays it next. "
            "Check the code, or merge their cubicle first."
        )
    if disputed := [each for each in sessions if is_disputed(study, each)]:
        raise ManyarmsError(
            f"{in_words(study, disputed[0])} has different copies, so it is not known whose "
            "account this is. Run `manyarms settle` first."
        )
    for each in begun:
        _enter_account(study, each, BankDetails(name, checked), entries)


def _enter_account(study: Study, code: str, details: BankDetails, entries: pd.DataFrame) -> None:
    path = staff_account(study, code)
    path.parent.mkdir(exist_ok=True)
    store_account(study, code, details, path, typed_digest(study, code))
    for file in bank_files.bank_files(study):
        if code in ledger.paid_in(entries, {file.batch}):
            notes.warning(
                f"Note: {file.batch} still pays {in_words(study, code)} at the old account. If it "
                f"is unsent, run `manyarms pay --cancel {file.batch}` and make a new file. If the "
                f"bank returns the money, add `--only {as_typed(study, code)}`."
            )


def delete_account(study: StudyFolder, code: str) -> None:
    """Delete one participant's account, even if they are still due money.

    Args:
        study: The staff's study.
        code: The participant's code.

    >>> manyarms.delete_account("my-study", "KDW472")
    """
    study = staff_study(study)
    with ledger.paying(study):
        take_over(study)
        if not (files := accounts_of(study, [study.code(code)])):
            raise ManyarmsError(f"{study.code(code)} has no account here, so none was deleted.")
        delete_accounts(study, files)
