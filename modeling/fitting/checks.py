"""How well a fit accounts for the choices it was fitted to: the paper's Table 4 and Figure 12."""

import numpy as np
import pandas as pd

from manyarms.modeling.models.family import Family, Named
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.stepping import tolerating_overflow, walk


@tolerating_overflow
def accuracy(family: Family, raw: Named, games: Games) -> dict[str, float]:
    """The expected hit rate and squared error of a choice drawn from the model.

    As in the paper, a state is drawn first. The filtered measures draw it knowing the choice that
    is being predicted, which flatters models with states; the plain ones look one step ahead.
    """
    p, played = family.parameters(raw), games.chosen
    totals = np.zeros((2, 2))
    for t, (beliefs, seen) in enumerate(walk(family, p, games)):
        if hidden := family.hidden_states:
            chances = hidden.emissions(p, beliefs, seen["choice"])
            weights = [beliefs, hidden.filtered(p, beliefs, seen)]
        else:
            chance = family.probability(p, beliefs, seen) + np.zeros(len(played))
            chances, weights = {"": chance}, [{"": 1.0}] * 2
        for total, weight in zip(totals, weights, strict=True):
            hit = sum(weight[state] * chance for state, chance in chances.items())
            error = sum(weight[state] * (1 - chance) ** 2 for state, chance in chances.items())
            total += [np.atleast_2d(x).mean(axis=0) @ played[:, t] for x in (hit, error)]
    names = ("hit_rate", "mse", "hit_rate_filtered", "mse_filtered")
    return dict(zip(names, map(float, totals.ravel() / played.sum()), strict=True))


def switch_rates(games: Games, switched: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Each person's rate, from [draw ×] row × round. A first round is not counted."""
    counted = counted[..., 1:]
    with np.errstate(invalid="ignore"):
        return games.by_person((switched * counted).sum(-1)) / games.by_person(counted.sum(-1))


def switches(games: Games) -> np.ndarray:
    return np.diff(games.seen["choice"], axis=-1) != 0


def by_decile(observed: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """Group people by their observed switching. `predicted` is draw × person."""
    order = np.argsort(observed, kind="stable")[: np.isfinite(observed).sum()]
    rows = []
    for decile, people in enumerate(np.array_split(order, max(1, min(10, len(order)))), start=1):
        if len(people):
            means = predicted[:, people].mean(axis=1)
            low, high = np.quantile(means, [0.025, 0.975])
            rows.append((decile, len(people), observed[people].mean(), means.mean(), low, high))
    columns = ["decile", "participants", "observed", "predicted", "low", "high"]
    return pd.DataFrame(rows, columns=columns)
