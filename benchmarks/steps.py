"""A study from its design to its purge, with each step as a command and as a Python call."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import manyarms
from manyarms.sessions.running.records import HEADER
from manyarms.sessions.study.folder import Study

_SHORT = {"warmup": 20, "draws": 20}


class Step(NamedTuple):
    name: str
    command: list[object] | None
    call: Callable[[], object]


def _step(command: str, function: str, /, *arguments: object, **options: object) -> Step:
    """For a call whose arguments and options are also its command's."""
    words: list[object] = [command]
    for argument in arguments:
        words += argument if isinstance(argument, list) else [argument]
    for name, value in options.items():
        words += [f"--{name}", ",".join(map(str, value)) if isinstance(value, list) else value]
    call = partial(getattr(manyarms, function), *arguments, **options)
    return Step(command, words, call)


def _both(name: str, /, *arguments: object, **options: object) -> Step:
    return _step(name, name, *arguments, **options)


def _call_only(name: str, /, *arguments: Any) -> Step:
    return Step(name, None, partial(getattr(manyarms, name), *arguments))


def life_of_a_study(folder: Path, preset: str, people: int) -> Iterator[Step]:
    """Each step must be taken, one way or the other, before the next is asked for."""
    design, study = folder / "design", folder / "study"
    yield _both("new", design, preset=preset, participants=people, seed=2)
    yield _both("draw", design)
    yield _both("simulate", design, to=study)
    yield from _setting_up(design, folder)
    yield from _analysing(study, folder)
    yield from _modelling(study, ["ewa", "delta"] if preset == "study1" else ["horizon-logistic"])
    yield _both("report", study)
    yield _call_only("figures", study)
    yield _both("power", design, participants=[people], studies=80)
    yield _both("recover", design, studies=2, **_SHORT)
    yield from _closing(study, folder)


def _setting_up(design: Path, folder: Path) -> Iterator[Step]:
    manyarms.set_pin(design, "739152")  # its command asks at the keyboard
    yield _call_only("set_pin", design, "739152")
    manyarms.set_bank_key(design, "four plain words here")
    yield _call_only("set_bank_key", design, "four plain words here")
    yield _both("allot", design, ["c1", "c2"])
    yield _both("cubicle", design, name="c1", to=folder / "c1")
    yield _both("move", design, Study.open(design).codes[0], to="c2")
    check = partial(manyarms.check, design, display=False)
    yield Step("check", ["check", design, "--no-display"], check)


def _analysing(study: Path, folder: Path) -> Iterator[Step]:
    yield Step("monitor", ["monitor", study, "--once"], partial(manyarms.monitor, study))
    yield from (_both(name, study) for name in ("pay", "describe"))
    yield from (_call_only(name, study) for name in ("load", "audit", "tables"))
    for kind in ("csv", "bids", "psych-ds", "hbayesdm"):
        yield _both("export", study, format=kind, to=folder / kind)._replace(name=f"export {kind}")
    yield _step("import", "import_files", [folder / "csv/trials.csv"], to=folder / "imported")


def _modelling(study: Path, models: list[str]) -> Iterator[Step]:
    """Every fit here is of 40 iterations."""
    halves = pd.DataFrame({"participant": Study.open(study).codes})
    halves["condition"] = ["odd" if row % 2 else "even" for row in halves.index]
    halves.to_csv(study / "participants.csv", index=False)
    yield _both("contrast", study, model=models[0], **_SHORT)
    (study / "participants.csv").unlink()
    yield _both("compare", study, models=models, seed=1, **_SHORT)
    yield _both("fit", study, **_SHORT)
    if (saved := study / "results/fits/eei-ewa").exists():
        call = partial(manyarms.profiles, study, fit=manyarms.Fit.open(saved))
        yield Step("profiles", ["profiles", study, "--fit", saved], call)


def _closing(study: Path, folder: Path) -> Iterator[Step]:
    code, copy = Study.open(study).codes[0], shutil.copytree(study, folder / "copy")
    # A second version of one session, so that there is a conflict to settle.
    header = copy / "data" / code / HEADER
    header.write_bytes(header.read_bytes().replace(b'"started": "2', b'"started": "1'))
    yield _both("merge", study, [copy])
    yield _both("settle", study, code, use="data")
    yield _both("amend", study, reason="A benchmark")
    paid = partial(manyarms.mark_paid, study, code)
    yield Step("mark_paid", ["pay", study, "--paid", code], paid)
    cancel = partial(manyarms.cancel_payment, study, "by-hand-1")
    yield Step("cancel_payment", ["pay", study, "--cancel", "by-hand-1"], cancel)
    yield Step("erase", ["erase", study, code, "--yes"], partial(manyarms.erase, study, code))
    yield Step("purge", ["purge", study, "--yes"], partial(manyarms.purge, study))
