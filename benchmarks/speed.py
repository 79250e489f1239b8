"""Measure everything on docs/performance.md, beside the NumPyro baseline, in one run.

    pip install ".[lab,benchmark]"
    python -m benchmarks.speed               # one to two hours on two cores
    python -m benchmarks.speed gradient      # or name the parts to run

Run it on an otherwise idle machine, from the top of the repository.
"""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from statistics import median

import manyarms
from benchmarks import everyday
from benchmarks.measuring import MANYARMS, Measured, measure, native_gradient, stan_gradient
from manyarms.modeling.engines.sampling import cores

PARTS = ("gradient", "sampling", "compare", "untuned", "commands", "large", "session")
SEEDS = range(1, 6)
Rows = Iterator[tuple[str, str]]


def fit_line(run: Measured) -> str:
    fit = run.json
    return (
        f"{run.seconds:.0f} s, {run.megabytes:.0f} MB, ESS {fit['min_ess_bulk']:.0f}, "
        f"R-hat {fit['max_r_hat']:.3f}, {fit['divergences']} of {fit['draws']:,} diverged"
    )


def _arms(*means: int) -> dict[str, str]:
    """The edits that give the bandit preset these arms."""
    keys = [str(arm + 1) for arm in range(len(means))]
    return {
        "means = [65, 50, 35]": f"means = {list(means)}",
        'bandit = ["1", "2", "3"]': f"bandit = {keys}",
    }


class Benchmark:
    def __init__(self, scratch: Path, data: Path, baseline: Path) -> None:
        self.scratch, self.data, self.baseline = scratch, data, baseline

    @cached_property
    def study1_files(self) -> list[Path]:
        return sorted((self.data / "ferecatu2022").glob("*_[Ss]tudy1.csv"))

    def imported(self, name: str, files: list[Path]) -> Path:
        manyarms.import_files(files, to=self.scratch / name)
        return self.scratch / name

    @cached_property
    def study1(self) -> Path:
        study = self.imported("study1", self.study1_files)
        measure(
            MANYARMS, "fit", study, "--warmup", 10, "--draws", 10
        )  # compiled once, as installed
        return study

    @cached_property
    def baseline_gradient(self) -> float:
        runs = [measure(sys.executable, self.baseline).json for _ in range(3)]
        return median(run["seconds_per_gradient"] for run in runs)

    def gradient(self) -> Rows:
        theirs = self.baseline_gradient
        yield "Baseline gradient", f"{theirs * 1e3:.3f} ms"
        for name, engine in (("Native", native_gradient), ("Stan", stan_gradient)):
            ours = engine(self.study1)
            yield (
                f"{name} gradient",
                f"{ours * 1e3:.3f} ms, {theirs / ours:.2f}× the baseline's speed",
            )

    def sampling(self) -> Rows:
        theirs = measure(sys.executable, self.baseline, "--sample").json
        yield (
            "Baseline fit",
            (
                f"{theirs['seconds']:.0f} s, ESS {theirs['min_ess']:.0f}, "
                f"R-hat {theirs['max_r_hat']:.3f}, {theirs['ess_per_second']:.3f} ESS/s"
            ),
        )
        runs = []
        for seed in SEEDS:
            runs.append(measure(MANYARMS, "fit", self.study1, "--seed", seed, "--json"))
            yield f"Default fit, seed {seed}", fit_line(runs[-1])
        rate = median(run.json["min_ess_bulk"] / run.seconds for run in runs)
        yield "Median ESS/s", f"{rate:.2f}, {rate / theirs['ess_per_second']:.0f}× the baseline's"
        seconds, allowed = median(run.seconds for run in runs), 90_000 * self.baseline_gradient
        yield (
            "Median default fit",
            f"{seconds:.0f} s; 90,000 baseline gradients take {allowed:.0f} s",
        )
        divergent, draws = (sum(run.json[key] for run in runs) for key in ("divergences", "draws"))
        yield "Divergences", f"{divergent / draws:.3%} of draws"

    def compare(self) -> Rows:
        run = measure(MANYARMS, "compare", self.study1, "--json")
        converged = sum(row["converged"] for row in run.json)
        yield (
            "Six-model compare",
            f"{run.seconds:.0f} s, {run.megabytes:.0f} MB, {converged} converged",
        )
        yield "Its report", f"{measure(MANYARMS, 'report', self.study1).seconds:.1f} s"
        wilson = self.imported("wilson-fits", [self.data / "wilson2014" / "exp1.csv"])
        for study, model in (
            (wilson, "horizon-logistic"),
            (wilson, "horizon-kalman"),
            (self.study1, "delta"),
            (self.study1, "delta+asymmetric+decay+perseveration+lapse"),
            (self.study1, "kalman"),
            (self.study1, "kalman+bonus+scaled-noise"),
        ):
            yield model, fit_line(measure(MANYARMS, "fit", study, "--model", model, "--json"))

    def untuned(self) -> Rows:
        """Sixty simulated people, away from the case that the sampler was tuned on."""
        other = {"explore_logit": -3.5, "exploit_gap": 0.7, "rho_logit": -0.5, "phi_logit": -0.5}
        cases: dict[str, tuple[str, dict[str, str], dict[str, float]]] = {
            "Other parameters": ("bandit", {}, other),
            "2 arms": ("bandit", _arms(60, 45), {}),
            "8 arms": ("bandit", _arms(*range(70, 30, -5)), {}),
            "20 rounds": ("bandit", {"rounds = 100": "rounds = 20"}, {}),
            "200 rounds": ("bandit", {"rounds = 100": "rounds = 200"}, {}),
            "Unequal lengths": ("study3", {}, {}),
        }
        for name, (preset, edits, values) in cases.items():
            protocol = manyarms.new(self.scratch / name, preset, seed=1).folder / "protocol.toml"
            for old, new in edits.items():
                assert old in protocol.read_text(encoding="utf-8"), old
                protocol.write_text(
                    protocol.read_text(encoding="utf-8").replace(old, new), encoding="utf-8"
                )
            manyarms.draw(protocol.parent)
            study = manyarms.simulate(protocol.parent, values=values)
            yield name, fit_line(measure(MANYARMS, "fit", study, "--json"))
        avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
        run = measure(MANYARMS, "fit", self.study1, "--seed", 6, "--json", environment=avx2)
        yield "Study 1 without AVX-512, compiling included", fit_line(run)

    def commands(self) -> Rows:
        yield from everyday.sizeless(self.scratch)
        yield from everyday.published(self.scratch, "Study 1", self.study1_files)
        yield from everyday.published(self.scratch, "exp1.csv", [self.data / "wilson2014/exp1.csv"])
        yield from everyday.growth(self.scratch, "study1", 90)
        yield from everyday.growth(self.scratch, "horizon", 30)

    def large(self) -> Rows:
        yield from everyday.large_import(self.scratch)

    def session(self) -> Rows:
        run = measure(sys.executable, Path(__file__).with_name("response_time.py"), "--json")
        for name, value in run.json.items():
            yield name, str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--baseline", type=Path, default="../shared/peers/numpyro_eei_ewa.py")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("MANYARMS_TEST_DATA", "../shared/data")
    )
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"choose the parts from: {', '.join(PARTS)}")
    for path in (options.baseline, options.data):
        if not path.exists():
            parser.error(f"{path} is missing; give its place with --baseline or --data")
    print(f"{platform.platform()}, {cores()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(Path(scratch), options.data, options.baseline)
        for part in options.parts or PARTS:
            print(f"\n{part.capitalize()}")
            for name, result in getattr(benchmark, part)():
                print(f"  {name:48} {result}", flush=True)


if __name__ == "__main__":
    main()
