"""Marks a session's events as they happen, and records when each did."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from time import time

from manyarms.errors import ManyarmsError
from manyarms.sessions.markers.sender import Sender
from manyarms.sessions.markers.settings import Codes
from manyarms.sessions.running.records import ONSETS, Record
from manyarms.tasks.prompts import Event

OUTCOMES = ("gain", "loss", "zero")
BEGINNINGS = ("step", "resume", "game")
"""On a shared flip these go last, so that the marker of what is seen is not kept waiting."""


def _reached(record: Record) -> float:
    """The session's clock now. Between sittings only the system's clock ran, which can be wrong."""
    passed = time() - datetime.fromisoformat(record.header.started).timestamp()
    last = [float(row["onset"]) for row in record.tables.get(ONSETS, [])[-1:]]
    return max(0 if record.header.simulated else passed, record.elapsed, *last)


class Onsets:
    """With a sender, rows are written by a thread, which waits to learn what became of each marker.

    Args:
        record: The session so far.
        now: The player's `real_clock`.
        codes: The study's, if it has markers.
        sender: Only a person's session has one, whether or not it has a device.
        write: Appends a row to a table.
    """

    def __init__(
        self,
        record: Record,
        now: float,
        codes: Codes | None,
        sender: Sender | None,
        write: Callable[[str, Mapping[str, object]], None],
    ) -> None:
        self.record, self.codes, self.sender, self.write = record, codes, sender, write
        self.wanted = bool(codes or ONSETS in record.tables)
        """Whether this session marks or records its events at all."""
        self.due: list[tuple[Event, str]] = []
        """The events of the next flip, each with its step."""
        self._zero = now - _reached(record)
        self._sitting = record.count("started", "resumed") + 1
        self._writer = ThreadPoolExecutor(1)
        self._unwritten: list[tuple[str, Mapping[str, object]]] = []
        self._responded: float | None = None
        self.failing = False

    def flipped(self, moment: float) -> None:
        if not self.due:
            return
        due, self.due = self.due, []
        for event, step in sorted(due, key=lambda each: each[0].name in BEGINNINGS):
            self.happened(event, step, moment)

    def happened(self, event: Event, step: str, moment: float) -> None:
        code = self.codes.of(event.name, event.button) if self.codes else 0
        sending = None
        if code and self.sender and self.sender.settings:
            sending = self.sender.send(code, moment)
        row = event._asdict() | {"event": event.name, "step": step, "code": code or None}
        row |= {"onset": self._on_clock(moment), "sitting": self._sitting}
        if event.name == "response":
            self._responded = moment
        elif event.name in OUTCOMES and self._responded is not None:
            row["delay"] = f"{moment - self._responded:.4f}"
        if self.sender:
            self._writer.submit(self._note, row, sending)
        else:
            self._note(row, None)

    def settle(self) -> None:
        """Return when every row has been written, or has failed to be."""
        if self.sender:
            self._writer.submit(self._catch_up).result()
        else:
            self._catch_up()

    def _on_clock(self, moment: float) -> str:
        return f"{moment - self._zero:.4f}"

    def _note(self, row: dict[str, object], sending: Future[float] | None) -> None:
        if sending and self.sender:
            problem = ""
            try:
                row["sent"] = self._on_clock(self.sender.outcome(sending))
            except ManyarmsError as error:
                problem = str(error)
            if bool(problem) != self.failing:
                self.failing = bool(problem)
                news = "markers_failed" if problem else "markers_restored"
                self._unwritten.append(
                    ("events", {"step": row["step"], "event": news, "detail": problem})
                )
        if ONSETS in self.record.tables:  # not if it began before markers were added
            self._unwritten.append((ONSETS, row))
        self._catch_up()

    def _catch_up(self) -> None:
        # A full disk stops the session at the next answer. These rows wait until it is put right.
        with suppress(OSError, ManyarmsError):
            while self._unwritten:
                self.write(*self._unwritten[0])
                del self._unwritten[0]
