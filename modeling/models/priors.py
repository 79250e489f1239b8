"""The hierarchy's priors, which are settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.population import gamma_names, tau_names


class PriorArrays(NamedTuple):
    """Every prior spelt out, in the order and under the names that the Stan programs use."""

    shared_mean: np.ndarray
    shared_sd: np.ndarray
    gamma_mean: np.ndarray
    gamma_sd: np.ndarray
    tau_rate: np.ndarray
    tau_mean: np.ndarray
    tau_weight: np.ndarray
    """1 / SD of a normal prior on τ, or 0 where the prior is exponential."""
    lkj: float


@dataclass(frozen=True)
class Priors:
    """The defaults are those of Ferecatu and De Bruyn (2022)."""

    shared_sd: float = 1.0
    intercept_sd: float = 1.0
    trait_sd: float = 1.0
    tau_rate: float = 1.0
    lkj: float = 2.0
    normal: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """(mean, SD) for single parameters, by name, in place of the priors above."""

    def __post_init__(self) -> None:
        scales = {name: getattr(self, name) for name in self.settings()}
        for name, value in (scales | {name: sd for name, (_, sd) in self.normal.items()}).items():
            if not 0 < value < np.inf:
                raise ManyarmsError(f"The prior for {name} has scale {value}. Make it positive.")

    @classmethod
    def settings(cls) -> list[str]:
        return [setting.name for setting in fields(cls) if setting.name != "normal"]

    @classmethod
    def from_settings(cls, given: Mapping[str, Any]) -> Priors:
        """A setting takes a number, and a parameter a (mean, SD) pair."""
        for name, value in given.items():
            shape = () if name in cls.settings() else (2,)
            if np.shape(value) != shape or not np.isfinite(value).all():
                raise ManyarmsError(
                    f"The prior {name} = {value} is not usable. Give one number for a setting "
                    f"({', '.join(cls.settings())}), or a mean and an SD for a parameter."
                )
        settings: dict[str, Any] = {n: float(x) for n, x in given.items() if n in cls.settings()}
        normal = {n: (float(x[0]), float(x[1])) for n, x in given.items() if n not in settings}
        return cls(**settings, normal=normal)

    @staticmethod
    def names(family: Family, traits: list[str]) -> list[str]:
        """The parameters that have priors of their own."""
        return [*family.shared, *gamma_names(family, traits).flat, *tau_names(family)]

    def arrays(self, family: Family, traits: list[str]) -> PriorArrays:
        gamma, tau = gamma_names(family, traits), tau_names(family)
        known = self.names(family, traits)
        for name in self.normal:
            if name not in known:
                raise unknown("prior", name, [*self.settings(), *known])

        def normal(names: list[str] | np.ndarray, sd: float) -> np.ndarray:
            pairs = [self.normal.get(name, (0.0, sd)) for name in names]
            return np.array(pairs, float).reshape(-1, 2).T

        by_trait = [
            normal(names, self.trait_sd if row else self.intercept_sd)
            for row, names in enumerate(gamma)
        ]
        shared_mean, shared_sd = normal(family.shared, self.shared_sd)
        gamma_mean, gamma_sd = np.stack(by_trait, axis=1)
        tau_mean, tau_sd = normal(tau, np.inf)
        tau_rate = np.where(np.isinf(tau_sd), self.tau_rate, 0.0)
        return PriorArrays(
            shared_mean, shared_sd, gamma_mean, gamma_sd, tau_rate, tau_mean, 1 / tau_sd, self.lkj
        )
