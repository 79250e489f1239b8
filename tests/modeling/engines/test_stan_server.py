"""Stan on a busy machine, and what its runs leave behind."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import manyarms
from manyarms.modeling.engines import stan
from manyarms.modeling.engines.stan_cache import forget_runs
from tests.modeling.processes import ENDINGS, alive, started

cache = pytest.importorskip("httpstan.cache", reason="PyStan has no build for this system")


@pytest.fixture
def busy(monkeypatch):
    """A machine on which any time limit runs out. Gives the translator's runs."""
    run, translations = subprocess.run, []

    def slowly(command, **options):
        if options.get("timeout"):
            raise subprocess.TimeoutExpired(command, options["timeout"])
        if Path(command[0]).name == "stanc":
            translations.append(command)
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", slowly)
    return translations


def test_a_build_survives_a_busy_machine_and_an_earlier_kill(busy, tmp_path, monkeypatch):
    import aiohttp
    from httpstan.models import calculate_model_name

    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.01))
    monkeypatch.setattr(cache, "cache_directory", lambda: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    text = "parameters { real x; } model { x ~ normal(0, 1); }"
    cut_short = cache.model_directory(calculate_model_name(text))
    cut_short.mkdir(parents=True)
    (cut_short / "half-linked.so").write_bytes(b"\x7fELF")
    assert stan.build(text, {}).param_names == ("x",)
    assert busy and [path.name for path in tmp_path.iterdir()] == ["cache"]
    busy.clear()
    assert stan.build(text, {}).param_names == ("x",)
    assert not busy, "A program that is already built needs no translating."


def test_a_mistake_is_placed_on_a_busy_machine(busy):
    with pytest.raises(manyarms.ManyarmsError, match="mine.stan, line 2"):
        stan.build(
            "parameters { real<lower=0> x; }\nmodel { y ~ normal(0, 1); }", {}, 0, "mine.stan"
        )


def cached_runs():
    return set(cache.cache_directory().glob("models/*/fits/*"))


@pytest.fixture
def scratch():
    with TemporaryDirectory() as folder:  # pytest's own folders are too long for a socket's name
        yield Path(folder)


def stan_fit(study, scratch, *options):
    arguments = ["fit", study, "--model", "ewa", "--engine", "stan", "--chains", 2, *options]
    environment = os.environ | {"TMPDIR": str(scratch)}
    return started("-m", "manyarms", *arguments, log=study.parent / "log", env=environment)


def test_a_seeded_fit_leaves_no_run_and_no_temporary_file(small_bandit, scratch):
    before = cached_runs()
    seed = int.from_bytes(os.urandom(3))  # which no earlier run can have cached
    with stan_fit(small_bandit, scratch, "--seed", seed, "--warmup", 20, "--draws", 20) as run:
        run.process.wait()
        assert (small_bandit / "results/fits/ewa-stan/record.json").exists(), run.printed
    assert cached_runs() <= before and not list(scratch.iterdir())


@pytest.mark.parametrize("how", ENDINGS)
def test_a_stopped_fit_leaves_no_chain_running_and_no_draws(small_bandit, scratch, how):
    before = cached_runs()
    with stan_fit(small_bandit, scratch, "--warmup", 100_000) as run:
        run.until(lambda: "% (" in run.printed)
        run.end(how)
        assert len(run.descendants) >= 2 and not any(map(alive, run.descendants))
        if how == "ctrl-c":
            assert run.process.returncode == 130 and "Traceback" not in run.printed
            assert not list(scratch.iterdir())
    assert cached_runs() <= before
    assert not [path for path in scratch.rglob("*") if path.is_file()]


def test_forgetting_looks_where_pystan_keeps_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    cache.dump_fit(b"draws", "models/a/fits/b")
    assert len(cached_runs()) == 1
    forget_runs()
    assert not cached_runs()
