"""Who may speak to the desk: only its own page, in a browser on this PC, with the key."""

import secrets

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BYTES = 100_000
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "referrer-policy": "same-origin",  # the address holds the key
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Guard:
    """The key is the first part of every path. A cookie would go to this PC's other ports too."""

    def __init__(self, app: ASGIApp, key: str, port: int) -> None:
        self.app, self.key = app, key
        self.hosts = [f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")]

    def refusal(self, scope: Scope) -> tuple[str, int] | None:
        headers, given = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0]
        if (host := headers.get("host")) not in self.hosts:
            return "The desk answers only to 127.0.0.1 and localhost.", 403
        origin, site = headers.get("origin"), headers.get("sec-fetch-site", "none")
        if origin not in (None, f"http://{host}") or site not in ("none", "same-origin"):
            return "The desk takes no requests from other pages. Paste in its address.", 403
        if not secrets.compare_digest(given.encode(), self.key.encode()):
            return "Use the whole address that the desk printed. It changes at each start.", 403
        length = headers.get("content-length", "")
        if scope["method"] == "POST" and not (length.isdecimal() and int(length) <= MAX_BYTES):
            return f"The desk takes up to {MAX_BYTES:,} bytes at a time. Send less.", 413
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        refusal = self.refusal(scope)
        await (PlainTextResponse(*refusal) if refusal else self.app)(scope, receive, send_guarded)
