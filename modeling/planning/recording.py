"""Take simulated participants through their sessions: on other cores, if there are many rounds."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import lru_cache
from itertools import chain
from multiprocessing import current_process
from pathlib import Path
from typing import NamedTuple

from manyarms.modeling.engines.sampling import cores
from manyarms.modeling.engines.workers import starting_workers
from manyarms.modeling.jobs import local_pool
from manyarms.progress import progress
from manyarms.sessions.running.simulated import play_simulated
from manyarms.sessions.study.folder import Study
from manyarms.tasks.registry import built_in_tasks

WORTH_WORKERS = 60_000
"""Fewer rounds than this are played in about the time that workers take to start."""
_QUEUED = 100
"""Participants who may wait for a worker. A limit keeps their scripts from filling memory."""


class Script(NamedTuple):
    """A session's code, and its paid choices as `play_simulated` takes them."""

    code: str
    buttons: dict[tuple[str, int], list[int]]
    seconds: dict[tuple[str, int, int], float]


def record_all(
    study: Study, codes: Sequence[str], scripts_of: Callable[[str], list[Script]], seed: int
) -> None:
    """`scripts_of` is called here and in order, so the files do not depend on who records them."""
    first = scripts_of(codes[0])
    people = chain([first], map(scripts_of, codes[1:]))
    rounds = len(codes) * sum(len(game) for script in first for game in script.buttons.values())
    # A worker would not have a task that was defined in a notebook or a script.
    portable = set(study.protocol.tasks) <= set(built_in_tasks())
    if rounds >= WORTH_WORKERS and portable and cores() > 1 and not current_process().daemon:
        recorded = _by_workers(study.folder.resolve(), people, seed)
    else:
        recorded = _here(study, people, seed)
    with progress("Simulating", len(codes), "participants") as bar, closing(recorded):
        for _ in recorded:
            bar.update()


def _record(study: Study, scripts: list[Script], seed: int) -> None:
    for code, buttons, seconds in scripts:
        play_simulated(study, code, seed=seed, buttons=buttons, seconds=seconds)


def _here(study: Study, people: Iterable[list[Script]], seed: int) -> Generator[None, None, None]:
    for scripts in people:
        _record(study, scripts, seed)
        yield


_opened = lru_cache(maxsize=1)(Study.open)


def _record_in_worker(folder: Path, scripts: list[Script], seed: int) -> None:
    _record(_opened(folder), scripts, seed)


def _by_workers(
    folder: Path, people: Iterable[list[Script]], seed: int
) -> Generator[None, None, None]:
    """Yield once for each participant who has been recorded."""
    waiting: deque[Future[None]] = deque()
    with local_pool(cores()) as (executor, _):
        for scripts in people:
            with starting_workers():
                waiting.append(executor.submit(_record_in_worker, folder, scripts, seed))
            while waiting and (waiting[0].done() or len(waiting) > _QUEUED):
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
