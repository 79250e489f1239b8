"""Every test has a time limit, and none may skip in CI."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture
def run(tmp_path):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)

    def run(text, *options, ci=""):
        (tmp_path / "test_inner.py").write_text(f"import pytest, time\n{text}")
        command = [sys.executable, "-m", "pytest", "test_inner.py", *options]
        environment = os.environ | {"CI": ci, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stdout

    return run


@pytest.mark.parametrize(
    "text",
    [
        "def test_it(): pytest.skip('no screen')",
        "@pytest.mark.skipif(True, reason='no screen')\ndef test_it(): pass",
        "pytest.importorskip('absent_module', reason='no screen')",
    ],
    ids=["inside", "marked", "module"],
)
def test_a_skip_fails_in_ci_on_linux(run, text):
    assert "1 skipped" in run(text)[1]
    code, printed = run(text, ci="true")
    if sys.platform == "linux":
        assert code in (1, 2) and "No test may skip in CI. Skipped: no screen" in printed
    else:
        assert "1 skipped" in printed


def test_every_test_has_a_limit_and_slow_ones_a_longer(run):
    text = """
@pytest.mark.slow
def test_it(request):
    assert request.config.getini("timeout") == "900"
    assert request.node.get_closest_marker("timeout").args == (7200,)
"""
    code, printed = run(text, "-m", "slow")
    assert code == 0 and "1 passed" in printed


def test_a_hanging_test_fails_under_xdist(run):
    code, printed = run("def test_it(): time.sleep(9999)", "-n", "1", "-o", "timeout=1")
    assert code == 1 and "1 failed" in printed
