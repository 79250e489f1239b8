"""The `profiles` call: how people with chosen traits would play, by a fitted bandit model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import Source
from manyarms.modeling.fitting import checks
from manyarms.modeling.fitting.fit import fit as fit_model
from manyarms.modeling.fitting.many import provenance, unconverged_warning
from manyarms.modeling.fitting.posterior import spread_over
from manyarms.modeling.fitting.preparing import in_points
from manyarms.modeling.fitting.problem import Recipe
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.fitting.saved import are_current, opened
from manyarms.modeling.fitting.summaries import intervals
from manyarms.modeling.models.catalogue import family_of
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.stepping import play, resampled_payouts
from manyarms.modeling.results import Results, require_savable

_DRAWS, _PLAYERS = 100, 200


def profiles(
    source: Source,
    chosen: Sequence[Mapping[str, float]] | None = None,
    *,
    fit: Fit | None = None,
    seed: int = 0,
) -> Results:
    """Simulate the earnings and strategies of people with these traits, the rest being average.

    By default: the average person, and each trait one SD below and above, under the main model.

    >>> manyarms.profiles("my-study", [{"maximiz": 3}, {"maximiz": 7, "SSR": 6}]).table
    """
    data = opened(source)
    require_savable(data.folder, "profiles")
    fit = fit or fit_model(source, "eei-ewa")
    if fit.summary["task"] != "bandit" or fit.summary["program"]:
        raise ManyarmsError(f"Profiles need a built-in bandit model, not {fit.model}.")
    if not all(are_current(data, [fit.summary])):
        raise ManyarmsError(f"That fit of {fit.model} is of other data. Fit this study again.")
    games, family = Recipe(**fit.summary["recipe"]).follow(data)[0], family_of(fit.model, data.arms)
    centres = dict(zip(games.traits[1:], games.centres, strict=True))
    population = fit.population()
    population = population.select(spread_over(len(population.tau), _DRAWS))
    shape = (_PLAYERS, games.rounds.shape[1])
    blank = replace(games, seen={"choice": np.zeros(shape)}, rounds=np.zeros(shape))

    tables = []
    for profile in chosen or _either_side(games):
        for name in profile:
            if name not in centres:
                raise unknown("trait of this fit", name, centres)
        # The same luck for every profile, so that only the traits set them apart.
        rng = np.random.default_rng(seed)
        traits = [1.0, *(profile.get(name, centre) - centre for name, centre in centres.items())]
        effects = population.draw_effects(np.tile(traits, (_PLAYERS, 1)), rng)
        payouts = resampled_payouts(games, data.arms, shape, rng)
        raw = family.named(effects, population.shared[:, None])
        played, states = play(family, raw, blank, payouts, rng)
        measures = {
            "total": in_points(played.seen["reward"], data) * shape[1],
            "hit_rate": played.seen["choice"] == 0,
            "switch_rate": checks.switches(played),
        } | {state: states == k for k, state in enumerate(family.states) if family.switches}
        means = np.stack([values.mean(axis=(1, 2)) for values in measures.values()], axis=1)
        label = ", ".join(f"{name} = {value:.3g}" for name, value in profile.items()) or "average"
        tables.append(
            pd.DataFrame({"profile": label, "measure": list(measures)} | intervals(means))
        )
    verdict = f"Simulated play over {shape[1]} rounds by {fit.model}." + unconverged_warning([fit])
    summary = {"verdict": verdict, "converged": fit.converged, "fits": provenance([fit])}
    found = Results(summary, {"profiles": pd.concat(tables, ignore_index=True)})
    return found.save_in(data.folder, "profiles")


def _either_side(games: Games) -> list[dict[str, float]]:
    chosen: list[dict[str, float]] = [{}]
    for name, centre, values in zip(
        games.traits[1:], games.centres, games.design.T[1:], strict=True
    ):
        levels = (
            np.unique(values) if len(np.unique(values)) == 2 else values.std() * np.array([-1, 1])
        )
        chosen += [{name: round(centre + level, 6)} for level in levels]
    return chosen
