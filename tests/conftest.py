import os
import sys
from pathlib import Path

import pytest

import manyarms

ROOT = Path(__file__).resolve().parent.parent
SLOW_LIMIT = 2 * 60 * 60


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("slow") and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(SLOW_LIMIT))


def failing_a_skip_in_ci(report):
    """CI installs all that the tests need, so a skip there would hide a broken install."""
    in_ci = os.environ.get("CI") == "true" and sys.platform == "linux"
    if in_ci and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failing_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failing_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("MANYARMS_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"No published data in {folder}; set MANYARMS_TEST_DATA to their folder.")
    return folder


def imported(tmp_path_factory, name, files):
    folder = tmp_path_factory.mktemp(name) / name
    manyarms.import_files(files, to=folder)
    return folder


@pytest.fixture(scope="session")
def study1(real_data, tmp_path_factory):
    names = ["businessTask_Study1.csv", "psychVars_Study1.csv", "exp_draws_study1.csv"]
    return imported(tmp_path_factory, "study1", [real_data / "ferecatu2022" / n for n in names])


@pytest.fixture(scope="session")
def wilson(real_data, tmp_path_factory):
    return imported(tmp_path_factory, "wilson", [real_data / "wilson2014" / "exp1.csv"])


@pytest.fixture(scope="session")
def toghi(real_data, tmp_path_factory):
    return imported(tmp_path_factory, "toghi", [real_data / "toghi2024" / "tms_wide.csv"])


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `manyarms ...` in this process; returns (exit code, standard output, standard error)."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["manyarms", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            manyarms.main()
        printed = capsys.readouterr()
        return stopped.value.code or 0, printed.out, printed.err

    return run
