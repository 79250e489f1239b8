"""Optimal play of Gaussian arms with fixed means: always take the arm with the highest index.

An arm's index is its posterior mean plus `sd` × ν(n), where n is its plays plus the one
observation that the prior is worth. Rules differ only in ν:

- `exact`: the Gittins index (Gittins and Jones 1979), by backward induction.
- `approximate`: the closed form of Brezzi and Lai, as Ferecatu and De Bruyn (2022) used it.
- `finite`: the same induction, undiscounted, over the rounds that remain.
"""

from dataclasses import dataclass
from functools import cache
from itertools import permutations
from math import ceil, log
from typing import Literal, get_args

import numpy as np

from manyarms.errors import ManyarmsError, unknown

Rule = Literal["exact", "approximate", "finite"]

DISCOUNT = 0.99
MAX_FINITE_ROUNDS = 1000  # the finite-horizon table grows with the square of the rounds
_MAX_LOOKAHEAD = 20_000
_ALL_ORDERS_UP_TO = 5  # arms
_SAMPLED_ORDERS = 120


def _induct(
    option: np.ndarray, grid: np.ndarray, n: int, discount: float, rounds_worth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Step back from n + 1 observations to n, for each row. Returns (option value, ν).

    The arm competes with a sure reward. `grid` is the arm's lead over it, in posterior SDs, and
    `option` is what the right to retire adds to playing for ever, in the same units.
    `rounds_worth` is the discounted number of rounds left, this one included.
    """
    points, step = len(grid), grid[1] - grid[0]
    # One more reward changes the arm's lead by a Gaussian amount. The linear interpolation below
    # already adds a variance of step² / 6, so that much is left out here.
    variance = max(1 / n - step**2 / 6, 0)
    frequency = 2 * np.pi * np.fft.rfftfreq(2 * points, step)
    spectrum = np.fft.rfft(np.hstack([option, option[:, ::-1]]))
    blurred = np.fft.irfft(spectrum * np.exp(-variance * frequency**2 / 2))

    shrink = np.sqrt(n / (n + 1))
    place = np.interp(grid / shrink, grid, np.arange(points))
    left = place.astype(int)
    play_on = blurred[:, left] * (1 - (place - left)) + blurred[:, left + 1] * (place - left)
    play_on *= discount * shrink
    retire = -rounds_worth[:, None] * grid

    gain = play_on - retire
    rows, first = np.arange(len(gain)), np.argmax(gain > 0, axis=1)
    below, above = gain[rows, first - 1], gain[rows, first]
    indifference = grid[first] - step * above / (above - below)
    return np.maximum(play_on, retire), np.maximum(-indifference, 0) / np.sqrt(n)


def unsuited(means: np.ndarray, forced: bool) -> str:
    """Why no index applies to games with these means, as game × round × arm; or "" if one does."""
    if np.ptp(means, axis=1).any():
        return "the arms’ means change within a game"
    return "some rounds are forced" if forced else ""


def _check_discount(discount: float) -> None:
    if not 0 < discount < 1:
        raise ManyarmsError(f"The discount is {discount}. Give a value between 0 and 1, like 0.99.")


@cache
def _exact_table(observations: int, discount: float) -> np.ndarray:
    grid = np.linspace(-10, 4, 1280)
    worth = np.array([1 / (1 - discount)])
    lookahead = min(ceil(log(1e-4) / log(discount)), _MAX_LOOKAHEAD)
    option = np.maximum(-worth[:, None] * grid, 0)
    bonus = np.empty(observations + lookahead)
    for n in range(len(bonus), 0, -1):
        option, (bonus[n - 1],) = _induct(option, grid, n, discount, worth)
    return bonus[:observations]


def exact_bonus(observations: int, discount: float = DISCOUNT) -> np.ndarray:
    """The Gittins index ν(n) of a standard Gaussian arm, for n = 1 … `observations`."""
    _check_discount(discount)
    # Rounding up lets games of different lengths share one induction.
    return _exact_table(ceil(observations / 200) * 200, discount)[:observations].copy()


def approximate_bonus(observations: int, discount: float = DISCOUNT) -> np.ndarray:
    """The closed-form approximation of ν(n). It is far too large for small n."""
    _check_discount(discount)
    n = np.arange(1, observations + 1)
    s = 1 / (-n * log(discount))
    large = np.maximum(s, 15)
    boundary = np.select(
        [s <= 0.2, s <= 1, s <= 5, s <= 15],
        [np.sqrt(s / 2), 0.49 - 0.11 / s**0.5, 0.63 - 0.26 / s**0.5, 0.77 - 0.58 / s**0.5],
        np.sqrt(2 * np.log(large) - np.log(np.log(large)) - log(16 * np.pi)),
    )
    return (np.sqrt(s / 2) + boundary) / (2 * np.sqrt(n)) - 0.583 / (n * np.sqrt(1 + 1 / n))


@cache
def finite_bonus(rounds: int) -> np.ndarray:
    """The finite-horizon ν as a table [n − 1, rounds left − 1], for games of up to `rounds`."""
    if rounds > MAX_FINITE_ROUNDS:
        raise ManyarmsError(
            f"The finite-horizon index handles up to {MAX_FINITE_ROUNDS} rounds, not {rounds}. "
            "Use the exact Gittins index for longer games."
        )
    grid = np.linspace(-8.5, 3.5, 320)
    bonus = np.zeros((rounds, rounds))
    option = np.zeros((0, len(grid)))
    for n in range(rounds, 0, -1):
        # Row r has r + 1 rounds left; after the last round there is nothing to retire from.
        option = np.vstack([np.zeros_like(grid), option])
        left = np.arange(1, len(option) + 1)
        option, bonus[n - 1, : len(left)] = _induct(option, grid, n, 1.0, left)
    bonus.flags.writeable = False
    return bonus


def _bonus_table(rule: Rule, rounds: int, discount: float) -> np.ndarray:
    if rule not in get_args(Rule):
        raise unknown("rule", rule, get_args(Rule))
    if rule == "finite":
        return finite_bonus(rounds)
    bonus = (exact_bonus if rule == "exact" else approximate_bonus)(rounds, discount)
    return np.broadcast_to(bonus[:, None], (rounds, rounds))


def _tie_orders(arms: int, rule: Rule) -> np.ndarray:
    """Orders of preference among tied arms, the natural order first."""
    if rule == "approximate":
        return np.arange(arms)[None]
    if arms <= _ALL_ORDERS_UP_TO:
        return np.array(list(permutations(range(arms))))
    # Every rotation of a few fixed shuffles, so that each arm is as often in each place.
    random = np.random.default_rng(0)
    shuffles = [
        np.arange(arms),
        *(random.permutation(arms) for _ in range(_SAMPLED_ORDERS // arms)),
    ]
    return np.array([np.roll(order, shift) for order in shuffles for shift in range(arms)])


@dataclass(frozen=True)
class OptimalPaths:
    """Optimal play under each order of breaking ties; arrays are [..., order, round]."""

    arms: np.ndarray
    """From 0."""
    rewards: np.ndarray


def optimal_paths(
    rewards: np.ndarray,
    *,
    prior_mean: float = 50.0,
    sd: float = 15.0,
    rule: Rule = "exact",
    discount: float = DISCOUNT,
) -> OptimalPaths:
    """Play a table of round × arm, or a stack of them, under every order of breaking ties."""
    *stack, rounds, arms = np.shape(rewards)
    tables = np.asarray(rewards, float).reshape(-1, rounds, arms)
    bonus = sd * _bonus_table(rule, rounds, discount)
    orders = _tie_orders(arms, rule)
    table, order = np.indices((len(tables), len(orders)))
    # Beliefs are kept in order of preference, so that argmax breaks ties.
    sums = np.full((*table.shape, arms), float(prior_mean))
    plays = np.zeros(sums.shape, int)
    chosen, earned = np.empty((*table.shape, rounds), int), np.empty((*table.shape, rounds))
    for now in range(rounds):
        place = np.argmax(sums / (plays + 1) + bonus[plays, rounds - now - 1], axis=-1)
        chosen[..., now] = orders[order, place]
        earned[..., now] = tables[table, now, chosen[..., now]]
        sums[table, order, place] += earned[..., now]
        plays[table, order, place] += 1
    shape = (*stack, len(orders), rounds)
    return OptimalPaths(chosen.reshape(shape), earned.reshape(shape))


def optimal_arms(
    rewards: np.ndarray,
    *,
    prior_mean: float = 50.0,
    sd: float = 15.0,
    rule: Rule = "exact",
    discount: float = DISCOUNT,
) -> np.ndarray:
    """The arm (from 0) to play in each round, ties going to the first arm."""
    paths = optimal_paths(rewards, prior_mean=prior_mean, sd=sd, rule=rule, discount=discount)
    return paths.arms[..., 0, :]


def optimal_total(
    rewards: np.ndarray,
    *,
    prior_mean: float = 50.0,
    sd: float = 15.0,
    rule: Rule = "exact",
    discount: float = DISCOUNT,
) -> np.ndarray:
    """What optimal play earns on each table, averaged over the orders of breaking ties."""
    paths = optimal_paths(rewards, prior_mean=prior_mean, sd=sd, rule=rule, discount=discount)
    return paths.rewards.sum(axis=-1).mean(axis=-1)


def index_history(
    arms: np.ndarray, rewards: np.ndarray, *, prior_mean: float, sd: float, discount: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each arm's (posterior mean, exact value of exploring) before each round of a path."""
    played = np.eye(rewards.shape[1], dtype=int)[arms]
    plays = played.cumsum(axis=0) - played
    sums = (played * rewards).cumsum(axis=0) - played * rewards
    return (prior_mean + sums) / (plays + 1), sd * exact_bonus(len(arms), discount)[plays]
