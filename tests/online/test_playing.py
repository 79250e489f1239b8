"""Whole studies in Chromium, with reloads and a killed server on the way."""

import pytest
from playwright.sync_api import expect

import manyarms
from manyarms.sessions.study.folder import Study
from tests import xvfb
from tests.online.pages import TABLET, usual_answer
from tests.online.servers import brief, port_of, serving
from tests.sessions.helpers import IBAN, bandit_games, edit, files_holding, iban_of, record_of


def interrupted(study, visitor, first, second):
    """Reload at one screen, and kill the server at another."""
    with serving(study) as address:
        tab = visitor(address)
        before = tab.play(study, first)
        tab.page.reload()
        assert tab.text == before
        before = tab.play(study, second)
    expect(tab.page.get_by_text("The connection was lost")).to_be_visible()
    tab.keep(study.folder.name, "lost")
    with serving(study, port=port_of(address)):
        expect(tab.page.get_by_text("Welcome back")).to_be_visible()
        tab.press("space")
        assert tab.text == before
        receipt = tab.play(study, "Your earnings")
    with serving(study, port=port_of(address)):  # whoever missed the closing screens gets them
        tab.page.reload()
        assert tab.text == receipt
        tab.play(study)
    record = record_of(study, study.codes[0])
    assert record.status == "finished" and f"EUR {record.owed}" in receipt
    assert (record.count("reloaded"), record.count("resumed")) == (1, 1)
    assert {row["cubicle"] for rows in record.tables.values() for row in rows} == {"online"}
    assert iban_of(study, record.code) == IBAN and not files_holding(study.folder, IBAN)
    assert not files_holding(study.data, "127.0.0.1")
    assert manyarms.load(study.folder).participants["online"].tolist() == [1]
    return record


@pytest.mark.parametrize("preset, rounds", [("study1", 100), ("restless", 200)])
def test_a_bandit_is_played_to_the_end(fresh, visitor, preset, rounds):
    study = fresh(preset, preset)
    record = interrupted(study, visitor, "(Round|Day) 20 of", "(Round|Day) 60 of")
    rows, game = record.paid("bandit"), bandit_games(study, record.code)[0]
    assert [int(row["round"]) for row in rows] == list(range(1, rounds + 1))
    assert [int(row["button"]) for row in rows] == [n**2 % 7 % 3 + 1 for n in range(1, rounds + 1)]
    due = [game.rewards[n, int(row["arm"]) - 1] for n, row in enumerate(rows)]
    assert [int(row["reward"]) for row in rows] == due
    assert all(float(row["rt"]) > 0 and row["device"] == "key" for row in rows)
    delays = [row for row in record.tables["onsets"] if row["delay"] and row["phase"] == "main"]
    assert len(delays) >= rounds - 1 and all(float(row["delay"]) > 0 for row in delays)
    started = record.tables["events"][0]["detail"]
    assert "window 1366x650" in started and "Chrome" in started
    assert record.bomb[0] == 37 if preset == "study1" else not record.bomb


def test_the_horizon_task_is_played_to_the_end(fresh, visitor):
    study = edit(
        fresh("horizon-short", "horizon"), "blocks = 2", "blocks = 2\npause_seconds = 0.05"
    )
    record = interrupted(study, visitor, "Game 3 of 80", "Game 9 of 80")
    assert len({(row["game"], row["trial"]) for row in record.paid("horizon")}) == 40 * 5 + 40 * 10


def test_a_tablet_is_answered_by_touch(fresh, visitor):
    kinds = ("consent", "bandit", "bomb", "earnings")
    study = brief(fresh("study1", "tablet"), kinds=kinds)
    with serving(study) as address:
        assert "Press here to continue" in (tab := visitor(address, TABLET)).text
        tab.play(study, touch=True)
    record = record_of(study, study.codes[0])
    assert [row["device"] for row in record.paid("bandit")] == ["touch"] * 3
    assert record.bomb[0] == 37


@pytest.mark.skipif(not xvfb.AVAILABLE, reason="Needs Xvfb, xdotool, openbox, PsychoPy")
def test_the_same_choices_give_the_same_rows_as_in_the_window(fresh, visitor, tmp_path):
    kinds = ("consent", "comprehension", "bandit", "earnings")
    rating = {"text": "How sure are you?", "every": 3}
    online, lab = (
        brief(fresh("restless", name), kinds=kinds, rounds=6, practice_rounds=2, rating=rating)
        for name in ("online", "lab")
    )
    code = lab.codes[0]
    with serving(online) as address:
        visitor(address).play(online)
    arguments = ("run", lab.folder, "--participant", code)
    with xvfb.virtual_screen() as screen, xvfb.seated(screen, tmp_path, *arguments) as seat:
        xvfb.wait_for(lambda: seat.text, "the first screen")
        while "Your earnings" not in seat.text:
            seat.press(*usual_answer(lab, seat.text)[1])

    def rows(study: Study):
        apart = dict.fromkeys(("time", "elapsed", "rt", "dropped_frames", "cubicle"))
        tables = record_of(study, code).tables
        return [row | apart for name in ("bandit", "answers") for row in tables[name]]

    assert len(rows(lab)) > 10 and rows(online) == rows(lab)
