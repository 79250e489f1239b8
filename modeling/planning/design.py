"""A study's design as games that have yet to be played, at its own size or another."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Dataset, Source
from manyarms.modeling.fitting.preparing import on_model_scale, prepare, tasks_of
from manyarms.modeling.fitting.saved import opened
from manyarms.modeling.models.catalogue import COMPARED, NO_TRAITS, family_of
from manyarms.modeling.models.family import Family, Named
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.population import Population
from manyarms.modeling.models.stepping import play, resampled_payouts
from manyarms.sessions.running.simulated import simulated_scores
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import MAX_PARTICIPANTS
from manyarms.tasks.bandit.design import draw_rewards
from manyarms.tasks.horizon.design import HorizonStep, draw_schedule
from manyarms.tasks.settings import validated

MAX_LENGTH = 1000


class Blank(NamedTuple):
    family: Family
    games: Games
    """Their choices are placeholders."""
    payouts: np.ndarray | None
    """Row × round × arm, for a bandit."""

    def played_by(
        self, population: Population, rng: np.random.Generator
    ) -> tuple[Games, np.ndarray, np.ndarray]:
        """Draw people and have them play. Returns the games, their effects and their states."""
        effects = population.draw_effects(self.games.between, rng)
        by_row = self.games.row_effects(effects, population.gamma)
        raw: Named = self.family.named(by_row, population.shared[..., None, :])
        games, states = play(self.family, raw, self.games, self.payouts, rng)
        return games, effects, states


@dataclass(frozen=True)
class Design:
    """A lab's protocol and roster; or, for data collected elsewhere, the games that were played."""

    study: Study | None
    data: Dataset

    @classmethod
    def of(cls, source: Source) -> "Design":
        if isinstance(source, Path | str) and not (study := Study.open(source)).protocol.imported:
            return cls.of_study(study)
        return cls(None, opened(source))

    @classmethod
    def of_study(cls, study: Study) -> "Design":
        protocol = study.protocol
        scale = {"prior_mean": protocol.prior_mean, "reward_sd": protocol.reward_sd}
        nobody = Dataset(pd.DataFrame(), traits=study.traits, arms=protocol.arms)
        return cls(study, replace(nobody, protocol=protocol, folder=study.folder, **scale))  # type: ignore[arg-type]

    @property
    def tasks(self) -> list[str]:
        if self.study is None:
            return tasks_of(self.data)
        tasks = [t for t in COMPARED if any(s.kind == t for s in self.study.protocol.steps)]
        if not tasks:
            raise ManyarmsError("The protocol has no bandit or horizon step. Add one.")
        return tasks

    @property
    def main_model(self) -> str:
        return COMPARED[self.tasks[0]][0]

    def require(self, task: str) -> None:
        if task not in self.tasks:
            raise ManyarmsError(f"This study has no {task} task. Choose a model of its own task.")

    def blank(
        self,
        model: str,
        rng: np.random.Generator,
        participants: int | None = None,
        length: int | None = None,
    ) -> Blank:
        """`length` is a bandit game's rounds, or the number of Horizon games."""
        task, traits = family_of(model).task, () if model == NO_TRAITS else None
        self.require(task)
        for name, value, most in (
            ("participants", participants, MAX_PARTICIPANTS),
            ("length", length, MAX_LENGTH),
        ):
            if value is not None and not 2 <= value <= most:
                raise ManyarmsError(f"The {name} is {value}. Give a number from 2 to {most}.")
        if self.study is None:
            real, horizons, _ = prepare(self.data, task, traits)
            games = _resampled(real, participants, length, rng)
            payouts = None
            if task == "bandit":
                payouts = resampled_payouts(real, self.data.arms, games.rounds.shape, rng)
            return Blank(family_of(model, self.data.arms, horizons), games, payouts)
        roster = self.study.codes
        seats = {f"{n:05}": roster[n % len(roster)] for n in range(participants or len(roster))}
        return self.seated(model, seats, int(rng.integers(2**31)), length, fresh_schedules=True)

    def seated(
        self,
        model: str,
        seats: dict[str, str],
        seed: int,
        length: int | None = None,
        fresh_schedules: bool = False,
    ) -> Blank:
        """The games of named people, each taking the assignment of a code in the roster."""
        study, task, rng = self.study, family_of(model).task, np.random.default_rng(seed)
        assert study is not None
        scores = {name: simulated_scores(study, name, seed=seed) for name in seats}
        people = pd.DataFrame(list(scores.values()), index=list(seats))
        data = replace(self.data, participants=people)
        tables: dict[tuple[str, int], np.ndarray] = {}
        if task == "bandit":
            rounds, tables = _bandit_rounds(study, seats, length, rng)
            data = replace(data, bandit=rounds)
        else:
            data = replace(
                data,
                horizon=_horizon_trials(study, seats, length, rng if fresh_schedules else None),
            )
        games, horizons, _ = prepare(data, task, () if model == NO_TRAITS else None)
        payouts = None
        if tables:
            rows_of = zip(games.person, games.labels, games.rounds - 1, strict=True)
            paid = np.stack([tables[games.people[who], game][t] for who, game, t in rows_of])
            payouts = on_model_scale(paid.astype(float), data)
        return Blank(family_of(model, data.arms, horizons), games, payouts)


def _bandit_rounds(
    study: Study, seats: dict[str, str], length: int | None, rng: np.random.Generator
) -> tuple[pd.DataFrame, dict[tuple[str, int], np.ndarray]]:
    """Rounds with placeholder choices, and the reward table of each person's each game."""
    rows, tables = [], {}
    for name, code in seats.items():
        for game in study.bandit_games(code):
            table = game.rewards[:length]
            if length and length > len(table):
                table = draw_rewards(study.protocol.bandit, length, rng)
            tables[name, game.game] = table
            rows += [(name, game.condition, game.game, n + 1) for n in range(len(table))]
    rounds = pd.DataFrame(rows, columns=["participant", "condition", "game", "round"])
    return rounds.assign(arm=1.0, reward=0.0), tables


def _horizon_trials(
    study: Study, seats: dict[str, str], games: int | None, rng: np.random.Generator | None
) -> pd.DataFrame:
    """Forced plays and placeholder choices, on new schedules or, without `rng`, the study's own."""
    step = study.protocol.steps_of(HorizonStep)[0]
    step = validated(HorizonStep, step.model_dump() | {"games": games or step.games}, "--games")
    schedules = [
        (draw_schedule(step, rng) if rng else study.horizon_schedule(code)).assign(
            participant=name, condition=study.assignment(code).condition
        )
        for name, code in seats.items()
    ]
    trials = pd.concat(schedules, ignore_index=True)
    side = trials["forced_side"].fillna(0)
    reward = np.where(side, trials["reward_right"], trials["reward_left"])
    return trials.assign(side=side, reward=reward, rt=np.nan)


def _resampled(
    real: Games, participants: int | None, length: int | None, rng: np.random.Generator
) -> Games:
    """Real people's traits and games, taken in a random order as often as needed."""
    people = np.resize(rng.permutation(len(real.people)), participants or len(real.people))
    person, rows = np.nonzero(people[:, None] == real.person)
    lengths = real.lengths[rows] if length is None else np.full(len(rows), length)
    rounds = np.arange(lengths.max()) % real.lengths[rows, None]
    return replace(
        real,
        people=[f"{n:05}" for n in range(len(people))],
        person=person,
        labels=real.labels[rows],
        conditions=real.conditions[rows],
        lengths=lengths,
        seen={name: values[rows[:, None], rounds] for name, values in real.seen.items()},
        rounds=np.broadcast_to(np.arange(1, lengths.max() + 1), rounds.shape),
        between=real.between[people],
        within=real.within[rows],
    )
