"""What a model family is: its parameters, and three small functions that step through a game.

The functions are plain NumPy arithmetic. The same code runs on arrays of draws × participants for
prediction and simulation, and is traced and compiled for the native likelihood. So it may use
+ - * /, np.exp, np.log, np.sqrt, np.equal, < and >, and must branch on values with np.where.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

Number = Any
"""A float, an array, or a traced term."""
Named = Mapping[str, Number]
Beliefs = dict[str, Number]

PRIOR_MEAN = 50.0
"""What a newcomer expects of an option. Rewards on another scale are moved to this one."""
REWARD_SD = 15.0
NO_CHOICE = -1.0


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


class Family(ABC):
    program: ClassVar[str]
    """The name of its Stan twin, in the stan folder or beside its class."""
    columns: ClassVar[tuple[str, ...]] = ("choice", "reward")
    """What its step functions see of a round."""
    reward_sd: ClassVar[float] = REWARD_SD
    """The SD of the rewards that its priors were made for."""

    options: int
    """How many things there are to choose from."""
    states: tuple[str, ...] = ()
    """Hidden states, if any. The chance of each is a belief of that name."""

    @property
    @abstractmethod
    def effects(self) -> list[str]:
        """The unbounded parameters that differ between people."""

    @property
    def shared(self) -> list[str]:
        """The unbounded parameters that everyone shares."""
        return []

    @property
    def switches(self) -> bool:
        return len(self.states) > 1

    @property
    def hidden_states(self) -> HiddenStates | None:
        return None

    @property
    def design_effects(self) -> dict[str, str]:
        """The effects that stand for a factor of the task's design, and that factor's name."""
        return {}

    def published(self) -> tuple[dict[str, float], np.ndarray | None]:
        """A paper's estimates by name, as far as there are any, and the effects' correlations."""
        return dict(self.plausible), None

    @property
    def plausible(self) -> dict[str, float]:
        """Where chains should start, for parameters that are implausible near 0."""
        return {}

    @abstractmethod
    def natural(self, raw: Named) -> dict[str, Number]:
        """Transform effects and shared parameters into the quantities that papers report."""

    @property
    def dimensions(self) -> dict[str, int]:
        """The power of the reward's unit in a natural parameter: 1 for points, -1 for per point."""
        return {}

    def reported(self, raw: Named, unit: float) -> dict[str, Number]:
        """The natural parameters in a study's own units, `unit` of which make a model's point."""
        powers = self.dimensions
        return {name: x * unit ** powers.get(name, 0) for name, x in self.natural(raw).items()}

    def parameters(self, raw: Named) -> dict[str, Number]:
        """Work out, once a game, what the step functions use in every round."""
        return self.natural(raw)

    def named(self, effects: np.ndarray, shared: np.ndarray) -> dict[str, np.ndarray]:
        """Name the last axes of the effects and of the shared parameters."""
        values = [*np.moveaxis(effects, -1, 0), *np.moveaxis(shared, -1, 0)]
        return dict(zip(self.effects + self.shared, values, strict=True))

    def start(self) -> Beliefs:
        """The beliefs before the first round."""
        return {}

    @abstractmethod
    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        """The chance of choosing option `seen["choice"]`, counted from 0."""

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        """The beliefs after `seen["choice"]` paid `seen["reward"]`."""
        return {}

    @abstractmethod
    def stan_settings(self) -> dict[str, Any]:
        """The data that tell the Stan twin which variant this is."""

    def stan_data(self, seen: Named) -> dict[str, Any]:
        """What Stan's data block has of each round, besides the choice."""
        return {"reward": seen["reward"]}

    def position(self, effect: str) -> int:
        """An effect's index in Stan, or 0 if this variant lacks it."""
        return self.effects.index(effect) + 1 if effect in self.effects else 0

    def each_option(self, name: str, beliefs: Named) -> list[Number]:
        return [beliefs[f"{name}{option}"] for option in range(self.options)]

    def by_option(self, name: str, values: Sequence[Number] | float) -> Beliefs:
        listed = [values] * self.options if isinstance(values, float) else values
        return {f"{name}{option}": value for option, value in enumerate(listed)}


def logistic(x: Number) -> Number:
    return 1 / (1 + np.exp(-x))


def pick(values: Sequence[Number], choice: Number) -> Number:
    """The chosen option's value."""
    picked = values[0]
    for option, value in enumerate(values[1:], start=1):
        picked = np.where(np.equal(choice, option), value, picked)
    return picked


def put(values: Sequence[Number], choice: Number, new: Number) -> list[Number]:
    """The values, with the chosen option's replaced."""
    return [np.where(np.equal(choice, option), new, old) for option, old in enumerate(values)]


def softmax(values: Sequence[Number], choice: Number, sensitivity: Number = 1.0) -> Number:
    """The chance of the chosen option, from how far each rival is ahead of it."""
    chosen = pick(values, choice)
    rivals = [np.where(choice > j, values[j], values[j + 1]) for j in range(len(values) - 1)]
    return 1 / sum((np.exp(sensitivity * (rival - chosen)) for rival in rivals), 1.0)
