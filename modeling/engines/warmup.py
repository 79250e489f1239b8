"""Warm up in stages. After each, all chains' draws set the coordinates and the tuning anew."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from manyarms.modeling.engines import mixtures
from manyarms.modeling.engines.centring import Centring, approximate_likelihood
from manyarms.modeling.engines.chains import Chain, advance
from manyarms.modeling.engines.density import PersonValues, build, read
from manyarms.modeling.engines.hamiltonian import Metric
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.engines.starts import starting_points
from manyarms.modeling.engines.thinning import Thinning
from manyarms.modeling.engines.tuning import Tuning, metric_of
from manyarms.modeling.engines.verifying import suits_single, verified_precision
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.priors import PriorArrays

_STAGES = (0.02, 0.04, 0.08, 0.15, 0.28, 0.5, 0.9, 1.0)
"""The share of warm-up that is done when each ends. The last tunes only the step size."""
_SETTLED = 0.28
"""The stage after which the draws are checked against single precision."""
_SHORTEST_STAGE, _FEWEST_FOR_CENTRING, _MOST_DRAWS = 10, 50, 400
_PRECISION_DRAWS, _MIXTURE_DRAWS = 5, 1000
_DURATION, _DURATION_WITH_STATES = 2.5, 6.0
"""People's hidden states can swap roles, which gives long tails that take longer to cross."""
_FIRST_STEPS, _IMPATIENT_STEPS, _MOST_STEPS = 24, 32, 128
_JUMPS = 0.2
_TINY_STEP, _BLAME = 0.035, 0.01
"""Once steps are this small, a cell that upsets this share of trajectories is pinned."""


@dataclass
class Sampler:
    """The chains' places and what they have learned."""

    hierarchy: Hierarchy
    games: Games
    priors: PriorArrays
    sampling: Sampling

    def __post_init__(self) -> None:
        hierarchy, games, top = self.hierarchy, self.games, self.hierarchy.population_size
        self.rng = np.random.default_rng(self.sampling.seed)
        self.starts = starting_points(hierarchy, games, self.sampling.chain_count, self.rng)
        self.step_sizes = [0.1] * len(self.starts)
        self.game_dtype = verified_precision(hierarchy, games, self.priors, self.starts[:2])
        self._build(Centring.flat(games, hierarchy.n_effects))
        scales = (1 + abs(read(self.density, self.starts).slopes).max(axis=0)) ** -0.5
        self.tuning = Tuning(
            Metric(np.diag(scales[:top]), scales[top:]),
            _DURATION_WITH_STATES if hierarchy.family.switches else _DURATION,
            _FIRST_STEPS,
            mixtures.NONE,
            jumps=0.0,
            pinned=np.zeros(len(scales), bool),
            first_cell=len(scales) - len(games.cell_rows) * hierarchy.n_effects,
        )

    def _build(self, centring: Centring) -> None:
        """A density for each chain. Between runs, the first also serves to read draws."""
        self.centring = centring
        parts = self.hierarchy, self.games, self.priors, centring, self.game_dtype
        self.densities = [build(*parts) for _ in self.starts]
        self.density = self.densities[0]

    def chains(self, thinning: Thinning, length: int) -> list[Chain]:
        rows = thinning.storage_rows(length)
        places = zip(self.densities, self.starts, self.step_sizes, strict=True)
        return [Chain.of(*place, rows) for place in places]

    def raise_precision(self, chains: Sequence[np.ndarray]) -> bool:
        """Go to double precision if these draws need it, and say whether it did."""
        if self.game_dtype == "float64":
            return False
        few = np.concatenate([chain[:: ceil(len(chain) / _PRECISION_DRAWS)] for chain in chains])
        if not suits_single(self.hierarchy, self.games, self.density, few):
            self.game_dtype = "float64"
            self._build(self.centring)
        return self.game_dtype == "float64"

    def warm_up(self, report: Callable[[int], object]) -> None:
        done, thinning = 0, Thinning(_MOST_DRAWS)
        for share in _STAGES:
            length = round(share * self.sampling.warmup) - done
            if length < _SHORTEST_STAGE and share < 1:
                continue
            chains = self.chains(thinning, length)
            advance(chains, self.tuning, length, True, self.rng, report, before=done)
            done += length
            self.starts = np.stack([chain.points[0].position for chain in chains])
            self.step_sizes = [chain.step_size[0] for chain in chains]
            if share < 1:
                kept = chains[0].rows[thinning.kept(length)]
                draws = [chain.draws[kept[len(kept) // 5 :]] for chain in chains]
                if share == _SETTLED:
                    self.raise_precision(draws)
                if self.tuning.jumps and np.median(self.step_sizes) < _TINY_STEP:
                    self._pin(np.concatenate([x.statistics["culprit"][kept] for x in chains]))
                self._retune(np.concatenate(draws))

    @property
    def _pinned(self) -> np.ndarray:
        """A view of the tuning's, as cell × effect."""
        return self.tuning.pinned[self.tuning.first_cell :].reshape(-1, self.hierarchy.n_effects)

    def _pin(self, culprits: np.ndarray) -> None:
        """One player who never errs has a posterior so sharp that it would set everyone's steps."""
        cells = (culprits[culprits >= 0] - self.tuning.first_cell) // self.hierarchy.n_effects
        blamed = np.bincount(cells, minlength=len(self._pinned))
        self._pinned[blamed > max(_BLAME * len(culprits), 1)] = True

    def _retune(self, draws: np.ndarray) -> None:
        enough = len(draws) >= _FEWEST_FOR_CENTRING
        draws = np.concatenate([draws[:: ceil(len(draws) / _MOST_DRAWS)], self.starts])
        if enough:
            draws = self._recentre(draws)
            self.starts = draws[-len(self.starts) :]
        slopes, top = read(self.density, draws).slopes, self.hierarchy.population_size
        self.tuning = self.tuning._replace(metric=metric_of(draws, slopes, top, self.tuning.pinned))

    def _recentre(self, draws: np.ndarray) -> np.ndarray:
        """Choose new coordinates and mixtures, and return where the draws now lie."""
        hierarchy, games, size = self.hierarchy, self.games, self.hierarchy.population_size
        values, top = read(self.density, draws), draws[:, :size]
        population = hierarchy.decode(top)
        cells = approximate_likelihood(values.cell_effects, population.shared, values.gradients)
        cells = cells.pinning(self._pinned[:, 0], values.cell_effects.mean(axis=0))
        self._build(Centring.of(cells, games, population.map(lambda x: x.mean(axis=0))))

        def placed(values: PersonValues) -> np.ndarray:
            return self.centring.positions(
                hierarchy, games, top, values.effects, values.cell_effects
            )

        newcomers = population.draw_effects(games.between, self.rng)
        self._prior_draws = self._by_unit(placed(values._replace(effects=newcomers)))
        if hierarchy.repeated:
            new_cells = population.draw_rows(games, values.effects, self.rng)[:, games.cell_rows]
            people = len(games.people)
            self._prior_draws[people:] = self._by_unit(
                placed(values._replace(cell_effects=new_cells))
            )[people:]
        draws = placed(values)
        self.refit_mixtures(draws)
        self.tuning = self.tuning._replace(
            jumps=_JUMPS,
            most_steps=_MOST_STEPS if self.sampling.patient else _IMPATIENT_STEPS,
        )
        return draws

    def _by_unit(self, positions: np.ndarray) -> np.ndarray:
        """As person or cell × draw × effect."""
        own = positions[:, self.hierarchy.population_size :].astype(float)
        return own.reshape(len(own), -1, self.hierarchy.n_effects).swapaxes(0, 1).copy()

    def refit_mixtures(self, draws: np.ndarray) -> None:
        fitted = mixtures.fitted(
            self._by_unit(draws[:: ceil(len(draws) / _MIXTURE_DRAWS)]), self._prior_draws
        )
        self.tuning = self.tuning._replace(mixtures=fitted)
