"""A study's design as games that have yet to be played, at its own size or another."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms, Dataset, Source
from manyarms.modeling.fitting.constants import Constants, constants_for, names_in, require_known
from manyarms.modeling.fitting.deadlines import DEADLINE
from manyarms.modeling.fitting.dynamics import Stated
from manyarms.modeling.fitting.preparing import prepare, tasks_of
from manyarms.modeling.fitting.problem import family_for
from manyarms.modeling.fitting.saved import opened
from manyarms.modeling.models.catalogue import NO_TRAITS
from manyarms.modeling.models.family import Family, Named
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.payouts import payouts_for
from manyarms.modeling.models.population import Population
from manyarms.modeling.models.stepping import play
from manyarms.modeling.tasks.registry import analysis_of, bare_model, task_of, usual_models
from manyarms.sessions.running.simulated import simulated_scores
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import MAX_PARTICIPANTS
from manyarms.tasks.task import Seat, Task

MAX_LENGTH = 1000
_SAMPLED = 8


def steps_played(study: Study, code: str, task: str) -> Iterator[tuple[Seat, Task, Any]]:
    """A participant's steps of a task, through all their sessions, in the order played."""
    for each in study.session_codes(code):
        own = study.as_played(each).task(task)
        yield from ((study.seat(each), own, step) for step in own.setup.steps)


class Plan(NamedTuple):
    """Games for a model to play. Until it has, their choices are placeholders."""

    task: str
    arms: Arms
    family: Family
    games: Games
    payouts: np.ndarray | None

    def played_by(
        self, population: Population, rng: np.random.Generator, dealt: np.ndarray | None = None
    ) -> tuple["Plan", np.ndarray, np.ndarray]:
        """Draw people and have them play. Also returns their effects and their states.

        `dealt` is study × row: the row in which each row's player plays, if not in their own.
        """
        effects = population.draw_effects(self.games.between, rng)
        by_row = population.draw_rows(self.games, effects, rng)
        if dealt is not None:
            by_row = np.take_along_axis(by_row, dealt.argsort()[..., None], axis=1)
        raw: Named = self.family.named(by_row, population.shared[..., None, :])
        games, states = play(self.family, raw, self.games, self.payouts, rng)
        return self._replace(games=games), effects, states


@dataclass(frozen=True)
class Design:
    """A lab's protocol and roster; or, for data collected elsewhere, the games that were played."""

    study: Study | None
    data: Dataset
    constants: Constants = field(default_factory=dict)
    """Those that the user has set."""
    _stated: dict[str, dict[str, Stated]] = field(default_factory=dict)
    """Each model's constants, which are the same in every simulated study."""

    def with_constants(self, constants: Constants | None, models: list[str]) -> "Design":
        return Design(self.study, self.data, require_known(constants, names_in(models)))

    @classmethod
    def of(cls, source: Source) -> "Design":
        if isinstance(source, Path | str) and not (study := Study.open(source)).protocol.imported:
            return cls.of_study(study)
        return cls(None, opened(source))

    @classmethod
    def of_study(cls, study: Study) -> "Design":
        arms = {
            task.name: analysis_of(task.name).arms_of(study) or Arms.of(task.scale)
            for task in study.tasks
        }
        nobody = Dataset(pd.DataFrame(), traits=study.traits, arms=arms)
        return cls(study, replace(nobody, protocol=study.protocol, folder=study.folder))

    @property
    def tasks(self) -> list[str]:
        if self.study is None:
            return tasks_of(self.data)
        if not self.study.protocol.tasks:
            raise ManyarmsError("The protocol has no step with a game to play. Add one.")
        return self.study.protocol.tasks

    @cached_property
    def _sample(self) -> Dataset:
        """Enough games, in every condition, to show what kind of design it is."""
        if self.study is None:
            return self.data
        conditions = pd.Series({x: self.study.seat(x).condition for x in self.study.codes})
        seats = {str(x): str(x) for x in conditions.groupby(conditions).head(_SAMPLED).index}
        rng = np.random.default_rng(0)
        rounds = {task: self._unplayed(task, seats, None, rng) for task in self.tasks}
        return replace(self.data, rounds=rounds)

    @property
    def usual_models(self) -> dict[str, list[str]]:
        return usual_models(self._sample)

    @property
    def main_model(self) -> str:
        return self.usual_models[self.tasks[0]][0]

    def plan(
        self,
        model: str,
        rng: np.random.Generator,
        participants: int | None = None,
        length: int | None = None,
    ) -> Plan:
        """`length` is in the task's own unit: a game's rounds, or a number of games."""
        for name, value, most in (
            ("participants", participants, MAX_PARTICIPANTS),
            ("length", length, MAX_LENGTH),
        ):
            if value is not None and not 2 <= value <= most:
                raise ManyarmsError(f"The {name} is {value}. Give a number from 2 to {most}.")
        if self.study is None:
            real = self._plan_of(model, self.data)
            games = _resampled(real.games, participants, length, rng)
            payouts = payouts_for(games, real.arms.count, rng)
            return real._replace(games=games, payouts=payouts)
        roster = self.study.codes
        seats = {f"{n:05}": roster[n % len(roster)] for n in range(participants or len(roster))}
        return self.seated(model, seats, int(rng.integers(2**31)), length, fresh_schedules=True)

    def _plan_of(self, model: str, data: Dataset) -> Plan:
        task, name = task_of(model, self.tasks), bare_model(model)
        if model not in self._stated:
            self._stated[model] = constants_for(self._sample, task, name, self.constants)
        stated, traits = self._stated[model], () if name == NO_TRAITS else None
        games, levels, _ = prepare(data, task, traits, deadline=stated.get(DEADLINE))
        family = family_for(data, task, name, games, levels, stated, planned=True)
        return Plan(task, data.arms[task], family, games, None)

    def _unplayed(
        self, task: str, seats: dict[str, str], length: int | None, rng: np.random.Generator | None
    ) -> pd.DataFrame:
        assert self.study is not None
        analysis, parts = analysis_of(task), []
        for name, code in seats.items():
            earlier = 0
            for seat, own, step in steps_played(self.study, code, task):
                schedule = analysis.planned_schedule(own, step, seat, length, rng)
                rounds = analysis.planned_rounds(schedule)
                size = len(rounds["game"])
                whose = {"participant": name, "condition": step.label(seat.condition)}
                rounds |= {key: np.full(size, x, object) for key, x in whose.items()}
                rounds["session"] = np.full(size, seat.session)
                rounds[DEADLINE] = np.full(size, step.deadline_seconds or np.nan)
                parts.append(rounds | {"game": rounds["game"] + earlier})
                earlier += len(schedule)
        return pd.DataFrame(
            {
                key: np.concatenate([part.get(key, part["game"] * np.nan) for part in parts])
                for key in dict.fromkeys(key for part in parts for key in part)
            }
        )

    def seated(
        self,
        model: str,
        seats: dict[str, str],
        seed: int,
        length: int | None = None,
        fresh_schedules: bool = False,
    ) -> Plan:
        """The games of named people, each taking the assignment of a code in the roster."""
        study, rng = self.study, np.random.default_rng(seed)
        assert study is not None
        task = task_of(model, self.tasks)
        rows = self._unplayed(task, seats, length, rng if fresh_schedules else None)
        scores = [simulated_scores(study, name, seed=seed) for name in seats]
        people = pd.DataFrame(scores, index=list(seats))
        plan = self._plan_of(model, replace(self.data, participants=people, rounds={task: rows}))
        return plan._replace(payouts=payouts_for(plan.games, plan.arms.count, rng))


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
        sessions=real.sessions[rows],
        lengths=lengths,
        seen={name: values[rows[:, None], rounds] for name, values in real.seen.items()},
        rounds=np.broadcast_to(np.arange(1, lengths.max() + 1), rounds.shape),
        between=real.between[people],
        within=real.within[rows],
    )
