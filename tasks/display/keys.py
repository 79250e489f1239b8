"""One name for each key, whatever the keyboard's layout and wherever its digits are.

Digits go by their place on the keyboard, since AZERTY and Num Lock change their symbols. pyglet
reports symbols only, so the place is read from the system's event just before pyglet handles it.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from pyglet.window import key

STAFF, HELP = "staff", "f1"
DIGITS = "1234567890"

NAMES = {
    key.SPACE: "space",
    key.ENTER: "enter",
    key.NUM_ENTER: "enter",
    key.LEFT: "left",
    key.RIGHT: "right",
    key.UP: "up",
    key.DOWN: "down",
    key.F1: HELP,
    **{ord(character): character for character in "abcdefghijklmnopqrstuvwxyz" + DIGITS},
    **{key.NUM_0 + int(digit): digit for digit in DIGITS},
}
# A PC keyboard's scan codes, and a Mac's key codes.
TOP_ROW = dict(zip(range(2, 12), DIGITS, strict=True))
KEYPAD = dict(zip((79, 80, 81, 75, 76, 77, 71, 72, 73, 82), DIGITS, strict=True))
MAC_TOP_ROW = dict(zip((18, 19, 20, 21, 23, 22, 26, 28, 25, 29), DIGITS, strict=True))


class Keyboard:
    """Names the key press that a pyglet window is dispatching."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.held: set[int] = set()
        self._place, self._repeat = 0, False
        if sys.platform == "win32":
            from pyglet.libs.win32.constants import WM_KEYDOWN, WM_SYSKEYDOWN

            _precede(handle._event_handlers, (WM_KEYDOWN, WM_SYSKEYDOWN), self._on_windows_event)
        elif sys.platform == "darwin":
            from pyglet.libs.darwin.quartzkey import keymap

            # pyglet looks here before it looks at the character, and has no symbol for é.
            keymap.update({code: ord(digit) for code, digit in MAC_TOP_ROW.items()})
        else:
            from pyglet.libs.x11.xlib import KeyPress, KeyRelease
            from pyglet.window.xlib import XkbSetDetectableAutoRepeat

            # No releases while a key is held. pyglet asks for this on its first connection alone,
            # and PsychoPy's window is on a second one.
            XkbSetDetectableAutoRepeat(handle._x_display, 1, None)
            for handlers in (handle._event_handlers, handle._view_event_handlers):
                _precede(handlers, (KeyPress,), partial(self._on_x11_event, pressed=True))
                _precede(handlers, (KeyRelease,), partial(self._on_x11_event, pressed=False))

    def name(self, symbol: int, modifiers: int) -> str | None:
        if self._repeat:
            return None
        if modifiers & key.MOD_CTRL and modifiers & key.MOD_SHIFT and symbol == key.S:
            return STAFF
        # Shortcuts such as Alt+Space are attempts to leave, not answers.
        if modifiers & (key.MOD_CTRL | key.MOD_ALT | key.MOD_WINDOWS | key.MOD_COMMAND):
            return None
        return TOP_ROW.get(self._place) or KEYPAD.get(self._place) or NAMES.get(symbol)

    def lacks_num_lock(self, symbol: int) -> bool:
        """Whether this is a digit of the keypad for which the system will send no text."""
        return self._place in KEYPAD and not key.NUM_0 <= symbol <= key.NUM_9

    def _on_windows_event(self, message: int, virtual_key: int, details: int) -> None:
        # The ninth bit tells the real arrows from the keypad, whose scan codes they share.
        self._place = details >> 16 & 0x1FF

    def _on_x11_event(self, event: Any, pressed: bool) -> None:
        self._place = event.xkey.keycode - 8
        self._repeat = self._place in self.held
        (self.held.add if pressed else self.held.discard)(self._place)
        # pyglet's own record of held keys goes by symbol, which changes when Shift is let go.
        getattr(self.handle, "pressed_keys", set()).clear()


def _precede(handlers: dict[int, Any], kinds: tuple[int, ...], first: Callable[..., None]) -> None:
    def both(handler: Callable[..., Any], *event: Any) -> Any:
        first(*event)
        return handler(*event)

    for kind in kinds:
        handlers[kind] = partial(both, handlers[kind])
