"""The card of earlier rounds on the bandit's screen."""

from functools import lru_cache
from math import ceil

from manyarms.tasks.bandit.arms import Arms
from manyarms.tasks.display.colours import darkened
from manyarms.tasks.display.screen import in_direction_of
from manyarms.tasks.display.shapes import CARD, FAINT, MUTED, Box, Label, Shape, card, tint
from manyarms.tasks.game import Turn

MOST_PLACES, GAP = 200, 5
UNTOLD_PLACES = 120
"""Where the number of rounds is hidden, the grid must not depend on it."""
_MARGINS = 58


def signed(number: int) -> str:
    return str(number).replace("-", "−")


def _places(turn: Turn, arms: Arms) -> int:
    return min(turn.rounds, MOST_PLACES) if arms.look.rounds_left else UNTOLD_PLACES


def _grid(places: int) -> tuple[int, int, float]:
    """Columns, rows, and a row's height."""
    columns = min(places, 10) if places <= 20 else 20 if places <= 120 else 25
    rows = ceil(places / columns)
    return columns, rows, min(200 / rows, 64)


def history_height(turn: Turn, arms: Arms) -> float:
    _, rows, height = _grid(_places(turn, arms))
    return _MARGINS + rows * height


@lru_cache(maxsize=2000)
def _chip(
    place: int, places: int, top: float, colour: str = "", text: str = "", name: str = ""
) -> tuple[Shape, ...]:
    columns, _, height = _grid(places)
    width = 1124 / columns
    x, y = 80 + place % columns * width, top + 46 + place // columns * height
    box = Box(x, y, width - 4, height - 4, FAINT, 6)
    if not colour:
        return (box,)
    box = box._replace(colour=tint(darkened(colour, CARD, 2)))  # a pale colour's tint would vanish
    size, ink = min(height * 0.54, width * 0.31, 22), darkened(colour, box.colour)
    label = Label(text, x + box.width / 2, y + box.height / 2, size, ink, True, room=box.width - 4)
    if not name:
        return box, label
    return box, label._replace(text=name, y=y + 16, size=14, bold=False), label._replace(y=y + 40)


def history(turn: Turn, arms: Arms, top: float) -> list[Shape]:
    places, played, told = _places(turn, arms), len(turn.history), arms.look.rounds_left
    # When the grid is full, new rounds overwrite the oldest, with a few blank places between
    # them. Scrolling would repaint every chip, and so delay the feedback.
    oldest = max(played - places + GAP, 0) if turn.rounds > places or not told else 0
    shown = {day % places: turn.history[day] for day in range(oldest, played)}
    caption = arms.context.say("bandit.history")
    in_full = places <= 20 and arms.look.names and all(arms.names)
    shapes: list[Shape] = [Label(caption, 80, top + 24, 16, MUTED, align="left", room=1120)]
    for place in range(places):
        button, reward = shown.get(place, (None, 0))
        if place not in shown:
            shapes += _chip(place, places, top) if told else ()
        elif button is None:
            shapes += _chip(place, places, top, MUTED, "–")
        else:
            short = (f"{arms.short_names[button]} {signed(reward)}",)
            words = (signed(reward), arms.names[button]) if in_full else short
            shapes += _chip(place, places, top, arms.colours[button], *words)
    return card(60, top, 1160, history_height(turn, arms)) + in_direction_of(caption, shapes)
