"""The `power` call: how often a study of each size would detect a stated effect."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import Source
from manyarms.modeling.engines.sampling import WARMUP, Sampling
from manyarms.modeling.fitting.constants import Constants
from manyarms.modeling.fitting.posterior import sample
from manyarms.modeling.fitting.problem import Problem, about
from manyarms.modeling.fitting.traits import CONDITION, variables_of
from manyarms.modeling.jobs import Job, run_or_recall
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.models.registry import Model, model_name
from manyarms.modeling.planning import batches, model_free
from manyarms.modeling.planning.cost import cost_per_participant
from manyarms.modeling.planning.design import Design, Plan
from manyarms.modeling.planning.recover import check_studies
from manyarms.modeling.planning.truth import (
    PRIOR,
    PUBLISHED,
    Truth,
    Values,
    assumed_table,
    unknown_parameter,
)
from manyarms.modeling.results import Results, require_savable
from manyarms.progress import note, progress

TESTS = {"model-free": 400, "model": 40}
"""Each kind of test, and how many studies it simulates unless told otherwise."""


def power(
    source: Source,
    effect: Mapping[str, float] | None = None,
    *,
    model: Model | None = None,
    constants: Constants | None = None,
    participants: Sequence[int] = (),
    lengths: Sequence[int] = (),
    test: str = "model-free",
    measure: str | None = None,
    alpha: float = 0.05,
    studies: int | None = None,
    values: Values = PUBLISHED,
    scheduler: str | None = None,
    seed: int = 0,
    warmup: int = WARMUP,
    draws: int | None = None,
) -> Results:
    """Estimate the chance of detecting an effect, and the cost, for each size of study.

    Args:
        source: A study folder, a long table of choices or a `Dataset`. Only a folder keeps results.
        effect: True values by parameter name. The first is the one tested: a trait's
            (`rho_logit~SSR`), a condition's (`rho_logit~condition=50`), a crossed factor's
            (`rho_logit~frame=loss`), an interaction's (`rho_logit~drug=real:frame=loss`) or the
            design's (`directed[6]`). Other effects of the same trait, condition or factor are 0. By
            default, the largest published effect.
        model: A name from docs/models.md, or your own model's class, file or name. Write TASK:MODEL
            if it suits several of the study's tasks. By default, the one that suits the design.
        constants: The model's fixed numbers by name, as docs/models.md lists them. By default they
            come from the protocol, or else from the data.
        participants: The sizes to try. By default half, once and twice the design's.
        lengths: A game's rounds or numbers of games to try, as suits the task. By default, the
            design's.
        test: "model-free" for a classical test of `measure`, or "model" to fit every study.
        measure: What the model-free test looks at, such as "switch_rate". By default, the task's
            usual one.
        alpha: The significance level.
        studies: How many to simulate of each size. By default 400, or 40 if they are fitted.
        values: The other true values, as for `simulate`, but not "prior".
        scheduler: A Dask scheduler's address, to run the fits on a cluster.
        seed: The same seed repeats the result.
        warmup: Each chain's iterations before its draws.
        draws: Exactly this many for each chain. By default, sampling goes on until it converges.

    Returns:
        A row for each size and length, with its power and cost.

    >>> manyarms.power("my-study", {"exploit_gap~maximiz": 0.2}, participants=[60, 120]).table
    """
    design = Design.of(source)
    require_savable(design.data.folder, "power")
    model = model_name(model or design.main_model)
    design = design.with_constants(constants, [model])
    if test not in TESTS:
        raise unknown("test", test, TESTS)
    if not 0 < alpha < 1:
        raise ManyarmsError(f"The significance level is {alpha}. Give a fraction, such as 0.05.")
    if isinstance(values, str) and values == PRIOR:
        raise ManyarmsError("Power needs stated values, not the prior. Leave out --values.")
    check_studies(studies := TESTS[test] if studies is None else studies)
    usual = design.plan(model, np.random.default_rng(seed))
    truth = Truth(usual.family, values)
    factors, crossed = design.data.factors, design.data.crossed
    if effect and len(factors) == 1:  # its rows are named as the condition's
        effect = {x.replace(f"~{factors[0]}=", f"~{CONDITION}="): y for x, y in effect.items()}
    tested = _set_effect(truth, effect, usual)
    if measure and test == "model":
        note("--measure is not used, since --test model tests the effect itself.")
    measure = model_free.measure_for(usual.task, tested, measure)
    if design.study and test == "model-free":
        model_free.require_like_rewards(design.study, usual.task, tested)
    sampling = Sampling(seed=seed, warmup=warmup, draws=draws).lighter()
    count = len(usual.games.people)
    sizes = list(
        product(
            participants or [max(count // 2, 2), max(count, 3), 2 * max(count, 2)],
            lengths or [0],
        )
    )

    rows: list[dict[str, Any]] = []

    def played(people: int, length: int, first: int, copies: int = 0) -> tuple[Plan, Any]:
        """One study, or a batch with its deal of stimuli. Each study gets a row."""
        rng = np.random.default_rng([seed, people, length, first])
        plan = design.plan(model, rng, people, length or None)
        population, dealt = truth.population(plan.games, rng), None
        if copies:
            population = population.map(lambda part: part[None]).select(np.zeros(copies, int))
            games = batches.with_traits_shuffled(plan.games, crossed, copies, rng)
            plan, dealt = plan._replace(games=games), batches.deal(design.study, plan, copies, rng)
        plan = plan.played_by(population, rng, dealt)[0]
        size = {"participants": people, "length": int(length or usual.games.lengths.max())}
        rows.extend([size | {"cost": cost_per_participant(design, plan) * people}] * (copies or 1))
        return plan, dealt

    def fits() -> Iterator[Job]:
        for size, number in product(sizes, range(studies)):
            plan, _ = played(*size, number)
            problem = Problem(model, plan.family, plan.games, replace(sampling, seed=number))
            keys.append(
                f"{problem.key}-{Priors.names(plan.family, plan.games.traits).index(tested)}"
            )
            yield keys[-1], (problem, tested)

    total, folder = len(sizes) * studies, design.data.folder
    if fitted := test == "model":
        keys: list[str] = []
        done = run_or_recall(posterior_test, fits(), "Fitting", folder, scheduler, total)
        found = [done[key] for key in keys]
    else:
        found = []
        with progress("Simulating", total, "studies") as bar:
            for size, first in product(sizes, range(0, studies, batches.STUDIES)):
                batch = played(*size, first, copies := min(batches.STUDIES, studies - first))
                found += [{"p": p} for p in model_free.p_values(*batch, tested, measure, crossed)]
                bar.update(copies)
    results = pd.DataFrame(rows).join(pd.DataFrame(found))

    results["power"] = results["p"] < alpha
    by_size = results.groupby(["participants", "length"], as_index=False)
    table = by_size[["power", "cost", *(["converged"] if fitted else [])]].mean()
    table.insert(3, "power_se", by_size["power"].agg(batches.standard_error)["power"])
    how = f"by fitting {model}" if fitted else f"in {measure}"
    protocol = design.data.protocol
    summary = {
        "verdict": f"The chance of detecting {tested} = {truth.stated[tested]:g} {how} at the "
        f"{alpha:g} level, from {studies} simulated studies of each size.",
        "model": model,
        "task": usual.task,
        "effect": tested,
        "test": test,
        "alpha": alpha,
        "studies": studies,
        "currency": protocol.payment.currency if protocol else None,
        "values": truth.source,
        "seed": seed,
    }
    assumed = assumed_table(
        truth.population(usual.games, np.random.default_rng(seed)), usual.family, usual.games
    )
    tables = {"power": table.round({"cost": 2}), "population": assumed}
    return Results(summary | about(usual.family), tables).save_in(folder, "power")


def _set_effect(truth: Truth, effect: Mapping[str, float] | None, usual: Plan) -> str:
    """Put the effect into the truth, zero the others of its cause, and return the tested name."""
    family, traits = usual.family, usual.games.traits
    testable = {f"{name}~{trait}": trait for trait in traits[1:] for name in family.effects}
    testable |= family.design_effects
    if not testable:
        raise ManyarmsError(
            "This study has no traits or conditions to have an effect. Add an instrument "
            "or conditions to its protocol, or start from the preset study1, study2 or study3."
        )
    if not effect:
        known = [name for name in testable if truth.defaults.get(name)]
        if not known:
            example = next(iter(testable))
            raise ManyarmsError(f"State the effect to detect, such as --effect '{example}=0.5'.")
        name = max(known, key=lambda name: abs(truth.defaults[name]))
        effect = {name: round(truth.defaults[name], 3)}
    tested = next(iter(effect))
    if tested not in testable:
        raise unknown_parameter("effect", tested, testable)
    alike = [
        name
        for name, cause in testable.items()
        if variables_of(cause) == variables_of(testable[tested])
    ]
    truth.stated = dict.fromkeys(alike, 0.0) | truth.stated | dict(effect)
    return tested


def posterior_test(problem: Problem, tested: str) -> dict[str, Any]:
    """Twice the posterior's smaller tail beyond 0: below α when the central interval excludes 0."""
    posterior = sample(problem, quiet=True)
    above = float((posterior.population.reported(problem.family, problem.games)[tested] > 0).mean())
    return {"p": 2 * min(above, 1 - above), "converged": posterior.converged}
