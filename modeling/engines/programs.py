"""The text of the Stan programs, and the data that they are given."""

from inspect import getfile
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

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
    return sizes | family.stan_settings()


def program_text(family: Family, standalone: bool = False) -> str:
    """A standalone program needs only the documented data, and gives each choice's likelihood."""
    settings = [
        (f"{'int' if isinstance(value, int) else 'real'} {name}", value)
        for name, value in _settings(family).items()
    ]
    settings += [(f"{kind} {name}", default) for name, (kind, default) in _PRIORS.items()]
    templates = Environment(
        loader=FileSystemLoader([_PROGRAMS, Path(getfile(type(family))).parent]),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    template = templates.get_template(f"{family.program}.stan")
    text = template.render(settings=settings, standalone=standalone)
    if not standalone:
        return text
    lists = {"effect": family.effects, "shared": family.shared}
    legend = [f"// {kind}[{i}]: {x}\n" for kind in lists for i, x in enumerate(lists[kind], 1)]
    return "".join(legend) + text


def study_data(games: Games, family: Family, fitted: np.ndarray | None = None) -> dict[str, Any]:
    """The documented data block. Stan counts from 1."""
    seen = games.seen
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
        "choice": seen["choice"].astype(int) + 1,
    }
    return data | family.stan_data(seen)


def model_data(family: Family, games: Games, priors: PriorArrays) -> dict[str, Any]:
    """All that a built-in program is given."""
    return study_data(games, family) | _settings(family) | priors._asdict()
