"""Protocols that differ by condition, order and session, from the roster to the dataset."""

from collections import Counter
from decimal import Decimal
from itertools import islice, pairwise
from random import Random

import pytest

import manyarms
from manyarms import ManyarmsError
from manyarms.sessions.running.pilot import pilot_start
from manyarms.sessions.running.recorder import open_recorder
from manyarms.sessions.running.runner import Closed, Session
from manyarms.sessions.study.variation import block_orders
from manyarms.sessions.study.wording import wording_of
from manyarms.tasks.prompts import Blank, Pages, Rating, Response
from tests.sessions.helpers import Scripted, answers_of, contents, edit, is_bandit, play, record_of

GAME = '[[steps]]\nkind = "bandit"\nrounds = 4\npractice_rounds = 0\n'
LOSSES = "rewards = { means = [-10, -20], sd = 0 }\nendowment = 100\n"
FRAMES = f"""
conditions = ["calm", "rushed"]
within.frame = ["gain", "loss"]
[[steps]]
kind = "instructions"
name = "rules"
when.rushed.text = "hurry"
{GAME}name = "gains"
block = "gain"
condition = "gain"
rewards = {{ means = [20, 10], sd = 0 }}
when.rushed = {{ rounds = 3, rewards.means = [40, 30] }}
{GAME}name = "losses"
block = "loss"
condition = "loss"
{LOSSES}"""


@pytest.fixture
def designed(fresh):
    def design(protocol):
        study = fresh(key=False)
        (study.folder / "protocol.toml").write_text(f"seed = 1\n{protocol}", encoding="utf-8")
        for name in ("rules", "hurry"):
            (study.folder / "text" / f"{name}.txt").write_text(f"{name} for {{rounds}} rounds")
        return manyarms.draw(study.folder)

    return design


def code_in(study, condition, blocks):
    return next(
        c for c, s in study.roster.items() if (s.condition, s.blocks[0]) == (condition, blocks)
    )


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_blocks_take_every_place_and_follow_each_other_equally_often(size):
    orders = list(islice(block_orders("abcde"[:size], "counterbalanced", Random(0)), 2 * size))
    places = Counter(pair for order in orders for pair in enumerate(order))
    successions = Counter(pair for order in orders for pair in pairwise(order))
    assert list(places.values()) == [2] * size**2
    assert list(successions.values()) == [2] * size * (size - 1)


def test_shuffled_blocks_take_any_order():
    assert len(set(islice(block_orders("abcd", "shuffled", Random(0)), 500))) == 24


def test_each_person_gets_their_own_text_settings_and_order(designed):
    study = designed(FRAMES)
    assert set(Counter((s.condition, s.blocks) for s in study.roster.values()).values()) == {3}
    calm, rushed = code_in(study, "calm", "loss"), code_in(study, "rushed", "gain")
    assert play(study, calm)[0] == Pages("rules for 4 rounds")
    assert play(study, rushed)[0] == Pages("hurry for 3 rounds")
    data = manyarms.load(study.folder)
    games = data.bandit.groupby(["participant", "game"]).agg(
        {"condition": "first", "round": "max", "mean1": "first"}
    )
    assert games.loc[calm].to_numpy().tolist() == [["calm/loss", 4, -10], ["calm/gain", 4, 20]]
    assert games.loc[rushed].to_numpy().tolist() == [
        ["rushed/gain", 3, 40],
        ["rushed/loss", 4, -10],
    ]
    assert data.participants.at[calm, "block_order"] == "loss, gain"
    assert data.order[calm] == "loss, gain" and data.factors == ("group", "frame")
    arms = data.arms["bandit"]
    assert arms.prior_mean + arms.offsets["rushed/gain"] == pytest.approx(35)


def test_an_edited_condition_never_plays_the_other_conditions_games(designed):
    study = designed(FRAMES)
    code = code_in(study, "calm", "gain")
    with pytest.raises(ManyarmsError, match="is missing.*manyarms draw"):
        play(edit(study, f"{code},calm", f"{code},rushed", "roster.csv"), code)


def test_another_conditions_text_is_part_of_the_design(designed):
    study = designed(FRAMES)
    play(study, code_in(study, "calm", "gain"))
    changed = manyarms.check(edit(study, "hurry", "run", "text/hurry.txt"), display=False)
    assert "text/hurry.txt changed" in changed.set_index("check").at["fingerprint", "detail"]


def test_a_condition_can_have_another_kind_of_rewards(designed):
    study = designed(FRAMES.replace("rewards.means = [40, 30]", "rewards.chances = [1, 0]"))
    play(study, code := code_in(study, "rushed", "gain"))
    assert {row["draws"] for row in record_of(study, code).tables["bandit"][:3]} == {"1 0"}


def test_a_table_without_means_must_say_which_arm_is_best(designed):
    study = designed(GAME)
    (study.folder / "decks.csv").write_text("round,arm1,arm2\n1,100,50\n2,100,50\n3,-400,50\n4,0,0")
    with pytest.raises(ManyarmsError, match="no columns mean1.*on average"):
        manyarms.draw(edit(study, "rounds = 4", 'rounds = 4\nrewards.table = "decks.csv"').folder)
    study = manyarms.draw(
        edit(study, "rounds = 4", 'rounds = 4\nrewards.best = "on average"').folder
    )
    play(study, study.codes[0])
    assert manyarms.load(study.folder).bandit[["mean1", "mean2"]].mean().tolist() == [-50, 37.5]


def test_power_refuses_a_measure_that_the_rewards_alone_would_move(designed):
    folder = designed(FRAMES.replace("[-10, -20]", "[-10, -60]")).folder
    with pytest.raises(ManyarmsError, match="rewards differ by frame.*--test model"):
        manyarms.power(folder, {"rate_logit~frame=loss": 0}, model="delta")


def test_a_horizon_step_differs_by_condition(designed):
    step = '[[steps]]\nkind = "horizon"\ngames = 80\nblocks = 1\nwhen.far.horizons = [1, 11]'
    study = designed(f'conditions = ["near", "far"]\n{step}')
    trials = manyarms.load(manyarms.simulate(study.folder, "random", participants=2)).horizon
    assert trials.groupby("condition")["horizon"].max().to_dict() == {"far": 11, "near": 6}


@pytest.mark.parametrize("rewards", ["", "rewards = { means = [60, 40], sd = 15 }\n"])
def test_a_second_session_has_fresh_stimuli_and_the_same_participant(designed, rewards):
    once = '[[steps]]\nkind = "demographics"\nwhen.session2.skip = true\n'
    study = designed(f'sessions = 2\n{GAME}{rewards}{once}[[steps]]\nkind = "bomb"')
    task, code = study.task("bandit"), study.codes[0]
    first, second = (
        task.schedule(task.step("bandit"), study.seat(each))[0]
        for each in study.session_codes(code)
    )
    assert (first.rewards != second.rewards).any()
    data = manyarms.load(manyarms.simulate(study.folder, "delta", participants=1))
    games = data.bandit[["participant", "session", "game"]].drop_duplicates()
    assert games.to_numpy().tolist() == [[code, 1, 1], [code, 2, 2]]
    person = data.participants.loc[code]
    assert person["sessions_finished"] == 2 and "crra_session2" in person
    assert "age" in person and "age_session2" not in person


@pytest.mark.parametrize("rewards", ["", "rewards = { means = [60, 40], sd = 15 }\n"])
def test_a_session_can_be_added_after_collection_began(designed, rewards):
    study = designed(GAME + rewards)
    play(study, code := study.codes[0])
    before = contents(study.folder / "stimuli")
    study = manyarms.draw(edit(study, "seed = 1", "seed = 1\nsessions = 2").folder)
    manyarms.amend(study, "A retest")
    assert before.items() <= contents(study.folder / "stimuli").items()
    play(study, study.session_codes(code)[1])
    rounds = manyarms.load(study.folder).bandit
    assert list(rounds["session"]) == [1] * 4 + [2] * 4
    assert rounds["set"].nunique() == (1 if rewards else 2)


def test_a_missed_round_forfeits_its_share_of_the_endowment(designed):
    study = designed(f"payment.bandit_points_per_unit = 1\n{GAME}{LOSSES}deadline_seconds = 9")

    def misses_two(prompt):
        if is_bandit(prompt) and prompt.open:
            return Response(None) if len(prompt.history) in (1, 2) else Response(0, 0.5, "key")
        return None

    turns = list(filter(is_bandit, play(study, study.codes[0], misses_two)))
    loss = turns[-1].history[0][1]
    assert [turn.total for turn in turns] == [100, 100 + loss, 75 + loss, 50 + loss, 50 + 2 * loss]
    assert "you lose that round's share" in wording_of(study).facts["payment"]
    assert manyarms.pay(study.folder)["bandit"].item() == Decimal(turns[-1].total)


def test_an_endowment_that_would_run_out_is_refused(designed):
    study = designed(f"payment.bandit_points_per_unit = 1\n{GAME}{LOSSES.replace('100', '50')}")
    found = manyarms.check(study, display=False).set_index("check")
    assert "loses about 60 points a game" in found.at["stimuli", "detail"]


TIMED = f"""{GAME}games = 4
break_every = 2
rewards = {{ means = [0, 0], game_sd = 10, sd = 4, safe_chance = 0.5 }}
screen.risk_labels = true
interval_seconds = [1, 2]
fixation_seconds = 0.5
delay_seconds = 0.3
feedback_seconds = 0.7
rating = {{ text = "Sure?", every = 2 }}
"""


def test_a_round_runs_in_its_order_and_shows_no_reward_early(designed):
    study = designed(TIMED)
    player = Scripted(study, study.codes[0])
    player.watch = lambda prompt, seconds: player.prompts.append((prompt, seconds))
    with open_recorder(study, study.codes[0], durable=False) as recorder:
        Session(study, recorder, player).run()
    (blank, gap), cross, choice, (waiting, delay), rating, (shown, hold) = player.prompts[6:12]
    assert blank == Blank() and 1 < gap < 2 and cross == (Blank(fixation=True), 0.5)
    assert choice.open and waiting.history == choice.history and (delay, hold) == (0.3, 0.7)
    assert isinstance(rating, Rating) and shown.history[-1][0] == waiting.chosen
    task = study.task("bandit")
    game = task.schedule(task.step("bandit"), study.seat(study.codes[0]))[0]
    assert choice.labels == tuple("Risky" if game.sds[arm] else "Safe" for arm in game.buttons)
    assert sum("block 1 of 2" in p.text for p in player.prompts if isinstance(p, Pages)) == 1


@pytest.mark.parametrize("stop", range(2, 16, 3))
def test_a_session_that_stops_anywhere_resumes_to_the_same_record(designed, stop):
    study = designed(TIMED)
    code, asked = study.codes[0], []

    def answer(prompt):
        return Response(3, 1.0, "key") if isinstance(prompt, Rating) else None

    def stopping(prompt):
        asked.append(prompt)
        if len(asked) > stop:
            raise Closed
        return answer(prompt)

    play(study, code, answer)
    whole = answers_of(study, code)
    (study.data / code).rename(study.folder / "whole")
    play(study, code, stopping)
    assert not record_of(study, code).finished
    play(study, code, answer)
    assert answers_of(study, code) == whole
    assert manyarms.load(study.folder).bandit["rating"].fillna(0).tolist() == [0, 3] * 8


def test_a_pilot_starts_at_any_step_and_condition(designed):
    study = designed(FRAMES)
    code, step = pilot_start(study, None, None, "rushed/loss", 1)
    assert (study.seat(code).condition, step) == ("rushed", "losses")
    player = Scripted(study, code)
    with open_recorder(study, code, durable=False, pilot=True) as recorder:
        Session(study, recorder, player).run(step)
    assert next(filter(is_bandit, player.prompts)).step == "losses"
    for options, named in (((None, "slow", 1), "rushed"), (("loses", None, 1), "losses")):
        with pytest.raises(ManyarmsError, match=named):
            pilot_start(study, None, *options)
    with pytest.raises(ManyarmsError, match="Add --pilot"):
        manyarms.run(study, step="losses")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("when.rushed.text", "when.rush.text", "'rush'.*rushed"),
        ("when.rushed.text", "when.session2.text", "session2"),
        ("rounds = 3,", "round = 3,", "step 'gains', when rushed.*unknown key 'round'"),
        ("rounds = 3,", 'name = "x",', "name cannot differ"),
        ("[40, 30]", "[40, 30, 20]", "same number of arms"),
        ('condition = "loss"', 'condition = "lose"', "must be one of gain, loss"),
        ('"gain", "loss"]', '"gain", "loss", "mixed"]', 'needs a step with condition = "mixed"'),
        ('["calm", ', '["gain", ', "'gain' has two meanings"),
        ('name = "rules"', 'name = "rules"\nblock = "loss"', "divide the block 'loss'"),
        ('block = "loss"', 'block = "gain"', "needs two blocks"),
        ("within.frame", "between.pace = ['a', 'b']\nwithin.frame", r"conditions or \[between\]"),
        ("endowment = 100", "phrases.chose = 'Pick'", "'chose'.*choose"),
        ('text = "hurry"', 'text = "absent"', "absent.txt is missing"),
    ],
)
def test_an_impossible_design_is_refused_by_its_setting(designed, old, new, named):
    with pytest.raises(ManyarmsError, match=named):
        manyarms.check(designed(FRAMES.replace(old, new)), display=False)
