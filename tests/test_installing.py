"""What pip is told to install on each system, and what CI runs."""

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


@pytest.fixture
def build(tmp_path):
    """Build a wheel as pip does, from a small clone, and return its files."""
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", "manyarms.py"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "modeling").mkdir()
    (tmp_path / "modeling/__init__.py").touch()

    def build(kind):
        code = f"from setuptools import build_meta; build_meta.build_{kind}('dist')"
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
        with ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist()}

    return build


def test_what_an_earlier_version_left_in_build_is_not_installed(build, tmp_path):
    (tmp_path / "build/lib/modeling").mkdir(parents=True)
    (tmp_path / "build/lib/modeling/removed.py").touch()
    assert [name for name in build("wheel") if name.startswith("modeling")] == [
        "modeling/__init__.py"
    ]


def test_a_leftover_folder_cannot_shadow_an_editable_install(build, tmp_path):
    site = tmp_path / "site-packages"
    (site / "modeling/engines/__pycache__").mkdir(parents=True)
    for name, content in build("editable").items():
        if "/" not in name:
            (site / name).write_bytes(content)
    code = "import site; site.addsitedir('.'); import modeling; print(modeling.__file__)"
    found = subprocess.check_output([sys.executable, "-I", "-S", "-c", code], cwd=site, text=True)
    assert Path(found.strip()) == tmp_path / "modeling/__init__.py"


def test_ci_runs_the_readmes_two_commands_in_order():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    demo, tests = re.findall(r"^```sh\n(.*?)\n```", readme, re.M | re.S)[:2]
    assert f"\n({demo})\n{tests}\n" in (ROOT / ".ci/run").read_text(encoding="utf-8")
