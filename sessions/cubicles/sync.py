"""What passes between a cubicle and the staff's study: sessions one way, decisions the other."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from manyarms.disk import delete, replace_changed, replace_file, replacing_folder, visible
from manyarms.errors import ManyarmsError, explained
from manyarms.sessions.bank.accounts import follow_purge
from manyarms.sessions.bank.sealing import BANK_KEY, BankKey, bank_key_of
from manyarms.sessions.bank.takeover import seal_readable_accounts
from manyarms.sessions.cubicles.copying import (
    Copy,
    bring_up_to_date,
    in_use,
    is_disputed,
    set_aside,
    take_in,
)
from manyarms.sessions.cubicles.erasing import erase_codes, list_as_erased
from manyarms.sessions.running.recorder import holding
from manyarms.sessions.running.records import session_folders
from manyarms.sessions.study.folder import ALLOTMENT, AMENDMENTS, LAB, PROTOCOL, ROSTER, Study
from manyarms.sessions.study.lab import settings_file
from manyarms.sessions.study.roster import roster_table
from manyarms.sessions.study.stimuli import own_files
from manyarms.sessions.visits import in_words, person_of
from manyarms.table_files import table_bytes

Seen = dict[str, object]
FAILED = "not copied: "


class Disputed(ManyarmsError):
    """A code cannot resume until the staff have chosen between its copies."""


def shared_study(cubicle: Study) -> Study | None:
    """The staff's study, or None if this PC has no shared folder."""
    if not (cubicle.cubicle and cubicle.cubicle.shared):
        return None
    folder = Path(cubicle.cubicle.shared)
    if not (folder / PROTOCOL).is_file():
        raise ManyarmsError(f"The shared folder {folder} cannot be reached. Check the network.")
    staff = Study.open(folder)
    staff.require_same(cubicle)
    return staff


def take_decisions(staff: Study, cubicle: Study) -> None:
    """Give a cubicle the staff's latest decisions, and the data of codes moved to it."""
    list_as_erased(cubicle, staff.erased)
    allotment, before = staff.allotment, cubicle.allotment
    own = [code for code, name in allotment.items() if name == cubicle.cubicle_name]
    # Copy schedules and data before the allotment. If the network failed in between, a moved code
    # would otherwise be allowed here without its earlier rows, and would start again.
    wanted, held = (own_files(study.folder) for study in (staff, cubicle))
    for schedule in {path for path in wanted if person_of(path.stem) in own} - set(held):
        (cubicle.folder / schedule).parent.mkdir(parents=True, exist_ok=True)
        replace_file(cubicle.folder / schedule, (staff.folder / schedule).read_bytes())
    arrived = [person for person in own if before.get(person) != cubicle.cubicle_name]
    for code in (code for person in arrived for code in staff.session_codes(person)):
        if (theirs := in_use(staff, code)).files:
            _fetch(theirs, cubicle)
    # Columns that staff added to these tables may name people, and stay with the staff.
    seats = pd.DataFrame(allotment.items(), columns=["participant", "cubicle"])
    replace_changed(cubicle.folder / ROSTER, table_bytes(roster_table(staff.roster)))
    replace_changed(cubicle.folder / ALLOTMENT, table_bytes(seats))
    for name in (LAB, AMENDMENTS):
        if (staff.folder / name).exists():
            replace_changed(cubicle.folder / name, (staff.folder / name).read_bytes())
    # A researcher's own table may lie among the schedules.
    others = staff.roster.keys() - set(own)
    delete(*(cubicle.folder / path for path in held if person_of(path.stem) in others))
    if key := bank_key_of(staff):
        replace_changed(cubicle.folder / BANK_KEY, settings_file(BankKey(public=key.public)))
        seal_readable_accounts(Study.open(cubicle.folder))
    follow_purge(staff, cubicle)


def _fetch(theirs: Copy, cubicle: Study) -> None:
    """Give a cubicle the rows played elsewhere, unless it has others of its own."""
    # `theirs` was read before locking: a read that hangs must not keep the code from starting.
    with holding(cubicle, theirs.code):
        ours = in_use(cubicle, theirs.code)
        if theirs.covers(ours) and not (ours.files and ours.covers(theirs)):
            bring_up_to_date(ours, theirs, cubicle)


def catch_up(staff: Study, cubicle: Study, person: str) -> None:
    """Before a code starts: learn whether it was moved, and what it has played elsewhere."""
    take_decisions(staff, cubicle)
    if person not in cubicle.erased and cubicle.allotment.get(person) == cubicle.cubicle_name:
        for code in staff.session_codes(person):
            _catch_up_session(staff, cubicle, code)


def pass_back(staff: Study, cubicle: Study) -> None:
    """An offline PC cannot `catch_up`, so it is told now what its codes have played elsewhere."""
    own = set(cubicle.own_codes) - staff.erased
    known = {folder.name for folder in (*session_folders(staff), *session_folders(cubicle))}
    for code in sorted(code for code in known if person_of(code) in own):
        # A session that is open or damaged holds up no other. `deliver` reports it.
        with suppress(OSError, ManyarmsError):
            if not is_disputed(staff, code):
                _follow(staff, cubicle, in_use(cubicle, code), in_use(staff, code))


def _catch_up_session(staff: Study, cubicle: Study, code: str) -> None:
    if (ours := in_use(cubicle, code)).files:
        take_in(ours, staff)
    theirs = in_use(staff, code)
    agreed = ours.covers(theirs) and theirs.covers(ours)
    if is_disputed(staff, code) and not (agreed and ours.last_cubicle == cubicle.cubicle_name):
        raise Disputed(
            f"{in_words(staff, code)} was also played in another cubicle, and the copies differ. "
            f"At the desk, run `manyarms settle STUDY {person_of(code)}`. Then type the code again."
        )
    _follow(staff, cubicle, ours, theirs)


def _follow(staff: Study, cubicle: Study, ours: Copy, theirs: Copy) -> None:
    code = ours.code
    if theirs.covers(ours):
        if not (ours.files and ours.covers(theirs)):
            _fetch(theirs, cubicle)
    elif any(copy.covers(ours) for copy in set_aside(staff, code)):  # the staff ruled against it
        with holding(cubicle, code), replacing_folder(ours.folder) as draft:
            if in_use(cubicle, code) != ours:  # the session began meanwhile, and has ended
                raise Disputed(f"{person_of(code)} has changed on this PC. Type the code again.")
            bring_up_to_date(Copy(draft, code, {}), theirs, cubicle)


def _state(folder: Path) -> object:
    files = [(path.name, path.stat()) for path in visible(folder)]
    return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]


def deliver(cubicle: Study, staff: Study, seen: Seen | None = None) -> dict[str, str]:
    """Copy every session to the staff's study, passing over those that `seen` shows are there.

    Returns each one's outcome. One that fails, such as for an open file, holds up no other.
    """
    seen, outcomes = {} if seen is None else seen, {}
    if cubicle.erased - staff.erased:
        erase_codes(staff, cubicle.erased)
    erased = staff.erased
    for folder in session_folders(cubicle):
        code = folder.name
        try:
            state = _state(folder), _state(staff.data / code)
            if person_of(code) not in erased and seen.get(code) != state:
                outcomes[code] = take_in(Copy.read(folder, code), staff)
                seen[code] = state
        except (OSError, ManyarmsError) as error:
            outcomes[code] = FAILED + explained(error)
    erase_codes(cubicle, erased)
    return outcomes
