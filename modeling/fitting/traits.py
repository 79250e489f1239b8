"""From the names of traits, conditions and their interactions to the columns of a design."""

from collections.abc import Iterable, Sequence
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import in_label_order
from manyarms.modeling.models.games import Games

CONDITION, SESSION, POSITION = "condition", "session", "position"
MAX_TRAITS = 40

Term = tuple[str, ...]
"""One variable, or those of an interaction."""


def with_their_parts(given: Iterable[Sequence[str]]) -> list[Term]:
    """An interaction brings the terms that it is made of.

    Without those, its meaning would depend on where each trait has its zero.
    """
    terms: dict[frozenset[str], Term] = {}
    for names in map(dict.fromkeys, given):
        for size in range(1, len(names) + 1):
            for term in combinations(names, size):
                terms.setdefault(frozenset(term), term)
    return sorted(terms.values(), key=len)


def terms_of(written: Sequence[str], variables: Sequence[str]) -> list[Term]:
    """Read `a`, `a:b` and `a*b`, with their parts."""
    given = []
    for text in written:
        parts = [text] if text in variables else text.replace("*", ":").split(":")
        given.append([part if part in variables else part.strip() for part in parts])
        for name in given[-1]:
            if name not in variables:
                raise unknown("trait", name, variables)
    return with_their_parts(given)


class Columns(NamedTuple):
    """The parts of `Games` that have these names, and row × trait `values`, centred."""

    values: pd.DataFrame
    centres: dict[str, float]
    trait_sds: dict[str, float]
    interactions: dict[str, Term]
    dropped_traits: dict[str, str]


def varies_within(values: pd.DataFrame, person: np.ndarray) -> pd.Series:
    return (values.groupby(person).nunique() > 1).any()


def columns_of(terms: Sequence[Term], variables: pd.DataFrame, person: np.ndarray) -> Columns:
    """`variables` has a row for each game. An interaction is the product of centred columns."""
    values: dict[str, pd.Series] = {}
    centres: dict[str, float] = {}
    sds, interactions, dropped = {}, {}, {}
    names: dict[str, list[str]] = {}
    for name in (term[0] for term in terms if len(term) == 1):
        own = _indicators(variables[name]) if variables[name].nunique() > 1 else pd.DataFrame()
        names[name] = list(own.columns)
        if own.empty:
            dropped[name] = "it is the same for everyone"
        elif own.shape[1] > MAX_TRAITS:
            raise _too_many(own.shape[1])
        else:
            units = own if varies_within(own, person).any() else own.groupby(person).first()
            centres |= units.mean().to_dict()
            values |= dict((own - units.mean()).items())
            if name in own:
                sds[name] = float(units[name].std())
    for term in (term for term in terms if len(term) > 1):
        if constant := [name for name in term if name in dropped]:
            dropped[":".join(term)] = f"{constant[0]} is the same for everyone"
        for parts in product(*(names[name] for name in term)):
            name = ":".join(parts)
            values[name] = prod((values[part] for part in parts[1:]), start=values[parts[0]])
            centres[name], interactions[name] = 0.0, parts
            if any(part in sds for part in parts):
                sds[name] = prod(sds.get(part, 1.0) for part in parts)
            if len(values) > MAX_TRAITS:
                raise _too_many(sum(prod(len(names[x]) for x in each) for each in terms))
    if len(values) > MAX_TRAITS:
        raise _too_many(len(values))
    return Columns(pd.DataFrame(values, variables.index), centres, sds, interactions, dropped)


def _indicators(values: pd.Series) -> pd.DataFrame:
    """A number is its own column. A category has one for each level after its first."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float).to_frame()
    text = values.astype(str)
    levels = in_label_order(text.unique())
    return pd.DataFrame({f"{values.name}={level}": 1.0 * (text == level) for level in levels[1:]})


def _too_many(count: int) -> ManyarmsError:
    return ManyarmsError(
        f"The traits make {count} columns, counting each category; the limit is {MAX_TRAITS}. "
        "Use fewer, and check that numbers have not been read as text."
    )


def condition_values(games: Games) -> dict[str, dict[str, float]]:
    """Each condition's indicators, for `Games.design_at`: its own, or those of its factors' levels.

    It is empty unless some are among the traits.
    """
    labels = in_label_order(np.unique(games.conditions).tolist())
    found: dict[str, dict[str, float]] = {label: {} for label in labels}
    for name, column in zip(games.traits[1:], (games.design[:, 1:] + games.centres).T, strict=True):
        variable, _, level = name.partition("=")
        marks = {x: level in ([x] if variable == CONDITION else x.split("/")) for x in labels}
        # A person's own trait may have a level of the same name, but then marks other rows.
        if (
            level
            and variable != SESSION
            and np.allclose(column, [marks[x] for x in games.conditions])
        ):
            for label, mark in marks.items():
                found[label][name] = float(mark)
    return {label: values for label, values in found.items() if values}


def variables_of(trait: str) -> list[str]:
    """`drug=b:frame=loss` is made of `drug` and `frame`."""
    return [part.partition("=")[0] for part in trait.split(":")]
