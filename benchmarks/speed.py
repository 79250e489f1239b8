"""Measure everything on docs/performance.md, beside the NumPyro baselines.

    pip install ".[lab,benchmark,test]"
    python -m benchmarks.speed               # everything
    python -m benchmarks.speed --quick       # the main figures, in about ten minutes
    python -m benchmarks.speed targets       # or name the parts to run

Run it on an otherwise idle machine, from the top of the repository. Finished steps are kept in the
results file, so the same command resumes. To measure everything again, delete that file.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import inf
from pathlib import Path
from time import monotonic

from benchmarks import eei_ewa, everyday, origin, targets
from benchmarks.bench import Bench, OutOfTime
from benchmarks.journal import Journal
from benchmarks.measuring import measure
from benchmarks.rows import Row, Rows

Part = Callable[[Bench], Iterator[Rows]]


def _printed_by(_: Path, module: str) -> Rows:
    lines = measure(sys.executable, "-m", f"benchmarks.{module}").output.splitlines()
    return (Row(line, "") for line in lines)


def _program(module: str, bench: Bench) -> Iterator[Rows]:
    """A benchmark that needs a process of its own."""
    yield bench.rows(module, _printed_by, module)


PARTS: dict[str, Part] = {
    "gradient": eei_ewa.gradient,
    "sampling": eei_ewa.sampling,
    "targets": targets.targets,
    "untuned": eei_ewa.untuned,
    "commands": everyday.commands,
    "large": everyday.large,
    "session": partial(_program, "response_time"),
    "online": partial(_program, "online"),
    "desk": partial(_program, "desk"),
    "baseline": eei_ewa.baseline,
}
QUICK_PARTS, QUICK_MINUTES = ("gradient", "sampling", "targets"), 9


def run(bench: Bench, parts: Mapping[str, Part]) -> int:
    """Print each figure as it comes, and return how many steps failed. A failure stops no other."""
    judged, failures = [], 0
    for name, part in parts.items():
        print(f"\n{name.capitalize()}", flush=True)
        for rows in part(bench):
            try:
                for row in rows:
                    print(row, flush=True)
                    judged += [row] * bool(row.target)
            except OutOfTime as step:
                print(f"  Left out for want of time: {step}", flush=True)
            except Exception as error:
                failures += 1
                print(f"  FAILED: {type(error).__name__}: {error}", flush=True)
    unmet = [row for row in judged if not row.met]
    print(f"\n{len(judged) - len(unmet)} of {len(judged)} targets met.", *unmet, sep="\n")
    return failures


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    data = os.environ.get("MANYARMS_TEST_DATA", "../shared/data")
    add = parser.add_argument
    add("parts", nargs="*", help=f"any of: {', '.join(PARTS)}")
    add("--quick", action="store_true", help=f"start no step after {QUICK_MINUTES} minutes")
    add("--results", type=Path, default="build/benchmark.jsonl", help="default: %(default)s")
    add("--mix", action="store_true", help="reuse figures of other code or machines, and say so")
    add("--python", type=Path, default=sys.executable, help="the one that runs the baselines")
    add("--peers", type=Path, default="../shared/peers", help="the baselines' folder")
    add("--data", type=Path, default=data, help="the published data's folder")
    options = parser.parse_args()
    known = QUICK_PARTS if options.quick else tuple(PARTS)
    if set(options.parts) - set(known):
        parser.error(f"choose the parts from: {', '.join(known)}")
    options.parts = options.parts or known
    for name in ("peers", "data"):
        if not (path := getattr(options, name)).exists():
            parser.error(f"{path} is missing; give its place with --{name}")
    return options


def main() -> None:
    options = _options()
    journal = Journal(options.results, options.mix)
    print(*(f"{name.capitalize()}: {text}" for name, text in origin.ours().items()), sep="\n")
    print(f"Results: {options.results}, with {len(journal.entries)} steps from earlier runs")
    deadline = monotonic() + 60 * QUICK_MINUTES if options.quick else inf
    with tempfile.TemporaryDirectory() as scratch:
        places = (Path(scratch), options.data, options.peers, options.python)
        bench = Bench(journal, *places, options.quick, deadline)
        try:
            failures = run(bench, {name: PARTS[name] for name in options.parts})
        except KeyboardInterrupt:
            sys.exit("\nInterrupted. Run the same command again to resume.")
    if failures:
        sys.exit(f"{failures} failed. Run the same command again to try only those.")


if __name__ == "__main__":
    main()
