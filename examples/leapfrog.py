"""The Leapfrog task, after Knox, Otto, Stone and Love (2012), as a task of your own.

Two arms pay fixed amounts. Now and then the worse one leaps over the better, unseen, so only
trying it tells whether it has.

    manyarms --plugin leapfrog.py new my-study --preset leapfrog
"""

import numpy as np
import pandas as pd
from pydantic import Field

import manyarms
from manyarms import Box, Label

PROTOCOL = """
[payment]
currency = "EUR"
show_up_fee = 3.00
leapfrog_points_per_unit = 2000

[[steps]]
kind = "consent"

[[steps]]
kind = "instructions"
name = "leapfrog_instructions"

[[steps]]
kind = "leapfrog"
# After changing these, run: manyarms draw .
rounds = 60
volatility = 0.075

[[steps]]
kind = "earnings"

[[steps]]
kind = "debriefing"
"""
INSTRUCTIONS = """\
# Two frogs

In each of {leapfrog_rounds} rounds, choose a frog ({leapfrog_keys}) and earn its points.

One frog is always {leapfrog_gap} points ahead. Now and then the other leaps over it, unannounced.
"""


class LeapfrogStep(manyarms.GameStep):
    rounds: int = Field(default=60, ge=2, le=1000)
    volatility: float = Field(default=0.075, ge=0, le=1)
    gap: int = Field(default=10, gt=0)


class LeapfrogScreen(manyarms.TurnScreen):
    def shapes(self) -> list[Box | Label]:
        turn, say = self.prompt, self.context.say
        number = min(len(turn.history) + 1, turn.rounds)
        shapes: list[Box | Label] = [
            Label(say("leapfrog.round", round=number, rounds=turn.rounds), 640, 90, 28, bold=True),
            Label(say("leapfrog.total", points=turn.total), 640, 560, 24),
        ]
        last, reward = turn.history[-1] if turn.history else (None, 0)
        for button, key in enumerate(self.keys):
            x = 440 + 400 * button
            shapes.append(Box(x - 130, 190, 260, 260, "#12894F", radius=130, key=key))
            shapes.append(Label(self.context.key_name(key), x, 485))
            if button == last:
                shapes.append(Label(f"+{reward}", x, 320, 56, "#FFFFFF", bold=True))
        return shapes + (self.button() if turn.finished else [])


@manyarms.register_task
class Leapfrog(manyarms.Task):
    name = "leapfrog"
    settings = LeapfrogStep
    default_keys = ("f", "j")
    phrases = {"round": "Round {round} of {rounds}", "total": "{points} points so far"}
    texts = {"text/leapfrog_instructions.txt": INSTRUCTIONS}
    presets = {"leapfrog": PROTOCOL}

    def draw(self, step: LeapfrogStep, rng: np.random.Generator) -> list[manyarms.Game]:
        rewards = [rng.permutation([step.gap, 2 * step.gap])]
        for leaps in rng.random(step.rounds - 1) < step.volatility:
            now = rewards[-1].copy()
            now[now.argmin()] += 2 * step.gap * leaps
            rewards.append(now)
        return [manyarms.Game(np.array(rewards), means=np.array(rewards))]

    def screen(self, turn: manyarms.Turn, context: manyarms.ScreenContext) -> LeapfrogScreen:
        return LeapfrogScreen(turn, context, self.keys)


def rounds_since_leap(rounds: pd.DataFrame) -> pd.Series:
    """0 in the round of a leap, and NaN before a game's first."""
    game = [rounds["participant"], rounds["game"]]
    leapt = (rounds["mean1"] + rounds["mean2"]).groupby(game).diff() > 0
    return rounds["round"] - rounds["round"].where(leapt).groupby(game).ffill()


@manyarms.register_analysis
class LeapfrogAnalysis(manyarms.Analysis):
    task = "leapfrog"

    def measures(self, rounds: pd.DataFrame) -> list[manyarms.Measure]:
        hits = rounds.loc[rounds_since_leap(rounds) < 5, "hit"].mean()
        return [manyarms.Measure("hits_after_leap", hits, "Hits in the five rounds from a leap")]

    def blocks(self, rounds: pd.DataFrame) -> list[manyarms.Plot | manyarms.Table]:
        # Imported here, because cubicles load this file too and have no use for it.
        from matplotlib.figure import Figure

        since = rounds_since_leap(rounds).rename("rounds_since_leap")
        hits = rounds.groupby(since[since <= 10])["hit"].mean().rename("hit_rate")
        figure = Figure(figsize=(6, 3), layout="constrained")
        axes = figure.subplots()
        axes.plot(hits, marker="o")
        axes.set(xlabel="Rounds since a leap", ylabel="Hit rate", ylim=(0, 1))
        caption = "Choices of the better frog after a leap."
        return [
            manyarms.Plot("leapfrog_recovery", caption, figure),
            manyarms.Table("leapfrog_recovery", caption, hits.reset_index(), folded=True),
        ]
