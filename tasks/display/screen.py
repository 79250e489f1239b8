"""A screen turns a prompt into shapes, and input into a response."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from manyarms.tasks.display.direction import right_to_left
from manyarms.tasks.display.shapes import (
    ACCENT,
    CARD,
    CENTRE,
    INK,
    LINE,
    MUTED,
    Arrow,
    Box,
    Label,
    Shape,
    card,
    mirrored,
)
from manyarms.tasks.display.typeface import Typeface
from manyarms.tasks.game import Turn

Prompt = TypeVar("Prompt")
FOOT = 660
"""The height of the row of buttons."""


@dataclass(frozen=True)
class ScreenContext:
    """What screens need to know about the study.

    Attributes:
        say: Gives a phrase in the study's wording, as `say("leapfrog.round", round=3)`.
        key_name: Gives a key's name in the study's wording.
        boxes_worth: Gives what a number of the bomb task's boxes pays, as text.
        typeface: The study's font, which measures and wraps text.
        proceed: The key that goes on.
        picture: Gives the shapes of a task's picture, from its name and this context.
        step: In a picture, the name of the task's step that it illustrates.
        real_fields: Whether typing goes into a browser's own field, so is not to be drawn.

    >>> manyarms.Label(context.say("leapfrog.choose"), 640, 100)
    """

    say: Callable[..., str]
    key_name: Callable[[str], str]
    boxes_worth: Callable[[int], str]
    typeface: Typeface
    proceed: str
    picture: Callable[[str, "ScreenContext"], list[Shape]]
    step: str = ""
    real_fields: bool = False


class Screen(Generic[Prompt]):
    """Handlers return the response, or None while there is none."""

    animated = False
    listening = True
    """False while it is only shown, for a fixed time."""

    def __init__(self, prompt: Prompt, context: ScreenContext) -> None:
        self.prompt, self.context = prompt, context

    def shapes(self) -> list[Shape]:
        raise NotImplementedError

    def on_key(self, key: str) -> object:
        return True if key == self.context.proceed else None

    def on_text(self, text: str) -> None:
        """Typed text; a backspace arrives as \\b."""

    def on_time(self, seconds: float) -> object:
        """Called about every millisecond while `animated`."""
        return None

    def button(
        self, phrase: str = "general.proceed", key: str = "", *, ready: bool = True, y: float = FOOT
    ) -> list[Shape]:
        if not self.listening:
            return []
        key = key or self.context.proceed
        text = self.context.say(phrase, key=self.context.key_name(key))
        width = min(max(self.context.typeface.width(text, 20, bold=True) + 72, 300), 620)
        return [
            Box(CENTRE - width / 2, y - 26, width, 52, ACCENT if ready else LINE, 26, key),
            Label(text, CENTRE, y, 20, CARD if ready else MUTED, bold=True, room=width - 40),
        ]

    def paragraph(
        self, text: str, middle: float, height: float, size: float = 28, room: float = 940
    ) -> list[Shape]:
        """Centred text, made smaller until it fits the height."""
        while len(lines := self.context.typeface.wrap(text, size, room)) * size * 1.45 > height:
            size *= 0.92
        top = middle - (len(lines) - 1) * size * 1.45 / 2
        return [Label(line, CENTRE, top + n * size * 1.45, size) for n, line in enumerate(lines)]

    def heading(self, title: str, position: tuple[int, int] | None = None) -> list[Shape]:
        shapes: list[Shape] = [Label(title, 60, 52, 22, MUTED, True, "left", room=960)]
        if position:
            count = self.context.say("general.page", number=position[0], count=position[1])
            shapes.append(Label(count, 1220, 52, 20, MUTED, align="right", room=180))
        shapes += progress_bar(84, (position[0] - 1) / position[1] if position else 0)
        return in_direction_of(title, shapes)


class TurnScreen(Screen[Turn]):
    """The screen of a game. Subclass it and write `shapes`, which draws `self.prompt`, a `Turn`.

    Args:
        turn: The moment to show.
        context: The study's wording and font.
        keys: One for each button. A `Box` with one of them as its `key` can be clicked too.

    >>> class CoinScreen(manyarms.TurnScreen):
    ...     def shapes(self):
    ...         coins = [Box(300 + 400 * n, 250, 200, 200, "#B85C00", 100, key)
    ...                  for n, key in enumerate(self.keys)]
    ...         return coins + (self.button() if self.prompt.finished else [])
    """

    def __init__(self, turn: Turn, context: ScreenContext, keys: Sequence[str]) -> None:
        super().__init__(turn, context)
        self.keys = keys

    def on_key(self, key: str) -> object:
        if self.prompt.finished:
            return super().on_key(key)
        button = self.keys.index(key) if key in self.keys else None
        return button if self.prompt.forced in (None, button) else None


def progress_bar(y: float, share: float) -> list[Shape]:
    done = [Box(60, y, 1160 * share, 4, ACCENT, 2)] if share else []
    return [Box(60, y, 1160, 4, LINE, 2), *done]


def in_direction_of(text: str, shapes: list[Shape]) -> list[Shape]:
    """A layout that starts at the left, turned round if the text starts at the right."""
    return mirrored(shapes) if right_to_left(text) else shapes


def key_cap(context: ScreenContext, key: str, x: float, y: float) -> list[Shape]:
    """A click on it stands for the key."""
    if key in ("left", "right", "up", "down"):
        return [
            *card(x - 26, y - 18, 52, 36, border=2, radius=7, key=key),
            Arrow(key, x - 11, y - 11, 22, 22),
        ]
    name = context.key_name(key)
    width = 34 if len(name) == 1 else 76
    return [
        *card(x - width / 2, y - 16, width, 32, border=2, radius=7, key=key),
        Label(name, x, y, 16, INK, bold=True, room=width - 10),
    ]


def figure(
    caption: str, value: str, x: float, y: float, align: str, room: float = 420
) -> list[Shape]:
    """A large value under a small caption."""
    return [
        Label(caption, x, y, 17, MUTED, align=align, room=room),
        Label(value, x, y + 34, 32, bold=True, align=align, room=room),
    ]
