import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import manyarms
from manyarms.modeling.tasks.horizon.choices import first_free_choices, included
from manyarms.modeling.tasks.horizon.fits import fit_cells
from tests.modeling.diagnostics.made import horizon_players, printed, values, with_rounds

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def published(wilson):
    return manyarms.tables(manyarms.load(wilson))


@pytest.mark.parametrize(
    ("measure", "expected"),
    {
        "participants": "31",
        "included": "30",
        "bonus_h1": "-1.45",
        "bonus_h6": "8.25",
        "bonus_t": "5.06",
        "bonus_rises": "25",
        "noise_13_h1": "6.36",
        "noise_13_h6": "12.71",
        "noise_22_h1": "5.15",
        "noise_22_h6": "11.46",
        "noise_13_rises": "28",
        "noise_22_rises": "28",
        "noise_horizon_f": "65.97",
        "noise_information_f": "5.06",
        "noise_interaction_f": "0.00",
        "noise_33": "4.99",
        "noise_44": "3.79",
        "later_noise_f": "35.38",
        "p_high_info_h1": "0.478",
        "p_high_info_h6": "0.582",
        "p_low_mean_h1": "0.119",
        "p_low_mean_h6": "0.241",
        "confound_f": "0.71",
        "optimal_bonus_h6": "3.05",
    }.items(),
)
def test_wilson(published, measure, expected):
    assert values(published["describe"])[measure] == printed(expected)


def test_learning_curves_and_the_confound(published):
    learning = published["horizon_learning"]
    accuracy = ["0.790", "0.696", "0.761", "0.800", "0.820", "0.844", "0.862"]
    assert learning["accuracy"].tolist() == [*map(printed, accuracy)]
    correlation = ["0.00", "0.29", "0.51", "0.64", "0.72", "0.76"]
    assert learning["correlation"][1:].tolist() == [*map(printed, correlation)]


def test_the_fall_in_noise(published):
    tests = published["horizon_tests"].query("measure == 'later_noise'")
    assert tests["value"][1:].tolist() == [*map(printed, ["5.73", "6.67", "2.22"])]
    assert tests[["df1", "df2"]].iloc[0].tolist() == [2, 58]
    last = published["horizon_fits"].query("information == '[4 4]'")
    assert ((last["status"] == "separated").sum(), last["trials"].min()) == (9, 3)


def test_who_is_excluded_and_why(published):
    left_out = published["horizon_exclusions"].query("~included")
    assert left_out["participant"].tolist() == ["24"]
    assert "169 of 320" in left_out["reason"].item()


def test_fitted_choice_curves_follow_the_choices(published):
    curves = published["horizon_choice_curves"].dropna().query("information < '[3 3]'")
    assert len(curves) == 2 * 2 * 7
    assert (curves["chosen"] - curves["fitted"]).abs().mean() < 0.04


def test_stimulation_conditions(toghi):
    tables = manyarms.tables(manyarms.load(toghi), exclusion=False)
    for group, expected in {"dlpfc": ["0.446", "0.555"], "vertex": ["0.455", "0.564"]}.items():
        value = values(tables["describe"], group)
        assert value[["p_high_info_h1", "p_high_info_h6"]].tolist() == [*map(printed, expected)]
    first = tables["horizon_condition_tests"].iloc[0]
    assert first[["n", "df2", "covariate"]].tolist() == [25, 23, "order"]


def test_playing_far_below_chance_is_excluded():
    data = horizon_players(2)
    side = data.horizon["side"].mask(data.horizon["participant"] == "P001", lambda side: 1 - side)
    assert included(with_rounds(data, horizon=data.horizon.assign(side=side))) == ["P000"]


def test_with_everyone_excluded_the_keys_are_there_and_empty():
    data = horizon_players(2, noise=1e4)
    value = values(manyarms.describe(data))
    assert value["included"] == 0
    assert value[["p_high_info_h1", "bonus_h6", "bonus_t", "noise_horizon_f"]].isna().all()
    assert values(manyarms.describe(data, exclusion=False))["included"] == 2


def test_other_horizons():
    tables = manyarms.tables(horizon_players(3, horizons=(1, 6, 11), games=120))
    assert values(tables["describe"])["optimal_bonus_h11"] == printed("3.93")
    effects = tables["horizon_tests"].query("measure == 'bonus'")["effect"]
    assert effects.tolist() == ["horizon 6 − 1", "horizon 11 − 1"]


def test_first_free_choices_leave_out_what_is_unknown():
    data = horizon_players(1)
    trials = data.horizon.query("not (game == 2 and trial == 3)").copy()
    trials.loc[(trials["game"] == 3) & (trials["trial"] == 5), ["side", "reward"]] = np.nan
    first = first_free_choices(with_rounds(data, horizon=trials))
    assert first["game"].tolist() == [1, *range(4, 81)]

    forced, row = trials.iloc[:4], first.iloc[0]
    seen = forced.groupby("side")["reward"]
    assert row["delta_reward"] == pytest.approx(seen.mean()[1] - seen.mean()[0])
    assert row["delta_info"] == np.sign(seen.size()[0] - seen.size()[1])
    assert row.filter(like="forced_reward").tolist() == forced["reward"].tolist()


def test_empty_and_one_sided_cells_have_no_estimate():
    data = horizon_players(3)
    trials = data.horizon.query("participant != 'P000' or horizon == 1").copy()
    trials.loc[(trials["participant"] == "P001") & (trials["trial"] > 4), "side"] = 1.0
    fits = manyarms.tables(with_rounds(data, horizon=trials), exclusion=False)["horizon_fits"]
    cells = fits.query("horizon == 6 and information == '[1 3]'")
    assert cells["status"].tolist() == ["empty", "one side only", "ok"]
    assert cells[["bonus", "bias", "noise"]].isna().sum(axis=1).tolist() == [3, 3, 0]


def test_small_cells_reach_the_mode_that_a_general_optimiser_finds():
    random, n = np.random.default_rng(0), 30 * 16
    choices = pd.DataFrame(
        {
            "cell": np.arange(n) // 16,
            "delta_reward": random.normal(0, 18, n),
            "delta_info": random.choice([-1, 1], n),
        }
    )
    lead = choices["delta_reward"] + 8 * choices["delta_info"] + random.logistic(0, 15, n)
    choices["side"] = (lead > 0) * 1.0

    def cost(point, reward, info, side):
        bonus, bias, noise = point
        log_odds = (reward + bonus * info + bias) / (np.sqrt(2) * noise)
        return np.logaddexp(0, (1 - 2 * side) * log_odds).sum() + bonus**2 / 800 + noise / 20

    fits = fit_cells(choices, ["cell"])[["bonus", "bias", "noise"]].to_numpy()
    for ours, (_, cell) in zip(fits, choices.groupby("cell"), strict=True):
        trials = tuple(cell.to_numpy().T[1:])
        bounds = [(-100, 100), (-100, 100), (0.01, 100)]
        best = optimize.minimize(cost, [0, 0, 10], trials, bounds=bounds)
        assert cost(ours, *trials) < best.fun + 1e-3


def test_toghis_main_result(toghi, tmp_path):
    tables = manyarms.tables(manyarms.load(toghi))
    found = "measure == 'p_low_mean' and effect == 'condition'"
    contrast = tables["horizon_condition_contrasts"].query(found).iloc[0]
    columns = ["mean_first", "mean_second", "t_without_order", "df_without_order"]
    assert contrast[columns].tolist() == [*map(printed, ["0.207", "0.244", "3.27", "23"])]
    assert tables["horizon_condition_tests"].query(found)["p_holm"].item() < 0.05
    html = manyarms.report(toghi, tmp_path).read_text(encoding="utf-8")
    assert "higher in condition vertex than in condition dlpfc: 24.4% against 20.7%" in html


def without_means(data, **draws):
    return with_rounds(
        data, horizon=data.horizon.assign(mean_left=np.nan, mean_right=np.nan, **draws)
    )


def test_without_means_the_better_side_is_the_one_whose_draws_average_more():
    data = horizon_players(3)
    trials = data.horizon
    wobble = np.select([trials["trial"] == 1, trials["trial"] == 5], [-50, 50])  # averages to zero
    drawn = without_means(
        data, draw_left=trials["mean_left"] + wobble, draw_right=trials["mean_right"]
    )
    expected, found = manyarms.tables(data), manyarms.tables(drawn)
    for name in ("horizon_exclusions", "horizon_learning"):
        pd.testing.assert_frame_equal(found[name], expected[name])
    assert "each side’s draws" in found["describe"].query("measure == 'accuracy'")["meaning"].item()


def test_with_neither_means_nor_draws_nobody_is_excluded(tmp_path):
    data = without_means(horizon_players(2, noise=1e4))
    summary = manyarms.describe(data).set_index("measure")
    assert summary.loc["included", "value"] == 2
    assert "neither means nor draws" in summary.loc["accuracy", "reason"]
    html = manyarms.report(data, tmp_path).read_text(encoding="utf-8")
    assert "No accuracy and no exclusions" in html
    assert "better than chance" not in html
