"""The logistic fit of Wilson et al. (2014), by maximum a posteriori, for all cells at once.

P(right) = logistic((ΔR + bonus · ΔI + bias) / (√2 · noise)), with bonus ~ Normal(0, 20),
noise ~ Exponential(mean 20) and a flat prior on the bias. Those figures and the limits are in the
paper's points, whose rewards have an SD of 8; a study's own units are converted.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

BONUS_SD = 20.0
NOISE_MEAN = 20.0
LIMIT = 100.0
_LOG_NOISE, _BONUS, _BIAS = range(3)
_LOWEST = np.array([np.log(1e-4), -LIMIT, -LIMIT])
_HIGHEST = np.array([np.log(LIMIT), LIMIT, LIMIT])
_STARTING_NOISES = (3.0, 20.0)  # a sparse cell can have a sharp mode and a noisy one


def choice_probability(lead: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The chance of choosing an option whose value leads by this many points."""
    return expit(lead / (np.sqrt(2) * noise))


def _cost(
    values: np.ndarray, cell: np.ndarray, trials: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's negative log posterior, its gradient, and its expected Hessian."""
    delta_reward, delta_info, right = trials
    noise, bonus, bias = np.exp(values[:, _LOG_NOISE]), values[:, _BONUS], values[:, _BIAS]
    gain = (1 / (np.sqrt(2) * noise))[cell]
    log_odds = gain * (delta_reward + bonus[cell] * delta_info + bias[cell])
    p = expit(log_odds)
    derivatives = [-log_odds, gain * delta_info, gain]

    def total(per_trial: np.ndarray) -> np.ndarray:
        return np.bincount(cell, per_trial, len(values))

    cost = total(np.logaddexp(0, log_odds) - right * log_odds)
    gradient = np.column_stack([total((p - right) * derivative) for derivative in derivatives])
    hessian = np.empty((len(values), 3, 3))
    for i, derivative in enumerate(derivatives):
        weighted = p * (1 - p) * derivative
        for j in range(i + 1):
            hessian[:, i, j] = hessian[:, j, i] = total(weighted * derivatives[j])
    cost += noise / NOISE_MEAN + (bonus / BONUS_SD) ** 2 / 2
    gradient[:, _LOG_NOISE] += noise / NOISE_MEAN
    gradient[:, _BONUS] += bonus / BONUS_SD**2
    hessian[:, _LOG_NOISE, _LOG_NOISE] += noise / NOISE_MEAN
    hessian[:, _BONUS, _BONUS] += 1 / BONUS_SD**2
    return cost, gradient, hessian


def _minimise(
    start: np.ndarray, cell: np.ndarray, trials: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fisher scoring within the bounds, halving a cell's step until its cost falls."""
    values = start.copy()
    cost, gradient, hessian = _cost(values, cell, trials)
    length, active = np.ones(len(values)), np.ones(len(values), bool)
    for _ in range(300):
        free = ~np.where(gradient > 0, values <= _LOWEST, values >= _HIGHEST)
        reduced = hessian * free[:, :, None] * free[:, None, :] + 1e-10 * np.eye(3)
        step = -np.linalg.solve(reduced, (gradient * free)[..., None])[..., 0]
        active &= -(step * gradient).sum(axis=1) * length > 1e-10
        if not active.any():
            break
        unfinished = active[cell]
        cell, trials = cell[unfinished], trials[:, unfinished]
        proposal = np.clip(values + length[:, None] * step, _LOWEST, _HIGHEST)
        new_cost, new_gradient, new_hessian = _cost(proposal, cell, trials)
        better = active & (new_cost < cost)
        values[better], cost[better] = proposal[better], new_cost[better]
        gradient[better], hessian[better] = new_gradient[better], new_hessian[better]
        length = np.where(better, np.minimum(2 * length, 1), length / 4)
    return values, cost


def _separated(cell: np.ndarray, choices: pd.DataFrame) -> np.ndarray:
    """Whether a threshold on ΔR, for each ΔI, accounts for every choice of the cell."""
    lead, right = choices["delta_reward"], choices["side"] == 1
    parts = [cell, choices["delta_info"].to_numpy()]
    overlap = lead.where(~right).groupby(parts).max() >= lead.where(right).groupby(parts).min()
    return ~overlap.groupby(level=0).any().to_numpy()


def fit_cells(choices: pd.DataFrame, by: list[str], unit: float = 1.0) -> pd.DataFrame:
    """Fit each group of free choices: a row a cell, with its `trials`, estimates and `status`.

    A `separated` cell keeps its estimates, as in the paper, but they lean on the priors. A
    cell with choices of one side only, or whose fit ends at a limit, has no estimates. `unit` is
    one of the paper's points in the study's units, which the estimates are in.
    """
    grouped = choices.groupby(by)
    cell, table = grouped.ngroup().to_numpy(), grouped.size().reset_index(name="trials")
    if table.empty:
        return table.assign(bonus=np.nan, bias=np.nan, noise=np.nan, status="")
    lead = (choices["delta_reward"] / unit).round(9)
    trials = np.array([lead, choices["delta_info"], choices["side"]], float)
    starts = [np.tile([np.log(noise), 0, 0], (len(table), 1)) for noise in _STARTING_NOISES]
    modes, costs = zip(*(_minimise(start, cell, trials) for start in starts), strict=True)
    values = np.array(modes)[np.argmin(costs, axis=0), np.arange(len(table))]
    at_limit = ((values >= _HIGHEST) | (values <= -LIMIT)).any(axis=1)
    one_sided = grouped["side"].nunique().to_numpy() == 1
    status = np.select(
        [one_sided, at_limit, _separated(cell, choices)],
        ["one side only", "at a limit", "separated"],
        "ok",
    )
    log_noise, bonus, bias = np.where((one_sided | at_limit)[:, None], np.nan, values).T
    unequal = np.bincount(cell, np.abs(choices["delta_info"])) > 0
    return table.assign(
        bonus=unit * np.where(unequal, bonus, np.nan),
        bias=unit * bias,
        noise=unit * np.exp(log_noise),
        status=status,
    )
