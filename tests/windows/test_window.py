"""Input, scaling and focus in the Windows build's real window."""

import subprocess

import pytest

from tests.sessions.helpers import record_of
from tests.tasks.test_input import (  # noqa: F401
    test_a_double_click_is_one_page_or_one_round,
    test_digits_go_by_their_place_and_all_else_by_the_layout,
)
from tests.windows.wine import windows_pc
from tests.xvfb import wait_for

pytestmark = pytest.mark.wine

AWARENESS = """
import ctypes
def awareness():
    ctypes.windll.shcore.GetProcessDpiAwareness(None, ctypes.byref(level := ctypes.c_int()))
    return level.value
before = awareness()
from manyarms.tasks.display.typeface import Typeface
from manyarms.tasks.display.window import Window
print(before, awareness(), *Window(Typeface(), locked=True).size)
"""
# Another program minimises the session, then takes its place in front. It asks Windows who
# is there, since X11 has its own idea of the focus.
RIVAL = """
import time
from ctypes import windll
user32 = windll.user32
session = user32.FindWindowW(None, "manyarms")

def until_back():
    for _ in range(6000):
        if user32.GetForegroundWindow() == session and not user32.IsIconic(session):
            return print("back")
        time.sleep(0.01)

assert user32.ShowWindow(session, 6)
until_back()
own = user32.CreateWindowExW(0, "STATIC", "rival", 0x90000000, 0, 0, 0, 0, None, None, None, None)
assert user32.SetForegroundWindow(own)
until_back()
"""


def test_at_125_percent_the_program_asks_for_real_pixels(pc):
    # Without the second value, Wine treats every program as aware of the scaling.
    for name, value in (("LogPixels", "120"), ("DpiScalingVer", "4096")):
        add = ["reg", "add", r"HKCU\Control Panel\Desktop", "/f", "/t", "REG_DWORD"]
        subprocess.run(["wine", *add, "/v", name, "/d", value], env=pc.environment, check=True)
    status, printed, errors = pc.run("-P", "-c", AWARENESS)
    assert status == 0, errors
    assert "0 2 1280 720" in printed.splitlines()  # unaware, then aware for each monitor


def test_the_window_takes_the_focus_back_from_another_program(fresh, tmp_path):
    study = fresh("bandit")
    code = study.codes[0]
    with (
        windows_pc(window_manager=False) as pc,  # one would race Wine to minimise and restore
        pc.seated(tmp_path, "run", study.folder, "--participant", code) as seat,
    ):
        seat.see("1 of 3")
        assert record_of(study, code).count("focus_lost") == 0
        status, printed, errors = pc.run("-c", RIVAL)
        assert (status, printed.split()) == (0, ["back", "back"]), errors
        wait_for(lambda: record_of(study, code).count("focus_regained"), "it to be recorded")
        seat.click("space")
        assert "2 of 3" in seat.text
