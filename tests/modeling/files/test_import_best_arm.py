import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms import ManyarmsError
from tests.modeling.files.played import audit_text, hits, measures, plain, played

ROWS = played(games=2)
MEANS, DRAWS = ["mu1", "mu2", "mu3"], ["reward1", "reward2", "reward3"]


def test_nothing_says_which_arm_is_best(imported):
    data = imported(plain(ROWS))
    assert measures(data)[["hit_rate", "regret", "excess_exploration"]].isna().all()
    assert "best arm is unknown" in audit_text(data)


@pytest.mark.parametrize(
    ("names", "stem", "source"),
    [
        (dict(zip(MEANS, ["Mean_A", "Mean_B", "Mean_C"], strict=True)), "mu", "means"),
        (dict(zip(MEANS, ["arm0_mean", "arm1_mean", "arm2_mean"], strict=True)), "mu", "means"),
        ({name: name for name in MEANS + DRAWS}, "mu", "means"),
        (dict(zip(DRAWS, ["reward_c1", "reward_c2", "reward_c3"], strict=True)), "reward", "draws"),
        (dict(zip(DRAWS, ["payoff3", "payoff1", "payoff2"], strict=True)), "reward", "draws"),
    ],
)
def test_means_come_before_draws(imported, names, stem, source):
    data = imported(plain(ROWS).join(ROWS[list(names)].rename(columns=names)))
    values = ROWS.filter(regex=rf"^{stem}\d").to_numpy()
    regret = (values.max(axis=1) - values[range(len(ROWS)), ROWS["arm"] - 1]).mean()
    assert list(measures(data)[["hit_rate", "regret"]]) == pytest.approx(
        [hits(ROWS, stem).mean(), regret]
    )
    assert f"best arm comes from each arm’s {source}" in audit_text(data)


def test_means_keep_their_arms_whatever_order_the_arms_are_listed_in(imported):
    data = imported(ROWS.drop(columns=DRAWS), arms=[2, 3, 1])
    assert measures(data)["hit_rate"] == pytest.approx(hits(ROWS).mean())


@pytest.mark.parametrize(
    "column",
    [
        {"correct": hits(ROWS) * 1},
        {"Accuracy": np.where(hits(ROWS), "TRUE", "FALSE")},
        {"best_arm": ROWS[MEANS].to_numpy().argmax(axis=1) + 1},
        {"correct": ROWS[MEANS].to_numpy().argmax(axis=1) + 1},
    ],
)
def test_a_column_of_correct_choices_or_of_best_arms(imported, column):
    found = measures(imported(plain(ROWS).assign(**column)))
    assert found["hit_rate"] == pytest.approx(hits(ROWS).mean())
    assert np.isnan(found["regret"])


def test_ties(imported):
    rows = pd.DataFrame({"id": "a", "choice": [1, 2, 3, 1], "reward": [4, 6, 1, 5]})
    rows[MEANS] = [[5, 5, 1], [5, 5, 1], [5, 5, 1], [3, 3, 3]]
    assert measures(imported(rows))["hit_rate"] == pytest.approx(2 / 3)


def test_chances_of_winning_become_expected_rewards(imported):
    rows = pd.DataFrame({"id": "a", "choice": [1, 2, 2, 2], "reward": [10, 0, 10, 10]})
    found = measures(imported(rows.assign(p1=0.2, p2=0.8)))
    assert list(found[["hit_rate", "regret"]]) == pytest.approx([0.75, 1.5])


TWO = played(means=(40, 60), games=2)
_LAST = (TWO["mu2"] > TWO["mu1"]) * 1


@pytest.mark.parametrize(
    ("rows", "option", "columns"),
    [
        (
            plain(TWO).assign(mu1=TWO["mu2"], mu2=TWO["mu1"]),
            "--column means=mu2,mu1",
            {"means": "mu2,mu1"},
        ),
        (
            plain(TWO).assign(reward1=TWO["mu1"], reward2=TWO["mu2"]),
            "--column means=reward1,reward2",
            {"means": ["reward1", "reward2"]},
        ),
        (
            TWO.assign(arm=TWO["arm"].map({1: "f", 2: "j"})),
            "--column means=mu1,mu2",
            {"means": "mu1,mu2"},
        ),
        (
            plain(TWO).assign(arm=TWO["arm"] - 1, correct=_LAST),
            "--column best=correct",
            {"best": "correct"},
        ),
        (
            plain(TWO).assign(reward=hits(TWO) * 1, correct=hits(TWO) * 1),
            "--column correct=correct",
            {"correct": "correct"},
        ),
    ],
    ids=["swapped", "not draws", "keys", "an arm", "a win"],
)
def test_a_doubtful_source_is_a_question_that_its_option_settles(imported, rows, option, columns):
    with pytest.raises(ManyarmsError, match=option):
        imported(rows)
    assert measures(imported(rows, columns=columns))["hit_rate"] == pytest.approx(hits(TWO).mean())


def test_the_published_layout_is_doubted_if_its_first_arm_pays_least(imported):
    rows = plain(played()).rename(columns={"arm": "picks", "reward": "results"})
    with pytest.raises(ManyarmsError, match="--arms 2,3,1"):
        imported(rows)


def test_benchmarks_use_what_people_saw(imported, write):
    draws = write("d.csv", "Round,A,B", "1,0,40", "2,70,40", "3,60,40")
    rows = pd.DataFrame({"id": [*"aaabbb"], "choice": 1, "reward": [61, 70, 60, 61, 70, 90]})
    games = manyarms.tables(imported(rows, draws, arms=[1, 2]))["bandit_by_participant"]
    assert list(games["perfect_total"]) == [191, 221]


@pytest.mark.parametrize(
    ("told", "known"),
    [
        ("labelled_set as set.", False),
        ("picks as arm, results as reward.", True),
        ("x. The choices 2, 1, 3 became arms 1 to 3.", True),
        ("x. The choices ELM, ASH, OAK became arms 1 to 3.", False),
    ],
)
def test_a_study_that_the_release_imported_follows_the_same_rule(tmp_path, told, known):
    released = Path(__file__).parents[2] / "released" / "imported-bandit"
    audit = shutil.copytree(released, tmp_path / "s") / "import-audit.csv"
    pd.read_csv(audit).replace("labelled_set as set.", told, regex=True).to_csv(audit, index=False)
    assert measures(tmp_path / "s")["hit_rate"] == pytest.approx(
        0.325 if known else np.nan, nan_ok=True
    )


@pytest.mark.parametrize(
    ("files", "columns", "expected"),
    [
        ("gershman2018/data1.csv", {}, (45, 900, 0.1998, 0.7162)),
        ("gershman2018/data2.csv", {}, (44, 880, 0.2597, 0.8290)),
        (
            "hddm/rlddm_data.csv",
            {"arm": "response", "game": "split_by", "correct": "response"},
            (28, 84, 0.2712, 0.6559),
        ),
    ],
)
def test_public_data(real_data, imported, files, columns, expected):
    found = measures(imported(real_data / files, columns=columns))
    names = ["participants", "games", "switch_rate", "hit_rate"]
    assert list(found[names]) == pytest.approx(expected, abs=5e-5)


def test_two_sessions_of_a_restless_bandit(real_data, imported):
    data = imported(real_data / "witte")
    rounds = data.bandit.assign(
        switch=data.bandit.groupby(["participant", "game"])["arm"].diff().abs().clip(upper=1),
        hit=data.arms["bandit"].best_in(data.bandit)[
            range(len(data.bandit)), data.bandit["arm"].astype(int) - 1
        ],
    ).groupby("session")
    assert list(rounds["participant"].nunique()) == [236, 177]
    assert list(rounds["switch"].mean()) == pytest.approx([0.3029, 0.2854], abs=5e-5)
    assert list(rounds["hit"].mean()) == pytest.approx([0.5210, 0.5446], abs=5e-5)
