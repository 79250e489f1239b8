"""Whole sessions in a real window, with real key presses and clicks."""

import json
import sys
from decimal import Decimal
from itertools import pairwise
from math import ceil

import pytest

from manyarms.sessions.cubicles import seating as cubicles
from manyarms.sessions.cubicles.monitor import monitor
from tests import xvfb
from tests.sessions.helpers import (
    IBAN,
    at_round,
    bandit_games,
    edit,
    files_holding,
    horizon_trials,
    iban_of,
    play,
    record_of,
)
from tests.xvfb import running, seated, virtual_screen, wait_for

pytestmark = pytest.mark.skipif(not xvfb.AVAILABLE, reason="Needs Xvfb, xdotool, openbox, PsychoPy")
SIZE = "1280x720"
RIVAL = """
import time, pyglet
window = pyglet.window.Window(caption="rival")
while True:
    window.dispatch_events()
    time.sleep(0.02)
"""


def test_a_bandit_session_survives_a_kill_and_is_paid_and_described(fresh, tmp_path, command):
    study = fresh("bandit")
    code = study.codes[0]
    buttons = [1 + (day // 3 + day // 7) % 3 for day in range(100)]
    run = ("run", study.folder, "--participant", code)

    def play_days(seat, days):
        for day in days:
            seat.see(f"Day {day + 1} of 100")
            (seat.click if day % 4 == 0 else seat.press)(str(buttons[day]))

    with virtual_screen(SIZE) as screen:
        with seated(screen, tmp_path, *run) as seat:
            seat.skip_to("Day 1 of 10 ")
            seat.press("KP_1", "KP_End", "KP_Down", "1", "3", "2", "3", "1", "2")
            seat.xdotool(
                "keydown", "3", "keydown", "space", "sleep", 1.2, "keyup", "3", "keyup", "space"
            )
            seat.skip_to("The campaign begins")
            seat.press("space")
            seat.see("Day 1 of 100")
            seat.xdotool("keydown", buttons[0], "sleep", 1.2, "keyup", buttons[0])  # one response
            play_days(seat, range(1, 40))
        assert len(record_of(study, code).paid("bandit")) == 40
        with seated(screen, tmp_path, *run) as seat:
            seat.skip_to("Day 41 of 100")
            away = study.data.rename(tmp_path / "away")
            seat.click(str(buttons[40]))
            seat.see("Please call the lab staff")
            away.rename(study.data)
            seat.press("space")
            play_days(seat, range(41, 100))
            seat.skip_to("Your earnings")
            receipt = seat.text
            seat.press("space")
            assert seat.exit_code() == 0

    record = record_of(study, code)
    practice, rows = record.tables["bandit"][:10], record.paid("bandit")
    assert "".join(row["button"] for row in practice) == "1121323123"
    assert [int(row["button"]) for row in rows] == buttons
    assert [row["device"] for row in rows[1:]] == ["key", "key", "key", "mouse"] * 24 + ["key"] * 3
    assert len({(row["button"], row["arm"]) for row in rows}) == 3
    assert all(float(row["rt"]) > 0 for row in rows)
    arms = [int(row["arm"]) for row in rows]
    table = bandit_games(study, code)[0].rewards
    clicks = sum(int(table[day, arm - 1]) for day, arm in enumerate(arms))
    owed = Decimal(100 + ceil(clicks / 15)) / 100
    assert f"{clicks} clicks" in receipt and f"Total | EUR {owed:.2f}" in receipt
    assert f"window {SIZE}" in record.tables["events"][0]["detail"]
    assert [path.name for path in study.folder.rglob("*bandit*")] == [f"{code}_bandit.csv"]

    (paid,) = json.loads(command("pay", study.folder, "--json")[1])
    assert (paid["participant"], Decimal(str(paid["total"]))) == (code, owed)
    described = json.loads(command("describe", study.folder, "--json")[1])
    measures = {row["measure"]: row["value"] for row in described if row["group"] == "all"}
    assert measures["mean_total"] == clicks
    assert measures["hit_rate"] == pytest.approx(arms.count(1) / 100)
    assert measures["switch_rate"] == pytest.approx(sum(a != b for a, b in pairwise(arms)) / 99)


def try_to_leave(seat, study, code):
    for keys in ("Escape", "alt+F4", "alt+Tab", "super+d", "ctrl+alt+Right"):
        seat.xdotool("key", keys)
    seat.press("1")
    assert seat.xdotool("get_desktop") == "0"
    assert record_of(study, code).count("focus_lost") == 0

    ours = seat.xdotool("getwindowfocus")
    with running([sys.executable, "-c", RIVAL], env=seat.environment):
        seat.xdotool("search", "--sync", "--onlyvisible", "--name", "rival", "windowactivate")
        wait_for(lambda: record_of(study, code).count("focus_regained"), "the focus to return")
        wait_for(lambda: seat.xdotool("getwindowfocus") == ours, "our window to have the focus")
        seat.press("2")
        wait_for(lambda: monitor(study)["focus_losses"][0] >= 1, "the monitor to show it")

    seat.press("ctrl+shift+s")
    seat.enter("0000", shown="••••")
    seat.see("Wrong PIN")
    seat.see("Day 3 of 10")
    seat.press("ctrl+shift+s")
    seat.enter("4711", shown="••••")
    seat.see("The session is paused")
    wait_for(lambda: monitor(study)["state"][0] == "paused", "the monitor to show the pause")
    seat.press("1", "space")
    seat.see("Day 3 of 10")


def test_study1_runs_by_keyboard_from_the_start_screen_and_stays_locked(fresh, tmp_path):
    study = fresh("study1")
    cubicles.set_pin(study, "4711")
    code = study.codes[0]
    with (
        virtual_screen(SIZE, window_manager=True) as screen,
        seated(screen, tmp_path, "run", study.folder) as seat,
    ):
        seat.see("participant code")
        seat.enter(code.lower())
        seat.skip_to("Your consent")
        assert not list(study.data.iterdir())
        seat.press("Down", "space")
        seat.skip_to("What counts in the campaign")
        seat.press("1", "space")
        seat.see("Not quite")
        seat.press("space", "2", "space", "1", "Return")
        seat.skip_to("Day 1 of 10 ")
        try_to_leave(seat, study, code)
        seat.press(*"31231231")
        seat.skip_to("Day 1 of 100")
        seat.press(*"1231231122" + "3332333313" * 9)
        seat.skip_to("How many boxes do you want")
        seat.enter("101")
        seat.see("whole number from 0 to 100")
        seat.press("BackSpace", "BackSpace", "BackSpace")
        seat.enter("30")
        seat.skip_to("Think back")
        for _ in range(26):
            seat.press("5", "space")
        seat.enter("23")
        seat.press("4", "space")
        seat.enter("Test Holder")
        seat.enter("NL91ABNA0417164301")
        seat.see("not a valid IBAN")
        seat.press("BackSpace")
        seat.enter("0", shown=IBAN)
        seat.press("1", "space")
        seat.see("Your earnings")
        receipt = seat.text
        seat.skip_to("Please type your participant code")
        seat.enter(code)
        seat.see("already finished")
        seat.press("space", "ctrl+shift+s")
        seat.enter("4711", shown="••••")
        seat.press("2", "space")
        assert seat.exit_code() == 0

    record = record_of(study, code)
    scores = record.scores(study)
    assert record.finished and len(record.paid("bandit")) == 100
    assert f"Total | EUR {record.earnings.total}" in receipt
    assert (scores["crra"], scores["SSR"], scores["age"]) == (30 / 70, 5, "23")
    assert (scores["comprehension_errors"], record.count("wrong_pin")) == (1, 1)
    assert iban_of(study, code) == IBAN and not files_holding(study.folder, IBAN)


def test_a_wrong_pin_on_resuming_is_said_and_recorded(fresh, tmp_path):
    study = fresh("bandit")
    cubicles.set_pin(study, "4711")
    code = study.codes[0]
    play(study, code, at_round(5))
    elapsed = record_of(study, code).elapsed
    with virtual_screen(SIZE) as screen, seated(screen, tmp_path, "run", study.folder) as seat:
        seat.see("participant code")
        seat.enter(code)
        seat.see("Welcome back")
        seat.press("space")
        seat.enter("0000", shown="••••")
        seat.see("Wrong PIN")
        record = record_of(study, code)
        assert (record.count("wrong_pin"), record.count("resumed")) == (1, 0)
        assert record.elapsed == elapsed
        seat.press("Return")
        seat.see("Welcome back")
        seat.press("space")
        seat.enter("1111", shown="••••")
        seat.see("Wrong PIN")
        seat.enter("4711", shown="••••")
        seat.see("Day 6 of 100")
    events = [row["event"] for row in record_of(study, code).tables["events"]]
    assert events[events.index("wrong_pin") :][:3] == ["wrong_pin", "wrong_pin", "resumed"]


def test_a_horizon_game_is_killed_midway_and_resumes(fresh, tmp_path):
    study = edit(
        fresh("horizon-short"), "practice_games = 2", "practice_games = 0\npause_seconds = 0.05"
    )
    code = study.codes[0]
    trials = list(horizon_trials(study, code).query("game <= 4").itertuples())
    sides = [int(t.forced_side) if t.trial <= 4 else t.Index % 2 for t in trials]
    cut = next(t.Index for t in trials if (t.game, t.trial) == (2, 3))
    run = ("run", study.folder, "--participant", code)

    def play_trials(seat, chosen):
        for trial in chosen:
            seat.see(f"Game {trial.game} of 80")
            keys = ["left", "right"][:: 1 - 2 * sides[trial.Index]]
            if trial.trial <= 4:
                seat.xdotool("key", keys[1].title())  # the side without the cue does not respond
            seat.press(keys[0].title()) if trial.Index % 3 else seat.click(keys[0])

    with virtual_screen(SIZE) as screen:
        with seated(screen, tmp_path, *run) as seat:
            seat.skip_to("Your consent")
            seat.click("1")
            seat.click("space")
            seat.skip_to("What does the length")
            seat.press("2", "space", "3", "space")
            seat.skip_to("Game 1 of 80")
            play_trials(seat, trials[:cut])
            before_kill = seat.text
        with seated(screen, tmp_path, *run) as seat:
            seat.skip_to("Game 2 of 80")
            assert seat.text == before_kill and before_kill.count("XX") == 2
            play_trials(seat, trials[cut:])
            seat.see("Game 5 of 80")
            seat.press("ctrl+shift+s", "3", "space")
            seat.see("Payment details")
            seat.press("Return")
            seat.see("You have not given an account")
            seat.xdotool("key", "Return")  # a second stray Enter chooses nothing
            seat.press("2", "Return")
            seat.skip_to("do not discuss the tasks")
            seat.press("space")
            assert seat.exit_code() == 0

    rows = record_of(study, code).paid("horizon")
    assert [(int(row["side"]), int(row["reward"])) for row in rows] == [
        (side, (trial.reward_left, trial.reward_right)[side])
        for trial, side in zip(trials, sides, strict=True)
    ]


def test_a_pilot_meets_a_deadline_and_the_dynamic_bomb_and_leaves_no_data(fresh, tmp_path):
    study = fresh("bandit")
    study = edit(
        study, "practice_rounds = 10\nrounds = 100\n#", "practice_rounds = 0\nrounds = 2\n"
    )
    study = edit(study, "deadline_seconds = 5", "deadline_seconds = 0.2")
    bomb = 'kind = "bomb"\nmode = "dynamic"\ninterval_seconds = 0.2\nrandom_order = true'
    study = edit(study, 'kind = "earnings"', bomb)
    with (
        virtual_screen("1920x1080") as screen,
        seated(screen, tmp_path, "run", study.folder, "--pilot") as seat,
    ):
        seat.skip_to("The campaign begins")
        assert "shuffled" not in seat.text
        seat.press("space")
        seat.see("Your banners earned 0 clicks")
        seat.skip_to("Press Space to stop")
        wait_for(lambda: "Boxes collected | 0" not in seat.text, "a box")
        seat.xdotool("key", "space")
        seat.see("The bomb was")
        seat.press("space")
        assert seat.exit_code() == 0
    assert not list(study.data.iterdir())
    (rounds,) = study.folder.glob("pilot/*/*_bandit.csv")
    assert len(rounds.read_text(encoding="utf-8").splitlines()) == 3


def test_the_preflight_takes_a_real_key(fresh, tmp_path):
    with virtual_screen(SIZE) as screen, seated(screen, tmp_path, "check", fresh().folder) as seat:
        seat.see("Keyboard check")
        seat.press("space")
        assert seat.exit_code() == 0
