"""Rating scales, each defined in a file: rules and scoring."""

from collections.abc import Mapping
from statistics import fmean
from typing import Literal, Self

from pydantic import Field, model_validator

from manyarms.tasks.prompts import Rating, StepContext, answers
from manyarms.tasks.settings import Name, Settings, Step


class ScaleStep(Step):
    """Asks the items in scales/NAME.toml."""

    kind: Literal["scale"] = "scale"


class Item(Settings):
    id: Name
    text: str = Field(min_length=1, max_length=400)
    scores: tuple[Name, ...] = Field(min_length=1)
    reversed: bool = False


class Scale(Settings):
    title: str
    example: bool = False
    """The items only stand in for a validated instrument's wording."""
    citation: str = ""
    lowest: int = Field(1, ge=-5, le=1)
    highest: int = 7
    lowest_label: str
    highest_label: str
    traits: tuple[str, ...] | None = None
    """The scores that models use by default; all of them unless given."""
    items: tuple[Item, ...] = Field(min_length=1, max_length=500)

    @model_validator(mode="after")
    def _scorable(self) -> Self:
        if not 1 <= self.highest - self.lowest <= 10:
            raise ValueError("lowest to highest must span 2 to 11 points")
        ids = [item.id for item in self.items]
        if repeated := [name for name in ids if ids.count(name) > 1]:
            raise ValueError(f"two items have the id '{repeated[0]}'. Give each its own")
        if strays := set(self.traits or ()) - set(self.scores):
            raise ValueError(f"no item counts towards the trait '{min(strays)}'. Check its name")
        return self

    @property
    def scores(self) -> dict[str, list[str]]:
        """The item ids behind each score."""
        members: dict[str, list[str]] = {}
        for item in self.items:
            for score in item.scores:
                members.setdefault(score, []).append(item.id)
        return members

    def keyed(self, given: Mapping[str, str]) -> dict[str, int]:
        """The answered items' values, with reversed items turned round."""
        values = {item: int(given[item.id]) for item in self.items if given.get(item.id)}
        turn = self.lowest + self.highest
        return {item.id: turn - value if item.reversed else value for item, value in values.items()}

    def score(self, given: Mapping[str, str]) -> dict[str, float]:
        """Item means. A score with an unanswered item is left out."""
        keyed = self.keyed(given)
        return {
            score: fmean(keyed[item] for item in items)
            for score, items in self.scores.items()
            if all(item in keyed for item in items)
        }


def play_scale(context: StepContext, name: str, scale: Scale) -> None:
    answered = answers(context)
    for number, item in enumerate(scale.items, 1):
        if item.id not in answered:
            context.report(number - 1, len(scale.items))
            ends = (scale.lowest, scale.highest, scale.lowest_label, scale.highest_label)
            position = (number, len(scale.items))
            response = context.ask(Rating(scale.title, item.text, *ends, name, position))
            cells = {"item": item.id, "value": response.value, "example": int(scale.example)}
            context.record("answers", cells | response.cells)
