"""Time the commands and Python calls that are not long fits."""

from collections.abc import Iterator
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from statistics import median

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
