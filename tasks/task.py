"""What a task is, for a session: its settings, its schedules and its screen."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from pydantic import Field

from manyarms.errors import ManyarmsError
from manyarms.tasks.game import Turn
from manyarms.tasks.game_step import GameStep
from manyarms.tasks.prompts import Row
from manyarms.tasks.schedule import (
    REDRAW,
    Game,
    Schedule,
    read_schedule,
    require_playable,
    schedule_file,
)
from manyarms.tasks.settings import Settings

if TYPE_CHECKING:
    from manyarms.tasks.display.screen import Screen, ScreenContext
    from manyarms.tasks.display.shapes import Bitmap, Shape


class RewardScale(Settings):
    """What a learner is taken to know before the first round."""

    arms: int = Field(default=3, ge=2)
    prior_mean: float = 50.0
    sd: float = Field(default=15.0, gt=0)


class Seat(NamedTuple):
    """A participant's row of the roster, for one of their sessions."""

    code: str
    """Names the session's files. After the first session it has the number too, as in KDW472.2."""
    condition: str
    sets: tuple[str, ...] = ()
    """Their reward set in each step of a task whose participants share such sets."""
    blocks: tuple[str, ...] = ()
    """In the order that they play them."""
    session: int = 1


@dataclass(frozen=True)
class Setup:
    """One task's part of a study."""

    folder: Path
    seed: int
    steps: Sequence[Any]
    keys: Sequence[str]
    shared: Any = None
    """The protocol's table of this task's name, if it has one."""
    imported: RewardScale | None = None
    whole: Task | None = None
    """If `steps` are one participant's: the task that has every version of every step."""


def seeded(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, *purpose.encode()])


def listed(values: Sequence[float] | np.ndarray) -> str:
    return " ".join([f"{value:.12g}" for value in np.asarray(values).tolist()])


class Task:
    """A task, for a session. Subclass it, write `draw` and `screen`, and call `register_task`.

    Attributes:
        name: The `kind` of its steps, and the name of its table.
        settings: Its subclass of `GameStep`.
        default_keys: A key for each button, unless the protocol's [keys] says otherwise.
        phrases: Its words on screen, which a study may translate. `say("NAME.KEY")` gives one.
        texts: Ready-made files for steps, by their path in a study, such as "text/rules.txt".
        presets: Ready-made protocols for `new`, by name, as TOML.

    >>> @manyarms.register_task
    ... class Coins(manyarms.Task):
    ...     name = "coins"
    ...     def draw(self, step, rng):
    ...         return [manyarms.Game(rng.random((20, 2)) < [0.7, 0.3], means=[0.7, 0.3])]
    ...     def screen(self, turn, context):
    ...         return CoinScreen(turn, context, self.keys)
    """

    name: ClassVar[str]
    settings: ClassVar[type[GameStep]] = GameStep
    default_keys: ClassVar[Sequence[str]] = tuple("123456789")
    phrases: ClassVar[Mapping[str, str]] = {}
    texts: ClassVar[Mapping[str, str]] = {}
    presets: ClassVar[Mapping[str, str]] = {}

    columns: ClassVar[tuple[str, ...]] = (
        *("phase", "block", "game", "round", "forced", "button", "arm", "reward", "total"),
        *("arms", "means", "draws"),
    )
    shared_settings: ClassVar[type[Settings] | None] = None
    pictures: ClassVar[Sequence[str]] = ()

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def draw(self, step: Any, rng: np.random.Generator) -> Schedule:
        """One participant's paid games in this step. Take all chance from `rng`."""
        raise ManyarmsError(f"The task '{self.name}' needs a method draw(self, step, rng).")

    def draw_practice(self, step: Any, rng: np.random.Generator) -> Schedule:
        """Unpaid games to play first."""
        return []

    def screen(self, turn: Turn, context: ScreenContext) -> Screen:
        """How a turn looks: usually a subclass of `TurnScreen`."""
        raise ManyarmsError(f"The task '{self.name}' needs a method screen(self, turn, context).")

    def own_phrases(self) -> Mapping[str, str]:
        """Its `phrases`, as this study's settings have them."""
        return self.phrases

    def reworded(self, step: Any, phrases: Mapping[str, str]) -> Mapping[str, str]:
        """Those of the study's phrases that this step's settings change."""
        return {}

    def bitmaps(self, step: Any, context: ScreenContext) -> Sequence[Bitmap]:
        """The images that this step's screen shows, to be made ready before its first round."""
        return ()

    def labels(self, step: Any, game: Game, say: Callable[..., str]) -> Sequence[str]:
        """What participants are told of each arm, if anything."""
        return ()

    def facts(
        self, step: Any, condition: str | None, key_name: Callable[[str], str]
    ) -> dict[str, object]:
        """The words that a study's texts may quote in braces, before or during this step."""
        own = step.model_dump(exclude=set(GameStep.model_fields))
        facts = {f"{self.name}_{name}": value for name, value in own.items()}
        return facts | {f"{self.name}_keys": ", ".join(map(key_name, self.keys))}

    def phrase_problems(self, say: Callable[..., str]) -> Iterator[str]:
        """What is wrong with the study's wording for this task."""
        return iter(())

    def picture(self, name: str, context: ScreenContext) -> list[Shape]:
        """One of `pictures`, for a page of instructions."""
        raise NotImplementedError

    @property
    def whole(self) -> Self:
        """What is the same for all participants is read from this."""
        return cast(Self, self.setup.whole or self)

    def sample(self, step: Any) -> list[Schedule]:
        """Schedules such as participants get."""
        drawn = (self.draw(step, np.random.default_rng(n)) for n in range(20))
        return [require_playable(schedule, self.name) for schedule in drawn]

    @cached_property
    def scale(self) -> RewardScale:
        """The reward that a newcomer expects, and its spread. Models start from these."""
        if self.whole is not self:
            return self.whole.scale
        sample = [game for step in self.setup.steps for each in self.sample(step) for game in each]
        if len({game.arms for game in sample}) > 1:
            raise ManyarmsError(f"Every game of {self.name} must have the same number of arms.")
        rewards = np.concatenate([game.rewards for game in sample]).astype(float)
        mean, sd = (float(f"{value:.3g}") for value in (rewards.mean(), rewards.std() or 1))
        return RewardScale(arms=sample[0].arms, prior_mean=mean, sd=sd)

    def scale_of(self, step: Any) -> RewardScale:
        """What a newcomer expects in one step."""
        return self.scale

    @property
    def keys(self) -> Sequence[str]:
        """One for each button."""
        if len(self.setup.keys) < (arms := self.scale.arms):
            raise ManyarmsError(f"[keys] {self.name} needs {arms} keys, one for each arm.")
        return self.setup.keys[:arms]

    def step(self, name: str) -> Any:
        return next(step for step in self.setup.steps if step.name == name)

    # The stimuli. By default each participant has a file for each step.

    def _stimuli_name(self, step: GameStep) -> str:
        first = step.name == self.whole.setup.steps[0].name
        name = self.name if first else f"{self.name}.{step.name}"
        # So that nobody whose condition is edited in the roster plays another condition's games.
        version = sha256(repr(self._drawn_settings(step)).encode()).hexdigest()[:6]
        return f"{name}.{version}" if step.when else name

    @property
    def drawn_steps(self) -> Sequence[Any]:
        """Those in which each participant has a schedule of their own."""
        return self.setup.steps

    def schedule_path(self, step: GameStep, code: str) -> Path:
        return self.setup.folder / "stimuli" / self._stimuli_name(step) / f"{code}.csv"

    def drawn_with(self) -> dict[str, object]:
        """The settings that the stimuli depend on."""
        return {self._stimuli_name(step): self._drawn_settings(step) for step in self.drawn_steps}

    def _drawn_settings(self, step: Any) -> dict[str, object]:
        return step.model_dump(mode="json", exclude=self._undrawn(step))

    def _undrawn(self, step: GameStep) -> set[str]:
        return set(GameStep.model_fields)

    def draw_own_files(self, code: str) -> Iterator[tuple[Path, bytes]]:
        for step in self.drawn_steps:
            rng = seeded(self.setup.seed, f"{self._stimuli_name(step)}/{code}")
            yield self.schedule_path(step, code), self._draw_file(step, rng)

    def _draw_file(self, step: Any, rng: np.random.Generator) -> bytes:
        return schedule_file(require_playable(self.draw(step, rng), self.name))

    def draw_shared_files(self) -> dict[str, bytes]:
        """Stimuli that all participants share, by their path in the study."""
        return {}

    def shared_stimuli(self) -> dict[str, object]:
        """What those files say, for the design's fingerprint."""
        return {}

    def likeness(self) -> pd.DataFrame | None:
        """How alike the shared sets are, for `new` to show."""
        return None

    def require_stimuli(self) -> None:
        """Refuse shared stimuli that the steps cannot be played on."""

    def schedule(self, step: Any, seat: Seat) -> Schedule:
        return read_schedule(self._existing(step, seat), self.scale.arms)

    def _existing(self, step: GameStep, seat: Seat) -> Path:
        if not (path := self.schedule_path(step, seat.code)).exists():
            raise ManyarmsError(
                f"{path} is missing. Restore it. {REDRAW} if no one has played yet."
            )
        return path

    def practice(self, step: Any, seat: Seat) -> Schedule:
        seed = self.setup.seed
        games = self.draw_practice(step, seeded(seed, f"{seed}/{seat.code}/{step.name}"))
        return games and require_playable(games, self.name)

    def own_stimuli(self, seat: Seat) -> object:
        """All that decides this participant's rewards. It may not change in mid-session."""
        return [schedule_file(self.schedule(step, seat)).decode() for step in self.setup.steps]

    def games_before(self, step: GameStep, seat: Seat) -> int:
        steps = self.setup.steps
        return sum(len(self.schedule(earlier, seat)) for earlier in steps[: steps.index(step)])

    # The rows.

    @property
    def more_columns(self) -> tuple[str, ...]:
        """Those that only some designs record."""
        return ("endowment",) * any(step.endowment for step in self.whole.setup.steps)

    def cells(self, step: Any, seat: Seat, game: Game, turn: Turn) -> dict[str, object]:
        """The task's own cells for the round that `turn` has just seen played."""
        played = len(turn.history) - 1
        return {
            "arms": " ".join(str(arm + 1) for arm in game.buttons),
            "means": listed(game.means[played]),
            "draws": listed(game.rewards[played]),
        }

    def button_in(self, row: Row) -> int | None:
        return int(row["button"]) - 1 if row["button"] else None

    def simulated_press(self, turn: Turn, person: str, button: int | None) -> tuple[int, float]:
        """A simulated participant's button, random unless given, and how long they take."""
        place = f"{turn.step}/{turn.practice}/{turn.game}/{len(turn.history)}"
        chance = Random(f"{person}/{place}")
        guess = chance.randrange(self.scale.arms)
        return guess if button is None else button, 0.7 * chance.lognormvariate(0, 0.4)
