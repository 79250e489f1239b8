"""Time the commands and Python calls that are not long fits."""

from collections.abc import Iterator
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import manyarms
from benchmarks.measuring import MANYARMS, measure, native_gradient, seconds_of
from benchmarks.steps import Step, life_of_a_study


def published(scratch: Path, name: str, files: list[Path]) -> Iterator[tuple[str, str]]:
    """Whole commands on a paper's data, as the median of three runs."""
    studies = [scratch / f"{name} {n}" for n in range(3)]
    seconds = median(measure(MANYARMS, "import", *files, "--to", s).seconds for s in studies)
    yield f"import, {name}", f"{seconds:.2f} s"
    for command in ("pay", "describe"):
        seconds = median(measure(MANYARMS, command, study).seconds for study in studies)
        yield f"{command}, {name}", f"{seconds:.2f} s"
    measure(MANYARMS, "compare", studies[0], "--warmup", 20, "--draws", 20)
    yield (
        f"report with compare's fits, {name}",
        f"{measure(MANYARMS, 'report', studies[0]).seconds:.1f} s",
    )


def large_import(scratch: Path, people: int = 1000, rounds: int = 150) -> Iterator[tuple[str, str]]:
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
            yield f"{command}, {people:,} × {rounds} rounds, {name}", f"{seconds:.2f} s"


def sizeless(scratch: Path) -> Iterator[tuple[str, str]]:
    yield "--help", f"{median(measure(MANYARMS, '--help').seconds for _ in range(7)):.2f} s"
    yield "stan", f"{measure(MANYARMS, 'stan', scratch / 'own.stan').seconds:.2f} s"
    yield "stan_program()", f"{seconds_of(manyarms.stan_program):.2f} s"
    yield "demo", f"{measure(MANYARMS, 'demo', scratch / 'demo').seconds:.0f} s"


def _by_command(steps: Iterator[Step]) -> dict[str, str]:
    runs = {step.name: measure(MANYARMS, *step.command) for step in steps if step.command}
    return {name: f"{run.seconds:.1f} s, {run.megabytes:.0f} MB" for name, run in runs.items()}


def _by_call(steps: Iterator[Step]) -> dict[str, str]:
    with redirect_stderr(StringIO()):
        return {step.name: f"{seconds_of(step.call):.2f} s" for step in steps}


def growth(scratch: Path, preset: str, people: int) -> Iterator[tuple[str, str]]:
    """A simulated study at the paper's size and at ten times that, by command and by call."""
    sizes = (people, 10 * people)
    columns = [
        timed(life_of_a_study(scratch / f"{preset}-{size}{timed.__name__}", preset, size))
        for timed in (_by_command, _by_call)
        for size in sizes
    ]
    headings = [f"{way}, {size}" for way in ("command", "call") for size in sizes]
    yield f"{preset}, by its number of people", "".join(f"{text:20}" for text in headings)
    for name in columns[-1]:
        yield name, "".join(f"{column.get(name, ''):20}" for column in columns)
    gradients = (native_gradient(scratch / f"{preset}-{size}_by_call/study") for size in sizes)
    yield "one gradient", "".join(f"{f'{seconds * 1e3:.3f} ms':20}" for seconds in gradients)
