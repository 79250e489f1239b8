import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyarms.errors import ManyarmsError
from manyarms.tasks.horizon.design import MAX_GAMES, HorizonStep, draw_schedule
from manyarms.tasks.settings import validated


def games_of(step, seed):
    """A row a game, with the anchor recovered from the means."""
    by_game = draw_schedule(step, np.random.default_rng(seed)).groupby("game")
    games = by_game[["horizon", "mean_left", "mean_right"]].first()
    assert (by_game.size() == 4 + games["horizon"]).all()
    assert (by_game["forced_side"].count() == 4).all()
    side = games["mean_right"].isin(step.anchors)
    assert (side != games["mean_left"].isin(step.anchors)).all()
    anchor = games["mean_right"].where(side, games["mean_left"])
    difference = games["mean_left"] + games["mean_right"] - 2 * anchor
    return games.assign(
        side=side, anchor=anchor, difference=difference, on_right=by_game["forced_side"].sum()
    )


def assert_balanced(games, *factors):
    """Every combination is equally frequent, but two forced plays on the right count double."""
    counts = games.groupby(list(factors)).size()
    assert len(counts) == np.prod([games[factor].nunique() for factor in factors])
    if "on_right" in factors:
        counts /= 1 + (counts.index.get_level_values("on_right") == 2)
    assert counts.nunique() == 1, factors


# These anchors are 20 apart, as is one published difference, which would hide the anchor's side.
TELLABLE = {"anchors": (40, 61)}
CELLS = ("horizon", "difference", "on_right")


@pytest.mark.parametrize("size", range(80, MAX_GAMES + 1, 80))
def test_every_size_of_the_published_design_is_counterbalanced(size):
    games = games_of(HorizonStep(games=size, **TELLABLE), seed=size)
    games["equal"] = games["on_right"] == 2
    assert len(games) == size and games["difference"].nunique() == 10
    assert_balanced(games, *CELLS)
    assert_balanced(games, "horizon", "equal", "anchor", "side")
    if size % 160 == 0:
        assert_balanced(games, *CELLS, "anchor")
    if size % 320 == 0:
        assert_balanced(games, *CELLS, "anchor", "side")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    horizons=st.sets(st.integers(1, 11), min_size=1, max_size=3),
    differences=st.sets(st.sampled_from([1, 3, 9, 15, 29]), min_size=1, max_size=3),
    anchors=st.sets(st.sampled_from([30, 40, 50, 70]), min_size=1),
    repeats=st.integers(1, 3),
    seed=st.integers(0, 2**32),
)
def test_other_designs_are_counterbalanced(horizons, differences, anchors, repeats, seed):
    size = repeats * int(np.lcm(8 * len(horizons) * len(differences), 2 * len(anchors)))
    step = HorizonStep(games=size, horizons=horizons, differences=differences, anchors=anchors)
    games = games_of(step, seed)
    assert set(games["horizon"]) == horizons and set(games["anchor"]) == anchors
    assert set(games["difference"].abs()) == differences
    assert_balanced(games, *CELLS)
    assert_balanced(games, "anchor", "side")


def test_rewards_forced_orders_and_blocks_follow_the_paper():
    step = HorizonStep()
    schedule = draw_schedule(step, np.random.default_rng(1))
    noise = schedule["reward_left"] - schedule["mean_left"]
    assert abs(noise.mean()) < 0.5 and noise.std() == pytest.approx(8, abs=0.4)
    assert schedule[["reward_left", "reward_right"]].stack().between(1, 100).all()
    assert schedule.dropna().groupby("game")["forced_side"].agg(tuple).nunique() == 14
    assert list(pd.Series(map(step.block_of, range(1, 321))).value_counts()) == [80] * 4


@pytest.mark.parametrize(
    ("size", "nearest"),
    [(100, "80 and 160"), (0, "80 and 160"), (300, "240 and 320"), (10**9, "1920 and 2000")],
)
def test_an_impossible_size_is_refused_with_the_nearest(size, nearest):
    with pytest.raises(ManyarmsError, match=f"nearest that work are {nearest}"):
        validated(HorizonStep, {"games": size}, "protocol.toml")
