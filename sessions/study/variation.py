"""How a protocol differs between participants: settings by condition, and the order of blocks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from random import Random
from typing import Any

from manyarms.errors import ManyarmsError, unknown
from manyarms.tasks.settings import Step, validated

MAX_VERSIONS = 200
_THE_STEPS_OWN = ("kind", "name", "block", "when")


def session_level(session: int) -> str:
    return f"session{session}"


def levels_of(condition: str, session: int) -> set[str]:
    """What a key of `when` may name. A crossed condition has a level of each factor."""
    return {condition, *condition.split("/"), session_level(session)} - {""}


def _applies(key: str, levels: Collection[str]) -> bool:
    return all(part in levels for part in key.split("/"))


def require_usable_keys(step: Step, everyones: Sequence[Collection[str]]) -> None:
    """Raise ValueError for a `when` that would never apply, or that changes what a step is."""
    for key, settings in step.when.items():
        if not any(_applies(key, levels) for levels in everyones):
            known = sorted({level for levels in everyones for level in levels})
            problem = str(unknown("condition or session", key, known)).removesuffix(".")
            raise ValueError(
                f"step '{step.name}', under when: {problem}. A level within people is not named "
                "here, but as a step's own condition"
            )
        if fixed := [name for name in _THE_STEPS_OWN if name in settings]:
            raise ValueError(f"step '{step.name}', when.{key}: {fixed[0]} cannot differ. Remove it")


def _merged(step: Step, given: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A table such as `rewards` keeps the settings that the change does not name, unless it
    changes its kind."""
    merged = {**given, **changes}
    for name, value in changes.items():
        if isinstance(value, Mapping) and isinstance(old := given.get(name), Mapping):
            kinds = set(getattr(getattr(step, name, None), "alternatives", ()))
            merged[name] = value if kinds & value.keys() - old.keys() else {**old, **value}
    return merged


def as_set_for(step: Step, levels: Collection[str]) -> Step:
    """With each `when` that applies, in the order written."""
    if not (keys := [key for key in step.when if _applies(key, levels)]):
        return step
    given = step.model_dump(exclude_unset=True)
    for key in keys:
        given = _merged(step, given, step.when[key])
    try:
        return validated(type(step), given, f"step '{step.name}', when {' and '.join(keys)}")
    except ManyarmsError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def blocks_of(steps: Sequence[Step]) -> list[str]:
    """A block that other steps divide is listed twice."""
    return [block for block, _ in groupby(step.block for step in steps) if block]


def in_order(steps: Sequence[Step], blocks: Sequence[str]) -> list[Step]:
    """Blocks trade places. The steps between them stay where they are."""
    order, arranged = iter(blocks or blocks_of(steps)), list[Step]()
    for block, run in groupby(steps, lambda step: step.block):
        wanted = block and next(order)
        arranged += [step for step in steps if step.block == wanted] if block else run
    return arranged


def _williams_square(size: int) -> list[list[int]]:
    """Each block takes each place, and follows each other block, equally often."""
    first = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(size)]
    rows = [[(block + shift) % size for block in first] for shift in range(size)]
    return rows + [row[::-1] for row in rows if size % 2]


def block_orders(blocks: Sequence[str], how: str, chance: Random) -> Iterator[tuple[str, ...]]:
    """One participant's order after another's, for ever."""
    square = _williams_square(len(blocks)) or [[]]
    while True:
        for row in chance.sample(square, len(square)):
            places = row if how == "counterbalanced" else chance.sample(row, len(row))
            yield tuple(blocks[place] for place in places)
