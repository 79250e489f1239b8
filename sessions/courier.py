"""A PC's link to the shared study. It has a thread of its own, so a folder that is away or hangs
never holds up a session."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from sessions.bank import hand_in
from sessions.copying import snapshot, take_in
from sessions.disk import replace_file, visible
from sessions.erasing import erase_codes
from sessions.recorder import holding
from sessions.records import session_folders
from sessions.status import STATUS, Status
from sessions.study import ALLOTMENT, AMENDMENTS, LAB, PROTOCOL, ROSTER, Study
from tasks.errors import ManyarmsError

INTERVAL_SECONDS = 2.0
PATIENCE_SECONDS = 5.0
Seen = dict[str, object]


def _differs(source: Path, target: Path) -> bool:
    return source.exists() and not (target.exists() and target.read_bytes() == source.read_bytes())


def take_orders(staff: Study, cubicle: Study) -> None:
    """Give a cubicle the staff's latest decisions, and the data of codes moved to it."""
    if _differs(staff.folder / ALLOTMENT, cubicle.folder / ALLOTMENT):
        # The rows come first: with the allotment alone, a moved code could start afresh offline.
        before = cubicle.allotment
        for code, name in staff.allotment.items():
            if name == cubicle.cubicle_name != before.get(code):
                fetch(staff, cubicle, code)
    for name in (LAB, ALLOTMENT, AMENDMENTS, ROSTER):
        if _differs(staff.folder / name, cubicle.folder / name):
            replace_file(cubicle.folder / name, (staff.folder / name).read_bytes())
    erase_codes(cubicle, staff.erased)


def fetch(staff: Study, cubicle: Study, code: str) -> bool:
    """Bring a code's rows from other PCs to this cubicle. False if they contradict its own."""
    # Read before locking: a read that hangs must not keep the code from starting.
    if not (files := snapshot(staff.data / code, code)):
        return True
    with holding(cubicle, code):
        return take_in(files, code, cubicle.folder, keep_conflict=False) != "conflict"


def _state(folder: Path) -> object:
    files = [(path.name, path.stat()) for path in visible(folder)]
    return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]


def deliver(cubicle: Study, staff: Study, seen: Seen | None = None) -> dict[str, str]:
    """Copy every session to the staff's study, passing over those that `seen` shows are there."""
    seen, outcomes = {} if seen is None else seen, {}
    if cubicle.erased - staff.erased:
        erase_codes(staff, cubicle.erased)
    erased = staff.erased
    for folder in session_folders(cubicle):
        code, ours = folder.name, _state(folder)
        if code not in erased and seen.get(code) != (ours, _state(staff.data / code)):
            outcomes[code] = take_in(snapshot(folder, code), code, staff.folder)
            seen[code] = (ours, _state(staff.data / code))
    if late := staff.erased & set(outcomes):  # erased while we were copying
        erase_codes(staff, late)
    return outcomes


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


def hand_in_bank_details(study: Study) -> None:
    if study.cubicle and study.bank_folder:
        hand_in(study, study.bank_folder)


def within(seconds: float, work: Callable[[], object]) -> str:
    """Run work that may hang on a network. Returns what went wrong, or "" if nothing did."""
    problem = [f"No answer from the shared folder within {seconds:g} s. Check the network."]

    def attempt() -> None:
        try:
            work()
            problem[0] = ""
        except (OSError, ManyarmsError) as error:
            problem[0] = str(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    return problem[0]


class Courier:
    """While open, keeps copying this PC's data and status to the staff."""

    def __init__(
        self, study: Study, status: Callable[[], Status], interval: float = INTERVAL_SECONDS
    ) -> None:
        self.study, self.status, self.interval = study, status, interval
        self.problem = ""
        """Why the shared folder is behind, if it is."""
        self._seen: Seen = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(PATIENCE_SECONDS)
        if self._thread.is_alive():
            self.problem = "The shared folder does not answer."

    def catch_up(self, code: str) -> None:
        """Before a code starts: learn whether it was moved, and what it has played elsewhere."""

        contradicted = threading.Event()

        def ask() -> None:
            if staff := shared_study(self.study):
                take_orders(staff, self.study)
                ours = self.study.allotment.get(code) == self.study.cubicle_name
                if ours and not fetch(staff, self.study, code):
                    contradicted.set()

        # Rows that arrive late cannot disturb the session, because `fetch` needs the code's lock.
        within(PATIENCE_SECONDS, ask)
        if contradicted.is_set():
            raise ManyarmsError(
                f"{code} went on in another cubicle, and this PC holds an older, different copy. "
                "Use `manyarms move` to seat them at any other PC."
            )

    def _work(self) -> None:
        while True:
            last = self._closing.is_set()
            self.problem = self._round()
            if last:
                return
            self._closing.wait(self.interval)

    def _round(self) -> str:
        problem, destination = "", self.study
        for errand in (self._copy, lambda: hand_in_bank_details(self.study)):
            try:
                errand()
            except (OSError, ManyarmsError) as error:
                problem = problem or str(error)
        with suppress(OSError, ManyarmsError):
            destination = shared_study(self.study) or self.study
        with suppress(OSError, ManyarmsError):
            status = self.status().model_copy(update={"problem": problem})
            (destination.folder / STATUS).mkdir(exist_ok=True)
            path = destination.folder / STATUS / f"{status.cubicle}.json"
            replace_file(path, status.model_dump_json().encode(), durable=False)
        return problem

    def _copy(self) -> None:
        if staff := shared_study(self.study):
            deliver(self.study, staff, self._seen)
            take_orders(staff, self.study)
