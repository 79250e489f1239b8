from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.report.content import Table
from manyarms.modeling.report.latex import as_latex
from manyarms.sessions.running.simulated import mark_simulated
from tests.modeling.diagnostics.made import (
    bandit_of,
    bandit_players,
    both_tasks,
    game,
    horizon_players,
    play_bandit,
)
from tests.modeling.report.browser import chromium, seen_in_browser

pytestmark = pytest.mark.filterwarnings("error")
AWKWARD = r"=<script>x</script>&$\frac$"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Both tasks, and a participant whose code is markup, a formula and bad TeX."""
    data = both_tasks()
    names = dict.fromkeys(["P001"], AWKWARD)
    data = replace(
        data,
        participants=data.participants.rename(index=names),
        rounds={task: rows.replace({"participant": names}) for task, rows in data.rounds.items()},
    )
    return manyarms.report(data, tmp_path_factory.mktemp("report"))


def test_the_page_stands_alone_in_a_browser(page, tmp_path):
    seen = seen_in_browser(page, tmp_path)
    assert seen["headings"] == [
        *("Findings", "Data quality", "Bandit behaviour", "Distance from optimal"),
        *("Horizon task", "Models", "Each participant", "Methods"),
    ]
    assert seen["imageWidths"] == [1440] * 8
    assert (seen["requests"], seen["scripts"], seen["deadLinks"]) == ([], 0, 0)
    assert seen["overflow"] <= 0
    assert seen["clipped"] == []
    assert AWKWARD in seen["text"]
    assert "nan" not in seen["text"].split()


def test_the_page_prints(page, tmp_path):
    chromium(tmp_path, f"--print-to-pdf={tmp_path / 'report.pdf'}", page.as_uri())
    assert (tmp_path / "report.pdf").read_bytes().count(b"/Subtype /Image") >= 8


def test_each_exhibit_is_also_saved_in_two_formats(page):
    html, files = page.read_text(encoding="utf-8"), page.parent / "report"
    for folder, kind, suffixes in (
        ("figures", "figure", {".png", ".pdf"}),
        ("tables", "table", {".csv", ".tex"}),
    ):
        saved = list((files / folder).iterdir())
        assert {path.suffix for path in saved} == suffixes
        assert len(saved) == 2 * html.count(f'id="{kind}-')
    people = (files / "tables" / "bandit_by_participant.csv").read_text(encoding="utf-8-sig")
    assert AWKWARD in people
    assert "\n=" not in people


def test_latex_keeps_text_as_text():
    frame = pd.DataFrame({"a_b": ["[1 3]", r"50% & \x $y$"], "p": [0.0001, np.nan]})
    lines = as_latex(Table("name", "#1", frame)).splitlines()
    assert r"\caption{\#1}" in lines
    assert r"{[}1 3] & \textless{} .001 \\" in lines
    assert r"50\% \& \textbackslash{}x \$y\$ & – \\" in lines


def test_findings_and_methods_follow_the_study(tmp_path, command):
    study = mark_simulated(manyarms.new(tmp_path / "study", "study2", participants=4, seed=731))
    for code in study.codes:
        play_bandit(study, code, [0, 0, 0, 1] * 25, [0] * 100)
    stale = study.results / "report" / "figures" / "old_fit.png"
    stale.parent.mkdir(parents=True)
    stale.touch()
    (study.results / "report.html").write_text('<figure id="figure-old_fit">')
    (own := stale.with_name("edited.png")).touch()
    assert command("report", study.folder, "--discount", "0.9")[0] == 0
    html = (study.results / "report.html").read_text(encoding="utf-8")
    for phrase in (
        "4 simulated participants played 800 bandit rounds, in conditions first and second.",
        "chose the best arm in 87.5% of their choices",
        "a game of 100 rounds after 10 for practice, then a game of 100 rounds.",
        "EUR 1 for every 1,500 clicks",
        "example scale for SSR and SSE",
        "seed 731",
        "discount of 0.9,",
        "Marketing Science",
    ):
        assert phrase in html
    assert "Wilson" not in html
    assert own.exists() and not stale.exists()


def test_wilsons_findings(wilson, tmp_path):
    html = manyarms.report(wilson, tmp_path).read_text(encoding="utf-8")
    assert "bonus rose (−1.45 to 8.25 points; t(29) = 5.06, p &lt; .001)" in html
    assert "noise fell from the first free choice to the fifth (t(29) = 6.67" in html
    assert "leave out 1 participant who" in html


def test_a_dataset_without_a_folder_needs_a_destination():
    with pytest.raises(manyarms.ManyarmsError, match="to="):
        manyarms.report(bandit_of(game([1])))


def test_figures_show_the_tables_values_with_labelled_axes():
    data = bandit_players(6, {"20": 20, "50": 50}, arms=8)
    figures = manyarms.figures(data)
    by_round = manyarms.tables(data)["bandit_by_round"].query("group == '50'")
    assert figures["bandit_learning"].axes[1].lines[1].get_ydata() == pytest.approx(
        by_round["hit_rate"].to_numpy().reshape(10, 5).mean(axis=1)
    )
    assert all(
        axes.get_xlabel() and axes.get_ylabel() for axes in figures["bandit_conditions"].axes
    )
    assert figures["bandit_earnings"]._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: bandit_of(game([1])), 1),
        (lambda: bandit_of(game([np.nan] * 3, set="s"), sets={"s": np.ones((3, 3))}), 3),
        (lambda: bandit_of(game([1, 1, 1], rt=np.nan)), 3),
        (lambda: horizon_players(1), 3),
        (lambda: horizon_players(2, noise=1e4), 0),
        (lambda: horizon_players(2, horizons=(1,), conditions=("a", "b")), 3),
    ],
    ids=["one round", "no choice", "no times", "one person", "all excluded", "one horizon"],
)
def test_thin_data_still_give_a_report(make, expected, tmp_path):
    html = manyarms.report(make(), tmp_path).read_text(encoding="utf-8")
    assert html.count("<figure") == expected
