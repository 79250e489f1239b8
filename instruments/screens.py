"""The screens of the bomb task and of rating scales."""

from random import Random

from manyarms.instruments.bomb import BombChoice, BombGrid, BombOutcome, boxes_kept
from manyarms.instruments.questions import whole_number_problem
from manyarms.tasks.display.screen import Screen, ScreenContext, figure
from manyarms.tasks.display.shapes import (
    ACCENT,
    BAD,
    CARD,
    CENTRE,
    GOOD,
    INK,
    LINE,
    MUTED,
    Box,
    Label,
    Shape,
    card,
    shrunk,
)
from manyarms.tasks.display.widgets import Field, Selection, selectable
from manyarms.tasks.prompts import Rating

PANEL = 930


def _grid(grid: BombGrid, collected: int, bomb: int = 0) -> list[Shape]:
    cells = list(range(grid.boxes))
    if grid.random_order:
        # A fixed shuffle will do, since the bomb is equally likely at any place in the order.
        Random(0).shuffle(cells)
    pitch = 460 / max(grid.rows, grid.columns)
    left, top = 352 - grid.columns * pitch / 2, 362 - grid.rows * pitch / 2
    shapes = card(100, 110, 500, 500)
    for place, cell in enumerate(cells, 1):
        x, y, side = (
            left + cell % grid.columns * pitch,
            top + cell // grid.columns * pitch,
            pitch - 4,
        )
        colour = BAD if place == bomb else ACCENT if place <= collected else LINE
        shapes.append(Box(x, y, side, side, colour, side / 7))
        if place == bomb:
            shapes += [
                Box(x + side * 0.2, y + side * 0.28, side * 0.6, side * 0.6, CARD, side),
                Box(x + side * 0.43, y + side * 0.13, side * 0.14, side * 0.2, CARD, 1),
            ]
    return shapes


class BombScreen(Screen[BombChoice]):
    """Static: type a number. Dynamic: start, then stop."""

    def __init__(self, prompt: BombChoice, context: ScreenContext) -> None:
        super().__init__(prompt, context)
        self.grid, self.field, self.collected = prompt.grid, Field(), 0
        self.now = self.started = 0.0
        self.running = False
        self.animated = self.grid.mode == "dynamic"

    def shapes(self) -> list[Shape]:
        say = self.context.say
        shapes = [
            *self.heading(say("bomb.title")),
            *_grid(self.grid, self.collected),
            *shrunk(self.paragraph(say(f"bomb.{self.grid.mode}"), 190, 130, 26, 520), 1, PANEL, 0),
            *figure(
                say("bomb.worth"), self.context.boxes_worth(self.collected), PANEL, 490, "centre"
            ),
        ]
        if self.animated:
            shapes += figure(say("bomb.collected"), str(self.collected), PANEL, 330, "centre")
            return shapes + self.button("bomb.stop" if self.running else "bomb.start")
        shapes.append(
            Label(say("bomb.range", boxes=self.grid.boxes), PANEL, 280, 18, MUTED, room=520)
        )
        shapes += self.field.shapes(self.context, PANEL, 346, 380)
        return shapes + self.button("general.confirm", "enter", ready=not self._problem())

    def _problem(self) -> str:
        return whole_number_problem(self.context.say, 0, self.grid.boxes, self.field.typed)

    def on_text(self, text: str) -> None:
        if not self.animated and not text.isspace():
            self.field.on_text(text)
            self.collected = 0 if self._problem() else int(self.field.typed)

    def on_time(self, seconds: float) -> int | None:
        self.now = seconds
        if self.running:
            ticks = int((seconds - self.started) / self.grid.interval_seconds)
            self.collected = min(ticks, self.grid.boxes)
        return self.collected if self.collected == self.grid.boxes else None

    def on_key(self, key: str) -> int | None:
        if not self.animated and key == "enter":
            self.field.problem = self._problem()
            return None if self.field.problem else self.collected
        if self.animated and key == self.context.proceed:
            if self.running:
                return self.collected
            self.running, self.started = True, self.now
        return None


class BombOutcomeScreen(Screen[BombOutcome]):
    def shapes(self) -> list[Shape]:
        outcome, say = self.prompt, self.context.say
        safe = outcome.bomb > outcome.collected
        verdict, colour = (say("bomb.safe"), GOOD) if safe else (say("bomb.exploded"), BAD)
        earned = self.context.boxes_worth(boxes_kept(outcome.collected, outcome.bomb))
        return [
            *self.heading(say("bomb.title")),
            *_grid(outcome.grid, outcome.collected, outcome.bomb),
            Label(verdict, PANEL, 210, 26, colour, bold=True, room=560),
            *figure(say("bomb.collected"), str(outcome.collected), PANEL, 330, "centre"),
            *figure(say("bomb.earned"), earned, PANEL, 450, "centre"),
            *self.button(),
        ]


class RatingScreen(Screen[Rating]):
    def __init__(self, prompt: Rating, context: ScreenContext) -> None:
        super().__init__(prompt, context)
        self.points = range(prompt.lowest, prompt.highest + 1)
        self.selection = Selection([str(point) for point in self.points])

    def shapes(self) -> list[Shape]:
        scale, pitch = self.prompt, min(max(128, 640 / len(self.points)), 1100 / len(self.points))
        width = pitch * len(self.points) - 14
        left = CENTRE - width / 2
        # In a game it stands alone, with no title or progress.
        shapes = self.heading(scale.title, scale.position) if scale.title or scale.position else []
        shapes += self.paragraph(scale.text, *((230, 220) if shapes else (260, 170)), 30)
        for index, key in enumerate(self.selection.keys):
            x, chosen = left + index * pitch, index == self.selection.index
            shapes += selectable(x, 370, pitch - 14, 88, key, chosen)
            shapes.append(Label(key, x + pitch / 2 - 7, 414, 30, ACCENT if chosen else INK, True))
        room = width / 2 - 10
        return [
            *shapes,
            Label(scale.lowest_label, left, 488, 19, MUTED, align="left", room=room),
            Label(scale.highest_label, left + width, 488, 19, MUTED, align="right", room=room),
            Label(self.context.say("general.pick"), CENTRE, 610, 17, MUTED),
            *self.button("general.confirm", ready=self.selection.index is not None),
        ]

    def on_key(self, key: str) -> int | None:
        index = self.selection.on_key(key, self.context.proceed)
        return None if index is None else self.points[index]
