"""The hierarchy's priors, which are settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.population import all_tau_names, gamma_names


class PriorArrays(NamedTuple):
    """Every prior spelt out, in the order and under the names that the Stan programs use."""

    shared_mean: np.ndarray
    shared_sd: np.ndarray
    gamma_mean: np.ndarray
    gamma_sd: np.ndarray
    tau_rate: np.ndarray
    """This and the next two are for each τ, and then for each τ within people."""
    tau_mean: np.ndarray
    tau_weight: np.ndarray
    """1 / SD of a normal prior on τ, or 0 where the prior is exponential."""
    lkj: float


@dataclass(frozen=True)
class Priors:
    """The defaults are those of Ferecatu and De Bruyn (2022), made free of the traits' units."""

    shared_sd: float = 1.0
    intercept_sd: float = 1.0
    trait_sd: float | None = None
    """For one unit of any trait. If not given, it is 1 for a category."""
    trait_sd_per_sd: float = 1.2
    """For one SD of a numeric trait. The paper has 1 a unit, for traits with SDs near 1.2."""
    tau_rate: float = 1.0
    lkj: float = 2.0
    normal: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """(mean, SD) for single parameters, by name, in place of the priors above."""

    def __post_init__(self) -> None:
        scales = {name: getattr(self, name) for name in self.settings()}
        for name, value in (scales | {name: sd for name, (_, sd) in self.normal.items()}).items():
            if value is not None and not 0 < value < np.inf:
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
        return [*family.shared, *gamma_names(family, traits).flat, *all_tau_names(family)]

    def gamma_sds(self, traits: list[str], trait_sds: Mapping[str, float]) -> list[float]:
        """The SD of the prior on each row of Γ."""
        per_sd = {name: self.trait_sd_per_sd / sd for name, sd in trait_sds.items()}
        return [self.intercept_sd, *(self.trait_sd or per_sd.get(name, 1.0) for name in traits[1:])]

    def arrays(
        self, family: Family, traits: list[str], trait_sds: Mapping[str, float] | None = None
    ) -> PriorArrays:
        gamma, tau = gamma_names(family, traits), all_tau_names(family)
        known = self.names(family, traits)
        for name in self.normal:
            if name not in known:
                raise unknown("prior", name, [*self.settings(), *known])

        def normal(names: list[str] | np.ndarray, sd: float) -> np.ndarray:
            pairs = [self.normal.get(name, (0.0, sd)) for name in names]
            return np.array(pairs, float).reshape(-1, 2).T

        sds = self.gamma_sds(traits, trait_sds or {})
        by_trait = [normal(names, sd) for names, sd in zip(gamma, sds, strict=True)]
        shared_mean, shared_sd = normal(family.shared, self.shared_sd)
        gamma_mean, gamma_sd = np.stack(by_trait, axis=1)
        tau_mean, tau_sd = normal(tau, np.inf)
        tau_rate = np.where(np.isinf(tau_sd), self.tau_rate, 0.0)
        return PriorArrays(
            shared_mean, shared_sd, gamma_mean, gamma_sd, tau_rate, tau_mean, 1 / tau_sd, self.lkj
        )
