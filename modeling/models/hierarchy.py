"""The hierarchy that every family shares, level by level, in the coordinates that are sampled.

A person's effects are δ = Γᵀz + diag(τ)·L·ξ, with ξ standard normal. Each level maps its own
unconstrained parameters, what the level above gives it and its data to its results and its term of
the log density. Like a family's functions, these are plain arithmetic on lists of numbers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat
from math import prod

import numpy as np

from manyarms.modeling.models.algebra import (
    Matrix,
    Numbers,
    dot,
    flat,
    inverse,
    lower_root,
    plus,
    solve,
    solve_transposed,
    square,
    symmetric_times,
    take,
    triangle,
)
from manyarms.modeling.models.family import Family, Number
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.population import Population
from manyarms.modeling.models.priors import PriorArrays


@dataclass(frozen=True)
class Hierarchy:
    family: Family
    between: int
    """How many traits vary between people, counting the intercept."""
    within: int
    """How many vary between one person's games."""

    @classmethod
    def of(cls, family: Family, games: Games) -> "Hierarchy":
        return cls(family, games.between.shape[1], games.within.shape[1])

    @property
    def effects(self) -> int:
        return len(self.family.effects)

    @property
    def shared(self) -> int:
        return len(self.family.shared)

    @property
    def coefficients(self) -> int:
        """The shared parameters and Γ, which lead the population's parameters and its results."""
        return self.shared + (self.between + self.within) * self.effects

    @property
    def population_size(self) -> int:
        return self.coefficients + self.effects * (self.effects + 1) // 2

    @staticmethod
    def population_data(priors: PriorArrays) -> np.ndarray:
        means = np.append(priors.shared_mean, priors.gamma_mean)
        weights = 1 / np.append(priors.shared_sd, priors.gamma_sd)
        tau = np.column_stack([priors.tau_rate, priors.tau_mean, priors.tau_weight])
        return np.concatenate(
            [np.column_stack([means, weights]).ravel(), tau.ravel(), [priors.lkj]]
        )

    def population(
        self, own: Numbers, _: Numbers, data: Iterable[Number]
    ) -> tuple[Numbers, Number]:
        """Results: the coefficients, τ, L, then the precision of δ and half its log determinant."""
        size, raw, prior = self.effects, iter(own), iter(data)
        coefficients = take(raw, self.coefficients)
        log_density: Number = 0.0
        for value in coefficients:
            mean, weight = take(prior, 2)
            log_density -= 0.5 * square((value - mean) * weight)

        tau = []
        for value in take(raw, size):
            # Unlike exp, softplus leaves no steep wall at large τ for the sampler to diverge on.
            tau.append(np.log(1 + np.exp(value)))
            rate, mean, weight = take(prior, 3)
            log_jacobian = value - tau[-1]
            log_density += log_jacobian - rate * tau[-1] - 0.5 * square((tau[-1] - mean) * weight)

        cholesky, log_lkj = _correlation_cholesky(raw, size, next(prior))
        whitening = inverse(
            [[scale * x for x in row] for scale, row in zip(tau, cholesky, strict=True)]
        )
        precision = [
            sum(whitening[m][i] * whitening[m][j] for m in range(i, size))
            for i in range(size)
            for j in range(i + 1)
        ]
        half_log_det = sum(np.log(row[-1]) for row in whitening)
        results = [*coefficients, *tau, *flat(cholesky), *precision, half_log_det]
        return results, log_density + log_lkj

    def decode(self, positions: np.ndarray) -> Population:
        """The population's parameters at sampled positions, whatever their leading axes."""
        own = np.moveaxis(positions[..., : self.population_size].astype(float), -1, 0)
        results = iter(self.population(list(own), [], repeat(1.0))[0])  # the priors do not matter
        shape, size = positions.shape[:-1], self.effects

        def stacked(count: int) -> np.ndarray:
            values = np.empty((*shape, count))
            for index, value in enumerate(take(results, count)):
                values[..., index] = value
            return values

        shared, gamma = stacked(self.shared), stacked(self.coefficients - self.shared)
        tau, cholesky = stacked(size), np.zeros((*shape, size, size))
        cholesky[..., *np.tril_indices(size)] = stacked(size * (size + 1) // 2)
        return Population(shared, gamma.reshape(*shape, -1, size), tau, cholesky)

    def encode(self, population: Population, xi: np.ndarray) -> np.ndarray:
        """The unguided position of these parameters, with ξ as person × effect."""
        shared, gamma, tau, cholesky = population
        rows, columns = np.tril_indices(self.effects, -1)
        unexplained = np.sqrt(np.cumsum(cholesky[..., ::-1] ** 2, axis=-1)[..., ::-1])
        partial = cholesky[..., rows, columns] / unexplained[..., rows, columns]
        parts = (shared, gamma, np.log(np.expm1(tau)), np.arctanh(partial), xi)
        return np.concatenate([part.reshape(*tau.shape[:-1], -1) for part in parts], axis=-1)

    def person_data(self, traits: np.ndarray, slope: np.ndarray, curve: np.ndarray) -> np.ndarray:
        """A row a person. The guide says their log likelihood is near slope·δ − δ·curve·δ / 2."""
        lower = curve[:, *np.tril_indices(self.effects)]
        return np.column_stack([np.ones(len(traits)), traits, slope, lower])

    def person(self, own: Numbers, given: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Results: δ, the shared parameters, and Γ's rows for what varies within a person.

        The person's own parameters are δ standardised by the normal posterior that their guide
        implies. That is ξ where the choices say little, and moves towards δ itself where they say
        much. Any guide gives the same posterior; a good one makes it easier to sample.
        """
        size, above, known = self.effects, iter(given), iter(data)
        shared = take(above, self.shared)
        gamma = [take(above, size) for _ in range(self.between)]
        gamma_within = take(above, size * self.within)
        take(above, size), triangle(above, size)  # τ and L matter only through the precision
        precision, half_log_det = triangle(above, size), next(above)
        present, traits = next(known), take(known, self.between)
        slope, curve = take(known, size), triangle(known, size)

        mean = [dot(traits, column) for column in zip(*gamma, strict=True)]
        pull = [s - pushed for s, pushed in zip(slope, symmetric_times(curve, mean), strict=True)]
        root = lower_root([plus(*rows) for rows in zip(precision, curve, strict=True)])
        deviation = solve(root, plus(own, solve_transposed(root, pull)))

        log_jacobian = -np.log(prod(row[-1] for row in root))
        log_normal = half_log_det - 0.5 * dot(deviation, symmetric_times(precision, deviation))
        results = [*plus(mean, deviation), *shared, *gamma_within]
        return results, present * (log_normal + log_jacobian)

    def game(self, own: Numbers, _: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Results: the family's parameters for one game, from the person's results as its own."""
        above = iter(own)
        effects, shared = take(above, self.effects), take(above, self.shared)
        for trait in data:
            effects = plus(effects, [trait * slope for slope in take(above, self.effects)])
        names = self.family.effects + self.family.shared
        raw = dict(zip(names, effects + shared, strict=True))
        return list(self.family.parameters(raw).values()), 0.0

    def round(self, own: Numbers, given: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Results: the next beliefs. The data say if the round was played, then what was seen."""
        family = self.family
        parameter_names = family.parameters(dict.fromkeys(family.effects + family.shared, 0.0))
        p = dict(zip(parameter_names, given, strict=True))
        beliefs = dict(zip(family.start(), own, strict=True))
        played, seen = data[0], dict(zip(family.columns, data[1:], strict=True))
        updated = family.update(p, beliefs, seen)
        log_chance = np.log(family.probability(p, beliefs, seen))
        return [updated[name] for name in beliefs], played * log_chance


def _correlation_cholesky(raw: Iterator[Number], size: int, lkj: Number) -> tuple[Matrix, Number]:
    """Build L from partial correlations tanh(raw), as Stan does, with its log LKJ density."""
    cholesky, log_density = [], 0.0
    for i in range(size):
        row, unexplained = [], 1.0
        for j in range(i):
            growth = np.exp(next(raw))
            tanh, sech = 1 - 2 / (square(growth) + 1), 2 * growth / (square(growth) + 1)
            row.append(unexplained * tanh)
            unexplained *= sech
            log_density += (2 * lkj + size - 2 - j) * np.log(sech)
        cholesky.append([*row, unexplained])
    return cholesky, log_density
