import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.fitting.preparing import prepare
from manyarms.modeling.models.payouts import payouts_for
from tests.modeling.files.played import hits, plain, played

ROWS = played(people=10, games=3, rounds=60, means=(30, 70))
MEANS = ROWS[["mu1", "mu2"]]


def payouts_in_points(games):
    payouts = payouts_for(games, 2, np.random.default_rng(0))
    return np.dstack([games.in_points(payouts[..., arm]) for arm in range(2)])


@pytest.mark.parametrize(
    "known", [MEANS, {"correct": hits(ROWS).astype(int)}, {}], ids=["means", "correct", "nothing"]
)
def test_each_game_is_replayed_with_its_own_arms(known):
    data = manyarms.load(plain(ROWS).assign(**known))
    games = prepare(data, "bandit").games
    payouts = payouts_in_points(games)
    true = MEANS.groupby([ROWS["participant"].astype(str), ROWS["game"]]).first()
    assert np.abs(payouts.mean(axis=1) - true.to_numpy()).mean() < 3


def test_wins_come_as_often_as_their_chances_say():
    chances = MEANS.set_axis(["p1", "p2"], axis=1) / 100
    won = np.random.default_rng(0).random(len(ROWS)) < np.where(hits(ROWS), 0.7, 0.3)
    data = manyarms.load(plain(ROWS).assign(reward=won.astype(int), **chances))
    games = prepare(data, "bandit").games
    payouts = payouts_in_points(games)
    assert set(payouts.round(6).ravel()) == {0, 1}
    assert payouts[..., 0][games.seen["mean1"] > 0.5].mean() == pytest.approx(0.7, abs=0.05)


def test_a_frame_of_losses_looks_to_a_model_like_the_same_gains():
    gains = plain(ROWS).assign(condition="gain", **MEANS)
    lowered = {name: gains[name] - 100 for name in ("reward", *MEANS)}
    losses = gains.assign(condition="loss", game=gains["game"] + 3, **lowered)
    data = manyarms.load(pd.concat([gains, losses]))
    games = prepare(data, "bandit").games
    lost, payouts = games.conditions == "loss", payouts_for(games, 2, np.random.default_rng(0))
    assert games.seen["reward"][lost] == pytest.approx(games.seen["reward"][~lost], abs=0.5)
    assert payouts[lost].mean() == pytest.approx(payouts[~lost].mean(), abs=1)
    placebo = gains.assign(condition=np.where(gains["game"] == 1, "a", "b"))
    assert not manyarms.load(placebo).arms["bandit"].offsets
