import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.diagnostics.reliability import icc
from tests.modeling.diagnostics.made import (
    bandit_players,
    horizon_players,
    printed,
    values,
    with_rounds,
)

pytestmark = pytest.mark.filterwarnings("error")


def test_witte(real_data, tmp_path):
    manyarms.import_files(real_data / "witte", to=tmp_path / "witte")
    tables = manyarms.tables(tmp_path / "witte")
    found = values(tables["describe"])[["retest_switch_rate", "retest_hit_rate", "retest_regret"]]
    assert found.tolist() == [*map(printed, ["0.562", "0.206", "0.259"])]
    assert set(tables["bandit_reliability"]["n"]) == {175}
    sessions = tables["bandit_by_session"][["switch_rate", "hit_rate"]].to_numpy().ravel().tolist()
    assert sessions == [*map(printed, ["0.3029", "0.5210", "0.2854", "0.5446"])]


def test_the_icc_ignores_a_shift_and_has_shrout_and_fleisss_interval():
    first, second = pd.Series([9, 6, 8, 7, 10, 6]), pd.Series([2, 1, 4, 1, 5, 2])
    # Mean squares of 281/60 for people and 41/60 for error; the 97.5% point of F(5, 5) is 7.146.
    f = 281 / 41 * np.array([1, 1 / 7.146, 7.146])
    assert icc(first, second + 100) == pytest.approx((f - 1) / (f + 1), abs=1e-4)


def test_one_session_of_several_games_has_split_half_reliability():
    data = bandit_players(10, dict.fromkeys("abcd", 20), within=True)
    tables = manyarms.tables(with_rounds(data, bandit=data.bandit.assign(condition="")))
    games = tables["bandit_by_participant"]
    halves = games.pivot_table("hit_rate", "participant", games["game"] % 2)
    r = halves[0].corr(halves[1])
    value = values(tables["describe"])
    assert r > 0
    assert value["split_half_hit_rate"] == pytest.approx(2 * r / (1 + r))
    assert value["split_half_hit_rate_low"] < 2 * r / (1 + r) < value["split_half_hit_rate_high"]
    assert np.isnan(value["retest_hit_rate"])


def test_horizon_measures_are_fitted_in_each_session():
    data = horizon_players(5, conditions=("1", "2"))
    session = data.horizon["condition"].astype(int)
    twice = data.horizon.assign(session=session, game=data.horizon["game"] + 80 * session)
    tables = manyarms.tables(with_rounds(data, horizon=twice.assign(condition="")))
    people = manyarms.tables(data)["horizon_by_participant"].set_index(["group", "participant"])
    for name in ("p_high_info_h6", "noise_22_h1"):
        expected = icc(people.loc["1", name], people.loc["2", name])[0]
        assert values(tables["describe"])[f"retest_{name}"] == pytest.approx(expected)
    bonus = tables["horizon_by_session"].query("session == 2 and horizon == 6")["bonus"].item()
    assert bonus == pytest.approx(people.loc["2", "bonus_h6"].mean())
