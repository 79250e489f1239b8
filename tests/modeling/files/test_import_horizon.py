import pandas as pd
import pytest

import manyarms
from manyarms import ManyarmsError

SIDES, REWARDS = [0, 1, 1, 1, 0], [41, 62, 58, 104, 39]
TRIALS = list(enumerate(zip(SIDES, REWARDS, strict=True)))
WIDE_HEADER = "subjectID,gameLength,uc,m1,m2,r1,r2,r3,r4,r5,c1,c2,c3,c4,c5,rt5"
WIDE_GAME = "s1,5,3,40,60,41,62,58,104,39,1,2,2,2,1,0.5"
LAYOUTS = {
    "wide": [f"stimulation,{WIDE_HEADER}", f"sham,{WIDE_GAME}"],
    "long": [
        "group,participant,task,trial,choice,reward,RT,expected_reward0,expected_reward1,forced_choice,horizon",
        *(f"sham,s1,0,{n},{side},{reward},0.5,40,60,{n < 4},5" for n, (side, reward) in TRIALS),
    ],
    "online": [
        "Group,Subject,Block,Trial,Horizon,Info,mu_L,mu_R,delta,Choice,RT,Accuracy,Outcome",
        *(
            f"sham,s1,1,{n + 1},5,1,40,60,20,{1 - side},500,1,{reward}"
            for n, (side, reward) in TRIALS
        ),
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_game(write, imported, layout):
    rows = imported(write("h.csv", *LAYOUTS[layout])).horizon
    expected = [["s1", "sham", 1, n + 1, 1, side, reward, 40, 60] for n, (side, reward) in TRIALS]
    assert rows.loc[:, :"mean_right"].drop(columns="rt").to_numpy().tolist() == expected
    assert rows["rt"].iloc[-1] == 0.5


def test_the_published_files(wilson, toghi):
    long, wide = manyarms.load(wilson), manyarms.load(toghi)
    assert (len(long.participants), len(long.horizon), long.groups) == (31, 74_400, [])
    assert long.horizon.iloc[0, :10].tolist() == ["0", "", 1, 1, 1, 1, 66, 1.849054, 40, 70]
    assert (len(wide.participants), len(wide.horizon), wide.groups) == (
        25,
        72_000,
        ["dlpfc", "vertex"],
    )
    assert wide.order.value_counts().to_dict() == {"dlpfc, vertex": 13, "vertex, dlpfc": 12}
    assert list(wide.horizon["side"][:10]) == [0, 0, 0, 1, 1, 0, 1, 1, 0, 1]


def test_games_that_are_numbered_afresh_in_each_block_stay_apart(write, imported):
    file = write("h.csv", f"block,game,{WIDE_HEADER}", f"2,1,{WIDE_GAME}", f"1,1,{WIDE_GAME}")
    assert list(imported(file).horizon["game"]) == [1] * 5 + [2] * 5


def test_a_game_without_a_forced_trial_is_set_aside(write, imported):
    data = imported(
        write("h.csv", WIDE_HEADER, WIDE_GAME.replace("1,2,2,2", "1,NA,2,2"), WIDE_GAME)
    )
    assert set(data.horizon["game"]) == {2}
    assert "incomplete games" in {finding.topic for finding in data.findings}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([WIDE_HEADER, WIDE_GAME.replace("1,2,2,2", "0,1,1,1")], "line 2: c1 is '0'"),
        ([WIDE_HEADER, WIDE_GAME.replace("s1,5", "s1,10")], "no column 'c6'"),
        ([line.rsplit(",", 1)[0] for line in LAYOUTS["long"]], "no column 'horizon'"),
    ],
)
def test_bad_input_is_named(write, imported, lines, cause):
    with pytest.raises(ManyarmsError, match=f"h.csv.*{cause}"):
        imported(write("h.csv", *lines))


def test_a_loaded_table_loads_again(write):
    rows = manyarms.load(write("h.csv", *LAYOUTS["online"])).horizon
    pd.testing.assert_frame_equal(manyarms.load(rows).horizon, rows)
