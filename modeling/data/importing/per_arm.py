"""Columns with a value for each arm, such as mu1 and mu2: finding them, and whose each is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from string import ascii_lowercase

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.options import quoted
from manyarms.modeling.data.importing.sheet import PerArm, Sheet
from manyarms.table_files import name_key

MAX_ARMS = 100
_CHANCES = ("prob", "probability", "rewardprob", "rewardprobability", "preward", "pwin", "p")
_MEANS = ("mean", "mu", "m", "truemean", "meanreward", "rewardmean", "expectedreward", *_CHANCES)
_DRAWS = ("draw", "reward", "payoff", "payout", "outcome", "points")
STEMS = {"means": _MEANS, "draws": _DRAWS, "best": ("best",)}
_ARM_WORDS = ("", "c", "arm", "option", "opt", "machine", "deck", "bandit")
_SERIES = (
    tuple(map(str, range(MAX_ARMS))),
    tuple(map(str, range(1, MAX_ARMS + 1))),
    tuple(ascii_lowercase),
    ("left", "middle", "right"),
    ("left", "right"),
    ("l", "r"),
)


def is_a_chance(name: str) -> bool:
    return bool(re.search(r"prob|chance|^p(?!ay|oint)|p$|pwin|preward", name_key(name)))


def _patterns(role: str) -> Iterator[str]:
    for stem in STEMS[role]:
        for word in _ARM_WORDS:
            yield from (f"{stem}{word}{{}}", f"{word}{{}}{stem}")


def usual_family(spelling: Mapping[str, str], role: str, labels: Sequence[str]) -> PerArm | None:
    """`spelling` has the spare columns by their keys, and `labels` the choices in their order."""
    words = tuple(map(name_key, labels)) if all(label.isalpha() for label in labels) else ()
    for pattern in _patterns(role):
        for series in (words, *_SERIES):
            found = (spelling.get(pattern.format(each), "") for each in series)
            names = tuple(takewhile(bool, found))
            if len(names) >= (len(series) if series is words else 2) > 1:
                initials = [each[0] for each in series[: len(names)]]
                return PerArm(names, [word[0] for word in words] == initials)
    return None


def _likeliest_order(fit: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    # Where the rewards do not tell, the columns keep their order.
    return linear_sum_assignment(fit + 1e-9 * np.eye(len(fit)), maximize=True)[1]


def _summed_by_arm(values: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """Chosen arm × column."""
    return np.column_stack([np.bincount(arms, column, values.shape[1]) for column in values.T])


def draws_order(sheet: Sheet, draws: np.ndarray, arms: np.ndarray, paid: np.ndarray) -> np.ndarray:
    """Each arm's column. The rewards show it, since a chosen arm pays its draw."""
    agreeing = _summed_by_arm(np.isclose(draws, paid[:, None], rtol=1e-3), arms)
    if np.trace(agreeing) >= 0.9 * len(paid):
        return np.arange(len(agreeing))
    order = _likeliest_order(agreeing)
    if 2 * (share := agreeing[range(len(order)), order].sum() / len(paid)) < 1:
        names = ",".join(sheet.per_arm["draws"].names)
        raise ManyarmsError(
            f"{sheet.source}: only {share:.0%} of the rewards are the chosen arm's among {names}, "
            "so those are not the arms' draws. If they are its means, add --column "
            f"means={quoted(names)}. To leave them out, add --column draws=none."
        )
    return order


def means_order(means: np.ndarray, arms: np.ndarray, paid: np.ndarray) -> np.ndarray:
    """Each arm's column: its own, unless the rewards clearly follow another order."""
    own = np.arange(means.shape[1])
    if len(paid) < 30 or not means.std() or not paid.std():
        return own
    scores, standard = (means - means.mean()) / means.std(), (paid - paid.mean()) / paid.std()

    def link(order: np.ndarray) -> float:
        chosen = scores[range(len(arms)), order[arms]]
        return float(pd.Series(chosen).corr(pd.Series(standard))) if chosen.std() else 0.0

    fit = _summed_by_arm(scores * standard[:, None], arms)
    if np.array_equal(fit.argmax(axis=1), own):
        return own
    order = _likeliest_order(fit)
    return order if link(order) - link(own) > max(0.1, 5 / np.sqrt(len(paid))) else own


def in_arm_order(sheet: Sheet, role: str, arms: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """A family's values as row × arm. `arms` count from 0, in the order of the labels."""
    names = sheet.per_arm[role].names
    values = sheet.matrix(names)
    usable = ~np.isnan(arms + rewards + values.sum(axis=1))
    if sheet.ours or role == "best" or not usable.any():
        return values
    played = values[usable], arms[usable].astype(int), rewards[usable]
    if role == "draws":
        values = values[:, draws_order(sheet, *played)]
    elif role not in sheet.stated and any((order := means_order(*played)) != range(len(names))):
        raise ManyarmsError(
            f"{sheet.source}: the rewards do not follow {', '.join(names)} in the order of the "
            "choices' labels. They suggest --column "
            f"means={quoted(','.join(names[n] for n in order))}. Give that or the true order, or "
            "leave them out with --column means=none."
        )
    return values
