import json
import re

import numpy as np
import pytest

import manyarms

FAMILIES = {
    "eei-ewa": ("bandit", 40),
    "delta+asymmetric+decay+perseveration+lapse": ("bandit", 40),
    "kalman+bonus+scaled-noise": ("bandit", 40),
    "hybrid": ("short-games", None),
    "restless": ("restless", 60),
    "delta+ddm": ("reversal", 60),
    "hybrid+ddm": ("short-games", None),
    "horizon-logistic+ddm": ("horizon-short", 80),
    "horizon-logistic": ("horizon-short", 80),
    "horizon-kalman": ("horizon-short", 80),
}


def test_the_command_needs_no_data_and_reports_every_parameter(tmp_path, command):
    study = manyarms.new(tmp_path / "study", participants=6, seed=1).folder
    options = ("--studies", 3, "--rounds", 20, "--warmup", 100, "--draws", 50)
    code, printed, _ = command("recover", study, *options, "--json")
    rows = json.loads(printed)
    assert code == 0 and {"rho", "tau:phi_logit"} < {row["name"] for row in rows}
    assert np.mean([row["coverage"] for row in rows]) > 0.75
    states = manyarms.Results.open(study / "results/recover").tables["states"]
    assert states["rounds"].sum() == 3 * 6 * 20


def test_distinct_models_are_told_apart(tmp_path):
    study = manyarms.new(tmp_path / "study", participants=8, seed=1).folder
    sticky = "delta+perseveration"
    found = manyarms.recover(
        study,
        sticky,
        values={"perseveration": 2},
        studies=3,
        confusion=["delta", sticky],
        warmup=200,
    )
    shares = found.tables["confusion"].set_index(["simulated", "fitted"])["share"]
    assert shares[sticky, sticky] == 1 and shares["delta"].sum() == 1
    assert found.tables["individuals"].set_index("name")["correlation"]["perseveration"] > 0.4


def two_conditions(folder, preset, labels="ab"):
    """Sixteen people, who play the preset's game once under each label."""
    study = manyarms.new(folder, preset, participants=16, seed=1).folder
    text = (study / "protocol.toml").read_text(encoding="utf-8")
    pattern = r'\[\[steps]]\n(kind = "(bandit|horizon)"\n(.+\n)+(\n\[steps.rewards]\n(.+\n)+)?)'
    step, settings = re.search(pattern, text).group(0, 1)
    settings = settings.replace("games = 20", "games = 6").replace("break_every = 10\n", "")
    deadline = "deadline_seconds = 3\n" * (preset == "reversal")
    twice = "".join(
        f'[[steps]]\nname = "game_{x}"\ncondition = "{x}"\n{deadline}{settings}\n' for x in labels
    )
    (study / "protocol.toml").write_text(text.replace(step, twice), encoding="utf-8")
    manyarms.draw(study)
    return study


@pytest.mark.slow
@pytest.mark.parametrize("model", FAMILIES)
def test_intervals_cover_truths_drawn_from_the_prior(model, tmp_path):
    preset, length = FAMILIES[model]
    if model in ("horizon-logistic", "horizon-kalman"):
        pytest.xfail("The prior gives players almost no noise; their fits diverge and take hours")
    study = two_conditions(tmp_path / "study", preset, "a" if "ddm" in model else "ab")
    found = manyarms.recover(study, model, studies=100, length=length)
    estimates = found.tables["estimates"]
    covered = estimates["true"].between(estimates["low"], estimates["high"])
    by_study = covered.groupby(estimates["study"]).mean()
    print(f"{model}: {by_study.mean():.3f} ± {by_study.sem():.3f}", found.summary["verdict"])
    print(f"individuals {found.tables['individuals']['coverage'].mean():.3f}")
    print(found.table[["coverage", "rank_p"]].min().to_dict(), len(found.table))
    assert by_study.mean() == pytest.approx(0.95, abs=3 * by_study.sem())
    # Each limit would be passed by chance about once in a hundred runs.
    assert found.table["coverage"].min() >= 0.86
    assert found.table["rank_p"].min() > 0.01 / len(found.table)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["horizon-logistic", "horizon-kalman"])
def test_intervals_cover_the_published_horizon_values(model, tmp_path):
    preset, length = FAMILIES[model]
    study = two_conditions(tmp_path / "study", preset)
    found = manyarms.recover(study, model, values="published", studies=40, length=length)
    assert found.table["coverage"].mean() > 0.92 and found.summary["unconverged"] <= 2
