"""Places, links and bonuses, with participants who speak to a real server without a browser."""

import os
import shutil
import stat
import sys
import time
from collections import Counter
from decimal import Decimal

import pytest

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.exports.codebook import people_table
from manyarms.modeling.desk.dues import dues
from manyarms.modeling.payments import bank_files
from manyarms.sessions.desk.sittings import open_sitting, seat
from manyarms.sessions.study.folder import Study
from manyarms.sessions.web.allocation import Allocation
from manyarms.sessions.web.door import Guest, Refused, identify
from manyarms.sessions.web.places import (
    Place,
    editing,
    link_token,
    read_places,
    study_key,
    write_links,
)
from manyarms.sessions.web.settings import online_settings
from manyarms.table_files import read_table
from manyarms.tasks.prompts import Entry, Response
from tests.online.servers import (
    PROLIFIC,
    Client,
    brief,
    from_prolific,
    link_of,
    serving,
    set_online,
)
from tests.sessions.helpers import at_round, files_holding, play, record_of
from tests.xvfb import wait_for

GROUPS = {"conditions": ["a", "b", "c"]}


def test_one_id_has_one_place_and_onlookers_have_none(fresh):
    study = brief(fresh("study1", key=False), GROUPS)
    set_online(study, PROLIFIC | {"places": 2})
    with serving(study) as address:
        onlookers = [Client(from_prolific(address, f"stranger{n}")) for n in range(15)]
        assert "N0PE" in onlookers[0].consent("2").text
        for query in ("", "?PROLIFIC_PID={{%PROLIFIC_PID%}}", "?survey_code=123", "?link=A.b"):
            assert "does not work" in Client(address.partition("?")[0] + query).text
        assert not read_places(study) and not any(study.data.iterdir())

        first = Client(from_prolific(address, "abc123")).consent().press("space", "2")
        assert "another browser" in Client(from_prolific(address, "ABC123")).text
        again = Client(from_prolific(address, "abc123"), first.secret)
        assert again.text == first.text
        code = study.codes[0]
        links = study.folder / "recruiting/links.csv"
        wait_for(lambda: code in links.read_text("utf-8"), "their link")
        assert "C0DE" in Client(link_of(study, code)).finish().text
        assert "C0DE" in Client(from_prolific(address, "abc123"), first.secret).text

        Client(from_prolific(address, "def456")).consent()
        assert "is full" in onlookers[1].consent().text
        assert "is full" in Client(from_prolific(address, "late")).text
    assert [row["button"] for row in record_of(study, code).paid("bandit")] == ["2", "1", "1"]
    assert len(list(study.data.iterdir())) == 2
    holding = {path.parent.name for path in files_holding(study.folder, "abc123")}
    assert holding == {"recruiting"} and not files_holding(study.folder, "stranger")


def test_the_places_of_those_who_leave_are_given_out_again(fresh):
    study = brief(fresh("restless"), GROUPS)
    set_online(study, PROLIFIC)
    key, settings = study_key(study), online_settings(study)
    allocation, finishers, leavers = Allocation(study, settings, set), [], []
    allocation._opened = 0
    with pytest.raises(Refused, match="full"):
        for number in range(100):
            given = []
            allocation.give(Guest("prolific", f"id{number}", "browser"), given.append)
            leaves = study.seat(code := given[0]).condition == "a" and len(leavers) < 7
            play(study, code, at_round(1) if leaves else None, online="prolific")
            (leavers if leaves else finishers).append(code)
            for file in (study.data / code).iterdir():
                os.utime(file, (time.time() - 3600,) * 2)
            counts = Counter(study.seat(each).condition for each in finishers)
            assert max(counts[c] for c in "abc") - min(counts[c] for c in "abc") <= 1
    assert counts == dict.fromkeys("abc", 4) and len(Study.open(study.folder).codes) == 12 + 7
    assert all(record_of(study, code).rounds == 1 for code in leavers)
    assert len(manyarms.load(study.folder).participants) == 19
    link = link_token(key, leavers[0], read_places(study)[leavers[0]])
    with pytest.raises(Refused, match="replaced"):
        identify(study, settings, key, {"link": link}, "")


def test_a_link_opens_one_code_and_the_lab_keeps_its_own(fresh):
    study = brief(fresh("study1"), {"sessions": 2}, kinds=("consent", "bandit"))
    one, two, three = study.codes[:3]
    play(study, three, at_round(1))
    with serving(study):
        assert "does not work" in Client(link_of(study, one).replace(one, two)).text
        assert "gone wrong" in Client(link_of(study, three)).text
        assert "next session" in Client(link_of(study, one)).consent().finish().text
        assert "next session" in Client(link_of(study, one)).text
        Client(link_of(study, two)).consent()
    with pytest.raises(ManyarmsError, match="began this session online"):
        play(study, two)
    assert two not in set(manyarms.allot(study, ["c1"])["participant"])
    (study.folder / "allotment.csv").unlink()
    set_online(study, {"hours_between_sessions": 0})
    with serving(study):
        assert "next session" not in Client(link_of(study, one)).consent().finish().text
    assert record_of(study, f"{one}.2").finished


@pytest.fixture
def played(fresh):
    """Two from Prolific who finished, one who did not, and one in the lab."""
    study = brief(fresh("study1"))
    set_online(study, PROLIFIC)
    with serving(study) as address:
        for name in ("p1", "p2"):
            Client(from_prolific(address, name)).consent().finish()
        Client(from_prolific(address, "p3")).consent().press("space", "1")
    codes = {place.recruiting_id: code for code, place in read_places(study).items()}
    play(study, next(code for code in study.codes if code not in codes.values()))
    return study, codes


def test_bonuses_leave_out_the_base_reward_and_are_paid_once(played, command, monkeypatch):
    study, codes = played
    bonus = {name: record_of(study, code).owed - Decimal(1) for name, code in codes.items()}
    assert all(amount > 0 for amount in bonus.values())
    assert "Add --prolific" in command("pay", study.folder)[2]
    status, _, said = command("pay", study.folder, "--prolific")
    first = study.folder / "recruiting/prolific-1.txt"
    assert status == 0 and str(first) in said
    assert sorted(first.read_text().split()) == [f"p1,{bonus['p1']}", f"p2,{bonus['p2']}"]
    due = manyarms.pay(study).set_index("participant")["due"]
    assert (due[codes["p1"]], due[codes["p3"]]) == (0, bonus["p3"] + 1)
    with pytest.raises(ManyarmsError, match="No one from Prolific"):
        manyarms.bonus_list(study)

    with monkeypatch.context() as stopped, pytest.raises(ZeroDivisionError):
        stopped.setattr(bank_files, "publish", lambda file: 1 / 0)
        manyarms.bonus_list(study, unfinished=True)
    assert manyarms.bonus_list(study, unfinished=True).read_text() == f"p3,{bonus['p3'] + 1}\n"

    listed = first.read_text()
    manyarms.cancel_payment(study, "prolific-1")
    assert not first.exists() and manyarms.bonus_list(study).read_text() == listed


@pytest.fixture
def listed(fresh):
    """Two from Prolific, whose bonuses are in a list."""
    study = brief(fresh("study1", key=False), kinds=("bandit",))
    write_links(study, key := study_key(study), "", [])
    for code, name in zip(study.codes, ("leaver", "stayer"), strict=False):
        play(study, code, online="prolific")
        with editing(study) as places:
            places[code] = Place("prolific", name, "browser")
    write_links(study, key, "", study.codes[:2])
    return study, manyarms.bonus_list(study)


def test_an_erased_id_stays_payable_until_its_list_is_purged(listed, tmp_path, command):
    study, first = listed
    lines, code = first.read_text(), study.codes[0]
    (study.folder / "recruiting/.links.csv.0a1b2c3d.partial").write_text("leaver")
    manyarms.erase(study, code)
    assert read_places(study)[code].recruiting_id == "" and first.read_text() == lines

    study = Study.open(shutil.move(study.folder, tmp_path / "moved"))
    manyarms.cancel_payment(study, "prolific-1")  # it was never pasted
    assert not list(study.folder.glob("recruiting/prolific-*"))
    manyarms.purge(study)
    assert sorted(manyarms.bonus_list(study).read_text().split()) == sorted(lines.split())
    manyarms.purge(study)
    assert not files_holding(study.folder, "leaver") and not any(manyarms.pay(study)["due"])
    assert files_holding(study.folder, "stayer") == [study.folder / "recruiting/places.json"]
    assert "was purged" in "".join(command("pay", study.folder, "--cancel", "prolific-2")[1:])


@pytest.mark.parametrize("paid", [True, False])
def test_an_id_that_is_in_no_list_goes_at_once(listed, paid):
    study, _ = listed
    manyarms.purge(study) if paid else manyarms.cancel_payment(study, "prolific-1")
    manyarms.erase(study, study.codes[0], forfeit=not paid)
    assert not files_holding(study.folder, "leaver")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
@pytest.mark.parametrize("shared, expected", [(0o755, 0o700), (0o775, 0o770), (0o777, 0o777)])
def test_secrets_are_the_owners_and_ids_are_for_those_who_may_change_the_study(
    fresh, shared, expected
):
    study, umask = fresh(key=False), os.umask(0)
    try:
        study.folder.chmod(shared)
        write_links(study, study_key(study), "", study.codes)
    finally:
        os.umask(umask)
    folder = study.folder / "recruiting"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    assert modes == {"recruiting": expected, "key.txt": 0o600, "links.csv": 0o600}


def test_a_sona_number_in_an_answer_is_not_exported(fresh, tmp_path):
    study = fresh("study1", key=False)
    (study.folder / "text/demographics.toml").write_text(
        'title = "You"\nquestions = [{id = "age", text = "Age?", range = [18, 99]},'
        '{id = "number", text = "Number?"}, {id = "remark", text = "Remark?"}]'
    )
    study = brief(study, kinds=("bandit", "demographics"))
    open_sitting(study, "Monday")
    in_lab, _ = seat(study, "0815")
    first, second = [code for code in study.codes if code != in_lab][:2]
    study_key(study)
    with editing(study) as places:
        places |= {first: Place("sona", "40117", ""), second: Place("sona", "31", "")}
    answers = {
        in_lab: {"age": "20", "number": "0815", "remark": "I am no. 0815."},
        first: {"age": "25", "number": "40117", "remark": "Credit sona40117, please"},
        second: {"age": "31", "number": "7", "remark": "I had 3100 points"},
    }
    for code, given in answers.items():

        def script(prompt, given=given):
            return isinstance(prompt, Entry) and Response(given[prompt.item], 1)

        play(study, code, script, online="sona" * (code != in_lab))
    table = read_table(manyarms.export(study.folder, "csv", tmp_path / "out") / "trials.csv")
    people = table.groupby("participant")[["age", "number", "remark"]].first()
    assert {code: list(people.loc[code]) for code in answers} == {
        in_lab: ["20", "", ""],
        first: ["25", "", ""],
        second: ["31", "7", "I had 3100 points"],
    }


@pytest.mark.parametrize("settings, asked", [({}, True), (PROLIFIC, False)])
def test_a_pilot_asks_for_an_account_only_if_participants_are_asked(fresh, settings, asked):
    study = brief(fresh("study1"), kinds=("consent", "bandit", "payment_details", "debriefing"))
    set_online(study, settings)
    with serving(study, "--pilot") as address:
        client = Client(address).consent().press("space", "1", "1", "1")
        while "Press Space" in client.text and "Thank you" not in client.text:
            client.press("space")
        assert ("account holder" in client.text, "Thank you" in client.text) == (asked, not asked)
        assert "staff" not in "".join(client.received)
    if not asked:
        with pytest.raises(ManyarmsError, match="Unknown step 'payment_details'"):
            manyarms.serve(study, pilot=True, step="payment_details")


def test_more_places_than_codes_are_refused(fresh, command):
    study = brief(fresh("study1"))
    set_online(study, PROLIFIC | {"places": len(study.codes) + 1})
    status, _, said = command("serve", study.folder)
    assert status == 1 and f"draw --participants {len(study.codes) + 1}" in said


def test_a_prolific_id_in_a_free_answer_is_not_exported(played):
    study, codes = played
    data = manyarms.load(study)
    data.participants["comment"] = "fine"
    data.participants.loc[codes["p1"], "comment"] = "My ID is 5F3C1A9B7E2D4C0012AB34CD, thanks"
    comments = people_table(data)["comment"]
    assert comments.isna()[codes["p1"]] and comments[codes["p2"]] == "fine"


def test_prolific_pays_one_show_up_fee_for_each_of_its_studies(fresh):
    study = brief(fresh("study1"), {"sessions": 3}, kinds=("consent", "bandit"))
    set_online(study, PROLIFIC | {"hours_between_sessions": 0})
    with serving(study) as address:

        def arrive(name, study_id, browser="a"):
            return Client(from_prolific(address, name, f"batch-{study_id}"), browser * 32)

        def code_of(name):
            return next(c for c, place in read_places(study).items() if place.recruiting_id == name)

        for name, studies in {"one": "AAA", "each": "ABC", "two": "AAB", "late": "AAA"}.items():
            for study_id in studies:
                arrive(name, study_id).consent().finish()
        assert "C0DE" in arrive("late", "B").text
        assert "another browser" in arrive("one", "B", browser="b").text

        arrive("resumes", "A").consent()  # that submission is never completed
        arrive("resumes", "B").finish()
        arrive("resumes", "B").consent().finish()

        arrive("moves", "A").consent().finish()
        assert "another browser" in arrive("moves", "B", browser="b").text
        links = study.folder / "recruiting/links.csv"
        wait_for(lambda: code_of("moves") in links.read_text("utf-8"), "their link")
        Client(link_of(study, code_of("moves"))).consent().finish()
        arrive("moves", "C").consent()
    table = manyarms.pay(study).sort_values("session")
    expected = {
        "one": [1, 0, 0],
        "each": [1, 1, 1],
        "two": [1, 0, 1],
        "late": [1, 0, 1],
        "resumes": [1, 0],
        "moves": [1, 1, 0],
    }
    rows = {name: table[table["participant"] == code_of(name)] for name in expected}
    assert {name: list(own["paid"]) for name, own in rows.items()} == expected
    assert set(manyarms.bonus_list(study, unfinished=True).read_text().split()) == {
        f"{name},{own['total'].sum() - sum(expected[name])}" for name, own in rows.items()
    }
    assert files_holding(study.folder, "batch-") == [study.folder / "recruiting/places.json"]


def test_the_desk_keeps_no_cash_for_those_from_prolific(played):
    study, codes = played
    rows = [due for due in dues(study, None, Decimal()) if due.code in codes.values()]
    assert [(due.cubicle, due.by_transfer, due.cash) for due in rows] == [("online", True, 0)] * 3
