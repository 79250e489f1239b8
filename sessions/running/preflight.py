"""`check`: finds, before the first participant sits down, what would stop a session."""

import json
import shutil
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from manyarms.disk import require_writable
from manyarms.errors import ManyarmsError, explained
from manyarms.sessions.bank.sealing import require_bank_key
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.cubicles.link import PATIENCE_SECONDS, within
from manyarms.sessions.cubicles.sync import shared_study
from manyarms.sessions.markers.devices import sender_for
from manyarms.sessions.running.admission import require_playable
from manyarms.sessions.running.launch import open_window, require_psychopy
from manyarms.sessions.running.runner import Closed
from manyarms.sessions.study.fingerprint import assignment_digest, fingerprint, require_unchanged
from manyarms.sessions.study.folder import Study, to_play
from manyarms.sessions.study.materials import SCREENS, require_published_scoring
from manyarms.sessions.study.payoff import PER_UNIT
from manyarms.sessions.study.protocol import BankStep
from manyarms.sessions.study.wording import require_sound_texts, untranslated
from manyarms.tasks.display.shapes import Bitmap, Shape
from manyarms.tasks.game import sample_turns
from manyarms.tasks.game_step import GameStep
from manyarms.tasks.prompts import Pages
from manyarms.tasks.registry import running_own_code
from manyarms.tasks.task import Task

OK, WARNING, FAILED = "ok", "warning", "FAILED"
MIN_FREE_MB = 50
KEY_SECONDS = 20.0
_WORDS = {"phrases", "rating", "screen"}
"""The settings of a game that participants read."""
Finding = tuple[str, str, str]


def _attempt(name: str, probe: Callable[[], str]) -> Finding:
    try:
        return name, OK, probe()
    except (ManyarmsError, OSError) as error:
        return name, FAILED, explained(error)


def _stimuli(study: Study) -> str:
    require_playable(study, pilot=True)
    for code in (codes := study.own_codes):
        for each in study.session_codes(code):
            assignment_digest(study, each)
    return f"{len(codes)} codes, each with their stimuli"


def _bank_key(study: Study) -> str:
    return f"details are sealed to key {require_bank_key(study).public[:8]}"


def _scoring(study: Study) -> str:
    require_published_scoring(study.folder, study.scales)
    return f"{len(study.scales)} scales"


def _unchanged(study: Study) -> str:
    require_unchanged(study)
    return fingerprint(study)


def _writable(folder: Path) -> str:
    require_writable(folder)
    if (free := shutil.disk_usage(folder).free // 2**20) < MIN_FREE_MB:
        raise ManyarmsError(f"{folder} has only {free} MB free. Free at least {MIN_FREE_MB} MB.")
    return f"{folder} can be written; {free:,} MB free"


def _network(study: Study) -> Iterator[Finding]:
    def shared() -> None:
        if staff := shared_study(study):
            _writable(staff.folder)
            if fingerprint(staff) != fingerprint(study):
                raise ManyarmsError("The staff's design differs. Run `manyarms cubicle` again.")

    if study.cubicle and study.cubicle.shared:
        # Sessions carry on without the network, so this does not stop the day.
        if problem := within(PATIENCE_SECONDS, shared):
            yield "shared folder", WARNING, explained(problem)
        else:
            yield "shared folder", OK, "can be written"


def _markers(study: Study) -> Finding:
    with sender_for(study) as sender:
        name, result, detail = _attempt("markers", sender.test)
    if result == FAILED and study.allotment and not study.cubicle:
        return name, WARNING, f"{detail} Only the cubicles need it, so check each of them."
    return name, result, detail


def _fonts(study: Study) -> str:
    require_psychopy()
    from manyarms.sessions.running.screens import typeface_of

    typeface = typeface_of(study)
    texts = {**study.every_text, "the title": study.protocol.title}
    texts["the currency"] = study.protocol.payment.currency
    games = [step for step in study.protocol.every_step if isinstance(step, GameStep)]
    words = [
        (f"Step '{step.name}'", step.model_dump(include=_WORDS, exclude={"screen": {"images"}}))
        for step in games
    ]
    for place, content in [*texts.items(), *words]:
        if missing := typeface.missing(json.dumps(content, ensure_ascii=False, default=str)):
            raise ManyarmsError(
                f"{place} uses {' '.join(missing[:12])}, which no font has. Reword it, or put a "
                "font that has them in the study folder and list it in protocol.toml, as font = "
                '["NAME.ttf"].'
            )
    return f"every character is in {' or '.join(file.name for file in typeface.files)}"


def _has_own_screens(study: Study) -> bool:
    steps = study.protocol.every_step
    return bool(study.protocol.plugins) or any(_WORDS & step.model_fields_set for step in steps)


def _screens(study: Study) -> str:
    """Draw each task's screen for a whole game, so that a fault in it meets no participant."""
    by_condition = {study.seat(code).condition: code for code in study.own_codes or study.codes}
    for person in by_condition.values():
        for code in study.session_codes(person):
            for task in study.as_played(code).tasks:
                with running_own_code(task.name):
                    _draw_screens(study.as_played(code), task, code)
    return f"{len(study.tasks)} task(s) can be drawn"


def _draw_screens(study: Study, task: Task, code: str) -> None:
    from PIL.ImageColor import getrgb

    from manyarms.sessions.running.screens import screen_context, typeface_of
    from manyarms.tasks.display.images import read_image

    images: set[Path] = set()
    for step in task.setup.steps:
        seat, context = study.seat(code), screen_context(study, typeface_of(study), code, step.name)
        task.practice(step, seat)
        for turn in sample_turns(task.name, step.name, task.schedule(step, seat)):
            for shape in task.screen(turn, context).shapes():
                if not isinstance(shape, Shape):
                    raise ManyarmsError(f"{task.name}: shapes() may list Box, Label and Bitmap.")
                if isinstance(shape, Bitmap):
                    images.add(shape.path)
                else:
                    getrgb(shape.colour)
    for path in images:
        read_image(Path(path))


def _apparatus(study: Study, screen: int, key_seconds: float) -> Iterator[Finding]:
    with open_window(study, locked=True, screen=screen) as window:
        from manyarms.sessions.running.person import Person

        person = Person(study, window)
        key = person.context.key_name(study.protocol.keys.proceed)
        try:
            pressed = person.respond(
                Pages(f"# Keyboard check\nPress {key} on the keyboard."), key_seconds
            )
        except Closed:
            return
        small = window.painter.scale < 0.8
        yield "display", WARNING if small else OK, person.describe() + ", which is small" * small
        if pressed.device == "key":
            yield "keyboard", OK, f"{key} was pressed"
        else:
            yield "keyboard", FAILED, f"No {key} key within {key_seconds:g} s. Check the keyboard."


def _findings(
    folder: Study | Path | str, display: bool, screen: int, key_seconds: float
) -> Iterator[Finding]:
    study = to_play(folder)
    require_sound_texts(study)
    yield "protocol", OK, f"{len(study.protocol.steps)} steps"
    yield "text", OK, f"{len(study.every_text)} files"
    yield _attempt("stimuli", lambda: _stimuli(study))
    yield _attempt("fingerprint", lambda: _unchanged(study))
    yield _attempt("folder", lambda: _writable(study.folder))
    yield from _network(study)
    if study.protocol.steps_of(BankStep):
        yield _attempt("bank key", lambda: _bank_key(study))
    if study.scales:
        yield _attempt("scoring", lambda: _scoring(study))
    if sections := untranslated(study):
        advice = f"To reword them, copy them from a new study's {SCREENS}, and amend."
        yield "wording", WARNING, f"In built-in English: {', '.join(sections)}. {advice}"
    rates, scored = study.protocol.payment.rates, study.protocol.scored
    if (unplayed := rates.keys() - scored) and (unpaid := [x for x in scored if x not in rates]):
        advice = f"Is {min(unplayed)}{PER_UNIT} meant to be {unpaid[0]}{PER_UNIT}?"
        yield "payment", WARNING, f"Points in {unpaid[0]} earn nothing. {advice}"
    if not study.lab.pin_hash:
        yield (
            "staff PIN",
            WARNING,
            "None is set, so anyone can open the staff menu. See `manyarms pin`.",
        )
    if examples := [name for name, scale in study.scales.items() if scale.example]:
        yield "scales", WARNING, f"Example items, not the validated wording: {', '.join(examples)}."
    if flagged := conflicts(study):
        yield (
            "conflicts",
            WARNING,
            f"Two different copies of {', '.join(flagged)}. See `manyarms settle`.",
        )
    if display or find_spec("psychopy"):
        if _has_own_screens(study):
            yield _attempt("screens", lambda: _screens(study))
        yield _attempt("fonts", lambda: _fonts(study))
    if display:
        try:
            yield from _apparatus(study, screen, key_seconds)
        except ManyarmsError as error:
            yield "display", FAILED, str(error)
    if study.protocol.markers:
        yield _markers(study)


def check(
    study: Study | Path | str,
    *,
    display: bool = True,
    screen: int = 0,
    key_seconds: float = KEY_SECONDS,
) -> pd.DataFrame:
    """Test the protocol, stimuli, folders, fonts, display, keyboard and markers; a row for each.

    Args:
        study: The study, or a cubicle's copy.
        display: Whether to open a window, to test the display and the keyboard.
        screen: Which monitor to open it on, from 0.
        key_seconds: How long to wait for the key press.

    >>> manyarms.check("my-study", display=False)
    """
    rows = _findings(study, display, screen, key_seconds)
    return pd.DataFrame(list(rows), columns=["check", "result", "detail"])
