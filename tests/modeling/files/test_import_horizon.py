import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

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
    assert wide.order.value_counts().to_dict() == {"dlpfc, vertex": 12, "vertex, dlpfc": 13}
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


def games(people=2, count=24):
    """A row a trial, with both sides' means and draws."""
    rng, rows = np.random.default_rng(0), []
    for person, game in np.ndindex(people, count):
        length, means = (5, 10)[game % 2], rng.permutation([40, 60])
        forced = rng.permutation([0, 1, *rng.integers(2, size=2)])
        for trial in range(length):
            draws, side = rng.normal(means, 8).round(), [*forced, rng.integers(2)][min(trial, 4)]
            place = (str(person + 1), game + 1, trial + 1, length - 4)
            rows.append((*place, side, draws[side], *means, *draws))
    names = ["participant", "game", "trial", "horizon", "side", "reward"]
    return pd.DataFrame(
        rows, columns=[*names, "mean_left", "mean_right", "draw_left", "draw_right"]
    )


GAMES = games()
PLAYED = list(GAMES)[:6]
THEIRS = GAMES.drop(columns=["mean_left", "mean_right"]).set_axis(
    ["ID", "block", "trial", "Horizon", "chosen", "reward", "reward1", "reward2"], axis=1
)
_PADDING = THEIRS.query("Horizon == 1").assign(trial=lambda rows: rows["trial"] + 5)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (THEIRS, {}),
        (pd.concat([THEIRS, _PADDING[list(THEIRS)[:4]]]).eval("Horizon = Horizon + 4"), {}),
        (THEIRS.assign(Horizon=np.where(THEIRS["Horizon"] == 1, "short", "long")), {}),
        (THEIRS.drop(columns="Horizon"), {}),
        (THEIRS.assign(chosen=THEIRS["chosen"].map({0: "f", 1: "j"})), {}),
        (
            THEIRS.rename(columns={"chosen": "Wahl"}),
            {"arm": "Wahl", "round": "trial", "game": "block"},
        ),
    ],
    ids=["plain", "padded", "labels", "no horizon", "keys", "a bandit's options"],
)
def test_a_long_table_is_known_by_its_design(imported, rows, columns):
    data = imported(rows, columns=columns)
    kept = [*PLAYED, "draw_left", "draw_right"]
    pd.testing.assert_frame_equal(data.horizon[kept], GAMES[kept], check_dtype=False)
    assert data.tasks == ["horizon"] and data.horizon["mean_left"].isna().all()


def test_a_totals_row_does_not_make_it_a_bandit(imported):
    totals = THEIRS.sum(numeric_only=True).to_frame().T.assign(ID="Total")
    data = imported(pd.concat([THEIRS, totals]))
    pd.testing.assert_frame_equal(data.horizon[PLAYED], GAMES[PLAYED], check_dtype=False)


def test_short_free_games_stay_a_bandit(imported):
    rows = THEIRS.drop(columns="Horizon").assign(chosen=THEIRS["block"] % 2)
    assert imported(rows.drop(columns=["reward1", "reward2"])).tasks == ["bandit"]


def test_the_scale_follows_the_units(imported):
    paid = ["reward", "reward1", "reward2"]
    small, large = (
        imported(THEIRS.assign(**THEIRS[paid] * factor)).arms["horizon"] for factor in (0.1, 5)
    )
    assert (large.prior_mean, large.sd) == pytest.approx((50 * small.prior_mean, 50 * small.sd))
    assert (small.prior_mean, small.sd) == pytest.approx((5, 0.8), rel=0.15)


def test_the_wilson_labs_matlab_files(tmp_path, imported):
    (tmp_path / "raw").mkdir()
    for code, own in GAMES.groupby("participant"):
        played = [
            (len(rows), rows.iloc[0][["mean_left", "mean_right"]].to_numpy(float))
            + (rows["side"].to_numpy() + 1, rows["reward"].to_numpy(), np.full(len(rows), 0.8))
            for _, rows in own.groupby("game")
        ]
        unplayed = (5, np.array([40.0, 60]), [], [], [])
        fields = [(name, object) for name in ("gameLength", "mean", "key", "reward", "RT")]
        content = {"subjectID": int(code), "game": np.array([*played, unplayed], fields)}
        savemat(tmp_path / "raw" / f"sub{code}.mat", content)
    kept = list(GAMES)[:8]
    rows = imported(tmp_path / "raw").horizon
    pd.testing.assert_frame_equal(rows[kept], GAMES[kept], check_dtype=False)
    savemat(tmp_path / "other.mat", {"x": [1, 2]})
    with pytest.raises(ManyarmsError, match="a MATLAB file.*writetable"):
        imported(tmp_path / "other.mat")
