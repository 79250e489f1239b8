"""The models by name. A variant is a setting of its family."""

import re
from collections.abc import Sequence
from dataclasses import replace

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.models.delta import Delta
from manyarms.modeling.models.eei_ewa import EeiEwa
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.kalman import Kalman
from manyarms.modeling.tasks.horizon.model import Horizon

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
    "horizon-logistic": Horizon(),
    "horizon-kalman": Horizon(kalman=True),
}
_EXTENSIONS = {
    "delta": ("asymmetric", "decay", "perseveration", "lapse"),
    "kalman": ("bonus", "scaled-noise"),
}
COMPARED = {"bandit": tuple(_MODELS)[:6], "horizon": ("horizon-logistic", "horizon-kalman")}
"""What `compare` fits unless told otherwise. The first is the task's main model."""


def family_of(model: str, arms: int = 3, horizons: Sequence[int] = (1, 6)) -> Family:
    """Look up a name such as `eei-ewa`, `discounted-eei-ewa-0.7` or `delta+decay+lapse`."""
    name, *extensions = model.split("+")
    settings: dict = {}
    if discounted := re.fullmatch(r"(discounted-eei-ewa)-(0?\.\d+)", name):
        name, settings["discount"] = discounted[1], float(discounted[2])
    if name not in _MODELS:
        raise unknown("model", name, _MODELS)
    for extension in extensions:
        if name not in _EXTENSIONS:
            raise ManyarmsError(f"The model '{name}' has no extensions. Leave out '+{extension}'.")
        if extension not in _EXTENSIONS[name]:
            raise unknown(f"extension of {name}", extension, _EXTENSIONS[name])
        settings[extension.replace("-", "_")] = True
    design = {"options": arms} if _MODELS[name].task == "bandit" else {"horizons": tuple(horizons)}
    return replace(_MODELS[name], **settings, **design)  # type: ignore[type-var]
