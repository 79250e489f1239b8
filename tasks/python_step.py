"""A step that runs a lab's own PsychoPy code, with the session's window and recorder."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, model_validator

from manyarms.errors import ManyarmsError, unknown
from manyarms.tasks.game import MAIN, PRACTICE
from manyarms.tasks.prompts import Row, StepContext
from manyarms.tasks.registry import RESERVED, TABLE_NAME, built_in_tasks
from manyarms.tasks.settings import Name, Step, StudyPath
from manyarms.tasks.task import Seat, seeded

_GIVEN = ("phase", "round", "reward", "rt")
_TAKEN = (
    *("time", "participant", "condition", "step", "elapsed", "cubicle", "simulated"),
    *("fingerprint", "practice", *_GIVEN),
    *("task", "game", "arm", "forced", "finished", "participant_id"),  # which exports use
)


class PythonStep(Step):
    kind: Literal["python"] = "python"
    function: str
    """FILE.py:NAME in the study folder, or MODULE:NAME."""
    columns: tuple[Name, ...] = Field((), max_length=100)
    files: tuple[StudyPath, ...] = Field((), max_length=2000)
    """Others that it needs, such as images. They count as part of the design."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not TABLE_NAME.fullmatch(self.name) or self.name in (*RESERVED, *built_in_tasks()):
            raise ValueError('give the step a name of its own in lower case, as name = "stroop"')
        if not (self.plugin and self.function.rpartition(":")[2].isidentifier()):
            raise ValueError('write the file and the function, as function = "stroop.py:play"')
        if taken := [
            name for name in self.columns if name in _TAKEN or self.columns.count(name) > 1
        ]:
            raise ValueError(f"there is a column '{taken[0]}' already. Give yours another name")
        return self

    def needed_files(self) -> tuple[str, ...]:
        return self.files

    @property
    def plugin(self) -> str:
        return self.function.rpartition(":")[0]

    @property
    def table_columns(self) -> tuple[str, ...]:
        return (*_GIVEN, *self.columns)


class StepRecorder:
    """What a Python step's function is given, beside the PsychoPy window.

    Attributes:
        code, condition: The participant's.
        rng: A NumPy generator that gives the same numbers whenever this session resumes.
        rows: What the step has recorded so far, before any interruption too. Cells are text.

    >>> def play(window, recorder):
    ...     for word in recorder.rng.permutation(WORDS)[len(recorder.rows) :]:
    ...         recorder.record(word=word, reward=ask(window, word))
    """

    def __init__(
        self,
        context: StepContext,
        step: PythonStep,
        seat: Seat,
        seed: int,
        attend: Callable[[], None],
    ) -> None:
        self._context, self._step, self._attend = context, step, attend
        self.code, self.condition = seat.code, seat.condition
        self.rng = seeded(seed, f"{step.name}/{seat.code}")

    @property
    def rows(self) -> list[Row]:
        return [dict(row) for row in self._context.rows(self._step.name)]

    def record(
        self, *, reward: float = 0, rt: float | None = None, practice: bool = False, **cells: object
    ) -> None:
        """Return once the row is on disk. Staff, and time limits, can stop the step here.

        Args:
            reward: Whole points, which are paid at the protocol's rate.
            rt: The response time, in seconds.
            practice: The row is not paid.
            cells: A value for any of the step's `columns`.
        """
        if strays := sorted(cells.keys() - set(self._step.columns)):
            problem = unknown("column", strays[0], self._step.columns)
            raise ManyarmsError(f"Step '{self._step.name}': {problem} Or add it to its columns.")
        if not float(reward).is_integer():
            raise ManyarmsError(f"Step '{self._step.name}': give whole points, not {reward}.")
        number = len(self._context.rows(self._step.name)) + 1
        given = {"phase": PRACTICE if practice else MAIN, "round": number, "reward": int(reward)}
        timed = {"rt": None if rt is None else f"{rt:.4f}"}
        self._context.record(self._step.name, cells | given | timed)
        self._attend()

    def report(self, done: int, total: int) -> None:
        """Tell the monitor how far the step has come."""
        self._context.report(done, total)
