"""The Horizon task, for the analysis. Each part is imported when it is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import GAME, MEASURED, Arms, Dataset
from manyarms.modeling.diagnostics.description import Description
from manyarms.modeling.models.games import Games
from manyarms.modeling.tasks.analysis import Analysis
from manyarms.modeling.tasks.horizon.model import FORCED
from manyarms.modeling.tasks.registry import register_analysis
from manyarms.tasks.horizon.design import FORCED_TRIALS, HorizonStep
from manyarms.tasks.horizon.optimal import REWARD_SD
from manyarms.tasks.schedule import Game, Schedule
from manyarms.tasks.settings import validated

if TYPE_CHECKING:
    from manyarms.modeling.data.importing.findings import Findings
    from manyarms.modeling.data.importing.sheet import Layout, Sheet
    from manyarms.modeling.report.content import Block, Section
    from manyarms.modeling.report.described import Described
    from manyarms.sessions.study.folder import Study
    from manyarms.tasks.task import Seat, Task


@register_analysis
class HorizonAnalysis(Analysis):
    task = "horizon"
    title = "Horizon"
    models = ("horizon-logistic", "horizon-kalman")
    columns = {
        "participant": "str",
        "condition": "str",
        "game": "int64",  # from 1, unique within a participant and condition
        "trial": "int64",  # from 1; trials 1 to 4 are forced
        "horizon": "int64",  # the number of free choices in the game
        "side": "float64",  # 0 left, 1 right; NaN when the deadline passed with no choice
        "reward": "float64",
        "rt": "float64",
        "mean_left": "float64",
        "mean_right": "float64",
        "session": "int64",
        "draw_left": "float64",  # what it would have paid, if a file gives that in place of means
        "draw_right": "float64",
    }
    per_arm = {}
    reward_sd, level_column = REWARD_SD, "horizon"
    place, choice, first_choice, length_unit = "trial", "side", 0, "games"
    power_measures = ("p_high_info", "p_low_mean")
    references = {
        "Wilson et al. 2014": "Wilson, R. C., Geana, A., White, J. M., Ludvig, E. A., and Cohen, "
        "J. D. (2014). Humans use directed and random exploration to solve the explore–exploit "
        "dilemma. Journal of Experimental Psychology: General. doi:10.1037/a0038199"
    }
    glossary = {
        "bonus_h": "Bonus, bias and noise are in points, and h is the horizon.",
        "directed[": "Directed and random are what a longer horizon adds to the bonus, in tens of "
        "points, and to the log of noise.",
    }
    meanings = {
        "trial": ("Horizon: the trial within the game, from 1.", ""),
        "horizon": ("Horizon: the number of free choices in the game.", ""),
        "side": ("Horizon: 0 for left, 1 for right; missing if no choice was made.", ""),
        "mean_left": ("Horizon: the left machine's true mean.", "points"),
        "mean_right": ("Horizon: the right machine's true mean.", "points"),
        "draw_left": ("Horizon: what the left machine would have paid.", "points"),
        "draw_right": ("Horizon: what the right machine would have paid.", "points"),
    }

    def arms_of(self, study: Study) -> Arms:
        if imported := study.protocol.imported:
            if (study.data / "bandit.csv").exists():  # the protocol is then about the bandit
                return Arms(2, scale_source=MEASURED)
            return Arms.imported(imported, Arms(2, sd=REWARD_SD))
        steps = study.protocol.every_step
        spreads = [step.sd for step in steps if isinstance(step, HorizonStep)] or [REWARD_SD]
        return Arms(2, sd=float(np.mean(spreads)))

    def checked(self, rounds: pd.DataFrame, arms: Arms, findings: Findings) -> pd.DataFrame:
        from manyarms.modeling.tasks.horizon.reading import without_unbegun_games

        return without_unbegun_games(rounds, findings)

    @property
    def layouts(self) -> Sequence[Layout]:
        from manyarms.modeling.tasks.horizon.layouts import LAYOUTS

        return LAYOUTS

    @property
    def file_readers(self) -> Mapping[str, Callable[[Path], pd.DataFrame]]:
        from manyarms.modeling.tasks.horizon.matlab import read_games

        return {".mat": read_games}

    def read(
        self, sheets: list[Sheet], known: Arms | None, findings: Findings
    ) -> tuple[pd.DataFrame, Arms]:
        from manyarms.modeling.tasks.horizon.reading import read_horizon

        return read_horizon(sheets, known, findings)

    def summary(self, data: Dataset) -> str:
        return "the Horizon task (Wilson et al. 2014)"

    def procedure(self) -> str:
        return "In each game, four forced plays of two slot machines came before the free choices."

    def exported(self, rounds: pd.DataFrame, arms: Arms) -> pd.DataFrame:
        forced = (rounds["trial"] <= FORCED_TRIALS).astype(int)
        return super().exported(rounds.assign(forced=forced), arms)

    def hbayesdm_tables(
        self, rounds: pd.DataFrame
    ) -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
        yield (
            self.task,
            rounds.assign(choice=rounds["side"] + 1),
            ["game", "trial", "forced", "horizon"],
        )

    def describe(self, data: Dataset, *, exclusion: bool, discount: float) -> Description:
        from manyarms.modeling.tasks.horizon.description import describe_horizon

        return describe_horizon(data, exclusion=exclusion)

    def sections(self, study: Described) -> list[Section]:
        from manyarms.modeling.tasks.horizon.sections import horizon_task

        return [horizon_task(study)]

    def amount_played(self, rounds: pd.DataFrame) -> tuple[int, str]:
        return rounds.groupby(GAME).ngroups, "Horizon game"

    def add_data_quality(self, study: Described, section: Section) -> None:
        from manyarms.modeling.tasks.horizon.methods import add_exclusions

        add_exclusions(study, section)

    def each_participant(self, study: Described) -> list[Block]:
        if not len(study.tables["horizon_by_participant"]):
            return []
        caption = "Each Horizon participant; h is the horizon, and bonus and noise are in points."
        return [study.table("horizon_by_participant", caption, folded=len(study.data.tasks) > 1)]

    def design_sentences(self, study: Described) -> list[str]:
        from manyarms.modeling.tasks.horizon.methods import design

        return design(study)

    def analysis_sentences(self, study: Described) -> list[str]:
        from manyarms.modeling.tasks.horizon.methods import analysis

        return analysis(study)

    def stan_data(self, seen: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {
            "forced_side": np.dstack([seen[f"side{play}"] for play in FORCED]).astype(int) + 1,
            "forced_reward": np.dstack([seen[f"reward{play}"] for play in FORCED]),
        }

    def at_chance(self, data: Dataset) -> set[str]:
        from manyarms.modeling.tasks.horizon.choices import included

        return set(data.rounds[self.task]["participant"].unique()) - set(included(data))

    def choices(self, data: Dataset) -> tuple[pd.DataFrame, tuple[int, ...]]:
        from manyarms.modeling.tasks.horizon.choices import modelled_choices

        return modelled_choices(data)

    def planned_schedule(
        self, task: Task, step: Any, seat: Seat, length: int | None, rng: np.random.Generator | None
    ) -> Schedule:
        if length:
            step = validated(HorizonStep, step.model_dump() | {"games": length}, "--games")
        return task.draw(step, rng) if rng else task.schedule(step, seat)

    def planned_rounds(self, schedule: Schedule) -> dict[str, np.ndarray]:
        from manyarms.modeling.tasks.horizon.planning import planned_trials

        return planned_trials(schedule)

    def by_game(self, games: Games, row: int, column: str) -> dict[int, list[float]]:
        numbers, values = games.rounds[row, : games.lengths[row]], games.seen[column][row]
        return {int(number): [float(x)] for number, x in zip(numbers, values, strict=False)}

    def play(
        self, game: Game, player: str | list[int], task: Task, step: Any, rng: np.random.Generator
    ) -> Sequence[int]:
        from manyarms.modeling.tasks.horizon.planning import sides_played

        return sides_played(player, game, step.sd, rng)

    def power_measure(self, tested: str) -> str:
        return self.power_measures[tested.startswith(("random[", "log_noise"))]

    def power_scores(
        self, family: Any, games: Games, arms: Arms, tested: str, measure: str
    ) -> np.ndarray:
        from manyarms.modeling.tasks.horizon.planning import scores

        return scores(family, games, tested, measure)

    def expected_points(self, task: Task, games: Games | None) -> float:
        from manyarms.modeling.tasks.horizon.planning import typical_points

        return typical_points(task.setup.steps, games)
