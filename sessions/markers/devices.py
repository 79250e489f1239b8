"""What carries a marker. Any call here may fail or hang, so only the sender's thread makes them."""

import socket
import sys
from contextlib import suppress
from time import perf_counter, sleep
from typing import Any

from manyarms.errors import ManyarmsError
from manyarms.sessions.markers.sender import Sender
from manyarms.sessions.markers.settings import Markers
from manyarms.sessions.study.folder import Study

THIS_MACHINE = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
Interfaces = {127.0.0.1}
[log]
level = -3
"""
"""liblsl's settings, with which a stream is announced and looked for on loopback alone."""
WRITE_SECONDS = 0.5
ECHO_SECONDS = 4.0
MAX_UNSENT_BYTES = 8
_lsl_networked: list[bool] = []


def liblsl(network: bool) -> Any:
    try:
        import pylsl
    except RuntimeError:
        raise ManyarmsError(
            "pylsl has no liblsl for this system. Install liblsl 1.17.7 or later, and set "
            "PYLSL_LIB to its file."
        ) from None
    # liblsl reads its settings once, at its first use.
    if not _lsl_networked:
        if not network:
            pylsl.set_config_content(THIS_MACHINE)
        _lsl_networked.append(network)
    if _lsl_networked != [network]:
        raise ManyarmsError("LSL is in use with another setting of network. Start Python again.")
    return pylsl


class Stream:
    """It stays open through any failure, so that a recorder stays attached."""

    def __init__(self, settings: Markers, cubicle: str) -> None:
        self.settings, self.name = settings, f"the LSL stream '{settings.name}'"
        # By this a recorder finds the stream again, after the program was killed.
        self._source = f"{settings.name}@{cubicle or socket.gethostname()}"
        self._outlet: Any = None

    def _open(self) -> None:
        if not self._outlet:
            self._lsl = lsl = liblsl(self.settings.network)
            about = (self.settings.name, "Markers", 1, lsl.IRREGULAR_RATE, "int32", self._source)
            self._outlet = lsl.StreamOutlet(lsl.StreamInfo(*about))

    def probe(self) -> None:
        self._open()
        if not self._outlet.have_consumers():
            raise ManyarmsError(f"No program is recording {self.name}. Start the recording.")

    def send(self, code: int, onset: float) -> float:
        self.probe()
        # Another thread may run between two readings, which only ever lowers their difference.
        ahead = max(self._lsl.local_clock() - perf_counter() for _ in range(3))
        sent = perf_counter()
        self._outlet.push_sample([code], onset + ahead)
        return sent

    def test(self, code: int) -> str:
        self._open()
        for found in self._lsl.resolve_byprop(
            "uid", self._outlet.get_info().uid(), 1, ECHO_SECONDS
        ):
            inlet = self._lsl.StreamInlet(found, recover=False)
            inlet.open_stream(ECHO_SECONDS)
            self._outlet.wait_for_consumers(ECHO_SECONDS)
            self.send(code, perf_counter())
            if inlet.pull_sample(ECHO_SECONDS)[0] == [code]:
                return f"code {code} was sent on {self.name}, and received on this PC"
        raise ManyarmsError(f"This PC cannot receive {self.name}. Check its firewall.")

    def close(self) -> None:
        self._outlet = None


class Line:
    """Eight wires, which hold a code for a pulse, and then rest at 0 for as long."""

    def __init__(self, settings: Markers, cubicle: str) -> None:
        self.settings, self.port = settings, settings.ports.get(cubicle, settings.port or "")
        self.name = f"the {settings.device} port {self.port}"
        self._handle: Any = None

    def _open(self) -> Any:
        raise NotImplementedError

    def _set(self, code: int) -> None:
        raise NotImplementedError

    def _hold(self, code: int) -> float:
        try:
            began = perf_counter()
            self._set(code)
        except Exception:
            self.close()
            raise
        sleep(self.settings.pulse_seconds)
        return began

    def probe(self) -> None:
        if not self.port:
            raise ManyarmsError(
                "[markers] names no port for this PC. Add port, or one under ports."
            )
        if self._handle is not None:
            with suppress(Exception):  # it may have been unplugged, and plugged in again
                self._hold(0)
        if self._handle is None:
            self._handle = self._open()
            self._hold(0)  # a killed program may have left a code on it

    def send(self, code: int, onset: float) -> float:
        if self._handle is None:
            self.probe()
        sent = self._hold(code)
        self._hold(0)
        return sent

    def test(self, code: int) -> str:
        self.send(code, perf_counter())
        return f"code {code} was sent to {self.name}; see that the recording shows it"

    def close(self) -> None:
        self._handle = None


class SerialLine(Line):
    def _open(self) -> Any:
        from serial import Serial

        return Serial(self.port, self.settings.baud, write_timeout=WRITE_SECONDS, exclusive=True)

    def _set(self, code: int) -> None:
        # The system would take thousands of bytes for a stalled device, and deliver them late.
        if not code and self._handle.out_waiting > MAX_UNSENT_BYTES:
            raise OSError("it takes no more data")
        self._handle.write(bytes([code]))

    def close(self) -> None:
        if handle := self._handle:
            super().close()
            with suppress(Exception):  # an unplugged port refuses
                if handle.out_waiting:
                    handle.reset_output_buffer()
            with suppress(OSError):
                handle.close()


class ParallelLine(Line):
    def _open(self) -> Any:
        if sys.platform == "darwin":
            raise ManyarmsError('A Mac has no parallel port. Use device = "serial" or "lsl".')
        from psychopy.parallel import ParallelPort

        if ParallelPort is None:
            raise ManyarmsError("The parallel port has no driver. Install inpoutx64.dll.")
        return ParallelPort(self.port)

    def _set(self, code: int) -> None:
        self._handle.setData(code)
        # Windows writes to any address without complaint, whether or not a port is there.
        if self._handle.readData() & 255 != code:
            raise OSError("it does not hold what is written to it")


def sender_for(study: Study) -> Sender:
    if not (settings := study.protocol.markers):
        return Sender(None, None)
    if settings.device == "lsl":
        return Sender(settings, Stream(settings, study.cubicle_name))
    line = SerialLine if settings.device == "serial" else ParallelLine
    return Sender(settings, line(settings, study.cubicle_name))
