"""A model's constants for one study, and where each comes from."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

import numpy as np

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.fitting import dynamics
from manyarms.modeling.fitting.deadlines import DEADLINE, PROTOCOL, designed_deadline
from manyarms.modeling.fitting.dynamics import CELL, Stated
from manyarms.modeling.models.by_condition import Cell
from manyarms.modeling.models.catalogue import class_of, constants_of
from manyarms.modeling.tasks.registry import analysis_of, bare_model

Constants = Mapping[str, float]
"""By NAME, or by NAME@CONDITION."""
SET = "--set"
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


def of_these(given: Constants, names: Collection[str]) -> dict[str, float]:
    return {key: x for key, x in given.items() if key.partition("@")[0] in names}


def require_known(given: Constants | None, names: Collection[str]) -> dict[str, float]:
    for key, value in (given or {}).items():
        if (name := key.partition("@")[0]) not in names:
            raise unknown("constant", name, dict.fromkeys(names))
        if not isinstance(value, int | float | np.number) or not np.isfinite(value):
            raise ManyarmsError(f"The constant {key} is {value}. Give a number.")
    return {key: float(value) for key, value in (given or {}).items()}


def _with_given(name: str, usual: Stated, given: Constants, cells: list[Cell]) -> Stated:
    if not (own := of_these(given, [name])):
        return usual
    labels = dict.fromkeys(label for label, _ in cells if label)
    for label in (key.partition("@")[2] for key in own if key != name):
        if label not in labels:
            raise unknown("condition", label, labels)
    values = {x: own.get(f"{name}@{x[0]}", own.get(name, usual.at(x))) for x in cells}
    source = SET
    if name not in own and len(own) < len(labels):
        source += f" and {usual.source}"
    elif usual.source == PROTOCOL and any(usual.at(x) not in (None, values[x]) for x in cells):
        source += f", in place of {PROTOCOL}’s"
    return Stated.by_cell(values, source)


def _cells(data: Dataset, task: str) -> list[Cell]:
    return [*data.rounds[task][CELL].drop_duplicates().itertuples(index=False, name=None)]


def deadline_of(data: Dataset, task: str, given: Constants) -> Stated:
    return _with_given(DEADLINE, designed_deadline(data, task), given, _cells(data, task))


def constants_for(data: Dataset, task: str, model: str, given: Constants) -> dict[str, Stated]:
    analysis, found = analysis_of(task), {}
    designed, cells = (
        cache(lambda: analysis.designed_constants(data)),
        cache(lambda: _cells(data, task)),
    )

    @cache
    def measured() -> Mapping[str, Stated]:
        return (
            {} if analysis.level_column else dynamics.measured(data.rounds[task], data.arms[task])
        )

    for name, default in constants_of(model).items():
        own = of_these(given, [name])
        # A researcher's own constant may share a name, and not its limits.
        if name in _LIMITS and class_of(model).constants.get(name) is None:
            for key in (key for key, x in own.items() if not _LIMITS[name][0](x)):
                raise ManyarmsError(f"{key} is {own[key]:g}. Give a number {_LIMITS[name][1]}.")
        if default is not None and set(own) - {name} and name not in class_of(model).constants:
            raise ManyarmsError(f"{name} is the same in all conditions. Give it without the @.")
        if default is not None:
            usual = Stated(float(default), "the model’s defaults")
        elif name == DEADLINE:
            usual = designed_deadline(data, task)
        elif name in designed():
            usual = Stated.by_cell(designed()[name], PROTOCOL)
        elif name in own:
            usual = Stated(None, SET)
        elif name in measured():
            usual = measured()[name]
        else:
            raise ManyarmsError(
                f"The model {model} needs the constant {name}, which this study does not give. Add "
                f"--set {name}=NUMBER, or in Python constants={{'{name}': …}}."
            )
        found[name] = _with_given(name, usual, given, cells())
    known = [found[name] for name in ("known_arm", "known_reward") if name in found]
    if len(known) == 2 and any(known[0].at(x) and known[1].at(x) is None for x in cells()):
        raise ManyarmsError("Say what the known arm pays too, with --set known_reward=NUMBER.")
    return found


def in_words(constants: Mapping[str, Mapping], model: str) -> str:
    """A sentence from a summary's `constants`."""
    by_source: dict[str, list[str]] = {}
    for name, stated in constants.items():
        each = stated["value"] if isinstance(stated["value"], dict) else {"": stated["value"]}
        values = [
            ("none" if x is None else f"{x:g}") + f" in {where}" * bool(where)
            for where, x in each.items()
        ]
        by_source.setdefault(stated["source"], []).append(f"{name} = {' and '.join(values)}")
    parts = (f"{', '.join(names)}, from {source}" for source, names in by_source.items())
    return f"The constants of {model}, in the study’s units, are {'; '.join(parts)}."
