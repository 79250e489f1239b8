"""What holds for the one game, whichever task plays it."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

import manyarms
from manyarms.instruments.bomb import BombChoice
from manyarms.sessions.running.admission import require_playable
from manyarms.sessions.running.runner import Closed, Receipt
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.wording import untranslated, wording_of
from manyarms.tasks.game import Turn
from manyarms.tasks.prompts import Pages, Question, Response
from tests.sessions.helpers import (
    answers_of,
    at_round,
    edit,
    gives_account,
    horizon_trials,
    play,
    record_of,
)

RELEASED = Path(__file__).parent.parent / "released"
SECOND_HORIZON = """kind = "horizon"
name = "again"
condition = "second"
games = 16
differences = [8]
practice_games = 0

[[steps]]
kind = "demographics\""""
SHUFFLED = "what you saw before tells you nothing"


def with_two_horizon_steps(study):
    study = edit(study, "# horizon_p", "horizon_p")
    return manyarms.draw(edit(study, 'kind = "demographics"', SECOND_HORIZON))


def test_two_horizon_steps_each_play_and_record_their_own_schedule(fresh):
    study = with_two_horizon_steps(fresh("horizon-short"))
    code = study.codes[0]
    shown = play(study, code)
    record = record_of(study, code)
    rows = record.paid("horizon")
    for step, earlier, condition in (("horizon", 0, ""), ("again", 80, "second")):
        own = [row for row in rows if row["step"] == step]
        for row, trial in zip(own, horizon_trials(study, code, step).itertuples(), strict=True):
            side = int(row["side"])
            assert (int(row["game"]), int(row["trial"])) == (earlier + trial.game, trial.trial)
            assert int(row["reward"]) == (trial.reward_left, trial.reward_right)[side]
            assert float(row["mean_left"]) == trial.mean_left and row["condition"] == condition
            assert row["forced"] == str(int(trial.trial <= 4))
            assert trial.trial > 4 or side == trial.forced_side
    points = sum(int(row["reward"]) for row in rows)
    (receipt,) = [prompt for prompt in shown if isinstance(prompt, Receipt)]
    assert record.finished and len(rows) == 720
    assert f"Slot machines: {points} points" in dict(receipt.lines)


@pytest.mark.parametrize(
    "stop", [("horizon", 80, 2), ("again", 1, 0), ("again", 1, 2), ("again", 9, 4)]
)
def test_two_horizon_steps_resume_where_they_stopped(fresh, stop):
    study, whole = (with_two_horizon_steps(fresh("horizon-short", name)) for name in "ab")
    code = study.codes[0]

    def place(prompt):
        is_choice = isinstance(prompt, Turn) and prompt.open
        return (prompt.step, prompt.game, len(prompt.history)) if is_choice else None

    def stop_there(prompt):
        if place(prompt) == stop:
            raise Closed

    play(whole, code)
    last = play(study, code, stop_there)[-1]
    assert not record_of(study, code).finished
    assert next(filter(place, play(study, code))) == last
    assert answers_of(study, code) == answers_of(whole, code)


def shown_in_full_session(study):
    def script(prompt):
        confirms = isinstance(prompt, Question) and "We will pay" in prompt.text
        return Response(0) if confirms else gives_account(prompt)

    shown = play(study, study.codes[0], script)
    assert record_of(study, study.codes[0]).finished
    return shown


@pytest.mark.parametrize("preset", ["study1", "horizon-short"])
def test_every_prompt_is_plain_data(fresh, preset):
    shown = shown_in_full_session(fresh(preset))
    assert {Turn, Pages, Question, Receipt} <= set(map(type, shown))
    for prompt in shown:
        assert vars(prompt).keys() == asdict(prompt).keys()
        json.dumps(asdict(prompt), allow_nan=False)  # refuses callables, arrays and other objects


@pytest.mark.parametrize(("preset", "task"), [("study1", "bandit"), ("horizon-short", "horizon")])
def test_no_prompt_holds_a_mean_an_unseen_reward_or_the_bomb(fresh, preset, task):
    study = fresh(preset)
    shown = shown_in_full_session(study)
    rows = record_of(study, study.codes[0]).tables[task]
    seen = [(study.task(task).button_in(row), int(row["reward"])) for row in rows]
    known = {"task", "step", "practice", "game", "games", "rounds", "history", "forced", "open"}
    known |= {"chosen", "labels", "endowment"}
    played = 0
    for prompt in shown:
        if isinstance(prompt, Turn):
            assert vars(prompt).keys() == known
            assert list(prompt.history) == seen[played - len(prompt.history) : played]
            played += prompt.open
        if isinstance(prompt, BombChoice):
            layout = {"mode", "rows", "columns", "interval_seconds", "random_order"}
            assert vars(prompt).keys() == {"grid"} and vars(prompt.grid).keys() == layout
    assert played == len(rows)


def openings(shown):
    return [p.text for p in shown if isinstance(p, Pages) and "# The campaign begins" in p.text]


@pytest.mark.parametrize(("practice", "said"), [(10, [True, True]), (0, [False, True])])
def test_a_game_speaks_of_what_was_seen_before_only_if_something_was(fresh, practice, said):
    study = edit(fresh("study2"), "practice_rounds = 10", f"practice_rounds = {practice}")
    pages = openings(play(study, study.codes[0]))
    assert [SHUFFLED in page for page in pages] == said
    assert all("lasts 100 days" in page for page in pages)


def test_a_study_with_the_texts_of_release_0_1_0_keeps_them_and_resumes(fresh):
    study = edit(fresh(), "practice_rounds = 10", "practice_rounds = 0")
    shutil.copy(RELEASED / "lab-bandit/text/screens.toml", study.folder / "text")
    study = edit(Study.open(study.folder), "The campaign lasts", "Het duurt", "text/screens.toml")
    code = study.codes[0]
    require_playable(study)
    (page,) = openings(play(study, code, at_round(5)))
    assert "Het duurt 100 days" in page
    require_playable(study)
    play(study, code)
    assert record_of(study, code).finished
    assert wording_of(study).say("staff.wrong_pin") == "Wrong PIN."
    assert "bandit.before_first_game" not in untranslated(study)
