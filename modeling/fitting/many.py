"""Several fits of one study at once, each saved as it finishes."""

from collections.abc import Sequence
from typing import Any

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.fitting import saved
from manyarms.modeling.fitting.problem import Problem
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.fitting.solving import solve
from manyarms.modeling.jobs import run_jobs


def fit_many(data: Dataset, problems: Sequence[Problem], scheduler: str | None) -> list[Fit]:
    found = (saved.reusable(data, problem, incidental=True) for problem in problems)
    fits = {str(n): fit for n, fit in enumerate(found) if fit}
    jobs = [(str(n), (problem,)) for n, problem in enumerate(problems) if str(n) not in fits]
    for key, fit in run_jobs(solve, jobs, "Fitting", scheduler):
        fits[key] = saved.keep(data, problems[int(key)], fit, incidental=True)
    return [fits[str(n)] for n in range(len(problems))]


def provenance(fits: Sequence[Fit]) -> list[dict[str, Any]]:
    """What a result built on these fits must remember, to notice later that they are outdated."""
    kept = (
        *("model", "group", "converged", "seed", "engine", "recipe", "data_digest"),
        *("code", "program", "program_file", "model_file", "columns"),
    )
    return [{key: fit.summary[key] for key in kept if key in fit.summary} for fit in fits]


def unconverged_warning(fits: Sequence[Fit]) -> str:
    names = [f"{fit.model} ({fit.summary['group']})" for fit in fits if not fit.converged]
    return f" NOT CONVERGED, so do not rely on: {', '.join(names)}." if names else ""
