"""The text of the Stan programs, and the data that they are given."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from manyarms.modeling.engines.stan_text import (
    MISSING,
    column_type,
    identifier,
    stan_function,
    typical_parameters,
)
from manyarms.modeling.models.family import Family
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.priors import PriorArrays, Priors

_PROGRAMS = Path(__file__).parent.parent / "models" / "stan"
# The type of each prior, and its default in a program written out for editing.
_PRIORS = {
    "shared_mean": ("vector[n_shared]", "rep_vector(0, n_shared)"),
    "shared_sd": ("vector[n_shared]", "rep_vector(1, n_shared)"),
    "gamma_mean": ("matrix[traits, n_effects]", "rep_matrix(0, traits, n_effects)"),
    "gamma_sd": ("matrix[traits, n_effects]", "rep_matrix(prior_sd, n_effects)"),
    "tau_rate": ("vector[2 * n_effects]", "rep_vector(1, 2 * n_effects)"),
    "tau_mean": ("vector[2 * n_effects]", "rep_vector(0, 2 * n_effects)"),
    "tau_weight": ("vector[2 * n_effects]", "rep_vector(0, 2 * n_effects)"),
    "lkj": ("real", "2"),
}


def _settings(family: Family) -> dict[str, Any]:
    sizes = {"n_effects": len(family.effects), "n_shared": len(family.shared)}
    return sizes | (family.program_settings or {})


def program_text(family: Family, standalone: bool = False) -> str:
    """A standalone program needs only the documented data, and gives each choice's likelihood."""
    settings = [
        (f"{'int' if isinstance(value, int) else 'real'} {name}", value)
        for name, value in _settings(family).items()
    ]
    settings += [(f"{kind} {name}", default) for name, (kind, default) in _PRIORS.items()]
    templates = Environment(
        loader=FileSystemLoader(_PROGRAMS),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    text = templates.get_template(f"{family.program or 'generated'}.stan").render(
        settings=settings,
        standalone=standalone,
        family=family,
        columns=[(column_type(family, name), identifier(name)) for name in family.columns],
        typical=typical_parameters(family) if standalone else [],
        function="" if family.program else stan_function(family),
    )
    if not standalone:
        return text
    lists = {"effect": family.effects, "shared": family.shared}
    legend = [f"// {kind}[{i}]: {x}\n" for kind in lists for i, x in enumerate(lists[kind], 1)]
    legend += [
        f"// Worked into the numbers below: {n} = {x['value']}\n" for n, x in family.stated.items()
    ]
    return "".join(legend) + text


def without_comments(text: str) -> str:
    return re.sub(r"//[^\n]*|/\*.*?\*/", "", text, flags=re.DOTALL)


def data_names(text: str) -> set[str]:
    """The words in a program's data block."""
    block = re.search(r"(?:^|\})\s*data\s*\{(.*?)\}", without_comments(text), flags=re.DOTALL)
    return set(re.findall(r"\w+", block[1] if block else ""))


def study_data(games: Games, family: Family, fitted: np.ndarray | None = None) -> dict[str, Any]:
    """The documented data block. Stan counts from 1."""
    columns = {}
    for name, values in games.seen.items():
        if name in family.columns or name not in games.further:
            counted = column_type(family, name) == "int"
            columns[identifier(name)] = (
                values.astype(int) + 1 if counted else np.nan_to_num(values, nan=MISSING)
            )
    data = {
        "people": len(games.people),
        "cells": len(games.cell_rows),
        "repeated": int(games.repeated),
        "games": len(games.lengths),
        "rounds": games.rounds.shape[1],
        "options": family.options,
        "traits": len(games.traits),
        "person": games.person + 1,
        "cell": games.cell + 1,
        "length": games.lengths,
        "fitted": games.lengths if fitted is None else fitted,
        "design": games.design,
        "prior_sd": Priors().gamma_sds(games.traits, games.trait_sds),
    }
    return columns | data


def model_data(family: Family, games: Games, priors: PriorArrays) -> dict[str, Any]:
    """All that a built-in program is given."""
    return study_data(games, family) | _settings(family) | priors._asdict()
