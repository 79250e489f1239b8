"""All that the public port offers: the page, its few files, and its socket."""

import asyncio
import gzip
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from jinja2 import Template
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from manyarms.errors import ManyarmsError, explained
from manyarms.sessions.web.door import Refused
from manyarms.sessions.web.host import Host
from manyarms.sessions.web.line import Line
from manyarms.sessions.web.messages import MAX_PER_SECOND, Allowance, Message
from manyarms.tasks.display.typeface import BOLD, REGULAR

STATIC = Path(__file__).with_name("static")
HELLO_SECONDS = 30
POLICY_VIOLATION = 1008
_TYPES = {".js": "text/javascript", ".css": "text/css", ".ttf": "font/ttf"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src data:; "
        "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",  # the address says who they are
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex",
    "vary": "accept-encoding",
    # With these two, browsers give finer times.
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-embedder-policy": "require-corp",
}


class _Breach(Exception):
    """A page has gone past a limit."""


def _fixed(path: str, content: bytes, kind: str) -> Route:
    """Served from memory, so that no address can lead to a file."""
    packed = gzip.compress(content, 6)
    headers = _HEADERS | {"cache-control": "max-age=86400" if "font" in kind else "no-store"}

    async def endpoint(request: Request) -> Response:
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(packed, 200, headers | {"content-encoding": "gzip"}, kind)
        return Response(content, 200, headers, kind)

    return Route(path, endpoint)


async def _receive(socket: WebSocket, allowance: Allowance) -> Message:
    received = await socket.receive()
    if received["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if not allowance.take():
        raise _Breach(f"Send at most {MAX_PER_SECOND} messages a second.")
    try:
        return Message.model_validate_json(received.get("text") or "")
    except ValidationError:
        raise _Breach("That is not one of the page's messages.") from None


async def _listen(host: Host, socket: WebSocket, write: Callable[[str | None], None]) -> None:
    line, allowance = Line(write, host.typeface), Allowance()
    hello = await asyncio.wait_for(_receive(socket, allowance), HELLO_SECONDS)
    if hello.kind != "hello" or not hello.secret:
        raise _Breach("Begin with a hello.")
    try:
        browser = await run_in_threadpool(host.admit, line, hello)
    except Refused as refusal:
        return line.end(host.wording.say(f"online.{refusal}"))
    except (ManyarmsError, OSError) as error:
        print(explained(error), file=sys.stderr)
        return line.end(host.wording.say("online.failed"))
    try:
        while (message := await _receive(socket, allowance)).kind != "hello":
            browser.inbox.put((line, message))
        raise _Breach("Say hello once.")
    finally:
        browser.inbox.put((line, None))


async def _connect(host: Host, socket: WebSocket) -> None:
    loop, outbox = asyncio.get_running_loop(), asyncio.Queue[str | None]()
    closing = {}

    def write(text: str | None) -> None:
        with suppress(RuntimeError):  # the server has stopped
            loop.call_soon_threadsafe(outbox.put_nowait, text)

    async def listen() -> None:
        try:
            with suppress(WebSocketDisconnect, TimeoutError):
                await _listen(host, socket, write)
        except _Breach as breach:
            closing["reason"] = str(breach)
        finally:
            write(None)

    await socket.accept()
    listening = asyncio.create_task(listen())
    with suppress(WebSocketDisconnect, RuntimeError):
        while (text := await outbox.get()) is not None:
            await socket.send_text(text)
        await socket.close(POLICY_VIOLATION if closing else 1000, closing.get("reason"))
    await listening


def application(host: Host, path: str) -> Starlette:
    async def connect(socket: WebSocket) -> None:
        await _connect(host, socket)

    template = Template((STATIC / "page.html").read_text(encoding="utf-8"), autoescape=True)
    page = template.render(title=host.study.protocol.title, say=host.wording.say)
    files = [file for file in (*STATIC.iterdir(), REGULAR, BOLD) if file.suffix in _TYPES]
    routes: list[BaseRoute] = [
        WebSocketRoute("/socket", connect),
        _fixed("/", page.encode(), "text/html"),
        *(_fixed(f"/{file.name}", file.read_bytes(), _TYPES[file.suffix]) for file in files),
    ]
    return Starlette(routes=[Mount(f"/{path}", routes=routes)])
