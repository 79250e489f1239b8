"""The PsychoPy window: shows shapes, queues time-stamped input, and keeps the focus."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple

if sys.platform == "win32":
    import ctypes

    # Draw on real pixels, or Windows stretches the window at 125% and blurs its text. This holds
    # for one process, and must precede its first window, which importing PsychoPy opens.
    ctypes.WinDLL("shcore").SetProcessDpiAwareness(2)  # per monitor

from psychopy import event, logging, visual
from pyglet.window import key, mouse

from manyarms.tasks.display.canvas import Canvas
from manyarms.tasks.display.clicks import Click, Clicks, target_at
from manyarms.tasks.display.grab import take_input
from manyarms.tasks.display.keys import HELP, STAFF, Keyboard
from manyarms.tasks.display.painter import Painter
from manyarms.tasks.display.shapes import HEIGHT, PAPER, WIDTH, Shape
from manyarms.tasks.display.typeface import Typeface

REGRAB_SECONDS = 0.25


class Input(NamedTuple):
    device: str
    """"key", "mouse" or "text"."""
    value: str
    time: float


class Window:
    def __init__(self, typeface: Typeface, *, locked: bool, screen: int = 0) -> None:
        """A locked window is full screen and keeps the input; any other is for piloting."""
        logging.console.setLevel(logging.ERROR)
        self.psychopy = visual.Window(
            size=(WIDTH, HEIGHT),
            fullscr=locked,
            screen=screen,
            units="height",
            color=PAPER,
            allowGUI=True,
            checkTiming=False,
            gammaErrorPolicy="ignore",
            autoLog=False,
            title="manyarms",
        )
        self.handle, self.locked = self.psychopy.winHandle, locked
        self.handle.set_mouse_visible(True)
        self.keyboard, self.clicks = Keyboard(self.handle), Clicks()
        self.size = (int(self.psychopy.frameBufferSize[0]), int(self.psychopy.frameBufferSize[1]))
        self.refresh_rate = self._refresh_rate()
        self.painter = Painter(self.size, typeface)
        self.canvas = Canvas(self.size)
        self.inputs: deque[Input] = deque()
        self.shapes: Sequence[Shape] = ()
        self.notify: Callable[[str, str], None] = lambda event, detail: None
        self.close_requested = False
        self._exposed = self._grabbed = self._lent = False
        self._lost_at: float | None = None
        self._tried_at = 0.0
        self.handle.push_handlers(self)

    def _refresh_rate(self) -> float | None:
        """As the system reports it. Timing flips to find out would delay the first screen."""
        mode = self.handle.screen.get_mode()
        rate = mode.rate if mode else 0
        if mode and sys.platform == "linux":  # X11 gives the pixel clock, in kHz
            rate = 1000 * mode.info.dotclock / max(mode.info.htotal * mode.info.vtotal, 1)
        return rate if 24 <= rate <= 500 else None

    def show(self, shapes: Sequence[Shape]) -> float:
        """Returns the time of the flip."""
        self.shapes = shapes
        self.canvas.draw(self.painter.patches(shapes))
        self.psychopy.flip(clearBuffer=False)
        self._exposed = False
        return perf_counter()

    def poll(self) -> None:
        began = perf_counter()
        self.handle.dispatch_events()
        self.clicks.caught_up(began)
        if self._exposed:
            self.show(self.shapes)
        wanting = self.locked and (self._lost_at is not None or not self._grabbed)
        if wanting and perf_counter() - self._tried_at > REGRAB_SECONDS:
            self._tried_at = perf_counter()
            self._grabbed = take_input(self.handle)

    @contextmanager
    def lent(self) -> Iterator[Any]:
        """Give PsychoPy's own window to other code. Keys and clicks reach PsychoPy meanwhile."""
        psychopy = self.psychopy
        self._lend(True)
        try:
            yield psychopy
        finally:
            psychopy.clearAutoDraw()
            psychopy.units, psychopy.color = "height", PAPER
            self._lend(False)

    @contextmanager
    def taken_back(self) -> Iterator[None]:
        """For our own screens, while the window is lent."""
        self.psychopy.stashAutoDraw()
        self._lend(False)
        try:
            yield
        finally:
            self.psychopy.retrieveAutoDraw()
            self._lend(True)

    def _lend(self, lent: bool) -> None:
        self._lent, self.shapes, self._exposed = lent, (), False
        self.inputs.clear()
        event.clearEvents()
        self.psychopy.clearBuffer()
        self.handle.set_mouse_visible(True)

    def close(self) -> None:
        self.psychopy.close()

    # pyglet's handlers. Returning True keeps an event from pyglet and PsychoPy, which would
    # otherwise close the window on Escape.

    def on_key_press(self, symbol: int, modifiers: int) -> bool:
        name = self.keyboard.name(symbol, modifiers)
        if self._lent and name not in (STAFF, HELP):
            return False
        if name:
            self.inputs.append(Input("key", name, perf_counter()))
            self.clicks.recent = None  # no double click has a key in the middle
            if self.keyboard.lacks_num_lock(symbol):
                self.on_text(name)
        return True

    def on_text(self, text: str) -> bool:
        if text.isprintable():
            self.inputs.append(Input("text", text, perf_counter()))
        return not self._lent

    def on_text_motion(self, motion: int) -> bool:
        if motion == key.MOTION_BACKSPACE:
            self.inputs.append(Input("text", "\b", perf_counter()))
        return not self._lent

    on_text_motion_select = on_text_motion  # Backspace with Shift still down

    def on_mouse_press(self, x: int, y: int, button: int, modifiers: int) -> bool:
        if button != mouse.LEFT or self._lent:
            return not self._lent
        now = perf_counter()
        density = self.size[0] / self.handle.width  # 2 on a Retina screen
        point = self.painter.to_sheet(x * density, self.size[1] - y * density)
        target = target_at(self.shapes, point)
        if self.clicks.counts(Click(point, target, now)) and target:
            self.inputs.append(Input("mouse", target.key, now))
        return True

    def on_close(self) -> bool:
        self.close_requested = not self.locked
        return True

    def on_expose(self) -> None:
        self._exposed = bool(self.shapes)

    def on_deactivate(self) -> None:
        self.keyboard.held.clear()
        if self.locked and self._grabbed and self._lost_at is None:
            self._lost_at = perf_counter()
            self.notify("focus_lost", "")

    def on_activate(self) -> None:
        if self._lost_at is not None:
            away, self._lost_at = perf_counter() - self._lost_at, None
            self.notify("focus_regained", f"{away:.3f} s")
