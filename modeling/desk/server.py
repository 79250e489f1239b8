"""The desk's web server. It keeps nothing of the day in memory, so it can be restarted at will."""

import logging
import mimetypes
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from manyarms.errors import ManyarmsError, explained, unknown
from manyarms.modeling.data.loading import notes
from manyarms.modeling.desk.actions import ACTIONS, directions
from manyarms.modeling.desk.asked import Asked
from manyarms.modeling.desk.guard import Guard
from manyarms.modeling.desk.pages import PAGES, REPORT
from manyarms.modeling.desk.printouts import printable
from manyarms.modeling.desk.rendering import render
from manyarms.sessions.desk.attendance import current_sitting
from manyarms.sessions.desk.keys import enrol
from manyarms.sessions.desk.room import calls
from manyarms.sessions.desk.sittings import attendance, attendance_file
from manyarms.sessions.study.folder import PROTOCOL, StudyFolder, staff_study

_FIELDS = TypeAdapter(dict[str, str])


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Collect the notes that a command would print, from this thread alone."""
    said, thread = list[str](), threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            said.append(record.getMessage())
        return record.thread != thread

    notes.addFilter(collect)
    try:
        yield said
    finally:
        notes.removeFilter(collect)


class _Site:
    def __init__(self, study: StudyFolder) -> None:
        opened = staff_study(study)
        if opened.protocol.imported:
            raise ManyarmsError(f"{opened.folder} was imported, so it has no lab day to run.")
        self.folder = opened.folder.absolute()
        self.common = {"title": opened.protocol.title, "desk": enrol(opened)}

    def asked(self, fields: Mapping[str, str], at: float = 0) -> Asked:
        if not (self.folder / PROTOCOL).is_file():
            raise ManyarmsError(
                f"The study folder {self.folder} cannot be reached. Check the network. Cubicles "
                "carry on by themselves, and their data catch up."
            )
        return Asked(staff_study(self.folder), fields, at)

    def shown(self, make: Callable[[Asked, str], Response]) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            try:
                return make(self.asked(request.query_params), request.path_params.get("name", ""))
            except (ManyarmsError, OSError) as error:
                values = {"problem": explained(error), "current": "", "page": ""}
                values |= {"notes": "", "calling": ""}
                return HTMLResponse(render("problem.html", **self.common, **values), 409)

        return endpoint

    def page(self, asked: Asked, name: str) -> Response:
        if (name := name or "room") not in PAGES:
            raise unknown("page", name, PAGES)
        with _noting() as said:
            values = PAGES[name](asked) | {"asked": asked, "protocol": asked.study.protocol}
        values |= {"page": name, "current": current_sitting(asked.study), "notes": said}
        values["calling"] = calls(asked.study)
        return HTMLResponse(render(f"{name}.html", **self.common, **values))

    async def act(self, request: Request) -> Response:
        try:
            fields = _FIELDS.validate_json(await request.body())
        except ValidationError:
            return JSONResponse({"problem": "That is not one of the desk's forms."}, 400)
        return await run_in_threadpool(self._act, request.path_params["name"], fields, time.time())

    def _act(self, name: str, fields: Mapping[str, str], at: float) -> Response:
        with _noting() as said:
            try:
                if name not in ACTIONS:
                    raise unknown("action", name, ACTIONS)
                kind, text = "message", ACTIONS[name](self.asked(fields, at))
            except (ManyarmsError, OSError) as error:
                kind, text = "problem", explained(error)
        answer = {kind: text, "notes": said + directions([text, *said])}
        return JSONResponse(answer, 200 if kind == "message" else 409)


def _printout(asked: Asked, kind: str) -> Response:
    return HTMLResponse(printable(asked.study, kind, asked["sitting"], asked["coin"] or 0))


def _attendance(asked: Asked, _: str) -> Response:
    content = attendance_file(attendance(asked.study, asked["sitting"]))
    return Response(content, media_type="text/csv", headers={"content-disposition": "attachment"})


def _report(asked: Asked, _: str) -> Response:
    if not (path := asked.study.results / REPORT).is_file():
        raise ManyarmsError("There is no report yet. Make one under Results.")
    # Whoever can write to the share can write this file, so it runs apart from the desk.
    return HTMLResponse(path.read_bytes(), headers={"content-security-policy": "sandbox"})


def application(study: StudyFolder, key: str, port: int) -> ASGIApp:
    site = _Site(study)
    # Windows' registry may call these plain text, which the browser would not run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    routes = [
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        Route("/do/{name}", site.act, methods=["POST"]),
        Route("/print-{name}", site.shown(_printout)),
        Route("/attendance.csv", site.shown(_attendance)),
        Route("/report", site.shown(_report)),
        Route("/", site.shown(site.page)),
        Route("/{name}", site.shown(site.page)),
    ]
    return Guard(Starlette(routes=[Mount(f"/{key}", routes=routes)]), key, port)


def desk(study: StudyFolder, *, port: int = 0, browser: bool = True) -> None:
    """Serve the desk to this PC's browser, until Ctrl+C. It prints the address, with its key.

    Args:
        study: The staff's study.
        port: By default, any free one.
        browser: Whether to open the page.

    >>> manyarms.desk("my-study")
    """
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise ManyarmsError(f"Port {port} is taken or barred. Give another, or none.") from None
    with listener, suppress(KeyboardInterrupt):
        key, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        config = uvicorn.Config(
            application(study, key, port),
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        address = f"http://127.0.0.1:{port}/{key}/"
        print(f"The desk is at {address}")
        print("Keep this window open. Closing it stops no cubicle.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        uvicorn.Server(config).run([listener])
