"""The design is read from the data, and each person counts once in each cell."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import manyarms
from manyarms.modeling.diagnostics.effects import CELL, effect_tables
from tests.modeling.diagnostics.made import (
    bandit_of,
    bandit_players,
    game,
    horizon_players,
    with_rounds,
)

pytestmark = pytest.mark.filterwarnings("error")


def cells_of(visits, people=24, effect=lambda cells: 0):
    """`visits` gives a person's (condition, session) pairs from their number."""
    rows = [(f"P{person:02}", *visit) for person in range(people) for visit in visits(person)]
    cells = pd.DataFrame(rows, columns=CELL)
    return cells.assign(y=np.random.default_rng(0).normal(size=len(cells)) + effect(cells))


def effects_in(cells, measures=("y",)):
    played = cells.sort_values("session").drop_duplicates(CELL[:2])
    order = played.groupby("participant")["condition"].agg(", ".join)
    found = effect_tables("task", cells, measures, order)
    return found["task_condition_tests"].set_index("effect"), found.get("task_condition_contrasts")


def crossover(person):
    return zip("ab" if person % 4 else "ba", (1, 2), strict=True)


@pytest.mark.parametrize(
    ("visits", "design", "effects"),
    [
        (lambda p: [("ab"[p % 2], 1)], "between", ["condition"]),
        (lambda p: [("a", 1), ("b", 1)], "within", ["condition"]),
        (lambda p: [("pre", 1), ("post", 2)], "within", ["condition"]),
        (lambda p: [("", 1), ("", 2)], "within", ["session"]),
        (crossover, "within", ["condition", "session"]),
        (
            lambda p: [("ab"[p % 2], s) for s in (1, 2)],
            "mixed",
            ["condition", "session", "condition × session"],
        ),
        (
            lambda p: [(c, s) for c in "ab" for s in (1, 2)],
            "within",
            ["condition", "session", "condition × session"],
        ),
        (
            lambda p: [(f"{'xy'[p % 2]}/{c}", 1) for c in "ab"],
            "mixed",
            ["assignment", "condition", "assignment × condition"],
        ),
    ],
)
def test_each_design_gets_its_effects(visits, design, effects):
    tests, contrasts = effects_in(cells_of(visits))
    assert tests.index.tolist() == contrasts["effect"].tolist() == effects
    assert (set(tests["design"]), set(tests["n"])) == ({design}, {24})
    assert contrasts["t"].to_numpy() ** 2 == pytest.approx(tests["value"].to_numpy())


def test_practice_in_an_unbalanced_crossover_is_no_effect_of_condition():
    tests, contrasts = effects_in(cells_of(crossover, 80, lambda cells: 3 * cells["session"]))
    assert contrasts.loc[0, "t_without_order"] > 4
    assert tests.loc["condition", "p"] > 0.05
    assert tests.loc["session", "low"] < 3 < tests.loc["session", "high"]


def test_an_interaction_is_the_difference_of_the_changes():
    cells = cells_of(lambda p: [("ab"[p % 3 > 0], s) for s in (1, 2)])
    wide = cells.pivot(index=CELL[:2], columns="session", values="y")
    a, b = (rows for _, rows in (wide[2] - wide[1]).groupby("condition"))
    found = effects_in(cells)[1].iloc[2][["mean_first", "mean_second", "low", "high"]]
    expected = [a.mean(), b.mean(), *stats.ttest_ind(b, a, equal_var=False).confidence_interval()]
    assert found.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("visits", "expected"),
    [
        (lambda p: [("a", 1), ("b", 1)][: 1 + (p > 4)], ["within", 19, 5]),
        (lambda p: [("ab"[p % 2], 1)] + [("b", 2)] * (p == 0), ["between", 23, 1]),
        (lambda p: [("ab"[p % 2], s) for s in (1, 2)[: 1 + (p < 4)]], ["between", 24, 0]),
    ],
    ids=["dropouts", "one came twice", "few came back"],
)
def test_people_with_missing_cells_are_counted(visits, expected):
    tests, _ = effects_in(cells_of(visits))
    assert tests.loc["condition", ["design", "n", "left_out"]].tolist() == expected


def test_holms_correction_covers_the_measures():
    cells = cells_of(lambda p: [("ab"[p % 2], 1)], effect=lambda cells: cells["condition"] == "b")
    tests, _ = effects_in(cells.assign(z=np.arange(24) // 2, empty=np.nan), ["y", "z", "empty"])
    assert tests["p_holm"].tolist() == pytest.approx([2 * tests["p"].iloc[0], 1])


def test_more_games_are_not_more_people():
    data = bandit_players(8, {"a": 30, "b": 30})
    again = pd.concat([data.bandit.assign(game=n) for n in (1, 2, 3)], ignore_index=True)
    once, thrice = (
        manyarms.tables(each)["bandit_condition_tests"][["value", "df2"]].to_numpy()
        for each in (data, with_rounds(data, bandit=again))
    )
    assert thrice == pytest.approx(once)


def test_game_length_is_no_effect_and_a_dropout_shortens_nobody(tmp_path):
    random, games = np.random.default_rng(0), []
    for person in range(20):
        opening = random.integers(1, 4, 20).tolist()  # everyone settles after twenty rounds
        for label, arms in {"short": opening, "long": opening + [1] * 60}.items():
            games.append(game(arms, participant=f"{label}{person}", condition=label))
    data = bandit_of(*games, game([1, 2], participant="quit", condition="short"))
    tables = manyarms.tables(data)
    switching = tables["bandit_condition_tests"].iloc[0]
    assert switching[["value", "rounds", "n"]].tolist() == pytest.approx([0, 20, 40])
    assert tables["bandit_whole_games"]["value"].iloc[0] > 100
    html = manyarms.report(data, tmp_path).read_text(encoding="utf-8")
    assert "the tests use the first 20 rounds" in html
    assert "was higher in" not in html


def test_groups_of_unequal_size_have_their_own_variances():
    cells = cells_of(lambda person: [("few" if person < 10 else "many", 1)], people=40)
    cells["y"] *= np.where(cells["condition"] == "few", 4, 1)
    welch = stats.ttest_ind(*(y for _, y in cells.groupby("condition")["y"]), equal_var=False)
    test = effects_in(cells)[0].loc["condition"]
    assert test[["value", "df2", "p"]].tolist() == pytest.approx(
        [welch.statistic**2, welch.df, welch.pvalue]
    )
    assert [-test["high"], -test["low"]] == pytest.approx(welch.confidence_interval())


@pytest.mark.parametrize("reversed_orders", [0, 1, 2])
def test_practice_is_allowed_for_or_named_however_few_had_the_other_order(reversed_orders):
    def visits(person):
        return zip("ba" if person < reversed_orders else "ab", (1, 2), strict=True)

    tests, _ = effects_in(cells_of(visits, effect=lambda cells: 3 * cells["session"]))
    test = tests.loc["condition"]
    assert (test["p"] < 0.05) == test["fixed_order"] == (reversed_orders < 2)


def test_horizon_conditions_are_compared_on_the_games_that_all_have():
    data = horizon_players(8, conditions=("few", "many"), games=160)
    trials = data.horizon

    def tested(kept):
        return manyarms.tables(with_rounds(data, horizon=trials[kept]))["horizon_condition_tests"]

    unequal = tested((trials["game"] <= 40) | (trials["condition"] == "many"))
    assert set(unequal.pop("games")) == {40}
    pd.testing.assert_frame_equal(unequal, tested(trials["game"] <= 40))
