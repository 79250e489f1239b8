"""Keeping the keyboard and mouse, so that Alt+Tab and its kin never reach the desktop."""

import sys
from typing import Any


def take_input(handle: Any) -> bool:
    """Raise and focus a pyglet window, and grab its input. False means try again shortly."""
    handle.activate()
    if sys.platform != "linux":
        handle.set_exclusive_keyboard(True)
        return True
    # On X11 pyglet's exclusive mode hangs flip(), so ask the server directly.
    from pyglet.libs.x11 import xlib

    display, window = handle._x_display, handle._window
    unfrozen = (xlib.GrabModeAsync, xlib.GrabModeAsync)
    xlib.XRaiseWindow(display, window)
    refusals = (
        xlib.XGrabKeyboard(display, window, False, *unfrozen, xlib.CurrentTime),
        xlib.XGrabPointer(display, window, True, 0, *unfrozen, window, 0, xlib.CurrentTime),
    )
    return not any(refusals)
