"""The tutorial runs as printed, and finds what it says that it finds."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import manyarms

PAGE = (Path(__file__).parent.parent / "docs" / "tutorial.md").read_text(encoding="utf-8")
# `console` blocks need a person, so only files to save and `sh` blocks are steps.
STEP = re.compile(r"(?:Save as `([^`]+)`:\n\n```\w+|^```sh)\n(.*?)^```", re.M | re.S)
EFFECT, NO_EFFECT = "rate_logit~condition=warned", "log_sensitivity~condition=warned"


def quoted(label):
    """The numbers in the page's table row that begins with this label."""
    (row,) = re.findall(rf"^\| `?{re.escape(label)}`? \|(.*)\|$", PAGE, re.M)
    return [float(cell.replace("−", "-")) for cell in row.split("|")]


def test_it_goes_from_an_idea_to_a_report(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file, text in STEP.findall(PAGE):
        if file:
            Path(file).write_text(text, encoding="utf-8")
            continue
        for line in text.splitlines():
            code, out, err = command(*shlex.split(line)[1:])
            assert code == 0, f"{line}\n{out}{err}"

    # The margins allow for another stream of random numbers.
    power = manyarms.Results.open("swaps/results/power").table.set_index("participants")
    for size in (30, 60):
        chance, cost = quoted(str(size))
        assert power.loc[size, "power"] == pytest.approx(chance, abs=0.12)
        assert power.loc[size, "cost"] == pytest.approx(cost, rel=0.02)

    measures = pd.read_csv("rehearsal/results/describe.csv").set_index(["measure", "group"])[
        "value"
    ]
    assert measures["hit_rate", "warned"] > measures["hit_rate", "plain"] > 0.6

    fit = manyarms.Fit.open("rehearsal/results/fits/delta")
    assert fit.converged
    found = fit.parameters.set_index("name")
    truth = pd.read_csv("guess.csv").set_index("name")["value"].to_dict() | {NO_EFFECT: 0}
    for name, true in truth.items():
        mean, sd = found.loc[name, ["mean", "sd"]]
        assert true == pytest.approx(mean, abs=3 * sd), name
        assert quoted(name)[0] == pytest.approx(mean, abs=3 * sd), name
    assert found.loc[EFFECT, "low"] > 0

    report = Path("rehearsal/results/report.html").read_text(encoding="utf-8")
    assert re.search(r"learning rate \(logit\) was higher by .{,30} in condition warned", report)
    assert "too close to tell apart" in report
    assert not list(Path("swaps/data").iterdir())
