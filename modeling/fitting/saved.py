"""Where a study keeps its fits, and whether they still describe its data."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from manyarms.disk import restore_folders, swap_in
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Dataset, Source
from manyarms.modeling.data.loading import load
from manyarms.modeling.fitting.problem import Problem, Recipe
from manyarms.modeling.fitting.result import DRAWS, Fit
from manyarms.modeling.results import RECORD, Results, require_savable


def opened(source: Source) -> Dataset:
    """Only a study given by its folder keeps results. A Dataset may be a subset, or edited."""
    return replace(source, folder=None) if isinstance(source, Dataset) else load(source)


def folder_of(data: Dataset, problem: Problem) -> Path | None:
    if data.folder is None or problem.recipe is None:
        return None
    name = problem.model
    if problem.recipe.group != EVERYONE:
        name += f"@{problem.recipe.group}"
    if problem.sampling.engine == "stan" and problem.program is None:
        name += "-stan"
    # A condition's label may hold characters that a file name cannot.
    safe = re.sub(r"[^\w+@.-]", lambda found: f"%{ord(found[0]):02x}", name)
    return data.folder / "results" / "fits" / safe


def _waiting(folder: Path) -> Path:
    """Where a new fit is saved before it replaces the old one.

    If a table of the old one is open in another program, the new one waits here for the next run.
    """
    return folder.with_name(f".{folder.name}.new")


def _fit_of(problem: Problem, folder: Path) -> Fit | None:
    """The fit in this folder, unless it is missing, damaged or of another problem."""
    try:
        fit = Fit.open(folder)
    except ManyarmsError:
        return None
    return fit if fit.summary["key"] == problem.key and (folder / DRAWS).exists() else None


def reusable(data: Dataset, problem: Problem) -> Fit | None:
    """The saved fit of this problem, if any. Otherwise, check now that a new one can be saved."""
    if (folder := folder_of(data, problem)) is None:
        return None
    restore_folders(folder.parent)
    if _fit_of(problem, _waiting(folder)):
        swap_in(_waiting(folder), folder)
    if fit := _fit_of(problem, folder):
        fit.summary["left_out"] = problem.left_out
    else:
        require_savable(data.folder, f"fits/{folder.name}")
    return fit


def keep(data: Dataset, problem: Problem, fit: Fit) -> Fit:
    if folder := folder_of(data, problem):
        fit.save(_waiting(folder))
        swap_in(_waiting(folder), folder)
    return fit


def are_current(data: Dataset, summaries: Iterable[dict]) -> list[bool]:
    """For each saved fit's summary, whether the data behind it are still the study's."""

    @cache  # the fits of a comparison share a recipe
    def digest(recipe: str) -> str | None:
        try:
            return Recipe(**json.loads(recipe)).follow(data)[0].digest
        except ManyarmsError:
            return None

    return [digest(json.dumps(fit["recipe"])) == fit["data_digest"] for fit in summaries]


def saved_results(data: Dataset, name: str) -> Results | None:
    """What `compare`, `contrast`, `profiles`, `recover` or `power` last saved, if anything."""
    if data.folder is None:
        return None
    restore_folders(data.folder / "results")
    if not (data.folder / "results" / name / RECORD).exists():
        return None
    found = Results.open(data.folder / "results" / name)
    found.summary["current"] = all(are_current(data, found.summary.get("fits", [])))
    return found


def saved_fits(data: Dataset) -> dict[str, Fit]:
    """Every saved fit by its folder's name. `summary["current"]` is false if the data changed."""
    if data.folder is None:
        return {}
    restore_folders(data.folder / "results" / "fits")
    found = sorted(data.folder.glob(f"results/fits/[!.]*/{RECORD}"))
    fits = {path.parent.name: Fit.open(path.parent) for path in found}
    summaries = [fit.summary for fit in fits.values()]
    for summary, current in zip(summaries, are_current(data, summaries), strict=True):
        summary["current"] = current
    return fits
