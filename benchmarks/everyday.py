"""Time the commands and Python calls that are not long fits."""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import manyarms
from benchmarks.measuring import MANYARMS, measure, native_gradient, seconds_of

SHORT = ("--warmup", 20, "--draws", 20)


def published(scratch: Path, name: str, files: list[Path]) -> Iterator[tuple[str, str]]:
    """Whole commands on a paper's data, as the median of three runs."""
    studies = [scratch / f"{name} {n}" for n in range(3)]
    seconds = median(measure(MANYARMS, "import", *files, "--to", s).seconds for s in studies)
    yield f"import, {name}", f"{seconds:.2f} s"
    for command in ("pay", "describe"):
        seconds = median(measure(MANYARMS, command, study).seconds for study in studies)
        yield f"{command}, {name}", f"{seconds:.2f} s"
    measure(MANYARMS, "compare", studies[0], *SHORT)
    yield (
        f"report with compare's fits, {name}",
        f"{measure(MANYARMS, 'report', studies[0]).seconds:.1f} s",
    )


def _at_size(folder: Path, preset: str, people: int) -> dict[str, str]:
    design, study = folder / "design", folder / "study"
    commands: dict[str, tuple[object, ...]] = {
        "new": ("new", design, "--preset", preset, "--participants", people, "--seed", 2),
        "simulate": ("simulate", design, "--to", study),
        "monitor": ("monitor", study, "--once"),
        "pay": ("pay", study),
        "describe": ("describe", study),
        "export csv": ("export", study, "--format", "csv", "--to", folder / "csv"),
        "export bids": ("export", study, "--format", "bids", "--to", folder / "bids"),
        "import": (
            "import",
            folder / "csv" / "trials.csv",
            "--to",
            folder / "imported",
        ),
        "fit, 40 iterations": ("fit", study, *SHORT),
        "report": ("report", study),
        "power": ("power", design, "--participants", people, "--studies", 80),
    }
    results = {}
    for name, arguments in commands.items():
        run = measure(MANYARMS, *arguments)
        results[name] = f"{run.seconds:.1f} s, {run.megabytes:.0f} MB"
    data = manyarms.load(study)
    calls: dict[str, Callable[[], object]] = {
        "load()": lambda: manyarms.load(study),
        "pay()": lambda: manyarms.pay(study),
        "describe()": lambda: manyarms.describe(data),
        "tables()": lambda: manyarms.tables(data),
        "figures()": lambda: manyarms.figures(data),
    }
    results |= {name: f"{seconds_of(call):.2f} s" for name, call in calls.items()}
    return results | {"one gradient": f"{native_gradient(study) * 1e3:.3f} ms"}


def growth(scratch: Path, preset: str, people: int) -> Iterator[tuple[str, str]]:
    """A simulated study at the paper's size, and at ten times that."""
    small, large = (_at_size(scratch / f"{preset}-{n}", preset, n) for n in (people, 10 * people))
    for name in small:
        yield (
            f"{name}, {preset}, {people} and {10 * people} people",
            f"{small[name]:18} {large[name]}",
        )
