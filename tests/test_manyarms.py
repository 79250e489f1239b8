import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import manyarms


def imported_by(code, folder):
    script = f"import sys, manyarms\n{code}\nprint(*sys.modules, file=open('modules.txt', 'w'))"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, capture_output=True)
    return set((folder / "modules.txt").read_text().split())


def test_every_public_name_exists_is_documented_and_is_known_to_type_checkers():
    source = Path(manyarms.__file__).read_text(encoding="utf-8")
    assert set(re.findall(r"import \w+ as (\w+)", source)) == set(manyarms.__all__)
    assert all(getattr(manyarms, name).__doc__ for name in manyarms.__all__)


def test_every_public_call_gives_its_parameters_and_an_example():
    lacking = {}
    for name in set(manyarms.__all__) - {"ManyarmsError"}:
        call = getattr(manyarms, name)
        parameters = inspect.signature(call).parameters if inspect.isfunction(call) else ()
        if absent := [word for word in (*parameters, ">>>") if word not in call.__doc__]:
            lacking[name] = absent
    assert not lacking


def test_no_shared_file_names_a_task():
    # `stan_program(horizons=)` is a released name, and a "finite horizon" is a game's end.
    # Some labs' headers call an arm a bandit.
    other_senses = re.compile(
        r'\bhorizons\b|finite-horizon|multiarmed bandit problem|"deck", "bandit"'
    )
    root = Path(__file__).parent.parent
    files = [
        path
        for part in ("src", "tasks", "instruments", "sessions", "modeling")
        for path in (root / part).rglob("*")
        if path.suffix in (".py", ".stan", ".toml", ".html") and path.is_file()
    ]
    naming = [
        path
        for path in files
        if not {"bandit", "horizon"} & set(path.relative_to(root).parts)
        and re.search(
            "bandit|horizon(?!tal)", other_senses.sub("", path.read_text("utf-8").lower())
        )
    ]
    assert len(files) > 200 and not naming


def test_help_imports_nothing_heavy(tmp_path):
    code = "sys.argv = ['manyarms', '--help']\ntry: manyarms.main()\nexcept SystemExit: pass"
    assert not imported_by(code, tmp_path) & {"numpy", "pandas", "pydantic", "psychopy"}


def test_setting_up_a_session_imports_no_modelling_library(tmp_path):
    code = "manyarms.new('study', participants=2); manyarms.run; manyarms.monitor('study')"
    assert not imported_by(code, tmp_path) & {"numba", "stan", "matplotlib"}


@pytest.mark.slow
def test_the_demo_ends_in_a_report_of_a_converged_fit(tmp_path, command):
    code, printed, notes = command("demo", tmp_path / "demo")
    assert code == 0 and "report.html" in printed and "Converged" in notes
    assert manyarms.Fit.open(tmp_path / "demo/results/fits/eei-ewa").converged
