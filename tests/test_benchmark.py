"""The benchmark's plumbing, with stand-ins for its steps."""

import sys

import pytest

from benchmarks import origin, targets
from benchmarks.bench import Bench
from benchmarks.journal import Journal
from benchmarks.measuring import measure
from benchmarks.rows import Row
from benchmarks.speed import run
from manyarms.modeling.models.catalogue import MODELS
from manyarms.modeling.models.registry import is_built_in
from manyarms.modeling.tasks.registry import built_in_analyses


class StandIn:
    """A benchmark of the steps a, b and c, of which c has two figures."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.results = folder, folder / "results.jsonl"
        self.origin, self.during = {"code": "1", "machine": "here"}, {}
        monkeypatch.setattr(origin, "ours", lambda: dict(self.origin))

    def work(self, name):
        self.during.pop(name, lambda: None)()
        self.measured.append(name)
        return 3

    def one(self, bench, name):
        value = bench.step(name, lambda: self.work(name))
        yield Row(name, f"{value} s", "2 s", value <= 2)

    def two(self, folder):
        yield Row("first of c", "1 s")
        yield Row("second of c", f"{self.work('c')} s")

    def part(self, bench):
        yield from (self.one(bench, name) for name in "ab")
        yield bench.rows("c", self.two)

    def __call__(self, mix=False, **options):
        self.measured = []
        bench = Bench(Journal(self.results, mix), *[self.folder] * 4, **options)
        self.failures = run(bench, {"part": self.part})
        return "".join(self.measured)


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    return StandIn(tmp_path, monkeypatch)


def raising(error):
    def fail():
        raise error

    return fail


def test_an_interrupted_run_has_printed_its_figures_and_resumes(benchmark, capsys):
    benchmark.during["c"] = raising(KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        benchmark()
    early = capsys.readouterr().out
    assert early.count("3 s  [2 s: NOT MET]") == 2 and "first of c" in early
    with benchmark.results.open("a") as file:
        file.write('\n{"step": "c", "ti')
    assert benchmark() == "c"
    whole = capsys.readouterr().out
    assert whole.startswith(early) and whole.count("first of c") == 1 and "0 of 2 targets" in whole
    assert benchmark() == "" and capsys.readouterr().out == whole


@pytest.mark.parametrize("changed", ["code", "machine"])
def test_figures_of_another_origin_are_never_used_in_silence(benchmark, capsys, changed):
    benchmark()
    benchmark.origin[changed] = "other"
    assert benchmark(mix=True) == ""
    printed = capsys.readouterr().out
    assert printed.count("MIXED IN") == printed.count(f"differs in {changed})") == 3
    assert benchmark() == "abc"
    assert capsys.readouterr().out.count("Not used") == 3


def test_an_edit_during_the_run_stops_it(benchmark):
    benchmark.during["a"] = lambda: benchmark.origin.update(code="2")
    with pytest.raises(SystemExit, match="The code changed"):
        benchmark()


def test_a_failed_step_stops_no_other_and_is_tried_again(benchmark, capsys):
    benchmark.during["a"] = raising(ValueError("no luck"))
    assert benchmark() == "bc" and benchmark.failures == 1
    assert "FAILED: ValueError: no luck" in capsys.readouterr().out
    assert benchmark() == "a" and benchmark.failures == 0


def test_no_step_begins_once_the_time_is_up(benchmark, capsys):
    assert benchmark(deadline=0) == "" and benchmark.failures == 0
    assert capsys.readouterr().out.count("Left out") == 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no children's CPU time")
def test_cpu_time_counts_a_commands_children_and_not_its_waiting():
    busy = "import time\nwhile time.process_time() < 0.3: pass\ntime.sleep(0.5)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {busy!r}])"
    measured = measure(sys.executable, "-c", parent)
    assert 0.25 < measured.cpu_seconds < measured.seconds - 0.4


def test_every_built_in_model_has_its_divergences_counted():
    built_in_analyses()
    compared = {"eei-ewa", "ewa", "eei", "stationary-eei-ewa", "ee-ewa", "eei-ewa-no-traits"}
    fitted = {case.model for case in (*targets.WITHOUT_STATES, *targets.FITTED_ONCE)}
    assert {name for name, model in MODELS.items() if is_built_in(model)} <= fitted | compared
