import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import AnovaRM, anova_lm

from manyarms.modeling.diagnostics import statistics


@pytest.fixture
def crossed():
    index = pd.MultiIndex.from_product(
        [range(9), [*"abc"], range(4)], names=["participant", "f", "g"]
    )
    table = index.to_frame(index=False)
    return table.assign(y=np.random.default_rng(0).normal(table["g"] / 3))


def test_repeated_measures_anova_matches_statsmodels_on_the_complete_people(crossed):
    expected = AnovaRM(crossed[crossed["participant"] > 0], "y", "participant", ["f", "g"]).fit()
    crossed.loc[0, "y"] = np.nan
    results = statistics.anova(crossed, "y", ["f", "g"], sphericity=False)
    assert [(r.effect, r.n) for r in results] == [("f", 8), ("g", 8), ("f × g", 8)]
    ours = np.array([[r.value, r.df1, r.df2, r.p] for r in results])
    assert ours == pytest.approx(expected.anova_table.to_numpy())


def test_between_anova_t_and_r_match_scipy(crossed):
    unequal = crossed.assign(participant=crossed.index).iloc[5:]
    x, y = crossed["y"], crossed["y"].shift(4) + 0.2
    pairs = [
        (
            statistics.anova(unequal, "y", between="g")[0],
            stats.f_oneway(*(rows["y"] for _, rows in unequal.groupby("g"))),
        ),
        (statistics.paired_t(x, y), stats.ttest_rel(y[4:], x[4:])),
        (statistics.correlation_test(x, y), stats.pearsonr(x[4:], y[4:])),
    ]
    for ours, theirs in pairs:
        assert (ours.value, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue))


def test_sphericity_is_corrected_by_greenhouse_and_geissers_epsilon(crossed):
    crossed["y"] *= 1 + crossed["g"] ** 2
    (result,) = statistics.anova(crossed, "y", ["g"])
    centring = np.eye(4) - 1 / 4
    covariance = crossed.pivot_table("y", "participant", "g").cov().to_numpy()
    roots = np.linalg.eigvalsh(centring @ covariance @ centring)
    epsilon = roots.sum() ** 2 / (3 * (roots**2).sum())
    assert epsilon < 0.8
    assert [result.df1, result.df2] == pytest.approx([3 * epsilon, 24 * epsilon])
    assert result.p == pytest.approx(stats.f.sf(result.value, 3 * epsilon, 24 * epsilon))


def test_a_mixed_anova_with_order_is_a_regression_on_each_persons_sum_and_change():
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {"group": random.choice([*"abc"], 40), "order": random.choice([*"xy"], 40)}
    )
    people = people.assign(before=random.normal(size=40), after=random.normal(0.5, size=40))
    long = people.rename_axis("participant").reset_index()
    long = long.melt(["participant", "group"], ["before", "after"], "time", "y")
    results = statistics.anova(long, "y", ["time"], "group", order=people["order"])
    total, change = (
        anova_lm(ols(f"I({y}) ~ C(group, Sum) + C(order, Sum)", people).fit(), typ=3)["PR(>F)"]
        for y in ("before + after", "before - after")
    )
    assert {result.effect: result.p for result in results} == pytest.approx(
        {"group": total.iloc[1], "time": change.iloc[0], "group × time": change.iloc[1]}
    )


def test_an_interaction_of_three_levels_by_three_groups_matches_the_long_regression(crossed):
    crossed["group"] = crossed["participant"] % 3
    cells = crossed.query("g == 0")
    result = statistics.anova(cells, "y", ["f"], "group", sphericity=False)[2]
    # Indicators of two levels in two groups span the interaction.
    terms = [f"I(1.0 * (f == '{f}') * (group == {group}))" for f in "bc" for group in (1, 2)]
    without, full = (ols(" + ".join(["y ~ C(participant) + f", *x]), cells) for x in ([], terms))
    f, p, _ = full.fit().compare_f_test(without.fit())
    assert [result.value, result.p] == pytest.approx([f, p])


def test_a_persons_part_in_a_logit_is_what_leaving_them_out_changes():
    random = np.random.default_rng(0)
    people, x = pd.Series(np.repeat(range(40), 30)), pd.Series(random.normal(50, 15, 1200))
    y = ((x - 50) * random.normal(-0.06, 0.03, 40)[people] + random.logistic(size=1200) > 0) * 1.0
    parts = statistics.logit_by_person(y, x, people)
    assert parts.mean().tolist() == pytest.approx(statistics.logit(y.to_numpy(), x.to_numpy()))
    refits = [
        statistics.logit(y[people != p].to_numpy(), x[people != p].to_numpy()) for p in range(40)
    ]
    assert parts.sem().tolist() == pytest.approx(39**0.5 * np.std(refits, axis=0), rel=0.02)


def test_a_pooled_means_interval_is_over_people_not_rows(crossed):
    people = crossed.groupby("participant")["y"].mean()
    found = statistics.pooled_mean(crossed, "y").iloc[0].tolist()
    assert found == pytest.approx(
        [people.mean(), *stats.ttest_1samp(people, 0).confidence_interval()]
    )


@pytest.mark.parametrize("outcome", [[0, 0, 1, 1], [1, 1, 1, 1], []])
def test_a_separated_or_empty_logit_has_no_estimate(outcome):
    assert np.isnan(statistics.logit(np.array(outcome), 20.0 * np.arange(len(outcome)))).all()


def test_binomial_tail_is_one_sided():
    p = statistics.binomial_above_chance(pd.Series([0, 13, 63, 0]), pd.Series([100, 100, 100, 0]))
    assert p == pytest.approx([1, 1, stats.binom.sf(62, 100, 0.5), 1])


def test_alpha_of_two_items_follows_from_their_correlation():
    items = pd.DataFrame({"a": [1, 2, 3, 4, np.nan], "b": [2, 1, 4, 3, 7]})
    assert statistics.cronbach_alpha(items) == pytest.approx(2 * 0.6 / 1.6)


def test_no_spread_gives_no_statistic():
    same = pd.Series([0.1, 0.2, 0.3])
    assert np.isnan(statistics.paired_t(same, same + 0.1).p)
