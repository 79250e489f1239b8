"""The row of arms on the bandit's screen: each one's colour, image, name, label and key."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from manyarms.tasks.bandit.look import Look
from manyarms.tasks.display.colours import contrast, darkened, plain, text_on
from manyarms.tasks.display.screen import ScreenContext, key_cap
from manyarms.tasks.display.shapes import CARD, CENTRE, INK, PAPER, Bitmap, Box, Label, Shape, card
from manyarms.tasks.display.typeface import Typeface

# Dark enough for white text. Letters and places, not colour alone, tell the arms apart.
COLOURS = (
    *("#0B6FB8", "#B85C00", "#8E3FA8", "#0A7D62", "#B8325A"),
    *("#5B6770", "#7A6A00", "#3D44A8", "#7A4630"),
)
LOW = 196
"""The arms' height above a history."""
_EDGE_CONTRAST = 1.5


@lru_cache(maxsize=64)
def _fit(
    typeface: Typeface, texts: tuple[str, ...], largest: float, room: float, height: float
) -> tuple[float, list[list[str]]]:
    """One size for all the texts, and the lines of each, so that no arm stands out."""
    words = [word for text in texts for word in text.split()]
    widest = max([1, *(typeface.width(word, 1, True) for word in words)])
    size = max(min(largest, 0.99 * room / widest), 13)
    while True:
        lines = [typeface.wrap(text, size, room, True) for text in texts]
        if max(map(len, lines)) * size * 1.2 <= height:
            return size, lines
        size *= 0.94


@dataclass(frozen=True)
class Arms:
    look: Look
    folder: Path
    context: ScreenContext
    keys: Sequence[str]

    @cached_property
    def colours(self) -> Sequence[str]:
        return [plain(colour) for colour in self.look.colours] or COLOURS

    @cached_property
    def names(self) -> tuple[str, ...]:
        say = self.context.say
        return self.look.names or tuple(say("bandit.banner", name=name) for name in self._stock)

    @cached_property
    def _stock(self) -> list[str]:
        return self.context.say("bandit.names").split()[: len(self.keys)]

    @cached_property
    def short_names(self) -> Sequence[str]:
        """For the history: the initials of the names' first or last words, or else the keys."""
        if not self.look.names:
            return self._stock
        for place in (0, -1):
            initials = [name.split()[place][0] for name in self.names if name.strip()]
            if len(set(initials)) == len(self.keys) and all(map(str.isalpha, initials)):
                return initials
        return [f"{self.context.key_name(key)}:" for key in self.keys]

    @property
    def letter_keys(self) -> dict[str, str]:
        """The key that A stands for, if an arm is called A: unless any such letter is in doubt."""
        names = self.look.names or self._stock
        letters = [name.rpartition(" ")[2].lower() for name in names]
        meanings = dict(zip(letters, self.keys, strict=True))
        taken = (*self.keys, self.context.proceed)
        clear = len(meanings) == len(self.keys) and all(
            len(letter) == 1 and "a" <= letter <= "z" and (letter == key or letter not in taken)
            for letter, key in meanings.items()
        )
        return meanings if clear else {}

    @property
    def height(self) -> float:
        if self.look.history:
            return LOW
        return min(self._span(0)[1] + 90, 350) if self.look.images else 250

    def _span(self, button: int) -> tuple[float, float]:
        """An arm's left edge and width."""
        count = len(self.keys)
        gap = 40 if count <= 4 else 14
        width = min((1160 - gap * (count - 1)) / count, 360)
        return CENTRE - (count * (width + gap) - gap) / 2 + button * (width + gap), width

    def bitmaps(self, top: float, height: float) -> list[Bitmap]:
        tall = height - 20 - 40 * any(self.names) - 26 * self.look.labelled
        spans = map(self._span, range(len(self.keys)))
        return [
            Bitmap(self.folder / image, left + 10, top + 10, width - 20, tall)
            for image, (left, width) in zip(self.look.images, spans, strict=False)
        ]

    def shapes(self, top: float, height: float, labels: Sequence[str]) -> list[Shape]:
        shapes: list[Shape] = []
        for button, key in enumerate(self.keys):
            (left, width), colour = self._span(button), self.colours[button]
            if contrast(colour, PAPER) < _EDGE_CONTRAST:
                edge = darkened(colour, PAPER, _EDGE_CONTRAST)
                place = (left, top, width, height)
                shapes += card(*place, fill=colour, edge=edge, border=2, radius=18, key=key)
            else:
                shapes.append(Box(left, top, width, height, colour, 18, key))
        # The middle, largest size and height of the names, and then of the labels.
        if self.look.images:
            foot = top + height - 6 - 26 * self.look.labelled
            name, label = (foot - 21, 24, 40), (foot + 9, 19, 28)
        elif self.look.labelled:
            name, label = (
                (top + height / 2 - 52, 32, 58),
                (top + height / 2 - 2, 26 if len(self.keys) <= 4 else 20, 40),
            )
        else:
            name = label = (top + height / 2 - 20, 36, 76)
        shapes += self.bitmaps(top, height)
        return shapes + self._words(self.names, *name, True) + self._words(labels, *label, False)

    def _words(
        self, texts: Sequence[str], y: float, largest: float, height: float, bold: bool
    ) -> list[Shape]:
        if not any(texts):
            return []
        room = self._span(0)[1] - 20
        size, wrapped = _fit(self.context.typeface, tuple(texts), largest, room, height)
        shapes: list[Shape] = []
        for button, lines in enumerate(wrapped):
            x, colour = self._middle(button), text_on(self.colours[button])
            for number, line in enumerate(lines):
                down = (number - (len(lines) - 1) / 2) * size * 1.2
                shapes.append(Label(line, x, y + down, size, colour, bold, room=room))
        return shapes

    def _middle(self, button: int) -> float:
        left, width = self._span(button)
        return left + width / 2

    def key_caps(self, y: float) -> list[Shape]:
        caps = (key_cap(self.context, key, self._middle(n), y) for n, key in enumerate(self.keys))
        return [shape for cap in caps for shape in cap]

    def _pill(
        self, button: int, top: float, height: float, width: float
    ) -> tuple[list[Shape], float]:
        """Where an arm's outcome appears, and the height of its middle."""
        y = top + height / 2 + 54 + (height - LOW) / 6
        if bitmaps := self.bitmaps(top, height):
            y = bitmaps[button].y + bitmaps[button].height - 29
        edge = darkened(self.colours[button], CARD, 3)
        left = self._middle(button) - width / 2
        return card(left, y - 27, width, 54, edge=edge, border=2, radius=27), y

    def outcome(self, button: int, text: str, top: float, height: float) -> list[Shape]:
        wanted = max(self.context.typeface.width(text, 30, True) + 48, 130)
        width = min(wanted, self._span(button)[1] - 12)
        pill, y = self._pill(button, top, height, width)
        colour = darkened(self.colours[button], CARD)
        return [*pill, Label(text, self._middle(button), y, 30, colour, True, room=width - 16)]

    def ring(self, button: int, top: float, height: float) -> list[Shape]:
        """Goes behind the chosen arm."""
        left, width = self._span(button)
        place = (left - 8, top - 8, width + 16, height + 16)
        return card(*place, fill=PAPER, edge=INK, border=4, radius=26)

    def waiting(self, button: int, top: float, height: float) -> list[Shape]:
        (pill, y), x = self._pill(button, top, height, 96), self._middle(button)
        colour = darkened(self.colours[button], CARD)
        return [*pill, *(Box(x + step - 5, y - 5, 10, 10, colour, 5) for step in (-18, 0, 18))]
