"""The true population from which simulated participants are drawn."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.population import Population, all_tau_names, gamma_names, tau_names
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.results import RECORD
from manyarms.table_files import read_table, to_numbers

PRIOR, PUBLISHED = "prior", "published"
Values = Fit | Path | str | Mapping[str, float]
"""`prior`, `published`, a fit or its folder, a file of names and values, or those as a mapping."""
_PLAIN_TAU = 0.5
_LARGEST_EFFECT = 50.0


def from_prior(family: Family, games: Games, rng: np.random.Generator) -> Population:
    hierarchy, size = Hierarchy.of(family, games), len(family.effects)
    priors = Priors().arrays(family, games.traits, games.trait_sds)

    def raw_taus(rates: np.ndarray) -> np.ndarray:
        return np.log(np.expm1(rng.exponential(1 / rates)))

    # Under LKJ the partial correlations are independent, and Beta on (-1, 1).
    shape = priors.lkj + (size - 2 - np.tril_indices(size, -1)[1]) / 2
    position = [
        rng.normal(priors.shared_mean, priors.shared_sd),
        rng.normal(priors.gamma_mean, priors.gamma_sd).ravel(),
        raw_taus(priors.tau_rate[:size]),
        np.arctanh(2 * rng.beta(shape, shape) - 1),
        raw_taus(priors.tau_rate[size : hierarchy.n_taus]),
    ]
    return hierarchy.decode(np.concatenate(position))


def assumed_table(population: Population, family: Family, games: Games) -> pd.DataFrame:
    true = population.reported(family, games)
    return pd.DataFrame({"name": list(true), "value": [float(value) for value in true.values()]})


def read_values(path: Path) -> dict[str, float]:
    table = read_table(path, required=("name", "value"))
    numbers = to_numbers(table["value"])
    if (wrong := ~np.isfinite(numbers) | table["name"].duplicated()).any():
        line = wrong.idxmax()
        raise ManyarmsError(
            f"{path}, line {line}: give each name once, with a number as its value."
        )
    return dict(zip(table["name"], numbers, strict=True))


def unknown_parameter(kind: str, name: str, known: Collection[str]) -> ManyarmsError:
    """The nearest name may be the same effect the other way round."""
    stem = name.rpartition("=")[0]
    if others := [x for x in known if stem and x.rpartition("=")[0] == stem]:
        return ManyarmsError(
            f"Unknown {kind} '{name}'. Effects are stated against the first level in sorted order, "
            f"which has none of its own. Use {' or '.join(others)}; if you meant the first level, "
            "reverse the sign."
        )
    return unknown(kind, name, known)


class Truth:
    """Whatever is not given is the published estimate; failing that, 0, or 0.5 for a τ."""

    def __init__(self, family: Family, values: Values) -> None:
        self.family, self.random = family, isinstance(values, str) and values == PRIOR
        self.defaults, self.correlation = family.published()
        self.stated: dict[str, float] = {}
        self.source = str(values) if isinstance(values, str) else "stated"
        """Where the values come from, in words."""
        if isinstance(values, Mapping):
            self.stated = dict(values)
        elif isinstance(values, Fit):
            self._take(values)
        elif (Path(values) / RECORD).exists():
            self._take(Fit.open(Path(values)))
        elif Path(values).is_file():
            self.stated, self.source = read_values(Path(values)), "a file"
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
        self.source = f"a fit of {fit.model}"
        cholesky = fit.population().cholesky
        self.correlation = (cholesky @ cholesky.mT).mean(axis=0)

    def population(self, games: Games, rng: np.random.Generator) -> Population:
        family, traits = self.family, games.traits
        if self.random:
            return from_prior(family, games, rng)
        natural = family.natural(dict.fromkeys(family.effects + family.shared, 0.0))
        known = [*Priors.names(family, traits), *natural]
        for name, value in self.stated.items():
            if name not in known:
                raise unknown_parameter("parameter", name, known)
            if not np.isfinite(value) or (name in all_tau_names(family) and value < 0):
                raise ManyarmsError(f"{name} is {value}. Give a number, and for a τ at least 0.")
        values = self.defaults | self.stated
        raw = {name: values.get(name, 0.0) for name in family.shared + family.effects}
        values |= self._with_natural_values(raw, games.scale.unit)

        def look_up(names: list[str] | np.ndarray, default: float = 0.0) -> np.ndarray:
            found = [values.get(name, default) for name in np.ravel(names)]
            return np.reshape(np.array(found, float), np.shape(names))

        size = len(family.effects)
        return Population(
            look_up(family.shared),
            look_up(gamma_names(family, traits)),
            look_up(tau_names(family), _PLAIN_TAU),
            np.linalg.cholesky(np.eye(size) if self.correlation is None else self.correlation),
            look_up(tau_names(family, "tau_within"), _PLAIN_TAU) if games.repeated else None,
        )

    def _with_natural_values(self, raw: dict[str, float], unit: float) -> dict[str, float]:
        """Meet each stated natural parameter by moving the last unbounded one that it depends on.

        If that is stated too, as in a table of estimates, it holds.
        """

        def natural(name: str, moved: str, value: float) -> float:
            with np.errstate(over="ignore"):
                return float(self.family.reported(raw | {moved: value}, unit)[name])

        settled = set(self.stated)
        for name in filter(self.stated.__contains__, self.family.natural(raw)):
            *_, own = (x for x in raw if natural(name, x, 0.0) != natural(name, x, 1.0))
            if own in settled:
                continue
            wanted, ends = self.stated[name], (-_LARGEST_EFFECT, _LARGEST_EFFECT)
            low, high = sorted(natural(name, own, end) for end in ends)
            if not low < wanted < high:
                raise ManyarmsError(
                    f"{name} is {wanted:g}. Give a number between {round(low, 9):.3g} and "
                    f"{high:.3g}, in the study's own units."
                )
            raw[own] = brentq(lambda x, n, o, w: natural(n, o, x) - w, *ends, (name, own, wanted))
            settled.add(own)
        return raw
