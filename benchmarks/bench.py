"""What the benchmark's parts measure with: studies, fits and baselines, each measured only once."""

import json
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

import manyarms
from benchmarks import origin
from benchmarks.journal import Journal, Origin
from benchmarks.measuring import MANYARMS, Measured, measure
from benchmarks.rows import Row, Rows

DATA = {
    "Study 1": ("ferecatu2022/*_[Ss]tudy1.csv",),
    "exp1.csv": ("wilson2014/exp1.csv",),
    "data2.csv": ("gershman2018/data2.csv",),
    "restless1.csv": ("witte/restless1.csv",),
    "rlddm_data.csv": (
        "hddm/rlddm_data.csv",
        *(f"--column={pair}" for pair in ("arm=response", "game=split_by", "correct=response")),
    ),
}
"""Each data set's files, and then the options that import them."""
_OF_A_FIT = ("converged", "min_ess_bulk", "max_r_hat", "divergences", "draws")


class OutOfTime(Exception):
    """The quick form's minutes are up."""


@dataclass(frozen=True)
class Case:
    """A model on one of `DATA`, with any options of `fit`."""

    model: str
    data: str
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{Path(self.model).name} on {self.data}"


def fitted(study: Path, *options: object, environment: Mapping[str, str] | None = None) -> Measured:
    run = measure(MANYARMS, "fit", study, *options, "--json", environment=environment)
    return run._replace(output=json.dumps(verdict_of(run.json)))


def verdict_of(summary: Mapping[str, Any]) -> dict[str, Any]:
    """As much of a fit's summary as is worth keeping."""
    return {key: summary[key] for key in _OF_A_FIT}


def fit_line(run: Measured) -> str:
    fit = run.json
    return (
        f"{run}, ESS {fit['min_ess_bulk']:.0f}, R-hat {fit['max_r_hat']:.3f}, "
        f"{fit['divergences']} of {fit['draws']:,} diverged"
        f"{'' if fit['converged'] else ', NOT CONVERGED'}"
    )


@dataclass
class Bench:
    """Studies are made only when a step needs them, so resuming does not make them again."""

    journal: Journal
    scratch: Path
    data: Path
    peers: Path
    python: Path
    quick: bool = False
    deadline: float = inf
    """By `time.monotonic`. No step begins after it."""
    _compiled: set[object] = field(default_factory=set)

    def step(self, name: str, work: Callable[[], Any], of: Origin | None = None) -> Any:
        def in_time() -> Any:
            if monotonic() > self.deadline:
                raise OutOfTime(name)
            return work()

        return self.journal.step(name, of or origin.ours(), in_time)

    def run(self, name: str, work: Callable[[], Measured]) -> Measured:
        return Measured(*self.step(name, work))

    def rows(self, name: str, work: Callable[..., Rows], *arguments: object) -> Rows:
        """One step of many figures. `work` is given an empty folder before its arguments."""
        shown: list[Row] = []

        def showing() -> list[Row]:
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                for row in work(Path(folder), *arguments):
                    print(row, flush=True)
                    shown.append(row)
            return shown

        kept = self.step(name, showing)
        yield from (Row(*row) for row in kept[len(shown) :])

    def baseline(self, script: str, *options: str | Path) -> dict[str, Any]:
        path = self.peers / script
        name = " ".join([script, *(Path(option).name for option in options)])
        of = origin.theirs(self.python, path)
        return self.step(name, lambda: measure(self.python, path, *options).json, of)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch)) / "study"

    def files(self, data: str) -> list[Path]:
        if not (files := sorted(self.data.glob(DATA[data][0]))):
            raise FileNotFoundError(self.data / DATA[data][0])
        return files

    def study(self, data: str) -> Path:
        """A new copy each time, so that no command finds a saved fit to reuse."""
        if not (imported := self.scratch / data).exists():
            measure(MANYARMS, "import", *self.files(data), *DATA[data][1:], "--to", imported)
        return shutil.copytree(imported, self.folder())

    def design(self, preset: str, edits: Mapping[str, str], people: int = 60) -> Path:
        """A new study, with these changes to the text of its protocol."""
        folder = manyarms.new(self.folder(), preset, participants=people, seed=1).folder
        text = (folder / "protocol.toml").read_text(encoding="utf-8")
        for old, new in edits.items():
            assert old in text, f"The preset {preset} no longer has {old}"
            text = text.replace(old, new)
        (folder / "protocol.toml").write_text(text, encoding="utf-8")
        return manyarms.draw(folder).folder if edits else folder

    def compile(self, case: Case) -> None:
        """A user compiles a model once, so that is not timed."""
        if case not in self._compiled:
            short = ("--warmup", 10, "--draws", 10)
            fitted(self.study(case.data), "--model", case.model, *case.options, *short)
            self._compiled.add(case)

    def fit(self, case: Case, seed: int) -> Measured:
        def work() -> Measured:
            self.compile(case)
            options = ("--model", case.model, *case.options, "--seed", seed)
            return fitted(self.study(case.data), *options)

        return self.run(" ".join([f"fit {case}", *case.options, f"--seed {seed}"]), work)
