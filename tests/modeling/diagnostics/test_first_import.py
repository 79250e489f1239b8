"""An import cycle shows only when its module is the first to load, so each gets a new process."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "names",
    [
        *("Dataset", "load audit", "import_files", "export", "describe tables", "Measure"),
        *("figures report", "Plot Table Text"),
    ],
)
def test_the_public_names_of_a_module_load_in_a_fresh_process(names):
    checks = [f"assert callable(manyarms.{name}), '{name}'" for name in names.split()]
    script = "; ".join(["import manyarms", *checks])
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
