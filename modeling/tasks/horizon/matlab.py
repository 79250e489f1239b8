"""The .mat files of the Wilson lab's task, one a participant, as tables of the wide layout."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.foreign_formats import refuse_foreign
from manyarms.table_files import MAX_MEGABYTES

_BY_TRIAL = {"reward": "r", "key": "c", "RT": "rt"}


def _variables(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    if path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise ManyarmsError(f"{path} is over the limit of {MAX_MEGABYTES:,} MB. Split the file.")
    try:
        return loadmat(path, simplify_cells=True)
    except Exception:  # SciPy has no one error for a damaged file
        raise ManyarmsError(
            f"{path} is damaged, or in MATLAB's format 7.3. In MATLAB, load it and run "
            f"save('{path.name}', '-v7')."
        ) from None


def _row(number: int, game: dict[str, Any]) -> dict[str, object]:
    row = {"game": number, "gameLength": game["gameLength"]}
    row |= dict(zip(("m1", "m2"), np.ravel(game.get("mean", [])), strict=False))
    for name, stem in _BY_TRIAL.items():
        values = list(np.ravel(game.get(name, [])))
        # An unplayed trial is absent, or holds the 0 that its array began with.
        values = [value or np.nan for value in values] if name != "reward" else values
        values += [np.nan] * (int(game["gameLength"]) - len(values))
        row |= {f"{stem}{trial}": value for trial, value in enumerate(values, 1)}
    return row


def read_games(path: Path) -> pd.DataFrame:
    variables = _variables(path)
    games = variables.get("game")
    games = [games] if isinstance(games, dict) else games
    needed = {"gameLength", "key", "reward"}
    if not isinstance(games, list) or not all(
        isinstance(g, dict) and needed <= set(g) for g in games
    ):
        refuse_foreign(path)
    rows = pd.DataFrame([_row(number, game) for number, game in enumerate(games or (), 1)])
    about = {
        name: value
        for name, value in variables.items()
        if isinstance(value, str | int | float)
        and name.lower().startswith(("sub", "age", "gender", "sex", "cond", "session"))
    }
    return rows.assign(**about)
