"""The bandit, for the analysis. Each part is imported when it is used, to keep start-up quick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Arms, Dataset
from manyarms.modeling.diagnostics.description import Description
from manyarms.modeling.models.by_condition import Cell
from manyarms.modeling.tasks.analysis import Analysis
from manyarms.modeling.tasks.registry import register_analysis
from manyarms.tasks.bandit import sets
from manyarms.tasks.bandit.design import draw_rewards
from manyarms.tasks.bandit.task import Bandit
from manyarms.tasks.schedule import Game, Schedule

if TYPE_CHECKING:
    from manyarms.modeling.data.importing.findings import Findings
    from manyarms.modeling.data.importing.sheet import Layout, Sheet
    from manyarms.modeling.report.content import Block, Section
    from manyarms.modeling.report.described import Described
    from manyarms.sessions.study.folder import Study
    from manyarms.tasks.task import Seat


def _designed_arms(study: Study, task: Bandit) -> Arms:
    arms = replace(Arms.of(task.scale), sets=task.sets)
    if not task.drawn_steps:
        return replace(arms, means=task.design.means)
    expected: dict[str, list[float]] = {}
    for condition, session in study.protocol.cases:
        for step in study.version(condition, session).task(task.name).setup.steps:
            expected.setdefault(step.label(condition), []).append(task.scale_of(step).prior_mean)
    offsets = {label: float(np.mean(own)) - arms.prior_mean for label, own in expected.items()}
    if any(step.rewards and step.rewards.best == "each round" for step in task.setup.steps):
        arms = replace(
            arms, best_source="the design’s means or, in a table without them, what paid most"
        )
    return replace(arms, offsets=offsets if np.ptp(list(offsets.values())) else {})


@register_analysis
class BanditAnalysis(Analysis):
    task = "bandit"
    columns = {
        "participant": "str",
        "condition": "str",
        "game": "int64",
        "set": "str",  # the reward set that its rewards match, or ""
        "round": "int64",
        "arm": "float64",
        "reward": "float64",
        "rt": "float64",
        "labelled_set": "str",
        "session": "int64",
    }
    per_arm = {"means": "mean", "draws": "draw", "sds": "sd"}
    meanings = {
        "set": ("Bandit: the stimulus set that matches most of the game's rewards.", ""),
        "labelled_set": ("Bandit: the stimulus set that the source file names.", ""),
        "gameReward": ("Bandit earnings with the show-up fee, as the source file gives them.", ""),
    }

    def arms_of(self, study: Study) -> Arms:
        task = study.task(self.task)
        assert isinstance(task, Bandit)
        if not (imported := study.protocol.imported):
            return _designed_arms(study, task)
        from manyarms.modeling.tasks.bandit.reading import BY_LAYOUT, BY_USER
        from manyarms.modeling.tasks.bandit.released import facts_in_audit

        if imported.by_release_0_1:
            ranked, published = facts_in_audit(study)
        else:
            ranked, published = imported.ranked, imported.published
        arms = Arms.imported(imported, Arms() if published else None)
        ranking = (BY_LAYOUT if published else BY_USER) if ranked else ""
        return replace(arms, sets=task.sets, best_source=ranking)

    def checked(self, rounds: pd.DataFrame, arms: Arms, findings: Findings) -> pd.DataFrame:
        from manyarms.modeling.tasks.bandit.sets import matching_sets

        shared = rounds[rounds["labelled_set"] != ""] if "draw1" in rounds else rounds
        found = pd.Series(matching_sets(shared, arms.sets, findings), shared.index, dtype=str)
        return rounds.assign(set=found.reindex(rounds.index, fill_value=""))

    @property
    def layouts(self) -> Sequence[Layout]:
        from manyarms.modeling.tasks.bandit.layouts import BANDIT, DRAWS

        return BANDIT, DRAWS

    def read(
        self, sheets: list[Sheet], known: Arms | None, findings: Findings
    ) -> tuple[pd.DataFrame, Arms]:
        from manyarms.modeling.tasks.bandit.reading import read_bandit

        return read_bandit(sheets, known, findings)

    def imported_files(self, data: Dataset) -> dict[str, pd.DataFrame]:
        arms = data.arms[self.task]
        rounds, drawn = arms.with_offsets(data.rounds[self.task]), arms.sets
        marks = {"button": "", "timed_out": rounds["arm"].isna().astype(int), "phase": "main"}
        files = {"data/bandit.csv": rounds.assign(**marks, simulated=int(data.simulated))}
        return files | ({sets.FILE: sets.sets_table(drawn)} if drawn else {})

    def imported_terms(self, data: Dataset) -> dict[str, object]:
        """Ferecatu and De Bruyn's (2022) terms, for files in their layout."""
        published = data.arms[self.task].published
        return {"show_up_fee": 1, "bandit_points_per_unit": 1500} if published else {}

    def exported(self, rounds: pd.DataFrame, arms: Arms) -> pd.DataFrame:
        from manyarms.modeling.tasks.bandit.sets import EXPORTED, with_draws

        rounds = super().exported(rounds, arms)
        return with_draws(rounds, arms.sets, EXPORTED) if arms.sets else rounds

    def points_in(self, data: Dataset) -> str:
        from manyarms.modeling.tasks.bandit.description import points_of

        return "clicks" if points_of(data) == "clicks" else super().points_in(data)

    def summary(self, data: Dataset) -> str:
        return f"a {data.arms[self.task].count}-armed bandit"

    def describe(self, data: Dataset, *, exclusion: bool, discount: float) -> Description:
        from manyarms.modeling.tasks.bandit.description import describe_bandit

        return describe_bandit(data, discount=discount)

    def sections(self, study: Described) -> list[Section]:
        from manyarms.modeling.tasks.bandit.sections import behaviour, distance_from_optimal

        return [behaviour(study), distance_from_optimal(study)]

    def add_data_quality(self, study: Described, section: Section) -> None:
        from manyarms.modeling.report.content import Text
        from manyarms.modeling.tasks.bandit.methods import gaps

        section.blocks.append(Text(gaps(study)))

    def each_participant(self, study: Described) -> list[Block]:
        from manyarms.modeling.report.game_blocks import each_game
        from manyarms.modeling.tasks.bandit.description import points_of

        return each_game(study, self.task, points_of(study.data))

    def design_sentences(self, study: Described) -> list[str]:
        from manyarms.modeling.tasks.bandit.methods import design

        return design(study)

    def analysis_sentences(self, study: Described) -> list[str]:
        from manyarms.modeling.tasks.bandit.methods import analysis

        return analysis(study)

    def usual_models(self, data: Dataset) -> Sequence[str]:
        from manyarms.modeling.tasks.bandit.constants import suited_models

        return suited_models(data)

    def designed_constants(self, data: Dataset) -> Mapping[str, Mapping[Cell, float | None]]:
        from manyarms.modeling.tasks.bandit.constants import designed_constants

        return designed_constants(data)

    def cautions(self, model: str, data: Dataset) -> list[str]:
        if not model.startswith("kalman+") or (main := self.usual_models(data)[0]) not in (
            "hybrid",
            "restless",
        ):
            return []
        return [
            "kalman frees the drift and fixes the first variance, so its bonus and noise do not "
            f"measure directed and random exploration on this design. For those, fit {main}."
        ]

    def kind_of_rewards(self, task: Any, step: Any) -> str:
        from manyarms.modeling.tasks.bandit.levels import apart_from_level

        return apart_from_level(step.rewards or task.design)

    def planned_schedule(
        self, task: Any, step: Any, seat: Seat, length: int | None, rng: np.random.Generator | None
    ) -> Schedule:
        """The study's own sets serve, unless the game is to be longer than they are."""
        if not step.shares_sets:
            rounds = {"rounds": length or step.rounds_for(seat.condition)}
            return (
                task.draw(step.model_copy(update=rounds), rng) if rng else task.schedule(step, seat)
            )
        (game,) = task.schedule(step, seat)
        rewards = game.rewards[:length]
        if length and length > len(rewards):
            rewards = draw_rewards(task.design, length, rng or np.random.default_rng(0))
        return [Game(rewards, game.means[0])]
