"""Where compiled code is kept. Each run is a new process, on a copy of the engine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import manyarms
from manyarms import modeling

PROBE = """
from numba import types
from manyarms.modeling.engines.compiling import cfunc, compiled
from manyarms.modeling.engines.vectors import LANES

@compiled
def lanes():
    return LANES

def double(x):
    return 2 * x

doubled = cfunc(double, types.int64(types.int64))
"""
SCRIPT = """
import json, numba, platformdirs, sys, pathlib
platformdirs.user_cache_path = lambda name: pathlib.Path(sys.argv[1], name)
from manyarms.modeling.engines import chains, driver, probe
values = [probe.lanes(), probe.doubled.ctypes(21)]
hits = sum(probe.lanes.stats.cache_hits.values()) + probe.doubled.cache_hits
print(json.dumps({"values": values, "hits": hits, "others": numba.config.CACHE_DIR}))
"""
COMPILED = {"values": [16, 42], "hits": 0, "others": ""}
RECALLED = COMPILED | {"hits": 2}


@pytest.fixture
def run(tmp_path):
    package = tmp_path / "installed" / "manyarms"
    for module, target in ((manyarms, package), (modeling, package / "modeling")):
        source, ignore = Path(module.__file__).parent, shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True)
    (package / "modeling/engines/probe.py").write_text(PROBE)

    def run(**settings):
        inherited = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
        printed = subprocess.check_output(
            [sys.executable, "-B", "-c", SCRIPT, tmp_path / "cache"],
            cwd=package.parent,
            env=inherited | settings,
        )
        assert not list(package.rglob("__pycache__"))
        return json.loads(printed)

    return run


def test_code_is_reused_until_any_file_of_the_engine_changes(run, tmp_path):
    assert run() == COMPILED
    assert len(list((tmp_path / "cache/manyarms/numba").rglob("*.nbc"))) == 2
    assert run() == RECALLED
    lanes = tmp_path / "installed/manyarms/modeling/engines/vectors.py"
    lanes.write_bytes(lanes.read_bytes().replace(b"LANES = 16", b"LANES = 32"))
    assert run() == COMPILED | {"values": [32, 42]}


def test_the_users_numba_folder_is_honoured(run, tmp_path):
    chosen = tmp_path / "chosen"
    assert run(NUMBA_CACHE_DIR=str(chosen)) == COMPILED | {"others": str(chosen)}
    assert len(list(chosen.rglob("*.nbc"))) == 2 and not (tmp_path / "cache").exists()


def test_a_folder_that_cannot_be_written_only_costs_time(run, tmp_path):
    (tmp_path / "cache").write_text("A file is in the way even of root.")
    assert run() == COMPILED


def test_a_damaged_cache_mends_itself(run, tmp_path):
    run()
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert run() == COMPILED
    assert run() == RECALLED


def test_nothing_asks_numba_to_cache_beside_the_source():
    sources = Path(modeling.__file__).parent.rglob("*.py")
    asking = [path.name for path in sources if b"cache=True" in path.read_bytes()]
    assert asking == ["compiling.py"]  # in its comments
