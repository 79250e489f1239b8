"""The EEI/EWA fit, which the engine was tuned on: on Study 1, and away from it."""

from collections.abc import Iterator, Mapping
from statistics import median

import manyarms
from benchmarks.bench import Bench, Case, fit_line, fitted
from benchmarks.gradients import native_gradient, stan_gradient
from benchmarks.measuring import Measured
from benchmarks.rows import Row, Rows
from benchmarks.targets import SEEDS, divergences

STUDY_1 = Case("eei-ewa", "Study 1")
PEER = "numpyro_eei_ewa.py"


def _gradient(bench: Bench, engine: str, factor: int) -> Rows:
    timed = native_gradient if engine == "Native" else stan_gradient
    theirs = bench.baseline(PEER)["seconds_per_gradient"]
    ours = bench.step(f"{engine} gradient", lambda: timed(bench.study("Study 1")))
    result = (
        f"{ours * 1e3:.3f} ms, {theirs / ours:.2f}× the speed of NumPyro's {theirs * 1e3:.3f} ms"
    )
    yield Row(f"{engine} gradient", result, f"{factor}×", theirs >= factor * ours)


def gradient(bench: Bench) -> Iterator[Rows]:
    yield _gradient(bench, "Native", 12)
    if not bench.quick:  # Stan takes minutes to compile
        yield _gradient(bench, "Stan", 1)


def _fits(bench: Bench) -> Rows:
    runs = []
    for seed in range(1 if bench.quick else SEEDS):
        runs.append(bench.fit(STUDY_1, seed))
        yield Row(f"{STUDY_1}, seed {seed}", fit_line(runs[-1]))
    yield divergences(STUDY_1, [run.json for run in runs])
    peak = max(run.megabytes for run in runs)
    yield Row(f"Peak memory, {STUDY_1}", f"{peak:.0f} MB", "under 1 GB", peak < 1000)
    seconds = median(run.seconds for run in runs)
    gradients = seconds / bench.baseline(PEER)["seconds_per_gradient"]
    yield Row(
        f"Median time, {STUDY_1}",
        f"{seconds:.0f} s, or {gradients:,.0f} of NumPyro's gradients",
        "90,000, converged",
        gradients <= 90_000 and all(run.json["converged"] for run in runs),
    )


def sampling(bench: Bench) -> Iterator[Rows]:
    yield _fits(bench)


def _ess_rate(bench: Bench) -> Rows:
    peer = bench.baseline(PEER, "--sample")
    yield Row(
        "NumPyro's EEI/EWA fit",
        f"{peer['seconds']:.0f} s, ESS {peer['min_ess']:.0f}, R-hat {peer['max_r_hat']:.3f}",
    )
    runs = [bench.fit(STUDY_1, seed) for seed in range(SEEDS)]
    ours = median(run.json["min_ess_bulk"] / run.seconds for run in runs)
    theirs = peer["ess_per_second"]
    result = f"{ours:.2f}, {ours / theirs:.0f}× NumPyro's {theirs:.3f}"
    yield Row(f"ESS a second, {STUDY_1}", result, "50×", ours >= 50 * theirs)


def baseline(bench: Bench) -> Iterator[Rows]:
    """A part of its own, since NumPyro samples for a quarter of an hour."""
    yield _ess_rate(bench)


def _arms(*means: int) -> dict[str, str]:
    """The edits that give the bandit preset these arms."""
    keys = [str(arm + 1) for arm in range(len(means))]
    return {
        "means = [65, 50, 35]": f"means = {list(means)}",
        'bandit = ["1", "2", "3"]': f"bandit = {keys}",
    }


def _simulated(
    bench: Bench, name: str, preset: str, edits: Mapping[str, str], **values: float
) -> Rows:
    def work() -> Measured:
        study = manyarms.simulate(bench.design(preset, edits), values=values)
        fitted(study, "--warmup", 10, "--draws", 10)  # each number of arms compiles apart
        return fitted(study)

    yield Row(name, fit_line(bench.run(f"untuned: {name}", work)))


def _without_avx512(bench: Bench) -> Rows:
    def work() -> Measured:
        avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
        empty_cache = {"NUMBA_CACHE_DIR": str(bench.folder())}
        return fitted(bench.study("Study 1"), environment=avx2 | empty_cache)

    name = "Study 1 without AVX-512, compiling included"
    yield Row(name, fit_line(bench.run(name, work)))


def untuned(bench: Bench) -> Iterator[Rows]:
    """Sixty simulated people, away from the case that the sampler was tuned on."""
    other = {"explore_logit": -3.5, "exploit_gap": 0.7, "rho_logit": -0.5, "phi_logit": -0.5}
    yield _simulated(bench, "Other parameters", "bandit", {}, **other)
    yield _simulated(bench, "2 arms", "bandit", _arms(60, 45))
    yield _simulated(bench, "8 arms", "bandit", _arms(*range(70, 30, -5)))
    for rounds in (20, 200):
        yield _simulated(
            bench, f"{rounds} rounds", "bandit", {"rounds = 100": f"rounds = {rounds}"}
        )
    yield _simulated(bench, "Unequal lengths", "study3", {})
    yield _without_avx512(bench)
