"""A PC's link to the shared study. It has a thread of its own, so a folder that is away or hangs
never holds up a session."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic, time_ns
from typing import Self

from manyarms.disk import replace_file
from manyarms.errors import ManyarmsError, explained
from manyarms.sessions.cubicles import sync
from manyarms.sessions.cubicles.status import INTERVAL_SECONDS, STATUS, Status
from manyarms.sessions.desk.intercom import Intercom
from manyarms.sessions.desk.orders import read_order
from manyarms.sessions.study.folder import Study
from manyarms.sessions.visits import in_words

PATIENCE_SECONDS = 5.0
BEAT_SECONDS = 0.5
"""Between copies, it looks this often for an order to fetch or news to send."""


def within(seconds: float, work: Callable[[], object]) -> ManyarmsError | OSError | None:
    """Run work that may hang on a network. Returns what went wrong, if anything did."""
    silence = f"No answer from the shared folder within {seconds:g} s. Check the network."
    problem: list[ManyarmsError | OSError | None] = [ManyarmsError(silence)]

    def attempt() -> None:
        try:
            work()
            problem[0] = None
        except (OSError, ManyarmsError) as error:
            problem[0] = error

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    return problem[0]


class Link:
    """While open, keeps copying this PC's data and status to the staff, and their word back."""

    def __init__(
        self,
        study: Study,
        status: Callable[[], Status],
        obey: Callable[[], None] = lambda: None,
        interval: float = INTERVAL_SECONDS,
        intercom: Intercom | None = None,
    ) -> None:
        """`obey` is called whenever the staff's decisions may have arrived."""
        self.study, self.status, self.obey, self.interval = study, status, obey, interval
        self.intercom = intercom or Intercom()
        self.problem = ""
        """Why the shared folder is behind, if it is."""
        self._seen: sync.Seen = {}
        self._folder: Path = study.folder
        """Where statuses go and orders lie: the shared folder, while it can be reached."""
        self._told: dict[str, object] = {}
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
        """Without the shared folder, a code goes by what this PC knows."""

        def ask() -> None:
            if staff := sync.shared_study(self.study):
                sync.catch_up(staff, self.study, code)

        # If this times out, `ask` runs on in the background. It cannot change the session's files,
        # because the session holds their lock.
        if isinstance(problem := within(PATIENCE_SECONDS, ask), sync.Disputed):
            raise problem

    def _work(self) -> None:
        while True:
            last = self._closing.is_set()
            self.exchange()
            if last:
                return
            due = monotonic() + self.interval
            while not self._closing.wait(min(BEAT_SECONDS, due - monotonic())):
                if monotonic() >= due:
                    break
                self._beat()

    def exchange(self) -> None:
        problems: list[str] = []

        def attempt(errand: Callable[[], object]) -> None:
            try:
                errand()
            except (OSError, ManyarmsError) as error:
                problems.append(explained(error))

        def deliver(staff: Study) -> None:
            for code, outcome in sync.deliver(self.study, staff, self._seen).items():
                if outcome.startswith(sync.FAILED):
                    problems.append(f"{in_words(staff, code)} {outcome}")

        staff = None
        try:
            staff = sync.shared_study(self.study)
        except (OSError, ManyarmsError) as error:
            problems.append(explained(error))
        if staff:
            attempt(lambda: sync.take_decisions(staff, self.study))
        attempt(self.obey)
        if staff:
            attempt(lambda: deliver(staff))
        self.problem = "".join(problems[:1])
        self._folder, self._told = (staff or self.study).folder, {}
        self._beat()

    def _beat(self) -> None:
        intercom = self.intercom
        with suppress(OSError, ManyarmsError):
            intercom.receive(read_order(self._folder, intercom.cubicle))
        with suppress(OSError, ManyarmsError):
            own = {"receipts": intercom.receipts, "problem": self.problem, "sent": time_ns()}
            status = self.status().model_copy(update=own)
            if status.news != self._told:
                status.ticket = intercom.new_ticket()
                (folder := self._folder / STATUS).mkdir(exist_ok=True)
                content = status.model_dump_json().encode()
                replace_file(folder / f"{status.cubicle}.json", content, durable=False)
                self._told = status.news
