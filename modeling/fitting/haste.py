"""Responses too quick to be decisions, whose times a model of times must not use."""

from dataclasses import replace

import numpy as np
import pandas as pd

from manyarms.modeling.models.games import Games

QUICKEST = 0.2
"""Seconds. The usual cut-off: a quicker key was pressed ahead, held down or mashed. Many such times
would pass for a non-decision time near 0."""
_HASTY = "too quick"
_NEIGHBOURS, _SPELL = 10, 3
"""A response is in a spell of mashing if this many of those around it were too quick."""


def _shares(games: Games, hasty: np.ndarray) -> np.ndarray:
    return games.by_person(hasty.sum(axis=1)) / games.by_person(games.chosen.sum(axis=1)).clip(1)


def _in_spells(games: Games, hasty: np.ndarray) -> np.ndarray:
    """A response's own time has no say, so that leaving it out biases nothing."""
    own, person = pd.Series(1.0 * hasty[games.chosen]), games.person[games.chosen.nonzero()[0]]
    around = own.groupby(person).rolling(_NEIGHBOURS + 1, 1, center=True).sum().droplevel(0) - own
    spells = np.zeros_like(hasty)
    spells[games.chosen] = around >= _SPELL
    return spells


def without_haste(games: Games) -> Games:
    """Blank those times, the others in spells of them, and all of someone mostly so quick."""
    hasty = games.chosen & (games.seen["rt"] < QUICKEST)
    mostly = games.chosen & (_shares(games, hasty) > 0.5)[games.person, None]
    mashing = mostly | _in_spells(games, hasty)
    blanked = {"rt": np.where(hasty | mashing, np.nan, games.seen["rt"]), _HASTY: 1.0 * hasty}
    return replace(games, seen=games.seen | blanked, further=games.further | {_HASTY})


def haste_cautions(games: Games) -> list[str]:
    if not (hasty := games.seen.get(_HASTY, np.zeros(0))).any():
        return []
    shares = zip(games.people, _shares(games, hasty), strict=True)
    often = ", ".join(f"{code} ({share:.0%})" for code, share in shares if share > 0.1)
    return [
        f"{hasty.sum():,.0f} responses took under {QUICKEST} s, which is too quick for a decision. "
        "Their choices count, but not their times, nor the other times in a spell of them."
        + f" Check whether these participants took the task seriously: {often}."
        * bool(often)
    ]
