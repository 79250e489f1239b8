"""`protocol.toml`: what happens in a session, in which order, and what it pays."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, Union, get_args

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    create_model,
    field_validator,
    model_validator,
)

from manyarms.errors import ManyarmsError, unknown
from manyarms.instruments.bomb import BombStep
from manyarms.instruments.questions import ComprehensionStep, DemographicsStep
from manyarms.instruments.scales import ScaleStep
from manyarms.sessions.study.payoff import PER_UNIT, Payment
from manyarms.tasks.python_step import PythonStep
from manyarms.tasks.registry import RESERVED, TABLE_NAME, built_in_tasks
from manyarms.tasks.settings import (
    Seconds,
    Settings,
    Step,
    StudyPath,
    inside_study,
    read_toml,
    validated,
)
from manyarms.tasks.task import GameStep, RewardScale

FORMAT = 1
NAMED_KEYS = ("space", "enter", "left", "right", "up", "down")


class PagesStep(Step):
    """Shows the pages in text/NAME.txt."""

    kind: Literal["consent", "instructions", "debriefing"]


class BankStep(Step):
    kind: Literal["payment_details"] = "payment_details"


class EarningsStep(Step):
    kind: Literal["earnings"] = "earnings"


class OutsideStep(GameStep):
    """A step of a researcher's own task, as it was written. Reading it runs none of their code."""

    model_config = ConfigDict(extra="allow")
    other_keys = ".*"

    @field_validator("kind")
    @classmethod
    def _can_name_a_table(cls, kind: str) -> str:
        if not TABLE_NAME.fullmatch(kind) or kind in RESERVED:
            raise ValueError(f"'{kind}' cannot be a task's name. Use its name in the plugin")
        return kind


SomeStep = TypeVar("SomeStep", bound=Step)
ALWAYS_SHOWN = ("consent", "payment_details", "earnings", "debriefing")
"""The kinds of step that no time limit cuts short."""


class Keys(Settings):
    """Besides `proceed`, a list of keys under each task's name."""

    model_config = ConfigDict(extra="allow")
    other_keys = ".*"
    __pydantic_extra__: dict[str, tuple[str, ...]] = Field(init=False)

    proceed: str = "space"

    @property
    def by_task(self) -> dict[str, tuple[str, ...]]:
        return self.__pydantic_extra__

    def require_usable(self, keys: Sequence[str]) -> None:
        for key in (keys := (self.proceed, *keys)):
            if key not in (*NAMED_KEYS, *"abcdefghijklmnopqrstuvwxyz0123456789"):
                names = ", ".join(NAMED_KEYS)
                raise ValueError(f"'{key}' is not a key. Use a to z, 0 to 9, or {names}")
            if keys.count(key) > 1:
                raise ValueError(f"the key '{key}' has two meanings. Give each its own key")


class Imported(RewardScale):
    """What is known about a task that was played elsewhere."""

    ranked: bool = False
    """The arms are numbered from the best to the worst."""
    published: bool = False
    """The files were in the layout of the task's own paper."""
    keep: tuple[str, ...] = ()
    """Columns that could identify people, and that exports may hold all the same."""

    @property
    def by_release_0_1(self) -> bool:
        """That release did not record whether the arms were ranked."""
        return "ranked" not in self.model_fields_set

    @property
    def has_scale(self) -> bool:
        """Release 0.1.0 wrote 50 and 15 for any rewards from 0 to 100."""
        assumed = self.by_release_0_1 and (self.prior_mean, self.sd) == (50, 15)
        return "sd" in self.model_fields_set and not assumed

    @model_validator(mode="after")
    def _whole_scale(self) -> Self:
        if len({"prior_mean", "sd"} & self.model_fields_set) == 1:
            raise ValueError("give both prior_mean and sd, or neither")
        return self


class Protocol(Settings):
    """`read_protocol` adds the built-in tasks' steps, and a table for any that has settings."""

    added_later = ("plugins",)

    format: int = FORMAT
    title: str = "Decision-making study"
    seed: int = Field(0, ge=0)
    simulated: bool = False
    plugins: tuple[StudyPath, ...] = ()
    """The files in the study folder, or the installed modules, that define its own tasks."""
    conditions: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Labels assigned between people."""
    limit_seconds: Seconds | None = None
    font: str | None = None
    payment: Payment = Field(default_factory=lambda: Payment.model_validate({}))
    keys: Keys = Field(default_factory=lambda: Keys.model_validate({}))
    imported: Imported | None = None
    steps: tuple[Any, ...] = ()

    def steps_of(self, kind: type[SomeStep]) -> list[SomeStep]:
        return [step for step in self.steps if isinstance(step, kind)]

    @property
    def tasks(self) -> list[str]:
        """The names of the tasks that it plays, the built-in ones first."""
        kinds = dict.fromkeys(step.kind for step in self.steps_of(GameStep))
        return list(dict.fromkeys([*(name for name in built_in_tasks() if name in kinds), *kinds]))

    @property
    def scored(self) -> list[str]:
        """The names of the tables in which points are earned."""
        return self.tasks + [step.name for step in self.steps_of(PythonStep)]

    @property
    def own_code(self) -> list[str]:
        return [*dict.fromkeys([*self.plugins, *(s.plugin for s in self.steps_of(PythonStep))])]

    @property
    def own_files(self) -> list[str]:
        """The researcher's code in the study folder, and the files that it needs."""
        needed = [file for step in self.steps_of(PythonStep) for file in step.files]
        return [file for file in self.own_code if file.endswith(".py")] + needed

    def shared(self, task: str) -> Any:
        """The table of this task's name, or None."""
        return getattr(self, task, None) if task in built_in_tasks() else None

    @property
    def reward_sets(self) -> tuple[int, int]:
        """How many sets of rewards participants share, and how many games each plays on one."""
        sharing = [name for name in built_in_tasks() if self.shared(name)]
        games = sum(step.kind in sharing for step in self.steps)
        return max((self.shared(name).sets for name in sharing), default=1), games

    def as_stored(self) -> dict[str, Any]:
        """Every setting, defaults included, for the fingerprint."""
        stored, tasks = super().as_stored(), built_in_tasks()
        stored["payment"] = dict.fromkeys(f"{name}{PER_UNIT}" for name in tasks) | stored["payment"]
        stored["keys"] = {name: task.default_keys for name, task in tasks.items()} | stored["keys"]
        return stored | {"steps": [step.as_stored() for step in self.steps]}

    @field_validator("format")
    @classmethod
    def _readable(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"this manyarms reads format {FORMAT}, not {version}. Upgrade it")
        return version

    @model_validator(mode="after")
    def _steps_fit_together(self) -> Self:
        if not self.steps and not self.imported:
            raise ValueError("there are no steps. Add at least one [[steps]] entry")
        if len(set(self.conditions)) < len(self.conditions) or "all" in self.conditions:
            raise ValueError("conditions must differ from each other and from 'all'")
        for name, count in Counter(step.name.lower() for step in self.steps).items():
            if count > 1:
                raise ValueError(f"{count} steps are named '{name}'. Give each its own name")
        kinds = [step.kind for step in self.steps]
        if "consent" in kinds[1:]:
            raise ValueError("consent must be the first step, so that declining keeps no data")
        for kind in ("bomb", "payment_details"):
            if kinds.count(kind) > 1:
                raise ValueError(f"a protocol can hold one {kind} step. Remove the others")
        later = self.steps[kinds.index("earnings") :] if "earnings" in kinds else ()
        if any(isinstance(step, GameStep | PythonStep | BombStep) for step in later):
            raise ValueError("a task follows the earnings step. Move earnings after the last task")
        for step in self.steps:
            if step.limit_seconds and step.kind in ALWAYS_SHOWN:
                raise ValueError(f"a {step.kind} step cannot be timed. Remove its limit_seconds")
        return self

    @model_validator(mode="after")
    def _tasks_are_playable(self) -> Self:
        if len(set(self.scored)) < len(self.scored):
            raise ValueError("a python step has a task's name. Give it its own")
        names = [*dict.fromkeys([*built_in_tasks(), *self.scored])]
        for table, suffix, given in (
            ("payment", PER_UNIT, self.payment.rates),
            ("keys", "", self.keys.by_task),
        ):
            if strays := [name + suffix for name in given if name not in names]:
                problem = unknown("key", strays[0], [name + suffix for name in names])
                raise ValueError(f"under [{table}]: {str(problem).removesuffix('.')}")
        defaults = {name: task.default_keys for name, task in built_in_tasks().items()}
        for keys in (defaults | self.keys.by_task).values():
            self.keys.require_usable(keys)
        sets, games = self.reward_sets
        if games > sets:
            raise ValueError(f"each game needs its own set. Raise the task's sets to {games}")
        for step in self.steps_of(GameStep):
            step.require_conditions(self.conditions)
        for plugin in self.own_code:
            inside_study(plugin)
        return self


@cache
def _protocol_with_tasks(plugins: bool) -> type[Protocol]:
    tasks = built_in_tasks()
    classes: list[type[Step]] = [PagesStep, ComprehensionStep, BombStep, ScaleStep]
    classes += [DemographicsStep, BankStep, EarningsStep, PythonStep]
    classes += [task.settings for task in tasks.values()]
    by_kind = {kind: c for c in classes for kind in get_args(c.model_fields["kind"].annotation)}

    def tag_of(step: Any) -> str | None:
        kind = step.get("kind") if isinstance(step, dict) else getattr(step, "kind", None)
        return "own task" if plugins and kind and str(kind) not in by_kind else kind and str(kind)

    tagged = by_kind | ({"own task": OutsideStep} if plugins else {})
    either: Any = Union[*(Annotated[step, Tag(tag)] for tag, step in tagged.items())]  # noqa: UP007
    fields: dict[str, Any] = {
        name: (task.shared_settings, Field({}, validate_default=True))
        for name, task in tasks.items()
        if task.shared_settings
    }
    steps: Any = tuple[Annotated[either, Discriminator(tag_of)], ...]
    return create_model(
        "Protocol", __base__=Protocol, steps=(steps, Field((), max_length=200)), **fields
    )


def read_protocol(path: Path) -> Protocol:
    given = read_toml(path)
    try:
        return validated(_protocol_with_tasks(bool(given.get("plugins"))), given, path)
    except ManyarmsError as error:
        hint = ' For a task of your own, add plugins = ["FILE.py"] at the top.'
        raise ManyarmsError(f"{error}{hint * ('unknown kind' in str(error))}") from None
