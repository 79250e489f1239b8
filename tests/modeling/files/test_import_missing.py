import numpy as np
import pandas as pd
import pytest

from manyarms import ManyarmsError
from tests.modeling.files.played import measures, plain, played, switch_rate

ROWS = plain(played(games=2))
MISSED = ROWS["round"].isin([4, 30]) & (ROWS["participant"] == "P2")
RIGHT = ROWS.assign(**{name: ROWS[name].mask(MISSED) for name in ("arm", "reward", "rt")})


def coded(**codes):
    return ROWS.assign(**{n: ROWS[n].astype(object).mask(MISSED, c) for n, c in codes.items()})


def assert_right(data):
    pd.testing.assert_frame_equal(data.bandit[list(RIGHT)], RIGHT, check_dtype=False)


@pytest.mark.parametrize(
    ("codes", "missing"),
    [
        ({"arm": 0, "reward": 0}, [0]),
        ({"arm": 4, "reward": "NA"}, [4]),
        ({"arm": -1, "reward": -1, "rt": -1}, [-1]),
        ({"arm": "timeout", "reward": 0}, ["TIMEOUT"]),
        ({"reward": -99, "rt": 999}, [-99, 999]),
        ({"reward": "miss"}, ["miss"]),
    ],
)
def test_a_code_is_a_question_that_its_option_settles(imported, codes, missing):
    with pytest.raises(ManyarmsError, match=" ".join(f"--missing {code}" for code in missing)):
        imported(coded(**codes))
    assert_right(imported(coded(**codes), missing=missing))


@pytest.mark.parametrize("code", [0, -1])
def test_the_code_for_no_choice_spares_equal_rewards(imported, code):
    rows = ROWS.assign(reward=np.where(ROWS["reward"] > 50, 1, code))
    data = imported(rows.assign(arm=rows["arm"].mask(MISSED, code)), missing=code)
    assert list(data.bandit["reward"].dropna()) == list(rows["reward"][~MISSED])


def test_a_jackpot_may_be_real_and_does_not_move_the_scale(imported):
    rows = ROWS.assign(reward=ROWS["reward"].mask(ROWS.index == 7, 5500))
    with pytest.raises(ManyarmsError, match="line 8: reward is 5500.*--missing none"):
        imported(rows)
    data, usual = imported(rows, missing="none"), imported(ROWS).arms["bandit"]
    assert data.bandit["reward"].max() == 5500
    assert data.arms["bandit"].sd == pytest.approx(usual.sd, rel=0.05)


def test_a_safe_arm_that_pays_nothing_is_an_arm(imported):
    rows = plain(played(means=(5, 0)))
    assert (
        imported(rows.assign(reward=rows["reward"] * (rows["arm"] == 1))).arms["bandit"].count == 2
    )


def test_a_running_total_is_a_question(imported):
    totals = ROWS.groupby(["participant", "game"])["reward"].cumsum()
    with pytest.raises(ManyarmsError, match="running total"):
        imported(ROWS.drop(columns="reward").assign(points=totals))


def test_a_word_that_was_mistyped_once_is_no_arm(imported):
    words = ROWS["arm"].map({1: "ash", 2: "elm", 3: "oak"})
    with pytest.raises(ManyarmsError, match="'OKA' is not one of the arms ASH, ELM, OAK"):
        imported(ROWS.assign(arm=words.mask(ROWS.index == 9, "oka")))


def test_a_persons_column_may_have_gaps(imported):
    age = ROWS["participant"].str[1].astype(int) + 20
    rows = ROWS.assign(
        age=age.astype(str).mask(ROWS.index == 0, "NA").mask(ROWS.index == 5, "21.0"),
        height=(age + 150).mask(ROWS.duplicated("participant")),
        warning=np.where(ROWS["round"] == 7, "slow", ""),
    )
    people = imported(rows).participants.drop(columns="condition")
    assert people.to_dict("list") == {"age": [21, 22, 23, 24], "height": [171, 172, 173, 174]}


def test_a_code_among_traits_is_a_question(imported):
    traits = pd.DataFrame({"id": [f"P{n}" for n in range(1, 6)], "age": [20, -99, 25, 31, 22]})
    with pytest.raises(ManyarmsError, match="age is -99"):
        imported(ROWS, traits)
    assert list(imported(ROWS, traits, missing=-99).participants["age"].dropna()) == [20, 25, 31]


@pytest.mark.parametrize("case", [str, str.upper])
def test_psychopy_builder(imported, case):
    rows = []
    for code, own in RIGHT.groupby("participant"):
        about = {"participant": code, "session": "001", "psychopyVersion": "2024.2.4"}
        rows.append(about | {"welcome.keys": "space", "welcome.rt": 9.5})
        practice = {"practice.thisN": 0, "mouse.clicked_name": "['oak']", "points": 3}
        rows.append(about | practice | {"mouse.time": "[4.0]"})
        for row in own.itertuples():
            name = {1: "['ash']", 2: '["elm"]', 3: "['oak']"}.get(row.arm, "[]")
            loops = {"trials.thisN": row.round - 1, "blocks.thisN": row.game - 1}
            response = {"mouse.clicked_name": name, "mouse.time": f"[{row.rt}]".replace("nan", "")}
            rows.append(about | loops | response | {"points": row.reward})
            if row.round == 30:
                rows.append(about | {"blocks.thisN": row.game - 1, "rest.keys": "space"})
    data = imported(pd.DataFrame(rows).rename(columns=case))
    assert_right(data)
    assert list(data.participants) == ["condition"]


@pytest.mark.parametrize("tagged", [True, False])
def test_jspsych(imported, tagged):
    rows = []
    for row in RIGHT.itertuples():
        about = {"subject_id": row.participant, "trial_type": "html-button-response"}
        rows.append(about | {"task": "fixation", "response": "null", "rt": "null"})
        played = {"response": row.arm - 1, "reward": row.reward, "rt": round(row.rt * 1000, 1)}
        played = {name: "null" if np.isnan(value) else value for name, value in played.items()}
        rows.append(about | {"task": "choice", "game": row.game} | played)
        rows.append(about | {"task": "rest", "response": 0, "rt": 5000})
    table = pd.DataFrame(rows).rename_axis("trial_index")
    data = imported(table if tagged else table.drop(columns="task"))
    assert_right(data)
    assert measures(data)["switch_rate"] == pytest.approx(switch_rate(RIGHT))
