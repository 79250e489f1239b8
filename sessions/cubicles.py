"""What staff do to run a study on several PCs."""

import shutil
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path

import pandas as pd

from sessions import bank
from sessions.copying import CONFLICTS
from sessions.courier import deliver, take_orders
from sessions.disk import replace_table, visible
from sessions.erasing import erase_codes
from sessions.fingerprint import fingerprint, require_unchanged
from sessions.lab import Cubicle, write_settings
from sessions.protocol import BankStep
from sessions.records import has_finished, read_record, session_folders
from sessions.study import (
    ALLOTMENT,
    CUBICLE,
    LAB,
    PROTOCOL,
    ROSTER,
    Study,
    StudyFolder,
    staff_study,
)
from tasks.errors import ManyarmsError, unknown
from tasks.settings import validated

CLAIM = ".manyarms-bank-folder"
DESIGN_FOLDERS = ("text", "scales", "stimuli")


def set_pin(study: StudyFolder, pin: str) -> None:
    """Set the PIN that staff type to pause or end a session. Only its hash is kept."""
    study = staff_study(study)
    write_settings(study.lab.with_pin(pin), study.folder / LAB)


def set_bank_folder(study: StudyFolder, folder: Path | str) -> None:
    """Name the staff-only folder that cubicles hand bank details in to."""
    study, folder = staff_study(study), Path(folder).absolute()
    if not folder.is_dir() or folder.resolve().is_relative_to(study.folder.resolve()):
        raise ManyarmsError(
            f"{folder} cannot be the bank folder. Give an existing folder outside the study, which "
            "cubicles can write to and only the staff can read."
        )
    if study.lab.bank_folder not in ("", str(folder)) and bank.bank_details(study):
        raise ManyarmsError(f"{study.lab.bank_folder} is in use. Pay and purge before changing it.")
    if study.lab.bank_folder != str(folder):
        # Studies drawn from one seed have the same codes, so a shared folder would mix accounts up.
        if (folder / CLAIM).exists():
            raise ManyarmsError(f"{folder} is another study's bank folder. Give each its own.")
        (folder / CLAIM).touch()
    write_settings(study.lab.model_copy(update={"bank_folder": str(folder)}), study.folder / LAB)


def _save(study: Study, allotment: dict[str, str]) -> pd.DataFrame:
    table = pd.DataFrame(
        [(allotment[code], code) for code in study.codes if code in allotment],
        columns=["cubicle", "participant"],
    )
    replace_table(table, study.folder / ALLOTMENT)
    return table


def allot(study: StudyFolder, names: Sequence[str]) -> pd.DataFrame:
    """Deal out the codes that have no cubicle yet. An offline PC may be using any of the rest."""
    study = staff_study(study)
    for name in names:
        validated(Cubicle, {"name": name, "fingerprint": ""}, "The cubicle")
    allotment = study.allotment
    every = {*names, *allotment.values()}
    if len({name.lower() for name in every}) < len(every) or len(set(names)) < len(names):
        raise ManyarmsError("Two cubicles have the same name. Give each its own.")
    used = study.erased | {folder.name for folder in session_folders(study) if has_finished(folder)}
    free = [code for code in study.codes if code not in allotment and code not in used]
    if not free and set(names) - set(allotment.values()):
        raise ManyarmsError("Every code has a cubicle already. Use `manyarms move` to change one.")
    # Dealing each condition in turn gives every cubicle its share of each.
    free.sort(key=lambda code: study.roster[code].condition)
    return _save(study, allotment | dict(zip(free, cycle(names), strict=False)))


def move(study: StudyFolder, code: str, to: str, *, new_cubicle: bool = False) -> int:
    """Allot a code to another cubicle. Returns how many of its answers the staff's study holds."""
    study = staff_study(study)
    code, allotment = study.code(code), study.allotment
    if new_cubicle:
        validated(Cubicle, {"name": to, "fingerprint": ""}, "The cubicle")
    elif to not in allotment.values():
        problem = unknown("cubicle", to, sorted(set(allotment.values())))
        raise ManyarmsError(f"{problem} For a spare PC, add --new.")
    record = read_record(study.data / code) if visible(study.data / code) else None
    if code in study.erased or (record and record.finished):
        raise ManyarmsError(f"{code} has finished or was erased, so there is nothing to move.")
    _save(study, allotment | {code: to})
    return (
        sum(len(rows) for name, rows in record.tables.items() if name != "events") if record else 0
    )


def cubicle(
    study: StudyFolder,
    name: str,
    to: Path | str,
    *,
    offline: bool = False,
    bank_folder: Path | None = None,
) -> Study:
    """Make or update a cubicle's own copy. It gets no one else's data, and nothing private."""
    staff, to = staff_study(study), Path(to)
    if name not in staff.allotment.values():
        problem = unknown("cubicle", name, sorted(set(staff.allotment.values())))
        raise ManyarmsError(f"{problem} Name the cubicles first, with `manyarms allot`.")
    if not staff.lab.pin_hash:
        raise ManyarmsError("A cubicle needs a staff PIN. Set one first, with `manyarms pin`.")
    if staff.protocol.steps_of(BankStep) and not (offline or staff.lab.bank_folder):
        raise ManyarmsError(
            "Bank details must not go to the shared study, which every cubicle reads. Name a "
            "staff-only folder first, with `manyarms bank-folder`."
        )
    staff.require_stimuli()
    require_unchanged(staff)
    if to.resolve().is_relative_to(staff.folder.resolve()):
        raise ManyarmsError(f"{to} is inside the study. Give a folder on the cubicle's own disk.")
    if visible(to):
        existing = Study.open(to)
        if existing.cubicle_name != name:
            raise ManyarmsError(f"{to} is in use, and is not {name}'s copy. Give a new folder.")
        staff.require_same(existing)
    (to / "data").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(staff.folder / PROTOCOL, to / PROTOCOL)
    settings = Cubicle(
        name=name,
        fingerprint=fingerprint(staff),
        shared="" if offline else str(staff.folder.absolute()),
        bank_folder=str(bank_folder.absolute()) if bank_folder else "",
    )
    write_settings(settings, to / CUBICLE)
    for part in filter(None, (ROSTER, *DESIGN_FOLDERS, staff.protocol.font)):
        if (staff.folder / part).is_dir():
            shutil.copytree(staff.folder / part, to / part, dirs_exist_ok=True)
        elif (staff.folder / part).exists() and not Path(part).is_absolute():
            (to / part).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(staff.folder / part, to / part)
    copy = Study.open(to)
    take_orders(staff, copy)
    return copy


def merge(
    study: StudyFolder, copies: Iterable[Path | str], *, bank_details: bool = False
) -> pd.DataFrame:
    """Take in the data of cubicles' folders, and pass the staff's decisions back to them.

    Bank details stay where they are unless `bank_details` is set, which moves them.

    >>> manyarms.merge("my-study", ["E:/cubicle1", "E:/cubicle2"])
    """
    staff, rows = staff_study(study), []
    for copy in [Study.open(folder) for folder in copies]:
        staff.require_same(copy)
        if copy.folder.samefile(staff.folder):
            raise ManyarmsError(f"{copy.folder} is the study itself. Give a cubicle's copy.")
        outcomes = deliver(copy, staff)
        if copy.cubicle:
            take_orders(staff, copy)
        else:
            erase_codes(copy, staff.erased)
        if bank_details:
            bank.hand_in(copy, bank.staff_store(staff))
        where = f"conflict: both kept, see {CONFLICTS}/"
        rows += [
            (str(copy.folder), code, where if outcome == "conflict" else outcome)
            for code, outcome in outcomes.items()
        ]
    return pd.DataFrame(rows, columns=["copy", "participant", "outcome"])
