"""What a model is: its parameters, and a few small functions that step through a game.

The functions are plain NumPy arithmetic. The same code runs on arrays of draws × games for
prediction and simulation, and is traced for the native engine and for Stan.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from manyarms.modeling.models.arithmetic import Number, softmax

Named = Mapping[str, Number]
Beliefs = dict[str, Number]
"""Each is a number, or a list of numbers such as one for each arm."""

PRIOR_MEAN = 50.0
"""What a newcomer expects of an option, on the scale to which rewards are moved."""
REWARD_SD = 15.0
NO_CHOICE = -1.0


class Scale(NamedTuple):
    """A study's rewards, in its own units."""

    mean: float = PRIOR_MEAN
    sd: float = REWARD_SD
    source: str = "the protocol"
    unit: float = 1.0
    """How many of the study's points make one of the model's."""


class HiddenStates(Protocol):
    """What a family whose players switch between hidden states can say about them."""

    def emissions(self, p: Named, beliefs: Named, choice: Number) -> dict[str, Number]:
        """The chance of the choice in each state."""

    def filtered(self, p: Named, beliefs: Named, seen: Named) -> dict[str, Number]:
        """The chance of each state, now that the choice is known."""

    def encouraged(self, beliefs: Named, seen: Named) -> Number:
        """Whether the round's reward was good, rather than disappointing."""

    def move(self, p: Named, encouraged: Number, origin: str, target: str) -> Number:
        """The chance of going from one state to another after such a reward."""

    def transitions(self, raw: Named, disappointed: bool) -> dict[tuple[str, str], Number]:
        """The chance of each move, from the unbounded parameters."""


class Family:
    """A model of choices. Subclass it and call `register_model`; docs/own-model.md shows how.

    Give `name`, `effects`, and either `utilities` or `probability`. A model that learns also has
    `start` and `update`. In these, `p` holds the parameters, `beliefs` what earlier rounds left,
    and `seen` the round's columns.

    Attributes:
        name: What `fit` and the other calls know it by.
        effects: The unbounded parameters that differ between people. Priors are Normal(0, 1).
        shared: The unbounded parameters that everyone shares.
        constants: Fixed numbers by name, which --set can change. None asks for the design's.
        labels: Words for the report, by a parameter's name.
        task: The one task that it is for. By default, it is for any task of free choices.
        scaled: Whether it sees rewards moved to a mean of 50 and an SD of 15.
        dimensions: If so, the power of the reward's unit in each natural parameter.
        options: How many arms the study has.

    >>> @manyarms.register_model
    ... class Lefty(manyarms.Family):
    ...     name, effects = "lefty", ["bias"]
    ...     def utilities(self, p, beliefs, seen):
    ...         return [p["bias"] * (arm == 0) for arm in range(self.options)]
    """

    name = ""
    effects: list[str] = []
    shared: list[str] = []
    constants: Mapping[str, Any] = {}
    labels: Mapping[str, str] = {}
    task = ""
    scaled = False
    dimensions: Mapping[str, int] = {}
    options = 3

    # What the study gives it, besides `options` and `constants`.
    scale = Scale()
    levels: tuple[int, ...] = ()
    """Of a factor that varies from round to round in the task's design."""
    level_column = ""
    """The column that says which of `levels` a round has, from 0."""
    stated: Mapping[str, Mapping[str, Any]] = {}
    """For the record: each constant's `value`, or those of its conditions, and its `source`."""

    # What only built-in models set.
    variants: tuple[str, ...] = ()
    """Extensions of its own. Each is an attribute, which is true if the model's name has it."""
    only_for_options: int | None = None
    states: tuple[str, ...] = ()
    """Hidden states, if any. The chance of each is a belief of that name."""
    design_effects: Mapping[str, str] = {}
    """The effects that stand for a factor of the task's design, and that factor's name."""
    plausible: Mapping[str, float] = {}
    """Where chains should start, for parameters that are implausible near 0."""
    timed = False
    """Whether it explains response times too."""
    own = False
    """Whether a researcher wrote it."""
    program = ""
    """A hand-written Stan program, in place of the generated one."""
    program_settings: Any = None

    def __init__(self, **settings: Any) -> None:
        vars(self).update(settings)

    def natural(self, raw: Named) -> dict[str, Number]:
        """Transform the unbounded parameters into the quantities that papers report."""
        return {}

    def start(self, p: Named) -> Beliefs:
        """The beliefs before a game's first round."""
        return {}

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> Sequence[Number]:
        """How attractive each arm is, in log odds."""
        arms = map(np.float64, range(self.options))
        return [np.log(self.probability(p, beliefs, with_choice(seen, arm))) for arm in arms]

    def choose(self, utilities: Sequence[Number], choice: Number) -> Number:
        """The chance of the choice, given the utilities."""
        return softmax(utilities, choice)

    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        """The chance of choosing arm `seen["choice"]`, counted from 0."""
        return self.choose(self.utilities(p, beliefs, seen), seen["choice"])

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        """The beliefs that change after `seen["choice"]` paid `seen["reward"]`."""
        return {}

    def regressors(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        """What a fit saves of each round. `value` and `uncertainty` are lists, in points."""
        return {name: x for name, x in beliefs.items() if name in ("value", "uncertainty")}

    # The rest is for the engines.

    def parameters(self, raw: Named) -> dict[str, Number]:
        """Work out, once a game, what the step functions use in every round."""
        return {**raw, **self.natural(raw)}

    def likelihood(self, p: Named, beliefs: Named, seen: Named) -> Number:
        """The chance or density of all that the model explains of a round."""
        return self.probability(p, beliefs, seen)

    def respond(self, p: Named, beliefs: Named, seen: Named, rng: np.random.Generator) -> Beliefs:
        """Simulate those columns."""
        from manyarms.modeling.models.stepping import draw_from, forecast

        return {"choice": draw_from(forecast(self, p, beliefs, seen), rng).astype(float)}

    def first_guess(self, seen: Named, chosen: np.ndarray) -> dict[str, float]:
        """Effects at which to start, from the `chosen` rounds of one cell."""
        return {}

    def require_sound(self) -> None:
        """Refuse what the model's arithmetic alone shows to be wrong."""

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """What its likelihood and its learning read of a round."""
        from manyarms.modeling.models.traces import trace

        return trace(self).columns

    @property
    def words(self) -> dict[str, Any]:
        """Its parameters and equations for the report, as `words.py` describes."""
        from manyarms.modeling.models.words import words_beside

        return words_beside(self)

    @property
    def switches(self) -> bool:
        return len(self.states) > 1

    @property
    def hidden_states(self) -> HiddenStates | None:
        return None

    def published(self) -> tuple[dict[str, float], np.ndarray | None]:
        """A paper's estimates by name, as far as there are any, and the effects' correlations."""
        return dict(self.plausible), None

    def reported(self, raw: Named, unit: float) -> dict[str, Number]:
        """The natural parameters in a study's own units, `unit` of which make a model's point."""
        powers = self.dimensions
        return {name: x * unit ** powers.get(name, 0) for name, x in self.natural(raw).items()}

    def named(self, effects: np.ndarray, shared: np.ndarray) -> dict[str, np.ndarray]:
        """Name the last axes of the effects and of the shared parameters."""
        values = [*np.moveaxis(effects, -1, 0), *np.moveaxis(shared, -1, 0)]
        return dict(zip(self.effects + self.shared, values, strict=True))


def with_choice(seen: Named, choice: Number) -> Named:
    """The round with another choice. Its other columns are read only if asked for."""
    return ChainMap({"choice": choice}, seen)  # type: ignore[arg-type]


def flat(beliefs: Named) -> list[Number]:
    return [x for each in beliefs.values() for x in (each if isinstance(each, list) else [each])]


def shaped_like(beliefs: Named, numbers: Sequence[Number]) -> Beliefs:
    """Undo `flat`."""
    rest = iter(numbers)
    return {
        name: [next(rest) for _ in each] if isinstance(each, list) else next(rest)
        for name, each in beliefs.items()
    }
