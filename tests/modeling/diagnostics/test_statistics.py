import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.discrete.discrete_model import Logit
from statsmodels.stats.anova import AnovaRM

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
    results = statistics.anova_within(crossed, "y", ["f", "g"])
    assert [(r.effect, r.n) for r in results] == [("f", 8), ("g", 8), ("f × g", 8)]
    ours = np.array([[r.value, r.df1, r.df2, r.p] for r in results])
    assert ours == pytest.approx(expected.anova_table.to_numpy())


def test_between_anova_t_and_r_match_scipy(crossed):
    unequal = crossed.iloc[5:]
    x, y = crossed["y"], crossed["y"].shift(4) + 0.2
    pairs = [
        (
            statistics.anova_between(unequal, "y", "g"),
            stats.f_oneway(*(rows["y"] for _, rows in unequal.groupby("g"))),
        ),
        (statistics.paired_t(x, y), stats.ttest_rel(y[4:], x[4:])),
        (statistics.correlation_test(x, y), stats.pearsonr(x[4:], y[4:])),
    ]
    for ours, theirs in pairs:
        assert (ours.value, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue))


def test_clustered_logit_matches_statsmodels(crossed):
    outcome = (crossed["y"] > 0.4).to_numpy(float)
    design = pd.DataFrame({"one": 1.0, "g": crossed["g"], "a": (crossed["f"] == "a") * 1.0})
    clusters = {"groups": crossed["participant"]}
    expected = Logit(outcome, design).fit(cov_type="cluster", cov_kwds=clusters, disp=False)
    table, _ = statistics.clustered_logit(outcome, design, crossed["participant"])
    assert table[["estimate", "se", "p"]].to_numpy() == pytest.approx(
        np.column_stack([expected.params, expected.bse, expected.pvalues])
    )


@pytest.mark.parametrize("outcome", [[0, 0, 1, 1], [1, 1, 1, 1], []])
def test_a_separated_or_empty_logit_has_no_estimate(outcome):
    design = np.column_stack([np.ones(len(outcome)), 20.0 * np.arange(len(outcome))])
    assert np.isnan(statistics.logit(np.array(outcome), design)).all()


def test_binomial_tail_is_one_sided():
    p = statistics.binomial_above_chance(pd.Series([0, 13, 63, 0]), pd.Series([100, 100, 100, 0]))
    assert p == pytest.approx([1, 1, stats.binom.sf(62, 100, 0.5), 1])


def test_alpha_of_two_items_follows_from_their_correlation():
    items = pd.DataFrame({"a": [1, 2, 3, 4, np.nan], "b": [2, 1, 4, 3, 7]})
    assert statistics.cronbach_alpha(items) == pytest.approx(2 * 0.6 / 1.6)


def test_no_spread_gives_no_statistic():
    same = pd.Series([0.1, 0.2, 0.3])
    assert np.isnan(statistics.paired_t(same, same + 0.1).p)
