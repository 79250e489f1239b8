"""What a fitted model says of each round, for use as regressors."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import entr

from manyarms.modeling.models.arithmetic import pick
from manyarms.modeling.models.family import Family, Named
from manyarms.modeling.models.games import Games
from manyarms.modeling.models.stepping import forecast, of_choice, tolerating_overflow, walk
from manyarms.tasks.schedule import by_arm

_WHOSE = ("participant", "condition", "session")
_USUAL = ("value", "uncertainty", "prediction_error", "chance", "entropy")
_OF_THE_CHOICE = ("arm", "reward", "drift", *_USUAL[:-1])
_TAKEN = (
    *_WHOSE,
    "game",
    "round",
    "trial",
    "arm",
    "reward",
    "chance",
    "entropy",
    "played",
    "row",
    "place",
    "converged",
)
_ROUNDS_PROBED = 30


def _expects_rewards(family: Family, p: Named, beliefs: Named, seen: Named) -> bool:
    """Whether a reward equal to the chosen arm's `value` would leave that as it is.

    If not, as when values are utilities, the reward less the value is no prediction error.
    """
    if not isinstance(beliefs.get("value"), list):
        return False
    expected = pick(beliefs["value"], seen["choice"])
    learned = family.update(p, beliefs, {**seen, "points": expected, "reward": expected})
    return "value" in learned and np.allclose(pick(learned["value"], seen["choice"]), expected)


@tolerating_overflow
def round_values(family: Family, raw: Named, games: Games) -> dict[str, np.ndarray]:
    """Posterior means, as row × round. All but the prediction error are from before the reward."""
    p, shape = family.parameters(raw), np.broadcast_shapes(*map(np.shape, raw.values()))
    steps: list[dict[str, np.ndarray]] = []
    of_rewards = True
    for beliefs, seen in walk(family, p, games):
        chances = forecast(family, p, beliefs, seen)
        found = {
            "chance": of_choice(chances, seen["choice"]),
            "entropy": entr(chances).sum(axis=-1),
        }
        if family.own and of_rewards and len(steps) < _ROUNDS_PROBED:
            of_rewards = _expects_rewards(family, p, beliefs, seen)
        for name, x in family.regressors(p, beliefs, seen).items():
            name = f"own_{name}" if name in _TAKEN else name.replace(" ", "_")
            each = (
                {f"{name}{k}": y for k, y in enumerate(x, 1)} if isinstance(x, list) else {name: x}
            )
            found = each | found
        steps.append({name: np.broadcast_to(x, shape).mean(axis=0) for name, x in found.items()})
    values = {name: np.stack([step[name] for step in steps], axis=1) for name in steps[0]}
    for stem in ("value", "uncertainty"):
        if values.keys() >= set(names := by_arm(stem, family.options)):
            for name in names if family.scaled else ():
                x = values[name]
                values[name] = games.in_points(x) if stem == "value" else x * games.scale.unit
            values[stem] = of_choice(np.dstack([values[x] for x in names]), games.seen["choice"])
    if "value" in values and of_rewards:
        values.setdefault("prediction_error", games.seen["points"] - values["value"])
    return values


def rounds_group(values: dict[str, np.ndarray], games: Games, place: str) -> xr.Dataset:
    """`place` is the task's name for a round."""
    seen, blank = games.seen, np.full(games.rounds.shape, np.nan)
    known = {
        "game": seen["game"],
        place: seen[place],
        "arm": seen["choice"] + 1,
        "reward": seen["points"],
    }
    columns = known | dict.fromkeys(_USUAL, blank) | dict(sorted(values.items())) | known
    whose = (np.array(games.people)[games.person], games.conditions, games.sessions)
    return xr.Dataset(
        {name: ("row", x) for name, x in zip(_WHOSE, whose, strict=True)}
        | {"played": (("row", "place"), games.played)}
        | {
            name: (
                ("row", "place"),
                np.where(games.chosen | (name not in _OF_THE_CHOICE), x, np.nan),
            )
            for name, x in columns.items()
        },
        attrs={"columns": " ".join(columns)},
    )


def rounds_table(group: xr.Dataset) -> pd.DataFrame:
    played = group["played"].values.astype(bool)
    rows, names = played.nonzero()[0], group.attrs["columns"].split(" ")
    table = pd.DataFrame(
        {name: group[name].values[rows] for name in _WHOSE}
        | {name: group[name].values[played] for name in names}
    )
    return table.astype(dict.fromkeys(names[:2], int) | {"arm": "Int64"})
