"""A change of the rewards' units changes amounts by just that factor, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest

import manyarms
from tests.modeling.diagnostics.made import bandit_players, horizon_players, values

pytestmark = pytest.mark.filterwarnings("error")


def in_other_units(data, task, factor, shift):
    rounds, arms = data.rounds[task], data.arms[task]
    paid = rounds.filter(regex="^reward|^mean_")
    sets = {name: factor * table + shift for name, table in arms.sets.items()}
    scale = {"prior_mean": factor * arms.prior_mean + shift, "sd": factor * arms.sd}
    return replace(
        data,
        rounds={task: rounds.assign(**(factor * paid + shift))},
        arms={task: replace(arms, sets=sets, **scale)},
    )


def assert_scaled(before, after, task, powers):
    old, new = values(before["describe"]), values(after["describe"])
    for pattern, factor in powers.items():
        old = old.mask(old.index.str.fullmatch(pattern), old * factor)
    assert new.to_dict() == pytest.approx(old.to_dict(), rel=1e-5, abs=1e-9, nan_ok=True)
    p = [tables[f"{task}_condition_tests"]["p"].tolist() for tables in (before, after)]
    assert np.isfinite(p).all()
    assert p[1] == pytest.approx(p[0], rel=1e-5)


@pytest.mark.parametrize("factor", [0.003, 700])
def test_bandit_measures(factor):
    data = bandit_players(8, {"a": 30, "b": 30})
    before, after = map(manyarms.tables, (data, in_other_units(data, "bandit", factor, 0)))
    amounts = r"\w+_total(_finite|_approximate)?|forgone\w*"
    assert_scaled(before, after, "bandit", {amounts: factor, r"switch_logit\w+": 1 / factor})
    assert after["bandit_by_last_reward"]["choices"].equals(
        before["bandit_by_last_reward"]["choices"]
    )


@pytest.mark.parametrize("factor", [0.003, 700])
def test_horizon_measures(factor):
    data = horizon_players(4, conditions=("a", "b"))
    before, after = map(manyarms.tables, (data, in_other_units(data, "horizon", factor, -1)))
    amounts = r"(optimal_)?bonus_h\d|noise_\d\d(_h\d)?|reward_sd"
    assert_scaled(before, after, "horizon", {amounts: factor})
    old, new = before["horizon_choice_curves"], after["horizon_choice_curves"]
    expected = old[["lead", "chosen", "fitted"]].to_numpy() * [factor, 1, 1]
    assert new[["lead", "chosen", "fitted"]].to_numpy() == pytest.approx(expected, nan_ok=True)
