"""A second session in a real window."""

import pytest

import manyarms
from tests import xvfb
from tests.sessions.helpers import edit, play, record_of
from tests.xvfb import seated, virtual_screen

pytestmark = pytest.mark.skipif(not xvfb.AVAILABLE, reason="Needs Xvfb, xdotool, openbox, PsychoPy")


def test_a_second_session_needs_the_pin_and_shows_the_participants_own_code(fresh, tmp_path):
    study = edit(fresh(), "practice_rounds = 10\nrounds = 100", "practice_rounds = 0\nrounds = 3")
    study = manyarms.draw(edit(study, "[payment]", "sessions = 2\n[payment]"))
    manyarms.set_pin(study, "4711")
    code = study.codes[0]
    play(study, code)
    with virtual_screen() as screen, seated(screen, tmp_path, "run", study.folder) as seat:
        seat.see("participant code")
        seat.enter(code.lower())
        seat.see("Session 2 of 2")
        seat.press("space")
        seat.enter("0000", shown="••••")
        seat.see("Wrong PIN")
        seat.press("Return")
        seat.see("Session 2 of 2")
        seat.press("Left")
        seat.see("type your participant code")
        assert not (study.data / f"{code}.2").exists()
        seat.enter(code)
        seat.see("Session 2 of 2")
        seat.press("space")
        seat.enter("4711", shown="••••")
        seat.skip_to("Day 1 of 3")
        for day in (1, 2, 3):
            seat.see(f"Day {day} of 3")
            seat.press("1")
        seat.skip_to("Your earnings")
        seat.see(f"Your participant code is {code}")
        seat.press("space")
        seat.see("type your participant code")
        seat.enter(code)
        seat.see("has finished all 2 sessions")
    assert record_of(study, f"{code}.2").finished and f"{code}.2" not in str(seat.screens)
