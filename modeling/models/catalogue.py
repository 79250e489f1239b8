"""The learning models by name, which suit any task of free choices."""

import re
from dataclasses import replace

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.models.delta import Delta
from manyarms.modeling.models.eei_ewa import EeiEwa
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.kalman import Kalman

NO_TRAITS = "eei-ewa-no-traits"
_MODELS = {
    "eei-ewa": EeiEwa(),
    "ewa": EeiEwa(states=("exploit",)),
    "eei": EeiEwa(learns=False),
    "stationary-eei-ewa": EeiEwa(stationary=True),
    "ee-ewa": EeiEwa(states=("explore", "exploit")),
    NO_TRAITS: EeiEwa(),
    "discounted-eei-ewa": EeiEwa(discount=0.9),
    "delta": Delta(),
    "kalman": Kalman(),
}
_EXTENSIONS = {
    "delta": ("asymmetric", "decay", "perseveration", "lapse"),
    "kalman": ("bonus", "scaled-noise"),
}
NAMES = tuple(_MODELS)
_DISCOUNTED = re.compile(r"(discounted-eei-ewa)-(0?\.\d+)")


def stem_of(model: str) -> str:
    """A model's name without its extensions and its discount."""
    name = model.split("+")[0]
    return discounted[1] if (discounted := _DISCOUNTED.fullmatch(name)) else name


def family_of(model: str, arms: int = 3) -> Family:
    """Look up a name such as `eei-ewa`, `discounted-eei-ewa-0.7` or `delta+decay+lapse`."""
    written, *extensions = model.split("+")
    settings: dict = {"options": arms}
    if discounted := _DISCOUNTED.fullmatch(written):
        settings["discount"] = float(discounted[2])
    if (name := stem_of(model)) not in _MODELS:
        raise unknown("model", name, _MODELS)
    if extensions and name not in _EXTENSIONS:
        raise ManyarmsError(f"The model '{name}' has no extensions. Leave out '+{extensions[0]}'.")
    for extension in extensions:
        if extension not in _EXTENSIONS[name]:
            raise unknown(f"extension of {name}", extension, _EXTENSIONS[name])
        settings[extension.replace("-", "_")] = True
    return replace(_MODELS[name], **settings)  # type: ignore[type-var]
