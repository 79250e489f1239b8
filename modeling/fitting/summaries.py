"""Posterior summaries that every model has: intervals, convergence and WAIC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from manyarms.modeling.engines.sampling import (
    TOLERABLE_DIVERGENCES,
    Mixing,
    Sampling,
    diverged,
    mixing,
)

INTERVAL = 0.95
_WAIC_VARIANCE_LIMIT = 0.4


def intervals(draws: np.ndarray) -> dict[str, np.ndarray]:
    """The mean, SD and 95% highest-density interval over the first axis."""
    from arviz_stats.base import array_stats

    low, high = np.moveaxis(array_stats.hdi(draws, INTERVAL, axis=0), -1, 0)
    return {"mean": draws.mean(axis=0), "sd": draws.std(axis=0), "low": low, "high": high}


def parameter_table(kinds: Mapping[str, Mapping[str, np.ndarray]]) -> pd.DataFrame:
    """Summarise chain × draw arrays, given by kind and then by name."""
    parameters = {name: draws for kind in kinds.values() for name, draws in kind.items()}
    ess, r_hat = mixing(parameters)
    draws = np.stack([values.ravel() for values in parameters.values()], axis=1)
    columns = {"name": list(parameters), "kind": [k for k in kinds for _ in kinds[k]]}
    return pd.DataFrame(columns | intervals(draws) | {"ess_bulk": ess, "r_hat": r_hat})


def per_sd(parameters: pd.DataFrame, trait_sds: Mapping[str, float]) -> pd.DataFrame:
    """Add each numeric trait's effects for one SD of it."""
    if not trait_sds:
        return parameters
    sds = parameters["name"].str.partition("~")[2].map(trait_sds)
    return parameters.assign(
        **{f"{x}_per_sd": parameters[x] * sds for x in ("mean", "low", "high")}
    )


def convergence(
    parameters: pd.DataFrame, diverging: np.ndarray, sampling: Sampling
) -> dict[str, Any]:
    mixed = Mixing(parameters["ess_bulk"].to_numpy(), parameters["r_hat"].to_numpy())
    ess, r_hat = float(mixed.ess.min()), float(mixed.r_hat.max())
    verdict = f"Converged: R-hat at most {r_hat:.3f}, bulk ESS at least {ess:.0f}."
    failed = "NOT CONVERGED, so do not rely on these estimates:"
    if not sampling.accepts(mixed):
        remedy = (
            "Leave out --draws to sample until it converges"
            if sampling.draws
            else "The sampler's budget is spent; try another --seed, a simpler model or fewer "
            "traits"
        )
        verdict = (
            f"{failed} R-hat up to {r_hat:.3f} (needs "
            f"{sampling.max_r_hat}), bulk ESS down to {ess:.0f} (needs {sampling.min_ess}). "
            f"The slowest is {parameters['name'].iloc[np.nan_to_num(mixed.ess).argmin()]}. "
            f"{remedy}."
        )
    if diverged(diverging):
        verdict = (
            f"{failed if sampling.accepts(mixed) else verdict} {diverging.mean():.1%} of draws "
            f"diverged even with the smallest steps (needs at most {TOLERABLE_DIVERGENCES:.0%}). "
            "Try a longer --warmup, a simpler model or narrower priors."
        )
    return {
        "converged": sampling.accepts(mixed, diverging),
        "verdict": verdict,
        "min_ess_bulk": ess,
        "max_r_hat": r_hat,
        "divergences": int(diverging.sum()),
        "chains": len(diverging),
        "draws": diverging.size,
    }


def waic(log_likelihood: np.ndarray) -> dict[str, Any]:
    """WAIC on the deviance scale, with a participant as one observation."""
    draws = log_likelihood.reshape(-1, log_likelihood.shape[-1])
    penalty = draws.var(axis=0)
    pointwise = -2 * (logsumexp(draws, axis=0, b=1 / len(draws)) - penalty)
    return {
        "waic": float(pointwise.sum()),
        "waic_se": float(pointwise.std() * np.sqrt(len(pointwise))),
        "waic_unreliable_participants": int((penalty > _WAIC_VARIANCE_LIMIT).sum()),
    }
