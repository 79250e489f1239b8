from decimal import Decimal

import numpy as np
import pytest

from manyarms.errors import ManyarmsError
from manyarms.sessions.bank.details import valid_iban
from manyarms.sessions.running.admission import require_playable
from manyarms.sessions.running.launch import run
from manyarms.sessions.running.records import read_records, table_path
from manyarms.sessions.running.runner import Receipt, Resumption, WrapUp
from manyarms.sessions.running.simulated import mark_simulated, play_simulated, simulated_scores
from manyarms.sessions.study import fingerprint
from manyarms.sessions.study.payoff import Payment
from manyarms.tasks.game import Turn
from manyarms.tasks.prompts import Entry, Pages, Question, Response
from tests.sessions.helpers import (
    IBAN,
    at_round,
    bandit_games,
    contents,
    edit,
    files_holding,
    gives_account,
    iban_of,
    play,
    record_of,
)


@pytest.mark.parametrize(
    ("clicks", "boxes", "total"),
    [(0, 0, "1.00"), (1, 0, "1.01"), (6000, 0, "5.00"), (6001, 3, "5.16"), (1665, 0, "2.11")],
)
def test_earnings_are_exact_and_rounded_up(clicks, boxes, total):
    payment = Payment(bandit_points_per_unit=1500, box_value=0.05)
    assert str(payment.earnings({"bandit": clicks, "horizon": 999}, boxes).total) == total


def test_a_currency_without_cents_is_paid_in_whole_units():
    payment = Payment(currency="jpy", decimals=0, show_up_fee=500, horizon_points_per_unit=7)
    assert payment.earnings({"horizon": 50}).total == Decimal(508)


def test_only_real_sepa_ibans_pass():
    assert valid_iban("nl91 abna 0417 1643 00") == IBAN
    for wrong in (IBAN[:-1] + "1", IBAN[:-1], "", "=1+1", "SA0380000000608010167519", "ÑL91"):
        assert valid_iban(wrong) is None


def test_declining_keeps_nothing_and_frees_the_code(fresh):
    study = fresh("study1")
    code = study.codes[0]
    shown = play(study, code, lambda prompt: Response(1))
    assert len(shown) == 2 and "nothing about you" in shown[1].text
    assert not list(study.data.iterdir())
    play(study, code)
    assert record_of(study, code).finished


@pytest.mark.parametrize("preset", ["bandit", "study1", "study2", "study3", "horizon-short"])
def test_every_preset_shows_the_earnings_that_are_owed(fresh, preset):
    study = fresh(preset)
    shown = play(study, study.codes[0])
    (receipt,) = [prompt for prompt in shown if isinstance(prompt, Receipt)]
    (record,) = read_records(study)
    assert receipt.total == f"EUR {record.earnings.total}" and record.finished
    assert sum(Decimal(amount[4:]) for _, amount in receipt.lines) == record.earnings.total
    assert not any("{" in prompt.text for prompt in shown if isinstance(prompt, Pages))


def test_simulated_participants_play_the_given_arms_and_get_the_promised_scores(fresh):
    study = mark_simulated(fresh("study2").folder)
    code, arms = study.codes[0], np.random.default_rng(0).integers(3, size=(2, 100))
    promised = simulated_scores(study, code, seed=4)
    games = bandit_games(study, code)
    steps = [step.name for step in study.task("bandit").setup.steps]
    plan = {(step, 1): g.buttons_of(own) for step, g, own in zip(steps, games, arms, strict=True)}
    play_simulated(study, code, seed=4, buttons=plan)
    record = record_of(study, code)
    rows = record.paid("bandit")
    assert [int(row["arm"]) - 1 for row in rows] == list(arms.ravel())
    assert record.points("bandit") == sum(
        g.rewards[range(100), a].sum() for g, a in zip(games, arms, strict=True)
    )
    assert {(row["game"], row["condition"], row["simulated"]) for row in rows} == {
        ("1", "first", "1"),
        ("2", "second", "1"),
    }
    assert promised.items() <= record.scores(study).items()
    assert study.traits == ("log_crra", "SSR", "SSE", "maximiz")


def test_people_and_simulations_never_share_a_study(fresh):
    people = fresh()
    with pytest.raises(ManyarmsError, match="is for people"):
        play_simulated(people, people.codes[0], seed=1)
    play(people, people.codes[0])
    with pytest.raises(ManyarmsError, match="people's data"):
        mark_simulated(people.folder)
    with pytest.raises(ManyarmsError, match="simulated data"):
        run(mark_simulated(fresh(name="other")))


def test_arms_are_shuffled_again_after_practice_and_between_people(fresh):
    study = fresh()
    for code in study.codes:
        play(study, code, at_round(1))
    shuffles = [
        (r.tables["bandit"][0]["arms"], r.paid("bandit")[0]["arms"]) for r in read_records(study)
    ]
    assert sum(practice != main for practice, main in shuffles) >= 6
    assert len({main for _, main in shuffles}) >= 4


def test_a_missed_deadline_uses_up_the_round_and_earns_nothing(fresh):
    study = edit(fresh(), "# deadline_seconds = 5", "deadline_seconds = 1")
    play(study, study.codes[0])
    (record,) = read_records(study)
    rows = record.paid("bandit")
    missed = [row for row in rows if row["timed_out"] == "1"]
    assert len(rows) == 100 and 5 < len(missed) < 95
    assert {row["arm"] + row["reward"] + row["rt"] for row in missed} == {""}
    assert max(float(row["rt"] or 0) for row in rows) <= 1
    assert record.points("bandit") == int(rows[-1]["total"])


def test_forced_horizon_trials_have_no_deadline(fresh):
    study = edit(fresh("horizon-short"), "# deadline_seconds = 5", "deadline_seconds = 0.01")
    play(study, study.codes[0])
    rows = record_of(study, study.codes[0]).paid("horizon")
    assert len(rows) == 600 and {(r["forced"], r["timed_out"]) for r in rows} == {
        ("1", "0"),
        ("0", "1"),
    }


def test_a_step_limit_counts_across_sittings_and_the_next_step_follows(fresh):
    study = edit(fresh("study1"), "rounds = 100", "rounds = 100\nlimit_seconds = 90")
    code = study.codes[0]
    play(study, code, at_round(20))
    play(study, code)
    record = record_of(study, code)
    began, _, ended = (
        float(r["elapsed"]) for r in record.tables["events"] if r["step"] == "bandit"
    )
    assert ended - began == pytest.approx(90, abs=0.01)
    assert 20 < len(record.paid("bandit")) < 100 and record.bomb and record.finished


@pytest.mark.parametrize("cause", ["session_timeout", "wrapped_up"])
def test_a_session_that_is_cut_short_still_takes_bank_details_and_pays(fresh, cause):
    study = fresh("study1")
    if cause == "session_timeout":
        study = edit(study, "# limit_seconds = 3600", "limit_seconds = 110")
    stop = at_round(30 if cause == "wrapped_up" else -1, WrapUp)
    shown = play(study, study.codes[0], lambda prompt: stop(prompt) or gives_account(prompt))
    (record,) = read_records(study)
    assert record.count(cause) == 1 and record.finished and record.bomb is None
    assert 0 < len(record.paid("bandit")) < 100 and record.earnings.tasks["bandit"] > 0
    assert isinstance(shown[-2], Receipt) and iban_of(study, record.code) == IBAN
    assert record.status == "cut short"


def test_a_pilot_keeps_no_bank_details_and_no_data(fresh):
    study = fresh("study1")
    for _ in range(2):
        play(study, study.codes[0], gives_account, pilot=True)
    assert not read_records(study) and not files_holding(study.folder, IBAN)
    assert not list(study.folder.rglob("*.sealed"))
    assert len(list((study.folder / "pilot").iterdir())) == 2


@pytest.mark.parametrize("typed", ["=1+1", '"Zoë", ; @x', "'=2", "-3"])
def test_typed_text_stays_text(fresh, typed):
    study = edit(fresh("study1"), "range = [16, 110]", "", "text/demographics.toml")
    code = study.codes[0]
    play(
        study, code, lambda p: Response(typed) if isinstance(p, Entry) and p.item == "age" else None
    )
    assert record_of(study, code).answers("demographics")["age"] == typed
    assert b",=" not in table_path(study.data / code, code, "answers").read_bytes()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("protocol.toml", "= 1500", "= 1000"),
        ("text/instructions.txt", "online store", "shop"),
        ("stimuli/sets.csv", "set2,", "set1,"),
    ],
)
def test_a_change_after_collection_began_is_caught_until_amended(fresh, file, old, new):
    study = fresh()
    first, second = study.codes[:2]
    play(study, first)
    owed = record_of(study, first).earnings
    if file.endswith("csv"):
        rewards = study.task("bandit").sets["set1"][0]
        old, new = f"set1,1,{rewards[0]},", f"set1,1,{rewards[0] - 1},"
    study = edit(study, old, new, file)
    with pytest.raises(ManyarmsError, match=f"{file} changed after collection began"):
        require_playable(study)
    fingerprint.amend(study, "A correction")
    require_playable(study)
    play(study, second)
    assert len({record.header.fingerprint for record in read_records(study)}) == 2
    assert record_of(study, first).earnings == owed


def test_feedback_can_be_held_on_screen(fresh):
    study = edit(fresh(), "rounds = 100", "rounds = 3\nfeedback_seconds = 30")
    shown = play(study, study.codes[0])
    times = [float(row["elapsed"]) for row in record_of(study, study.codes[0]).paid("bandit")]
    assert min(np.diff(times)) > 30
    assert [p.open for p in shown if isinstance(p, Turn)][-4:] == [True, True, True, False]


def test_skipping_bank_details_needs_a_confirmation_and_can_be_taken_back(fresh):
    study, skipped = fresh("study1"), []

    def slips_once(prompt):
        if isinstance(prompt, Question) and prompt.item == "skip":
            skipped.append(prompt)
            return Response(0)
        return gives_account(prompt) if skipped else None

    play(study, study.codes[0], slips_once)
    assert len(skipped) == 1 and iban_of(study, study.codes[0]) == IBAN


def test_resuming_shows_the_code_and_progress_and_a_wrong_code_changes_nothing(fresh):
    study = fresh("study1")
    code = study.codes[0]
    play(study, code, at_round(37))
    before = contents(study.data)
    (asked,) = play(study, code, lambda prompt: Response(False))
    assert isinstance(asked, Resumption) and contents(study.data) == before
    assert code in asked.text and "part 4 of 12, after 37 rounds" in asked.text


@pytest.mark.parametrize(
    ("preset", "old", "new", "said", "unsaid"),
    [
        (
            "horizon-short",
            "",
            "",
            "EUR 5.00 for taking part. Your choices do not change",
            "You earn",
        ),
        (
            "horizon-short",
            "# horizon_p",
            "horizon_p",
            "EUR 1.00 for every 20000 points",
            "not change",
        ),
        ("horizon-short", "fee = 5.00", "fee = 0", "This study is not paid", "for taking part"),
        ("study1", "", "", "EUR 1.00 for every 1500 clicks. You can also earn", "not change"),
        ("bandit", "bandit_points", "# bandit_points", "do not change this amount", "You earn"),
    ],
)
def test_text_about_money_follows_the_terms(fresh, preset, old, new, said, unsaid):
    study = edit(fresh(preset), old, new)
    pages = [prompt.text for prompt in play(study, study.codes[0]) if isinstance(prompt, Pages)]
    assert said in pages[0] and not any(unsaid in page for page in pages)


@pytest.mark.parametrize(("games", "horizons"), [(1, {"6"}), (2, {"1", "6"})])
def test_horizon_practice_includes_a_long_game(fresh, games, horizons):
    study = edit(fresh("horizon-short"), "practice_games = 2", f"practice_games = {games}")
    for code in study.codes[:6]:
        play(study, code)
        rows = [row for row in record_of(study, code).tables["horizon"] if row["phase"] != "main"]
        assert {row["horizon"] for row in rows} == horizons and rows[-1]["game"] == str(games)


def test_no_example_item_is_reversed_and_a_stale_reversal_is_refused(fresh):
    study, file = fresh("study1"), "scales/maximization.toml"
    assert not any(item.reversed for scale in study.scales.values() for item in scale.items)
    study = edit(study, 'id = "max6"', 'id = "max6"\nreversed = true', file)
    require_playable(study)
    with pytest.raises(ManyarmsError, match="max6 was for the example wording"):
        require_playable(edit(study, "\nexample = true", "\nexample = false", file))
