"""The study folder. docs/study-folder.md describes each file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.instruments.bomb import BombStep
from manyarms.instruments.scales import Scale
from manyarms.sessions.study import stimuli as stimulus_files
from manyarms.sessions.study.lab import Cubicle, Lab
from manyarms.sessions.study.materials import Materials, read_materials, read_scales
from manyarms.sessions.study.protocol import Protocol
from manyarms.sessions.study.roster import (
    Assignment,
    check_assignment,
    read_roster,
    require_file_name,
)
from manyarms.tables import read_table
from manyarms.tasks.bandit.design import BanditGame, BanditStep
from manyarms.tasks.settings import read_settings, read_text

PROTOCOL, ROSTER = "protocol.toml", "roster.csv"
LAB, CUBICLE = "lab.toml", "cubicle.toml"
ALLOTMENT, ERASED, AMENDMENTS = "allotment.csv", "erased.txt", "amendments.csv"
CONFLICTS = "conflicts"


@dataclass(frozen=True)
class Study:
    """The design is read once. What staff may change during a session is read on each use."""

    folder: Path
    protocol: Protocol

    @classmethod
    def open(cls, folder: "Study | Path | str") -> "Study":
        if isinstance(folder, Study):
            return folder
        folder = Path(folder)
        if not (folder / PROTOCOL).is_file():
            raise ManyarmsError(
                f"{folder} is not a study folder: it has no {PROTOCOL}. Check the path, or make a "
                "study with `manyarms new` or `manyarms import`."
            )
        return cls(folder, read_settings(Protocol, folder / PROTOCOL))

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def results(self) -> Path:
        return self.folder / "results"

    @property
    def simulated(self) -> bool:
        return self.protocol.simulated

    @cached_property
    def roster(self) -> dict[str, Assignment]:
        return {} if self.protocol.imported else read_roster(self.folder / ROSTER)

    @property
    def codes(self) -> list[str]:
        return list(self.roster)

    def code(self, typed: str) -> str:
        """The roster's spelling of a code. No near match is offered: it would be someone else."""
        for code in self.roster:
            if code.upper() == typed.strip().upper():
                return code
        raise ManyarmsError(f"'{typed}' is not in {self.folder / ROSTER}. Use one of its codes.")

    @cached_property
    def materials(self) -> Materials:
        return read_materials(self.folder, self.protocol)

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """By step name."""
        return read_scales(self.folder, self.protocol)

    @property
    def traits(self) -> tuple[str, ...]:
        """The scores that models use by default."""
        risk = ("log_crra",) if self.protocol.steps_of(BombStep) else ()
        scales = self.scales.values()
        return risk + tuple(
            trait for s in scales for trait in (s.scores if s.traits is None else s.traits)
        )

    @cached_property
    def reward_tables(self) -> dict[str, np.ndarray]:
        """The stimulus sets and the practice table, each round × arm."""
        path = self.folder / stimulus_files.SETS
        if path.exists() and (self.protocol.imported or self.protocol.steps_of(BanditStep)):
            return stimulus_files.read_sets(path, self.protocol.arms)
        return {}

    @cached_property
    def stimuli(self) -> dict[str, np.ndarray]:
        return {
            name: t for name, t in self.reward_tables.items() if name != stimulus_files.PRACTICE
        }

    def assignment(self, code: str) -> Assignment:
        assignment = self.roster.get(code) or self.roster[self.code(code)]
        place = f"{self.folder / ROSTER}, participant {code}"
        if not (self.data / code / "session.json").is_file():  # a name that has worked can stay
            require_file_name(code, place)
        check_assignment(place, assignment, self.protocol, list(self.stimuli))
        return assignment

    def bandit_games(self, code: str) -> list[BanditGame]:
        assignment, games = self.assignment(code), list[BanditGame]()
        practice = self.reward_tables.get(
            stimulus_files.PRACTICE, np.empty((0, self.protocol.arms))
        )
        for step, name in zip(self.protocol.steps_of(BanditStep), assignment.sets, strict=False):
            label = "/".join(filter(None, (assignment.condition, step.condition)))
            rewards = self.stimuli[name][: step.rounds_for(assignment.condition)]
            warm_up = practice[: step.practice_rounds]
            games.append(BanditGame(step, len(games) + 1, label, name, rewards, warm_up))
        return games

    def horizon_schedule(self, code: str) -> pd.DataFrame:
        if not self.protocol.horizon:
            raise ManyarmsError(f"{self.folder / PROTOCOL} has no horizon step.")
        return stimulus_files.read_schedule(
            stimulus_files.schedule_path(self.folder, code), self.protocol.horizon
        )

    def require_stimuli(self) -> None:
        stimulus_files.require_drawn(self.folder, self.protocol)
        stimulus_files.require_enough(
            self.folder / stimulus_files.SETS, self.protocol, self.reward_tables
        )

    @property
    def lab(self) -> Lab:
        path = self.folder / LAB
        return read_settings(Lab, path) if path.exists() else Lab()

    @cached_property
    def cubicle(self) -> Cubicle | None:
        path = self.folder / CUBICLE
        return read_settings(Cubicle, path) if path.exists() else None

    @property
    def cubicle_name(self) -> str:
        return self.cubicle.name if self.cubicle else ""

    def require_same(self, other: "Study") -> None:
        def identity(protocol: Protocol) -> object:
            """What an amendment leaves alone."""
            tasks = [step.name for step in protocol.steps if step.kind in ("bandit", "horizon")]
            return protocol.seed, protocol.simulated, protocol.conditions, tasks

        if identity(other.protocol) != identity(self.protocol):
            raise ManyarmsError(f"{other.folder} is not a copy of {self.folder}. Check the paths.")

    @property
    def allotment(self) -> dict[str, str]:
        """Each code's cubicle; empty when the study runs on one PC."""
        if not (self.folder / ALLOTMENT).exists():
            return {}
        table = read_table(self.folder / ALLOTMENT, required=("participant", "cubicle"))
        spelling = {code.upper(): code for code in self.roster}
        return {
            spelling.get(code.upper(), code): name
            for code, name in zip(table["participant"], table["cubicle"], strict=True)
            if name
        }

    @property
    def own_codes(self) -> list[str]:
        """The codes whose stimuli this folder holds."""
        if not self.cubicle:
            return self.codes
        allotment = self.allotment
        return [code for code in self.codes if allotment.get(code) == self.cubicle.name]

    @property
    def erased(self) -> set[str]:
        path = self.folder / ERASED
        return set(read_text(path).split()) if path.exists() else set()


StudyFolder = Study | Path | str


def staff_study(folder: StudyFolder) -> Study:
    study = Study.open(folder)
    if study.cubicle:
        raise ManyarmsError(f"{study.folder} is a cubicle's copy. Give the staff's study instead.")
    return study
