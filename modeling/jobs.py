"""Run many independent fits: on local processes, or on a Dask cluster.

A job carries all its data and returns its result, so workers need no shared disk.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from modeling.engines.sampling import cores
from modeling.progress import progress
from tasks.errors import ManyarmsError

Result = TypeVar("Result")
Jobs = Mapping[str, tuple]
"""Each job's arguments, under a key that changes if they do."""


@contextmanager
def _executor(scheduler: str | None, jobs: int) -> Iterator[Executor]:
    if scheduler is None:
        # Unlike the standard library's, loky's workers do not rerun the calling script.
        from loky import ProcessPoolExecutor

        # A job runs two chains. A second worker fills the gaps when a job is on one core.
        local = ProcessPoolExecutor(min(jobs, max(2, cores() // 2)))
        try:
            yield local
        except BaseException:
            local.shutdown(kill_workers=True)
            raise
        local.shutdown()
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10)
    except ImportError:
        raise ManyarmsError('--scheduler needs Dask. Run pip install ".[cluster]".') from None
    except (OSError, ValueError):
        raise ManyarmsError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from None
    with client:
        yield client.get_executor()


def run_jobs(
    function: Callable[..., Result], jobs: Jobs, label: str, scheduler: str | None = None
) -> Iterator[tuple[str, Result]]:
    """Yield each key with its result, as it finishes."""
    if not jobs:
        return
    with _executor(scheduler, len(jobs)) as executor, progress(label, len(jobs), "fits") as bar:
        keys = {executor.submit(function, *arguments): key for key, arguments in jobs.items()}
        while keys:
            finished, _ = wait(keys, timeout=1, return_when=FIRST_COMPLETED)
            for future in finished:
                if isinstance(future.exception(), BrokenExecutor):
                    raise ManyarmsError(
                        "A worker was killed, perhaps for want of memory. Finished fits are kept: "
                        "run the same command again to resume."
                    )
                yield keys.pop(future), future.result()
            bar.update(len(finished))


def run_or_recall(
    function: Callable[..., Any],
    jobs: Jobs,
    label: str,
    study: Path | None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Run the jobs whose results the study does not hold yet. Results must suit JSON."""
    paths = {}
    if study is not None:
        folder = study / "results" / "jobs" / function.__name__
        folder.mkdir(parents=True, exist_ok=True)
        paths = {key: folder / f"{key}.json" for key in jobs}
    done = {key: json.loads(path.read_bytes()) for key, path in paths.items() if path.exists()}
    waiting = {key: arguments for key, arguments in jobs.items() if key not in done}
    for key, result in run_jobs(function, waiting, label, scheduler):
        done[key] = result
        if paths:
            draft = paths[key].with_suffix(".part")
            draft.write_text(json.dumps(result), encoding="utf-8")
            draft.replace(paths[key])
    return done
