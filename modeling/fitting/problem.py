"""A fit to be made: all that a worker needs, and a key that changes if any of it does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Dataset
from manyarms.modeling.engines.sampling import Sampling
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
    without: Sequence[str] = ()
    """People who lack a trait that another model in a comparison needs."""

    def follow(self, data: Dataset) -> tuple[Games, tuple[int, ...], dict[str, str]]:
        left_out = dict.fromkeys(self.without, "lacks a trait that the comparison uses")
        if self.exclude and self.task in data.tasks:
            at_chance = analysis_of(self.task).at_chance(data)
            left_out |= dict.fromkeys(sorted(at_chance), "no better than chance")
            if len(at_chance) == data.rounds[self.task]["participant"].nunique():
                raise ManyarmsError(
                    "Nobody did better than chance. Use --no-exclusion to fit them."
                )
        kept = data.only(set(data.participants.index) - set(left_out))
        games, levels, lacking = prepare(kept, self.task, self.traits, self.group)
        return games, levels, left_out | lacking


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

    @property
    def key(self) -> str:
        parts = (FORMAT, self.family, self.games.digest, self.sampling, self.priors, self.program)
        return sha256(repr(parts).encode()).hexdigest()[:24]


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
    without: Sequence[str] = (),
) -> Problem:
    """With a Stan file, `model` only picks the task."""
    traits = () if bare_model(model) == NO_TRAITS else traits
    recipe = Recipe(task := task_of(model, tasks_of(data)), group, traits, exclude, without)
    games, levels, left_out = recipe.follow(data)
    family = analysis_of(task).family(bare_model(model), data.arms[task], levels)
    priors = priors or Priors()
    if stan is None:
        priors.arrays(family, games.traits)  # a misspelt prior is reported before any work starts
        return Problem(model, family, games, sampling, priors, recipe, left_out)
    if not stan.is_file():
        raise ManyarmsError(f"There is no file {stan}. Start one with `manyarms stan`.")
    return Problem(stan.name, family, games, sampling, priors, recipe, left_out, read_text(stan))
