"""A finished fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from manyarms.modeling.models.population import Population
from manyarms.modeling.results import Results, records

if TYPE_CHECKING:
    import xarray as xr

DRAWS = "posterior.nc"


@dataclass(eq=False, repr=False)
class Fit(Results):
    """A fitted model. Check `converged` before relying on it.

    `summary` has the verdict, WAIC, hit rates and settings; `tables` has `parameters`,
    `individuals` and whatever else the model has; `posterior` is an ArviZ DataTree.
    """

    source: xr.DataTree | Path | None = None

    @cached_property
    def posterior(self) -> xr.DataTree:
        import xarray as xr

        if isinstance(self.source, xr.DataTree):
            return self.source
        return xr.load_datatree(str(self.source), engine="h5netcdf")

    @property
    def parameters(self) -> pd.DataFrame:
        return self.tables["parameters"]

    @property
    def converged(self) -> bool:
        return self.summary["converged"]

    @property
    def model(self) -> str:
        return self.summary["model"]

    def population(self) -> Population:
        """A built-in model's draws, with the chains joined."""
        draws = self.posterior.children["posterior"].dataset
        gamma, tau, correlation = (draws[name].values for name in ("gamma", "tau", "correlation"))
        shared = draws["shared"].values if "shared" in draws else tau[..., :0]
        # Correlations are stored in single precision, which can leave them a hair from definite.
        cholesky = np.linalg.cholesky(correlation + 1e-6 * np.eye(tau.shape[-1]))
        return Population(*map(np.concatenate, (shared, gamma, tau, cholesky)))

    def as_json(self) -> dict[str, Any]:
        return self.summary | {"parameters": records(self.parameters)}

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        self.posterior.to_netcdf(folder / DRAWS, engine="h5netcdf")

    @classmethod
    def open(cls, folder: Path) -> Self:
        fit = super().open(folder)
        fit.source = folder / DRAWS
        return fit
