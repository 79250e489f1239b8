"""The population's parameters, and what they are called in tables, priors and files of values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manyarms.modeling.models.family import Family
from manyarms.modeling.models.games import Games


def gamma_names(family: Family, traits: list[str]) -> np.ndarray:
    """Trait × effect. An intercept goes by its effect's name."""
    slopes = [[f"{effect}~{trait}" for effect in family.effects] for trait in traits[1:]]
    return np.array([family.effects, *slopes], dtype=object)


def tau_names(family: Family, kind: str = "tau") -> list[str]:
    return [f"{kind}:{effect}" for effect in family.effects]


def all_tau_names(family: Family) -> list[str]:
    return tau_names(family) + tau_names(family, "tau_within")


class Population(NamedTuple):
    """One set of values, or draws of them along leading axes."""

    shared: np.ndarray
    gamma: np.ndarray
    """Trait × effect."""
    tau: np.ndarray
    cholesky: np.ndarray
    """Of the effects' correlation matrix."""
    tau_within: np.ndarray | None = None
    """Each effect's SD between one person's cells, if people have several."""

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Population":
        shared, gamma, tau, cholesky = map(change, self[:4])
        within = None if self.tau_within is None else change(self.tau_within)
        return Population(shared, gamma, tau, cholesky, within)

    def select(self, index: np.ndarray | int) -> "Population":
        return self.map(lambda part: part[index])

    def typical(self, family: Family) -> dict[str, np.ndarray]:
        """The unbounded parameters of someone with average traits and no individual deviation."""
        return family.named(self.gamma[..., 0, :], self.shared)

    def at(self, design: np.ndarray, family: Family) -> dict[str, np.ndarray]:
        """The same, for someone with this row of the design."""
        return family.named(design @ self.gamma, self.shared)

    def by_kind(self, family: Family, games: Games) -> dict[str, dict[str, np.ndarray]]:
        """Every reported parameter. Natural ones are the intercepts transformed draw by draw."""

        def named(names: list[str] | np.ndarray, values: np.ndarray) -> dict[str, np.ndarray]:
            return {name: values[..., index] for index, name in enumerate(np.ravel(names))}

        names = gamma_names(family, games.traits)
        slopes = self.gamma[..., 1:, :].reshape(*self.tau.shape[:-1], -1)
        kinds = {
            "natural": family.reported(self.typical(family), games.scale.unit),
            "intercept": named(names[0], self.gamma[..., 0, :]),
            "shared": named(family.shared, self.shared),
            "trait": named(names[1:], slopes),
            "tau": named(tau_names(family), self.tau),
        }
        if self.tau_within is not None:
            kinds["tau_within"] = named(tau_names(family, "tau_within"), self.tau_within)
            if games.retested:
                stable = self.tau**2 + self._variance_from_traits(games.between)
                retest = stable / (stable + self.tau_within**2)
                kinds["retest"] = named(tau_names(family, "retest"), retest)
        return kinds

    def _variance_from_traits(self, between: np.ndarray) -> np.ndarray:
        gamma = self.gamma[..., : between.shape[1], :]
        return (np.atleast_2d(np.cov(between.T, ddof=0)) @ gamma * gamma).sum(axis=-2)

    def reported(self, family: Family, games: Games) -> dict[str, np.ndarray]:
        kinds = self.by_kind(family, games).values()
        return {name: values for kind in kinds for name, values in kind.items()}

    def draw_effects(self, traits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Effects for new people, from their [draw ×] person × trait values."""
        xi = rng.standard_normal((*self.tau.shape[:-1], traits.shape[-2], self.tau.shape[-1]))
        spread = xi @ self.cholesky.swapaxes(-1, -2) * self.tau[..., None, :]
        return traits @ self.gamma[..., : traits.shape[-1], :] + spread

    def draw_deviations(self, cells: int, rng: np.random.Generator) -> np.ndarray:
        """How far each of some new cells lies from its person, as [draw ×] cell × effect."""
        shape = (*self.tau.shape[:-1], cells, self.tau.shape[-1])
        if self.tau_within is None:
            return np.zeros(shape)
        return rng.standard_normal(shape) * self.tau_within[..., None, :]

    def draw_rows(self, games: Games, effects: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """From people's effects to those of each of their rows, in cells that are drawn anew."""
        deviations = self.draw_deviations(len(games.cell_rows), rng)
        return games.row_effects(effects, self.gamma) + deviations[..., games.cell, :]
