"""What staff do to run a study on several PCs."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from manyarms.disk import filling, replace_file, replacing, visible
from manyarms.errors import ManyarmsError, unknown
from manyarms.sessions.bank.accounts import follow_purge
from manyarms.sessions.bank.sealing import require_bank_key
from manyarms.sessions.bank.takeover import readable_accounts
from manyarms.sessions.cubicles.copying import CONFLICT, is_disputed
from manyarms.sessions.cubicles.dealing import deal
from manyarms.sessions.cubicles.sync import deliver, pass_back, take_decisions
from manyarms.sessions.desk.keys import DESKS, desks_to_obey, enrol
from manyarms.sessions.running.admission import require_playable
from manyarms.sessions.running.records import read_headers, read_record
from manyarms.sessions.study.fingerprint import file_digests, fingerprint
from manyarms.sessions.study.folder import (
    ALLOTMENT,
    CUBICLE,
    LAB,
    PROTOCOL,
    ROSTER,
    Study,
    StudyFolder,
    staff_study,
)
from manyarms.sessions.study.lab import Cubicle, settings_file
from manyarms.sessions.study.roster import require_file_name, roster_table, with_staff_columns
from manyarms.sessions.study.stimuli import DRAWN_WITH
from manyarms.sessions.visits import in_words, next_session, person_of, with_sessions
from manyarms.table_files import table_bytes
from manyarms.tasks.settings import validated


def set_pin(study: StudyFolder, pin: str) -> None:
    """Set the PIN that staff type to pause, end or resume a session. Only its hash is kept.

    Args:
        study: The staff's study.
        pin: The new PIN.

    >>> manyarms.set_pin("my-study", "739152")
    """
    study = staff_study(study)
    replace_file(study.folder / LAB, settings_file(study.lab.with_pin(pin)))


def _check_name(name: str) -> None:
    validated(Cubicle, {"name": name, "fingerprint": ""}, "The cubicle")
    require_file_name(name, "The cubicle")


def _save(study: Study, allotment: dict[str, str]) -> pd.DataFrame:
    table = pd.DataFrame(
        [(allotment[code], code) for code in study.codes if code in allotment],
        columns=["cubicle", "participant"],
    )
    path = study.folder / ALLOTMENT
    replace_file(path, with_staff_columns(table, path))
    return table


def allot(study: StudyFolder, names: Sequence[str]) -> pd.DataFrame:
    """Deal out the codes that have no cubicle yet, and return the allotment.

    Codes that have a cubicle keep it, since an offline PC may be using them. Call it on the staff
    PC: cubicles obey the desk of the account that first does.

    Args:
        study: The staff's study.
        names: The cubicles to deal the codes to.

    >>> manyarms.allot("my-study", ["c1", "c2", "c3"])
    """
    study = staff_study(study)
    for name in names:
        _check_name(name)
    allotment = study.allotment
    every = {*names, *allotment.values()}
    if len({name.lower() for name in every}) < len(every) or len(set(names)) < len(names):
        raise ManyarmsError("Two cubicles have the same name. Give each its own.")
    online = {person_of(header.participant) for header in read_headers(study) if header.online}
    taken = study.erased | allotment.keys() | online
    free = [code for code in study.codes if code not in taken and next_session(study, code)]
    if not free and set(names) - set(allotment.values()):
        raise ManyarmsError("Every code has a cubicle already. Use `manyarms move` to change one.")
    enrol(study)
    return _save(study, allotment | deal([study.roster[code] for code in free], names))


def move(study: StudyFolder, code: str, to: str, *, new_cubicle: bool = False) -> int:
    """Allot a code to another cubicle. Returns how many of its answers the staff's study holds.

    With several sessions, those are the answers of the one that it plays next.

    Args:
        study: The staff's study.
        code: The participant's code.
        to: The cubicle's name.
        new_cubicle: Whether that is a spare PC, which has no codes yet.

    >>> manyarms.move("my-study", "KDW472", "c2")
    """
    study = staff_study(study)
    code, allotment = study.code(code), study.allotment
    if new_cubicle:
        _check_name(to)
    elif to not in allotment.values():
        problem = unknown("cubicle", to, sorted(set(allotment.values())))
        raise ManyarmsError(f"{problem} For a spare PC, add --new.")
    if disputed := [each for each in study.session_codes(code) if is_disputed(study, each)]:
        raise ManyarmsError(
            f"{in_words(study, disputed[0])} has different copies. Choose the one to carry on "
            "from, with `manyarms settle`."
        )
    if code in study.erased or not (due := next_session(study, code)):
        raise ManyarmsError(f"{code} has finished or was erased, so there is nothing to move.")
    record = read_record(study.data / due) if visible(study.data / due) else None
    _save(study, allotment | {code: to})
    return (
        sum(len(rows) for name, rows in record.tables.items() if name not in ("events", "onsets"))
        if record
        else 0
    )


def cubicle(
    study: StudyFolder,
    name: str,
    to: Path | str,
    *,
    offline: bool = False,
    trust: Sequence[str] = (),
) -> Study:
    """Make or update a cubicle's own copy. It gets no one else's data or schedules.

    Args:
        study: The staff's study.
        name: A cubicle that was named to `allot`.
        to: The copy's folder, on the cubicle's own disk.
        offline: Whether the PC cannot reach the staff's study. Bring its data in with `merge`.
        trust: The IDs of all the desks to obey. By default, those that it obeys already, or else
            the study's first.

    >>> manyarms.cubicle("S:/my-study", "c1", "C:/my-study")
    """
    staff, to = staff_study(study), Path(to)
    if name not in staff.allotment.values():
        problem = unknown("cubicle", name, sorted(set(staff.allotment.values())))
        raise ManyarmsError(f"{problem} Name the cubicles first, with `manyarms allot`.")
    if not staff.lab.pin_hash:
        raise ManyarmsError("A cubicle needs a staff PIN. Set one first, with `manyarms pin`.")
    require_playable(staff)
    if to.resolve().is_relative_to(staff.folder.resolve()):
        raise ManyarmsError(f"{to} is inside the study. Give a folder on the cubicle's own disk.")
    if updating := (to / CUBICLE).exists() and (to / PROTOCOL).exists():
        existing = Study.open(to)
        if existing.cubicle_name != name:
            raise ManyarmsError(f"{to} is in use, and is not {name}'s copy. Give a new folder.")
        staff.require_same(existing)
    shared = "" if offline else str(staff.folder.absolute())
    settings = Cubicle(name=name, fingerprint=fingerprint(staff), shared=shared)
    desks = desks_to_obey(staff, to, trust)
    with nullcontext(to) if updating else filling(to) as folder:
        (folder / "data").mkdir(exist_ok=True)
        with replacing() as write:
            for part in (*file_digests(staff), DRAWN_WITH, *staff.protocol.fonts):
                if (staff.folder / part).exists() and not Path(part).is_absolute():
                    (folder / part).parent.mkdir(parents=True, exist_ok=True)
                    write(folder / part, (staff.folder / part).read_bytes())
            write(folder / ROSTER, table_bytes(roster_table(staff.roster)))
            write(folder / DESKS, settings_file(desks))
            write(folder / CUBICLE, settings_file(settings))
        take_decisions(staff, Study.open(folder))
        pass_back(staff, Study.open(folder))
    return Study.open(to)


def merge(study: StudyFolder, copies: Iterable[Path | str]) -> pd.DataFrame:
    """Take in the data and sealed bank details of cubicles' folders, and pass the staff's
    decisions back to them. Returns the outcome for each code.

    Args:
        study: The staff's study.
        copies: The cubicles' folders.

    >>> manyarms.merge("my-study", ["E:/cubicle1", "E:/cubicle2"])
    """
    staff, rows, taken = staff_study(study), [], []
    for copy in [Study.open(folder) for folder in copies]:
        staff.require_same(copy)
        if copy.folder.samefile(staff.folder):
            raise ManyarmsError(f"{copy.folder} is the study itself. Give a cubicle's copy.")
        if copy.cubicle and readable_accounts(copy):
            require_bank_key(staff)
        (take_decisions if copy.cubicle else follow_purge)(staff, copy)
        rows += [
            (str(copy.folder), code, outcome + ": see `manyarms settle`" * (outcome == CONFLICT))
            for code, outcome in deliver(copy, staff).items()
        ]
        taken += [copy] if copy.cubicle else []
    for copy in taken:  # only now, so that each hears of what the others brought
        pass_back(staff, copy)
    return with_sessions(staff, pd.DataFrame(rows, columns=["copy", "participant", "outcome"]))
