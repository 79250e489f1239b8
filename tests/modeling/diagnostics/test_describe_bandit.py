from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import manyarms
from manyarms.tasks.bandit.design import BanditStep
from manyarms.tasks.gittins import optimal_total
from tests.modeling.diagnostics.made import (
    bandit_of,
    bandit_players,
    game,
    printed,
    values,
    with_rounds,
)

pytestmark = pytest.mark.filterwarnings("error")
MISSED = np.nan


@pytest.fixture(scope="module")
def published(study1):
    return manyarms.tables(manyarms.load(study1))


@pytest.mark.parametrize(
    ("measure", "expected"),
    {
        "participants": "89",
        "switch_rate": "0.3627",
        "switch_rate_first_ten": "0.5918",
        "switch_rate_last_ten": "0.2258",
        "hit_rate": "0.6807",
        "mean_total": "5889.8",
        "sd_total": "335.7",
        "switch_logit_first_half": "-0.0568",
        "switch_logit_second_half": "-0.0635",
        "total_switches_correlation": "-0.743",
        "mean_rt_first_ten": "1.885",
        "mean_rt_last_ten": "0.860",
        "fast_rate": "0.2237",
        "fast_repeat_rate": "0.9237",
        "rt_last_reward_spearman": "-0.115",
        "never_tried_every_arm": "1",
        "optimal_total": "6485.9",
        "optimal_total_approximate": "6408.8",
        "perfect_total": "6560.3",
        "random_total": "5023.2",
    }.items(),
)
def test_study1(published, measure, expected):
    assert values(published["describe"])[measure] == printed(expected)


def test_table_1_with_the_sets_as_the_authors_labelled_and_printed_them(study1, real_data):
    rounds = pd.read_csv(real_data / "ferecatu2022" / "businessTask_Study1.csv")
    labels = rounds.groupby("usercode")["Set"].first()
    data = manyarms.load(study1)
    sets = {name: table.copy() for name, table in data.arms["bandit"].sets.items()}
    sets["set3"][12, 0] = 0  # the file's misprint
    data = replace(data, arms={"bandit": replace(data.arms["bandit"], sets=sets)})
    # Benchmarks follow what people saw, so here they see nothing that contradicts those sets.
    rounds = data.bandit.assign(set=data.bandit["participant"].map(labels), reward=np.nan)
    table = manyarms.tables(with_rounds(data, bandit=rounds))["bandit_benchmarks"]
    totals = table.set_index("policy")["mean_total"].drop(["Finite-horizon index", "Participants"])
    assert totals.tolist() == [*map(printed, ("5020.7", "6470.8", "6378.9", "6555.0"))]


def test_efficiency_is_the_share_of_a_benchmarks_gain(published):
    people = published["bandit_benchmarks"].set_index("policy").loc["Participants"]
    gain = (5889.8 - 5023.2) / (6408.8 - 5023.2)
    assert people["efficiency_vs_approximate"] == pytest.approx(gain, abs=1e-3)


def test_the_tables_by_round_and_participant_add_up(published):
    by_round, people = published["bandit_by_round"], published["bandit_by_participant"]
    assert (len(by_round), len(people)) == (100, 89)
    assert by_round["switch_rate"].mean() == printed("0.3627")
    assert people["hit_rate"].mean() == printed("0.6807")
    assert people["forgone"].mean() == pytest.approx(6485.9 - 5889.8, abs=0.1)


def test_a_missed_round_is_no_switch_and_no_miss_of_the_best_arm():
    value = values(manyarms.describe(bandit_of(game([1, MISSED, 1, 2, MISSED], 10))))
    measures = ["switch_rate", "hit_rate", "mean_total", "missed_rounds"]
    assert value[measures].tolist() == pytest.approx([1 / 2, 2 / 3, 30, 2])


def test_no_switch_is_counted_across_games_or_lost_rows():
    data = bandit_of(game([1, 1, 3, 2, 2]).drop(index=2), game([3, 3], number=2))
    assert values(manyarms.describe(data))["switch_rate"] == 0


def test_an_unfinished_game_counts_in_rates_but_not_in_totals():
    rewards = np.random.default_rng(0).integers(0, 100, (4, 3))
    data = bandit_of(
        game([1, 1, 1, 1], rewards[:, 0], set="s"),
        game([2, 2], rewards[:2, 1], participant="P2", set="s"),
        sets={"s": rewards},
    )
    steps = pd.Series(dict.fromkeys([("P1", 1), ("P2", 1)], BanditStep(rounds=4)))
    data = replace(data, settings={"bandit": steps})
    tables = manyarms.tables(data)
    measures = ["unfinished_games", "hit_rate", "mean_total", "optimal_total"]
    assert values(tables["describe"])[measures].tolist() == pytest.approx(
        [1, 4 / 6, rewards[:, 0].sum(), optimal_total(rewards)]
    )
    assert tables["bandit_by_participant"].loc[1, "optimal_total"] == optimal_total(rewards[:2])


def test_without_stimuli_the_optimal_keys_are_there_and_empty():
    value = values(manyarms.describe(bandit_of(game([1]))))
    assert value[["switch_rate", "optimal_total", "optimal_total_approximate"]].isna().all()


@pytest.mark.parametrize("arms", [2, 8])
def test_benchmarks_use_the_arms_and_the_discount(arms):
    data = bandit_players(2, arms=arms)
    expected = optimal_total(np.stack(list(data.arms["bandit"].sets.values())), discount=0.7).mean()
    assert values(manyarms.describe(data, discount=0.7))["optimal_total"] == pytest.approx(expected)


def test_conditions_between_people():
    data = bandit_players(12, {"20": 20, "50": 50, "100": 100})
    tables = manyarms.tables(data)
    assert tables["describe"]["group"].unique().tolist() == ["all", "20", "50", "100"]
    short = np.stack([rewards[:20] for rewards in data.arms["bandit"].sets.values()])
    assert values(tables["describe"], "20")[["participants", "optimal_total_finite"]].tolist() == (
        pytest.approx([4, optimal_total(short, rule="finite").mean()])
    )
    opening = manyarms.tables(with_rounds(data, bandit=data.bandit[data.bandit["round"] <= 20]))
    assert "bandit_whole_games" not in opening
    assert tables["bandit_condition_logit"].equals(opening["bandit_condition_logit"])
    for name, source in (("bandit_condition_tests", opening), ("bandit_whole_games", tables)):
        tests, games = tables[name].set_index("measure"), source["bandit_by_participant"]
        for measure in ("switch_rate", "hit_rate", "forgone", "forgone_per_round"):
            expected = stats.f_oneway(*(rows[measure] for _, rows in games.groupby("condition")))
            assert tests.loc[measure, "value"] == pytest.approx(expected.statistic)


def test_conditions_within_people_are_repeated_measures():
    tables = manyarms.tables(bandit_players(10, {"first": 40, "second": 40}, within=True))
    hits = tables["bandit_by_participant"].pivot(
        index="participant", columns="condition", values="hit_rate"
    )
    tests = tables["bandit_condition_tests"].set_index("measure")
    assert tests.loc["hit_rate", ["design", "df2"]].tolist() == ["within", 9]
    assert tests.loc["hit_rate", "p"] == pytest.approx(stats.ttest_rel(*hits.T.values).pvalue)

    logit = tables["bandit_condition_logit"].set_index("term")
    assert logit.loc["last_reward", "z"] < -3
    assert tests.loc["switch", "p"] == pytest.approx(logit["p"].iloc[-1])


def test_one_person_a_condition_gives_no_p_value():
    tables = manyarms.tables(bandit_players(2, {"a": 30, "b": 30}))
    assert tables["bandit_condition_tests"]["p"].isna().all()
    assert tables["bandit_condition_logit"]["p"].isna().all()
