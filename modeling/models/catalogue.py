"""From a name such as `delta+decay+lapse` to the model."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.models import delta, diffusion, eei_ewa, kalman, trackers  # noqa: F401
from manyarms.modeling.models.by_condition import ByCondition, Cell
from manyarms.modeling.models.extensions import Lapse, Perseveration
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.own import Own
from manyarms.modeling.models.registry import MODELS, is_built_in

NO_TRAITS = eei_ewa.NoTraits.name
DIFFUSION = "ddm"
_EXTENSIONS = {"perseveration": Perseveration, "lapse": Lapse, DIFFUSION: diffusion.Diffusion}
"""In the order in which they wrap a model."""
_DISCOUNTED = re.compile(r"(discounted-eei-ewa)-(0?\.\d+)")


def stem_of(model: str) -> str:
    """A model's name without its extensions and its discount."""
    name = model.split("+")[0]
    return discounted[1] if (discounted := _DISCOUNTED.fullmatch(name)) else name


def unknown_model(name: str, known: Iterable[str]) -> ManyarmsError:
    return ManyarmsError(f"{unknown('model', name, known)} For one of your own, give its .py file.")


def class_of(model: str) -> type[Family]:
    if (name := stem_of(model)) not in MODELS:
        raise unknown_model(name, MODELS)
    return MODELS[name]


def is_timed(model: str) -> bool:
    return DIFFUSION in model.split("+")[1:]


def constants_of(model: str) -> Mapping[str, float | None]:
    """Each constant's default, or None if it comes from the design."""
    return {**class_of(model).constants, **(diffusion.CONSTANTS if is_timed(model) else {})}


def _require_possible(model: str, arms: int, has_levels: bool) -> None:
    kind, extensions = class_of(model), model.split("+")[1:]
    # Their filter over hidden states would not allow for a change in how choices are made.
    if extensions and len(kind.states) > 1:
        raise ManyarmsError(
            f"The model '{kind.name}' has no extensions. Leave out '+{extensions[0]}'."
        )
    known = [*kind.variants, *(x for x in _EXTENSIONS if x != "perseveration" or not has_levels)]
    for extension in extensions:
        if extension not in known:
            raise unknown(f"extension of {kind.name}", extension, known)
    if {DIFFUSION, "lapse"} <= set(extensions):
        raise ManyarmsError("+ddm has guesses of its own. Leave out '+lapse'.")
    if (needed := 2 if is_timed(model) else kind.only_for_options or arms) != arms:
        raise ManyarmsError(
            f"The model {model} is for {needed} arms, and this study has {arms}. Choose another, "
            "such as restless or delta."
        )


def family_of(
    model: str, arms: int = 3, by_cell: Mapping[Cell, Mapping] | None = None, **settings: Any
) -> Family:
    """`settings` are the attributes that a study gives a `Family`. `by_cell` has the constants
    that differ between its conditions or sessions."""
    _require_possible(model, arms, bool(settings.get("level_column")))
    kind, (written, *extensions) = class_of(model), model.split("+")
    if discounted := _DISCOUNTED.fullmatch(written):
        settings["discount"] = float(discounted[2])
    settings |= {x.replace("-", "_"): True for x in extensions if x in kind.variants}
    settings["name"] = model
    constants = {**constants_of(model), **settings.pop("constants", {})}

    def version(own: Mapping) -> Family:
        family = kind.__new__(kind)  # a researcher's class may be a dataclass
        Family.__init__(family, options=arms, constants={**constants, **own}, **settings)
        return family if is_built_in(kind) else Own(family)

    family = (
        ByCondition({x: version(own) for x, own in by_cell.items()}) if by_cell else version({})
    )
    for name, extension in _EXTENSIONS.items():
        family = extension(family) if name in extensions else family
    return family
