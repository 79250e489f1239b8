"""A model's constants for one study, and where each comes from."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

import numpy as np

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.fitting import dynamics
from manyarms.modeling.fitting.dynamics import Stated
from manyarms.modeling.models.catalogue import class_of, constants_of
from manyarms.modeling.tasks.registry import analysis_of, bare_model

Constants = Mapping[str, float]
SET, PROTOCOL, DEADLINE = "--set", "the protocol", "deadline"
_POSITIVE, _NOT_NEGATIVE = (lambda x: x > 0, "above 0"), (lambda x: x >= 0, "of at least 0")
_LIMITS = {
    **dict.fromkeys(("prior_variance", "reward_variance", "guess_seconds"), _POSITIVE),
    **dict.fromkeys(("drift_variance", "safe_variance", DEADLINE), _NOT_NEGATIVE),
    "decay": (lambda x: 0 <= x <= 1, "from 0 to 1"),
    "known_arm": (lambda x: x in (0, 1, 2), "that is 1, 2, or 0 for neither"),
    "guess_rate": (lambda x: 0 <= x < 0.5, "from 0 to below 0.5"),
    "pause_rate": (lambda x: 0 < x < 0.5, "between 0 and 0.5"),
}


def names_in(models: Iterable[str]) -> list[str]:
    return [name for model in models for name in constants_of(bare_model(model))]


def require_known(given: Constants | None, names: Collection[str]) -> dict[str, float]:
    for name, value in (given or {}).items():
        if name not in names:
            raise unknown("constant", name, dict.fromkeys(names))
        if not isinstance(value, int | float | np.number) or not np.isfinite(value):
            raise ManyarmsError(f"The constant {name} is {value}. Give a number.")
    return {name: float(value) for name, value in (given or {}).items()}


def deadline_of(data: Dataset, task: str, given: Constants) -> Stated:
    if DEADLINE in given:
        return Stated(given[DEADLINE], SET)
    if data.protocol and not data.protocol.imported:
        steps = [step for step in data.protocol.every_step if step.kind == task]
        longest = max(getattr(step, "deadline_seconds", None) or 0 for step in steps)
        return Stated(longest or None, PROTOCOL)
    rounds = data.rounds[task]
    times, missed = rounds["rt"].dropna(), rounds[analysis_of(task).choice].isna()
    # A deadline that people often miss leaves the times a sharp upper edge.
    cut = missed.mean() > 0.005 and len(times) > 200 and times.max() < 1.1 * times.quantile(0.995)
    return Stated(float(np.ceil(times.max() * 100) / 100) if cut else None, "the data")


def constants_for(data: Dataset, task: str, model: str, given: Constants) -> dict[str, Stated]:
    analysis, found = analysis_of(task), {}
    designed = cache(lambda: analysis.designed_constants(data))

    @cache
    def measured() -> Mapping[str, Stated]:
        free = task in data.rounds and not analysis.level_column
        return dynamics.measured(data.rounds[task], data.arms[task]) if free else {}

    for name, default in constants_of(model).items():
        if name in given:
            # A researcher's own constant may share a name, and not its limits.
            limited = name in _LIMITS and class_of(model).constants.get(name) is None
            if limited and not _LIMITS[name][0](given[name]):
                raise ManyarmsError(f"{name} is {given[name]:g}. Give a number {_LIMITS[name][1]}.")
            stated = designed().get(name) if default is None else None
            instead = (
                "" if stated in (None, given[name]) else f", in place of {PROTOCOL}’s {stated:g}"
            )
            found[name] = Stated(given[name], SET + instead)
        elif default is not None:
            found[name] = Stated(float(default), "the model’s defaults")
        elif name == DEADLINE:
            found[name] = deadline_of(data, task, given)
        elif name in designed():
            found[name] = Stated(designed()[name], PROTOCOL)
        elif name in measured():
            found[name] = measured()[name]
        else:
            raise ManyarmsError(
                f"The model {model} needs the constant {name}, which this study does not give. Add "
                f"--set {name}=NUMBER, or in Python constants={{'{name}': …}}."
            )
    if given.get("known_arm") and "known_arm" in found and found["known_reward"].value is None:
        raise ManyarmsError("Say what the known arm pays too, with --set known_reward=NUMBER.")
    return found


def in_words(constants: Mapping[str, Mapping], model: str) -> str:
    """A sentence from a summary's `constants`."""
    by_source: dict[str, list[str]] = {}
    for name, stated in constants.items():
        by_source.setdefault(stated["source"], []).append(f"{name} = {stated['value']:g}")
    parts = (f"{', '.join(names)}, from {source}" for source, names in by_source.items())
    return f"The constants of {model}, in the study’s units, are {'; '.join(parts)}."
