"""Settings that researchers edit in TOML files, and plain messages when they get one wrong."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from manyarms.errors import ManyarmsError

MAX_TEXT_BYTES = 1_000_000
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


def inside_study(path: str) -> str:
    if PureWindowsPath(path).anchor or ".." in PureWindowsPath(path).parts or "\\" in path:
        raise ValueError(f"'{path}' is not in the study folder. Give its path from there, with /")
    return path


StudyPath = Annotated[str, AfterValidator(inside_study)]


def _as_written(given: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Of a number and a list, only the form that was written is complained of."""
    try:
        return check(given)
    except ValidationError as error:
        problem = error.errors()[-1 if isinstance(given, list | tuple) else 0]
        raise ValueError(_fix(problem)) from None


one_or_several = WrapValidator(_as_written)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    other_keys: ClassVar[str] = "(?!)"
    """A pattern for keys beyond the fields, in a class that allows them."""
    added_later: ClassVar[tuple[str, ...]] = ()
    """Settings newer than format 1. At their defaults they leave a fingerprint as it was."""
    alternatives: ClassVar[tuple[str, ...]] = ()
    """Settings of which only one is given, and that decide which others apply."""

    def as_stored(self) -> dict[str, Any]:
        fields = type(self).model_fields
        later = {name for cls in type(self).__mro__ for name in vars(cls).get("added_later", ())}
        unused = {name for name in later if getattr(self, name) == fields[name].default}
        return self.model_dump(exclude=unused)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                if re.fullmatch(cls.other_keys, key):
                    continue
                nearest = get_close_matches(key.lower(), cls.model_fields, n=1)
                hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
                keys = ", ".join(cls.model_fields)
                raise ValueError(f"unknown key '{key}'.{hint} The keys allowed here are {keys}")
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise ValueError(f"{key} cannot be true or false. Give it a value, or remove it")
        return given


class Step(Settings):
    """One entry of a protocol's ordered list."""

    added_later: ClassVar[tuple[str, ...]] = ("block", "when", "skip")

    name: Name
    """Unique in the protocol. It is the step's kind unless given."""
    limit_seconds: Seconds | None = None
    block: Name | None = None
    """The steps of a block stay together, and blocks change places between participants."""
    when: dict[str, dict[str, Any]] = {}
    """Other settings, by the condition or session that they are for."""
    skip: bool = False

    def needed_files(self) -> tuple[str, ...]:
        """The researcher's own files that it shows or reads."""
        return ()

    @model_validator(mode="before")
    @classmethod
    def _named_after_kind(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return {"name": given.get("kind", cls.model_fields["kind"].default), **given}
        return given


class TextStep(Step):
    added_later = ("text",)

    text: Name | None = None
    """The name of its file under text/, if that is not the step's own."""


def read_text(path: Path) -> str:
    """Read a small file that a person may have edited."""
    if not path.is_file():
        raise ManyarmsError(f"{path} is missing. Restore it, or take its step out of the protocol.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ManyarmsError(f"{path} is larger than the limit of 1 MB. Shorten it.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ManyarmsError(
            f"{path} is not UTF-8 text. In Notepad, choose File > Save As > Encoding: UTF-8."
        ) from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ManyarmsError(
            f'{path}: {error}. Write each setting once, as key = value, with text in "straight '
            'quotes" and decimals with a point (0.05).'
        ) from None


def read_phrases(path: Path) -> dict[str, str]:
    """A file of phrases in sections, by names such as general.proceed."""
    phrases: dict[str, str] = {}
    for section, entries in read_toml(path).items():
        if not isinstance(entries, dict) or not all(isinstance(e, str) for e in entries.values()):
            raise ManyarmsError(f"{path}, at {section}: put text in quotes, under a [section].")
        phrases |= {f"{section}.{key}": phrase for key, phrase in entries.items()}
    return phrases


AnySettings = TypeVar("AnySettings", bound=BaseModel)


def validated(model: type[AnySettings], given: Mapping[str, Any], source: object) -> AnySettings:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = error.errors()
        # A list whose only entry is wrong is also reported as too short, which would mislead.
        causes = [problem for problem in problems if problem["type"] != "too_short"] or problems
        raise ManyarmsError("\n".join(_explain(source, cause) for cause in causes[:5])) from None


def read_settings(model: type[AnySettings], path: Path) -> AnySettings:
    return validated(model, read_toml(path), path)


def _explain(source: object, problem: Mapping[str, Any]) -> str:
    place = " > ".join(f"no. {at + 1}" if isinstance(at, int) else at for at in problem["loc"])
    return f"{source}{', at ' + place if place else ''}: {_fix(problem)}."


def _fix(problem: Mapping[str, Any]) -> str:
    kind, value = problem["type"], problem["input"]
    if kind == "missing":
        fix = "this setting is missing. Add it"
    elif kind == "value_error":
        fix = problem["msg"].removeprefix("Value error, ")
    elif kind == "union_tag_not_found":
        fix = 'the step has no kind. Add one, such as kind = "instructions"'
    elif kind == "union_tag_invalid":
        fix = f"unknown kind '{value['kind']}'. Choose from {problem['ctx']['expected_tags']}"
    elif kind == "string_pattern_mismatch":
        fix = f"{value!r} is not allowed. Start with a letter, then use letters, digits, - and _"
    else:
        fix = f"{value!r} is not allowed. {problem['msg'].replace('Input should', 'It should')}"
    return fix
