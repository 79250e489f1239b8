import pandas as pd
import pytest

import manyarms
from manyarms import ManyarmsError
from tests.modeling.files.played import audit_text, measures, plain, played, switch_rate

ROWS = plain(played(games=3, rounds=12))
RUNNING = ROWS["round"] + 12 * (ROWS["game"] - 1)
PLACE = ["participant", "game", "round", "arm"]


def assert_same_games(data, rows=ROWS):
    assert data.bandit[PLACE].to_numpy().tolist() == rows[PLACE].to_numpy().tolist()


def relabelled(name, labels, rows=ROWS):
    return rows.drop(columns="game").assign(**{name: [labels[n - 1] for n in rows["game"]]})


@pytest.mark.parametrize(
    "rows",
    [
        relabelled("block", [1, 2, 3]),
        relabelled("Block_Nr", [3, 1, 2]),
        relabelled("game", ["sun", "moon", "earth"]),
        relabelled("condition", ["z", "y", "x"]),
        relabelled("condition", ["z", "y", "x"])
        .assign(round=RUNNING)
        .sample(frac=1, random_state=1),
        relabelled("condition", ["z", "y", "x"]).assign(round=RUNNING - 1),
        relabelled("condition", ["pre", "mid", "post"]).sort_values(["participant", "condition"]),
        relabelled("block", [2, 9, 10]).sample(frac=1, random_state=1),
        relabelled("block", ["2", "9", "10"]).sort_values(["participant", "block"]),
        relabelled("game", [1, 2, 3]).drop(columns="round"),
        relabelled("game", [1, 2, 1]).assign(block=(ROWS["game"] > 2) + 1),
        relabelled("session", ["day1", "day2", "day10"]).assign(round=RUNNING),
    ],
)
def test_games_keep_the_order_in_which_they_were_played(imported, rows):
    assert_same_games(imported(rows))


def test_interleaved_games_miss_no_rounds(imported):
    rows = ROWS.assign(round=3 * ROWS["round"] + ROWS["game"] - 3)
    assert_same_games(imported(rows.sort_values(["participant", "round"])))


@pytest.mark.parametrize(
    ("rows", "option", "columns"),
    [
        (relabelled("block", [1, 2, 3]).assign(round=RUNNING), "game=block", {"game": "block"}),
        (relabelled("block", [1, 2, 3]).drop(columns="round"), "game=block", {"game": "block"}),
        (relabelled("casino", [1, 2, 3]), "game=casino", {"game": "casino"}),
        (ROWS.drop(columns="game"), "game=restart", {"game": "restart"}),
        (
            ROWS.rename(columns={"game": "round", "round": "trial"}),
            "game=round --column round=trial",
            {"game": "round", "round": "trial"},
        ),
        (
            relabelled("cond", [*"abc"]).assign(round=3 * ROWS["round"] + ROWS["game"] - 3),
            "game=cond --column condition=cond",
            {"game": "cond", "condition": "cond"},
        ),
    ],
)
def test_unclear_games_are_a_question_that_its_option_settles(imported, rows, option, columns):
    with pytest.raises(ManyarmsError, match=f"--column {option}"):
        imported(rows)
    assert_same_games(imported(rows, columns=columns))


def test_blocks_may_be_stretches_of_one_game(imported):
    data = imported(relabelled("block", [1, 2, 3]).assign(round=RUNNING), columns={"game": "none"})
    assert measures(data)["switch_rate"] == pytest.approx(switch_rate(ROWS.assign(game=1)))


def test_someone_who_missed_the_first_session_keeps_the_second(imported):
    rows = relabelled("session", [1, 2, 3]).query("participant != 'P1' or session > 1")
    assert set(imported(rows).bandit.query("participant == 'P1'")["session"]) == {2, 3}


def test_a_labs_sittings_are_no_repeat_visits(imported):
    data = imported(ROWS.assign(session=ROWS["participant"].map({"P1": 7}).fillna(8)))
    assert set(data.bandit["session"]) == {1}
    assert list(data.participants["session"]) == [7, 8, 8, 8]


_GROUPS = relabelled("condition", [*"abc"])
_NUMBERED = _GROUPS.assign(participant=ROWS["participant"].str[1:])


@pytest.mark.parametrize(
    ("rows", "place"),
    [
        (_GROUPS.assign(age=20 + 3 * ROWS["game"]), "condition"),
        (_NUMBERED.sort_values(["condition", "participant"]), "condition"),
        (_GROUPS.rename(columns={"condition": "group"}), "condition"),
        (relabelled("session", [1, 2, 3]).assign(age=20 + 3 * ROWS["game"]), "session"),
    ],
)
def test_ids_that_may_restart_are_a_question(imported, rows, place):
    with pytest.raises(ManyarmsError, match=f"--ids per-{place}.*--ids same"):
        imported(rows)
    assert len(imported(rows, ids=f"per-{place}").participants) == 12
    assert len(imported(rows, ids="same").participants) == 4


def test_a_birthday_between_sessions_is_no_second_person(imported):
    rows = relabelled("session", [1, 2, 3]).assign(age=20 + (ROWS["game"] > 1))
    assert len(imported(rows).participants) == 4


def saved(folder, name):
    for (code, game), rows in ROWS.groupby(["participant", "game"]):
        path = folder / name.format(code=code, game=game)
        path.parent.mkdir(parents=True, exist_ok=True)
        rows.drop(columns=["participant", "game"]).to_csv(path, index=False)
    return folder


def test_names_of_files_give_people_and_sessions(tmp_path, imported):
    folder = saved(tmp_path / "raw", "sub-{code}/sub-{code}_ses-{game}_beh.csv")
    (folder / "notes.docx").write_bytes(b"x")
    (folder / "participants.tsv").write_bytes(b"participant_id\tage\nsub-P1\t30\n")
    data = imported(folder)
    assert_same_games(data)
    assert list(data.bandit["session"]) == list(ROWS["game"])
    assert data.participants["age"].dropna().to_dict() == {"P1": 30}
    assert "notes.docx" in set(manyarms.audit(data)["source"])


def test_unclear_names_are_a_question(tmp_path, imported):
    folder = saved(tmp_path / "raw", "bandit_{code}_day{game}.csv")
    with pytest.raises(ManyarmsError, match="--names"):
        imported(folder)
    assert_same_games(imported(folder, names="*_{participant}_day{session}"))
    first = imported(*folder.glob("*day1.csv"))
    assert list(first.participants.index) == ["P1", "P2", "P3", "P4"]


def test_every_sheet_is_used_or_listed(tmp_path, imported):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["A study"]}).to_excel(book, sheet_name="notes", index=False)
        for code, rows in ROWS.groupby("participant"):
            rows.drop(columns="participant").to_excel(book, sheet_name=code, index=False)
        pd.DataFrame({"id": ["P2"], "age": [21]}).to_excel(book, sheet_name="who", index=False)
    data = imported(tmp_path / "book.xlsx")
    assert_same_games(data)
    assert data.participants["age"].dropna().to_dict() == {"P2": 21}
    assert "book.xlsx [notes]" in set(manyarms.audit(data)["source"])


def test_the_audit_opens_with_a_summary_and_says_each_thing_once(imported):
    data = imported(ROWS[ROWS["round"] != 5].assign(mood=range(132)))
    audit = manyarms.audit(data)
    assert audit["message"][0].startswith(
        "4 participants, 1 session, 12 games (3 each), 144 bandit"
    )
    assert "Unused: mood." in audit_text(data)
    assert list(audit.query("level != 'read'")["participant"]) == ["P1, P2, P3, P4"]
