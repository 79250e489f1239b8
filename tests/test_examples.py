"""The examples, which know only the public names, from `new` to the report."""

import json
import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from math import ceil
from pathlib import Path

import pandas as pd
import pytest

from tests import xvfb
from tests.xvfb import seated, virtual_screen, wait_for

EXAMPLES = Path(__file__).parent.parent / "examples"
STROOP = """[[steps]]
kind = "python"
name = "stroop"
function = "stroop.py:play"
columns = ["word", "ink", "key"]

[[steps]]
kind = "earnings\""""
TRAP = """
import os, pathlib
pathlib.Path(os.environ["SPRUNG"]).touch()
"""
needs_screen = pytest.mark.skipif(not xvfb.AVAILABLE, reason="Needs Xvfb, xdotool and PsychoPy")


def run(*arguments, fails=False, **environment):
    """A process of its own, so that nothing is registered but what the command loads."""
    done = subprocess.run(
        [sys.executable, "-m", "manyarms", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
    )
    assert bool(done.returncode) == fails and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr if fails else done.stdout


def edit(path, *pairs):
    text = path.read_text("utf-8")
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text, "utf-8")


def measures(*arguments, **environment):
    rows = json.loads(run(*arguments, "--json", **environment))
    return {row["measure"]: row for row in rows if row["group"] == "all"}


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "frogs"
    plugin = ("--plugin", EXAMPLES / "leapfrog.py")
    run(*plugin, "new", folder, "--preset", "leapfrog", "--participants", 12, "--seed", 1)
    return folder


def first_code(study):
    return pd.read_csv(study / "roster.csv", encoding="utf-8-sig")["participant"][0]


def rows_of(study, code, table):
    path = study / "data" / code / f"{code}_{table}.csv"
    return pd.read_csv(path) if path.exists() else pd.DataFrame()


@needs_screen
def test_an_outside_task_and_a_psychopy_step_are_played_resumed_and_paid(study, tmp_path):
    shutil.copy(EXAMPLES / "stroop.py", study)
    edit(
        study / "protocol.toml",
        ("rounds = 60", "rounds = 12"),
        ("volatility = 0.075", "volatility = 0.4"),
        ("= 2000", "= 2000\nstroop_points_per_unit = 10"),
        ('[[steps]]\nkind = "earnings"', STROOP),
    )
    run("draw", study)
    code, keys = first_code(study), "ffjfjjffjjfj"
    session = ("run", study, "--participant", code)

    def choose(seat, numbers):
        for n in numbers:
            seat.see(f"Round {n + 1} of 12")
            (seat.click if n % 4 == 0 else seat.press)(keys[n])

    def name_inks(seat, until):
        def answered():
            if not (enough := len(rows_of(study, code, "stroop")) >= until):
                seat.xdotool("key", "r", "sleep", 0.2)
            return enough

        wait_for(answered, f"{until} Stroop trials")

    with virtual_screen() as screen:
        with seated(screen, tmp_path, *session) as seat:
            seat.skip_to("I agree")
            seat.press("1", "space")
            seat.skip_to("Round 1 of 12")
            choose(seat, range(5))
        with seated(screen, tmp_path, *session) as seat:
            seat.skip_to("Round 6 of 12")
            choose(seat, range(5, 12))
            seat.xdotool("key", "space")
            name_inks(seat, 4)
        with seated(screen, tmp_path, *session) as seat:
            seat.see("Welcome back")
            seat.settle()
            seat.xdotool("key", "space")
            name_inks(seat, 9)
            seat.see("Your earnings")
            receipt = seat.text
            seat.skip_to("Thank you")
            seat.press("space")
            assert seat.exit_code() == 0

    drawn = pd.read_csv(study / "stimuli" / "leapfrog" / f"{code}.csv")
    rewards = drawn[["draw1", "draw2"]].to_numpy()
    earned = rewards[range(12), ["fj".index(key) for key in keys]]
    assert list(rows_of(study, code, "leapfrog")["reward"]) == list(earned)
    stroop = rows_of(study, code, "stroop")
    assert len(stroop) == len(stroop.drop_duplicates(["word", "ink"])) == 9
    assert list(stroop["reward"]) == list(stroop["ink"] == "red")
    owed = Decimal(300 + ceil(earned.sum() / 20) + 30) / 100
    assert f"Total | EUR {owed:.2f}" in receipt and "Stroop: 3 points" in receipt
    (paid,) = json.loads(run("pay", study, "--json"))
    assert Decimal(str(paid["total"])) == owed
    found, best = measures("describe", study), rewards.max(axis=1)
    assert len(set(rewards.argmax(axis=1))) == 2
    assert found["leapfrog_hit_rate"]["value"] == pytest.approx((earned == best).mean())
    assert found["leapfrog_regret"]["value"] == pytest.approx((best - earned).mean())


def test_a_simulated_study_is_paid_fitted_and_reported_without_running_its_code(study, tmp_path):
    with (study / "leapfrog.py").open("a", encoding="utf-8") as file:
        file.write(TRAP)
    sprung, copy = tmp_path / "sprung", tmp_path / "simulated"
    watched = {"SPRUNG": str(sprung)}
    simulate = ("simulate", study, "--model", "delta", "--to", copy)
    assert "--plugin" in run(*simulate, fails=True, **watched) and not sprung.exists()
    run("--plugin", study / "leapfrog.py", *simulate, **watched)
    sprung.unlink()

    paid = pd.DataFrame(json.loads(run("pay", copy, "--json", **watched)))
    points = [rows_of(copy, code, "leapfrog")["reward"].sum() for code in paid["participant"]]
    assert len(paid) == 12
    assert list(paid["total"]) == [(300 + ceil(total / 20)) / 100 for total in points]
    found = measures("describe", copy, **watched)
    assert found["leapfrog_optimal_total"]["value"] is None
    assert "No Gittins index" in found["leapfrog_optimal_total"]["meaning"]
    assert "leapfrog_hits_after_leap" not in found
    run("fit", copy, **watched)
    run("export", copy, "--to", tmp_path / "tidy", **watched)
    run("report", copy, **watched)
    page = copy / "results" / "report.html"
    assert "delta" in page.read_text("utf-8").lower()
    assert "after a leap" not in page.read_text("utf-8") and not sprung.exists()

    own = ("--plugin", EXAMPLES / "leapfrog.py")
    assert 0 < measures(*own, "describe", copy)["leapfrog_hits_after_leap"]["value"] < 1
    run(*own, "report", copy)
    assert "Choices of the better frog after a leap" in page.read_text("utf-8")


def test_the_manuals_task_runs_as_printed(tmp_path, monkeypatch):
    page = (EXAMPLES.parent / "docs" / "own-task.md").read_text("utf-8")
    blocks = dict(re.findall(r"^```(py|console)\n(.*?)^```", page, re.M | re.S))
    monkeypatch.chdir(tmp_path)
    Path("coins.py").write_text(blocks["py"], "utf-8")
    for line in blocks["console"].splitlines():
        run(*line.split()[1:])
    assert "In coins, participants" in Path("trial/results/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("old", "new", "failure"),
    [
        ("[step.gap, 2 * step.gap]", "[0, step.gap]", "draws other games"),
        ('"#12894F"', '"oranje"', "oranje"),
        ("Two arms pay", "Two frogs pay", ""),
    ],
)
def test_check_catches_an_edit_that_would_spoil_a_session(study, old, new, failure):
    edit(study / "leapfrog.py", (old, new))
    found = run("check", study, "--no-display", fails=bool(failure), COLUMNS="400")
    assert (failure or "Ready") in found


def test_a_python_steps_column_cannot_be_one_that_exports_overwrite(study):
    shutil.copy(EXAMPLES / "stroop.py", study)
    edit(study / "protocol.toml", ('[[steps]]\nkind = "earnings"', STROOP), ('"ink"', '"task"'))
    assert "column 'task' already" in run("draw", study, fails=True)


def test_a_fault_in_the_task_names_its_line(study):
    edit(study / "leapfrog.py", ("now.argmin()", "now.argmun()"))
    assert "leapfrog.py, line " in run("draw", study, fails=True)


def test_files_that_share_a_name_with_our_parts_do_not_break_the_import(tmp_path):
    for name in ("modeling", "tasks", "sessions", "instruments"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')\n")
    check = "import manyarms; manyarms.fit, manyarms.new, manyarms.Task"
    assert subprocess.run([sys.executable, "-c", check], cwd=tmp_path).returncode == 0
