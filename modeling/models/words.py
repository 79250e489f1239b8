"""A model's parameters and equations in words, from the TOML file beside its class's module.

In that file, `labels` maps patterns of names to words. `untransformed` lists the effects that have
no natural parameter, and `headlines` those that are a finding in themselves. `points` gives the
model's points in one unit of an effect. Each of `equations` applies unless the model `needs` or
`lacks` something, and `{models}` in it stands for the models that share it.
"""

import re
import tomllib
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any

from manyarms.modeling.models.family import Family


@cache
def _read(module: Path) -> dict[str, Any]:
    return tomllib.loads(module.with_suffix(".toml").read_text(encoding="utf-8"))


def words_beside(family: Family) -> dict[str, Any]:
    """With `equations` as one paragraph, a list of the sentences that apply to this model."""
    module = Path(getfile(type(family)))
    words, parts = _read(module), " ".join([family.name, *family.effects, *family.shared])
    sentences = [
        equation["text"].format(models="{models}", family=family)
        for equation in words["equations"]
        if re.search(equation.get("needs", ""), parts)
        and not re.search(equation.get("lacks", "(?!)"), parts)
    ]
    return words | {"equations": {module.stem: sentences}}


def words_of(family: Family) -> dict[str, Any]:
    """All that the report needs of a model, with the names of its `natural` parameters."""
    raw = dict.fromkeys(family.effects + family.shared, 0.0)
    return family.words | {"natural": list(family.natural(raw))}


def merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """The second's labels take precedence."""
    both = first | second
    for key in first.keys() & second.keys():
        listed = isinstance(first[key], list)
        both[key] = first[key] + second[key] if listed else first[key] | second[key]
    return both
