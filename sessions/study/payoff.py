"""The payoff rule. The earnings screen, the monitor and `pay` all call this one."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import ceil
from typing import Annotated, Any

from pydantic import ConfigDict, Field, field_validator, model_validator

from manyarms.tasks.settings import Settings

Amount = Annotated[Decimal, Field(ge=0, le=1_000_000)]
Rate = Annotated[Decimal, Field(gt=0, le=1_000_000_000)]
PER_UNIT = "_points_per_unit"


@dataclass(frozen=True)
class Earnings:
    currency: str
    show_up: Decimal
    tasks: Mapping[str, Decimal]
    bomb: Decimal

    @property
    def total(self) -> Decimal:
        return self.show_up + sum(self.tasks.values()) + self.bomb


class Payment(Settings):
    """TASK_points_per_unit is the points that earn one unit of the currency. Without it, that
    task is not paid by result."""

    model_config = ConfigDict(extra="allow")
    other_keys = rf"\w+{PER_UNIT}"
    __pydantic_extra__: dict[str, Rate] = Field(init=False)

    currency: str = "EUR"
    decimals: int = Field(2, ge=0, le=3)
    show_up_fee: Amount = Decimal(1)
    box_value: Amount = Decimal("0.05")

    @model_validator(mode="before")
    @classmethod
    def _without_unpaid_tasks(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return {key: value for key, value in given.items() if value is not None}
        return given

    @field_validator("currency")
    @classmethod
    def _iso_code(cls, code: str) -> str:
        if not (len(code) == 3 and code.isascii() and code.isalpha()):
            raise ValueError(f"'{code}' is not a currency code. Use three letters, such as EUR")
        return code.upper()

    @property
    def rates(self) -> dict[str, Decimal]:
        """Points per unit, by task."""
        return {key.removesuffix(PER_UNIT): rate for key, rate in self.__pydantic_extra__.items()}

    def earnings(self, points: Mapping[str, int | Decimal], boxes: int = 0) -> Earnings:
        """Price a session; `boxes` is 0 if the bomb was among them. Each part is rounded up."""
        return Earnings(
            self.currency,
            show_up=self._rounded_up(Fraction(self.show_up_fee)),
            tasks={task: self._worth(earned, task) for task, earned in points.items()},
            bomb=self._rounded_up(boxes * Fraction(self.box_value)),
        )

    def _worth(self, points: int | Decimal, task: str) -> Decimal:
        """Nobody ends a task owing money."""
        rate = self.rates.get(task)
        return self._rounded_up(Fraction(max(points, 0)) / Fraction(rate) if rate else Fraction())

    def _rounded_up(self, amount: Fraction) -> Decimal:
        return Decimal(ceil(amount * 10**self.decimals)).scaleb(-self.decimals)
