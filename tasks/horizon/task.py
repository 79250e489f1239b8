"""The Horizon task, for a session: four forced plays, then as many free ones as the horizon."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.table_files import table_bytes
from manyarms.tasks.game import Turn
from manyarms.tasks.game_step import GameStep
from manyarms.tasks.horizon import design
from manyarms.tasks.horizon.design import FORCED_TRIALS, HorizonStep
from manyarms.tasks.horizon.schedules import games_in, read_trials
from manyarms.tasks.prompts import Row
from manyarms.tasks.registry import files_in, register_task
from manyarms.tasks.schedule import Game, Schedule
from manyarms.tasks.settings import read_phrases
from manyarms.tasks.task import RewardScale, Seat, Task

if TYPE_CHECKING:
    from manyarms.tasks.display.screen import Screen, ScreenContext
    from manyarms.tasks.display.shapes import Shape

HERE = Path(__file__).parent


@register_task
class Horizon(Task):
    name = "horizon"
    settings = HorizonStep
    default_keys = ("left", "right")
    columns = (
        *("phase", "block", "game", "trial", "horizon", "forced"),
        *("side", "reward", "mean_left", "mean_right"),
    )
    pictures = ("machines", "forced", "horizons")
    phrases = read_phrases(HERE / "phrases.toml")
    texts = {f"text/{name}": text for name, text in files_in(HERE / "text").items()}
    presets = {Path(name).stem: text for name, text in files_in(HERE / "presets").items()}
    scale = RewardScale(arms=2)

    @property
    def keys(self) -> Sequence[str]:
        if len(self.setup.keys) != 2:
            raise ManyarmsError(
                "[keys] horizon needs two keys: the left machine's and the right's."
            )
        return self.setup.keys

    def facts(
        self, step: HorizonStep, condition: str | None, key_name: Callable[[str], str]
    ) -> dict[str, object]:
        keys = " / ".join(map(key_name, self.keys))
        return {"games": step.games, "horizon_keys": keys}

    def screen(self, turn: Turn, context: ScreenContext) -> Screen:
        from manyarms.tasks.horizon.screen import HorizonScreen

        return HorizonScreen(turn, context, self.keys, self.step(turn.step).horizons)

    def picture(self, name: str, context: ScreenContext) -> list[Shape]:
        from manyarms.tasks.horizon.screen import picture

        return picture(name, context, self.keys, self.step(context.step).horizons)

    def draw(self, step: HorizonStep, rng: np.random.Generator) -> Schedule:
        return games_in(design.draw_schedule(step, rng), step.block_of)

    def draw_practice(self, step: HorizonStep, rng: np.random.Generator) -> Schedule:
        return games_in(design.draw_practice(step, rng), lambda game: 1)

    def _undrawn(self, step: GameStep) -> set[str]:
        return super()._undrawn(step) | {"blocks", "practice_games"}

    def _draw_file(self, step: HorizonStep, rng: np.random.Generator) -> bytes:
        return table_bytes(design.draw_schedule(step, rng).astype({"forced_side": "Int64"}))

    def trials(self, step: HorizonStep, seat: Seat) -> pd.DataFrame:
        """The schedule as its file has it, a row a trial."""
        return read_trials(self._existing(step, seat), step)

    def schedule(self, step: HorizonStep, seat: Seat) -> Schedule:
        return games_in(self.trials(step, seat), step.block_of)

    def own_stimuli(self, seat: Seat) -> object:
        steps = self.setup.steps
        return [
            row for step in steps for row in self.trials(step, seat).to_numpy().tolist()
        ] or None

    @cached_property
    def _games_before(self) -> dict[str, int]:
        steps = self.setup.steps
        return {step.name: sum(x.games for x in steps[:place]) for place, step in enumerate(steps)}

    def games_before(self, step: GameStep, seat: Seat) -> int:
        return self._games_before[step.name]

    def cells(self, step: HorizonStep, seat: Seat, game: Game, turn: Turn) -> dict[str, object]:
        left, right = game.means[len(turn.history) - 1].tolist()
        place = {"trial": len(turn.history), "horizon": game.rounds - FORCED_TRIALS}
        return place | {"side": turn.history[-1][0], "mean_left": left, "mean_right": right}

    def button_in(self, row: Row) -> int | None:
        return int(row["side"]) if row["side"] else None

    def simulated_press(self, turn: Turn, person: str, button: int | None) -> tuple[int, float]:
        game = turn.game + self._games_before[turn.step]
        chance = Random(f"{person}/horizon/{turn.practice}/{game}/{len(turn.history) + 1}")
        if turn.forced is not None:
            return turn.forced, 0.45 * chance.lognormvariate(0, 0.3)
        button = int(chance.random() < 0.5) if button is None else button
        return button, 0.7 * chance.lognormvariate(0, 0.4)
