import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import manyarms
from manyarms import ManyarmsError
from manyarms.modeling.data.loading import audit
from manyarms.table_files import table_bytes

HEADER = "Rounds,usercode,picks,results,time_spent"
TRAITS = "usercode,bomb_test,crra,SSR,SSE,maximiz,gameReward"


def game(code, rounds=3, first=1):
    return [f"{first + n},{code},{n % 3 + 1},{60 - n % 3 * 10},0.5" for n in range(rounds)]


def found(data, topic):
    cells = audit(data).query("topic == @topic")["participant"]
    return [code for cell in cells for code in cell.split(", ")]


def test_study_1_and_its_faults(study1):
    data = manyarms.load(study1)
    assert (len(data.participants), len(data.bandit)) == (89, 8900)
    assert data.traits == ("log_crra", "SSR", "SSE", "maximiz")
    assert (data.bandit["round"].min(), data.bandit["round"].max(), data.groups) == (1, 100, [])
    moved = data.bandit.query("set != labelled_set").groupby("participant")["set"].first()
    by_number = dict(zip(data.participants.loc[moved.index, "userid"], moved, strict=True))
    assert by_number == {5: "set3", 30: "set2", 39: "set1", 71: "set3", 88: "set3"}
    assert found(data, "set label") == list(moved.index)
    (draw,) = audit(data).query("topic == 'draws'")["message"]
    assert "set3, round 13, arm 1 has 0, but paid 61" in draw
    assert data.arms["bandit"].sets["set3"][12, 0] == 61


def test_study_2_has_two_games_whose_sets_are_found_from_the_rewards(write, imported):
    rows = ["2,a,1,71,1,Second", "1,a,2,42,1,First", "1,a,3,33,1,Second", "2,a,1,64,1,First"]
    draws = ["1,61,42,23,set1", "2,64,45,26,set1", "2,71,52,36,set2", "1,70,51,33,set2"]
    data = imported(
        write("r.csv", f"\ufeff{HEADER},Business_sim", *rows),
        write("d.csv", "Round,A,B,C,Set", *draws),
    )
    assert data.bandit[["condition", "game", "set", "round", "reward"]].to_numpy().tolist() == [
        ["First", 1, "set1", 1, 42],
        ["First", 1, "set1", 2, 64],
        ["Second", 2, "set2", 1, 33],
        ["Second", 2, "set2", 2, 71],
    ]
    assert data.participants.loc["a", "condition"] == ""


def test_study_3_takes_the_length_as_the_condition(write, imported):
    absent = [f"{n},ghost,NA,NA,NA" for n in range(1, 51)]
    padded = [*game("c", 20), *(f"{n},c,NA,NA,NA" for n in range(21, 101))]
    data = imported(write("r.csv", HEADER, *game("a", 20), *game("b", 100), *absent, *padded))
    assert data.participants["condition"].to_dict() == {"a": "20", "b": "100", "c": "20"}
    assert len(data.bandit) == 140
    assert found(data, "no choices") == ["ghost"]


def test_files_may_count_from_0_or_from_1(write, imported):
    data = imported(
        write("0.csv", HEADER, *game("a", first=0), *game("c")), write("1.csv", HEADER, *game("b"))
    )
    assert list(data.bandit["round"]) == [1, 2, 3] * 3


def test_a_bad_time_or_trait_costs_no_round(write, imported):
    rounds = write("r.csv", HEADER, "1,a,1,60,-2159.3", "2,a,1,61,oops", "3,a,2,50,0.7", *game("b"))
    data = imported(rounds, write("t.csv", TRAITS, "a,100,Inf,?,4,5,1", "b,NA,NA,3,4,5,1"))
    np.testing.assert_equal(data.bandit["rt"][:3].to_numpy(), [np.nan, np.nan, 0.7])
    assert data.bandit["arm"].count() == 6
    assert data.participants.loc["a", "log_crra"] == pytest.approx(np.log(99))
    assert found(data, "response time") == found(data, "bomb task") == ["a"]
    assert found(data, "missing trait") == ["a", "b"]


def test_ids_that_differ_are_joined_only_when_confirmed(write, tmp_path):
    rounds = write("r.csv", HEADER, *game("7KQ2M"), *game("007"), *game("1E5"), *game("alone"))
    traits = write(
        "t.csv",
        TRAITS,
        "1E5,50,1,1,1,1,1",
        "X7KQ2M,50,1,2,1,1,1",
        "7,50,1,3,1,1,1",
        "other,50,1,4,1,1,1",
    )
    study, matches = tmp_path / "study", tmp_path / "study" / "id-matches.csv"
    manyarms.import_files([rounds, traits], to=study)
    assert manyarms.load(study).participants["SSR"].dropna().to_dict() == {"1E5": 1}
    listed = pd.read_csv(matches, dtype=str, keep_default_na=False).iloc[:, :2].to_numpy().tolist()
    assert listed == [["007", "7"], ["7KQ2M", "X7KQ2M"], ["alone", ""], ["", "other"]]

    matches.write_bytes(matches.read_bytes().replace(b"X7KQ2M,,", b"X7KQ2M,Yes,"))
    manyarms.import_files([rounds, traits, matches], to=study)
    assert manyarms.load(study).participants["SSR"].dropna().to_dict() == {"1E5": 1, "7KQ2M": 2}

    matches.write_bytes(matches.read_bytes().replace(b"alone,,,", b"alone,X7KQ2M,yes,"))
    with pytest.raises(ManyarmsError, match="confirmed twice"):
        manyarms.import_files([rounds, traits, matches], to=study)


def test_an_import_never_overwrites_data(write, tmp_path):
    manyarms.import_files(write("r.csv", HEADER, *game("a")), to=tmp_path / "study")
    others = [write("s.csv", HEADER, *game("b")), write("t.csv", TRAITS, "b,50,1,1,1,1,1")]
    for extra in ([], [write("m.csv", "id_in_choices,id_in_traits,confirmed")]):
        with pytest.raises(ManyarmsError, match="already in use"):
            manyarms.import_files(others + extra, to=tmp_path / "study")
    assert list(manyarms.load(tmp_path / "study").participants.index) == ["a"]


def test_hbayesdm_tables(write, imported):
    four = imported(
        write("4.txt", "subjID\tchoice\tgain\tloss", "1\t4\t1\t-1", "1\t2\t0\t-1", "1\t3\t1\t0")
    )
    arms = four.arms["bandit"]
    assert (arms.count, arms.prior_mean, list(four.bandit["reward"])) == (4, 0, [0, -1, 1])
    two = imported(write("2.txt", "subjID trial choice outcome", "1 1 1 1", "1 2 2 -1"))
    assert (two.arms["bandit"].count, list(two.bandit["reward"])) == (2, [1, -1])


def test_the_command_maps_columns_and_prints_its_audit(write, command, tmp_path):
    file = write("own.csv", "Wer;Zug;Wahl;Punkte;Zeit", "z;1;rot;30,5;800", "z;2;blau;70;1200")
    code, _, error = command("import", file, "--to", tmp_path / "s")
    assert code == 1 and "--column participant=NAME" in error
    mappings = ["participant=Wer", "round=zug", "choice=Wahl", "reward=Punkte", "rt=Zeit"]
    options = [word for mapping in mappings for word in ("--column", mapping)]
    _, printed, _ = command(
        "import", file, "--to", tmp_path / "s", *options, "--arms", "blau,rot", "--json"
    )
    assert any("milliseconds" in row["message"] for row in json.loads(printed))
    rows = manyarms.load(tmp_path / "s").bandit
    assert rows[["arm", "reward", "rt"]].to_numpy().tolist() == [[2, 30.5, 0.8], [1, 70, 1.2]]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([HEADER, *game("a"), "4,a,4,50,1"], "line 5: the choice '4' is not one of the arms"),
        ([HEADER, *game("a"), "4,a,0,50,1"], "line 5: the choice '0' is not one of the arms"),
        ([HEADER, *game("a"), "4,a,1,many,1"], "line 5: results is 'many'"),
        ([HEADER, *game("a"), "3,a,1,99,1"], "line 4 and .*line 5 are both round 3"),
        ([HEADER, *game("a"), "4,,1,99,1"], "line 5: usercode is ''"),
        ([HEADER, "99999999,a,1,50,1"], "line 2: Rounds .* up to 10,000"),
        (["Rounds,usercode,results", "1,a,50"], "no column 'arm' or 'picks'"),
        (["id,choice,reward", "a,1,5", "a,2,5", "a,99,5"], "line 4: the choice '99'"),
        (["id,choice,reward", *["a,1,5", "a,2,5"] * 300, "a,3,5"], "line 602: the choice '3'"),
        ([HEADER, "9000,a,1,50,1", "9000,b,1,50,1"], "most rounds are absent"),
        ([HEADER], "no row holds a usable choice"),
        ([HEADER, "1,a,NA,NA,NA"], "no row holds a usable choice"),
        ([f"{HEADER},simulated", "1,a,1,50,1,0", "1,b,1,50,1,1"], "simulated rows and"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(write, tmp_path, lines, cause):
    with pytest.raises(ManyarmsError, match=f"bad.csv.*{cause}"):
        manyarms.import_files(write("bad.csv", *lines), to=tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_repeats_count_once_and_gaps_stay_gaps(write, imported):
    data = imported(write("r.csv", HEADER, "1,a,1,60,1", "1,a,1,60,1", "3,a,2,50,1"))
    np.testing.assert_equal(data.bandit["arm"].to_numpy(), [1, np.nan, 2])
    assert found(data, "repeated rows") == found(data, "absent rounds") == ["a"]


def test_bank_details_in_a_file_of_traits_are_not_imported(write, imported):
    traits = write("t.csv", "id,konto,group size", "a,NL91 ABNA 0417 1643 00,4")
    data = imported(write("r.csv", HEADER, *game("a")), traits)
    assert list(data.participants) == ["condition", "group size"]


def test_a_dataframe_needs_no_folder():
    frame = pd.DataFrame(
        {"participant": [7, 7], "round": [1, 0], "arm": [0, 1], "reward": [60.0, 40.5]}
    )
    data = manyarms.load(frame)
    assert data.bandit[["participant", "round", "arm"]].to_numpy().tolist() == [
        ["7", 1, 2],
        ["7", 2, 1],
    ]
    assert manyarms.load(data) is data
    pd.testing.assert_frame_equal(manyarms.load(data.bandit).bandit, data.bandit)


_ROUND = st.tuples(
    st.integers(1, 3), st.integers(-500, 500).map(lambda n: n / 4), st.floats(0.01, 40)
)
_CODES = st.sampled_from(["007", "7", "1E5", "NA", "=1+1", "Zoë", "a,b", "-x"])


@settings(derandomize=True, deadline=None, max_examples=12, database=None)
@given(st.dictionaries(_CODES, st.lists(_ROUND, min_size=1, max_size=6), min_size=1), st.booleans())
def test_choices_survive_import_export_and_import(tmp_path_factory, people, excel):
    rows = [[code, n, *row] for code in sorted(people) for n, row in enumerate(people[code], 1)]
    columns, folder = (
        ["participant", "round", "arm", "reward", "rt"],
        tmp_path_factory.mktemp("trip"),
    )
    shuffled = pd.DataFrame(rows, columns=columns).sample(frac=1, random_state=1)
    if excel:
        shuffled.rename(columns=str.upper).to_csv(
            folder / "in.csv", sep=";", decimal=",", index=False
        )
    else:
        (folder / "in.csv").write_bytes(table_bytes(shuffled))
    manyarms.import_files(folder / "in.csv", to=folder / "study", arms=3)
    manyarms.export(folder / "study", "csv", to=folder / "out")
    assert (
        manyarms.load(folder / "out" / "trials.csv", arms=3).bandit[columns].to_numpy().tolist()
        == rows
    )


def test_slips_of_typing_and_a_totals_row_change_nothing(write, imported):
    rows = ["1,Jose\u0301,1,60,1,sham", "2,José,2,５０,1,Sham.", "3,José,1,61,1,sham"]
    data = imported(write("r.csv", f"{HEADER},Business_sim", *rows, "Total,,4,171,3,"))
    assert data.bandit[["participant", "condition", "reward"]].to_numpy().tolist() == [
        ["José", "sham", reward] for reward in (60, 50, 61)
    ]


def test_whole_numbers_written_with_a_point_are_the_same_ids(write, imported):
    data = imported(write("r.csv", HEADER, *game("12.0")), write("t.csv", "id,SSR", "12,4"))
    assert data.participants["SSR"].to_dict() == {"12": 4}
