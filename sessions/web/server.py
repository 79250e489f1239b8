"""`serve`: the study on a port, until Ctrl+C."""

import gc
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address

import uvicorn
from filelock import FileLock, Timeout

from manyarms.errors import ManyarmsError
from manyarms.sessions.cubicles.status import INTERVAL_SECONDS
from manyarms.sessions.running.pilot import pilot_start, require_pilot
from manyarms.sessions.study.folder import StudyFolder, staff_study
from manyarms.sessions.study.wording import untranslated
from manyarms.sessions.web.host import Host, require_servable, without_accounts
from manyarms.sessions.web.messages import MAX_BYTES
from manyarms.sessions.web.places import (
    LINKS,
    PRESENCE,
    link_token,
    read_places,
    signature,
    write_links,
)
from manyarms.sessions.web.presence import write_presence
from manyarms.sessions.web.settings import SETTINGS, online_settings
from manyarms.sessions.web.site import application

PORT = 8600
"""Always the same, so that open pages find a restarted server."""
MAX_CONNECTIONS = 900
_PROLIFIC_QUERY = "&".join(
    f"{name}={{{{%{name}%}}}}" for name in ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
)


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except (OSError, OverflowError):
        raise ManyarmsError(
            f"Port {port} of {host} is taken or barred. Give another with --port, or check --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _linked(host: Host) -> list[str]:
    """The codes that have a personal link."""
    study = host.study
    if host.settings.recruits:
        return [code for code, place in read_places(study).items() if place.recruiting_id]
    barred = {*study.allotment, *study.erased}
    return [code for code in study.codes if code not in barred]


@contextmanager
def _alone(host: Host) -> Iterator[None]:
    lock = FileLock(host.study.folder / ".serving.lock", timeout=1, mode=0o666)
    try:
        lock.acquire()
    except Timeout:
        raise ManyarmsError(
            f"{host.study.folder} is being served already. Stop that server first."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _reporting(host: Host, address: str) -> Iterator[None]:
    """Keep the desk's view and the list of links up to date."""
    stopped = threading.Event()

    def report() -> None:
        listed: list[str] = []
        while not stopped.wait(INTERVAL_SECONDS):
            with suppress(OSError, ManyarmsError):  # a file may be open in Excel
                write_presence(host.study, list(host.visits))
                if (codes := _linked(host)) != listed or not (host.study.folder / LINKS).exists():
                    write_links(host.study, host.key, address, codes)
                    listed = codes

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
        with suppress(OSError):
            (host.study.folder / PRESENCE).unlink()


def _addresses(host: Host, address: str) -> Iterator[str]:
    study, settings = host.study, host.settings
    if host.pilot:
        yield f"The pilot is at {address}"
        yield "Each new tab starts it afresh. Its data go to pilot/, and are never analysed."
        return
    unused, codes = host.allocation.unused(), _linked(host)
    if not (unused or codes):
        raise ManyarmsError(
            "Every code belongs to the lab. Add some for online use, with `manyarms draw "
            "--participants`, and do not allot them."
        )
    links = write_links(study, host.key, address, codes)
    if settings.prolific:
        yield f"Give Prolific this address: {address}?{_PROLIFIC_QUERY}"
    if settings.sona:
        yield f"Give Sona this address: {address}?survey_code=%SURVEY_CODE%"
    if not settings.recruits:
        code = (unused or codes)[0]
        token = link_token(host.key, code, read_places(study).get(code))
        yield f"{code}'s personal link is {address}?link={token}"
        yield f"Everyone's is in {links}. For Prolific or Sona, write {study.folder / SETTINGS}."


def _notes(host: Host, local: bool) -> Iterator[str]:
    if not local:
        yield "Note: this port has no HTTPS, so answers travel readable. Put a proxy in front."
    elif not (host.pilot or host.settings.address):
        yield "Note: only this PC can open that. docs/online.md shows how to make it public."
    if host.study.protocol.markers:
        yield "Note: no markers are sent online. Onsets are still recorded."
    if missing := untranslated(host.study, online=True):
        yield f"Note: text/screens.toml lacks {', '.join(missing)}, so English is shown there."


def serve(
    study: StudyFolder,
    *,
    pilot: bool = False,
    port: int | None = None,
    host: str = "127.0.0.1",
    step: str | None = None,
    condition: str | None = None,
    session: int | None = None,
) -> None:
    """Run the study in participants' browsers, until Ctrl+C. It prints the address to open.

    Args:
        study: The staff's study. Its online.toml says how people are recruited.
        pilot: Let anyone with the address try it, and keep the data apart, never to be analysed.
        port: By default 8600, or in a pilot any free one.
        host: The address to listen on. By default only this PC can connect.
        step: In a pilot, the name of the step to start at.
        condition: In a pilot, the condition to take.
        session: In a pilot, which of the study's sessions to take.

    >>> manyarms.serve("my-study", pilot=True)
    """
    study = staff_study(study)
    require_pilot(pilot, step, condition, session)
    require_servable(study, settings := online_settings(study), pilot)
    piloted = study if settings.asks_for_accounts else without_accounts(study)
    start = pilot_start(piloted, None, step, condition, session or 1) if pilot else None
    served = Host(study, settings, start)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if not pilot:
            stack.enter_context(_alone(served))
        listener = stack.enter_context(
            _listener(host, PORT * (not pilot) if port is None else port)
        )
        bound, port = listener.getsockname()[:2]
        name = socket.gethostname() if ip_address(bound).is_unspecified else host
        origin = f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
        path = signature(served.key, "address")
        address = f"{(not pilot and settings.address or origin).rstrip('/')}/{path}/"
        config = uvicorn.Config(
            application(served, path),
            log_level="error",
            access_log=False,  # it would hold IP addresses
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            ws="websockets-sansio",
            ws_max_size=MAX_BYTES,
            ws_per_message_deflate=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=5,
        )
        print(*_addresses(served, address), sep="\n")
        print(f"Listening on port {port}. Ctrl+C stops it.", flush=True)
        for note in _notes(served, ip_address(bound).is_loopback):
            print(note, file=sys.stderr)
        if not pilot:
            stack.enter_context(_reporting(served, address))
        # Keep feedback prompt: spare the garbage collector the libraries' objects, and make a
        # thread that is busy with a newcomer hand back the interpreter quickly.
        gc.freeze()
        stack.callback(gc.unfreeze)
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(0.001)
        uvicorn.Server(config).run([listener])
