"""A fit to be made: all that a worker needs, and a key that changes if any of it does."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Dataset
from manyarms.modeling.engines.programs import program_text
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.code import code_digest
from manyarms.modeling.fitting.preparing import prepare, tasks_of
from manyarms.modeling.models.catalogue import NO_TRAITS
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.tasks.registry import analysis_of, bare_model, task_of, usual_models
from manyarms.tasks.settings import read_text

FORMAT = 1
"""Of a saved fit. Raise it when a model or a saved table changes its meaning."""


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

    def follow(self, data: Dataset) -> tuple[Games, tuple[int, ...], dict[str, str]]:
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
        games, levels, lacking = prepare(kept, self.task, self.traits, self.group)
        return games, levels, left_out | lacking

    def problem(
        self, data: Dataset, model: str, sampling: Sampling, program: str | None = None
    ) -> Problem:
        games, levels, left_out = self.follow(data)
        analysis = analysis_of(self.task)
        name = bare_model(model) if program is None else analysis.models[0]
        family = analysis.family(name, data.arms[self.task], levels)
        return Problem(model, family, games, sampling, Priors(), self, left_out, program)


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
    """A researcher's own Stan text. The family then only says what the task is."""
    program_file: str | None = None

    @property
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
        return _digest(FORMAT, self.code, self.games.digest, self.sampling, self.priors)

    @property
    def origin(self) -> dict[str, Any]:
        """What a fit must remember, to tell later whether it is still current."""
        return {
            "recipe": self.recipe and json.loads(json.dumps(asdict(self.recipe))),
            "left_out": self.left_out,
            "code": self.code,
            "settings": self.settings,
            "program_file": self.program_file,
        }


def main_model(data: Dataset) -> str:
    return usual_models(tasks_of(data))[data.tasks[0]][0]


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
) -> Problem:
    """With a Stan file, `model` only picks the task. Models `compared` see the same people."""
    traits = None if traits is None else [traits] if isinstance(traits, str) else list(traits)
    recipe = Recipe(task_of(model, tasks_of(data)), group, traits, exclude)
    if bare_model(model) == NO_TRAITS:
        recipe = replace(recipe, traits=(), also_needs=traits if compared else ())
    if stan is None:
        problem = replace(recipe.problem(data, model, sampling), priors=priors or Priors())
        # A misspelt prior is reported before any work starts.
        problem.priors.arrays(problem.family, problem.games.traits)
        return problem
    if not stan.is_file():
        raise ManyarmsError(f"There is no file {stan}. Start one with `manyarms stan`.")
    problem = recipe.problem(data, stan.name, sampling, read_text(stan))
    return replace(problem, program_file=str(stan.resolve()))
