"""Run many independent fits: on local processes, or on a Dask cluster.

A job carries all its data and returns its result, so workers need no shared disk.
"""

import json
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from contextlib import contextmanager, suppress
from operator import length_hint
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import cloudpickle
from tqdm import tqdm

from manyarms.disk import replace_file
from manyarms.errors import ManyarmsError
from manyarms.modeling.engines.sampling import cores
from manyarms.modeling.engines.workers import follow, starting_workers
from manyarms.progress import note, progress

Result = TypeVar("Result")
Job = tuple[str, tuple]
"""A key that changes if the arguments do, and the arguments."""
Pool = tuple[Executor, Callable[[], None]]
"""An executor, and a check that raises if its jobs can no longer finish."""

_WAIT_SETTING = "MANYARMS_WORKER_WAIT"
# Seconds without any worker. The first may sit in a batch queue; a restart is quick.
_WAIT_FOR_FIRST, _WAIT_FOR_RESTART = 600, 60
_RESUME = "Finished fits are kept: run the same command again to resume."
_KILLED = f"A worker was killed, perhaps for want of memory. {_RESUME}"


@contextmanager
def local_pool(jobs: int) -> Iterator[Pool]:
    # Unlike the standard library's, loky's workers do not rerun the calling script.
    from loky import ProcessPoolExecutor

    # A job runs two chains. A second worker fills the gaps when a job is on one core.
    size = min(jobs, max(2, cores() // 2))
    executor = ProcessPoolExecutor(size, initializer=follow, initargs=(os.getpid(),))
    try:
        yield executor, lambda: None
    except BaseException as error:
        executor.shutdown(kill_workers=True)
        # loky's queue frees its semaphores in this thread. Exiting first would report them leaked.
        for thread in threading.enumerate():
            if thread.name == "QueueFeederThread":
                thread.join(timeout=1)
        if isinstance(error, BrokenExecutor):
            raise ManyarmsError(_KILLED) from None
        raise
    executor.shutdown()


@contextmanager
def _cluster_pool(scheduler: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker

        client = Client(scheduler, timeout=10)
    except ImportError:
        raise ManyarmsError('--scheduler needs Dask. Run pip install ".[cluster]".') from None
    except (OSError, ValueError):
        raise ManyarmsError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from None
    with client:
        try:
            yield client.get_executor(), _WorkerWatch(client, scheduler).check
        except KilledWorker:
            raise ManyarmsError(_KILLED) from None
        except CancelledError:
            raise ManyarmsError(
                f"The Dask scheduler at {scheduler} stopped, or dropped the jobs. Check that it "
                f"and its workers are running. {_RESUME}"
            ) from None


class _WorkerWatch:
    """Dask itself would wait for a worker for ever."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        chosen = os.environ.get(_WAIT_SETTING, "")
        if chosen and not chosen.isdecimal():
            raise ManyarmsError(f"{_WAIT_SETTING} is '{chosen}'. Give a whole number of seconds.")
        self.patience = int(chosen or _WAIT_FOR_FIRST)
        self.patience_later = int(chosen or _WAIT_FOR_RESTART)
        self.deadline: float | None = None

    def check(self) -> None:
        try:
            workers = self.client.nthreads()
        except (OSError, AttributeError):  # a client that has lost its scheduler sets it to None
            raise CancelledError from None
        if workers:
            self.deadline, self.patience = None, self.patience_later
        elif self.deadline is None:
            self.deadline = monotonic() + self.patience
            note(f"The cluster has no workers. Waiting up to {self.patience} s for one.")
        elif monotonic() > self.deadline:
            raise ManyarmsError(
                f"The Dask cluster has had no workers for {self.patience} s. Start some with "
                f"`dask worker {self.address}`; if they died, their logs say why. If they are "
                f"queued, set {_WAIT_SETTING} to the seconds to wait. {_RESUME}"
            )


def _run(packed: bytes) -> Any:
    function, arguments = cloudpickle.loads(packed)
    return function(*arguments)


def _as_finished(
    function: Callable[..., Result], jobs: Iterator[Job], bar: tqdm, scheduler: str | None
) -> Iterator[tuple[str, Result]]:
    if not (job := next(jobs, None)):
        return
    keys: dict[Future[Result], str] = {}
    pool = local_pool(bar.total) if scheduler is None else _cluster_pool(scheduler)
    with pool as (executor, check):
        check()
        while job or keys:
            if job:
                # Dask would send a researcher's model by name, and a worker may not have its file.
                packed = cloudpickle.dumps((function, job[1]))
                with starting_workers():
                    keys[executor.submit(_run, packed)] = job[0]
                job = next(jobs, None)
            finished, _ = wait(keys, timeout=0 if job else 1, return_when=FIRST_COMPLETED)
            if not (finished or job):
                check()
            for future in finished:
                yield keys.pop(future), future.result()
            bar.update(len(finished))  # even by 0, to keep its clock going


def run_jobs(
    function: Callable[..., Result], jobs: Collection[Job], label: str, scheduler: str | None = None
) -> Iterator[tuple[str, Result]]:
    """Yield each key with its result, as it finishes."""
    with progress(label, len(jobs), "fits", quiet=not jobs) as bar:
        yield from _as_finished(function, iter(jobs), bar, scheduler)


def run_or_recall(
    function: Callable[..., Any],
    jobs: Iterable[Job],
    label: str,
    study: Path | None,
    scheduler: str | None = None,
    count: int = 0,
) -> dict[str, Any]:
    """Run the jobs whose results the study does not hold yet. Results must suit JSON.

    Given their `count`, jobs may come from a generator, which makes them while the first ones run.
    """
    done = {}
    if folder := study and study / "results" / "jobs" / function.__name__:
        folder.mkdir(parents=True, exist_ok=True)

    def waiting() -> Iterator[Job]:
        for key, arguments in jobs:
            with suppress(FileNotFoundError, ValueError):  # a damaged result is worked out again
                if folder:
                    done[key] = json.loads((folder / f"{key}.json").read_bytes())
                    bar.update()
                    continue
            yield key, arguments

    with progress(label, length_hint(jobs, count), "fits") as bar:
        for key, result in _as_finished(function, waiting(), bar, scheduler):
            done[key] = result
            if folder:
                replace_file(folder / f"{key}.json", json.dumps(result).encode())
    return done
