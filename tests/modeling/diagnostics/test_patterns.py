"""What the new designs are judged by, on play whose answers can be counted."""

import numpy as np
import pandas as pd
import pytest

import manyarms
from tests.modeling.diagnostics.made import bandit_of, game, simulated_preset, values, with_rounds

pytestmark = pytest.mark.filterwarnings("error")
ONLY_SOME = {"win_stay", "lose_shift", "reversals", "risky_rate", "mean_rating"}


def with_means(rows, means, stem="mean"):
    columns = np.broadcast_to(means, (len(rows), np.shape(means)[-1])).T
    return rows.assign(**{f"{stem}{arm}": 1.0 * each for arm, each in enumerate(columns, 1)})


def described(*games, arms=2):
    return values(manyarms.describe(bandit_of(*games, arms=arms)))


def test_wins_and_losses_are_each_conditions_own():
    arms, won = [1, 1, 1, 2, np.nan, 2, 2, 1], np.array([1, 1, 0, 0, 0, 1, 1, 0])
    found = described(game(arms, won, condition="a"), game(arms, won - 1, condition="b", number=2))
    assert found[["win_stay", "lose_shift"]].tolist() == pytest.approx([3 / 4, 1 / 2])
    assert "win_stay" not in described(game([1, 2, 1], [0, 1, 2]))


def reversing(*stretches):
    """Each string is the choices between two reversals, beginning with arm 1 as the best."""
    means = [(0.8, 0.2)[:: (-1) ** n] for n, each in enumerate(stretches) for _ in each]
    return with_means(game([int(arm) for arm in "".join(stretches)]), means)


def test_recovery_is_counted_for_those_on_the_best_arm():
    rows = reversing("1111111111", "1121222222", "2222222222", "2222222222")
    tables = manyarms.tables(bandit_of(rows, arms=2))
    expected = {
        "reversals": 3,
        "hit_rate_before_reversal": 2 / 3,
        "hit_rate_after_reversal": (2 + 0 + 5) / 15,
        "perseveration": (2 + 10) / 2,
        "rounds_to_recover": (4 + 10) / 2,
        "recovered_rate": 1 / 2,
    }
    assert values(tables["describe"])[list(expected)].to_dict() == pytest.approx(expected)
    curve = tables["bandit_by_reversal"].set_index("since_reversal")["hit_rate"]
    assert curve.index.tolist() == list(range(-4, 11))
    assert curve[[0, 1, 3]].tolist() == pytest.approx([2 / 3, 1 / 3, 2 / 3])


def test_frequent_reversals_are_no_quicker_to_recover_from():
    rare, frequent = reversing("1" * 40, "1" * 40), reversing(*["1" * 8] * 10)
    data = bandit_of(rare.assign(condition="a"), frequent.assign(condition="b", game=2), arms=2)
    summary = manyarms.describe(data)
    assert [values(summary, group)["rounds_to_recover"] for group in "ab"] == [8, 8]


def test_drift_is_no_reversal_but_a_jump_in_it_is():
    walk = np.random.default_rng(0).normal(0, 0.3, (2000, 2)).cumsum(axis=0)
    rows = game(np.ones(2000))
    assert np.diff(walk[:, 0] > walk[:, 1]).sum() > 5
    assert "reversals" not in described(with_means(rows, walk))
    assert "reversals" not in described(with_means(rows, (walk / 3).round()))
    walk[:1000, 0] += 100
    walk[1000:, 1] += 100
    assert described(with_means(rows, walk))["reversals"] == 1


def test_a_safe_arm_is_known_from_sds_or_draws_or_what_it_paid():
    arms = np.tile([1, 2, 2, 2], 25)
    draws = np.column_stack([np.full(100, 5), np.arange(100) % 9])
    rows = game(arms, draws[np.arange(100), arms - 1])
    drawn = with_means(with_means(rows, [5, 4]), draws, "draw")
    for each in (with_means(rows, [0, 3], "sd"), drawn, rows):
        assert described(each)["risky_rate"] == 0.75


def test_games_of_ten_have_halves_in_place_of_their_first_and_last_ten():
    found = described(game([2, 2, 2, 1, 1, 1, 1, 1, 1, 1]))
    assert found[["hit_rate_first_half", "hit_rate_second_half"]].tolist() == [0.4, 1]
    assert found.filter(like="_ten").isna().all()


def test_rare_extreme_rewards_do_not_merge_the_common_ones():
    random = np.random.default_rng(0)
    rewards = np.append(random.choice([0, 50, 100], 388), -100 * np.arange(1, 13))
    rows = game(random.integers(1, 3, 400), random.permutation(rewards))
    bands = manyarms.tables(bandit_of(rows, arms=2))["bandit_by_last_reward"]
    assert {0, 50, 100} < set(bands["last_reward"])


def test_a_rates_interval_stays_within_its_range():
    people = [game([1] * 9 + [2 - n % 3 // 2], participant=f"P{n}") for n in range(3)]
    lines = manyarms.figures(bandit_of(*people))["bandit_learning"].axes[0].collections
    heights = np.concatenate([path.vertices[:, 1] for path in lines[0].get_paths()])
    assert (heights.min(), heights.max()) == (0, 1)


def test_a_frame_changes_no_measure_but_the_totals(tmp_path):
    data = manyarms.load(simulated_preset(tmp_path, "framing", ("rounds = 80", "rounds = 30")))
    gains = data.bandit.query("condition == 'gain'").assign(game=1)
    amounts = gains.filter(regex=r"^(reward|mean\d|draw\d)") - 100
    both = pd.concat([gains, gains.assign(**amounts, condition="loss", game=2)], ignore_index=True)
    for each in (with_rounds(data, bandit=both), bandit_of(both)):  # the second as if imported
        tables = manyarms.tables(each)
        whole, gain = (values(tables["describe"], group) for group in ("all", "gain"))
        same = whole.filter(regex="^switch_logit|spearman|total_switches").index
        assert whole[same].tolist() == pytest.approx(gain[same].tolist())
        assert np.isnan(whole["mean_total"]) and gain["mean_total"] > 0
        terms = tables["bandit_condition_logit"].set_index("term")["estimate"]
        assert terms["condition[loss]"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("preset", "measures", "figures"),
    [
        ("restless", set(), set()),
        ("reversal", {"win_stay", "lose_shift", "reversals"}, {"stay_shift", "reversals"}),
        ("short-games", set(), {"choice_curves"}),
        ("safe-risky", {"risky_rate"}, {"choice_curves"}),
    ],
)
def test_each_preset_and_its_bare_table_get_its_measures(tmp_path, preset, measures, figures):
    data = manyarms.load(simulated_preset(tmp_path, preset, participants=3))
    found = values(manyarms.describe(data))
    assert ONLY_SOME & set(found.index) == measures
    usual = {"learning", "reactions", "individuals"}
    assert set(manyarms.figures(data)) == {f"bandit_{name}" for name in usual | figures}
    table = data.bandit.drop(columns=["set", "labelled_set", "sd1", "sd2"], errors="ignore")
    imported = values(manyarms.describe(table))
    assert imported[list(measures)].tolist() == pytest.approx(found[list(measures)].tolist())
