"""Sends markers in their order from a thread of its own, so that no device holds up the screen."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from math import inf
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Protocol, Self, TypeVar

from manyarms.errors import ManyarmsError
from manyarms.sessions.markers.settings import Markers
from manyarms.sessions.study.folder import PROTOCOL, Study

HANG_SECONDS = 1.0
OPENING_SECONDS = 15.0
RETRY_SECONDS = 1.0
Result = TypeVar("Result")


class Device(Protocol):
    name: str

    def probe(self) -> None:
        """Open it unless it is open, and raise unless a marker would go somewhere."""

    def send(self, code: int, onset: float) -> float:
        """Returns when it left. Both times are by `perf_counter`."""

    def test(self, code: int) -> str:
        """Send a marker, and say how far it is known to have come."""

    def close(self) -> None: ...


def require_codes(study: Study) -> None:
    """Raise unless every button has a marker."""
    markers = study.protocol.markers
    for task in study.tasks:
        if markers and len(markers.codes.response) < task.scale.arms:
            raise ManyarmsError(
                f"{study.folder / PROTOCOL}, [markers.codes]: response needs a code for each of "
                f"the {task.scale.arms} buttons. List them, as response = [31, 32, …]."
            )


def _explained(error: Exception, device: Device) -> ManyarmsError:
    if isinstance(error, ManyarmsError):
        return error
    if isinstance(error, ImportError):
        return ManyarmsError(
            f'Markers need the package {error.name}. In the manyarms folder: pip install ".[lab]"'
        )
    cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
    return ManyarmsError(
        f"No marker can be sent to {device.name} ({cause}). Check that it is plugged in, that no "
        f"other program has it, and [markers] in {PROTOCOL}."
    )


class Sender:
    """Open for as long as `run` is, through one participant after another."""

    def __init__(self, settings: Markers | None, device: Device | None) -> None:
        self.settings, self._device = settings, device
        self._jobs: SimpleQueue[tuple[Future, Callable[[Device], object]] | None] = SimpleQueue()
        self._busy_since, self._failed_at = inf, 0.0
        self._failure: ManyarmsError | None = None
        self._thread = threading.Thread(target=self._work, args=[self._device], daemon=True)

    def __enter__(self) -> Self:
        if self._device:
            self._thread.start()
            self._submit(lambda device: device.probe())
        return self

    def __exit__(self, *_: object) -> None:
        if self._device:
            self._jobs.put(None)
            self._thread.join(HANG_SECONDS)

    def problem(self, study: Study) -> str:
        """Why this study's markers would not be recorded now, if they would not."""
        if study.protocol.markers != self.settings:
            return "[markers] was changed while this program was open. Close it, and run it again."
        try:
            if self._device:
                self.outcome(self._submit(lambda device: device.probe()), OPENING_SECONDS)
        except ManyarmsError as error:
            return str(error)
        return ""

    def test(self) -> str:
        assert self.settings
        code = self.settings.codes.test
        return self.outcome(self._submit(lambda device: device.test(code)), OPENING_SECONDS)

    def send(self, code: int, onset: float) -> Future[float]:
        """Returns at once. The outcome is the time at which the marker left."""
        asked = perf_counter()

        def unless_stale(device: Device) -> float:
            if self._failure and asked < self._failed_at:  # it waited behind one that failed
                raise self._failure
            return device.send(code, onset)

        return self._submit(unless_stale)

    def outcome(self, job: Future[Result], patience: float | None = None) -> Result:
        """Raises if the device failed or hangs. A marker that waits behind a hang is never sent."""
        while not job.done():
            if self._device and perf_counter() - self._busy_since > (patience or HANG_SECONDS):
                job.cancel()
                raise _explained(TimeoutError("it does not answer"), self._device)
            wait([job], 0.05)
        return job.result()

    def _submit(self, work: Callable[[Device], Result]) -> Future[Result]:
        self._jobs.put((job := Future[Result](), work))
        return job

    def _work(self, device: Device) -> None:
        while True:
            try:
                order = self._jobs.get(timeout=RETRY_SECONDS if self._failure else None)
            except Empty:  # Opening takes time, which is better spent before the next marker.
                order = Future(), lambda device: device.probe()
            if order is None:
                break
            job, work = order
            if job.set_running_or_notify_cancel():
                self._busy_since = perf_counter()
                try:
                    job.set_result(work(device))
                    self._failure = None
                except Exception as error:  # each driver raises its own kinds
                    self._failure, self._failed_at = _explained(error, device), perf_counter()
                    job.set_exception(self._failure)
                self._busy_since = inf
        with suppress(Exception):
            device.close()
