"""Findings, methods and figures of fits, from made-up estimates whose right words are known."""

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.models import catalogue
from manyarms.modeling.models.registry import is_built_in
from manyarms.modeling.report import model_figures
from manyarms.modeling.report.content import Table
from manyarms.modeling.report.latex import as_latex
from manyarms.modeling.report.model_findings import contrast_findings, estimate, fit_findings
from manyarms.modeling.report.vocabulary import Vocabulary, equations
from tests.modeling.report.browser import seen_in_browser
from tests.modeling.toy_games import any_family

MODELS = [
    *(name for name, family in catalogue.MODELS.items() if is_built_in(family)),
    *("delta+ddm", "hybrid+perseveration+ddm", "ewa+lapse", "horizon-kalman+ddm"),
    *("delta+asymmetric+decay+perseveration+lapse", "kalman+bonus+scaled-noise"),
    *("horizon-logistic", "horizon-kalman"),
]


def estimates(*rows):
    table = pd.DataFrame(rows, columns=["name", "kind", "mean", "sd"])
    return table.assign(low=table["mean"] - 2 * table["sd"], high=table["mean"] + 2 * table["sd"])


def findings(*rows, model="delta", **summary):
    usual = {"traits": ["age", "condition=b"], "trait_sds": {"age": 10}, "example_traits": []}
    fit = manyarms.Fit(usual | summary | {"model": model}, {"parameters": estimates(*rows)})
    return " ".join(fit_findings(fit, ["a", "b"]))


@pytest.mark.parametrize("model", MODELS)
def test_every_parameter_has_words_and_every_model_its_equations(model):
    words = Vocabulary({"model": model})
    family = any_family(model, 2)
    names = family.effects + family.shared + words.words["natural"]
    labels = [words.label(name) for name in names]
    assert len(set(labels)) == len(names)
    assert not [label for label in labels if label in names or "_" in label or "[" in label]
    paragraphs = equations([words])
    assert paragraphs and all(model in text and "{" not in text for text in paragraphs)


def test_equations_follow_each_variant():
    models = ("ewa", "eei", "discounted-eei-ewa-0.7")
    (text,) = equations(Vocabulary({"model": model}) for model in models)
    assert "In ewa, there is one sensitivity" in text and "In eei, ρ = φ = 1" in text
    assert "In eei and discounted-eei-ewa-0.7, a hidden Markov chain" in text
    assert text.endswith("in that mean by 0.7.")


def test_a_finding_has_its_parameter_direction_size_and_interval():
    text = findings(
        ("rate_logit~age", "trait", -0.05, 0.01),
        ("log_sensitivity~condition=b", "trait", 1.0, 0.2),
        ("retest:rate_logit", "retest", 0.6, 0.1),
    )
    for sentence in (
        "The learning rate (logit) was lower by 0.50 [0.30, 0.70] for each SD more of age, or "
        "0.050 [0.030, 0.070] for each unit.",
        "The choice sensitivity (log) was higher by 1.00 [0.60, 1.40] in condition b than in "
        "condition a.",
        "across sessions at 0.60 [0.40, 0.80] for the learning rate (logit).",
    ):
        assert sentence in text


def test_one_interval_in_forty_that_just_excludes_zero_is_not_a_finding():
    nothing = [(f"log_sensitivity~x{n}", "trait", 0.0, 1.0) for n in range(39)]
    text = findings(("rate_logit~age", "trait", 0.022, 0.01), *nothing)
    assert text.startswith("We examined 40 effects of traits. None holds")
    assert "Tentative only, since chance alone puts about 2.0 of 40" in text


def test_a_headline_is_in_the_studys_own_units():
    rows = [("directed[6]", "intercept", 1.0, 0.1), ("random[6]", "intercept", np.log(2), 0.0)]
    text = findings(*rows, model="horizon-logistic", reward_scale={"unit": 0.1})
    assert "adds 1.00 [0.80, 1.20] points" in text and "multiplies noise by 2.00" in text
    assert estimate([0.24, 0.002, 0.48]) == "0.240 [0.002, 0.480]"
    assert estimate([0.00012, 0.0001, 0.00014]) == "0.000120 [0.000100, 0.000140]"


def test_a_contrast_names_a_transition():
    table = estimates(("P(explore→exploit | good)", "transition", -0.2, 0.05))
    words = Vocabulary({"model": "eei-ewa"})
    assert contrast_findings(table.assign(contrast="b - a"), words, ["a", "b"])[0] == (
        "The chance of explore → exploit after a good reward was lower by 0.20 [0.10, 0.30] in "
        "condition b than in condition a."
    )
    assert r"$\rightarrow$ $\lambda$" in as_latex(Table("name", "→ λ", table))


def test_the_band_of_a_strategy_is_over_participants():
    explore = {"participant": [*"aabbcc"], "smoothed_explore": [0.3, 0.5, 0.5, 0.5, 0.6, 0.6]}
    states = pd.DataFrame(explore).assign(round=2, after="good")
    band = model_figures.strategies(states).axes[1].collections[0].get_paths()[0].vertices[:, 1]
    assert [band.min(), band.max()] == pytest.approx([0.2516, 0.7484], abs=1e-4)


def test_two_sessions_of_an_imported_study_from_command_to_page(tmp_path, command):
    """Rewards of about 0.5, no best arm and no payment terms."""
    rng, study = np.random.default_rng(0), tmp_path / "study"
    index = pd.MultiIndex.from_product([range(1, 9), [1, 2], range(1, 21)])
    rows = index.to_frame(index=False, name=["participant", "session", "round"])
    rows = rows.assign(arm=rng.integers(1, 4, 320), reward=rng.normal(0.5, 0.1, 320).round(3))
    manyarms.import_files(rows, str(study))
    people = {"participant": range(1, 8), "<i>age": range(20, 27), "height": 170}
    pd.DataFrame(people).to_csv(study / "participants.csv", index=False)
    traits = ["<i>age", "height", "session"]
    code, printed, _ = command("fit", study, "--model", "delta", "--traits", ",".join(traits))
    assert code == 0
    for words in ("tau_within:", "retest:", "one SD", "height is left out", "results/fits/delta."):
        assert words in printed

    fit = manyarms.fit(str(study), "delta", traits=traits)
    assert [axes.get_xlabel() for axes in fit.plot().axes] == [
        "Learning rate",
        "Choice sensitivity",
    ]
    assert len(fit.plot("within_people").axes[0].lines) == 7 + 1
    with pytest.raises(manyarms.ManyarmsError, match="trait_effects"):
        fit.plot("strategies")

    manyarms.fit(study, "delta", draws=10)
    manyarms.profiles(study, fit=str(study / "results/fits/delta"))
    manyarms.power(study, {"rate_logit~session=2": 0.5}, model="delta", studies=5)
    seen = seen_in_browser(manyarms.report(study), tmp_path)
    for words in (
        "from the fit in results/fits/delta (7 participants; predictors <i>age and session 2",
        "leaves out 1 participant (lacks <i>age, height), with the code 8.",
        "correlated across sessions",
        "Q + α(r − Q)",
        "Exponential(1) on SDs between and within people",
        "entered the equations with a mean of 50 and an SD of 15",
        "a change of 0.5 in the learning rate (logit) in session 2",
        "The typical one had learning rate = 0.5",
    ):
        assert words in seen["text"]
    assert "Not converged, so" not in seen["text"] and not seen["clipped"]
    tables = study / "results/report/tables"
    assert "hit_rate" not in pd.read_csv(tables / "profiles.csv")
    assert not pd.read_csv(tables / "power.csv").filter(like="cost").size
