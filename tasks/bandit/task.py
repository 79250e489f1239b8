"""The bandit, for a session. A step is played on a reward set that participants share or, if it
has rewards of its own, on a schedule for each participant."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.table_files import table_bytes
from manyarms.tasks.bandit import own_table, sets, words
from manyarms.tasks.bandit.design import BanditDesign, BanditStep, draw_rewards
from manyarms.tasks.bandit.rewards import Rewards
from manyarms.tasks.game import MAIN, PRACTICE, Turn
from manyarms.tasks.game_step import GameStep
from manyarms.tasks.registry import files_in, register_task
from manyarms.tasks.schedule import REDRAW, Game, Schedule, schedule_file
from manyarms.tasks.task import RewardScale, Seat, Task, listed, seeded

if TYPE_CHECKING:
    from manyarms.tasks.bandit.arms import Arms
    from manyarms.tasks.display.screen import Screen, ScreenContext
    from manyarms.tasks.display.shapes import Bitmap, Shape

HERE = Path(__file__).parent
PRACTICE_ROUNDS = 100
QUOTED = ("lowest", "highest", "win", "lose")


@register_task
class Bandit(Task):
    name = "bandit"
    settings = BanditStep
    shared_settings = BanditDesign
    columns = ("game", "set", "phase", "round", "button", "arm", "reward", "total", "arms")
    pictures = ("banners", "arms")
    phrases = words.STORIES["banners"]
    texts = {f"text/{name}": text for name, text in files_in(HERE / "text").items()}
    presets = {Path(name).stem: text for name, text in files_in(HERE / "presets").items()}

    @property
    def design(self) -> BanditDesign:
        return self.setup.shared

    @cached_property
    def sharing_steps(self) -> list[BanditStep]:
        return [step for step in self.setup.steps if step.shares_sets]

    @property
    def drawn_steps(self) -> list[BanditStep]:
        return [step for step in self.setup.steps if not step.shares_sets]

    @property
    def lengths(self) -> list[int]:
        """Of the games on shared sets."""
        return [length for step in self.sharing_steps for length in step.lengths]

    @cached_property
    def scale(self) -> RewardScale:
        if self.whole is not self:
            return self.whole.scale
        if self.setup.imported or not self.drawn_steps:
            return self.setup.imported or self.scale_of(None)
        scales = [self.scale_of(step) for step in self.setup.steps]
        if len({scale.arms for scale in scales}) > 1:
            counts = ", ".join(
                f"{step.name} has {scale.arms}"
                for step, scale in zip(self.setup.steps, scales, strict=True)
            )
            raise ManyarmsError(f"All bandit steps need the same number of arms, but {counts}.")
        mean, sd = np.mean([(scale.prior_mean, scale.sd) for scale in scales], axis=0)
        return RewardScale(arms=scales[0].arms, prior_mean=mean, sd=sd)

    def scale_of(self, step: BanditStep | None) -> RewardScale:
        if step is None or step.rewards is None:
            design = self.design
            return RewardScale(arms=len(design.means), prior_mean=design.prior_mean, sd=design.sd)
        if (key := step.model_dump_json()) not in (known := self.whole._scales):
            known[key] = self._sampled_scale(step, step.rewards)
        return known[key]

    @cached_property
    def _scales(self) -> dict[str, RewardScale]:
        return {}

    def _sampled_scale(self, step: BanditStep, stated: Rewards) -> RewardScale:
        """As for imported data, the SD is at least half that of all the rewards."""
        games = [game for schedule in self.sample(step) for game in schedule]
        rewards = np.concatenate([game.rewards for game in games])
        means = np.concatenate([game.means for game in games])
        sd = float(f"{max((rewards - means).std(), rewards.std() / 2) or 1:.2g}")
        mean = np.mean(stated.means or means)
        return RewardScale(arms=games[0].arms, prior_mean=float(f"{mean:.4g}"), sd=sd)

    # The words and the screen.

    def own_phrases(self) -> Mapping[str, str]:
        return words.STORIES[self.design.story]

    def reworded(self, step: BanditStep, phrases: Mapping[str, str]) -> Mapping[str, str]:
        return words.reworded(phrases, self.design.story, step)

    def labels(self, step: BanditStep, game: Game, say: Callable[..., str]) -> Sequence[str]:
        risks = [say("bandit.risky" if sd else "bandit.safe") for sd in game.sds]
        return risks if step.screen.risk_labels else step.screen.labels

    def facts(
        self, step: BanditStep, condition: str | None, key_name: Callable[[str], str]
    ) -> dict[str, object]:
        paying = step.rewards.facts if step.rewards else self.design.model_dump()
        quoted = {name: paying[name] for name in QUOTED if name in paying}
        if isinstance(lowest := quoted.get("lowest"), int) and lowest < 0:
            quoted["largest_loss"] = -lowest
        return quoted | {
            "rounds": step.lengths[0] if condition is None else step.rounds_for(condition),
            "bandit_games": step.games,
            "endowment": step.endowment,
            "arms": self.scale.arms,
            "bandit_keys": ", ".join(map(key_name, self.keys)),
        }

    def phrase_problems(self, say: Callable[..., str]) -> Iterator[str]:
        if len(say("bandit.names").split()) < self.scale.arms:
            yield f"at bandit.names: give {self.scale.arms} names, with spaces"

    def screen(self, turn: Turn, context: ScreenContext) -> Screen:
        from manyarms.tasks.bandit.screen import BanditScreen

        step = self.step(turn.step)
        return BanditScreen(turn, step, self._arms(step, context))

    def picture(self, name: str, context: ScreenContext) -> list[Shape]:
        from manyarms.tasks.bandit.screen import arms_picture

        step = self.step(context.step)
        return arms_picture(step, self._arms(step, context))

    def bitmaps(self, step: BanditStep, context: ScreenContext) -> Sequence[Bitmap]:
        arms = self._arms(step, context)
        return arms.bitmaps(0, arms.height)

    def _arms(self, step: BanditStep, context: ScreenContext) -> Arms:
        from manyarms.tasks.bandit.arms import Arms

        return Arms(step.screen, self.setup.folder, context, self.keys)

    # A step's own rewards.

    @cached_property
    def own_tables(self) -> dict[str, tuple[Schedule, bool]]:
        """By their path in the study: the games, and whether the table gives their means."""
        if self.whole is not self:
            return self.whole.own_tables
        paths = {step.rewards.table for step in self.drawn_steps if step.rewards}
        return {path: own_table.read_games(self.setup.folder / path) for path in paths if path}

    def _from_table(self, step: BanditStep, path: str) -> Schedule:
        games, rounds = self.own_tables[path][0], max(step.lengths)
        if len(games) < step.games or any(game.rounds < rounds for game in games):
            raise ManyarmsError(
                f"Step '{step.name}' has games = {step.games} and rounds = {rounds}, but {path} "
                f"has {len(games)} game(s), the shortest of {min(g.rounds for g in games)} rounds. "
                "Change the step or the table."
            )
        if unstated := {"rounds", *["games"] * (len(games) > 1)} - step.model_fields_set:
            raise ManyarmsError(f"Step '{step.name}' must state its {min(unstated)} of {path}.")
        if self.own_tables[path][1] == bool(best := step.rewards and step.rewards.best):
            raise ManyarmsError(
                f"{path} has means, so remove best from step '{step.name}'."
                if best
                else f"{path} has no columns mean1, mean2, …. Add them, or give step '{step.name}' "
                'rewards.best = "on average" or "each round".'
            )
        played = [game.opening(rounds) for game in games[: step.games]]
        if best == "on average":
            return [replace(game, means=game.rewards.mean(axis=0).round(6)) for game in played]
        return played

    def draw(self, step: BanditStep, rng: np.random.Generator) -> Schedule:
        rounds, rewards = max(step.lengths), step.rewards
        if rewards is None:
            return [Game(draw_rewards(self.design, rounds, rng), np.array(self.design.means))]
        games = (
            self._from_table(step, rewards.table)
            if rewards.table
            else [rewards.draw(rounds, rng) for _ in range(step.games)]
        )
        return [_with_buttons(game, step, rng) for game in games]

    def draw_practice(self, step: BanditStep, rng: np.random.Generator) -> Schedule:
        if not (rounds := step.practice_rounds) or step.rewards is None:
            return []
        if not step.rewards.table:
            return [_with_buttons(step.rewards.draw(rounds, rng), step, rng)]
        # Any of the table's rewards on any arm, so that practice gives nothing of it away.
        first = self._from_table(step, step.rewards.table)[0]
        drawn = rng.choice(first.rewards.ravel(), (rounds, first.arms))
        return [Game(drawn, np.full(first.arms, first.rewards.mean()))]

    def _drawn_settings(self, step: BanditStep) -> dict[str, object]:
        settings = step.model_dump(mode="json", include={"rewards", "shuffle"})
        if path := step.rewards and step.rewards.table:
            settings["table"] = sha256(schedule_file(self.own_tables[path][0])).hexdigest()[:12]
        return settings

    # The shared sets.

    @cached_property
    def tables(self) -> dict[str, np.ndarray]:
        """The reward sets and the practice table, each round × arm."""
        if self.whole is not self:
            return self.whole.tables
        path = self.setup.folder / sets.FILE
        in_use = path.exists() and (self.setup.imported or self.sharing_steps)
        return sets.read_sets(path, self.scale.arms) if in_use else {}

    @cached_property
    def sets(self) -> dict[str, np.ndarray]:
        return {name: table for name, table in self.tables.items() if name != PRACTICE}

    def drawn_with(self) -> dict[str, object]:
        design = self.design.model_dump(mode="json", exclude={"story"})
        return super().drawn_with() | ({self.name: design} if self.sharing_steps else {})

    def _stimuli_name(self, step: GameStep) -> str:
        """The task's bare name stands for the shared sets."""
        return super()._stimuli_name(step).replace(self.name, f"{self.name}-own", 1)

    def draw_shared_files(self) -> dict[str, bytes]:
        if not self.sharing_steps:
            return {}
        drawn = sets.draw_sets(self.design, self.lengths, seeded(self.setup.seed, "sets"))
        practice = draw_rewards(self.design, PRACTICE_ROUNDS, seeded(self.setup.seed, PRACTICE))
        return {sets.FILE: table_bytes(sets.sets_table(drawn | {PRACTICE: practice}))}

    def shared_stimuli(self) -> dict[str, object]:
        own = {path: schedule_file(games).decode() for path, (games, _) in self.own_tables.items()}
        return own | {sets.FILE: {name: table.tolist() for name, table in self.tables.items()}}

    def likeness(self) -> pd.DataFrame | None:
        return sets.likeness(self.design, self.sets, self.lengths) if self.sharing_steps else None

    def require_stimuli(self) -> None:
        path = self.setup.folder / sets.FILE
        sets.require_enough(path, self.design, self.sharing_steps, self.tables)
        for step in self.setup.steps:
            try:
                step.screen.require_showable(self.scale.arms, self.setup.folder)
            except ValueError as error:
                raise ManyarmsError(f"Step '{step.name}': {error}.") from None

    def set_of(self, step: BanditStep, seat: Seat) -> str:
        if len(seat.sets) < (games := len(self.sharing_steps)):
            problem = f"the protocol's {games} game(s) need a set each."
        elif (name := seat.sets[self.sharing_steps.index(step)]) not in self.sets:
            problem = str(unknown("set", name, self.sets))
        else:
            return name
        raise ManyarmsError(
            f"{self.setup.folder / 'roster.csv'}, participant {seat.code}: {problem} Correct the "
            "roster, or run `manyarms draw` to assign everyone again."
        )

    def _shuffled(self, rewards: np.ndarray, step: BanditStep, seat: Seat, phase: str) -> Schedule:
        """The buttons are shuffled from the seed, so a resumed session gets the same order."""
        arms, chance = self.scale.arms, Random(f"{self.setup.seed}/{seat.code}/{step.name}/{phase}")
        buttons = chance.sample(range(arms), arms) if step.shuffle else ()
        return [Game(rewards, np.array(self.design.means), buttons=buttons)] if len(rewards) else []

    # One participant's games.

    def schedule(self, step: BanditStep, seat: Seat) -> Schedule:
        rounds = step.rounds_for(seat.condition)
        if step.shares_sets:
            return self._shuffled(self.tables[self.set_of(step, seat)][:rounds], step, seat, MAIN)
        games = super().schedule(step, seat)[: step.games]
        if len(games) < step.games or any(game.rounds < rounds for game in games):
            raise ManyarmsError(
                f"{self.schedule_path(step, seat.code)} has fewer games or rounds than step "
                f"'{step.name}'. {REDRAW}."
            )
        return [
            replace(game.opening(rounds), block=1 + number // (step.break_every or step.games))
            for number, game in enumerate(games)
        ]

    def practice(self, step: BanditStep, seat: Seat) -> Schedule:
        if not step.shares_sets:
            return super().practice(step, seat)
        rewards = self.tables.get(PRACTICE, np.empty(0))[: step.practice_rounds]
        return self._shuffled(rewards, step, seat, PRACTICE)

    def own_stimuli(self, seat: Seat) -> object:
        def rewards(schedule: Schedule) -> list[list[int]]:
            return schedule[0].rewards.tolist() if schedule else []

        return [
            (step.name, rewards(self.schedule(step, seat)), rewards(self.practice(step, seat)))
            if step.shares_sets
            else (step.name, schedule_file(self.schedule(step, seat)).decode(), step.endowment)
            for step in self.setup.steps
        ]

    def games_before(self, step: GameStep, seat: Seat) -> int:
        steps = self.setup.steps
        return sum(earlier.games for earlier in steps[: steps.index(step)])

    @property
    def more_columns(self) -> tuple[str, ...]:
        own = [step.rewards for step in self.whole.drawn_steps if step.rewards]
        risk = ("sds",) * any(rewards.varies_in_risk for rewards in own)
        return (*(("block", "means", "draws") * bool(own)), *risk, *super().more_columns)

    def cells(self, step: BanditStep, seat: Seat, game: Game, turn: Turn) -> dict[str, object]:
        shared = step.shares_sets and (PRACTICE if turn.practice else self.set_of(step, seat))
        return super().cells(step, seat, game, turn) | {
            "set": shared or "",
            "sds": listed(game.sds),
        }

    def simulated_press(self, turn: Turn, person: str, button: int | None) -> tuple[int, float]:
        played, steps = len(turn.history), self.setup.steps
        number = turn.game + sum(step.games for step in steps[: steps.index(self.step(turn.step))])
        chance = Random(f"{person}/{number}/{turn.practice}/{played}")
        guess = chance.randrange(self.scale.arms)
        button = guess if button is None else button
        # People speed up with practice, and repeat faster than they switch.
        repeats = played and turn.history[-1][0] == button
        typical = (0.65 + 1.0 * 0.9**played) * (1 if repeats else 1.5)
        return button, typical * chance.lognormvariate(0, 0.45)


def _with_buttons(game: Game, step: BanditStep, rng: np.random.Generator) -> Game:
    return replace(game, buttons=rng.permutation(game.arms).tolist()) if step.shuffle else game
