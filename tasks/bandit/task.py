"""The bandit, for a session. Its participants share a few reward sets, with shuffled buttons."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.table_files import table_bytes
from manyarms.tasks.bandit import sets
from manyarms.tasks.bandit.design import BanditDesign, BanditStep, draw_rewards
from manyarms.tasks.game import MAIN, PRACTICE, Turn
from manyarms.tasks.registry import files_in, register_task
from manyarms.tasks.schedule import Game, Schedule
from manyarms.tasks.settings import read_phrases
from manyarms.tasks.task import GameStep, RewardScale, Seat, Task, seeded

if TYPE_CHECKING:
    from manyarms.tasks.display.screen import Screen, ScreenContext
    from manyarms.tasks.display.shapes import Shape

HERE = Path(__file__).parent
PRACTICE_ROUNDS = 100


@register_task
class Bandit(Task):
    name = "bandit"
    settings = BanditStep
    shared_settings = BanditDesign
    columns = ("game", "set", "phase", "round", "button", "arm", "reward", "total", "arms")
    pictures = ("banners",)
    phrases = read_phrases(HERE / "phrases.toml")
    texts = {f"text/{name}": text for name, text in files_in(HERE / "text").items()}
    presets = {Path(name).stem: text for name, text in files_in(HERE / "presets").items()}

    @property
    def design(self) -> BanditDesign:
        return self.setup.shared

    @property
    def lengths(self) -> list[int]:
        return [length for step in self.setup.steps for length in step.lengths]

    @cached_property
    def scale(self) -> RewardScale:
        design = self.design
        own = RewardScale(arms=len(design.means), prior_mean=design.prior_mean, sd=design.sd)
        return self.setup.imported or own

    @cached_property
    def tables(self) -> dict[str, np.ndarray]:
        """The reward sets and the practice table, each round × arm."""
        path = self.setup.folder / sets.FILE
        in_use = path.exists() and (self.setup.imported or self.setup.steps)
        return sets.read_sets(path, self.scale.arms) if in_use else {}

    @property
    def sets(self) -> dict[str, np.ndarray]:
        return {name: table for name, table in self.tables.items() if name != PRACTICE}

    def facts(self, condition: str | None, key_name: Callable[[str], str]) -> dict[str, object]:
        step = self.setup.steps[0]
        return {
            "rounds": step.lengths[0] if condition is None else step.rounds_for(condition),
            "arms": self.scale.arms,
            "lowest": self.design.lowest,
            "highest": self.design.highest,
            "bandit_keys": ", ".join(map(key_name, self.keys)),
        }

    def phrase_problems(self, say: Callable[..., str]) -> Iterator[str]:
        if len(say("bandit.names").split()) < self.scale.arms:
            yield f"at bandit.names: give {self.scale.arms} names, with spaces"

    def screen(self, turn: Turn, context: ScreenContext) -> Screen:
        from manyarms.tasks.bandit.screen import BanditScreen

        return BanditScreen(turn, context, self.keys)

    def picture(self, name: str, context: ScreenContext) -> list[Shape]:
        from manyarms.tasks.bandit.screen import banners_picture

        return banners_picture(context, self.keys)

    def draw(self, step: BanditStep, rng: np.random.Generator) -> Schedule:
        return [
            Game(draw_rewards(self.design, max(step.lengths), rng), np.array(self.design.means))
        ]

    def drawn_with(self) -> dict[str, object]:
        return {self.name: self.design.model_dump(mode="json")}

    def draw_own_files(self, code: str) -> Iterator[tuple[Path, bytes]]:
        return iter(())

    def draw_shared_files(self) -> dict[str, bytes]:
        drawn = sets.draw_sets(self.design, self.lengths, seeded(self.setup.seed, "sets"))
        practice = draw_rewards(self.design, PRACTICE_ROUNDS, seeded(self.setup.seed, PRACTICE))
        return {sets.FILE: table_bytes(sets.sets_table(drawn | {PRACTICE: practice}))}

    def shared_stimuli(self) -> dict[str, object]:
        return {sets.FILE: {name: table.tolist() for name, table in self.tables.items()}}

    def likeness(self) -> pd.DataFrame:
        return sets.likeness(self.design, self.sets, self.lengths)

    def require_stimuli(self) -> None:
        sets.require_enough(
            self.setup.folder / sets.FILE, self.design, self.setup.steps, self.tables
        )

    def set_of(self, step: BanditStep, seat: Seat) -> str:
        place = f"{self.setup.folder / 'roster.csv'}, participant {seat.code}"
        redraw = "Correct the roster, or run `manyarms draw` to assign everyone again."
        if len(seat.sets) < (games := len(self.setup.steps)):
            raise ManyarmsError(
                f"{place}: the protocol's {games} game(s) need a set each. {redraw}"
            )
        if (name := seat.sets[self.games_before(step, seat)]) not in self.sets:
            raise ManyarmsError(f"{place}: {unknown('set', name, self.sets)} {redraw}")
        return name

    def _shuffled(self, rewards: np.ndarray, step: BanditStep, seat: Seat, phase: str) -> Schedule:
        """The buttons are shuffled from the seed, so a resumed session gets the same order."""
        arms, chance = self.scale.arms, Random(f"{self.setup.seed}/{seat.code}/{step.name}/{phase}")
        buttons = chance.sample(range(arms), arms)
        return [Game(rewards, np.array(self.design.means), buttons=buttons)] if len(rewards) else []

    def schedule(self, step: BanditStep, seat: Seat) -> Schedule:
        rewards = self.tables[self.set_of(step, seat)][: step.rounds_for(seat.condition)]
        return self._shuffled(rewards, step, seat, MAIN)

    def practice(self, step: BanditStep, seat: Seat) -> Schedule:
        rewards = self.tables.get(PRACTICE, np.empty(0))[: step.practice_rounds]
        return self._shuffled(rewards, step, seat, PRACTICE)

    def own_stimuli(self, seat: Seat) -> object:
        def rewards(schedule: Schedule) -> list[list[int]]:
            return schedule[0].rewards.tolist() if schedule else []

        return [
            (step.name, rewards(self.schedule(step, seat)), rewards(self.practice(step, seat)))
            for step in self.setup.steps
        ]

    def games_before(self, step: GameStep, seat: Seat) -> int:
        return [each.name for each in self.setup.steps].index(step.name)

    def cells(self, step: BanditStep, seat: Seat, game: Game, turn: Turn) -> dict[str, object]:
        return {
            "set": PRACTICE if turn.practice else seat.sets[self.games_before(step, seat)],
            "arms": " ".join(str(arm + 1) for arm in game.buttons),
        }

    def simulated_press(self, turn: Turn, person: str, button: int | None) -> tuple[int, float]:
        played, number = len(turn.history), 1 + self.setup.steps.index(self.step(turn.step))
        chance = Random(f"{person}/{number}/{turn.practice}/{played}")
        guess = chance.randrange(self.scale.arms)
        button = guess if button is None else button
        # People speed up with practice, and repeat faster than they switch.
        repeats = played and turn.history[-1][0] == button
        typical = (0.65 + 1.0 * 0.9**played) * (1 if repeats else 1.5)
        return button, typical * chance.lognormvariate(0, 0.45)
