"""What stands in for an EEG system: a pseudo-terminal, and a real LSL inlet on loopback."""

import os
import select
import threading
from contextlib import suppress
from time import perf_counter

from manyarms.sessions.markers.devices import liblsl


class Receiver:
    """`heard` has each code, with the `perf_counter` time at which it came."""

    def __init__(self):
        self.heard, self._done = [], threading.Event()

    def __enter__(self):
        self._done.clear()
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    @property
    def codes(self):
        return [code for code, _ in self.heard if code]


class Terminal(Receiver):
    """A serial device at `port`, which is plugged in while the block lasts."""

    def __init__(self, port):
        super().__init__()
        self.port = port
        self.table = f"device = 'serial'\nport = '{port}'"

    def __enter__(self):
        self._ours, self.theirs = os.openpty()
        self.port.symlink_to(os.ttyname(self.theirs))
        return super().__enter__()

    def __exit__(self, *_):
        super().__exit__()
        self.port.unlink()
        os.close(self._ours)
        os.close(self.theirs)

    def _listen(self):
        while (ready := select.select([self._ours], [], [], 0.05)[0]) or not self._done.is_set():
            if ready:
                codes, came = os.read(self._ours, 999), perf_counter()
                self.heard += [(code, came) for code in codes]


class Inlet(Receiver):
    """It waits for a stream of this name. `stamps` has the time stamp of each marker."""

    def __init__(self, name):
        super().__init__()
        self.name, self.stamps, self.attached = name, [], threading.Event()
        self.table = f"device = 'lsl'\nname = '{name}'"
        self._lsl = liblsl(network=False)

    def _listen(self):
        found = []
        while not found:
            if self._done.is_set():
                return
            found = self._lsl.resolve_byprop("name", self.name, timeout=1)
        inlet = self._lsl.StreamInlet(found[0])
        while not self.attached.is_set() and not self._done.is_set():
            with suppress(self._lsl.util.TimeoutError):
                inlet.open_stream(1)
                self.attached.set()
        while (pulled := inlet.pull_sample(0.2))[0] or not self._done.is_set():
            if pulled[0]:
                self.heard.append((pulled[0][0], perf_counter()))
                self.stamps.append(pulled[1])
