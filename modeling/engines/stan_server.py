"""Adjust httpstan, the server inside PyStan, which has no settings for any of this."""

import logging
import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, mkstemp
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import aiohttp
from filelock import FileLock
from httpstan import cache, compile, models, services_stub
from platformdirs import user_cache_path

from manyarms.modeling.engines.workers import follow


def _run_without_timeout(*arguments: Any, timeout: float | None = None, **options: Any) -> Any:
    return subprocess.run(*arguments, **options)


@contextmanager
def _without_time_limits() -> Iterator[None]:
    """httpstan allows a second to translate and five minutes to compile: too little when busy."""
    with (
        patch.object(compile, "subprocess", SimpleNamespace(run=_run_without_timeout)),
        patch.object(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout()),
    ):
        yield


def translate(text: str) -> str:
    """Translate a Stan program to C++. A mistake raises ValueError, naming its line."""
    with _without_time_limits():
        return compile.compile(text, "model_check")[0]


@contextmanager
def building(text: str, flags: list[str]) -> Iterator[None]:
    """Call `stan.build` inside this, to build one program at a time and leave no stray files."""
    # Parallel jobs would otherwise build the same program into the same folder.
    lock = FileLock(user_cache_path("manyarms", ensure_exists=True) / "stan.lock")
    with lock, _without_time_limits(), TemporaryDirectory(prefix="manyarms-") as scratch:
        name = models.calculate_model_name(text)
        # The log is written last, so a folder without one holds an interrupted build. httpstan
        # would fail on that every time.
        if not (cache.model_directory(name) / "stderr.log").exists():
            cache.delete_model_directory(name)
        # Object files would otherwise stay in a build/ in the user's working folder.
        settings = Path(scratch, "build.cfg")
        settings.write_text(f"[build]\nbuild_temp = {scratch}\n", encoding="utf-8")
        flags = [os.environ.get("CPPFLAGS", ""), *flags]
        with patch.dict(os.environ, CPPFLAGS=" ".join(flags), DIST_EXTRA_CONFIG=str(settings)):
            yield


@contextmanager
def sampling(chains: int) -> Iterator[None]:
    """Call `model.sample` inside this, so that it leaves no process and no file.

    httpstan's own processes outlive the run, and it keeps every seeded run on disk, with each
    participant's values. Runs held in memory cannot be left behind, even by a kill.
    """
    runs: dict[str, bytes] = {}
    pool = ProcessPoolExecutor(chains, get_context("fork"), follow, (os.getpid(),))
    with (
        TemporaryDirectory(prefix="manyarms-") as sockets,
        pool,
        patch.multiple(
            services_stub,
            executor=pool,
            tempfile=SimpleNamespace(mkstemp=partial(mkstemp, dir=sockets)),
        ),
        patch.multiple(
            cache,
            dump_fit=lambda run, name: runs.update({name: run}),
            load_fit=runs.__getitem__,
            delete_fit=runs.pop,
        ),
        # After Ctrl+C, httpstan's cancelled tasks would each log a traceback.
        patch.object(logging.getLogger("asyncio"), "disabled", True),
    ):
        try:
            yield
        except BaseException:
            for process in list(pool._processes.values()):
                process.kill()
            raise
