"""The models by name. Built-in ones register as a researcher's own do."""

import re
import sys
from pathlib import Path
from typing import TypeAlias, TypeVar

from manyarms.errors import ManyarmsError
from manyarms.modeling.models.family import Family
from manyarms.tasks.registry import load_plugin

SomeFamily = TypeVar("SomeFamily", bound=type[Family])
Model: TypeAlias = str | Path | type[Family]
"""A model's name, its class or its file."""
RULES = ("random", "optimal", "win-stay-lose-shift")
"""Simulated players that are not models."""
MOST_PARAMETERS = 30
MODELS: dict[str, type[Family]] = {}
# A task's name has two letters or more, unlike a Windows drive's.
_FILE = re.compile(r"([a-z][a-z0-9_]+:)?(.+\.py)((?:\+[\w-]+)*)")


def is_built_in(family: type[Family]) -> bool:
    return family.__module__.startswith("manyarms.")


def _fault(family: type[Family]) -> str | None:
    from manyarms.modeling.tasks.registry import built_in_analyses

    built_in_analyses()  # their models' names are taken
    name = vars(family).get("name")
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        return 'needs name = "…", in lower-case letters, digits, - and _'
    if name in RULES or name in MODELS and is_built_in(MODELS[name]):
        return f"has the name of the built-in {name}. Give it one of its own"
    if not all(isinstance(x, list | tuple) for x in (family.effects, family.shared)):
        return 'needs lists of names as effects and shared, as in effects = ["rate_logit"]'
    names = [*family.effects, *family.shared]
    if not family.effects or len(names) > MOST_PARAMETERS:
        return f"needs one or more effects, and at most {MOST_PARAMETERS} parameters"
    if len(set(names)) < len(names) or not all(str(x).isidentifier() for x in names):
        return "needs a different name for each parameter, in letters, digits and _"
    if not isinstance(family.constants, dict) or not all(
        isinstance(x, int | float | None) for x in family.constants.values()
    ):
        return 'needs a number or None for each constant, as in constants = {"decay": 0.9}'
    if family.utilities is Family.utilities and family.probability is Family.probability:
        return "needs a method utilities, or else probability"
    return None


def register_model(family: SomeFamily) -> SomeFamily:
    """Make a model known by its name to `fit`, `compare`, `simulate` and the rest.

    Args:
        family: A subclass of `Family`. It replaces any earlier one of yours with that name.

    >>> @manyarms.register_model
    ... class TwoRates(manyarms.Family):
    ...     name = "two-rates"
    """
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise ManyarmsError(f"{family!r} is not a model. Give a subclass of manyarms.Family.")
    if not is_built_in(family) and (fault := _fault(family)):
        raise ManyarmsError(f"The model {family.__name__} {fault}.")
    MODELS[family.name] = family
    return family


def model_name(model: Model) -> str:
    """The name to go by, once the model's class is registered or its file has run."""
    if not isinstance(model, str | Path):
        return register_model(model).name
    if not (file := _FILE.fullmatch(str(model))):
        return str(model)
    if (folder := str(Path(file[2]).resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import the files beside it
    module = load_plugin(file[2])
    names = [name for name, each in MODELS.items() if each.__module__ == module.__name__]
    if len(names) != 1:
        raise ManyarmsError(
            f"{file[2]} has the models {', '.join(names)}. Name one, as in: manyarms --plugin "
            f"{file[2]} fit STUDY --model {names[0]}"
            if names
            else f"{file[2]} has no model. Put @manyarms.register_model above its class."
        )
    return f"{file[1] or ''}{names[0]}{file[3]}"
