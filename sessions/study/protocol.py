"""`protocol.toml`: what happens in a session, in which order, and what it pays."""

from collections import Counter
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from manyarms.instruments.bomb import BombStep
from manyarms.instruments.questions import ComprehensionStep, DemographicsStep
from manyarms.instruments.scales import ScaleStep
from manyarms.sessions.study.payoff import Payment
from manyarms.tasks.bandit.design import BanditDesign, BanditStep
from manyarms.tasks.horizon.design import HorizonStep
from manyarms.tasks.settings import Seconds, Settings, Step

FORMAT = 1
NAMED_KEYS = ("space", "enter", "left", "right", "up", "down")


class PagesStep(Step):
    """Shows the pages in text/NAME.txt."""

    kind: Literal["consent", "instructions", "debriefing"]


class BankStep(Step):
    kind: Literal["payment_details"] = "payment_details"


class EarningsStep(Step):
    kind: Literal["earnings"] = "earnings"


AnyStep = Annotated[
    PagesStep
    | ComprehensionStep
    | BanditStep
    | HorizonStep
    | BombStep
    | ScaleStep
    | DemographicsStep
    | BankStep
    | EarningsStep,
    Field(discriminator="kind"),
]
SomeStep = TypeVar("SomeStep", bound=Step)
ALWAYS_SHOWN = ("consent", "payment_details", "earnings", "debriefing")
"""The kinds of step that no time limit cuts short."""


class Keys(Settings):
    proceed: str = "space"
    bandit: tuple[str, ...] = tuple("123456789")
    horizon: tuple[str, str] = ("left", "right")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        for keys in ((self.proceed, *self.bandit), (self.proceed, *self.horizon)):
            for key in keys:
                if key not in (*NAMED_KEYS, *"abcdefghijklmnopqrstuvwxyz0123456789"):
                    names = ", ".join(NAMED_KEYS)
                    raise ValueError(f"'{key}' is not a key. Use a to z, 0 to 9, or {names}")
                if keys.count(key) > 1:
                    raise ValueError(f"the key '{key}' has two meanings. Give each its own key")
        return self


class Imported(Settings):
    """What is known about a bandit task that was played elsewhere."""

    arms: int = Field(3, ge=2)
    prior_mean: float = 50.0
    sd: float = Field(15.0, gt=0)


class Protocol(Settings):
    format: int = FORMAT
    title: str = "Decision-making study"
    seed: int = Field(0, ge=0)
    simulated: bool = False
    conditions: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Labels assigned between people."""
    limit_seconds: Seconds | None = None
    font: str | None = None
    payment: Payment = Field(default_factory=lambda: Payment.model_validate({}))
    keys: Keys = Field(default_factory=Keys)
    bandit: BanditDesign = Field(default_factory=lambda: BanditDesign.model_validate({}))
    imported: Imported | None = None
    steps: tuple[AnyStep, ...] = Field((), max_length=200)

    def steps_of(self, kind: type[SomeStep]) -> list[SomeStep]:
        return [step for step in self.steps if isinstance(step, kind)]

    @property
    def horizon(self) -> HorizonStep | None:
        return next(iter(self.steps_of(HorizonStep)), None)

    @property
    def arms(self) -> int:
        return self.imported.arms if self.imported else len(self.bandit.means)

    @property
    def prior_mean(self) -> float:
        return (self.imported or self.bandit).prior_mean

    @property
    def reward_sd(self) -> float:
        return (self.imported or self.bandit).sd

    @field_validator("format")
    @classmethod
    def _readable(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"this manyarms reads format {FORMAT}, not {version}. Upgrade it")
        return version

    @model_validator(mode="after")
    def _steps_fit_together(self) -> Self:
        if not self.steps and not self.imported:
            raise ValueError("there are no steps. Add at least one [[steps]] entry")
        if len(set(self.conditions)) < len(self.conditions) or "all" in self.conditions:
            raise ValueError("conditions must differ from each other and from 'all'")
        for name, count in Counter(step.name.lower() for step in self.steps).items():
            if count > 1:
                raise ValueError(f"{count} steps are named '{name}'. Give each its own name")
        kinds = [step.kind for step in self.steps]
        if "consent" in kinds[1:]:
            raise ValueError("consent must be the first step, so that declining keeps no data")
        for kind in ("horizon", "bomb", "payment_details"):
            if kinds.count(kind) > 1:
                raise ValueError(f"a protocol can hold one {kind} step. Remove the others")
        if "earnings" in kinds and {"bandit", "horizon", "bomb"} & {
            *kinds[kinds.index("earnings") :]
        }:
            raise ValueError("a task follows the earnings step. Move earnings after the last task")
        for step in self.steps:
            if step.limit_seconds and step.kind in ALWAYS_SHOWN:
                raise ValueError(f"a {step.kind} step cannot be timed. Remove its limit_seconds")
        return self

    @model_validator(mode="after")
    def _bandit_games_are_playable(self) -> Self:
        games = self.steps_of(BanditStep)
        if len(games) > self.bandit.sets:
            raise ValueError(f"each game needs its own set. Raise [bandit] sets to {len(games)}")
        if games and len(self.keys.bandit) < self.arms:
            raise ValueError(f"[keys] bandit needs {self.arms} keys, one for each arm")
        for game in games:
            if isinstance(game.rounds, dict) and (
                not game.rounds or set(game.rounds) != set(self.conditions)
            ):
                raise ValueError(
                    f"step '{game.name}' has rounds for {list(game.rounds)}, but conditions = "
                    f"{list(self.conditions)}. Use the same labels in both"
                )
        return self
