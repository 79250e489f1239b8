"""The bandit's screen: the banners, the last reward, the running total and every earlier round."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil

from manyarms.tasks.display.screen import ScreenContext, TurnScreen, figure, key_cap, progress_bar
from manyarms.tasks.display.shapes import (
    BAD,
    CARD,
    CENTRE,
    FAINT,
    INK,
    MUTED,
    Box,
    Label,
    Shape,
    card,
    shrunk,
    tint,
)
from manyarms.tasks.game import Play

# Dark enough for white text. Letters and places, not colour alone, tell the banners apart.
COLOURS = (
    *("#0B6FB8", "#B85C00", "#8E3FA8", "#0A7D62", "#B8325A"),
    *("#5B6770", "#7A6A00", "#3D44A8", "#7A4630"),
)
BANNER_TOP, BANNER_HEIGHT = 184, 196
HISTORY_LENGTH, HISTORY_GAP = 200, 5


def banner_span(button: int, buttons: int) -> tuple[float, float]:
    """The banner's left edge and width."""
    gap = 40 if buttons <= 4 else 14
    width = min((1160 - gap * (buttons - 1)) / buttons, 360)
    return CENTRE - (buttons * (width + gap) - gap) / 2 + button * (width + gap), width


def _banners(context: ScreenContext, keys: Sequence[str], last: Play | None) -> list[Shape]:
    shapes: list[Shape] = []
    names, top = context.say("bandit.names").split(), BANNER_TOP
    for button, key in enumerate(keys):
        left, width = banner_span(button, len(keys))
        middle, colour, room = left + width / 2, COLOURS[button], width - 24
        name = context.say("bandit.banner", name=names[button])
        shapes += [
            Box(left, top, width, BANNER_HEIGHT, colour, 18, key),
            Label(name, middle, top + 58, 36, CARD, bold=True, room=room),
            *key_cap(context.key_name(key), middle, top + BANNER_HEIGHT + 26),
        ]
        pill = min(room, 230)
        well = Box(middle - pill / 2, top + 110, pill, 58, tint(colour, 0.82), 29)
        if last and last[0] == button:
            reward = context.say("bandit.reward", reward=last[1])
            label = Label(reward, middle, top + 139, 30, colour, bold=True, room=pill - 20)
            shapes += [well._replace(colour=CARD), label]
        else:
            shapes.append(well)
    return shapes


@lru_cache(maxsize=2000)
def _chip(place: int, places: int, play: Play | None, name: str) -> tuple[Shape, ...]:
    columns = 10 if places <= 20 else 20 if places <= 120 else 25
    rows = ceil(places / columns)
    width, height = 1124 / columns, min(200 / rows, 64)
    x = 80 + place % columns * width
    y = 588 - rows * height / 2 + place // columns * height
    box = Box(x, y, width - 4, height - 4, FAINT, 6)
    if play is None:
        return (box,)
    button, reward = play
    colour = MUTED if button is None else COLOURS[button]
    text = "–" if button is None else f"{name} {reward}"
    size = min(height * 0.54, width * 0.31, 22)
    middle = (x + box.width / 2, y + box.height / 2)
    label = Label(text, *middle, size, colour, bold=True, room=box.width - 4)
    return box._replace(colour=tint(colour)), label


class BanditScreen(TurnScreen):
    def shapes(self) -> list[Shape]:
        turn, say = self.prompt, self.context.say
        played, last = len(turn.history), turn.history[-1] if turn.history else None
        day = say("bandit.round", round=played + turn.open, rounds=turn.rounds)
        phase = say("bandit.practice" if turn.practice else "bandit.main")
        shapes = [
            *figure(phase, day, 60, 38, "left"),
            *figure(say("bandit.total"), str(turn.total), 1220, 38, "right"),
            *progress_bar(106, played / turn.rounds),
            *_banners(self.context, self.keys, last),
            *self._history(),
        ]
        if turn.finished:
            outcome = say("bandit.finished", total=turn.total)
            return [*shapes, Label(outcome, CENTRE, 147, 24, bold=True), *self.button(y=56)]
        missed = last is not None and last[0] is None
        if turn.open or missed:
            cue = say("bandit.missed" if missed else "bandit.choose")
            shapes.append(Label(cue, CENTRE, 147, 24, BAD if missed else INK))
        return shapes

    def _history(self) -> list[Shape]:
        turn, names = self.prompt, self.context.say("bandit.names").split()
        shapes = card(60, 442, 1160, 258)
        shapes.append(Label(self.context.say("bandit.history"), 80, 466, 16, MUTED, align="left"))
        # When the grid is full, new rounds overwrite the oldest, with a few blank places between
        # them. Scrolling would repaint every chip, and so delay the feedback.
        places, played = min(turn.rounds, HISTORY_LENGTH), len(turn.history)
        oldest = max(played - places + HISTORY_GAP, 0) if turn.rounds > places else 0
        shown = {day % places: turn.history[day] for day in range(oldest, played)}
        for place in range(places):
            play = shown.get(place)
            shapes += _chip(place, places, play, names[play[0] or 0] if play else "")
        return shapes


def banners_picture(context: ScreenContext, keys: Sequence[str]) -> list[Shape]:
    return shrunk(_banners(context, keys, None), 0.755, CENTRE, 36 - BANNER_TOP * 0.755)
