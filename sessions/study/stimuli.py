"""The files under stimuli/. Each task draws and reads its own."""

import json
import sys
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.progress import progress
from manyarms.sessions.study.folder import Study
from manyarms.tasks.registry import built_in_tasks, running_own_code
from manyarms.tasks.schedule import REDRAW
from manyarms.tasks.settings import read_text
from manyarms.tasks.task import Seat, Task

STIMULI, DRAWN_WITH = "stimuli", "stimuli/drawn-with.json"


def _drawn_with(study: Study) -> dict[str, object]:
    return {name: given for task in study.tasks for name, given in task.drawn_with().items()}


def _code_digests(task: Task) -> list[str]:
    """Of an outside task's source, and of a sample of what it draws."""
    source = read_text(Path(str(sys.modules[type(task).__module__].__file__)))
    with running_own_code(task.name):
        sample = [
            (game.rewards.tolist(), game.means.round(6).tolist(), game.block, game.buttons)
            + tuple(map(game.forced_arm, range(game.rounds)))
            for step in task.setup.steps
            for seed in range(3)
            for game in task.draw(step, np.random.default_rng(seed))
        ]
    return [sha256(text.encode()).hexdigest()[:12] for text in (source, repr(sample))]


def _drawn_by(study: Study) -> dict[str, list[str]]:
    outside = [task for task in study.tasks if task.name not in built_in_tasks()]
    return {f"{task.name} code": _code_digests(task) for task in outside}


def draw_shared_files(study: Study) -> dict[str, bytes]:
    """The files that all codes share. The last one vouches for the rest, so is written last."""
    files = {name: file for task in study.tasks for name, file in task.draw_shared_files().items()}
    return files | {DRAWN_WITH: f"{json.dumps(_drawn_with(study) | _drawn_by(study))}\n".encode()}


def draw_own_files(study: Study, seats: Sequence[Seat]) -> Iterator[tuple[Path, bytes]]:
    with progress("Drawing", len(seats), "codes", delay=2) as bar:
        for seat in seats:
            for session, code in enumerate(study.session_codes(seat.code), 1):
                for task in study.version(seat.condition, session).tasks:
                    with running_own_code(task.name):
                        yield from list(task.draw_own_files(code))
            bar.update()


def own_files(folder: Path, code: str = "*") -> list[Path]:
    """The schedules that are one participant's alone, from the study folder."""
    found = {path for end in ("", ".*") for path in folder.glob(f"{STIMULI}/*/{code}{end}.csv")}
    return [path.relative_to(folder) for path in sorted(found)]


def require_stimuli(study: Study) -> None:
    """Refuse stimuli that were drawn before the protocol's settings were edited."""
    try:
        drawn = json.loads(read_text(study.folder / DRAWN_WITH))
    except ValueError:
        drawn = {}
    for name, settings in _drawn_with(study).items():
        if drawn.get(name) != settings:
            raise ManyarmsError(
                f"{study.folder}: the {name} settings differ from the stimuli's. {REDRAW}."
            )
    for name, now in _drawn_by(study).items():
        # Neither a new comment nor another NumPy's random numbers is a change of design.
        if set(now).isdisjoint(drawn.get(name, ())):
            raise ManyarmsError(
                f"{study.folder}: the {name} now draws other games than the stimuli. Undo the "
                f"edit, or: {REDRAW}."
            )
    for task in study.tasks:
        task.require_stimuli()
        _require_earnings(study, task)


def _require_earnings(study: Study, task: Task) -> None:
    """Nobody is paid below zero, so in a game that mostly ends there choices would not matter."""
    for step in task.drawn_steps if task.name in study.protocol.payment.rates else ():
        with running_own_code(task.name):
            games = [game for schedule in task.sample(step) for game in schedule]
        totals = np.array([game.means.mean(axis=1).sum() for game in games])
        if step.endowment + totals.mean() + 3 * totals.std() / len(totals) ** 0.5 < 0:
            raise ManyarmsError(
                f"In step '{step.name}', random play loses about {-totals.mean():,.0f} points a "
                f"game, so its endowment of {step.endowment:,} would run out. Raise endowment."
            )
