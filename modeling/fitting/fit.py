"""The `fit` call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import EVERYONE, Source
from manyarms.modeling.engines.sampling import WARMUP, Sampling
from manyarms.modeling.fitting import saved
from manyarms.modeling.fitting.constants import Constants, names_in, require_known
from manyarms.modeling.fitting.deadlines import DEADLINE
from manyarms.modeling.fitting.problem import Problem, main_model, make_problem
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.models.registry import Model, model_name
from manyarms.progress import note


def fit(
    source: Source,
    model: Model | None = None,
    *,
    constants: Constants | None = None,
    engine: str = "native",
    group: str = EVERYONE,
    traits: Sequence[str] | None = None,
    priors: Mapping[str, float | tuple[float, float]] | None = None,
    priors_from: Fit | Path | str | None = None,
    stan: Path | str | None = None,
    exclude: bool = True,
    seed: int = 0,
    chains: int | None = None,
    warmup: int = WARMUP,
    draws: int | None = None,
) -> Fit:
    """Fit a hierarchical model, or reuse the study's saved fit if nothing has changed.

    A fit with other settings is kept beside the earlier ones.

    Args:
        source: A study folder, a long table of choices or a `Dataset`. Only a folder keeps results.
        model: A name from docs/models.md, or your own model's class, file or name. Write TASK:MODEL
            if it suits several of the study's tasks. By default, the one that suits the design.
        constants: The model's fixed numbers by name, as docs/models.md lists them. By default they
            come from the protocol, or else from the data.
        engine: "native" or "stan". Both fit the same posterior.
        group: A condition's label, to use only its games.
        traits: The participant columns that predict people's parameters. By default, the study's
            scores, conditions and sessions. "age*condition" adds an interaction.
        priors: Settings such as `{"trait_sd": 0.5}`, and (mean, SD) pairs by parameter name.
        priors_from: An earlier fit of the same model, or its folder, whose posterior gives the
            priors.
        stan: The path of your own Stan program. `model` then only picks the task.
        exclude: Whether to leave out those who fail the task's test against chance.
        seed: The same seed repeats the result.
        chains: By default one for each core, and at least two.
        warmup: Each chain's iterations before its draws.
        draws: Exactly this many for each chain. By default, sampling goes on until it converges.

    Returns:
        The fit. Check its `converged` before relying on it.

    >>> result = manyarms.fit("my-study", "ewa", seed=1)
    >>> result.converged, result.parameters
    """
    data = saved.opened(source)
    sampling = Sampling("stan" if stan else engine, seed, chains, warmup, draws)
    if stan and (priors or priors_from):
        raise ManyarmsError(f"Priors for {stan} belong in that file. Leave out the prior options.")
    chosen, model = bool(model or stan), model_name(model) if model else main_model(data)
    problem = make_problem(
        data,
        model,
        sampling,
        Priors.from_settings(priors or {}),
        Path(stan) if stan else None,
        group=group,
        traits=traits,
        exclude=exclude,
        constants=require_known(constants, [DEADLINE] if stan else names_in([model])),
    )
    if priors_from is not None:
        problem = carrying_over(Fit.of(priors_from), problem)
    reused = saved.reusable(data, problem)  # first, since it may refuse a read-only study
    if not chosen:
        note(f"{model} is the usual model for this design. Others may suit it better: see --model.")
    announce([problem], problem.model)
    if reused:
        place = f"results/fits/{reused.summary['saved_as']}"
        note(f"Reusing the saved fit in {place}: its data, code and settings are the same.")
        return reused
    from manyarms.modeling.fitting.solving import solve

    return saved.keep(data, problem, solve(problem, quiet=False))


def announce(problems: Sequence[Problem], name: str) -> None:
    """Say who is left out of these problems, which have the same people, and give their notes."""
    problem = problems[-1]
    for reason in dict.fromkeys(problem.left_out.values()):
        codes = [code for code, why in problem.left_out.items() if why == reason]
        who = f"participant{'s' * (len(codes) > 1)} {', '.join(codes)}"
        note(f"Left out of {name} ({reason}): {who}")
    for sentence in dict.fromkeys(sentence for each in problems for sentence in each.notes):
        note(sentence)


def carrying_over(earlier: Fit, problem: Problem) -> Problem:
    """Give each population parameter a normal prior with its earlier posterior mean and SD."""
    if earlier.model != problem.model:
        raise ManyarmsError(
            f"The earlier fit is of {earlier.model}, not {problem.model}. Use the same model."
        )
    if not earlier.converged:
        note(f"The fit of {earlier.model} that gives these priors did not converge.")
    wanted = Priors.names(problem.family, problem.games.traits)
    rows = earlier.parameters[earlier.parameters["name"].isin(wanted)]
    normal = {name: (mean, sd) for name, mean, sd in rows[["name", "mean", "sd"]].to_numpy()}
    return replace(
        problem, priors=replace(problem.priors, normal={**normal, **problem.priors.normal})
    )
