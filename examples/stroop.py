"""A Stroop task in plain PsychoPy, as a step. Copy this file into a study, and add:

[[steps]]
kind = "python"
name = "stroop"
function = "stroop.py:play"
columns = ["word", "ink", "key"]

To pay for it, add `stroop_points_per_unit = 10` under [payment].
"""

from typing import Any

import manyarms

INKS = {"r": "red", "g": "green", "b": "blue"}


def play(window: Any, recorder: manyarms.StepRecorder) -> None:
    # Imported here, because `check` also loads this file on PCs that have no PsychoPy.
    from psychopy import core, event, visual

    window.color = "black"
    word = visual.TextStim(window, units="height", height=0.12)
    hint = "Press R, G or B for the colour of the ink"
    reminder = visual.TextStim(window, hint, units="height", height=0.035, pos=(0, -0.4))
    trials = [(name, ink) for name in INKS.values() for ink in INKS.values()]
    recorder.rng.shuffle(trials)
    # After an interruption the order is the same, so the recorded trials can be passed over.
    for name, ink in trials[len(recorder.rows) :]:
        window.flip()
        core.wait(0.3)
        word.text, word.color = name.upper(), ink
        word.draw()
        reminder.draw()
        window.flip()
        key, seconds = event.waitKeys(keyList=list(INKS), timeStamped=core.Clock())[0]
        recorder.record(word=name, ink=ink, key=key, rt=seconds, reward=INKS[key] == ink)
        recorder.report(len(recorder.rows), len(trials))
