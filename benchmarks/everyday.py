"""Time the commands and Python calls that are not long fits."""

from collections.abc import Iterator
from contextlib import redirect_stderr
from io import StringIO
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import manyarms
from benchmarks.bench import Bench
from benchmarks.gradients import native_gradient
from benchmarks.measuring import MANYARMS, measure, seconds_of
from benchmarks.rows import Row, Rows
from benchmarks.steps import life_of_a_study


def published(scratch: Path, name: str, files: list[Path]) -> Rows:
    """Whole commands on a paper's data, as the median of three runs."""
    studies = [scratch / f"{name} {n}" for n in range(3)]
    seconds = median(measure(MANYARMS, "import", *files, "--to", s).seconds for s in studies)
    yield Row(f"import, {name}", f"{seconds:.2f} s")
    for command in ("pay", "describe"):
        seconds = median(measure(MANYARMS, command, study).seconds for study in studies)
        yield Row(f"{command}, {name}", f"{seconds:.2f} s")
    measure(MANYARMS, "compare", studies[0], "--warmup", 20, "--draws", 20)
    yield Row(
        f"report with compare's fits, {name}",
        f"{measure(MANYARMS, 'report', studies[0]).seconds:.1f} s",
    )


def large_import(scratch: Path, people: int = 1000, rounds: int = 150) -> Rows:
    """A restless four-armed bandit with its draws, as one file and as a file for each person."""
    rng, size = np.random.default_rng(0), people * rounds
    draws = rng.normal(50, 15, (size, 4)).round()
    arms = rng.integers(4, size=size)
    table = pd.DataFrame(draws, columns=[f"reward{arm}" for arm in range(1, 5)]).assign(
        subject=np.arange(size) // rounds,
        trial=np.arange(size) % rounds + 1,
        choice=arms + 1,
        reward=draws[range(size), arms],
        rt=rng.lognormal(-0.5, 0.5, size).round(4),
    )
    table.assign(condition=table["subject"] % 2).to_csv(scratch / "large.csv", index=False)
    (scratch / "large").mkdir()
    for code, rows in table.groupby("subject"):
        rows.drop(columns="subject").to_csv(scratch / f"large/sub-{code}.csv", index=False)
    for name, source in (("one file", "large.csv"), ("a file each", "large")):
        studies = [scratch / f"{name} {n}" for n in range(3)]
        runs = {
            "import": [measure(MANYARMS, "import", scratch / source, "--to", s) for s in studies],
            "describe": [measure(MANYARMS, "describe", study) for study in studies],
        }
        for command, own in runs.items():
            seconds = median(run.seconds for run in own)
            yield Row(f"{command}, {people:,} × {rounds} rounds, {name}", f"{seconds:.2f} s")


def sizeless(scratch: Path) -> Rows:
    yield Row("--help", f"{median(measure(MANYARMS, '--help').seconds for _ in range(7)):.2f} s")
    yield Row("stan", f"{measure(MANYARMS, 'stan', scratch / 'own.stan').seconds:.2f} s")
    yield Row("stan_program()", f"{seconds_of(manyarms.stan_program):.2f} s")
    yield Row("demo", f"{measure(MANYARMS, 'demo', scratch / 'demo').seconds:.0f} s")


def by_command(scratch: Path, preset: str, people: int) -> Rows:
    for step in life_of_a_study(scratch, preset, people):
        if step.command:
            yield Row(f"{preset}, {people}: {step.name}", str(measure(MANYARMS, *step.command)))


def by_call(scratch: Path, preset: str, people: int) -> Rows:
    for step in life_of_a_study(scratch, preset, people):
        with redirect_stderr(StringIO()):
            seconds = seconds_of(step.call)
        yield Row(f"{preset}, {people}: {step.name}()", f"{seconds:.2f} s")
    seconds = native_gradient(scratch / "study")
    yield Row(f"{preset}, {people}: one gradient", f"{seconds * 1e3:.3f} ms")


def commands(bench: Bench) -> Iterator[Rows]:
    """On the papers' data, and on simulated studies of their size and of ten times that."""
    yield bench.rows("commands without data", sizeless)
    for name in ("Study 1", "exp1.csv"):
        yield bench.rows(f"commands on {name}", published, name, bench.files(name))
    sizes = (("study1", 90), ("study1", 900), ("horizon", 30), ("horizon", 300))
    for (preset, people), way in product(sizes, (by_command, by_call)):
        yield bench.rows(f"{preset}, {people}, {way.__name__}", way, preset, people)


def large(bench: Bench) -> Iterator[Rows]:
    yield bench.rows("large import", large_import)
