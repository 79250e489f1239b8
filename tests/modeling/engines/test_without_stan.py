"""What must work on a system that has no PyStan."""

import subprocess
import sys

import pytest

from manyarms.modeling.engines import stan, stan_cache


@pytest.mark.parametrize("own", [False, True], ids=["engine", "program"])
@pytest.mark.parametrize(
    ("system", "machine", "installed", "cause"),
    [
        ("Windows", "AMD64", False, "PyStan has no build for Windows on AMD64"),
        ("Linux", "aarch64", False, "PyStan has no build for Linux on aarch64"),
        ("Darwin", "arm64", False, "built only for macOS 14 or later"),
        ("Linux", "x86_64", False, "not installed. Run `pip install pystan`"),
        ("Linux", "x86_64", True, "needs a C++ compiler"),
    ],
)
def test_stan_says_why_it_cannot_run(
    small_bandit, tmp_path, command, monkeypatch, own, system, machine, installed, cause
):
    monkeypatch.setattr(stan, "find_spec", lambda _: installed)
    monkeypatch.setattr(stan.platform, "system", lambda: system)
    monkeypatch.setattr(stan.platform, "machine", lambda: machine)
    monkeypatch.setenv("PATH", str(tmp_path))
    program = tmp_path / "mine.stan"
    program.write_text("parameters { real x; }")
    options = ("--stan", program) if own else ("--engine", "stan")
    code, _, error = command("fit", small_bandit, *options)
    assert code == 1 and cause in error and "--engine native" in error
    assert ("compiler" in error) == installed and "Building" not in error


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "Library" / "Caches"
    monkeypatch.setattr(stan_cache.Path, "home", lambda: tmp_path)
    monkeypatch.setattr(stan_cache, "user_cache_path", lambda: folder)
    return folder


def test_every_cached_run_is_forgotten_and_programs_are_kept(cache):
    runs = [f"{v}/models/{m}/fits/x.jsonlines.gz" for v in ("4.13.0", "4.17.0") for m in "ab"]
    for name in (*runs, "4.13.0/models/a/program.so"):
        (cache / "httpstan" / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / "httpstan" / name).touch()
    stan_cache.forget_runs()
    assert [path.name for path in cache.rglob("*") if path.is_file()] == ["program.so"]


def test_forgetting_does_nothing_without_a_cache(cache, tmp_path):
    stan_cache.forget_runs()
    assert not list(tmp_path.iterdir())


def test_forgetting_needs_no_heavy_library():
    code = "import sys, manyarms.modeling.engines.stan_cache; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "numpy", "stan", "httpstan"} & set(imported)
