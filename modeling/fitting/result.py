"""A finished fit."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.models.population import Population
from manyarms.modeling.results import Results, records
from manyarms.table_files import table_bytes

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

DRAWS, ROUNDS = "posterior.nc", "rounds.csv"
_ESSENTIAL = {
    *("model", "task", "group", "verdict", "converged", "waic"),
    *("program", "key", "recipe", "data_digest"),
}
"""A saved summary that lacks any of these is damaged."""


@dataclass(eq=False, repr=False)
class Fit(Results):
    """A fitted model, from `fit` or `Fit.open`. Check `converged` before relying on it.

    Attributes:
        summary: The verdict, WAIC, hit rates and settings.
        tables: `parameters`, `individuals` and whatever else the model has, by name.
        source: The draws, or the file that they were read from.

    >>> fit = manyarms.fit("my-study", "delta")
    >>> fit.summary["waic"], fit.tables["individuals"]
    """

    source: xr.DataTree | Path | None = None
    _file: bytes | None = None
    """The file's contents, since a later fit may take its place."""

    @cached_property
    def posterior(self) -> xr.DataTree:
        """The draws, as an ArviZ DataTree.

        >>> fit.posterior["posterior"]["tau"].mean(["chain", "draw"])
        """
        import xarray as xr

        if isinstance(self.source, xr.DataTree):
            return self.source
        try:
            file = str(self.source) if self._file is None else BytesIO(self._file)
            return xr.load_datatree(file, engine="h5netcdf")
        except (OSError, ValueError):
            raise ManyarmsError(
                f"{self.source} is missing or damaged. Delete its folder and fit the model again."
            ) from None

    @property
    def parameters(self) -> pd.DataFrame:
        """A row for each population parameter: its mean, SD, 95% interval, ESS and R-hat.

        >>> fit.parameters.query("kind == 'trait'")
        """
        return self.tables["parameters"]

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """A row for each round: its values, prediction error, uncertainty and chance of the choice.

        >>> fit.rounds[["participant", "game", "round", "prediction_error"]]
        """
        from manyarms.modeling.fitting.by_round import rounds_table

        if "rounds" not in self.posterior.children:
            raise ManyarmsError("This fit was saved without values by round. Fit the model again.")
        return rounds_table(self.posterior.children["rounds"].to_dataset())

    @property
    def converged(self) -> bool:
        """Whether R-hat and bulk ESS met their limits, and at most 1% of draws diverged.

        >>> assert fit.converged, fit.summary["verdict"]
        """
        return self.summary["converged"]

    @property
    def model(self) -> str:
        """The model's name, or the file name of your own Stan program.

        >>> manyarms.simulate("my-study", fit.model, values=fit)
        """
        return self.summary["model"]

    def population(self) -> Population:
        """A built-in model's draws of `shared`, `gamma`, `tau` and `cholesky`, chains joined.

        >>> fit.population().tau.mean(axis=0)
        """
        from manyarms.modeling.fitting.posterior import population_of

        return population_of(self.posterior)

    def plot(self, kind: str = "estimates") -> Figure:
        """One of the report's figures of this fit.

        Args:
            kind: "estimates" or, if the fit has them, "trait_effects", "within_people",
                "switching", "learning", "response_times", "strategies" or "choices_by_state".

        >>> fit.plot("trait_effects").savefig("traits.pdf")
        """
        from manyarms.modeling.report.fit_plots import plot

        return plot(self, kind)

    def as_json(self) -> dict[str, Any]:
        """The summary and the parameters, as `manyarms fit --json` prints them.

        >>> json.dumps(fit.as_json())
        """
        return self.summary | {"parameters": records(self.parameters)}

    @property
    def file_names(self) -> list[str]:
        return [*super().file_names, DRAWS, ROUNDS]

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        self.posterior.to_netcdf(folder / DRAWS, engine="h5netcdf")
        if "rounds" in self.posterior.children:
            table = self.rounds.assign(converged=self.converged)
            (folder / ROUNDS).write_bytes(table_bytes(table))

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        """Read a saved fit.

        Args:
            folder: One of those under a study's results/fits.

        >>> manyarms.Fit.open("my-study/results/fits/delta").parameters
        """
        fit = cls.without_draws(Path(folder))
        fit._file = b""
        with suppress(OSError):  # its tables are of use without them
            fit._file = Path(folder, DRAWS).read_bytes()
        return fit

    @classmethod
    def of(cls, fit: Fit | Path | str) -> Fit:
        return fit if isinstance(fit, Fit) else cls.open(fit)

    @classmethod
    def without_draws(cls, folder: Path) -> Self:
        """For looking through many fits. `posterior` reads whatever is in the folder by then."""
        try:
            fit = super().open(folder)
            whole = fit.summary.keys() >= _ESSENTIAL and "parameters" in fit.tables
        except (AttributeError, KeyError, TypeError, ValueError):  # JSON of another shape
            whole = False
        if not whole:
            raise ManyarmsError(
                f"{folder} is not a saved fit, or is damaged. Check the path, or delete the "
                "folder and fit the model again."
            )
        fit.source, fit.summary["saved_as"] = folder / DRAWS, folder.name
        return fit
