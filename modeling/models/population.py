"""The population's parameters, and what they are called in tables, priors and files of values."""

from typing import NamedTuple

import numpy as np

from manyarms.modeling.models.family import Family


def gamma_names(family: Family, traits: list[str]) -> np.ndarray:
    """Trait × effect. An intercept goes by its effect's name."""
    slopes = [[f"{effect}~{trait}" for effect in family.effects] for trait in traits[1:]]
    return np.array([family.effects, *slopes], dtype=object)


def tau_names(family: Family) -> list[str]:
    return [f"tau:{effect}" for effect in family.effects]


class Population(NamedTuple):
    """One set of values, or draws of them along leading axes."""

    shared: np.ndarray
    gamma: np.ndarray
    """Trait × effect."""
    tau: np.ndarray
    cholesky: np.ndarray
    """Of the effects' correlation matrix."""

    def select(self, index: np.ndarray | int) -> "Population":
        return Population(*(part[index] for part in self))

    def typical(self, family: Family) -> dict[str, np.ndarray]:
        """The unbounded parameters of someone with average traits and no individual deviation."""
        return family.named(self.gamma[..., 0, :], self.shared)

    def by_kind(self, family: Family, traits: list[str]) -> dict[str, dict[str, np.ndarray]]:
        """Every reported parameter. Natural ones are the intercepts transformed draw by draw."""

        def named(names: list[str] | np.ndarray, values: np.ndarray) -> dict[str, np.ndarray]:
            return {name: values[..., index] for index, name in enumerate(np.ravel(names))}

        names = gamma_names(family, traits)
        slopes = self.gamma[..., 1:, :].reshape(*self.tau.shape[:-1], -1)
        return {
            "natural": family.natural(self.typical(family)),
            "intercept": named(names[0], self.gamma[..., 0, :]),
            "shared": named(family.shared, self.shared),
            "trait": named(names[1:], slopes),
            "tau": named(tau_names(family), self.tau),
        }

    def by_name(self, family: Family, traits: list[str]) -> dict[str, np.ndarray]:
        kinds = self.by_kind(family, traits).values()
        return {name: values for kind in kinds for name, values in kind.items()}

    def draw_effects(self, traits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Effects for new people, from their [draw ×] person × trait values."""
        xi = rng.standard_normal((*self.tau.shape[:-1], traits.shape[-2], self.tau.shape[-1]))
        spread = xi @ self.cholesky.swapaxes(-1, -2) * self.tau[..., None, :]
        return traits @ self.gamma[..., : traits.shape[-1], :] + spread
