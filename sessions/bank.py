"""Bank details: how they are checked, and the staff-only places where they are kept."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from sessions.disk import PARTIAL, replace_file, visible
from sessions.study import Study, StudyFolder
from tasks.errors import ManyarmsError
from tasks.play import Entry, Question, Stage

DETAILS, TRANSFERS = "details", "transfers"
MAX_NAME = 70  # SEPA's limit


@dataclass(frozen=True)
class BankDetails:
    name: str
    iban: str


def valid_iban(typed: str) -> str | None:
    """The IBAN without spaces, if it is a possible account in the SEPA area."""
    from schwifty import IBAN
    from schwifty.exceptions import SchwiftyException

    try:
        iban = IBAN(typed)
    except SchwiftyException:
        return None
    return iban.compact if typed.isascii() and iban.in_sepa_zone else None


def ask_details(stage: Stage) -> BankDetails | None:
    """None if the participant would rather be paid by the staff."""
    title = stage.say("bank.title")

    def name_problem(typed: str) -> str:
        usable = len(typed) <= MAX_NAME and any(map(str.isalpha, typed))
        return "" if usable or not typed else stage.say("bank.name_problem")

    def iban_problem(typed: str) -> str:
        return "" if not typed or valid_iban(typed) else stage.say("bank.iban_problem")

    while name := stage.ask(Entry(title, stage.say("bank.name"), "name", name_problem)).value:
        typed = stage.ask(Entry(title, stage.say("bank.iban"), "iban", iban_problem)).value
        if iban := valid_iban(typed):
            spaced = " ".join(iban[start : start + 4] for start in range(0, len(iban), 4))
            summary = stage.say("bank.check", name=name, iban=spaced)
            options = (stage.say("bank.right"), stage.say("bank.again"))
            if stage.ask(Question(title, summary, options, "bank_check")).value == 0:
                return BankDetails(name, iban)
    return None


def _local_store(study: Study) -> Path:
    study.private.mkdir(mode=0o700, exist_ok=True)
    (study.private / DETAILS).mkdir(mode=0o700, exist_ok=True)
    return study.private / DETAILS


def store_details(study: Study, code: str, details: BankDetails) -> None:
    content = json.dumps(asdict(details)).encode()
    replace_file(_local_store(study) / f"{code}.json", content, mode=0o600)


def staff_store(study: Study) -> Path:
    return study.bank_folder or _local_store(study)


def _stores(study: Study) -> list[Path]:
    """This PC's private folder and, on the staff's copy, the folder that cubicles hand in to."""
    inbox = None if study.cubicle else study.bank_folder
    if inbox and not inbox.is_dir():
        raise ManyarmsError(f"The bank folder {inbox} cannot be reached. Connect it and try again.")
    return [study.private / DETAILS, *([inbox] if inbox else [])]


def _detail_files(study: Study) -> Iterator[Path]:
    for store in _stores(study):
        yield from (p for p in visible(store) if p.suffix == ".json" and p.stem in study.roster)


def bank_details(study: Study) -> dict[str, BankDetails]:
    """Each participant's account, by code."""
    accounts = {}
    for path in _detail_files(study):
        try:
            details = BankDetails(**json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise ManyarmsError(f"{path} is damaged. Delete it and pay by hand.") from None
        if not (iban := valid_iban(details.iban)):
            raise ManyarmsError(f"{path} holds an invalid IBAN. Correct it, or delete the file.")
        accounts[path.stem] = replace(details, iban=iban)
    return {code: accounts[code] for code in sorted(accounts.keys() - study.erased)}


def hand_in(source: Study, inbox: Path) -> int:
    """Move a cubicle's bank details to the staff's store, leaving none behind. Returns how many."""
    waiting = visible(source.private / DETAILS)
    for path in waiting:
        # Owner-only permissions would lock out the staff, who have another account.
        replace_file(inbox / path.name, path.read_bytes(), mode=0o660)
        path.unlink()
    return len(waiting)


def purge(study: StudyFolder, code: str | None = None) -> int:
    """Delete everyone's bank details, or one person's, and the transfer files that repeat them."""
    study = Study.open(study)
    details = [path for path in _detail_files(study) if code in (None, path.stem)]
    for path in visible(study.private / TRANSFERS):
        if code is None or code.encode() in path.read_bytes():
            path.unlink()
    half_written = [path for store in _stores(study) for path in store.glob(f".*{PARTIAL}")]
    for path in details + (half_written if code is None else []):
        path.unlink()
    return len(details)
