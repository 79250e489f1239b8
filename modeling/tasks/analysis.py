"""What a task is, for the analysis. As it stands, this serves any task of free choices.

A session may import this file, by way of a researcher's plugin. So what needs SciPy or Matplotlib
is imported where it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import MEASURED, SCALE_COLUMNS, Arms, Dataset
from manyarms.modeling.diagnostics.description import Description, Measure
from manyarms.modeling.models import catalogue
from manyarms.modeling.models.by_condition import Cell
from manyarms.modeling.models.family import REWARD_SD, Family
from manyarms.modeling.models.games import Games, on_model_scale
from manyarms.modeling.models.registry import MODELS
from manyarms.tasks.schedule import Game, Schedule, by_arm

if TYPE_CHECKING:
    from manyarms.modeling.data.importing.findings import Findings
    from manyarms.modeling.data.importing.sheet import Layout, Sheet
    from manyarms.modeling.report.content import Block, Section
    from manyarms.modeling.report.described import Described
    from manyarms.sessions.study.folder import Study
    from manyarms.tasks.task import Seat, Task

MAX_ARMS = 32


class Analysis:
    """A task's measures, models and report. Subclass it and call `register_analysis`.

    Most subclasses need only `measures` and `blocks`, which add to what any task gets.

    Attributes:
        task: The task's name.
        models: What `compare` fits by default. The first is what `fit` does.

    >>> @manyarms.register_analysis
    ... class CoinsAnalysis(manyarms.Analysis):
    ...     task = "coins"
    ...     def measures(self, rounds):
    ...         stays = 1 - rounds.query("last_reward == 1")["switch"].mean()
    ...         return [manyarms.Measure("win_stay", stays, "Stays after a win")]
    """

    task: str = ""
    models: ClassVar[Sequence[str]] = ("delta", "kalman")

    columns: ClassVar[Mapping[str, str]] = {
        "participant": "str",
        "condition": "str",  # "" when the study has none; may differ between a person's games
        "game": "int64",  # from 1
        "round": "int64",  # from 1
        "forced": "float64",
        "arm": "float64",  # from 1; NaN when the deadline passed with no choice
        "reward": "float64",  # NaN when there was no choice
        "rt": "float64",  # seconds; NaN when unknown or impossible
        "session": "int64",  # the visit, from 1
    }
    per_arm: ClassVar[Mapping[str, str]] = {"means": "mean", "draws": "draw"}
    """Recorded cells that list a number for each arm, and the stem of their columns."""
    place: ClassVar[str] = "round"
    choice: ClassVar[str] = "arm"
    first_choice: ClassVar[int] = 1
    length_unit: ClassVar[str] = "rounds"
    """What `length` counts, in planning."""
    reward_sd: ClassVar[float] = REWARD_SD
    """The SD of the rewards that its models' priors were made for."""
    level_column: ClassVar[str] = ""
    """If its models explain one choice a game: the column of the factor that games differ in."""
    references: ClassVar[Mapping[str, str]] = {}
    glossary: ClassVar[Mapping[str, str]] = {}
    meanings: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """For the codebook: the description and units of its own columns."""
    power_measures: ClassVar[Sequence[str]] = ("switch_rate", "hit_rate", "total")

    def __init__(self, task: str) -> None:
        self.task = task

    @property
    def title(self) -> str:
        return self.task.replace("_", " ")

    def points_in(self, data: Dataset) -> str:
        """What its rewards are called, beside other tasks'."""
        return f"{self.title} points"

    def measures(self, rounds: pd.DataFrame) -> list[Measure]:
        """Your own headline measures, of everyone's rounds or of one condition's.

        `rounds` is the task's table, with `switch`, `hit`, `regret` and `last_reward` added.
        """
        return []

    def blocks(self, rounds: pd.DataFrame) -> list[Block]:
        """Your own `Text`, `Plot` and `Table` for the task's section of the report."""
        return []

    # Reading.

    def arms_of(self, study: Study) -> Arms | None:
        """What the protocol says of the arms. An outside task's sessions say it instead."""
        return None

    def checked(self, rounds: pd.DataFrame, arms: Arms, findings: Findings) -> pd.DataFrame:
        """Recorded rounds, as they go into the dataset."""
        return rounds

    @property
    def layouts(self) -> Sequence[Layout]:
        """The kinds of table that `import` reads as this task's."""
        return ()

    @property
    def file_readers(self) -> Mapping[str, Callable[[Path], pd.DataFrame]]:
        """By their suffix, the files of its own that it turns into a table of its layouts."""
        return {}

    def read(
        self, sheets: list[Sheet], known: Arms | None, findings: Findings
    ) -> tuple[pd.DataFrame, Arms]:
        """The rounds in tables of its layouts. `known` is what an earlier import found."""
        raise NotImplementedError

    def imported_files(self, data: Dataset) -> dict[str, pd.DataFrame]:
        """The tables that an imported study keeps, by their path in it."""
        marks = {"phase": "main", "simulated": int(data.simulated)}
        return {f"data/{self.task}.csv": data.rounds[self.task].assign(**marks)}

    def imported_terms(self, data: Dataset) -> dict[str, object]:
        """The [payment] that imported data of this task are known to have had."""
        return {}

    # Exporting.

    def summary(self, data: Dataset) -> str:
        return f"the task '{self.title}'"

    def procedure(self) -> str:
        return "In each round the participant chose an arm and saw its reward."

    def exported(self, rounds: pd.DataFrame, arms: Arms) -> pd.DataFrame:
        """With what only the protocol says of the arms, so that the table reads back the same."""
        facts: dict[str, float] = {}
        if arms.means:
            facts |= dict(zip(by_arm("mean", arms.count), arms.means, strict=True))
        if arms.ranked:
            facts |= dict(zip(by_arm("best", arms.count), arms.best_in({}), strict=True))
        if arms.scale_source != MEASURED:
            facts |= dict(zip(SCALE_COLUMNS, (arms.prior_mean, arms.sd), strict=True))
        return arms.with_offsets(rounds.assign(**facts))

    def hbayesdm_tables(
        self, rounds: pd.DataFrame
    ) -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
        """Each file's name, its rows with a `choice` from 1, and its further columns.

        hBayesDM takes a person's rows as one game, so each game has its own file.
        """
        for game, rows in (games := rounds.groupby("game")):
            name = self.task if games.ngroups == 1 else f"{self.task}-game{game}"
            yield name, rows.assign(choice=rows["arm"]), []

    # Describing and reporting.

    def describe(self, data: Dataset, *, exclusion: bool, discount: float) -> Description:
        from manyarms.modeling.tasks.description import describe_any

        return describe_any(self, data, discount)

    def sections(self, study: Described) -> list[Section]:
        from manyarms.modeling.tasks.sections import section_of_any

        return [section_of_any(self, study)]

    def amount_played(self, rounds: pd.DataFrame) -> tuple[int, str]:
        return len(rounds), f"{self.title} round"

    def add_data_quality(self, study: Described, section: Section) -> None:
        """Say what this task's data lack, or who is left out."""

    def each_participant(self, study: Described) -> list[Block]:
        from manyarms.modeling.report.game_blocks import each_game

        return each_game(study, self.task, "points")

    def design_sentences(self, study: Described) -> list[str]:
        from manyarms.modeling.tasks.sections import design_of_any

        return design_of_any(self, study)

    def analysis_sentences(self, study: Described) -> list[str]:
        from manyarms.modeling.report.play_blocks import measure_methods

        hits = f"In {self.title}, a hit was a choice of an arm with that round’s highest mean."
        return [hits, *measure_methods(study, self.task, f"{self.task}_")]

    # What models see.

    def model_names(self) -> Sequence[str]:
        suited = {self.task} if self.level_column else {self.task, ""}
        return [name for name, family in MODELS.items() if family.task in suited]

    def usual_models(self, data: Dataset) -> Sequence[str]:
        """`models`, or others that suit this study's design."""
        return self.models

    def designed_constants(self, data: Dataset) -> Mapping[str, Mapping[Cell, float | None]]:
        """What the protocol says of each constant in each cell. None is a thing that it lacks."""
        return {}

    def cautions(self, model: str, data: Dataset) -> list[str]:
        """What a reader should know of this model on this design."""
        return []

    def stan_data(self, seen: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """What a researcher's Stan program may read, besides each column under its own name."""
        return {}

    def offers(self, model: str) -> bool:
        return catalogue.stem_of(model) in self.model_names()

    def family(self, model: str, arms: Arms, levels: Sequence[int] = (), **settings: Any) -> Family:
        """`levels` are those that `choices` gave."""
        settings |= {"levels": tuple(levels), "level_column": self.level_column}
        return catalogue.family_of(model, arms.count, **settings)

    def at_chance(self, data: Dataset) -> set[str]:
        """Who chose no better than chance, if the task has a test for it."""
        return set()

    def choices(self, data: Dataset) -> tuple[pd.DataFrame, tuple[int, ...]]:
        """A row for each choice that models explain, and the levels of the design, if any.

        Beliefs carry through the rows of one `participant` and `label`, in the order of `round`.
        Models see `choice`, from 0, and any further columns. The index is that of the task's table.
        A column NAME_points is NAME before it was moved to the models' scale.
        """
        rounds, arms = data.rounds[self.task], data.arms[self.task]
        if arms.count > MAX_ARMS:
            raise ManyarmsError(f"The game has {arms.count} arms; models take up to {MAX_ARMS}.")
        if "forced" in rounds and rounds["forced"].any():
            raise ManyarmsError(
                f"The task '{self.task}' has forced rounds, which the learning models would take "
                "for free choices. They fit only tasks without them; simulate it with "
                "--model random."
            )
        made = rounds.dropna(subset=["arm", "reward"])
        paid = [name for name in ("reward", *by_arm("draw", arms.count)) if name in made]
        truths = [*by_arm("mean", arms.count), *by_arm("best", arms.count)]
        offsets = arms.offsets_in(made["condition"]) if arms.offsets else 0
        return made[["participant", "condition", "session", "round"]].assign(
            label=made["game"],
            choice=made["arm"] - 1,
            **{name: on_model_scale(made[name].to_numpy() - offsets, arms) for name in paid},
            **{name: made[name] for name in truths if name in made},
        ), ()

    # Planning.

    def planned_schedule(
        self, task: Task, step: Any, seat: Seat, length: int | None, rng: np.random.Generator | None
    ) -> Schedule:
        """A newly drawn schedule or, without `rng`, the seat's own."""
        schedule = task.draw(step, rng) if rng else task.schedule(step, seat)
        if length and length > (shortest := min(game.rounds for game in schedule)):
            raise ManyarmsError(
                f"A game of {self.task} has {shortest} rounds. For {length}, lengthen it in the "
                "protocol and run `manyarms draw`."
            )
        return [game.opening(length) for game in schedule]

    def planned_rounds(self, schedule: Schedule) -> dict[str, np.ndarray]:
        """The task's columns for these games, with placeholders for the free choices."""
        lengths = [game.rounds for game in schedule]
        each = {"mean": [g.means for g in schedule], "draw": [g.rewards for g in schedule]}
        forced = [game.forced_arm(n) is not None for game in schedule for n in range(game.rounds)]
        if len(schedule[0].sds):
            each["sd"] = [np.resize(game.sds, game.rewards.shape) for game in schedule]
        return {
            "game": np.repeat(np.arange(1, len(schedule) + 1), lengths),
            "round": np.concatenate([np.arange(1, length + 1) for length in lengths]),
            "session": np.ones(sum(lengths), int),
            "forced": np.array(forced, float),
            "arm": np.ones(sum(lengths)),
            "reward": np.zeros(sum(lengths)),
        } | {
            name: column
            for stem, tables in each.items()
            for name, column in zip(
                by_arm(stem, schedule[0].arms), np.concatenate(tables).T.astype(float), strict=True
            )
        }

    def by_game(self, games: Games, row: int, column: str) -> dict[int, list[float]]:
        """A column of one row of a model's games, such as its choices, by the game's number."""
        return {int(games.labels[row]): games.seen[column][row, : games.lengths[row]].tolist()}

    def play(
        self, game: Game, player: str | list[int], task: Task, step: Any, rng: np.random.Generator
    ) -> Sequence[int]:
        """The arm for each round. `player` is a rule's name, or what a model chose."""
        from manyarms.modeling.planning.players import arms_by_rule

        if isinstance(player, str):
            return arms_by_rule(player, game, task.scale_of(step), rng)
        return player

    def kind_of_rewards(self, task: Task, step: Any) -> str:
        """The same for two steps only if one rule of choice gives the same measures in both."""
        return ""

    def power_measure(self, tested: str) -> str:
        return self.power_measures[0]

    def power_scores(
        self, family: Family, games: Games, arms: Arms, tested: str, measure: str
    ) -> np.ndarray:
        """A model-free measure of simulated games, as study × row."""
        from manyarms.modeling.diagnostics.rounds import game_scores

        return game_scores(games, arms, measure)

    def expected_points(self, task: Task, games: Games | None) -> float:
        """A typical participant's, for the cost. `games` are this task's simulated ones."""
        from manyarms.modeling.planning.players import typical_points

        return typical_points(task)
