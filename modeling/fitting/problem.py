"""A fit to be made: all that a worker needs, and a key that changes if any of it does."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Arms, Dataset
from manyarms.modeling.engines.programs import data_names, program_text
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.engines.stan_text import identifier
from manyarms.modeling.fitting.code import code_digest, source_of
from manyarms.modeling.fitting.columns import replay_cautions, require_columns, require_informed
from manyarms.modeling.fitting.constants import (
    Constants,
    constants_for,
    deadline_of,
    in_words,
    names_in,
    of_these,
)
from manyarms.modeling.fitting.deadlines import DEADLINE, with_deadlines
from manyarms.modeling.fitting.dynamics import Stated
from manyarms.modeling.fitting.haste import haste_cautions, without_haste
from manyarms.modeling.fitting.preparing import prepare, require_played, tasks_of
from manyarms.modeling.models.catalogue import NO_TRAITS, class_of
from manyarms.modeling.models.family import PRIOR_MEAN, Family
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.models.words import words_of
from manyarms.modeling.tasks.registry import analysis_of, bare_model, task_of, usual_models
from manyarms.tasks.settings import read_text

FORMAT = 1
"""Of a saved fit. Raise it when a model or a saved table changes its meaning."""
_FEWEST_FOR_SPREAD = 5


@dataclass(frozen=True)
class Recipe:
    """How a study becomes a model's games. It is saved, so that changed data can be noticed."""

    task: str
    group: str = EVERYONE
    traits: Sequence[str] | None = None
    exclude: bool = True
    """Whether those who fail the task's test against chance are left out."""
    also_needs: Sequence[str] | None = ()
    """Traits that people must have because a rival model uses them. None means the study's."""
    constants: Constants = field(default_factory=dict)
    """Those that the user has set."""

    def follow(
        self, data: Dataset, deadline: Stated | None = None
    ) -> tuple[Games, tuple[int, ...], dict[str, str]]:
        left_out: dict[str, str] = {}
        if self.also_needs is None or self.also_needs:
            left_out = replace(self, traits=self.also_needs, also_needs=()).follow(data)[2]
        elif self.exclude and self.task in data.tasks:
            at_chance = analysis_of(self.task).at_chance(data)
            left_out |= dict.fromkeys(sorted(at_chance), "no better than chance")
            if len(at_chance) == data.rounds[self.task]["participant"].nunique():
                raise ManyarmsError(
                    "Nobody did better than chance. Use --no-exclusion to fit them."
                )
        kept = data.only(set(data.participants.index) - set(left_out))
        games, levels, lacking = prepare(kept, self.task, self.traits, self.group, deadline)
        # Only a model of times is given a deadline, if only one that says there was none.
        return games if deadline is None else without_haste(games), levels, left_out | lacking

    def problem(self, data: Dataset, model: str, sampling: Sampling) -> Problem:
        require_played(data, self.task)
        name = bare_model(model)
        stated = constants_for(data, self.task, name, self.constants)
        games, levels, left_out = self.follow(data, stated.get(DEADLINE))
        family = family_for(data, self.task, name, games, levels, stated)
        analysis = analysis_of(self.task)
        cautions = analysis.cautions(name, data)
        cautions += replay_cautions(family, data.rounds[self.task])
        cautions += haste_cautions(games)
        rounds = with_deadlines(data, self.task, stated.get(DEADLINE)) if family.timed else None
        if rounds is not None and (missed := rounds[analysis.choice].isna().sum()):
            cautions.append(
                f"{missed:,} rounds with no choice are left out. If they missed a deadline, give "
                "it with --set deadline=SECONDS or deadline@CONDITION=SECONDS, or the times will "
                "seem faster than they were."
            )
        problem = Problem(model, family, games, sampling, Priors(), self, left_out)
        return replace(problem, cautions=cautions, arms=data.arms[self.task])

    def without_code(
        self, data: Dataset, model: str, sampling: Sampling, read: set[str], program: str | None
    ) -> Problem:
        """For a Stan program, or a model whose file has not been run, that reads these columns."""
        require_played(data, self.task)
        deadline = deadline_of(data, self.task, self.constants) if "missed" in read else None
        games, _, left_out = self.follow(data, deadline)
        family = Family(
            options=data.arms[self.task].count,
            level_column=analysis_of(self.task).level_column,
            columns=tuple(name for name in games.seen if {name, identifier(name)} & read),
            scaled="points" not in read,
            timed="rt" in read,
        )
        return Problem(model, family, games, sampling, Priors(), self, left_out, program)


def family_for(
    data: Dataset,
    task: str,
    model: str,
    games: Games,
    levels: Sequence[int],
    stated: Mapping[str, Stated],
    planned: bool = False,
) -> Family:
    """The model as this study has it, once it is seen to be able to read the study's games."""
    cells = dict.fromkeys(zip(games.conditions.tolist(), games.sessions.tolist(), strict=True))
    stated = {name: each.within(cells) for name, each in stated.items()}
    varying = [name for name in class_of(model).constants if stated[name].cells]
    family = analysis_of(task).family(
        model,
        data.arms[task],
        levels,
        scale=games.scale,
        constants={name: each.value for name, each in stated.items()},
        by_cell={
            cell: {name: stated[name].at(cell) for name in varying} for cell in cells if varying
        },
        stated={
            name: {"value": each.shown, "source": each.source}
            for name, each in stated.items()
            if each.value is not None
        },
    )
    family.require_sound()
    require_columns(family, games, planned)
    return family


def about(family: Family) -> dict[str, Any]:
    """What a result says of its model, so that it can be reported without the model's code."""
    return {"constants": dict(family.stated)} | ({"words": words_of(family)} if family.own else {})


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Problem:
    model: str
    family: Family
    games: Games
    sampling: Sampling
    priors: Priors = field(default_factory=Priors)
    recipe: Recipe | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    program: str | None = None
    """A researcher's own Stan text. The family then only says what it reads."""
    program_file: str | None = None
    cautions: Sequence[str] = ()
    arms: Arms = Arms()

    @property
    def notes(self) -> list[str]:
        """What a reader of the estimates must know."""
        notes, (mean, sd, source, unit) = self.games.notes, self.games.scale
        if len(self.games.people) < _FEWEST_FOR_SPREAD:
            notes.append(
                f"With fewer than {_FEWEST_FOR_SPREAD} participants, the τs and the typical "
                "person's values owe much to their priors. Read each person's own estimates."
            )
        if self.family.scaled and (mean, unit) != (PRIOR_MEAN, 1):
            notes.append(
                f"Rewards are taken to have a first expectation of {mean:.4g} and an SD of "
                f"{sd:.4g}, from {source}. Natural parameters are in the study's own units."
            )
        if self.family.stated:
            notes.append(in_words(self.family.stated, self.model))
        return [*notes, *self.cautions]

    @cached_property
    def data_digest(self) -> str:
        return self.games.digest(self.family.columns)

    @cached_property
    def code(self) -> str:
        """Changes with the code that computes the model."""
        if self.program is not None:
            return _digest(self.program)
        twin = program_text(self.family) if self.sampling.engine == "stan" else None
        return _digest(code_digest(self.family), twin)

    @property
    def settings(self) -> str:
        """Changes with what the user asked for, but not with the data or our code."""
        recipe = self.recipe and json.dumps(asdict(self.recipe))
        return _digest(recipe, self.sampling, self.priors, self.program)

    @property
    def key(self) -> str:
        return _digest(FORMAT, self.code, self.data_digest, self.sampling, self.priors)

    @property
    def origin(self) -> dict[str, Any]:
        """What a fit must remember, to tell later whether it is still current."""
        return about(self.family) | {
            "model_file": source_of(class_of(bare_model(self.model))) if self.family.own else None,
            "notes": self.notes,
            "recipe": self.recipe and json.loads(json.dumps(asdict(self.recipe))),
            "left_out": self.left_out,
            "code": self.code,
            "settings": self.settings,
            "program_file": self.program_file,
        }


def main_model(data: Dataset) -> str:
    return usual_models(data)[tasks_of(data)[0]][0]


def make_problem(
    data: Dataset,
    model: str,
    sampling: Sampling,
    priors: Priors | None = None,
    stan: Path | None = None,
    *,
    group: str = EVERYONE,
    traits: Sequence[str] | None = None,
    exclude: bool = True,
    compared: bool = False,
    constants: Constants | None = None,
) -> Problem:
    """With a Stan file, `model` only picks the task. Models `compared` see the same people."""
    traits = None if traits is None else [traits] if isinstance(traits, str) else list(traits)
    task = task_of(model, tasks_of(data))
    own = of_these(constants or {}, [DEADLINE] if stan else names_in([model]))
    recipe = Recipe(task, group, traits, exclude, constants=own)
    if bare_model(model) == NO_TRAITS:
        recipe = replace(recipe, traits=(), also_needs=traits if compared else ())
    if stan is None:
        problem = replace(recipe.problem(data, model, sampling), priors=priors or Priors())
        # A misspelt prior is reported before any work starts.
        problem.priors.arrays(problem.family, problem.games.traits)
        if problem.family.own:
            require_informed(problem.family, problem.games)
        return problem
    if not stan.is_file():
        raise ManyarmsError(f"There is no file {stan}. Start one with `manyarms stan`.")
    text = read_text(stan)
    problem = recipe.without_code(data, stan.name, sampling, data_names(text), text)
    return replace(problem, program_file=str(stan.resolve()))
