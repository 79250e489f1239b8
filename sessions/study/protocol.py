"""`protocol.toml`: what happens in a session, in which order, and what it pays."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, Union, get_args

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from manyarms.errors import ManyarmsError, unknown
from manyarms.instruments.bomb import BombStep
from manyarms.instruments.questions import ComprehensionStep, DemographicsStep
from manyarms.instruments.scales import ScaleStep
from manyarms.sessions.markers.settings import Markers
from manyarms.sessions.study import variation
from manyarms.sessions.study.payoff import PER_UNIT, Payment
from manyarms.tasks.game_step import GameStep
from manyarms.tasks.python_step import PythonStep
from manyarms.tasks.registry import RESERVED, TABLE_NAME, built_in_tasks
from manyarms.tasks.settings import (
    Name,
    Seconds,
    Settings,
    Step,
    StudyPath,
    TextStep,
    inside_study,
    one_or_several,
    read_toml,
    validated,
)
from manyarms.tasks.task import RewardScale

FORMAT = 1
NAMED_KEYS = ("space", "enter", "left", "right", "up", "down")


class PagesStep(TextStep):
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


Level = Annotated[str, Field(pattern=r"^[^/]+$")]
Factors = dict[Name, Annotated[tuple[Level, ...], Field(min_length=2, max_length=20)]]
_OTHER_COLUMNS = ("participant", "condition", "session", "game", "round", "order", "position")


class Protocol(Settings):
    """`read_protocol` adds the built-in tasks' steps, and a table for any that has settings."""

    added_later = ("plugins", "between", "within", "block_order", "sessions", "markers")

    format: int = FORMAT
    title: str = "Decision-making study"
    seed: int = Field(0, ge=0)
    simulated: bool = False
    plugins: tuple[StudyPath, ...] = ()
    """The files in the study folder, or the installed modules, that define its own tasks."""
    between: Factors = Field(default={}, max_length=4)
    within: Factors = Field(default={}, max_length=4)
    conditions: tuple[Annotated[str, Field(min_length=1)], ...] = Field((), validate_default=True)
    """Labels assigned between people. With `between`, each joins a level of every factor by /."""
    block_order: Literal["counterbalanced", "shuffled"] = "counterbalanced"
    sessions: int = Field(1, ge=1, le=30)
    limit_seconds: Seconds | None = None
    font: Annotated[str | tuple[StudyPath, ...], one_or_several] | None = None
    payment: Payment = Field(default_factory=lambda: Payment.model_validate({}))
    keys: Keys = Field(default_factory=lambda: Keys.model_validate({}))
    markers: Markers | None = None
    imported: Imported | None = None
    steps: tuple[Any, ...] = ()

    def steps_of(self, kind: type[SomeStep]) -> list[SomeStep]:
        return [step for step in self.steps if isinstance(step, kind)]

    @property
    def factors(self) -> tuple[str, ...]:
        """What each part of a row's condition is a level of, if the protocol names its factors."""
        assigned = self.between or ["group"] * bool(self.conditions and self.within)
        return (*assigned, *self.within)

    @property
    def blocks(self) -> list[str]:
        return variation.blocks_of(self.steps)

    @property
    def varies(self) -> bool:
        """Whether anyone's steps are other than those written."""
        return any(step.when or step.block or step.skip for step in self.steps)

    @property
    def has_onsets(self) -> bool:
        games = (step for step in self.every_step if isinstance(step, GameStep))
        return bool(self.markers) or any(step.timed for step in games)

    @property
    def cases(self) -> list[tuple[str, int]]:
        """Each condition, with each session."""
        return list(product(self.conditions or ("",), range(1, self.sessions + 1)))

    def version(self, condition: str, session: int = 1, blocks: Sequence[str] = ()) -> Self:
        """The steps that someone takes in one session, in their order and with their settings."""
        levels = variation.levels_of(condition, session)
        steps = (variation.as_set_for(s, levels) for s in variation.in_order(self.steps, blocks))
        own = self.model_copy(update={"steps": tuple(step for step in steps if not step.skip)})
        vars(own)["every_step"] = own.steps
        return own

    @cached_property
    def every_step(self) -> tuple[Any, ...]:
        """Each step in each form that anyone takes it."""
        if not self.varies:
            return self.steps
        taken = [step for case in self.cases for step in self.version(*case).steps]
        forms = [form for step in self.steps for form in taken if form.name == step.name]
        return tuple(form for place, form in enumerate(forms) if form not in forms[:place])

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
        own = (step.plugin for step in self.every_step if isinstance(step, PythonStep))
        return [*dict.fromkeys([*self.plugins, *own])]

    @property
    def own_files(self) -> list[str]:
        """The researcher's code in the study folder, and the files that it needs."""
        needed = [file for step in self.every_step for file in step.needed_files()]
        return [*dict.fromkeys([file for file in self.own_code if file.endswith(".py")] + needed)]

    @property
    def fonts(self) -> tuple[str, ...]:
        """In the order that they are searched for a character."""
        return (self.font,) if self.font and isinstance(self.font, str) else tuple(self.font or ())

    def shared(self, task: str) -> Any:
        """The table of this task's name, or None."""
        return getattr(self, task, None) if task in built_in_tasks() else None

    @property
    def reward_sets(self) -> tuple[int, int]:
        """How many sets of rewards participants share, and on how many each plays a session."""
        sharing = [name for name in built_in_tasks() if self.shared(name)]
        games = len({s.name for s in self.every_step if isinstance(s, GameStep) and s.shares_sets})
        return max((self.shared(name).sets for name in sharing), default=1), games

    def as_stored(self) -> dict[str, Any]:
        """Every setting, defaults included, for the fingerprint."""
        stored, tasks = super().as_stored(), built_in_tasks()
        stored["payment"] = dict.fromkeys(f"{name}{PER_UNIT}" for name in tasks) | stored["payment"]
        stored["keys"] = {name: task.default_keys for name, task in tasks.items()} | stored["keys"]
        stored |= {name: self.shared(name).as_stored() for name in tasks if self.shared(name)}
        stored |= {"markers": self.markers.as_stored()} if self.markers else {}
        return stored | {"steps": [step.as_stored() for step in self.steps]}

    @field_validator("format")
    @classmethod
    def _readable(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"this manyarms reads format {FORMAT}, not {version}. Upgrade it")
        return version

    @field_validator("conditions")
    @classmethod
    def _crossed(cls, given: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if not (between := info.data.get("between")):
            return given
        if given:
            raise ValueError("give conditions or [between], not both")
        return tuple(map("/".join, product(*between.values())))

    @model_validator(mode="after")
    def _factors_differ(self) -> Self:
        if len(set(self.conditions)) < len(self.conditions) or "all" in self.conditions:
            raise ValueError("conditions must differ from each other and from 'all'")
        if len(set(self.factors) - set(_OTHER_COLUMNS)) < len(self.factors):
            raise ValueError(f"give each factor its own name, not {', '.join(_OTHER_COLUMNS)}")
        levels = [x for each in (self.between | self.within).values() for x in each]
        levels += [] if self.between else self.conditions
        taken = ["all", *map(variation.session_level, range(1, self.sessions + 1))]
        if self.factors and (twice := [x for x in levels if (levels + taken).count(x) > 1]):
            raise ValueError(f"the level '{twice[0]}' has two meanings. Give each its own name")
        if self.factors and not self.between and any("/" in x for x in self.conditions):
            raise ValueError("beside [within], conditions cannot hold a /. Use [between]")
        return self

    @model_validator(mode="after")
    def _everyone_can_take_it(self) -> Self:
        for name, count in Counter(step.name.lower() for step in self.steps).items():
            if count > 1:
                raise ValueError(f"{count} steps are named '{name}'. Give each its own name")
        if self.varies and len(self.cases) > variation.MAX_VERSIONS:
            raise ValueError(f"conditions × sessions may be {variation.MAX_VERSIONS} at most")
        if twice := [block for block in self.blocks if self.blocks.count(block) > 1]:
            raise ValueError(f"other steps divide the block '{twice[0]}'. Put its steps together")
        if len(self.blocks) < 2 and (self.blocks or "block_order" in self.model_fields_set):
            raise ValueError('an order needs two blocks. Give the steps of each a block = "NAME"')
        for step in self.steps:
            variation.require_usable_keys(step, [variation.levels_of(*c) for c in self.cases])
            if step.block and step.kind in ALWAYS_SHOWN:
                raise ValueError(f"the {step.kind} step cannot change places. Remove its block")
        for case in self.cases if self.varies else self.cases[:1]:
            self.version(*case)._require_fitting_steps()
        self._require_every_cell()
        return self

    def _require_every_cell(self) -> None:
        """Raise ValueError unless the games' conditions are the cells of the factors within."""
        cells = ["/".join(levels) for levels in product(*self.within.values())]
        games = [step for step in self.every_step if isinstance(step, GameStep)]
        if not self.factors:
            return
        for step in (step for step in games if step.condition not in cells):
            wanted = f"one of {', '.join(cells)}" if self.within else "a level under [within]"
            raise ValueError(f"the condition of step '{step.name}' must be {wanted}")
        if unplayed := [cell for cell in cells if cell not in {step.condition for step in games}]:
            raise ValueError(f'[within] needs a step with condition = "{unplayed[0]}". Add one')

    def _require_fitting_steps(self) -> None:
        if not self.steps and not self.imported:
            raise ValueError("there are no steps. Add at least one [[steps]] entry")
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
                raise ValueError(f"the {step.kind} step cannot be timed. Remove its limit_seconds")
        if any(step.block for step in later):
            raise ValueError("a block follows the earnings step. Move earnings after it")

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
        if (games := games * self.sessions) > sets:
            tables = " or ".join(f"[{name}]" for name in built_in_tasks() if self.shared(name))
            raise ValueError(f"each game needs its own set. Under {tables}, write sets = {games}")
        for step in self.every_step:
            if isinstance(step, GameStep):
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
