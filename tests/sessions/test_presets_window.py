"""Each preset with rewards of its own, and a researcher's look, in a real window.

With MANYARMS_SCREENSHOTS set to a folder, every screen on the way is saved there.
"""

import os
import re
import tomllib
from pathlib import Path

import pytest
import tomli_w
from PIL import Image, ImageGrab

import manyarms
from manyarms.sessions.study.folder import Study
from tests import xvfb
from tests.sessions.helpers import record_of
from tests.xvfb import seated, virtual_screen

pytestmark = pytest.mark.skipif(not xvfb.AVAILABLE, reason="Needs Xvfb, xdotool, openbox, PsychoPy")
ROUNDS = 4


def shortened(study, **settings):
    folder = study.folder
    protocol = tomllib.loads((folder / "protocol.toml").read_text(encoding="utf-8"))
    for step in (step for step in protocol["steps"] if step["kind"] == "bandit"):
        if "games" in step:
            step |= {"games": 2, "break_every": 1}
        if "endowment" in step:
            step["endowment"] = step["endowment"] * ROUNDS // step["rounds"]
        if "reverse_every" in step["rewards"]:
            step["rewards"]["reverse_every"] = [2, 3]
        step |= {"rounds": ROUNDS, "practice_rounds": 2} | settings
    (folder / "protocol.toml").write_text(tomli_w.dumps(protocol), encoding="utf-8")
    manyarms.draw(folder)
    return Study.open(folder)


def pixels(seat):
    return ImageGrab.grab(xdisplay=seat.environment["DISPLAY"])


def keep(seat, name):
    if folder := os.environ.get("MANYARMS_SCREENSHOTS"):
        number = len(list(Path(folder).glob(f"{name}-*")))
        pixels(seat).save(Path(folder) / f"{name}-{number:02}.png")


def play_until(seat, study, name, done):
    """Answer whatever is on screen. Arms are chosen in turn by letter, key cap and key."""
    forms = study.as_played(study.codes[0]).materials.forms.values()
    answers = {q.text[:30]: getattr(q, "correct", 0) or 1 for form in forms for q in form.questions}
    while True:
        xvfb.wait_for(lambda: re.search("Which machine|Press|press", seat.text), "a question")
        text = seat.text
        keep(seat, name)
        if done(text):
            return text
        if "Which machine will" in text:
            turn = int(re.search(r"Round (\d+)", text)[1]) % 3
            seat.click("2") if turn == 2 else seat.press("a" if turn else "2")
        elif "Type your answer" in text:
            seat.press("Return")
        elif "not given an account" in text:
            seat.press("2", "space")
        elif "to confirm" in text:
            seat.press(str(next((n for q, n in answers.items() if q in text), 1)), "space")
        else:
            seat.press("space")


@pytest.mark.parametrize("preset", ["restless", "short-games", "safe-risky", "reversal", "framing"])
def test_a_preset_is_killed_in_mid_game_and_resumes(preset, fresh, tmp_path):
    study = shortened(fresh(preset))
    code = study.codes[0]
    run = ("run", study.folder, "--participant", code)

    def third_round(text):
        return f"Round 3 of {ROUNDS}" in text and "Which machine" in text

    with virtual_screen() as screen:
        with seated(screen, tmp_path, *run) as seat:
            before_kill = play_until(seat, study, preset, third_round)
            shown = seat.screens
        assert len(record_of(study, code).paid("bandit")) == 2
        with seated(screen, tmp_path, *run) as seat:
            assert play_until(seat, study, preset, third_round) == before_kill
            receipt = play_until(seat, study, preset, lambda text: "Your earnings" in text)
            play_until(seat, study, preset, lambda text: "do not discuss the tasks" in text)
            seat.press("space")
            assert seat.exit_code() == 0
            shown += seat.screens

    record, words = record_of(study, code), [word for each in shown for word in each["words"]]
    rows, games = record.paid("bandit"), 1 if preset in ("restless", "reversal") else 2
    assert record.finished and f"Total | EUR {record.earnings.total}" in receipt
    assert "".join(row["button"] for row in rows) == "1221" * games
    assert [row["device"] for row in rows] == ["key", "mouse", "key", "key"] * games
    assert not [word for word in words if re.search(r"[{}]|[ +]-\d|Not quite|[Bb]anner", word)]
    for last in rows[ROUNDS - 1 :: ROUNDS]:
        assert f"You finished this game with a score of {last['total'].replace('-', '−')}" in words
    assert bool({"Safe", "Risky"} & set(words)) == (preset == "safe-risky")


def test_a_look_with_timed_screens_and_a_rating(fresh, tmp_path):
    look = {"names": ["Old Town", "North Bay"], "images": ["red.png"] * 2, "rounds_left": False}
    timing = {"fixation_seconds": 0.2, "delay_seconds": 0.2, "feedback_seconds": 0.2}
    rating = {"text": "How sure are you?", "rounds": [2], "after_feedback": True}
    settings = {"screen": look, "rating": rating, "rounds": 2, "practice_rounds": 0}
    study = fresh("short-games")
    Image.new("RGB", (30, 20), "#FF0000").save(study.folder / "red.png")
    study = shortened(study, **timing, **settings)
    start = ("run", study.folder, "--pilot", "--step", "bandit")
    with virtual_screen() as screen, seated(screen, tmp_path, *start) as seat:
        seat.skip_to("The game begins")
        seat.press("space")
        for played in (1, 2):
            xvfb.wait_for(lambda n=played: re.search(f"Round {n} .*Which", seat.text), "a round")
            assert not re.search(r"\| [+−]\d+ \| Points in", seat.text)
            assert (255, 0, 0) in dict(map(reversed, pixels(seat).getcolors(10**6)))
            keep(seat, "look")
            seat.press("1")
        seat.see("How sure are you?")
        keep(seat, "look")
        assert "You finished" in str(seat.screens[-2]) and "Press" not in str(seat.screens[-2])
        seat.press("5", "space")
        seat.see("Press Space to continue")
        keep(seat, "look")
    assert not re.search(r"Round \d of", str(seat.screens))
