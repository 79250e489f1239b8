"""Small random games for testing models without a study."""

import numpy as np

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.models.catalogue import constants_of
from manyarms.modeling.models.games import Games
from manyarms.modeling.tasks.registry import analysis_of, built_in_analyses, task_of

CONSTANTS = {"prior_mean": 48, "prior_variance": 90, "reward_variance": 40, "safe_variance": 3}
CONSTANTS |= {"drift_variance": 6, "decay": 0.95, "centre": 53, "deadline": 1.6}


def any_family(model, arms=3, levels=()):
    """The family of a model of either built-in task."""
    analysis = analysis_of(task_of(model, list(built_in_analyses())))
    constants = {name: x for name, x in CONSTANTS.items() if name in constants_of(model)}
    arms, levels = (2, levels or (1, 6)) if analysis.level_column else (arms, ())
    return analysis.family(model, Arms(arms), levels, constants=constants)


def toy_games(family, seed=0, lengths=(12, 7, 1, 9, 12), person=(0, 0, 1, 2, 3), traits=1):
    """Unequal lengths, traits between and within people, and a session for each game."""
    rng = np.random.default_rng(seed)
    lengths, person = np.array(lengths), np.array(person)
    shape, people = (len(lengths), lengths.max()), person.max() + 1
    choice = rng.integers(family.options, size=shape)
    choice[:, 1::2] = choice[:, :-1:2]  # repeats, so that inertia matters
    seen = {"choice": choice, "reward": rng.integers(35, 66, shape)}
    if "horizon" in family.columns:
        seen = {
            "choice": choice,
            "horizon": rng.integers(len(family.levels), size=shape),
            "information": rng.integers(-1, 2, shape),
            "difference": rng.normal(0, 10, shape),
        }
        for play in range(1, 5):
            seen[f"side{play}"] = rng.integers(2, size=shape)
            seen[f"reward{play}"] = rng.integers(30, 70, shape)
    if family.timed:
        seconds = rng.lognormal(0, 0.5, shape)
        seconds[:, 2::7] = np.nan
        seen |= {
            "rt": seconds.clip(max=1.6),
            "missed": seconds > 1.6,
            "deadline": np.full(shape, 1.6),
        }
    seen |= {name: rng.integers(2, size=shape) for name in family.columns if "safe" in name}
    seen |= {"points": seen["reward"]} if "points" in family.columns else {}
    within = int(len(person) > people)
    games = Games(
        people=[f"P{i}" for i in range(people)],
        person=person,
        labels=np.ones(len(person), int),
        conditions=np.full(len(person), ""),
        sessions=np.arange(len(person)) - np.searchsorted(person, person) + 1,
        centres=np.zeros(traits + within),
        lengths=lengths,
        seen={name: values.astype(float) for name, values in seen.items()},
        rounds=np.broadcast_to(np.arange(1, shape[1] + 1), shape),
        traits=["intercept", *(f"trait{i}" for i in range(traits + within))],
        between=np.column_stack([np.ones(people), rng.normal(0, 0.5, (people, traits))]),
        within=rng.normal(0, 0.5, (len(person), within)),
    )
    return games.opening(lengths)
