"""Small made-up datasets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import manyarms
from manyarms.modeling.data.dataset import Arms, Dataset
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.sessions.running.simulated import play_simulated
from manyarms.tasks.horizon.design import HorizonStep, draw_schedule
from tests.sessions.helpers import bandit_games

BANDIT_COLUMNS, HORIZON_COLUMNS = (dict(analysis_of(t).columns) for t in ("bandit", "horizon"))


def people_of(table):
    return pd.DataFrame({"condition": ""}, index=table["participant"].unique())


def game(
    arms, rewards=50.0, *, participant="P1", condition="", number=1, set="", rt=1.0, session=1
):
    rounds = np.arange(len(arms)) + 1
    columns = (participant, condition, number, set, rounds, arms, rewards, rt, set, session)
    table = pd.DataFrame(dict(zip(BANDIT_COLUMNS, columns, strict=True))).astype(BANDIT_COLUMNS)
    table.loc[table["arm"].isna(), ["reward", "rt"]] = np.nan
    return table


def bandit_of(*games, arms=3, means=None, sets=None, protocol=None):
    """Without `means` or their columns, the arms are ranked from the best, as by --arms."""
    table = pd.concat(games, ignore_index=True)
    known = Arms(arms, means=means, ranked=means is None and "mean1" not in table, sets=sets or {})
    return Dataset(people_of(table), {"bandit": table}, arms={"bandit": known}, protocol=protocol)


def with_rounds(data, **tables):
    return replace(data, rounds={**data.rounds, **tables})


def bandit_players(people=8, lengths=None, *, arms=3, within=False, seed=0):
    """Players who tend to stay after a good reward. `lengths` maps conditions to rounds."""
    lengths = lengths or {"": 30}
    random = np.random.default_rng(seed)
    sets = random.normal(np.linspace(65, 35, arms), 15, (2, max(lengths.values()), arms)).round()
    games = []
    for person in range(people):
        labels = list(lengths) if within else [list(lengths)[person % len(lengths)]]
        for number, label in enumerate(labels, 1):
            rewards, played = sets[person % 2], [random.integers(arms)]
            for now in range(lengths[label] - 1):
                stays = rewards[now, played[-1]] + random.logistic(0, 10) > 50
                played.append(played[-1] if stays else random.integers(arms))
            games.append(
                game(
                    np.array(played) + 1,
                    rewards[np.arange(len(played)), played],
                    participant=f"P{person:03}",
                    condition=label,
                    number=number,
                    set=f"set{person % 2}",
                    rt=random.lognormal(0, 0.5, len(played)),
                )
            )
    return bandit_of(*games, arms=arms, sets={"set0": sets[0], "set1": sets[1]})


def horizon_players(people=6, *, noise=6.0, conditions=("",), seed=0, **settings):
    """Players who see the true means through logistic noise."""
    random, tables = np.random.default_rng(seed), []
    step = HorizonStep(**{"games": 80, **settings})
    for person in range(people):
        for condition in conditions:
            trials = draw_schedule(step, random)
            lead = (
                trials["mean_right"] - trials["mean_left"] + random.logistic(0, noise, len(trials))
            )
            side = trials["forced_side"].fillna((lead > 0) * 1.0)
            reward = trials["reward_left"].where(side == 0, trials["reward_right"])
            played = {"participant": f"P{person:03}", "condition": condition, "rt": 0.7}
            tables.append(trials.assign(side=side, reward=reward, **played))
    table = pd.concat(tables, ignore_index=True).assign(session=1)
    table = table.reindex(columns=list(HORIZON_COLUMNS)).astype(HORIZON_COLUMNS)
    return Dataset(people_of(table), {"horizon": table}, arms={"horizon": Arms(2, sd=8)})


def both_tasks():
    bandit, horizon = bandit_players(8), horizon_players(6)
    return replace(bandit, rounds=bandit.rounds | horizon.rounds, arms=bandit.arms | horizon.arms)


def play_bandit(study, code, *chosen):
    """Simulate a session whose bandit steps have these choices, which count from 0."""
    steps = study.task("bandit").setup.steps
    games = zip(steps, bandit_games(study, code), chosen, strict=True)
    buttons = {(step.name, 1): game.buttons_of(arms) for step, game, arms in games}
    play_simulated(study, code, seed=1, buttons=buttons)


def values(summary, group="all"):
    return summary[summary["group"] == group].set_index("measure")["value"]


def printed(text):
    """A value that must round to this printed one."""
    return pytest.approx(float(text), abs=0.5001 * 10 ** -len(text.partition(".")[2]))


def simulated_preset(folder, preset, *changes, participants=8):
    """The preset, with each (old, new) text of its protocol replaced, as `delta` plays it."""
    manyarms.new(study := folder / preset, preset=preset, participants=participants, seed=1)
    text = (study / "protocol.toml").read_text(encoding="utf-8")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (study / "protocol.toml").write_text(text, encoding="utf-8")
    manyarms.draw(study)
    return manyarms.simulate(study, "delta")


def crossed_study(folder):
    """A drug between people, and the frames of gain and loss within them."""
    drug = ("[within]", '[between]\ndrug = ["real", "sham"]\n\n[within]')
    return simulated_preset(folder, "framing", drug, ("rounds = 80", "rounds = 30"))
