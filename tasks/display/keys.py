"""One name for each key, whatever the keyboard's layout and wherever its digits are."""

import sys
from typing import Any

from pyglet.window import key

STAFF = "staff"

NAMES = {
    key.SPACE: "space",
    key.ENTER: "enter",
    key.NUM_ENTER: "enter",
    key.LEFT: "left",
    key.RIGHT: "right",
    key.UP: "up",
    key.DOWN: "down",
    **{getattr(key, letter.upper()): letter for letter in "abcdefghijklmnopqrstuvwxyz"},
}
_KEYPAD_WITHOUT_NUM_LOCK = (
    *(key.NUM_INSERT, key.NUM_END, key.NUM_DOWN, key.NUM_PAGE_DOWN, key.NUM_LEFT),
    *(key.NUM_BEGIN, key.NUM_RIGHT, key.NUM_HOME, key.NUM_UP, key.NUM_PAGE_UP),
)
for _digit, _azerty in enumerate("à&é\"'(-è_ç"):
    _symbols = [
        ord(str(_digit)),
        ord(_azerty),
        key.NUM_0 + _digit,
        _KEYPAD_WITHOUT_NUM_LOCK[_digit],
    ]
    if sys.platform == "linux":
        # pyglet has no symbol for é and its kin, and reports the X11 key code of the top row.
        _symbols.append(key.user_key(9 + (_digit or 10)))
    NAMES |= dict.fromkeys(_symbols, str(_digit))


def ignore_auto_repeat(handle: Any) -> None:
    """Make a held key one press. pyglet asks X11 for this on its first connection alone, and
    PsychoPy's window is on a second one."""
    if sys.platform == "linux":
        from pyglet.window.xlib import XkbSetDetectableAutoRepeat

        XkbSetDetectableAutoRepeat(handle._x_display, 1, None)


def key_name(symbol: int, modifiers: int) -> str | None:
    if modifiers & key.MOD_CTRL and modifiers & key.MOD_SHIFT and symbol == key.S:
        return STAFF
    # Shortcuts such as Alt+Space are attempts to leave, not answers.
    shortcut = modifiers & (key.MOD_CTRL | key.MOD_ALT | key.MOD_WINDOWS | key.MOD_COMMAND)
    return None if shortcut else NAMES.get(symbol)
