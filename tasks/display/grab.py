"""Keeping the keyboard and mouse, so that Alt+Tab and its kin never reach the desktop."""

import ctypes
import sys
from typing import Any

SW_RESTORE = 9


def take_input(handle: Any) -> bool:
    """Raise and focus a pyglet window, and grab its input. False means try again shortly."""
    if sys.platform == "win32":
        user32, window = ctypes.WinDLL("user32"), ctypes.c_void_p(handle._hwnd)
        user32.GetForegroundWindow.restype = ctypes.c_void_p
        if user32.IsIconic(window):
            user32.ShowWindow(window, SW_RESTORE)
        if user32.GetForegroundWindow() != window.value:
            # The foreground lock exempts the program behind the latest input, so send a mouse
            # event that does nothing. Lifting the lock would change a setting of the whole PC.
            user32.mouse_event(0, 0, 0, 0, None)
        handle.activate()
        handle.set_exclusive_keyboard(True)
        return user32.GetForegroundWindow() == window.value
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
