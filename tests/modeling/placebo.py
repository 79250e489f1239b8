"""Real choices under labels that mean nothing."""

from dataclasses import replace

import numpy as np
import pandas as pd


def relabelled(data, seed, within=None):
    """Label people a and b at random or, given a column, each person's two values of it."""
    ((task, rounds),) = ((task, data.rounds[task]) for task in data.tasks)
    codes = rounds["participant"].unique()
    swapped = pd.Series(np.random.default_rng(seed).permutation(len(codes)) % 2 == 1, codes)
    is_b = rounds["participant"].map(swapped)
    if within:
        is_b ^= rounds[within] != rounds[within].min()
    return replace(data, rounds={task: rounds.assign(condition=np.where(is_b, "b", "a"))})
