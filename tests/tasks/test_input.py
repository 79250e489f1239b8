"""Real keys and clicks in the real window. tests/windows runs these on the Windows build too."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from manyarms.sessions.study.creation import new
from tests import xvfb
from tests.sessions.helpers import record_of

pytestmark = pytest.mark.skipif(not xvfb.AVAILABLE, reason="Needs Xvfb, xdotool, openbox, PsychoPy")

# X11 key codes, which name a place on the keyboard whatever its layout.
TOP_ROW, KEYPAD = range(10, 20), (87, 88, 89, 83, 84, 85, 79, 80, 81, 90)
ARROWS, HOME_AND_ITS_KIN = (111, 113, 114, 116), (110, 112, 115, 117, 118)
PUNCTUATION, SHIFT, NUM_LOCK, Q_ON_QWERTY = (20, 21, 48, 61), 50, 77, 24
DIGITS = list("1234567890")


@pytest.fixture
def pc():
    with xvfb.virtual_screen(window_manager=True) as environment:
        yield xvfb.PC(environment)


@contextmanager
def echoing(pc, scratch):
    """Yields a function from xdotool's commands to the input they gave."""
    report = scratch / "input.jsonl"
    report.touch()
    command = pc.command("-P", Path(xvfb.__file__).with_name("echo.py"), report)
    with xvfb.running(command, env=pc.environment), report.open() as lines:

        def answer():
            return json.loads(xvfb.wait_for(lines.readline, "the window to answer"))

        def heard(*actions):
            pc.xdotool(*actions, "key", "Return")
            return answer()

        assert answer() == "ready"
        yield heard


@pytest.mark.parametrize(
    "layout, top_row, punctuation, letter",
    [("us", "1234567890", "-='/", "q"), ("fr", "&é\"'(-è_çà", ")=ù!", "a")],
)
def test_digits_go_by_their_place_and_all_else_by_the_layout(
    pc, tmp_path, layout, top_row, punctuation, letter
):
    subprocess.run(["setxkbmap", layout], env=pc.environment, check=True)
    with echoing(pc, tmp_path) as heard:
        assert heard("key", *TOP_ROW) == {"key": DIGITS, "text": list(top_row)}
        assert heard("keydown", SHIFT, "key", *TOP_ROW, "keyup", SHIFT)["key"] == DIGITS
        assert heard("key", *PUNCTUATION) == {"key": [], "text": list(punctuation)}
        assert heard("keydown", SHIFT, "key", *PUNCTUATION, "keyup", SHIFT)["key"] == []
        assert heard("key", Q_ON_QWERTY) == {"key": [letter], "text": [letter]}
        for _ in ("Num Lock off", "Num Lock on"):
            assert heard("key", *KEYPAD) == {"key": DIGITS, "text": DIGITS}
            arrows = heard("key", *ARROWS, *HOME_AND_ITS_KIN, NUM_LOCK)
            assert arrows == {"key": ["up", "left", "right", "down"], "text": []}
        held = ("keydown", SHIFT, "keydown", 10, "keyup", SHIFT, "sleep", 1, "keyup", 10)
        assert heard(*held, "key", 10, 10)["key"] == ["1", "1", "1"]


def test_a_double_click_is_one_page_or_one_round(pc, tmp_path):
    study = new(tmp_path / "study", "bandit", participants=1, seed=1)
    (code,) = study.codes
    with pc.seated(tmp_path, "run", study.folder, "--participant", code) as seat:

        def click(key, *more):
            seat.xdotool("mousemove", *seat.place_of(key), "click", "--delay", 0, 1, *more)

        def double_click(key, gap, shows):
            click(key, "sleep", gap, "mousemove_relative", 2, 1, "click", "--delay", 0, 1)
            seat.see(shows)
            seat.settle()
            assert shows in seat.text

        seat.see("1 of 3")
        double_click("space", 0.15, shows="2 of 3")
        seat.skip_to("Day 1 of 10 ")
        seat.press(*"1231231231")
        seat.skip_to("Day 1 of 100")
        double_click("1", 0.05, shows="Day 2 of")
        double_click("1", 0.25, shows="Day 3 of")
        for day, key in enumerate("232", 4):
            click(key)
            seat.see(f"Day {day} of")
        seat.press("2", "2", "2")
    rows = record_of(study, code).paid("bandit")
    assert "".join(row["button"] for row in rows) == "11232222"
    assert [row["device"] for row in rows] == ["mouse"] * 5 + ["key"] * 3
