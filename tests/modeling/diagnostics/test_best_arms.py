"""Hits, regret and benchmarks follow the schedule's means, wherever the best arm is."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.data.dataset import Arms, Dataset
from manyarms.sessions.running.simulated import mark_simulated
from manyarms.tasks.gittins import MAX_FINITE_ROUNDS, optimal_total
from tests.modeling.diagnostics.made import (
    bandit_of,
    bandit_players,
    game,
    people_of,
    play_bandit,
    values,
)
from tests.sessions.helpers import bandit_games, edit

pytestmark = pytest.mark.filterwarnings("error")
MISSED = np.nan


def own_game(arms, means, *, participant="P1", number=1, forced=0.0, sd=5):
    """A game of an outside task. `means` is round × arm, or one row for the whole game."""
    means = np.broadcast_to(means, (len(arms), np.shape(means)[-1])).astype(float)
    draws = np.random.default_rng(number).normal(means, sd).round()
    paid = [MISSED if np.isnan(arm) else draws[now, arm - 1] for now, arm in enumerate(arms)]
    place = {"participant": participant, "condition": "", "game": number, "session": 1}
    played = {"round": np.arange(len(arms)) + 1, "forced": forced, "arm": np.array(arms, float)}
    by_arm = {
        f"{name}{arm}": column
        for name, table in {"mean": means, "draw": draws}.items()
        for arm, column in enumerate(table.T, 1)
    }
    return pd.DataFrame(place | played | {"reward": paid, "rt": 1.0} | by_arm)


def own_task(*games):
    table = pd.concat(games, ignore_index=True)
    arms = Arms(table.filter(regex="^mean").shape[1])
    return Dataset(people_of(table), {"own": table}, arms={"own": arms})


def meanings(summary):
    return summary.query("group == 'all'").set_index("measure")["meaning"]


@pytest.mark.parametrize(
    ("means", "hit_rate", "regret"),
    [
        ((65, 50, 35), 1 / 6, (2 * 15 + 3 * 30) / 6),
        ((35, 50, 65), 3 / 6, (30 + 2 * 15) / 6),
        ((50, 65, 35), 2 / 6, (15 + 3 * 30) / 6),
        ((40, 60, 60), 5 / 6, 20 / 6),
        ((50, 50, 50), np.nan, 0),
    ],
)
def test_a_bandits_best_arm_may_be_any_or_tied(means, hit_rate, regret):
    tables = manyarms.tables(bandit_of(game([1, 2, 2, MISSED, 3, 3, 3]), means=means))
    expected = pytest.approx([hit_rate, regret], nan_ok=True)
    assert values(tables["describe"])[["hit_rate", "regret"]].tolist() == expected
    assert tables["bandit_by_participant"].loc[0, ["hit_rate", "regret"]].tolist() == expected


@pytest.mark.parametrize(
    ("means", "best"), [((35, 50, 65), [2]), ((60, 40, 60), [0, 2]), ((50, 50, 50), [0, 1, 2])]
)
def test_perfect_play_takes_the_best_arms_and_the_report_follows(means, best, tmp_path):
    rewards = np.random.default_rng(0).normal(means, 15, (20, 3)).round()
    data = bandit_of(game([3] * 20, rewards[:, 2], set="s"), means=means, sets={"s": rewards})
    value = values(manyarms.describe(data))
    assert value["perfect_total"] == pytest.approx(rewards[:, best].mean(axis=1).sum())
    assert value["optimal_total"] == pytest.approx(optimal_total(rewards))
    html = manyarms.report(data, tmp_path).read_text(encoding="utf-8")
    assert "the top lane is arm 1" in html
    assert (f"(chance is {len(best) / 3:.1%})" in html) == (len(best) < 3)


def test_a_recorded_study_whose_last_arm_is_the_best(tmp_path):
    study = manyarms.new(tmp_path / "study", "bandit", participants=1, seed=1)
    study = mark_simulated(manyarms.draw(edit(study, "[65, 50, 35]", "[35, 50, 65]")))
    play_bandit(study, study.codes[0], [2, 2, 2, 0] * 25)
    (played,) = bandit_games(study, study.codes[0])
    value = values(manyarms.describe(study.folder))
    assert value[["hit_rate", "regret", "perfect_total"]].tolist() == pytest.approx(
        [0.75, 7.5, played.rewards[:, 2].sum()]
    )
    assert value["optimal_total"] > value["random_total"]


def test_the_best_arm_may_differ_by_person_and_by_game():
    data = own_task(
        own_game([1, 1, 1, 2], [60, 40]),
        own_game([1, 1, 1, 2], [45, 55], number=2),
        own_game([1, 1, 2, 2], [20, 70], participant="P2"),
    )
    tables = manyarms.tables(data)
    games = tables["own_by_participant"]
    assert games["hit_rate"].tolist() == [0.75, 0.25, 0.5]
    assert games["regret"].tolist() == [5, 7.5, 25]
    draws = data.own[["draw1", "draw2"]].to_numpy().reshape(3, 4, 2)
    assert games["perfect_total"].tolist() == draws[[0, 1, 2], :, [0, 1, 1]].sum(axis=1).tolist()
    assert tables["own_by_round"]["hit_rate"].tolist() == pytest.approx(
        [1 / 3, 1 / 3, 2 / 3, 2 / 3]
    )
    value = values(tables["describe"])
    assert value[["own_hit_rate", "own_regret"]].tolist() == [0.5, 12.5]
    assert np.isfinite(value["own_optimal_total"])


def test_the_best_arm_may_differ_by_round_and_tie_in_some():
    means = [[60, 40, 10], [40, 60, 10], [10, 60, 60], [50, 50, 50], [10, 20, 70], [10, 20, 70]]
    tables = manyarms.tables(own_task(own_game([1, 1, 3, 2, MISSED, 2], means)))
    hits = [1, 0, 1, np.nan, np.nan, 0]
    assert tables["own_by_round"]["hit_rate"].tolist() == pytest.approx(hits, nan_ok=True)
    assert values(tables["describe"])[["own_hit_rate", "own_regret"]].tolist() == [0.5, 70 / 5]


def test_a_forced_round_is_no_hit_and_has_no_regret():
    data = own_task(own_game([2, 1, 1, 2], [60, 40], forced=[1.0, 1.0, 0.0, 0.0]))
    value = values(manyarms.describe(data))
    assert value[["own_hit_rate", "own_regret", "own_switch_rate"]].tolist() == [0.5, 10, 0.5]


@pytest.mark.parametrize(
    ("played", "reason"),
    [
        (own_game([1, 2, 2], [[60, 40], [50, 45], [40, 60]]), "means change within a game"),
        (own_game([1, 2, 2], [60, 40], forced=[1.0, 0.0, 0.0]), "some rounds are forced"),
        (own_game([1, 2, 2], [60, 40], sd=0), "it is for Gaussian rewards"),
    ],
    ids=["drifting", "forced", "no noise"],
)
def test_a_gittins_index_that_does_not_apply_is_null_with_its_reason(played, reason):
    tables = manyarms.tables(own_task(played))
    value = values(tables["describe"])
    assert np.isnan(value["own_optimal_total"])
    assert reason in meanings(tables["describe"])["own_optimal_total"]
    assert tables["own_by_round"]["optimal_hit_rate"].isna().all()
    assert value[["own_perfect_total", "own_random_total"]].notna().all()


def unranked(data, **known):
    return replace(data, arms={"bandit": replace(data.arms["bandit"], ranked=False, **known)})


def test_with_no_best_arm_all_that_rests_on_it_is_null(tmp_path):
    data = unranked(bandit_players(8, {"a": 30, "b": 30}), best_source="")
    tables = manyarms.tables(data)
    summary = tables["describe"].query("group == 'all'").set_index("measure")
    resting = summary.loc[["hit_rate", "hit_rate_last_ten", "perfect_total", "excess_exploration"]]
    assert resting["value"].isna().all()
    assert resting["reason"].str.startswith("No best arm is known").all()
    assert summary.loc[["switch_rate", "forgone", "random_total"], "value"].notna().all()
    assert "hit_rate" not in set(tables["bandit_condition_tests"]["measure"])
    figures = manyarms.figures(data)
    assert [len(figures[name].axes) for name in ("bandit_learning", "bandit_earnings")] == [1, 1]
    assert figures["bandit_individuals"].axes[0].get_ylabel() == "Arm"
    html = manyarms.report(data, tmp_path).read_text(encoding="utf-8")
    assert "There are no hit rates. No best arm is known." in html
    for phrase in ("chance is", "% hits", "worse arms", "Perfect", "clicks", "Ferecatu"):
        assert phrase not in html


def test_draws_give_hits_and_regret_where_the_means_are_unknown():
    played = game([1, 1, 2, 2], [9, 2, 5, 4]).assign(draw1=[9, 2, 1, 4], draw2=[3, 8, 5, 4])
    data = unranked(bandit_of(played, arms=2), best_source="each arm’s draws")
    summary = manyarms.describe(data)
    found = values(summary)[["hit_rate", "regret", "perfect_total"]]
    assert found.tolist() == pytest.approx([2 / 3, 6 / 4, 26])
    assert meanings(summary)["hit_rate"].endswith("going by each arm’s draws")


def test_a_column_of_correct_choices_gives_hits_but_no_perfect_play(tmp_path):
    rewards = np.random.default_rng(0).normal(50, 15, (4, 3))
    marks = {"best1": [0, 0, MISSED, MISSED], "best2": [MISSED, MISSED, 1, 0], "best3": MISSED}
    played = game([1, 1, 2, 2], rewards[range(4), [0, 0, 1, 1]], set="s").assign(**marks)
    data = unranked(bandit_of(played, sets={"s": rewards}))
    found = values(manyarms.describe(data))[["hit_rate", "perfect_total", "excess_exploration"]]
    assert found.tolist() == pytest.approx([0.25, np.nan, np.nan], nan_ok=True)
    assert "(chance is 33.3%)" in manyarms.report(data, tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("settings", "measure", "reason"),
    [
        ({}, "regret", "means are unknown"),
        ({}, "optimal_total", "reward tables are unknown"),
        ({"means": (50, 50, 50)}, "hit_rate", "all arms have the same mean"),
        (
            {"sets": {"s": np.ones((MAX_FINITE_ROUNDS + 1, 3))}},
            "optimal_total_finite",
            "over 1,000 rounds",
        ),
    ],
)
def test_a_null_bandit_measure_has_its_reason(settings, measure, reason):
    summary = manyarms.describe(bandit_of(game([1] * (MAX_FINITE_ROUNDS + 1), set="s"), **settings))
    assert np.isnan(values(summary)[measure])
    assert reason in meanings(summary)[measure]
    assert reason in summary.set_index("measure").loc[measure, "reason"]
    assert summary.loc[summary["reason"] != "", "value"].isna().all()
