"""The true population from which simulated participants are drawn."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.population import Population, gamma_names, tau_names
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.results import RECORD
from manyarms.table_files import read_table, to_numbers

PRIOR, PUBLISHED = "prior", "published"
Values = Fit | Path | str | Mapping[str, float]
"""`prior`, `published`, a fit or its folder, a file of names and values, or those as a mapping."""
_PLAIN_TAU = 0.5


def from_prior(family: Family, traits: list[str], rng: np.random.Generator) -> Population:
    priors, size = Priors().arrays(family, traits), len(family.effects)
    # Under LKJ the partial correlations are independent, and Beta on (-1, 1).
    shape = priors.lkj + (size - 2 - np.tril_indices(size, -1)[1]) / 2
    position = [
        rng.normal(priors.shared_mean, priors.shared_sd),
        rng.normal(priors.gamma_mean, priors.gamma_sd).ravel(),
        np.log(np.expm1(rng.exponential(1 / priors.tau_rate))),
        np.arctanh(2 * rng.beta(shape, shape) - 1),
    ]
    return Hierarchy(family, len(traits), 0).decode(np.concatenate(position))


def read_values(path: Path) -> dict[str, float]:
    table = read_table(path, required=("name", "value"))
    numbers = to_numbers(table["value"])
    if (wrong := ~np.isfinite(numbers) | table["name"].duplicated()).any():
        line = wrong.idxmax()
        raise ManyarmsError(
            f"{path}, line {line}: give each name once, with a number as its value."
        )
    return dict(zip(table["name"], numbers, strict=True))


class Truth:
    """Whatever is not given is the published estimate; failing that, 0, or 0.5 for a τ."""

    def __init__(self, family: Family, values: Values) -> None:
        self.family, self.random = family, isinstance(values, str) and values == PRIOR
        self.defaults, self.correlation = family.published()
        self.stated: dict[str, float] = {}
        if isinstance(values, Mapping):
            self.stated = dict(values)
        elif isinstance(values, Fit):
            self._take(values)
        elif (Path(values) / RECORD).exists():
            self._take(Fit.open(Path(values)))
        elif Path(values).is_file():
            self.stated = read_values(Path(values))
        elif values not in (PRIOR, PUBLISHED):
            raise ManyarmsError(
                f"There are no values at {values}. Give {PRIOR}, {PUBLISHED}, a folder under "
                "results/fits, or a CSV file with the columns name and value."
            )

    def _take(self, fit: Fit) -> None:
        intercepts = fit.parameters.query("kind == 'intercept'")["name"].tolist()
        if intercepts != self.family.effects:
            raise ManyarmsError(f"Those values are from a fit of {fit.model}. Use that model.")
        self.defaults = dict(fit.parameters[["name", "mean"]].to_numpy())
        cholesky = fit.population().cholesky
        self.correlation = (cholesky @ cholesky.mT).mean(axis=0)

    def population(self, traits: list[str], rng: np.random.Generator) -> Population:
        family = self.family
        if self.random:
            return from_prior(family, traits, rng)
        for name, value in self.stated.items():
            if name not in Priors.names(family, traits):
                raise unknown("parameter", name, Priors.names(family, traits))
            if not np.isfinite(value) or (name in tau_names(family) and value < 0):
                raise ManyarmsError(f"{name} is {value}. Give a number, and for a τ at least 0.")
        values = self.defaults | self.stated

        def look_up(names: list[str] | np.ndarray, default: float = 0.0) -> np.ndarray:
            found = [values.get(name, default) for name in np.ravel(names)]
            return np.reshape(np.array(found, float), np.shape(names))

        size = len(family.effects)
        return Population(
            look_up(family.shared),
            look_up(gamma_names(family, traits)),
            look_up(tau_names(family), _PLAIN_TAU),
            np.linalg.cholesky(np.eye(size) if self.correlation is None else self.correlation),
        )
