"""The tasks by name, and loading a researcher's own code."""

import pkgutil
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from manyarms.errors import ManyarmsError
from manyarms.tasks.task import Task

TABLE_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
RESERVED = (
    *("answers", "events", "participant", "participants", "status", "boxes", "show_up", "bomb"),
    *("total", "paid", "due", "currency", "proceed", "python", "consent", "instructions", "scale"),
    *("debriefing", "comprehension", "demographics", "payment_details", "earnings", "general"),
    *("keys", "resume", "terms", "questions", "bank", "no_account", "staff", "title", "code"),
    *("flat", "unpaid", "missed", "onsets"),
)
"""Names that steps, tables, columns or phrases have already."""
SomeTask = TypeVar("SomeTask", bound=type[Task])
_TASKS: dict[str, type[Task]] = {}


def register_task(task: SomeTask) -> SomeTask:
    """Make a task known, so that protocols can have steps of its kind.

    Args:
        task: A subclass of `Task`, with its own `name`.

    >>> @manyarms.register_task
    ... class Leapfrog(manyarms.Task):
    ...     name = "leapfrog"
    """
    name = getattr(task, "name", "")
    ours = task.__module__.startswith(f"{__package__}.")
    if not TABLE_NAME.fullmatch(name) or name in RESERVED or not ours and name in built_in_tasks():
        raise ManyarmsError(
            f"{task.__name__} has the name '{name}'. Give it one of its own, in lower-case "
            "letters, digits and _."
        )
    _TASKS[name] = task
    return task


def import_each(package: str, module: str) -> list[str]:
    """Import this module of each of the package's folders that has one; return their names."""
    folders = [Path(entry) for entry in import_module(package).__path__]
    names = [found.name for found in pkgutil.iter_modules(map(str, folders)) if found.ispkg]
    names = [name for name in names if (folders[0] / name / f"{module}.py").exists()]
    for name in names:
        import_module(f"{package}.{name}.{module}")
    return names


@cache
def built_in_tasks() -> Mapping[str, type[Task]]:
    """Each is a folder here, whose task.py registers it as an outside one would."""
    return {name: _TASKS[name] for name in import_each(str(__package__), "task")}


def known_tasks() -> Mapping[str, type[Task]]:
    return {**built_in_tasks(), **_TASKS}


def files_in(folder: Path) -> dict[str, str]:
    """The text of a folder's files, by name."""
    return {path.name: path.read_text(encoding="utf-8") for path in sorted(folder.iterdir())}


def failure_in(error: BaseException, source: object) -> ManyarmsError:
    """A fault in a researcher's code, by its last line outside manyarms and other libraries."""
    ours = tuple(
        str(Path(path))
        for name, module in list(sys.modules.items())
        if name.startswith("manyarms")
        for path in getattr(module, "__path__", ())
    )
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((*ours, sys.base_prefix, sys.prefix, "<frozen"))
    ]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else source
    line = f"\n    {frames[-1].line}" if frames and frames[-1].line else ""
    return ManyarmsError(
        f"{place}: {type(error).__name__}: {error}. Correct the code, and try again.{line}"
    )


@contextmanager
def running_own_code(source: object) -> Iterator[None]:
    try:
        yield
    except ManyarmsError:
        raise
    except Exception as error:
        raise failure_in(error, source) from error


def load_plugin(plugin: Path | str) -> ModuleType:
    """Run a researcher's own file or installed module, so that what it registers is known.

    Args:
        plugin: The path of a .py file, or a module's name.

    >>> manyarms.load_plugin("my-study/leapfrog.py")
    """
    path = Path(plugin)
    if path.suffix == ".py" and not path.is_file():
        raise ManyarmsError(f"{path} is missing. Check the path, or restore the file.")
    with running_own_code(plugin):
        if path.suffix != ".py":
            return import_module(str(plugin))
        source = path.read_bytes()
        # A name of its own keeps it from shadowing any other module, and no bytecode is left.
        module = ModuleType(f"plugin_{sha256(source).hexdigest()[:12]}")
        module.__file__ = str(path.absolute())
        sys.modules[module.__name__] = module
        exec(compile(source, module.__file__, "exec"), module.__dict__)
        return module


def source_of(task: type[Task]) -> Path | str:
    """How a protocol names an outside task's code: by its module, or by a file to copy."""
    module = sys.modules[task.__module__]
    if module.__package__:
        return module.__name__
    if not getattr(module, "__file__", None) or module.__name__ == "__main__":
        raise ManyarmsError(
            f"A session runs in a program of its own, so put {task.__name__} in a .py file, and "
            "load that with manyarms.load_plugin."
        )
    return Path(str(module.__file__))
