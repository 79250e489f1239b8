"""Tables that would be misread if their spare columns, or their maker's habits, were ignored."""

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms import ManyarmsError
from tests.modeling.files.played import audit_text, hits, measures, plain, played, switch_rate

ROWS = played(games=2, means=(35, 65))
PLAIN = plain(ROWS)


def assert_plain(data):
    pd.testing.assert_frame_equal(data.bandit[list(PLAIN)], PLAIN, check_dtype=False)


def test_pictures_that_swap_sides(imported):
    swapped = np.random.default_rng(0).random(len(ROWS)) < 0.5
    rows = PLAIN.drop(columns="arm").assign(
        response=np.where((ROWS["arm"] == 1) != swapped, "left", "right"),
        chosen_stim=ROWS["arm"].map({1: "A", 2: "B"}),
        mean_left=ROWS["mu2"].where(swapped, ROWS["mu1"]),
        mean_right=ROWS["mu1"].where(swapped, ROWS["mu2"]),
    )
    with pytest.raises(ManyarmsError, match="--column arm=chosen_stim or --column arm=response"):
        imported(rows)
    found = measures(imported(rows, columns={"arm": "chosen_stim"}))
    assert found["switch_rate"] == pytest.approx(switch_rate(ROWS))
    assert found["hit_rate"] == pytest.approx(hits(ROWS).mean())
    with pytest.raises(ManyarmsError, match="no column says which side"):
        imported(rows.drop(columns="response"), columns={"arm": "chosen_stim"})


def test_pairs_that_take_turns(imported):
    rows = PLAIN.sort_values(["participant", "round", "game"]).rename(columns={"game": "Stim Pair"})
    rows = rows.drop(columns="round")
    with pytest.raises(ManyarmsError, match='--column game="Stim Pair".*--column game=none'):
        imported(rows)
    assert_plain(imported(rows, columns={"game": "Stim Pair"}))


def test_both_orders_of_means_are_offered(imported):
    rows = PLAIN.assign(arm=ROWS["arm"].map({1: "z", 2: "m"}), mu1=ROWS["mu1"], mu2=ROWS["mu2"])
    with pytest.raises(ManyarmsError, match="If mu1 is Z's, add --column means=mu2,mu1"):
        imported(rows)
    found = measures(imported(rows, columns={"means": "mu2,mu1"}))
    assert found["hit_rate"] == pytest.approx(hits(ROWS).mean())


@pytest.mark.parametrize(
    "rows",
    [
        PLAIN.assign(reward=PLAIN["reward"] + 250, Penalty=-250),
        PLAIN.assign(reward=[f"{value:.2f} €" for value in PLAIN["reward"]]),
        PLAIN.assign(rt=PLAIN["rt"] * np.where(PLAIN["participant"] == "P2", 1000, 1)),
        PLAIN.assign(
            participant=PLAIN["participant"].mask(PLAIN.duplicated("participant")),
            game=PLAIN["game"].mask(PLAIN.duplicated(["participant", "game"])),
        ),
        PLAIN.rename(columns={"arm": "Stim.RESP", "rt": "Stim.RT"}),
        pd.concat(
            [
                PLAIN.assign(arm=None, reward=None, **{"Screen Name": "fixation"}),
                PLAIN.assign(**{"Screen Name": "choice"}),
            ]
        ).rename(columns={"participant": "Participant Private ID", "round": "Trial Number"}),
    ],
    ids=["penalty", "currency", "two units of time", "merged cells", "E-Prime", "Gorilla"],
)
def test_it_reads_as_the_plain_table(imported, rows):
    assert_plain(imported(rows))


def test_wins_and_losses_in_words(imported):
    won = PLAIN["reward"] > 50
    data = imported(PLAIN.assign(reward=np.where(won, "Win", "loss")))
    assert list(data.bandit["reward"]) == list(won) and "as rewards of 1 and 0" in audit_text(data)


def test_a_choice_that_the_software_made_at_a_timeout_is_missed(imported):
    late = PLAIN["round"] == 5
    assert list(imported(PLAIN.assign(timeout=1 * late)).bandit["arm"].isna()) == list(late)
    assert_plain(imported(PLAIN.assign(timeout=1)))


def test_a_long_training_phase_is_a_question(imported):
    rows = PLAIN.assign(phase=np.where(PLAIN["game"] == 1, "training", "test"))
    with pytest.raises(ManyarmsError, match="50% of the rows are 'training'"):
        imported(rows)
    assert measures(imported(rows, columns={"phase": "phase"}))["games"] == 4
    assert_plain(imported(rows, columns={"condition": "phase"}))


def test_links_paths_and_names_stay_out(imported):
    private = {
        "url": "https://lab.example/?workerId=X1",
        "saved_as": "C:/Users/someone/subject-1.csv",
        "consent_name": "Some One",
    }
    assert list(imported(PLAIN.assign(**private)).participants) == ["condition"]
    named = PLAIN.assign(
        participant="Some One" + PLAIN["participant"].map(lambda c: "x" * int(c[1]))
    )
    assert "The IDs look like names" in audit_text(imported(named))


def test_the_hbayesdm_export_of_several_games_reads_back(imported, tmp_path):
    folder = manyarms.export(imported(PLAIN), "hbayesdm", to=tmp_path / "out")
    assert list(imported(folder).bandit["game"]) == list(PLAIN["game"])


@pytest.mark.parametrize("pattern", ["expected_reward{}", "option{}_mean"])
def test_means_with_a_p_in_their_name_are_no_chances(imported, pattern):
    data = imported(PLAIN.assign(**{pattern.format(n): ROWS[f"mu{n}"] for n in (1, 2)}))
    assert list(data.bandit["mean1"]) == list(ROWS["mu1"])
