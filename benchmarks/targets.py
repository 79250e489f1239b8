"""The targets for the field's models, for `compare`, and for planning a study."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import manyarms
from benchmarks.bench import Bench, Case, fit_line, fitted, verdict_of
from benchmarks.measuring import MANYARMS, Measured, measure
from benchmarks.rows import Row, Rows

SEEDS = 5
_NO_TRAITS = ("--traits", "none")
_GERSHMAN = tuple(
    f"--set={x}" for x in ("prior_mean=0", "prior_variance=100", "reward_variance=10")
)

DELTA = Case("delta", "Study 1", _NO_TRAITS)
OWN_DELTA = Case(str(Path(__file__).with_name("own_delta.py")), "Study 1", _NO_TRAITS)
HYBRID = Case("hybrid", "data2.csv", _GERSHMAN)
RESTLESS = Case("restless", "restless1.csv")
DIFFUSION = Case("delta+ddm", "rlddm_data.csv", _NO_TRAITS)

BASELINES = {HYBRID: ("hybrid", 2), RESTLESS: ("restless", 10), DIFFUSION: ("rlddm", 10)}
"""The baseline's name for each model, and how many times its speed is asked for."""
WITHOUT_STATES = (
    *(DELTA, HYBRID, RESTLESS, DIFFUSION),
    *(Case(model, "data2.csv", _GERSHMAN) for model in ("ucb", "thompson")),
    *(Case(model, "Study 1") for model in ("kalman", "ewa")),
    *(Case(model, "exp1.csv") for model in ("horizon-logistic", "horizon-kalman")),
)
FITTED_ONCE = (
    Case("discounted-eei-ewa", "Study 1"),
    Case("delta+asymmetric+decay+perseveration+lapse", "Study 1"),
    Case("kalman+bonus+scaled-noise", "Study 1"),
)
"""For their divergences. The other models with hidden states are fitted by `compare`."""
QUICK_SEEDS = {DELTA: SEEDS, OWN_DELTA: SEEDS, HYBRID: SEEDS, RESTLESS: 1, DIFFUSION: 1}
AS_FAST = 0.9
"""Two timings of the same work differ by about a tenth."""


def divergences(name: object, fits: Sequence[Mapping[str, Any]]) -> Row:
    divergent, draws = (sum(fit[key] for fit in fits) for key in ("divergences", "draws"))
    result = f"{divergent / draws:.3%} of {draws:,} draws"
    return Row(f"Divergences, {name}", result, "under 0.1%", divergent < draws / 1000)


def _runs(bench: Bench, case: Case) -> Iterator[Measured]:
    seeds = QUICK_SEEDS[case] if bench.quick else 1 if case in FITTED_ONCE else SEEDS
    return (bench.fit(case, seed) for seed in range(seeds))


def _ess_rate(runs: Sequence[Measured]) -> float:
    return median(run.json["min_ess_bulk"] / run.cpu_seconds for run in runs)


def _converged(runs: Sequence[Measured]) -> bool:
    return all(run.json["converged"] for run in runs)


def _model(bench: Bench, case: Case) -> Rows:
    """The same few fits give every figure of a model."""
    runs = []
    for seed, run in enumerate(_runs(bench, case)):
        runs.append(run)
        yield Row(f"{case}, seed {seed}", fit_line(run))
    if case != OWN_DELTA:
        yield divergences(case, [run.json for run in runs])
    if case in WITHOUT_STATES and len(runs) == SEEDS:
        times = [run.cpu_seconds for run in runs]
        slowest, usual = max(times), median(times)
        result = f"{slowest / usual:.2f}× the median: {slowest:.1f} and {usual:.1f} CPU s"
        met = slowest <= 2 * usual and _converged(runs)
        yield Row(f"Slowest seed, {case}", result, "within 2×, converged", met)
    if case == OWN_DELTA:
        built_in = _ess_rate(list(_runs(bench, DELTA)))
        yield _against(case, runs, "the built-in", built_in, AS_FAST)
    if case in BASELINES:
        model, factor = BASELINES[case]
        peer = bench.baseline("numpyro_field.py", model, *bench.files(case.data), "--sample")
        yield Row(
            f"NumPyro's {model}",
            f"{peer['cpu_seconds']:.0f} CPU s, ESS {peer['min_ess']:.0f}, "
            f"R-hat {peer['max_r_hat']:.3f}, {peer['divergences']} diverged",
        )
        yield _against(case, runs, "NumPyro's", peer["min_ess"] / peer["cpu_seconds"], factor)


def _against(case: Case, runs: Sequence[Measured], whose: str, theirs: float, factor: float) -> Row:
    ours = _ess_rate(runs)
    seeds = f"median of {len(runs)} seeds" if len(runs) > 1 else "one seed"
    return Row(
        f"ESS a CPU second, {case}",
        f"{ours:.1f} ({seeds}), {ours / theirs:.2f}× {whose} {theirs:.2f}",
        f"{factor:g}×",
        ours >= factor * theirs,
    )


def _simulate(bench: Bench) -> Rows:
    def work() -> Measured:
        return measure(MANYARMS, "simulate", bench.design("horizon", {}, 300))

    run = bench.run("simulate 300", work)
    yield Row("simulate, 300 Horizon people", str(run), "10 s", run.seconds <= 10)


def _planning(bench: Bench, command: str, *options: str) -> Rows:
    """On 60 people in Study 1's design, since `power` needs a trait."""
    name = " ".join([command, "--model delta", *options])

    def work() -> Measured:
        bench.compile(DELTA)
        return measure(MANYARMS, command, bench.design("study1", {}), "--model", "delta", *options)

    run = bench.run(name, work)
    yield Row(name, str(run), "1 minute", run.seconds <= 60)


def _large(bench: Bench) -> Rows:
    def work() -> Measured:
        bench.compile(RESTLESS)
        design = bench.design("restless", {"rounds = 200": "rounds = 150"}, 1000)
        return fitted(manyarms.simulate(design, "restless"), "--model", "restless")

    name = "restless on 1,000 people × 150 rounds"
    run = bench.run(name, work)
    met = run.seconds <= 120 and run.megabytes < 2000 and _converged([run])
    yield Row(name, fit_line(run), "2 minutes, under 2 GB, converged", met)


def _compare(bench: Bench) -> Rows:
    def work() -> list[Any]:
        study, command = bench.study("Study 1"), ("compare", "--validate", "none")
        # Once briefly, so that compiling is not timed.
        measure(MANYARMS, *command, bench.study("Study 1"), "--warmup", 10, "--draws", 10)
        run = measure(MANYARMS, *command, study)
        saved = [manyarms.Fit.open(x) for x in sorted(study.glob("results/fits/[!.]*"))]
        fits = {fit.model: verdict_of(fit.summary) for fit in saved}
        return [run._replace(output=json.dumps(fits)), measure(MANYARMS, "report", study)]

    run, report = (Measured(*each) for each in bench.step("compare", work))
    converged = sum(fit["converged"] for fit in run.json.values())
    yield Row(
        "Six-model compare --validate none on Study 1",
        f"{run}, {converged} of {len(run.json)} converged",
        "10 minutes, under 2 GB, converged",
        run.seconds < 600 and run.megabytes < 2000 and converged == 6,
    )
    yield Row("Its report", str(report), "15 s", report.seconds <= 15)
    for model, fit in run.json.items():
        yield divergences(f"{model} in that compare", [fit])


def targets(bench: Bench) -> Iterator[Rows]:
    """The cheapest come first, since the quick form may not reach the last."""
    yield _simulate(bench)
    yield from (_model(bench, case) for case in QUICK_SEEDS)
    yield _planning(bench, "recover")
    # `delta` has no published effect for `power` to default to.
    yield _planning(bench, "power", "--test", "model", "--effect", "rate_logit~SSR=0.3")
    yield _large(bench)
    if not bench.quick:
        others = [case for case in (*WITHOUT_STATES, *FITTED_ONCE) if case not in QUICK_SEEDS]
        yield from (_model(bench, case) for case in others)
        yield _compare(bench)
