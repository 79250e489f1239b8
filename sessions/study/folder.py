"""The study folder. docs/study-folder.md describes each file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from manyarms.errors import ManyarmsError, unknown
from manyarms.instruments.bomb import BombStep
from manyarms.instruments.scales import Scale
from manyarms.sessions.study.lab import Cubicle, Lab
from manyarms.sessions.study.materials import Materials, read_materials, read_scales
from manyarms.sessions.study.protocol import OutsideStep, Protocol, read_protocol
from manyarms.sessions.study.roster import (
    read_roster,
    require_file_name,
    session_code,
    split_code,
)
from manyarms.table_files import read_table
from manyarms.tasks.python_step import PythonStep
from manyarms.tasks.registry import known_tasks, load_plugin, running_own_code
from manyarms.tasks.settings import read_settings, read_text, validated
from manyarms.tasks.task import Seat, Setup, Task

PROTOCOL, ROSTER = "protocol.toml", "roster.csv"
LAB, CUBICLE = "lab.toml", "cubicle.toml"
ALLOTMENT, ERASED, AMENDMENTS = "allotment.csv", "erased.txt", "amendments.csv"
CONFLICTS = "conflicts"


@dataclass(frozen=True)
class Study:
    """The design is read once. What staff may change during a session is read on each use."""

    folder: Path
    protocol: Protocol
    whole: "Study | None" = None
    """If this is one participant's version of a study, that study."""

    @classmethod
    def open(cls, folder: "Study | Path | str") -> "Study":
        if isinstance(folder, Study):
            return folder
        folder = Path(folder)
        if not (folder / PROTOCOL).is_file():
            raise ManyarmsError(
                f"{folder} is not a study folder: it has no {PROTOCOL}. Check the path, or make a "
                "study with `manyarms new` or `manyarms import`."
            )
        return cls(folder, read_protocol(folder / PROTOCOL))

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def results(self) -> Path:
        return self.folder / "results"

    @property
    def simulated(self) -> bool:
        return self.protocol.simulated

    @cached_property
    def roster(self) -> dict[str, Seat]:
        if self.whole:
            return self.whole.roster
        return {} if self.protocol.imported else read_roster(self.folder / ROSTER)

    @property
    def codes(self) -> list[str]:
        return list(self.roster)

    def code(self, typed: str) -> str:
        """The roster's spelling of a code. No near match is offered: it would be someone else."""
        for code in self.roster:
            if code.upper() == typed.strip().upper():
                return code
        raise ManyarmsError(f"'{typed}' is not in {self.folder / ROSTER}. Use one of its codes.")

    def session_codes(self, code: str) -> list[str]:
        """Each of a participant's sessions has a record of its own, under these names."""
        return [session_code(code, n) for n in range(1, self.protocol.sessions + 1)]

    @cached_property
    def _versions(self) -> dict[object, "Study"]:
        return {}

    def version(self, condition: str, session: int = 1, blocks: tuple[str, ...] = ()) -> "Study":
        if self.whole or not self.protocol.varies:
            return self
        if (key := (condition, session, blocks)) not in self._versions:
            self._versions[key] = Study(self.folder, self.protocol.version(*key), self)
        return self._versions[key]

    @property
    def versions(self) -> list["Study"]:
        """Between them they have every form of every step."""
        varies = self.protocol.varies and not self.whole
        return [self.version(*case) for case in self.protocol.cases] if varies else [self]

    def as_played(self, code: str) -> "Study":
        """With the steps, settings and texts that this session has."""
        seat = self.seat(code)
        return self.version(seat.condition, seat.session, seat.blocks)

    @cached_property
    def materials(self) -> Materials:
        return read_materials(self.folder, self.versions[0].protocol)

    @property
    def every_text(self) -> dict[str, object]:
        """What each file under text/ and scales/ says, whoever reads it."""
        return {name: x for own in self.versions for name, x in own.materials.by_file().items()}

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """By step name."""
        return read_scales(self.folder, self.protocol)

    @property
    def traits(self) -> tuple[str, ...]:
        """The scores that models use by default."""
        risk = ("log_crra",) if self.protocol.steps_of(BombStep) else ()
        scales = self.scales.values()
        return risk + tuple(
            trait for s in scales for trait in (s.scores if s.traits is None else s.traits)
        )

    @cached_property
    def _bound(self) -> dict[str, Task]:
        return {}

    def task(self, name: str) -> Task:
        """A task with this study's settings. An outside one's code must have been loaded."""
        if name not in self._bound:
            protocol, kind = self.protocol, self._task_class(name)
            steps = [step for step in protocol.every_step if step.kind == name]
            for place, step in enumerate(steps):
                if isinstance(step, OutsideStep):
                    source = f"{self.folder / PROTOCOL}, step '{step.name}'"
                    steps[place] = validated(
                        kind.settings, step.model_dump(exclude_unset=True), source
                    )
            keys = protocol.keys.by_task.get(name, kind.default_keys)
            shared, whole = protocol.shared(name), self.whole.task(name) if self.whole else None
            setup = Setup(self.folder, protocol.seed, steps, keys, shared, protocol.imported, whole)
            self._bound[name] = kind(setup)
        return self._bound[name]

    def _task_class(self, name: str) -> type[Task]:
        if name in known_tasks():
            return known_tasks()[name]
        options = " ".join(f'--plugin "{plugin}"' for plugin in self._paths(self.protocol.plugins))
        raise ManyarmsError(
            f"The task '{name}' is defined by this study's own code, which is not run unasked. If "
            f"you trust it, begin the command with `manyarms {options}`, or call "
            "manyarms.load_plugin."
        )

    def _paths(self, plugins: Sequence[str]) -> list[Path | str]:
        return [self.folder / name if name.endswith(".py") else name for name in plugins]

    @cached_property
    def own_modules(self) -> dict[str, ModuleType]:
        """Asking for these runs the code that the protocol names, so no analysis does."""
        names = self.protocol.own_code
        modules = dict(zip(names, map(load_plugin, self._paths(names)), strict=True))
        if strays := [name for name in self.protocol.tasks if name not in known_tasks()]:
            problem = unknown("kind", strays[0], known_tasks())
            raise ManyarmsError(f"{self.folder / PROTOCOL}: {problem} Or register it in a plugin.")
        return modules

    @property
    def tasks(self) -> list[Task]:
        played = {step.kind for step in self.protocol.every_step}
        return [self.task(name) for name in self.protocol.tasks if name in played]

    def step_near(self, name: str, task: Task) -> Any:
        """The step of the task that a text in this step speaks of: the next, or else the last."""
        names = [step.name for step in self.protocol.steps]
        ahead = names[names.index(name) :] if name in names else names
        return next((s for s in task.setup.steps if s.name in ahead), task.setup.steps[-1])

    def seat(self, code: str) -> Seat:
        """`code` is one of someone's `session_codes`."""
        (code, session), protocol = split_code(code), (self.whole or self).protocol
        seat = self.roster.get(code) or self.roster[self.code(code)]
        place = f"{self.folder / ROSTER}, participant {code}"
        # A code that already has a session has proved usable as a file name.
        if not (self.data / code / "session.json").is_file():
            require_file_name(code, place)
        redraw = "Correct the roster, or run `manyarms draw` to assign everyone again."
        if seat.condition not in (protocol.conditions or ("",)):
            problem = unknown("condition", seat.condition, protocol.conditions)
            raise ManyarmsError(f"{place}: {problem} {redraw}")
        if protocol.blocks and sorted(seat.blocks) != sorted(protocol.blocks):
            blocks = ", ".join(protocol.blocks)
            raise ManyarmsError(f"{place}: blocks must give an order of {blocks}. {redraw}")
        return seat._replace(
            code=session_code(seat.code, session),
            sets=seat.sets[(session - 1) * protocol.reward_sets[1] :] if session > 1 else seat.sets,
            blocks=seat.blocks if protocol.blocks else (),
            session=session,
        )

    @property
    def lab(self) -> Lab:
        path = self.folder / LAB
        return read_settings(Lab, path) if path.exists() else Lab()

    @cached_property
    def cubicle(self) -> Cubicle | None:
        path = self.folder / CUBICLE
        return read_settings(Cubicle, path) if path.exists() else None

    @property
    def cubicle_name(self) -> str:
        return self.cubicle.name if self.cubicle else ""

    def require_same(self, other: "Study") -> None:
        def identity(protocol: Protocol) -> object:
            """What an amendment leaves alone."""
            tasks = [step.name for step in protocol.steps if step.kind in protocol.tasks]
            return protocol.seed, protocol.simulated, protocol.conditions, tasks

        if identity(other.protocol) != identity(self.protocol):
            raise ManyarmsError(f"{other.folder} is not a copy of {self.folder}. Check the paths.")

    @property
    def allotment(self) -> dict[str, str]:
        """Each code's cubicle; empty when the study runs on one PC."""
        if not (self.folder / ALLOTMENT).exists():
            return {}
        table = read_table(self.folder / ALLOTMENT, required=("participant", "cubicle"))
        spelling = {code.upper(): code for code in self.roster}
        return {
            spelling.get(code.upper(), code): name
            for code, name in zip(table["participant"], table["cubicle"], strict=True)
            if name
        }

    @property
    def own_codes(self) -> list[str]:
        """The codes whose stimuli this folder holds."""
        if not self.cubicle:
            return self.codes
        allotment = self.allotment
        return [code for code in self.codes if allotment.get(code) == self.cubicle.name]

    @property
    def erased(self) -> set[str]:
        path = self.folder / ERASED
        return set(read_text(path).split()) if path.exists() else set()

    def is_erased(self, code: str) -> bool:
        """`code` is one of someone's `session_codes`."""
        return split_code(code)[0] in self.erased


def function_of(study: Study, step: PythonStep) -> Callable[..., object]:
    name = step.function.rpartition(":")[2]
    if not callable(function := getattr(study.own_modules[step.plugin], name, None)):
        raise ManyarmsError(
            f"{step.plugin} has no function '{name}', which step '{step.name}' names. Add it, as "
            f"def {name}(window, recorder)."
        )
    return function


def to_play(folder: "Study | Path | str") -> Study:
    """A study that is about to be drawn or played, with the code that its protocol names."""
    study = Study.open(folder)
    _ = study.own_modules
    for step in study.protocol.every_step:
        if isinstance(step, PythonStep):
            function_of(study, step)
    with running_own_code(study.folder / PROTOCOL):
        for task in study.tasks:
            try:
                study.protocol.keys.require_usable(task.keys)
            except ValueError as error:
                raise ManyarmsError(
                    f"{study.folder / PROTOCOL}, [keys] {task.name}: {error}."
                ) from None
    return study


StudyFolder = Study | Path | str


def staff_study(folder: StudyFolder) -> Study:
    study = Study.open(folder)
    if study.cubicle:
        raise ManyarmsError(f"{study.folder} is a cubicle's copy. Give the staff's study instead.")
    return study
