"""Screens that any step can use: pages of text, a list of options and a text field."""

import re
from dataclasses import dataclass, field

from manyarms.tasks.display.direction import right_to_left
from manyarms.tasks.display.screen import FOOT, Screen, ScreenContext, in_direction_of, key_cap
from manyarms.tasks.display.shapes import (
    ACCENT,
    BAD,
    CARD,
    CENTRE,
    INK,
    LINE,
    MUTED,
    Box,
    Label,
    Shape,
    card,
    shrunk,
    tint,
)
from manyarms.tasks.prompts import Entry, Pages, Question

MAX_TYPED = 200
PICTURE_HEIGHT = 250
_TEXT_SIZE, _LEADING, _GAP, _ROOM = 23, 34, 16, 880
_CARD_TOP, _CARD_HEIGHT, _PADDING, _TITLE_HEIGHT = 28, 584, 40, 64
_OPTION_HEIGHT = 66


class Selection:
    """Number keys, arrows or a click move the highlight. Nothing is highlighted at first."""

    def __init__(self, keys: list[str]) -> None:
        self.keys = keys
        self.index: int | None = None

    def on_key(self, key: str, proceed: str) -> int | None:
        if key in self.keys:
            self.index = self.keys.index(key)
        elif key in (proceed, "enter"):
            return self.index
        elif step := {"up": -1, "left": -1, "down": 1, "right": 1}.get(key):
            start = (-1 if step > 0 else len(self.keys)) if self.index is None else self.index
            self.index = min(max(start + step, 0), len(self.keys) - 1)
        return None


def numbered(options: tuple[str, ...]) -> Selection:
    return Selection([str(number) for number in range(1, len(options) + 1)])


def selectable(
    x: float, y: float, width: float, height: float, key: str, chosen: bool
) -> list[Shape]:
    fill, edge = (tint(ACCENT, 0.1), ACCENT) if chosen else (CARD, LINE)
    return card(x, y, width, height, fill=fill, edge=edge, border=2, radius=12, key=key)


def _options(
    context: ScreenContext, options: tuple[str, ...], selection: Selection, top: float, pitch: float
) -> list[Shape]:
    shapes: list[Shape] = []
    for index, (option, key) in enumerate(zip(options, selection.keys, strict=True)):
        y, height = top + index * pitch, pitch * 0.86
        shapes += selectable(CENTRE - _ROOM / 2, y, _ROOM, height, key, index == selection.index)
        # As a picture, so that the cap and its option are one target for a double click.
        shapes += shrunk(key_cap(context, key, 236, y + height / 2), 1, CENTRE, 0)
        shapes.append(Label(option, 274, y + height / 2, 22, align="left", room=_ROOM - 94))
    return in_direction_of(" ".join(options), shapes)


@dataclass
class _Page:
    title: str
    body: list[Shape] = field(default_factory=list)
    height: float = 0


def _paginate(text: str, context: ScreenContext, reserved: float) -> list[_Page]:
    """Text that does not fit runs on to another page, under the same title."""
    limit = _CARD_HEIGHT - 2 * _PADDING - _TITLE_HEIGHT - reserved
    pages: list[_Page] = []

    def add(shapes: list[Shape], height: float) -> None:
        if pages[-1].height + height > limit:
            pages.append(_Page(pages[-1].title))
        pages[-1].body += shrunk(shapes, 1, CENTRE, pages[-1].height)
        pages[-1].height += height

    for source in re.split(r"^-{3,}$", text, flags=re.MULTILINE):
        lines = source.strip().splitlines()
        if lines:
            pages.append(_Page(lines.pop(0)[2:] if lines[0].startswith("# ") else ""))
        for line in lines:
            if picture := re.fullmatch(r"\[picture: *(\w+)\]", line):
                add(context.picture(picture[1], context), PICTURE_HEIGHT)
            elif line:
                for part in context.typeface.wrap(line, _TEXT_SIZE, _ROOM):
                    left = CENTRE - _ROOM / 2
                    label = Label(part, left, _LEADING / 2, _TEXT_SIZE, align="left")
                    add(in_direction_of(line, [label]), _LEADING)
            elif pages[-1].body:
                pages[-1].height += _GAP
    return pages or [_Page("")]


class PagesScreen(Screen[Pages]):
    def __init__(self, prompt: Pages, context: ScreenContext) -> None:
        super().__init__(prompt, context)
        self.reserved = len(prompt.choices) * _OPTION_HEIGHT + _GAP if prompt.choices else 0
        self.pages, self.at = _paginate(prompt.text, context, self.reserved), 0
        self.selection = numbered(prompt.choices)

    @property
    def choosing(self) -> bool:
        return bool(self.prompt.choices) and self.at == len(self.pages) - 1

    def shapes(self) -> list[Shape]:
        page, say = self.pages[self.at], self.context.say
        title_height = _TITLE_HEIGHT if page.title else 0
        height = 2 * _PADDING + title_height + page.height + self.reserved * self.choosing
        top = _CARD_TOP + (_CARD_HEIGHT - height) / 2
        shapes = card(CENTRE - _ROOM / 2 - 56, top, _ROOM + 112, height, radius=18)
        top += _PADDING
        title = Label(page.title, CENTRE - _ROOM / 2, top + 22, 34, INK, True, "left", _ROOM)
        shapes += in_direction_of(page.title, [title])
        shapes += shrunk(page.body, 1, CENTRE, top + title_height)
        if len(self.pages) > 1:
            count = say("general.page", number=self.at + 1, count=len(self.pages))
            shapes.append(Label(count, 1136, FOOT, 18, MUTED, align="right", room=160))
        if self.at:
            shapes += card(144, FOOT - 22, 140, 44, radius=22, key="left")
            shapes.append(Label(say("general.back"), 214, FOOT, 18, MUTED, room=116))
        if not self.choosing:
            return shapes + self.button()
        top += title_height + page.height + _GAP
        shapes += _options(self.context, self.prompt.choices, self.selection, top, _OPTION_HEIGHT)
        return shapes + self.button("general.confirm", ready=self.selection.index is not None)

    def on_key(self, key: str) -> int | None:
        if key == "left" and key != self.context.proceed:
            self.at = max(self.at - 1, 0)
        elif self.choosing:
            return self.selection.on_key(key, self.context.proceed)
        elif key == self.context.proceed:
            if self.at == len(self.pages) - 1:
                return 0
            self.at += 1
        return None


class QuestionScreen(Screen[Question]):
    def __init__(self, prompt: Question, context: ScreenContext) -> None:
        super().__init__(prompt, context)
        self.selection = numbered(prompt.options)

    def shapes(self) -> list[Shape]:
        prompt = self.prompt
        pitch = min(76, 340 / len(prompt.options))
        return [
            *self.heading(prompt.title, prompt.position),
            *self.paragraph(prompt.text, 175, 140),
            *_options(self.context, prompt.options, self.selection, 254, pitch),
            Label(self.context.say("general.pick"), CENTRE, 610, 17, MUTED),
            *self.button("general.confirm", ready=self.selection.index is not None),
        ]

    def on_key(self, key: str) -> int | None:
        return self.selection.on_key(key, self.context.proceed)


class Field:
    """One line of typing."""

    def __init__(self) -> None:
        self.typed, self.problem = "", ""
        self.area: tuple[float, float, float, float] | None = None
        """Where it was last drawn: left, top, width and height."""

    def on_text(self, text: str) -> None:
        typed = self.typed[:-1] if text == "\b" else self.typed + text
        self.typed, self.problem = typed.lstrip()[:MAX_TYPED], ""

    def shapes(
        self, context: ScreenContext, x: float, y: float, width: float, secret: bool = False
    ) -> list[Shape]:
        shown = "•" * len(self.typed) if secret else self.typed
        reach = min(context.typeface.width(shown, 30), width - 60) / 2 + 4
        caret = x - reach - 2 if right_to_left(shown) else x + reach
        edge = BAD if self.problem else ACCENT
        self.area = (x - width / 2, y - 36, width, 72)
        typing: list[Shape] = [
            Label(shown, x, y, 30, room=width - 60),
            Box(caret, y - 18, 2, 36, edge),
        ]
        return [
            *card(*self.area, edge=edge, border=2, radius=12),
            *(() if context.real_fields else typing),
            Label(self.problem, x, y + 64, 20, BAD, room=width + 100),
        ]


class EntryScreen(Screen[Entry]):
    def __init__(self, prompt: Entry, context: ScreenContext) -> None:
        super().__init__(prompt, context)
        self.field = Field()
        self.field.typed, self.field.problem = prompt.typed, prompt.problem

    def shapes(self) -> list[Shape]:
        return [
            *self.heading(self.prompt.title, self.prompt.position),
            *self.paragraph(self.prompt.text, 230, 190),
            *self.field.shapes(self.context, CENTRE, 380, 760, self.prompt.secret),
            *self.button("general.type", "enter"),
        ]

    def on_text(self, text: str) -> None:
        self.field.on_text(text)

    def on_key(self, key: str) -> str | None:
        return self.field.typed.strip() if key == "enter" else None
