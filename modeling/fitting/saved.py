"""Where a study keeps its fits, and whether they still describe its data.

results/fits/NAME has a model's latest fit, unless that one failed to converge where an earlier one
did. Fits with other settings are kept beside it, each as NAME~KEY.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from manyarms.disk import delete, require_closed, restore_folders, swap_in
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Dataset, Source
from manyarms.modeling.data.loading import load
from manyarms.modeling.engines.programs import data_names
from manyarms.modeling.engines.sampling import Sampling
from manyarms.modeling.fitting.code import definition_digest
from manyarms.modeling.fitting.problem import Problem, Recipe
from manyarms.modeling.fitting.result import DRAWS, Fit
from manyarms.modeling.models.catalogue import stem_of
from manyarms.modeling.models.registry import MODELS
from manyarms.modeling.results import RECORD, Results, require_savable
from manyarms.modeling.tasks.registry import bare_model
from manyarms.tasks.settings import read_text

ASIDE = "~"
DATA, MODEL = "data", "model"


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


def _fits_at(main: Path) -> dict[Path, Fit]:
    """The whole fits in this folder and beside it."""
    fits = {}
    for folder in (main, *sorted(main.parent.glob(f"{main.name}{ASIDE}*"))):
        with suppress(ManyarmsError):
            if (folder / DRAWS).exists():
                fits[folder] = Fit.without_draws(folder)
    return fits


def _free_name(main: Path, key: str) -> Path:
    folder = main.with_name(f"{main.name}{ASIDE}{key[:6]}")
    while folder.exists():
        folder = folder.with_name(f"{folder.name}+")
    return folder


def _remove(folder: Path, fit: Fit) -> None:
    """Delete a fit's own files, and its folder unless the user keeps something in it."""
    delete(*(folder / name for name in fit.file_names))
    with suppress(OSError):
        folder.rmdir()


def _file(data: Dataset, problem: Problem, folder: Path, main: Path, incidental: bool) -> Path:
    """Move this problem's saved fit to where it belongs, and delete those that it supersedes.

    One that is `incidental` to a comparison does not displace the fit that the user asked for.
    """
    fits = _fits_at(main)
    fit, holder = fits.pop(folder), fits.get(main)
    outranked = (
        holder
        and holder.converged
        and (incidental or not fit.converged)
        and all(are_current(data, [holder.summary]))
    )
    if folder != main and not outranked:
        if main.exists():
            require_closed(main)
            swap_in(main, aside := _free_name(main, holder.summary["key"] if holder else "damaged"))
            if holder:
                fits[aside] = fits.pop(main)
            else:
                _remove(aside, fit)
        swap_in(folder, main)
        folder = main
    for place, other in fits.items():
        if other.summary.get("settings") == problem.settings:  # so of earlier data or code
            _remove(place, other)
    return folder


def reusable(data: Dataset, problem: Problem, *, incidental: bool = False) -> Fit | None:
    """The saved fit of this problem, if any. Otherwise, check now that a new one can be saved."""
    if (main := folder_of(data, problem)) is None:
        return None
    restore_folders(main.parent)
    for folder, fit in _fits_at(main).items():
        if fit.summary["key"] == problem.key:
            fit, now = (
                Fit.open(place := _file(data, problem, folder, main, incidental)),
                problem.origin,
            )
            reworded = any(fit.summary.get(key) != now.get(key) for key in ("model_file", "words"))
            fit.summary |= now  # other options may have led to the same fit
            if reworded:  # a researcher's file has changed, but not its arithmetic
                fit.save(place)
            return fit
    require_savable(data.folder, f"fits/{main.name}")
    return None


def keep(data: Dataset, problem: Problem, fit: Fit, *, incidental: bool = False) -> Fit:
    fit.summary |= problem.origin
    if main := folder_of(data, problem):
        # Saved aside first: if a table of the earlier fit is open, this one waits for the next run.
        fit.save(folder := _free_name(main, problem.key))
        fit.summary["saved_as"] = _file(data, problem, folder, main, incidental).name
    return fit


def problem_of(data: Dataset, summary: dict) -> Problem:
    """A saved fit's model and games, as today's data and code make them, with default priors."""
    # Version 0.1 listed by name those whom a comparison left out.
    recipe = Recipe(**{key: x for key, x in summary["recipe"].items() if key != "without"})
    sampling = Sampling(summary.get("engine", "native"))
    model, program = summary["model"], summary.get("program")
    if program is None and stem_of(bare_model(model)) in MODELS:
        return recipe.problem(data, model, sampling)
    read = data_names(program) if program else set(summary.get("columns", ()))
    return recipe.without_code(data, model, sampling, read, program)


def _change(summary: dict, now: Problem) -> str | None:
    if summary["data_digest"] != now.data_digest:
        return DATA
    if "code" not in summary:
        # Version 0.1 had other priors for traits, no deviations within people, and passed
        # divergent fits.
        divergent = summary["converged"] and "diverged" in summary.get("verdict", "")
        same_model = not divergent and (now.program is not None or len(now.games.traits) == 1)
    elif (file := summary["program_file"]) and Path(file).is_file():
        same_model = read_text(Path(file)) == summary["program"]
    elif now.program is None and not now.family.effects:  # its file has not been run
        file = summary.get("model_file")
        same_model = not file or definition_digest(file["path"], file["name"]) in (
            None,
            file["code"],
        )
    else:
        same_model = summary["code"] == now.code
    return None if same_model else MODEL


def changes(data: Dataset, summaries: Iterable[dict]) -> list[str | None]:
    """For each saved fit's summary, what has changed since: `DATA`, `MODEL` or nothing."""

    @cache  # fits that differ in their seed or priors share their games
    def problem(described: str) -> Problem | None:
        try:
            return problem_of(data, json.loads(described))
        except ManyarmsError:
            return None

    found = []
    for summary in summaries:
        kept = {
            key: summary[key] for key in ("model", "engine", "program", "columns") if key in summary
        }
        now = problem(json.dumps(kept | {"recipe": summary["recipe"]}))
        found.append(_change(summary, now) if now else DATA)
    return found


def are_current(data: Dataset, summaries: Iterable[dict]) -> list[bool]:
    return [change is None for change in changes(data, summaries)]


def saved_results(data: Dataset, name: str) -> Results | None:
    """What `compare`, `contrast`, `profiles`, `recover` or `power` last saved, if anything."""
    if data.folder is None:
        return None
    restore_folders(data.folder / "results")
    if not (data.folder / "results" / name / RECORD).exists():
        return None
    found = Results.open(data.folder / "results" / name)
    fits = found.summary.get("fits", [])
    changed = next(filter(None, changes(data, fits)), None)
    if not changed and len(groups := {fit["group"] for fit in fits}) > 1:
        played = set(data.rounds[fits[0]["recipe"]["task"]]["condition"]) - {""}
        changed = DATA if played - groups else None  # a condition that was not contrasted
    found.summary |= {"current": not changed, "changed": changed}
    return found


def saved_fits(data: Dataset) -> dict[str, Fit]:
    """Every saved fit by its folder's name, with `current` and `changed` in its summary."""
    if data.folder is None:
        return {}
    restore_folders(data.folder / "results" / "fits")
    folders = sorted(path.parent for path in data.folder.glob(f"results/fits/[!.]*/{RECORD}"))
    fits = {folder.name: Fit.without_draws(folder) for folder in folders}
    summaries = [fit.summary for fit in fits.values()]
    for summary, changed in zip(summaries, changes(data, summaries), strict=True):
        summary |= {"current": not changed, "changed": changed}
    return fits
