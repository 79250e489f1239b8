"""The settings that a step of any task has: its condition, its timing, and a rating."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from manyarms.tasks.settings import Seconds, Settings, Step, one_or_several

Pause = Annotated[float, Field(ge=0, le=60)]
Round = Annotated[int, Field(ge=1)]


class RoundRating(Settings):
    """A question, such as of confidence, in some rounds of each game."""

    text: str = Field(min_length=1, max_length=400)
    every: Round | None = None
    rounds: tuple[Round, ...] = ()
    lowest: int = Field(1, ge=0, le=8)
    highest: int = Field(7, ge=1, le=9)
    lowest_label: str = ""
    highest_label: str = ""
    after_feedback: bool = False

    @model_validator(mode="after")
    def _can_be_asked(self) -> Self:
        if bool(self.every) == bool(self.rounds):
            raise ValueError("give one of every and rounds")
        if self.lowest >= self.highest:
            raise ValueError("lowest must be below highest")
        return self

    def follows(self, played: int) -> bool:
        return played % self.every == 0 if self.every else played in self.rounds


class GameStep(Step):
    """The settings that a step of any task has. Subclass it to add your own, with their defaults.

    Attributes:
        condition: This step's label, when a person plays several.
        interval_seconds: A blank screen before each round; a pair is the range of a jitter.
        fixation_seconds: A cross, between that and the choice.
        deadline_seconds: For each free choice.
        delay_seconds: From a choice to its reward.
        feedback_seconds: How long no new choice is taken after a reward appears.
        pause_seconds: How long a finished game stays on screen. Without it, until a key.
        endowment: The points that each game starts with.
        rating: A question in some rounds.
        phrases: This step's own wording of the task's phrases.

    >>> class Leaps(manyarms.GameStep):
    ...     rounds: int = 60
    """

    added_later: ClassVar[tuple[str, ...]] = (
        *("interval_seconds", "fixation_seconds", "delay_seconds"),
        *("endowment", "rating", "phrases"),
    )

    kind: str
    condition: str = ""
    interval_seconds: Annotated[Pause | tuple[Pause, Pause], one_or_several] = 0.0
    fixation_seconds: Pause = 0.0
    deadline_seconds: Seconds | None = None
    delay_seconds: Pause = 0.0
    feedback_seconds: Pause = 0.0
    pause_seconds: Pause | None = None
    endowment: int = Field(0, ge=0, le=10_000_000)
    rating: RoundRating | None = None
    phrases: dict[str, str] = {}

    @property
    def shares_sets(self) -> bool:
        """Whether it is played on one of the reward sets that the roster assigns."""
        return False

    @property
    def interval(self) -> tuple[float, float]:
        given = self.interval_seconds
        return given if isinstance(given, tuple) else (given, given)

    @property
    def spaced(self) -> bool:
        """Whether the game leaves the screen between rounds."""
        return bool(self.fixation_seconds or self.interval[1])

    @property
    def timed(self) -> bool:
        """Whether it is paced as for a recording, so that its onsets are worth keeping."""
        return self.spaced or bool(self.delay_seconds)

    @model_validator(mode="after")
    def _rewards_are_seen(self) -> Self:
        if self.interval[0] > self.interval[1]:
            raise ValueError("write interval_seconds as [shortest, longest]")
        if not self.feedback_seconds and (
            self.spaced or self.rating and self.rating.after_feedback
        ):
            raise ValueError(
                "a fixation, an interval or a rating after feedback would hide each reward at "
                "once. Set feedback_seconds"
            )
        return self

    def require_conditions(self, conditions: Sequence[str]) -> None:
        """Raise ValueError if the step's settings do not fit the protocol's conditions."""

    def label(self, assigned: str) -> str:
        """The condition of this step's rows, for someone assigned to that one."""
        return "/".join(filter(None, (assigned, self.condition)))
