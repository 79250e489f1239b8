"""Crossed factors are tested by name, in `describe`, in a fit's design and in `power`."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import AnovaRM, anova_lm

import manyarms
from manyarms.modeling.data.dataset import levels_in
from manyarms.modeling.diagnostics.effects import CELL, effect_tables
from manyarms.modeling.fitting.preparing import prepare
from manyarms.modeling.fitting.traits import condition_values
from tests.modeling.diagnostics.made import bandit_players, crossed_study, simulated_preset

pytestmark = pytest.mark.filterwarnings("error")


def cells_of(visits, factors, people=41):
    """`visits` gives a person's (condition, session) pairs from their number."""
    rows = [(f"P{person:02}", *visit) for person in range(people) for visit in visits(person)]
    cells = pd.DataFrame(rows, columns=CELL)
    cells[factors] = cells["condition"].str.split("/", expand=True)
    return cells.assign(y=np.random.default_rng(0).normal(size=len(cells)))


def effects_in(cells, factors, order=None):
    order = pd.Series(dtype=object) if order is None else order
    found = effect_tables(
        "task",
        cells[[*CELL, "y"]],
        ["y"],
        order,
        levels=lambda rows: levels_in(rows["condition"], factors),
    )
    return found["task_condition_tests"].set_index("effect"), found["task_condition_contrasts"]


def type_three(formula, people):
    table = anova_lm(ols(formula, people).fit(), typ=3)["F"].dropna()
    names = table.index.str.replace(r"C\((\w+), Sum\)", r"\1", regex=True).str.replace(":", " × ")
    return table.set_axis(names)


def assigned(person):
    """Groups that differ in size, but too little to have their own variances."""
    return f"{'ab'[person % 2]}/{'xyz'[person % 3]}"


def test_factors_between_people_match_statsmodels_with_the_order_of_blocks():
    cells = cells_of(lambda p: [(assigned(p), 1)], ["drug", "age"])
    cells["order"] = np.where(np.arange(len(cells)) % 5 < 2, "one, two", "two, one")
    tests, contrasts = effects_in(cells, ["drug", "age"], cells.set_index("participant")["order"])
    expected = type_three("y ~ C(drug, Sum) * C(age, Sum) + C(order, Sum)", cells)
    assert tests.index.tolist() == ["drug", "age", "drug × age"]
    assert tests["value"].tolist() == pytest.approx(expected[tests.index].tolist())
    assert set(tests["covariate"]) == {"order"}
    plain = effects_in(cells, ["drug", "age"])[1]
    assert plain["difference"].tolist() == pytest.approx(
        (plain["mean_second"] - plain["mean_first"]).tolist()
    )
    assert len(contrasts) == 1 + 3 + 3


def test_factors_within_people_and_sessions_match_statsmodels():
    factors = ["frame", "load"]
    cells = cells_of(lambda _: product(("g/hi", "g/lo", "l/hi", "l/lo"), (1, 2)), factors, 9)
    expected = AnovaRM(cells, "y", "participant", [*factors, "session"]).fit().anova_table
    tests, _ = effects_in(cells, factors)
    assert tests.index.tolist() == expected.index.str.replace(":", " × ").tolist()
    assert tests[["value", "p"]].to_numpy() == pytest.approx(expected.iloc[:, [0, 3]].to_numpy())


def test_a_mixed_design_matches_statsmodels_on_each_persons_change_and_mean():
    factors = ["drug", "age", "frame"]
    cells = cells_of(lambda p: [(f"{assigned(p)}/{frame}", 1) for frame in "gl"], factors)
    wide = cells.pivot(index=["participant", "drug", "age"], columns="frame", values="y")
    people = wide.reset_index().eval("change = l - g").eval("level = l + g")
    level, change = (
        type_three(f"{y} ~ C(drug, Sum) * C(age, Sum)", people) for y in ("level", "change")
    )
    change.index = (change.index + " × frame").str.removeprefix("Intercept × ")
    found = effects_in(cells, factors)[0]["value"]
    assert found.to_dict() == pytest.approx(level.drop("Intercept").to_dict() | change.to_dict())


def test_a_factor_that_is_the_order_takes_the_covariates_place():
    def visits(person):
        first, second = ("ab", "ba")[person % 2]
        return [(f"{first}{second}/{first}", 1), (f"{first}{second}/{second}", 2)]

    cells = cells_of(visits, ["sequence", "drug"])
    tests, _ = effects_in(cells, ["sequence", "drug"], cells.groupby("participant")["drug"].sum())
    assert tests["p"].notna().all() and set(tests["covariate"]) == {""}
    # The interaction is the session's effect, which is not tested twice.
    assert list(tests.index) == ["sequence", "drug", "sequence × drug"]


def test_a_factor_may_share_a_measures_name():
    cells = cells_of(lambda p: [(assigned(p), 1)], ["drug", "age"])
    named, clashing = (effects_in(cells, [name, "age"])[0]["value"] for name in ("drug", "y"))
    assert clashing.tolist() == named.tolist()


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    return crossed_study(tmp_path_factory.mktemp("crossed"))


def test_a_protocols_factors_and_order_reach_the_tests(crossed):
    data = manyarms.load(crossed)
    tests = manyarms.tables(data)["bandit_condition_tests"].query("measure == 'switch_rate'")
    assert tests["effect"].tolist() == ["drug", "frame", "drug × frame"]
    assert set(tests["covariate"]) == {"order"}
    assert data.order.value_counts().to_dict() == {"gain, loss": 4, "loss, gain": 4}
    # As if the other block were of another task.
    gains = data.bandit[data.bandit["condition"].str.endswith("gain")]
    tests = manyarms.tables(replace(data, rounds={"bandit": gains}))["bandit_condition_tests"]
    assert (set(tests["effect"]), set(tests["covariate"])) == ({"drug"}, {"order"})


@pytest.mark.parametrize(
    ("traits", "columns"),
    [
        (None, ["drug=sham", "frame=loss", "drug=sham:frame=loss"]),
        (["frame"], ["frame=loss"]),
        (["frame", "condition"], ["drug=sham", "frame=loss", "drug=sham:frame=loss"]),
        (["condition"], [f"condition={x}" for x in ("real/loss", "sham/gain", "sham/loss")]),
    ],
)
def test_a_fits_terms_are_the_factors(crossed, traits, columns):
    games = prepare(manyarms.load(crossed), "bandit", traits).games
    assert [name for name in games.traits[1:] if name != "position=2"] == columns
    assert "position=2" in games.traits
    values = condition_values(games)
    rows = np.array([games.design_at(values[label]) for label in games.conditions])
    own = [name != "position=2" for name in games.traits]
    assert rows[:, own] == pytest.approx(games.design[:, own])


def test_one_group_has_no_terms_for_factors(crossed):
    assert prepare(manyarms.load(crossed), "bandit", group="sham/loss").games.traits == [
        "intercept"
    ]


@pytest.mark.parametrize("term", ["drug=sham", "frame=loss", "drug=sham:frame=loss"])
def test_power_tests_a_factors_own_row(crossed, term):
    def power(effect):
        found = manyarms.power(crossed, effect, model="delta", participants=[32], studies=20)
        return found.table["power"].item()

    others = {f"log_sensitivity~{x}": 3 for x in {"drug=sham", "frame=loss"} - {term}}
    assert power({f"log_sensitivity~{term}": 3}) > 0.6
    assert ":" in term or power({f"log_sensitivity~{term}": 0} | others) < 0.3


def test_a_column_of_groups_is_crossed_with_a_condition_within_people():
    data = bandit_players(9, {"a": 20, "b": 20}, within=True)
    data = replace(data, participants=data.participants.assign(group=[1, 2] * 4 + [np.nan]))
    tests = manyarms.tables(data)["bandit_condition_tests"].query("measure == 'switch_rate'")
    assert tests["effect"].tolist() == ["group", "condition", "group × condition"]
    assert tests["left_out"].tolist() == [1, 1, 1]
    assert tests["fixed_order"].tolist() == [False, True, True]
    games, _, left_out = prepare(data, "bandit")
    assert games.traits[1:] == ["group=2", "condition=b", "group=2:condition=b"]
    assert left_out == {"P008": "lacks group"}
    assert len(manyarms.figures(data)["bandit_conditions"].axes[0].get_xticks()) == 4


def test_a_single_factor_answers_to_its_name_and_to_condition(tmp_path):
    study = simulated_preset(tmp_path, "framing", ("rounds = 80", "rounds = 20"), participants=4)
    data = manyarms.load(study)
    assert prepare(data, "bandit").games.traits[1] == "condition=loss"
    assert prepare(data, "bandit", ["frame"]).games.traits[1] == "frame=loss"
    assert set(manyarms.tables(data)["bandit_condition_tests"]["effect"]) == {"condition"}
    found = manyarms.power(study, {"rate_logit~frame=loss": 1}, model="delta", studies=10)
    assert found.summary["effect"] == "rate_logit~condition=loss"


def test_power_for_an_interaction_with_session_ignores_a_main_effect(tmp_path):
    twice = ('block_order = "counterbalanced"', "sessions = 2")
    study = simulated_preset(tmp_path, "framing", twice, ("= 80\n", "= 30\n"), participants=2)

    def power(size):
        effect = {"log_sensitivity~condition=loss:session=2": size}
        effect["log_sensitivity~condition=loss"] = 2 * (not size)
        found = manyarms.power(study, effect, model="delta", participants=[24], studies=20)
        return found.table["power"].item()

    assert power(0) < 0.3 < 0.6 < power(3)
