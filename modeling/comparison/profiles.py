"""The `profiles` call: how people with chosen traits would play, by a fitted learning model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import Source
from manyarms.modeling.diagnostics.rounds import of_choices
from manyarms.modeling.fitting import checks
from manyarms.modeling.fitting.fit import fit as fit_model
from manyarms.modeling.fitting.many import provenance, unconverged_warning
from manyarms.modeling.fitting.posterior import spread_over
from manyarms.modeling.fitting.problem import main_model
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.fitting.saved import are_current, opened, problem_of
from manyarms.modeling.fitting.summaries import intervals
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.payouts import payouts_for
from manyarms.modeling.models.stepping import best_is_known, play
from manyarms.modeling.results import Results, require_savable

_DRAWS, _PLAYERS = 100, 200


def profiles(
    source: Source,
    chosen: Sequence[Mapping[str, float]] | None = None,
    *,
    fit: Fit | Path | str | None = None,
    seed: int = 0,
) -> Results:
    """Simulate the earnings and strategies of people with these traits, the rest being average.

    Args:
        source: A study folder, a long table of choices or a `Dataset`. Only a folder keeps results.
        chosen: Each profile's trait values by name. By default, the average person, and each trait
            one SD below and above.
        fit: A fit of a learning model to these data, or its folder. By default, the main
            model is fitted.
        seed: The same seed repeats the result.

    Returns:
        A row for each profile and measure, with its 95% interval.

    >>> manyarms.profiles("my-study", [{"maximiz": 3}, {"maximiz": 7, "SSR": 6}]).table
    """
    data = opened(source)
    require_savable(data.folder, "profiles")
    fit = fit_model(source, main_model(data)) if fit is None else Fit.of(fit)
    if not all(are_current(data, [fit.summary])):
        raise ManyarmsError(
            f"That fit of {fit.model} is of other data or of an older model. Fit this study again."
        )
    problem = problem_of(data, fit.summary)
    family, games, arms = problem.family, problem.games, data.arms[fit.summary["task"]]
    if fit.summary["program"] or "reward" not in games.seen:
        raise ManyarmsError(f"Profiles need a learning model written in Python, not {fit.model}.")
    if not family.effects:
        raise ManyarmsError(
            f"Profiles need the code of {fit.model}. Write manyarms --plugin FILE profiles, or in "
            "Python define the model first."
        )
    traits = [name for name in games.traits[1:] if name not in games.interactions]
    population = fit.population()
    population = population.select(spread_over(len(population.tau), _DRAWS))
    shape = (_PLAYERS, games.rounds.shape[1])
    rows = np.resize(np.flatnonzero(games.lengths == shape[1]), _PLAYERS)
    seen = {name: values[rows] for name, values in games.seen.items()}
    unplayed = replace(
        games,
        seen=seen,
        rounds=games.rounds[rows],
        lengths=games.lengths[rows],
        conditions=games.conditions[rows],
    )

    tables = []
    for profile in chosen or _either_side(games):
        for name in profile:
            if name not in traits:
                raise unknown("trait of this fit", name, traits)
        # The same luck for every profile, so that only the traits set them apart.
        rng = np.random.default_rng(seed)
        effects = population.draw_effects(np.tile(games.design_at(profile), (_PLAYERS, 1)), rng)
        effects += population.draw_deviations(_PLAYERS, rng)
        payouts = payouts_for(games, arms.count, rng)
        assert payouts is not None
        raw = family.named(effects, population.shared[:, None])
        played, states = play(family, raw, unplayed, payouts[rows], rng)
        measures = {
            "total": played.in_points(played.seen["reward"]) * played.chosen * shape[1],
            "hit_rate": of_choices(played.seen["choice"], arms.best_in(seen)),
            "switch_rate": checks.switches(played),
        } | {state: states == k for k, state in enumerate(family.states) if family.switches}
        names = list(measures)
        if not best_is_known(arms, games):
            del measures["hit_rate"]
        means = np.stack([np.nanmean(values, axis=(1, 2)) for values in measures.values()], axis=1)
        label = ", ".join(f"{name} = {value:.3g}" for name, value in profile.items()) or "average"
        table = pd.DataFrame(intervals(means), list(measures)).reindex(names)
        tables.append(table.reset_index(names="measure"))
        tables[-1].insert(0, "profile", label)
    verdict = f"Simulated play over {shape[1]} rounds by {fit.model}." + unconverged_warning([fit])
    summary = {"verdict": verdict, "converged": fit.converged, "fits": provenance([fit])}
    found = Results(summary, {"profiles": pd.concat(tables, ignore_index=True)})
    return found.save_in(data.folder, "profiles")


def _either_side(games: Games) -> list[dict[str, float]]:
    chosen: list[dict[str, float]] = [{}]
    for name, centre, values in zip(
        games.traits[1:], games.centres, games.design.T[1:], strict=True
    ):
        if name in games.interactions:
            continue
        levels = (
            np.unique(values) if len(np.unique(values)) == 2 else values.std() * np.array([-1, 1])
        )
        chosen += [{name: round(centre + level, 6)} for level in levels]
    return chosen
