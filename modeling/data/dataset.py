"""A study's data as tidy tables: the one input of every analysis."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from manyarms.errors import unknown
from manyarms.tasks.schedule import best_arms, by_arm

if TYPE_CHECKING:
    from manyarms.sessions.study.protocol import Imported, Protocol
    from manyarms.tasks.task import RewardScale

EVERYONE = "all"
GROUP = "group"
_MOST_GROUPS = 12
GAME = ["participant", "condition", "game"]
PUBLISHED, MEASURED, STATED = "the published design", "what the arms paid", "the protocol"
SCALE_COLUMNS = ("prior_mean", "reward_sd")
"""In which our exports carry a scale that the rewards would not give again."""
OFFSET_COLUMN = "prior_offset"
"""In which they carry `Arms.offsets`."""
Rounds: TypeAlias = Mapping[str, np.ndarray] | pd.DataFrame


def in_label_order(labels: Iterable[str]) -> list[str]:
    """Sort whole numbers by their length first, so that 20 comes before 100."""
    return sorted(labels, key=lambda label: (len(label) * label.isdigit(), label))


def levels_in(conditions: pd.Series, factors: Sequence[str]) -> pd.DataFrame:
    """Labels such as "drug/loss", as a column for each factor."""
    parts = conditions.str.split("/")
    return pd.DataFrame({name: parts.str[n] for n, name in enumerate(factors)}, conditions.index)


def empty_table(columns: Mapping[str, str]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in columns.items()})


@dataclass(frozen=True, eq=False)
class Arms:
    """What is known of a task's arms, beyond what its rows say."""

    count: int = 3
    prior_mean: float = 50.0
    """What a newcomer expects of an arm."""
    sd: float = 15.0
    means: tuple[float, ...] | None = None
    """Each arm's mean, if it is known and the same in every round of every game."""
    ranked: bool = False
    """The means are unknown, but the arms were numbered from the best to the worst."""
    sets: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Reward tables that participants shared, round × arm, by name."""
    best_source: str = "the design’s means"
    """What says which arm is best; empty if nothing does."""
    scale_source: str = STATED
    """Where `prior_mean` and `sd` come from."""
    published: bool = False
    """The files were in the layout of the task's own paper."""
    offsets: Mapping[str, float] = field(default_factory=dict)
    """By condition, what it adds to `prior_mean`, as a frame of gains or of losses does."""

    @classmethod
    def of(cls, scale: RewardScale) -> Arms:
        return cls(scale.arms, scale.prior_mean, scale.sd)

    @classmethod
    def imported(cls, facts: Imported, design: Arms | None) -> Arms:
        """`design` is the published one whose layout the files had. A scale that the protocol
        does not state is left to be measured."""
        source = STATED if facts.has_scale else MEASURED
        if design and "sd" in facts.model_fields_set:
            same = (facts.prior_mean, facts.sd) == (design.prior_mean, design.sd)
            source = PUBLISHED if same else source
        return replace(cls.of(facts), scale_source=source, published=design is not None)

    @property
    def scale_words(self) -> str:
        """`scale_source`, with each condition's own first expectation if they differ."""
        own = (f"{self.prior_mean + x:.4g} in {label}" for label, x in self.offsets.items())
        return self.scale_source + f"; the expectation is {', '.join(own)}" * bool(self.offsets)

    def offsets_in(self, conditions: Iterable[str]) -> np.ndarray:
        return np.array([self.offsets.get(label, 0.0) for label in conditions])

    def with_offsets(self, rounds: pd.DataFrame) -> pd.DataFrame:
        own = {OFFSET_COLUMN: self.offsets_in(rounds["condition"])} if self.offsets else {}
        return rounds.assign(**own)

    def means_in(self, rounds: Rounds) -> np.ndarray:
        """The arms' means, along the last axis; NaN if they are unknown.

        They come from the rounds' columns mean1, mean2, … if those exist, or else from `means`.
        """
        if "mean1" in rounds:
            return self._stacked(rounds, "mean")
        return np.array(self.means or [np.nan] * self.count)

    def regret_base(self, rounds: Rounds) -> np.ndarray:
        """What each arm was worth, along the last axis: its mean, else its draw, else NaN."""
        drawn = "draw1" in rounds and "mean1" not in rounds and self.means is None
        return self._stacked(rounds, "draw") if drawn else self.means_in(rounds)

    def best_in(self, rounds: Rounds) -> np.ndarray:
        """Along the last axis, 1 for a best arm and 0 for another. NaN if unknown or all tie.

        A column of correct choices among over two arms says this only of the arm chosen.
        """
        if "best1" in rounds:
            return self._stacked(rounds, "best")
        return best_arms(-np.arange(self.count) if self.ranked else self.regret_base(rounds))

    def _stacked(self, rounds: Rounds, stem: str) -> np.ndarray:
        return np.stack([np.asarray(rounds[name]) for name in by_arm(stem, self.count)], axis=-1)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A study's paid play (no practice, no pilots), sorted by participant, game and round.

    Attributes:
        participants: Indexed by code: `condition` (between people, else ""), scores and answers.
        rounds: Each task's table by its name. `data.NAME` is short for `data.rounds[NAME]`.
        traits: The columns of `participants` that models use unless told otherwise, in order.
        arms: What is known of each task's arms, by the task's name.
        steps: Each Python step's table by its name, which is also readable as `data.NAME`.
        simulated: Whether the participants are simulated.
        protocol: The study's protocol, or None for a bare table of choices.
        folder: The study's folder, or None for a bare table of choices.
        settings: By task, for a study run here: each game's step as that participant had it,
            indexed by participant and game.

    >>> data = manyarms.load("my-study")
    >>> data.only(data.participants.query("age < 30").index)
    """

    participants: pd.DataFrame
    rounds: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    traits: tuple[str, ...] = ()
    arms: Mapping[str, Arms] = field(default_factory=dict)
    steps: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    simulated: bool = False
    protocol: Protocol | None = None
    folder: Path | None = None
    settings: Mapping[str, pd.Series] = field(default_factory=dict)

    def __getattr__(self, name: str) -> pd.DataFrame:
        from manyarms.modeling.tasks.registry import built_in_analyses

        tables = {**vars(self).get("rounds", {}), **vars(self).get("steps", {})}
        if name in tables:
            return tables[name]
        if name.startswith("_") or name not in built_in_analyses():
            raise AttributeError(f"The dataset has no '{name}'. Its tables are {list(tables)}.")
        return empty_table(built_in_analyses()[name].columns)

    @property
    def tasks(self) -> list[str]:
        """The names of the tasks that anyone has played.

        >>> {task: len(data.rounds[task]) for task in data.tasks}
        """
        return [task for task, rows in self.rounds.items() if len(rows)]

    @property
    def groups(self) -> list[str]:
        """The labels of the conditions; empty if the study has none.

        >>> [data.group(label) for label in data.groups]
        """
        labels = {label for rows in self.rounds.values() for label in rows["condition"].unique()}
        return in_label_order(labels - {""})

    @property
    def factors(self) -> tuple[str, ...]:
        """What each part of a condition such as "drug/loss" is a level of, if the protocol says.

        >>> [dict(zip(data.factors, label.split("/"))) for label in data.groups]
        """
        return self.protocol.factors if self.protocol else ()

    @property
    def crossed(self) -> tuple[str, ...]:
        """The factors that are tested: the protocol's if it names several, and else `condition`.

        A participant column `group` is crossed with a condition that varies within people.

        >>> data.crossed
        """
        if len(self.factors) > 1:
            return self.factors
        sizes = self.participants.get(GROUP, pd.Series()).replace("", np.nan).value_counts()
        if 2 <= len(sizes) <= _MOST_GROUPS and sizes.min() > 1 and GROUP not in self.factors:
            for rows in self.rounds.values():
                if rows.groupby("participant")["condition"].nunique().max() > 1:
                    return GROUP, "condition"
        return ("condition",)

    def levels(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each row's level of each factor in `crossed`; NaN for someone without a group.

        Args:
            rows: Any table with the columns `participant` and `condition`.

        >>> data.levels(data.rounds[data.tasks[0]]).value_counts()
        """
        if len(self.factors) > 1:
            return levels_in(rows["condition"], self.factors)
        if GROUP not in self.crossed:
            return rows[["condition"]]
        groups = self.participants[GROUP].replace("", np.nan).dropna()
        named = groups.map(lambda group: f"{group:g}" if isinstance(group, float) else str(group))
        return pd.DataFrame({GROUP: rows["participant"].map(named), "condition": rows["condition"]})

    @property
    def order(self) -> pd.Series:
        """Each participant's conditions in the order played, such as "sham, real".

        It is NaN for someone with one condition, or whose sessions and games do not show it. The
        order of the protocol's blocks, whichever tasks they hold, stands in or follows a semicolon.

        >>> data.order.value_counts()
        """
        orders = pd.Series(np.nan, self.participants.index, object, name="order")
        for rows in self.rounds.values():
            games = rows[[*GAME, "session"]].drop_duplicates()
            if self.protocol and (within := len(self.protocol.within)):  # an assignment is no order
                games["condition"] = games["condition"].str.split("/").str[-within:].str.join("/")
            places = games["session"] * (games["game"].max() + 1) + games["game"]
            spans = places.groupby([games["participant"], games["condition"]]).agg(["min", "max"])
            spans = spans.sort_values("min").reset_index()
            people = spans.groupby("participant")
            mixed = spans.loc[spans["min"] <= people["max"].shift(), "participant"]
            known = spans[(people["min"].transform("size") > 1) & ~spans["participant"].isin(mixed)]
            orders.update(known.groupby("participant")["condition"].agg(", ".join).astype(object))
        if self.protocol and self.protocol.blocks and "block_order" in self.participants:
            blocks = self.participants["block_order"].astype(object)
            orders = orders.fillna(blocks)
            orders = orders.where((orders == blocks) | blocks.isna(), orders + "; " + blocks)
        return orders

    def group(self, label: str) -> Dataset:
        """A dataset of one condition's games, and of the people who played them.

        Args:
            label: One of `groups`, or "all" for the whole dataset.

        >>> manyarms.describe(data.group("100"))
        """
        if label == EVERYONE:
            return self
        if label not in self.groups:
            raise unknown("group", label, [EVERYONE, *self.groups])
        rounds = {task: rows[rows["condition"] == label] for task, rows in self.rounds.items()}
        playing = [code for rows in rounds.values() for code in rows["participant"].unique()]
        return replace(self, rounds=rounds).only(playing)

    def only(self, codes: Iterable[str]) -> Dataset:
        """A dataset of some participants, with all their games.

        Args:
            codes: The participants to keep. A code that is not in the study is ignored.

        >>> data.only(data.participants.query("finished == 1").index)
        """
        kept = set(codes)

        def theirs(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
            return {name: rows[rows["participant"].isin(kept)] for name, rows in tables.items()}

        people = self.participants[self.participants.index.isin(kept)]
        return replace(
            self, participants=people, rounds=theirs(self.rounds), steps=theirs(self.steps)
        )

    def __repr__(self) -> str:
        played = "".join(f", {len(self.rounds[task]):,} {task} rounds" for task in self.tasks)
        kind = "Simulated dataset" if self.simulated else "Dataset"
        return f"<{kind}: {len(self.participants)} participants{played}>"


Source: TypeAlias = Dataset | pd.DataFrame | Path | str
"""What an analysis accepts: a study folder, a long table of choices, or a loaded study."""
