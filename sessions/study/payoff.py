"""The payoff rule. The earnings screen, the monitor and `pay` all call this one."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import ceil
from typing import Annotated

from pydantic import Field, field_validator

from manyarms.tasks.settings import Settings

Amount = Annotated[Decimal, Field(ge=0, le=1_000_000)]
Rate = Annotated[Decimal, Field(gt=0, le=1_000_000_000)]


@dataclass(frozen=True)
class Earnings:
    currency: str
    show_up: Decimal
    bandit: Decimal
    horizon: Decimal
    bomb: Decimal

    @property
    def total(self) -> Decimal:
        return self.show_up + self.bandit + self.horizon + self.bomb


class Payment(Settings):
    currency: str = "EUR"
    decimals: int = Field(2, ge=0, le=3)
    show_up_fee: Amount = Decimal(1)
    bandit_points_per_unit: Rate | None = None
    """Clicks that earn one unit of the currency. Without it, the task is not paid by result."""
    horizon_points_per_unit: Rate | None = None
    box_value: Amount = Decimal("0.05")

    @field_validator("currency")
    @classmethod
    def _iso_code(cls, code: str) -> str:
        if not (len(code) == 3 and code.isascii() and code.isalpha()):
            raise ValueError(f"'{code}' is not a currency code. Use three letters, such as EUR")
        return code.upper()

    def earnings(
        self, bandit_points: int | Decimal = 0, horizon_points: int | Decimal = 0, boxes: int = 0
    ) -> Earnings:
        """Price a session; `boxes` is 0 if the bomb was among them. Each part is rounded up."""
        return Earnings(
            self.currency,
            show_up=self._rounded_up(Fraction(self.show_up_fee)),
            bandit=self._worth(bandit_points, self.bandit_points_per_unit),
            horizon=self._worth(horizon_points, self.horizon_points_per_unit),
            bomb=self._rounded_up(boxes * Fraction(self.box_value)),
        )

    def _worth(self, points: int | Decimal, per_unit: Decimal | None) -> Decimal:
        return self._rounded_up(Fraction(points) / Fraction(per_unit) if per_unit else Fraction())

    def _rounded_up(self, amount: Fraction) -> Decimal:
        return Decimal(ceil(amount * 10**self.decimals)).scaleb(-self.decimals)
