"""The report on results that the real commands saved, from runs far too short to converge."""

import json
import shutil
from math import exp

import pandas as pd
import pytest

import manyarms
from manyarms.sessions.running.simulated import mark_simulated, play_simulated
from tests.modeling.report.browser import seen_in_browser

BRIEFLY = {"chains": 2, "warmup": 20, "draws": 20}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modelled") / "study"
    study = mark_simulated(manyarms.new(folder, "study3", participants=9, seed=1))
    for code in study.codes[1:]:
        play_simulated(study, code, seed=1)
    manyarms.compare(folder, ["eei-ewa", "eei-ewa-no-traits"], validate=["temporal"], **BRIEFLY)
    return folder


@pytest.fixture
def study(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "study")


def findings_and_rest(page):
    _, findings, *rest = page.read_text(encoding="utf-8").split("<section")
    return findings, "".join(rest)


def test_an_unconverged_fit_is_marked_everywhere_and_gives_no_finding(study):
    findings, rest = findings_and_rest(manyarms.report(study))
    assert "Not converged, so not to be relied on: eei-ewa and eei-ewa-no-traits." in findings
    assert "divides the rounds" not in findings
    assert "no ranking is given" in findings and "log predictive density" not in findings
    assert rest.count("; not converged)") == 2

    tables = study / "results" / "report" / "tables"
    for name in ("eei-ewa_typical", "eei-ewa_transitions", "eei-ewa-no-traits_parameters"):
        assert set(pd.read_csv(tables / f"{name}.csv")["status"]) == {"NOT CONVERGED"}
    for name in ("comparison", "validation_bandit_temporal"):
        assert "NOT ALL CONVERGED" in (tables / f"{name}.tex").read_text(encoding="utf-8")
    modelled = [f for name, f in manyarms.figures(study).items() if not name.startswith("bandit")]
    assert len(modelled) == 9
    assert all("do not rely" in figure.get_suptitle() for figure in modelled)


def test_a_converged_fit_gives_findings(study, tmp_path):
    for path in study.glob("results/**/record.json"):
        record = json.loads(path.read_text().replace('"converged": false', '"converged": true'))
        record["summary"]["verdict"] = "Converged."
        for table in record["tables"].values():
            if "converged" in table:
                table["converged"] = [True] * len(table["converged"])
        path.write_text(json.dumps(record))
    page = manyarms.report(study)
    findings, rest = findings_and_rest(page)
    assert "The eei-ewa model divides the rounds into explore" in findings
    assert "On held-out later rounds, eei-ewa" in findings
    assert "CONVERGED" not in rest
    assert "2 chains, 20 warm-up steps each, seed 0" in rest
    seen = seen_in_browser(page, tmp_path)
    assert seen["overflow"] <= 0 and not seen["clipped"]
    moves = pd.read_csv(page.with_name("report") / "tables/eei-ewa_transitions_by_condition.csv")
    assert moves["condition"].value_counts().to_dict() == dict.fromkeys([20, 50, 100, 200], 6)


def test_results_on_older_data_are_withheld(study):
    opened = mark_simulated(study)
    play_simulated(opened, opened.codes[0], seed=1)
    findings, rest = findings_and_rest(manyarms.report(study))
    assert "The data have changed since these were fitted" in findings
    assert "The data have changed since “manyarms compare” was run" in findings
    assert "OUT OF DATE" in rest
    files = {path.stem for path in (study / "results" / "report").rglob("*.*")}
    assert not [name for name in files if name.startswith(("eei-ewa", "compar", "valid"))]


@pytest.mark.slow
def test_contrasts_profiles_recovery_and_power_are_shown(study):
    manyarms.contrast(study, traits=[], **BRIEFLY)
    manyarms.profiles(study, fit=manyarms.fit(study, **BRIEFLY))
    manyarms.recover(study, studies=3, length=20, confusion=["ewa", "eei-ewa"], **BRIEFLY)
    manyarms.power(study, {"exploit_gap~maximiz": 0.3}, studies=10, participants=[8, 16])
    _, rest = findings_and_rest(manyarms.report(study))
    for name in ("contrasts", "profiles", "recovery", "recovery_confusion", "power"):
        assert f'id="table-{name}"' in rest
    assert 'id="figure-contrasts_transitions"' in rest
    assert all(f'id="table-eei-ewa@{n}_transitions"' in rest for n in (20, 50, 100, 200))


@pytest.mark.slow
def test_a_horizon_fit_is_put_in_points_and_as_a_ratio(wilson, tmp_path):
    study = shutil.copytree(wilson, tmp_path / "wilson")
    means = manyarms.fit(study, "horizon-logistic").parameters.set_index("name")["mean"]
    findings, _ = findings_and_rest(manyarms.report(study))
    assert f"horizon 6 adds {10 * means['directed[6]']:.2f} [" in findings
    assert f"multiplies noise by {exp(means['random[6]']):.2f} [" in findings
