"""The methods describe the study that was run, and no other."""

import html
import re

import pytest

import manyarms

PROTOCOL = """
sessions = 2
between.drug = ["real", "sham"]
within.pace = ["slow", "fast"]
payment.bandit_points_per_unit = 100
bandit.story = "machines"

[[steps]]
kind = "bandit"
name = "waiting"
block = "slow"
condition = "slow"
rounds = 24
endowment = 50
interval_seconds = [1, 2]
feedback_seconds = 0.5
rating = { text = "How sure are you?", every = 4 }
rewards = { chances = [0.8, 0.2], reverse_after = [12] }
when.sham.delay_seconds = 3

[[steps]]
kind = "bandit"
name = "given"
block = "fast"
condition = "fast"
rounds = 24
practice_rounds = 0
rewards = { table = "mine.csv", best = "each round" }

[[steps]]
kind = "demographics"
when.session2.skip = true
"""


def report_on(folder, protocol, participants=2, model="random"):
    manyarms.new(folder, participants=participants, seed=1)
    rows = "".join(f"{n},{n % 5},{n % 3}\n" for n in range(1, 25))
    (folder / "mine.csv").write_text(f"round,arm1,arm2\n{rows}", encoding="utf-8")
    (folder / "protocol.toml").write_text(protocol, encoding="utf-8")
    manyarms.draw(folder)
    page = manyarms.report(manyarms.simulate(folder, model)).read_text(encoding="utf-8")
    return html.unescape(re.sub("<[^>]+>", "", page))


def test_a_crossed_design_is_told_step_by_step(tmp_path):
    text = report_on(tmp_path / "study", PROTOCOL, 8, "delta")
    for phrase in (
        "crossed drug (real or sham) between participants, and pace (slow or fast) within",
        "The order of the blocks slow and fast was counterbalanced",
        "There were 2 sessions. The step “demographics” came only in session 1.",
        "(step “waiting”, for slow, in condition sham)",
        "reversed, the best arm’s with the worst’s, after round 12",
        "a blank interval of 1 to 2 s (jittered), a delay of 3 s before the reward and 0.5 s of",
        "an endowment of 50 points",
        "they rated “How sure are you?” from 1 to 7",
        "the researcher’s own table, mine.csv",
        "Effects of drug, pace and session were tested",
        "different rewards by design",
        "Participants gave ratings of",
    ):
        assert phrase in text
    assert text.count("a delay of 3 s") == 1


@pytest.mark.parametrize(
    ("settings", "clicks", "citation"),
    [
        ("", True, "bandit (Ferecatu and De Bruyn 2022)"),
        ("[bandit]\nmeans = [60, 40]", True, "bandit (adapted from Ferecatu"),
        ("rewards = { means = [60, 40], sd = 5 }", True, ""),
        ('[bandit]\nstory = "machines"', False, ""),
    ],
)
def test_clicks_and_the_citation_appear_only_where_true(tmp_path, settings, clicks, citation):
    step = '[[steps]]\nkind = "bandit"\nrounds = 6\n'
    text = report_on(tmp_path / "study", f"payment.bandit_points_per_unit = 9\n{step}{settings}")
    assert ("clicks" in text, "Ferecatu" in text) == (clicks, bool(citation))
    assert citation in text and "by design" not in text


def test_a_horizon_step_is_told_in_each_form(tmp_path):
    step = 'kind = "horizon"\ngames = 80\nwhen.noisy.sd = 12\nwhen.noisy.endowment = 5'
    text = report_on(tmp_path / "study", f'conditions = ["calm", "noisy"]\n[[steps]]\n{step}')
    assert re.search(r"in condition calm\).*SD 8\..*in condition noisy\).*SD 12\. Each game", text)
