"""Stopwatches for the benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import psutil

MANYARMS = Path(sys.executable).with_name("manyarms")


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    """User and system time of the process and its children. Windows does not report it."""
    megabytes: float
    """The peak of resident memory, summed over the process and its children."""
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.megabytes:.0f} MB"


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(*command: object, environment: Mapping[str, str] | None = None) -> Measured:
    """Run a whole command, which must succeed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, used, peak = perf_counter(), _cpu_of_children(), 0
        process = psutil.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=errors,
            env={**os.environ, **(environment or {})},
        )
        while True:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                code = process.wait(min(0.5, 0.02 + (perf_counter() - began) / 10))
                break
        seconds, used = perf_counter() - began, _cpu_of_children() - used
        output.seek(0), errors.seek(0)
        if code:
            words, said = " ".join(map(str, command)), output.read() + errors.read()
            raise subprocess.SubprocessError(f"{words} failed:\n{said[-2000:]}")
        return Measured(seconds, used, peak / 1e6, output.read())


def seconds_of(function: Callable[[], object]) -> float:
    began = perf_counter()
    function()
    return perf_counter() - began
