"""The hierarchy that every family shares, level by level, in the coordinates that are sampled.

A person's effects are δ = Γᵀz + diag(τ)·L·ξ. Here z is their traits, Γ the traits' coefficients, τ
the effects' SDs, L the Cholesky factor of their correlations, and ξ is standard normal. If people
have several cells (conditions or sessions), a cell's effects are δ + Γᵀw + diag(τ_within)·ε, where
w is the cell's own traits and ε is standard normal.

The levels are `population`, `person`, `cell`, `game` and `round`. Each takes three flat lists: the
values `local` to one of its kind, those that many share from their `parent` level, and `data`.
It returns its results and its term of the log density. `layouts.py` names the lists' parts. Like a
family's functions, the levels are plain arithmetic, so that they can be traced and compiled.
"""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from manyarms.modeling.models.algebra import (
    Matrix,
    Numbers,
    add,
    inverse,
    scale,
    square,
    subtract,
    symmetric_times,
    transpose_times_self,
)
from manyarms.modeling.models.arithmetic import Number, select
from manyarms.modeling.models.family import Beliefs, Family, flat, shaped_like
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.guide import Guide
from manyarms.modeling.models.layouts import (
    CellData,
    CellResults,
    PersonData,
    PersonResults,
    PopulationParameters,
    PopulationResults,
    PriorData,
    RoundData,
    flatten,
)
from manyarms.modeling.models.population import Population
from manyarms.modeling.models.traces import AnyColumn
from manyarms.modeling.models.tracing import Term, placeholders


@dataclass(frozen=True)
class Hierarchy:
    family: Family
    n_between: int
    """How many traits vary between people, counting the intercept."""
    n_within: int
    """How many vary between one person's cells."""
    repeated: bool = False
    """Whether there is a level of cells."""

    @classmethod
    def of(cls, family: Family, games: Games) -> "Hierarchy":
        return cls(family, games.between.shape[1], games.within.shape[1], games.repeated)

    @property
    def n_effects(self) -> int:
        return len(self.family.effects)

    @property
    def n_deviations(self) -> int:
        """How many sampled parameters a cell has."""
        return self.n_effects * self.repeated

    @property
    def n_taus(self) -> int:
        return self.n_effects + self.n_deviations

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

    def size(self, games: Games) -> int:
        """How many numbers a position has."""
        people, cells = len(games.people), len(games.cell_rows)
        return self.population_size + people * self.n_effects + cells * self.n_deviations

    def population(self, local: Numbers, _: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Constrain the population's parameters, and give their log prior."""
        parameters, prior = PopulationParameters.unpack(local, self), PriorData.unpack(data, self)
        log_prior: Number = 0.0
        for k, value in enumerate(flatten([parameters.shared, parameters.gamma])):
            z = (value - prior.coefficient_mean[k]) * prior.coefficient_weight[k]
            log_prior -= 0.5 * square(z)

        # Softplus: exp would make the density so steep at large τ that the sampler diverges.
        raw_taus = parameters.raw_tau + parameters.raw_tau_within
        taus = [np.log(1 + np.exp(raw)) for raw in raw_taus]
        for k, raw in enumerate(raw_taus):
            log_jacobian = raw - taus[k]
            z = (taus[k] - prior.tau_mean[k]) * prior.tau_weight[k]
            log_prior += log_jacobian - prior.tau_rate[k] * taus[k] - 0.5 * square(z)
        tau, tau_within = taus[: self.n_effects], taus[self.n_effects :]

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
            tau_within=tau_within,
        )
        return results.pack(), log_prior + log_lkj

    def person_guide(self, parent: Numbers, data: Numbers) -> Guide:
        population, person = PopulationResults.unpack(parent, self), PersonData.unpack(data, self)
        gamma, traits, n = population.gamma, person.traits, self.n_between
        mean = _moved([0.0] * self.n_effects, traits[:n], gamma[:n])
        # Their choices speak of δ plus what their average cell adds, so the approximation does too.
        offset = _moved([0.0] * self.n_effects, traits[n:], gamma[n:])
        gradient = subtract(person.gradient_at_zero, symmetric_times(person.curvature, offset))
        own = replace(person, gradient_at_zero=gradient)
        return Guide(mean, population.precision, population.half_log_det, own)

    def person(self, local: Numbers, parent: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Turn a person's sampled parameters, `local`, into their effects δ, with δ's log prior."""
        population = PopulationResults.unpack(parent, self)
        effects, log_prior = self.person_guide(parent, data).effects(local)
        gamma = population.gamma[self.n_between :]
        results = PersonResults(effects, population.shared, gamma, population.tau_within)
        return results.pack(), log_prior

    def cell_guide(self, parent: Numbers, data: Numbers) -> Guide:
        person, cell = PersonResults.unpack(parent, self), CellData.unpack(data, self)
        mean = _moved(person.effects, cell.traits, person.gamma_within)
        weights = [1 / sd for sd in person.tau_within]
        precision = [[0.0] * k + [square(weight)] for k, weight in enumerate(weights)]
        return Guide(mean, precision, np.log(prod(weights)), cell)

    def cell(self, local: Numbers, parent: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """The same for one condition and session of a person, around that person's effects."""
        effects, log_prior = self.cell_guide(parent, data).effects(local)
        return CellResults(effects, PersonResults.unpack(parent, self).shared).pack(), log_prior

    def game(self, local: Numbers, _: Numbers, __: Numbers) -> tuple[Numbers, Number]:
        """Find the family's parameters for a game, from its cell's results."""
        cell = CellResults.unpack(local, self)
        names = self.family.effects + self.family.shared
        raw = dict(zip(names, cell.effects + cell.shared, strict=True))
        return list(self.family.parameters(raw).values()), 0.0

    def round(self, local: Numbers, parent: Numbers, data: Numbers) -> tuple[Numbers, Number]:
        """Update the beliefs, `local`, and give the log likelihood of the round's choice."""
        family, this_round = self.family, RoundData.unpack(data, self)
        p, start = self._opening(parent)
        # Constant first beliefs are in place already. Those that are parameters come in here.
        held = [
            select(this_round.first, first, belief) if isinstance(first, Term) else belief
            for first, belief in zip(flat(start), local, strict=True)
        ]
        beliefs = shaped_like(start, held)
        seen = dict(zip(family.columns, this_round.seen, strict=True))
        step = p, beliefs, AnyColumn(seen)
        likelihood = select(this_round.played, family.likelihood(*step), 1.0)
        return flat(beliefs | family.update(*step)), np.log(likelihood)

    def _opening(self, parameters: Numbers | None = None) -> tuple[Beliefs, Beliefs]:
        """A game's parameters by name, and its first beliefs."""
        raw = self.family.effects + self.family.shared
        p = self.family.parameters(dict(zip(raw, placeholders("raw", len(raw)), strict=True)))
        p = p if parameters is None else dict(zip(p, parameters, strict=True))
        return p, self.family.start(p)

    @property
    def first_beliefs(self) -> list[float]:
        return [0.0 if isinstance(x, Term) else float(x) for x in flat(self._opening()[1])]

    def population_results(self, positions: np.ndarray) -> Numbers:
        local = np.moveaxis(positions[..., : self.population_size].astype(float), -1, 0)
        any_priors = [1.0] * PriorData.length(self)  # they affect only the log density
        return self.population(list(local), [], any_priors)[0]

    def decode(self, positions: np.ndarray) -> Population:
        """The population's parameters at sampled positions, whatever their leading axes."""
        results = PopulationResults.unpack(self.population_results(positions), self)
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
        within = as_array(results.tau_within) if self.repeated else None
        return Population(as_array(results.shared), gamma, as_array(results.tau), cholesky, within)

    def encode(self, population: Population, *standardised: np.ndarray) -> np.ndarray:
        """The non-centred position of these parameters, with ξ and ε as person or cell × effect."""
        leading, cholesky = population.tau.shape[:-1], population.cholesky
        rows, columns = np.tril_indices(self.n_effects, -1)
        remaining_sd = np.sqrt(np.cumsum(cholesky[..., ::-1] ** 2, axis=-1)[..., ::-1])
        partial_correlations = cholesky[..., rows, columns] / remaining_sd[..., rows, columns]
        within = population.tau[..., :0] if population.tau_within is None else population.tau_within
        parameters = PopulationParameters.pack_arrays(
            leading,
            shared=population.shared,
            gamma=population.gamma,
            raw_tau=np.log(np.expm1(population.tau)),
            raw_correlations=np.arctanh(partial_correlations),
            raw_tau_within=np.log(np.expm1(within)),
        )
        return np.concatenate([parameters, *(x.reshape(*leading, -1) for x in standardised)], -1)


def _moved(effects: Numbers, traits: Numbers, gamma: list[Numbers]) -> Numbers:
    for trait, coefficients in zip(traits, gamma, strict=True):
        effects = add(effects, scale(trait, coefficients))
    return effects


def _correlation_cholesky(raw_correlations: Matrix, lkj: Number) -> tuple[Matrix, Number]:
    """Build L from partial correlations tanh(raw), as Stan does, with its log LKJ density."""
    cholesky, log_density, size = [], 0.0, len(raw_correlations)
    for raw_row in raw_correlations:
        row, remaining_sd = [], 1.0
        for j, raw in enumerate(raw_row):
            exp = np.exp(raw)  # one exponential serves for both
            tanh, sech = 1 - 2 / (square(exp) + 1), 2 * exp / (square(exp) + 1)
            row.append(remaining_sd * tanh)
            remaining_sd *= sech
            log_density += (2 * lkj + size - 2 - j) * np.log(sech)
        cholesky.append([*row, remaining_sd])
    return cholesky, log_density
