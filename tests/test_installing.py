"""What pip installs, what it is told to fetch on each system, and what CI runs."""

import os
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parent.parent
PARTS = ("tasks", "instruments", "sessions", "modeling")


def required(name, system, machine, kernel):
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg", encoding="utf-8")
    everything = map(Requirement, setup["options"]["install_requires"].strip().splitlines())
    where = {"sys_platform": system, "platform_machine": machine, "platform_version": kernel}
    return [
        each.specifier
        for each in everything
        if each.name == name and (each.marker is None or each.marker.evaluate(where))
    ]


@pytest.mark.parametrize(
    ("system", "machine", "kernel", "stan", "new_numba"),
    [
        ("linux", "x86_64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.55-1", True, True),
        ("linux", "aarch64", "#1 SMP", False, True),
        ("win32", "AMD64", "10.0.22631", False, True),
        ("darwin", "x86_64", "Darwin Kernel Version 21.6.0: Mon Jun 24", False, False),
        ("darwin", "x86_64", "Darwin Kernel Version 24.1.0: Thu Oct 10", True, False),
        ("darwin", "arm64", "Darwin Kernel Version 22.6.0: Wed Jul  5", False, True),
        ("darwin", "arm64", "Darwin Kernel Version 23.0.0: Fri Sep 15", True, True),
    ],
)
def test_a_system_is_asked_only_for_what_has_a_wheel(system, machine, kernel, stan, new_numba):
    assert bool(required("pystan", system, machine, kernel)) == stan
    bounds = required("numba", system, machine, kernel)
    assert all("0.62.1" in bound for bound in bounds)
    assert all("0.63.0" in bound for bound in bounds) == new_numba


def copy_project(clone):
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    # Tests and benchmarks come too, since a wheel could take them in by mistake.
    for name in ("src", *PARTS, "tests", "benchmarks"):
        ignore = shutil.ignore_patterns("__pycache__", "*.egg-info", "released")
        shutil.copytree(ROOT / name, clone / name, ignore=ignore)


def build(clone, kind):
    """Build a wheel as pip does."""
    code = f"from setuptools import build_meta; build_meta.build_{kind}('dist')"
    subprocess.run([sys.executable, "-c", code], cwd=clone, check=True)
    return next(clone.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An unpacked wheel, from a clone in which earlier versions were built."""
    clone, site = tmp_path_factory.mktemp("clone"), tmp_path_factory.mktemp("site-packages")
    copy_project(clone)
    for name in ("manyarms.py", "modeling/removed.py", "manyarms/modeling/removed.py"):
        (clone / "build/lib" / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / "build/lib" / name).touch()
    with ZipFile(build(clone, "wheel")) as wheel:
        wheel.extractall(site)
    return site


def files_in(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in files if "__pycache__" not in path.parts}


def test_a_wheel_holds_only_the_typed_manyarms_package(installed):
    names = [path.name for path in installed.iterdir() if path.suffix != ".dist-info"]
    assert names == ["manyarms"] and (installed / "manyarms/py.typed").is_file()


def test_a_wheel_holds_every_source_file_and_nothing_left_in_build(installed):
    expected = files_in(ROOT / "src/manyarms")
    expected |= {part / path for part in PARTS for path in files_in(ROOT / part)}
    assert files_in(installed / "manyarms") == expected


def test_a_researchers_own_modules_neither_break_manyarms_nor_are_hidden(installed, tmp_path):
    for name in PARTS:
        (tmp_path / f"{name}.py").write_text("MINE = True")
    code = (
        "import manyarms, sys; manyarms.new('study', 'study1'); manyarms.load\n"
        f"assert not set({PARTS}) & set(sys.modules)\n"
        f"assert all(__import__(name).MINE for name in {PARTS})\n"
        "print(manyarms.__file__)"
    )
    environment = os.environ | {"PYTHONPATH": str(installed)}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert Path(printed.splitlines()[-1]) == installed / "manyarms/__init__.py"
    assert (tmp_path / "study/protocol.toml").is_file()


def test_a_leftover_folder_cannot_shadow_an_editable_install(tmp_path):
    copy_project(tmp_path)
    site = tmp_path / "site-packages"
    # pip leaves this when it removes 0.1.0, which kept numba's cache there.
    (site / "modeling/engines/__pycache__").mkdir(parents=True)
    with ZipFile(build(tmp_path, "editable")) as wheel:
        wheel.extractall(site)
    code = (
        "import site; site.addsitedir('.'); import manyarms.modeling.engines\n"
        "print(manyarms.__file__, manyarms.modeling.engines.__file__, sep='\\n')"
    )
    found = subprocess.check_output([sys.executable, "-I", "-S", "-c", code], cwd=site, text=True)
    expected = ["src/manyarms/__init__.py", "modeling/engines/__init__.py"]
    assert list(map(Path, found.splitlines())) == [tmp_path / name for name in expected]


def test_ci_runs_the_readmes_two_commands_in_order():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    demo, tests = re.findall(r"^```sh\n(.*?)\n```", readme, re.M | re.S)[:2]
    assert f"\n({demo})\n{tests}\n" in (ROOT / ".ci/run").read_text(encoding="utf-8")
