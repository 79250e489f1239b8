"""The hierarchy that every family shares, level by level, in the coordinates that are sampled.

A person's effects are δ = Γᵀz + diag(τ)·L·ξ. Here z is their traits, Γ the traits' coefficients, τ
the effects' SDs, L the Cholesky factor of their correlations, and ξ is standard normal.

The levels are `population`, `person`, `game` and `round`. Each takes three flat lists: the values
`local` to one person, game or round, those that many share from their `parent` level, and `data`.
It returns its results and its term of the log density. `layouts.py` names the lists' parts. Like a
family's functions, the levels are plain arithmetic, so that they can be traced and compiled.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from manyarms.modeling.models.algebra import (
    Matrix,
    Numbers,
    add,
    dot,
    inverse,
    reverse_cholesky,
    scale,
    solve,
    solve_transposed,
    square,
    subtract,
    symmetric_times,
    transpose_times_self,
)
from manyarms.modeling.models.family import Family, Number
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.layouts import (
    PersonData,
    PersonResults,
    PopulationParameters,
    PopulationResults,
    PriorData,
    RoundData,
    flatten,
)
from manyarms.modeling.models.population import Population


@dataclass(frozen=True)
class Hierarchy:
    family: Family
    n_between: int
    """How many traits vary between people, counting the intercept."""
    n_within: int
    """How many vary between one person's games."""

    @classmethod
    def of(cls, family: Family, games: Games) -> "Hierarchy":
        return cls(family, games.between.shape[1], games.within.shape[1])

    @property
    def n_effects(self) -> int:
        return len(self.family.effects)

    @property
    def n_shared(self) -> int:
        return len(self.family.shared)

    @property
    def n_traits(self) -> int:
        return self.n_between + self.n_within

    @property
    def n_columns(self) -> int:
        return len(self.family.columns)

    @property
    def n_coefficients(self) -> int:
        """The shared parameters and the entries of Γ: everything with a plain normal prior."""
        return self.n_shared + self.n_traits * self.n_effects

    @property
    def population_size(self) -> int:
        """How many of a position's numbers belong to the population."""
        return PopulationParameters.length(self)

    def population(self, local: Numbers, _: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Constrain the population's parameters, and give their log prior."""
        parameters, prior = PopulationParameters.unpack(local, self), PriorData.unpack(data, self)
        log_prior: Number = 0.0
        for k, value in enumerate(flatten([parameters.shared, parameters.gamma])):
            z = (value - prior.coefficient_mean[k]) * prior.coefficient_weight[k]
            log_prior -= 0.5 * square(z)

        # Softplus: exp would make the density so steep at large τ that the sampler diverges.
        tau = [np.log(1 + np.exp(raw)) for raw in parameters.raw_tau]
        for k, raw in enumerate(parameters.raw_tau):
            log_jacobian = raw - tau[k]
            z = (tau[k] - prior.tau_mean[k]) * prior.tau_weight[k]
            log_prior += log_jacobian - prior.tau_rate[k] * tau[k] - 0.5 * square(z)

        cholesky, log_lkj = _correlation_cholesky(parameters.raw_correlations, prior.lkj)
        # (diag(τ)·L)⁻¹, which turns δ − Γᵀz into ξ.
        whitening = inverse([scale(sd, row) for sd, row in zip(tau, cholesky, strict=True)])
        results = PopulationResults(
            shared=parameters.shared,
            gamma=parameters.gamma,
            tau=tau,
            cholesky=cholesky,
            precision=transpose_times_self(whitening),
            half_log_det=sum(np.log(row[-1]) for row in whitening),
        )
        return results.pack(), log_prior + log_lkj

    def person(self, local: Numbers, parent: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Turn a person's sampled parameters, `local`, into their effects δ, with δ's log prior.

        The prior times the approximation to the person's likelihood is a normal distribution, and
        what is sampled is δ standardised by it. With a flat approximation that is ξ, the
        non-centred form. The more the choices say, the nearer it comes to the centred form. Any
        approximation gives the same posterior; a good one makes it easier to sample.
        """
        population, person = PopulationResults.unpack(parent, self), PersonData.unpack(data, self)
        gamma_between = population.gamma[: self.n_between]
        gamma_within = population.gamma[self.n_between :]
        mean = [dot(person.traits, column) for column in zip(*gamma_between, strict=True)]

        # With RᵀR = precision + curvature, δ − mean = R⁻¹(local + R⁻ᵀ·gradient at the mean).
        gradient = subtract(person.gradient_at_zero, symmetric_times(person.curvature, mean))
        root = reverse_cholesky(
            [add(*rows) for rows in zip(population.precision, person.curvature, strict=True)]
        )
        deviation = solve(root, add(local, solve_transposed(root, gradient)))

        log_jacobian = -np.log(prod(row[-1] for row in root))
        squared_distance = dot(deviation, symmetric_times(population.precision, deviation))
        log_prior = population.half_log_det - 0.5 * squared_distance
        results = PersonResults(add(mean, deviation), population.shared, gamma_within)
        return results.pack(), person.present * (log_prior + log_jacobian)

    def game(self, local: Numbers, _: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Find the family's parameters for a game, from its player's results and its own traits."""
        person = PersonResults.unpack(local, self)
        effects = person.effects
        for trait, coefficients in zip(data, person.gamma_within, strict=True):
            effects = add(effects, scale(trait, coefficients))
        names = self.family.effects + self.family.shared
        raw = dict(zip(names, effects + person.shared, strict=True))
        return list(self.family.parameters(raw).values()), 0.0

    def round(self, local: Numbers, parent: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Update the beliefs, `local`, and give the log likelihood of the round's choice."""
        family, this_round = self.family, RoundData.unpack(data, self)
        parameter_names = family.parameters(dict.fromkeys(family.effects + family.shared, 0.0))
        parameters = dict(zip(parameter_names, parent, strict=True))
        beliefs = dict(zip(family.start(), local, strict=True))
        seen = dict(zip(family.columns, this_round.seen, strict=True))
        updated = family.update(parameters, beliefs, seen)
        log_likelihood = np.log(family.probability(parameters, beliefs, seen))
        return [updated[name] for name in beliefs], this_round.played * log_likelihood

    def decode(self, positions: np.ndarray) -> Population:
        """The population's parameters at sampled positions, whatever their leading axes."""
        local = np.moveaxis(positions[..., : self.population_size].astype(float), -1, 0)
        any_priors = [1.0] * PriorData.length(self)  # they affect only the log density
        results = PopulationResults.unpack(self.population(list(local), [], any_priors)[0], self)
        leading, size = positions.shape[:-1], self.n_effects

        def as_array(part: list) -> np.ndarray:
            entries = flatten(part)
            values = np.empty((*leading, len(entries)))
            for index, entry in enumerate(entries):
                values[..., index] = entry
            return values

        gamma = as_array(results.gamma).reshape(*leading, -1, size)
        cholesky = np.zeros((*leading, size, size))
        cholesky[..., *np.tril_indices(size)] = as_array(results.cholesky)
        return Population(as_array(results.shared), gamma, as_array(results.tau), cholesky)

    def encode(self, population: Population, xi: np.ndarray) -> np.ndarray:
        """The position of these parameters in the non-centred form, with ξ as person × effect."""
        leading, cholesky = population.tau.shape[:-1], population.cholesky
        rows, columns = np.tril_indices(self.n_effects, -1)
        remaining_sd = np.sqrt(np.cumsum(cholesky[..., ::-1] ** 2, axis=-1)[..., ::-1])
        partial_correlations = cholesky[..., rows, columns] / remaining_sd[..., rows, columns]
        parameters = PopulationParameters.pack_arrays(
            leading,
            shared=population.shared,
            gamma=population.gamma,
            raw_tau=np.log(np.expm1(population.tau)),
            raw_correlations=np.arctanh(partial_correlations),
        )
        return np.concatenate([parameters, xi.reshape(*leading, -1)], axis=-1)


def _correlation_cholesky(raw_correlations: Matrix, lkj: Number) -> tuple[Matrix, Number]:
    """Build L from partial correlations tanh(raw), as Stan does, with its log LKJ density."""
    cholesky, log_density, size = [], 0.0, len(raw_correlations)
    for raw_row in raw_correlations:
        row, remaining_sd = [], 1.0
        for j, raw in enumerate(raw_row):
            exp = np.exp(raw)  # tanh cannot be traced, and one exponential serves for both
            tanh, sech = 1 - 2 / (square(exp) + 1), 2 * exp / (square(exp) + 1)
            row.append(remaining_sd * tanh)
            remaining_sd *= sech
            log_density += (2 * lkj + size - 2 - j) * np.log(sech)
        cholesky.append([*row, remaining_sd])
    return cholesky, log_density
