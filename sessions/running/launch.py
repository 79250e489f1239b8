"""`run`: a window, and one participant after another in it."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from manyarms.errors import ManyarmsError
from manyarms.sessions.running.admission import require_playable
from manyarms.sessions.running.pilot import pilot_start, require_pilot
from manyarms.sessions.running.runner import Closed, Dismissed, Left
from manyarms.sessions.running.station import Station
from manyarms.sessions.study.folder import Study

if TYPE_CHECKING:
    from manyarms.tasks.display.window import Window


def require_psychopy() -> None:
    if not find_spec("psychopy"):
        raise ManyarmsError('Sessions need PsychoPy. In the manyarms folder: pip install ".[lab]"')


@contextmanager
def open_window(study: Study, *, locked: bool, screen: int = 0) -> Iterator[Window]:
    require_psychopy()
    import pyglet

    from manyarms.sessions.running.screens import typeface_of

    typeface = typeface_of(study)
    try:
        screens = len(pyglet.canvas.get_display().get_screens())
    except Exception as error:  # each platform raises its own kind
        raise ManyarmsError(
            f"No display can be opened ({error}). Run this at the PC's desktop."
        ) from None
    if not 0 <= screen < screens:
        raise ManyarmsError(f"There is no screen {screen}. This PC has screens 0 to {screens - 1}.")
    from manyarms.tasks.display.window import Window

    window, interval = Window(typeface, locked=locked, screen=screen), sys.getswitchinterval()
    # Keep responses prompt: spare the garbage collector PsychoPy's many objects, and make the
    # thread that copies data hand back the interpreter quickly.
    gc.freeze()
    sys.setswitchinterval(0.0002)
    try:
        yield window
    finally:
        sys.setswitchinterval(interval)
        gc.unfreeze()
        window.close()


def run(
    study: Study | Path | str,
    participant: str | None = None,
    *,
    pilot: bool = False,
    stay: bool = False,
    screen: int = 0,
    step: str | None = None,
    condition: str | None = None,
    session: int | None = None,
) -> dict[str, str]:
    """Run or resume a session. Returns each code's outcome, such as finished or declined.

    In a study of several sessions a code goes to its next one, and the outcome is under a name
    such as "KDW472 session 2".

    Args:
        study: The study, or a cubicle's copy.
        participant: A code from the roster. Without one, a start screen takes one code after
            another until the staff close it (Ctrl+Shift+S).
        pilot: Run in an ordinary window, and keep the data apart, never to be analysed.
        stay: Go to the start screen after this participant, instead of closing.
        screen: Which monitor to use, from 0.
        step: In a pilot, the name of the step to start at.
        condition: In a pilot, the condition to take. One within people starts at its block.
        session: In a pilot, which of the study's sessions to take.

    >>> manyarms.run("my-study", "KDW472")
    """
    study = Study.open(study)
    require_playable(study, pilot=pilot)
    require_pilot(pilot, step, condition, session)
    code = participant and study.code(participant)
    if pilot:
        code, step = pilot_start(study, code, step, condition, session or 1)
    station, closing = Station(study, pilot, step), code and not stay
    with ExitStack() as program, ExitStack() as sitting, suppress(Closed):
        # A code is refused before the window opens, where the staff can read why.
        recorder = station.admit(code, sitting) if code else None
        if not pilot:
            program.enter_context(station.link)
        program.callback(setattr, station, "state", "closed")
        window = program.enter_context(open_window(study, locked=not pilot, screen=screen))
        program.enter_context(station.markers)
        while True:
            try:
                recorder = recorder or station.wait_for_participant(window, sitting)
                try:
                    with sitting:
                        station.seat(window, recorder)
                except Dismissed:
                    station.explain_dismissal(window, recorder.record.code)
            except Left:
                closing = False
            recorder = None
            if closing:
                break
    if station.link.problem:
        print(
            f"The data are safe on this PC, but not yet copied: {station.link.problem}",
            file=sys.stderr,
        )
    return station.outcomes
