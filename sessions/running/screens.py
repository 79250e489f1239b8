"""Which screen shows each prompt, and the screens that belong to the session itself."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from manyarms.instruments.bomb import BombChoice, BombOutcome
from manyarms.instruments.screens import BombOutcomeScreen, BombScreen, RatingScreen
from manyarms.sessions.running.runner import Declined, Receipt, Resumption
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.wording import wording_of
from manyarms.tasks.display.screen import FOOT, Screen, ScreenContext, in_direction_of
from manyarms.tasks.display.shapes import (
    ACCENT,
    CARD,
    CENTRE,
    FAINT,
    HEIGHT,
    INK,
    LINE,
    MUTED,
    WIDTH,
    Bitmap,
    Box,
    Label,
    Shape,
    card,
)
from manyarms.tasks.display.typeface import Typeface
from manyarms.tasks.display.widgets import EntryScreen, PagesScreen, QuestionScreen
from manyarms.tasks.game import Turn
from manyarms.tasks.game_step import GameStep
from manyarms.tasks.prompts import Blank, Entry, Pages, Question, Rating


class ReceiptScreen(Screen[Receipt]):
    def shapes(self) -> list[Shape]:
        say, lines = self.context.say, self.prompt.lines
        height = 230 + 52 * len(lines)
        top, left, right = 310 - height / 2, 320, 960
        shapes = card(left - 56, top, right - left + 112, height, radius=18)
        shapes.append(
            Label(say("earnings.title"), left, top + 62, 34, bold=True, align="left", room=640)
        )
        y = top + 132
        for label, amount in lines:
            shapes.append(Label(label, left, y, 23, align="left", room=470))
            shapes.append(Label(amount, right, y, 23, align="right", room=160))
            y += 52
        shapes += [
            Box(left, y - 14, right - left, 2, LINE),
            Label(say("earnings.total"), left, y + 36, 30, bold=True, align="left", room=340),
            Label(self.prompt.total, right, y + 36, 36, ACCENT, True, "right", room=290),
            Label(say("earnings.code"), CENTRE, top + height + 36, 19, MUTED),
        ]
        return in_direction_of(say("earnings.title"), shapes) + self.button()


class ResumptionScreen(PagesScreen):
    def __init__(self, prompt: Resumption, context: ScreenContext) -> None:
        super().__init__(Pages(prompt.text), context)

    def shapes(self) -> list[Shape]:
        text = self.context.say("resume.other", key=self.context.key_name(self._way_out))
        way_out = card(144, FOOT - 22, 300, 44, radius=22, key=self._way_out)
        return [*super().shapes(), *way_out, Label(text, 294, FOOT, 18, MUTED, room=276)]

    @property
    def _way_out(self) -> str:
        return "right" if self.context.proceed == "left" else "left"

    def on_key(self, key: str) -> bool | None:
        if key == self._way_out:
            return False
        return None if super().on_key(key) is None else True


class BlankScreen(Screen[Blank]):
    def shapes(self) -> list[Shape]:
        x, y = CENTRE, HEIGHT / 2
        cross: list[Shape] = [Box(x - 22, y - 2, 44, 4, INK), Box(x - 2, y - 22, 4, 44, INK)]
        return cross if self.prompt.fixation else []


def help_button(context: ScreenContext, key: str, called: bool) -> list[Shape]:
    """In the margin under any screen. A study hides it by leaving its phrase empty."""
    text = context.say("desk.called" if called else "desk.help", key=context.key_name(key))
    if not text:
        return []
    width = min(context.typeface.width(text, 13), 600) + 24
    left, fill, ink = WIDTH - 60 - width, ACCENT if called else FAINT, CARD if called else MUTED
    return [
        Box(left, HEIGHT - 19, width, 18, fill, 9, key),
        Label(text, left + width / 2, HEIGHT - 10, 13, ink, room=600),
    ]


SCREENS: dict[type, Callable[[Any, ScreenContext], Screen]] = {
    Blank: BlankScreen,
    Pages: PagesScreen,
    Declined: PagesScreen,
    Question: QuestionScreen,
    Entry: EntryScreen,
    BombChoice: BombScreen,
    BombOutcome: BombOutcomeScreen,
    Rating: RatingScreen,
    Receipt: ReceiptScreen,
    Resumption: ResumptionScreen,
}


def screen_of(prompt: object, study: Study, context: ScreenContext) -> Screen:
    if isinstance(prompt, Turn):
        return study.task(prompt.task).screen(prompt, context)
    return SCREENS[type(prompt)](prompt, context)


def typeface_of(study: Study) -> Typeface:
    return Typeface(*(study.folder / font for font in study.protocol.fonts))


def bitmaps_of(study: Study, step: str, context: ScreenContext) -> list[Bitmap]:
    """The images that a game will show during the step of this name."""
    games = (each for each in study.protocol.steps_of(GameStep) if each.name == step)
    tasks = (study.task(game.kind) for game in games)
    return [bitmap for task in tasks for bitmap in task.bitmaps(task.step(step), context)]


def screen_context(
    study: Study, typeface: Typeface, code: str = "", step: str = ""
) -> ScreenContext:
    """For a participant's own version of the study, during the step of this name."""
    payment = study.protocol.payment
    wording = wording_of(study, code, study.seat(code).condition if code else None, step)

    def picture(name: str, context: ScreenContext) -> list[Shape]:
        task = next(task for task in study.tasks if name in task.pictures)
        return task.picture(name, replace(context, step=study.step_near(step, task).name))

    return ScreenContext(
        say=wording.say,
        key_name=wording.key_name,
        boxes_worth=lambda boxes: wording.money(payment.earnings({}, boxes).bomb),
        typeface=typeface,
        proceed=study.protocol.keys.proceed,
        picture=picture,
    )
