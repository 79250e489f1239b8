"""Labels given at random must give effects about 5% of the time. Add -s to see the rates."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.diagnostics.effects import effect_tables
from manyarms.modeling.diagnostics.play import rates
from manyarms.modeling.diagnostics.reliability import icc, split_half
from manyarms.modeling.tasks.bandit.benchmarks import with_benchmarks
from manyarms.modeling.tasks.bandit.conditions import condition_tests
from manyarms.modeling.tasks.bandit.description import scored
from manyarms.modeling.tasks.horizon.measures import WORDS

pytestmark = pytest.mark.slow
SHUFFLES = 200  # with 20, a test that is right would exceed 10% one time in 13


@pytest.fixture(scope="module")
def witte(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("witte") / "witte"
    manyarms.import_files(real_data / "witte", to=folder)
    return manyarms.load(folder)


def at_random(rows, labels, random):
    people = rows["participant"].unique()
    return rows["participant"].map(
        dict(zip(people, random.choice(labels, len(people)), strict=True))
    )


def sessions_as_conditions(rows, random):
    swapped = at_random(rows, [0, 1], random)
    return rows.assign(condition=np.where((rows["session"] + swapped) % 2, "a", "b"))


def order_of(rows):
    visits = rows.drop_duplicates(["participant", "session"]).sort_values("session")
    order = visits.groupby("participant")["condition"].agg(", ".join)
    return order.where(order.str.contains(","))


def bandit_tables(data, rounds):
    benchmarked = partial(with_benchmarks, arms=data.arms["bandit"], discount=0.99)
    return condition_tests(rounds, order_of(rounds), benchmarked)


def positives(tables, task):
    """Whether each test and interval that involves the condition claims an effect."""
    tests, contrasts = (
        tables[f"{task}_condition_{name}"].query("effect.str.contains('condition')")
        for name in ("tests", "contrasts")
    )
    assert tests["p"].notna().all()
    found = {("test", row.measure, row.effect): row.p < 0.05 for row in tests.itertuples()}
    apart = contrasts["low"] * contrasts["high"] > 0
    for key, claims in apart.groupby([contrasts["measure"], contrasts["effect"]]):
        found["interval", *key] = claims.any()
    if f"{task}_condition_logit" in tables:
        terms = tables[f"{task}_condition_logit"].query("term.str.contains('condition')")
        found |= {("logit", row.term, ""): row.p < 0.05 for row in terms.itertuples()}
    return pd.Series(found | {("any finding", "", ""): (tests["p_holm"] < 0.05).any()})


def assert_near_five_per_cent(shuffle, shuffles=SHUFFLES):
    random = np.random.default_rng(0)
    rate = pd.concat([shuffle(random) for _ in range(shuffles)], axis=1).mean(axis=1).astype(float)
    print(f"\n{rate.to_string()}\nmean {rate.mean():.3f}, {rate.min():.3f} to {rate.max():.3f}")
    assert rate.max() <= 0.10
    assert 0.03 <= rate.mean() <= 0.07


def test_wittes_sessions_labelled_at_random(witte):
    rounds = scored(witte)
    assert_near_five_per_cent(
        lambda random: positives(
            bandit_tables(witte, sessions_as_conditions(rounds, random)), "bandit"
        )
    )


def test_toghis_conditions_shuffled(toghi):
    cells = manyarms.tables(manyarms.load(toghi))["horizon_by_cell"]

    def shuffle(random):
        labelled = sessions_as_conditions(cells, random)
        tables = effect_tables("horizon", labelled, list(WORDS), order_of(labelled), ["horizon"])
        return positives(tables, "horizon")

    assert_near_five_per_cent(shuffle)


def test_random_groups_in_study_1_with_games_cut_to_different_lengths(study1):
    data = manyarms.load(study1)
    rounds = scored(data)

    def shuffle(random):
        length = at_random(rounds, [20, 50, 100], random)
        cut = rounds.assign(condition=length.astype(str), length=length)[rounds["round"] <= length]
        return positives(bandit_tables(data, cut.reset_index(drop=True)), "bandit")

    assert_near_five_per_cent(shuffle)


def test_reliability_of_sessions_paired_at_random(witte):
    wide = rates(scored(witte), ["participant", "session"]).unstack().dropna()

    def shuffle(random):
        found = {}
        for name in wide.columns.levels[0]:
            first, second = wide[name, 1], pd.Series(random.permutation(wide[name, 2]), wide.index)
            for estimate in (icc, split_half):
                _, low, high = estimate(first, second)
                found[estimate.__name__, name] = low * high > 0
        return pd.Series(found)

    assert_near_five_per_cent(shuffle, 1000)


def test_a_planted_effect_is_found(witte):
    """In condition b, one choice in twenty is replaced by a random arm."""
    random, found = np.random.default_rng(0), []
    for _ in range(20):
        rounds = sessions_as_conditions(witte.bandit, random)
        lapse = (rounds["condition"] == "b") & (random.random(len(rounds)) < 0.05)
        arm = rounds["arm"].mask(lapse, random.integers(1, 5, len(rounds)))
        tables = manyarms.tables(replace(witte, rounds={"bandit": rounds.assign(arm=arm)}))
        test = tables["bandit_condition_tests"].set_index(["measure", "effect"])
        test = test.loc[("switch_rate", "condition"), :]
        found.append(test["p_holm"] < 0.05 and test["low"] > 0)
    print(f"\nfound in {sum(found)} of {len(found)}")
    assert sum(found) >= 18
