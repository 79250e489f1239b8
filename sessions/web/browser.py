"""The player who sits at a browser. It outlasts any one page and connection.

Its clock is the sum of the times for which screens were on show, as the page measured them. So
neither a slow line nor a lost one counts against a deadline or a time limit.
"""

import secrets
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any

from manyarms.sessions.running.runner import Closed, Declined, Resumption, StaffCall
from manyarms.sessions.running.screens import bitmaps_of, screen_context, screen_of
from manyarms.sessions.study.folder import Study
from manyarms.sessions.web.line import Line
from manyarms.sessions.web.messages import Allowance, Message
from manyarms.tasks.display.clicks import Click, Clicks, target_at
from manyarms.tasks.display.screen import Screen, ScreenContext
from manyarms.tasks.display.shapes import Shape
from manyarms.tasks.display.typeface import Typeface
from manyarms.tasks.display.widgets import MAX_TYPED, Field
from manyarms.tasks.prompts import Pages, Response

LINGER_SECONDS = 60
"""How long a screen waits for a page that has gone. After that, the session resumes from disk."""
LONGEST_TICK = 0.5
"""An animation waits for a page that has stalled."""
MAX_DETAIL = 300


@dataclass
class _Showing:
    screen: Screen
    seconds: float
    sent: float
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    shapes: list[Shape] = field(default_factory=list)
    shown: float | None = None
    """When the present page first had it on show."""
    earlier: float = 0
    """The time since an earlier page showed it, so that leaving and coming back buys none."""
    heard: int = 0
    rt: float = 0
    animation: float = 0

    @property
    def typing(self) -> Field | None:
        found = getattr(self.screen, "field", None)
        return found if isinstance(found, Field) and found.area else None


class Browser:
    def __init__(self, typeface: Typeface, away_seconds: float) -> None:
        self.typeface, self.away_seconds = typeface, away_seconds
        self.inbox = SimpleQueue[tuple[Line, Message | None] | None]()
        """A line's message, or None when that line has dropped. None alone ends the session."""
        self.line: Line | None = None
        self.notify: Callable[[str, str], None] = lambda event, detail: None
        self.flipped: Callable[[float], None] = lambda moment: None
        self.step, self.dismissed = "", False
        self.agreed: Pages | None = None
        """The consent form that they agreed to before they had a code."""
        self.last_input = self._dropped = perf_counter()
        self._time = self._offset = self._moment = 0.0
        self._apparatus = self._page = ""
        self._touch = False
        self._showing: _Showing | None = None
        self._clicks, self._notes = Clicks(), Allowance(per_second=1, at_once=30)

    def sit(self, study: Study, code: str) -> None:
        self.study, self.code, self.step = study.as_played(code), code, ""
        self._contexts: dict[str, ScreenContext] = {}

    @property
    def context(self) -> ScreenContext:
        if self.step not in self._contexts:
            context = screen_context(self.study, self.typeface, self.code, self.step)
            self._contexts[self.step] = replace(
                context, say=self._saying(context), real_fields=True
            )
            self._prepare()
        return self._contexts[self.step]

    def _saying(self, context: ScreenContext) -> Callable[..., str]:
        """A tablet has no space bar. A study without its own word for that keeps the key's name."""

        def say(phrase: str, **values: object) -> str:
            if self._touch and "key" in values and "online.tap" in self.study.materials.phrases:
                values["key"] = context.say("online.tap")
            return context.say(phrase, **values)

        return say

    def _prepare(self) -> None:
        if self.line:
            self.line.prepare(bitmaps_of(self.study, self.step, self.context))

    def clock(self) -> float:
        return self._time + (self._showing.rt if self._showing else 0)

    def real_clock(self) -> float:
        return self._moment or perf_counter()

    def describe(self) -> str:
        return self._apparatus

    def lend_window(self, use: Callable[[Any], None]) -> None:
        """A study with a Python step is never served."""

    def attend(self) -> None:
        """There are no staff to let in."""

    def respond(self, prompt: object, seconds: float) -> Response:
        if isinstance(prompt, Declined) or prompt == self.agreed:
            return Response(0)  # the page has an ending of its own, and one consent is enough
        if isinstance(prompt, StaffCall | Resumption):
            if trouble := isinstance(prompt, StaffCall):  # it may name the server's files
                print(f"{self.code}: {prompt.text.splitlines()[-1]}", file=sys.stderr)
            text = self.context.say("online.trouble" if trouble else "general.resumed")
            before, _ = self._time, self._present(Pages(text), inf)
            self._time = before
            return Response(True)
        return self._present(prompt, seconds)

    def watch(self, prompt: object, seconds: float) -> None:
        """The page holds it for that long, while the next screen is on its way."""
        self._present(prompt, seconds, listening=False)

    def _present(self, prompt: object, seconds: float, listening: bool = True) -> Response:
        screen = screen_of(prompt, self.study, self.context)
        screen.listening = listening
        self._showing = showing = _Showing(screen, seconds, perf_counter())
        self._draw()
        while True:
            message = self.hear()
            if message.screen != showing.id:
                continue
            # No page can have had the screen for longer than it has existed.
            rt, before = min(message.rt, perf_counter() - showing.sent + 1), showing.rt
            showing.rt = min(rt, seconds)
            if message.kind == "shown":
                self.flipped(self._moment)
                showing.shown = showing.shown or perf_counter()
                if listening:
                    continue
            elif message.kind == "note" and message.event in ("covered", "uncovered"):
                # Time behind the notice of a small window does not count, even after a reload.
                showing.earlier = max(showing.earlier, showing.rt)
                showing.shown = perf_counter() if message.event == "uncovered" else None
                continue
            elif message.kind == "note" or message.number != showing.heard + 1:
                continue
            showing.heard = message.number
            if not listening or rt > seconds or (message.kind == "over" and seconds < inf):
                self._time, self._showing = self._time + seconds, None
                return Response(None, dropped_frames=None)
            if (value := self._take(message, showing, rt - before)) is not None:
                self._time, self._showing = self._time + rt, None
                device = "timer" if message.kind == "tick" else message.device
                return Response(value, rt, device, None, self._moment)
            self._draw()

    def _take(self, message: Message, showing: _Showing, passed: float) -> object:
        screen, key = showing.screen, message.value
        if message.kind == "tick":
            showing.animation += min(max(passed, 0), LONGEST_TICK)
            return screen.on_time(showing.animation)
        self.last_input = perf_counter()
        if message.kind == "text":
            if typing := showing.typing:
                typing.typed = ""
                screen.on_text(message.text.strip())
            return None
        if message.kind == "click":
            target = target_at(showing.shapes, message.point)
            self._clicks.caught_up(self._moment)
            if not (self._clicks.counts(Click(message.point, target, self._moment)) and target):
                return None
            key = target.key
        else:
            self._clicks.recent = None  # no double click has a key in the middle
        if screen.animated:  # they answer to what they saw, which on a slow line is behind
            screen.on_time(min(message.seen, showing.animation))
        return screen.on_key(key)

    def _draw(self) -> None:
        if not (showing := self._showing):
            return
        showing.shapes, screen = showing.screen.shapes(), showing.screen
        typing = showing.typing
        if self.line:
            self.line.draw(
                showing.shapes,
                screen=showing.id,
                heard=showing.heard,
                earlier=showing.earlier,
                listening=screen.listening,
                seconds=showing.seconds if showing.seconds < inf else None,
                animation=showing.animation if screen.animated else None,
                field=typing and {"area": typing.area, "text": typing.typed, "most": MAX_TYPED},
            )

    def hear(self) -> Message:
        """The next message from the page that has the session. Raises Closed once they are gone."""
        while True:
            ends = self.last_input + self.away_seconds
            ends = ends if self.line else min(ends, self._dropped + LINGER_SECONDS)
            try:
                news = self.inbox.get(timeout=max(ends - perf_counter(), 0))
            except Empty:
                raise Closed from None
            if not news:
                raise Closed
            line, message = news
            if message and message.kind == "hello":
                self._greet(line, message)
            if line is not self.line:
                continue
            if not message:
                self.line, self._dropped = None, perf_counter()
                self._note("disconnected", "")
                continue
            self._moment = message.clock + self._offset
            if message.kind == "note":
                self._note(message.event, message.text[:MAX_DETAIL])
            return message

    def _greet(self, line: Line, hello: Message) -> None:
        """The newest page takes the session over."""
        earlier, self.line, self._apparatus = self.line, line, hello.text[:MAX_DETAIL]
        reloaded, self._touch = hello.page != self._page, hello.device == "touch"
        if reloaded or not self._offset:
            # A page's clock is set once, so that the network's delays do not enter its times.
            self._offset = max(perf_counter(), self._moment) - hello.clock
            self._page, self.last_input, self._clicks = hello.page, perf_counter(), Clicks()
        if not (showing := self._showing):
            return
        if reloaded and showing.shown:
            showing.earlier += perf_counter() - showing.shown
            showing.shown = None
        if earlier:
            earlier.end(self.context.say("online.elsewhere"))
        self._note("reloaded" if reloaded else "reconnected", self._apparatus)
        self._prepare()
        self._draw()

    def _note(self, event: str, detail: str) -> None:
        if self._notes.take():
            self.notify(event, detail)
