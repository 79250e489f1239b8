"""The hidden states inside a fit: Table 3 and Figures 8 to 10 of Ferecatu and De Bruyn (2022)."""

import numpy as np
import pandas as pd

from manyarms.modeling.fitting.summaries import intervals
from manyarms.modeling.models.family import Family, HiddenStates, Named
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.stepping import tolerating_overflow, walk

_BINS = np.linspace(0, 1, 21)


def transition_chances(hidden: HiddenStates, raw: Named) -> dict[tuple[str, str, str], np.ndarray]:
    """Draws of each move's chance, by the reward that it follows, its origin and its target."""
    return {
        (after, *move): draws.ravel()
        for after, disappointed in (("good", False), ("disappointing", True))
        for move, draws in hidden.transitions(raw, disappointed).items()
    }


def transition_table(hidden: HiddenStates, raw: Named) -> pd.DataFrame:
    """One person's transition probabilities, summarised draw by draw."""
    chances = transition_chances(hidden, raw)
    moves = pd.DataFrame(list(chances), columns=["after", "from", "to"])
    return moves.assign(**intervals(np.stack(list(chances.values()), axis=1)))


@tolerating_overflow
def state_chances(
    family: Family, hidden: HiddenStates, raw: Named, games: Games
) -> dict[str, np.ndarray]:
    """Posterior means, each row × round × state, and whether each reward was good.

    `filtered` uses the choices up to each round, `smoothed` the whole game. `by_arm` has a further
    axis: the chance of choosing each arm in each state.
    """
    p, states = family.parameters(raw), family.states
    shape = np.broadcast_shapes(*map(np.shape, p.values()))

    def stacked(by_state: Named) -> np.ndarray:
        return np.stack([np.broadcast_to(by_state[state], shape) for state in states], axis=-1)

    filtered, emitted, good, by_arm = [], [], [], []
    for beliefs, seen in walk(family, p, games):
        filtered.append(stacked(hidden.filtered(p, beliefs, seen)))
        emitted.append(stacked(hidden.emissions(p, beliefs, seen["choice"])))
        good.append(hidden.encouraged(beliefs, seen))
        arms = [stacked(hidden.emissions(p, beliefs, float(arm))) for arm in range(family.options)]
        by_arm.append(np.stack(arms, axis=-1).mean(axis=0))

    smoothed, future = [], np.ones((*shape, len(states)))
    for t in reversed(range(len(filtered))):
        joint = filtered[t] * future
        smoothed.append((joint / joint.sum(axis=-1, keepdims=True)).mean(axis=0))
        ahead = dict(zip(states, np.moveaxis(emitted[t] * future, -1, 0), strict=True))
        future = stacked(
            {a: sum(hidden.move(p, good[t - 1], a, b) * ahead[b] for b in states) for a in states}
        )
        future = np.where((t < games.lengths)[:, None], future / future.sum(-1, keepdims=True), 1)
    return {
        "filtered": np.stack([chances.mean(axis=0) for chances in filtered], axis=1),
        "smoothed": np.stack(smoothed[::-1], axis=1),
        "by_arm": np.stack(by_arm, axis=1),
        "good": np.stack(good, axis=1),
    }


def state_tables(
    family: Family, hidden: HiddenStates, raw: Named, games: Games
) -> dict[str, pd.DataFrame]:
    chances, played = state_chances(family, hidden, raw, games), games.played
    row, t = played.nonzero()
    after = np.where(chances["good"][row, t - 1], "good", "disappointing")
    states = pd.DataFrame(
        {
            "participant": np.array(games.people)[games.person[row]],
            "game": games.labels[row],
            "round": games.rounds[played],
            "arm": games.seen["choice"][played].astype(int) + 1,
            "after": np.where(t == 0, "start", after),
        }
        | {
            f"{kind}_{state}": chances[kind][played][:, k]
            for kind in ("filtered", "smoothed")
            for k, state in enumerate(family.states)
        }
    )
    later = chances["by_arm"][played & (np.arange(played.shape[1]) > 0)]
    histograms = [
        pd.DataFrame(
            {"state": state, "arm": arm + 1, "low": _BINS[:-1], "high": _BINS[1:]}
            | {"share": np.histogram(later[:, k, arm].clip(0, 1), _BINS)[0] / max(len(later), 1)}
        )
        for k, state in enumerate(family.states)
        for arm in range(family.options)
    ]
    return {"states": states, "choice_by_state": pd.concat(histograms, ignore_index=True)}
