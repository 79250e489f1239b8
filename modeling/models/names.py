"""What the population parameters are called in tables, priors and files of values."""

import numpy as np

from modeling.models.family import Family


def gamma_names(family: Family, traits: list[str]) -> np.ndarray:
    """Trait × effect. An intercept goes by its effect's name."""
    slopes = [[f"{effect}~{trait}" for effect in family.effects] for trait in traits[1:]]
    return np.array([family.effects, *slopes], dtype=object)


def tau_names(family: Family) -> list[str]:
    return [f"tau:{effect}" for effect in family.effects]
