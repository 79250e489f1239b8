"""The `contrast` call: a fit for each condition, and their posterior differences."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Source
from manyarms.modeling.engines.sampling import WARMUP, Sampling
from manyarms.modeling.fitting.fit import announce_left_out, carrying_over
from manyarms.modeling.fitting.many import fit_many, provenance, unconverged_warning
from manyarms.modeling.fitting.preparing import tasks_of
from manyarms.modeling.fitting.problem import main_model, make_problem
from manyarms.modeling.fitting.saved import opened
from manyarms.modeling.fitting.summaries import intervals
from manyarms.modeling.results import Results, require_savable
from manyarms.modeling.tasks.registry import analysis_of, task_of

_PAIRS = 10_000


def contrast(
    source: Source,
    model: str | None = None,
    *,
    carry_over: bool = False,
    traits: Sequence[str] | None = None,
    exclude: bool = True,
    scheduler: str | None = None,
    engine: str = "native",
    seed: int = 0,
    chains: int | None = None,
    warmup: int = WARMUP,
    draws: int | None = None,
) -> Results:
    """Fit each condition apart, and summarise every parameter's difference between each pair.

    Args:
        source: A study folder, a long table of choices or a `Dataset`. Only a folder keeps results.
        model: A name from docs/models.md, or TASK:MODEL if it suits several of the study's tasks.
            By default, the first task's main model.
        carry_over: Whether a later game takes its priors from the fit of the game before.
        traits: The participant columns that predict people's parameters. By default, the study's
            scores.
        exclude: Whether to leave out those who fail the task's test against chance.
        scheduler: A Dask scheduler's address, to run the fits on a cluster.
        engine: "native" or "stan". Both fit the same posterior.
        seed: The same seed repeats the result.
        chains: By default one for each core, and at least two.
        warmup: Each chain's iterations before its draws.
        draws: Exactly this many for each chain. By default, sampling goes on until it converges.

    Returns:
        A row for each parameter and pair of conditions.

    >>> manyarms.contrast("my-study3", "ewa").table
    """
    data, sampling = opened(source), Sampling(engine, seed, chains, warmup, draws)
    require_savable(data.folder, "contrast")
    model = model or main_model(data)
    task = task_of(model, tasks_of(data))
    choices = data.rounds[task]
    groups = [group for group in data.groups if (choices["condition"] == group).any()]
    if len(groups) < 2:
        raise ManyarmsError("This study has fewer than two conditions. Use `manyarms fit`.")
    if carry_over:
        position = choices.groupby("condition")["game"].mean()
        if analysis_of(task).length_unit != "rounds" or position.duplicated().any():
            raise ManyarmsError(
                "--carry-over needs conditions that are games played one after another. Leave it "
                "out, or choose an order with `manyarms fit --group LABEL --priors-from FIT`."
            )
        groups.sort(key=position.get)
    problems = [
        make_problem(data, model, sampling, group=g, traits=traits, exclude=exclude) for g in groups
    ]
    announce_left_out(problems[0])
    if carry_over:
        fits = fit_many(data, problems[:1], scheduler)
        for problem in problems[1:]:
            fits += fit_many(data, [carrying_over(fits[-1], problem)], scheduler)
    else:
        fits = fit_many(data, problems, scheduler)

    rng, family, names = np.random.default_rng(seed), problems[0].family, problems[0].games.traits
    populations = [fit.population() for fit in fits]
    kinds = [
        p.select(rng.integers(len(p.tau), size=_PAIRS)).by_kind(family, names) for p in populations
    ]
    tables = []
    for a, b in combinations(range(len(groups)), 2):
        rows = [(name, kind) for kind, named in kinds[a].items() for name in named]
        difference = np.stack([kinds[b][k][name] - kinds[a][k][name] for name, k in rows], axis=1)
        tables.append(
            pd.DataFrame(rows, columns=["name", "kind"]).assign(
                contrast=f"{groups[b]} - {groups[a]}",
                **intervals(difference),
                p_positive=(difference > 0).mean(axis=0),
                converged=fits[a].converged and fits[b].converged,
            )
        )
    summary = {
        "verdict": f"Differences in {model} between conditions." + unconverged_warning(fits),
        "model": model,
        "carry_over": carry_over,
        "fits": provenance(fits),
    }
    found = Results(summary, {"contrasts": pd.concat(tables, ignore_index=True)})
    return found.save_in(data.folder, "contrast")
