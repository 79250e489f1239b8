"""A screen turns a prompt into shapes, and input into a response."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from manyarms.tasks.display.shapes import (
    ACCENT,
    CARD,
    CENTRE,
    INK,
    LINE,
    MUTED,
    Box,
    Label,
    Shape,
    card,
)
from manyarms.tasks.display.typeface import Typeface

Prompt = TypeVar("Prompt")
FOOT = 660
"""The height of the row of buttons."""


@dataclass(frozen=True)
class Look:
    """What screens need to know about the study."""

    say: Callable[..., str]
    key_name: Callable[[str], str]
    boxes_worth: Callable[[int], str]
    typeface: Typeface
    proceed: str
    bandit_keys: Sequence[str]
    horizon_keys: Sequence[str]
    horizons: Sequence[int]
    picture: Callable[[str, "Look"], list[Shape]]


class Screen(Generic[Prompt]):
    """Handlers return the response, or None while there is none."""

    animated = False

    def __init__(self, prompt: Prompt, look: Look) -> None:
        self.prompt, self.look = prompt, look

    def shapes(self) -> list[Shape]:
        raise NotImplementedError

    def on_key(self, key: str) -> object:
        return True if key == self.look.proceed else None

    def on_text(self, text: str) -> None:
        """Typed text; a backspace arrives as \\b."""

    def on_time(self, seconds: float) -> object:
        """Called about every millisecond while `animated`."""
        return None

    def button(
        self, phrase: str = "general.proceed", key: str = "", *, ready: bool = True, y: float = FOOT
    ) -> list[Shape]:
        key = key or self.look.proceed
        text = self.look.say(phrase, key=self.look.key_name(key))
        width = min(max(self.look.typeface.width(text, 20, bold=True) + 72, 300), 620)
        return [
            Box(CENTRE - width / 2, y - 26, width, 52, ACCENT if ready else LINE, 26, key),
            Label(text, CENTRE, y, 20, CARD if ready else MUTED, bold=True, room=width - 40),
        ]

    def paragraph(
        self, text: str, middle: float, height: float, size: float = 28, room: float = 940
    ) -> list[Shape]:
        """Centred text, made smaller until it fits the height."""
        while len(lines := self.look.typeface.wrap(text, size, room)) * size * 1.45 > height:
            size *= 0.92
        top = middle - (len(lines) - 1) * size * 1.45 / 2
        return [Label(line, CENTRE, top + n * size * 1.45, size) for n, line in enumerate(lines)]

    def heading(self, title: str, position: tuple[int, int] | None = None) -> list[Shape]:
        shapes: list[Shape] = [Label(title, 60, 52, 22, MUTED, True, "left", room=960)]
        if position:
            count = self.look.say("general.page", number=position[0], count=position[1])
            shapes.append(Label(count, 1220, 52, 20, MUTED, align="right", room=180))
        return shapes + progress_bar(84, (position[0] - 1) / position[1] if position else 0)


def progress_bar(y: float, share: float) -> list[Shape]:
    done = [Box(60, y, 1160 * share, 4, ACCENT, 2)] if share else []
    return [Box(60, y, 1160, 4, LINE, 2), *done]


def key_cap(name: str, x: float, y: float) -> list[Shape]:
    width = 34 if len(name) == 1 else 76
    return [
        *card(x - width / 2, y - 16, width, 32, radius=7),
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
