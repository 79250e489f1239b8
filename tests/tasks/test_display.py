"""Layout and painting, which need the font but no window."""

import numpy as np
import pytest
from PIL import Image

from manyarms.sessions.running.screens import SCREENS, screen_context, screen_of
from manyarms.sessions.study.creation import new
from manyarms.tasks.display.painter import Painter
from manyarms.tasks.display.shapes import Label
from manyarms.tasks.display.typeface import Typeface
from manyarms.tasks.game import Turn
from manyarms.tasks.prompts import Pages, Question


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return new(tmp_path_factory.mktemp("display") / "study", participants=1, seed=1)


@pytest.fixture(scope="module")
def context(study):
    return screen_context(study, Typeface())


def bandit_turn(rounds, history, **state):
    return Turn("bandit", "bandit", False, 1, 1, rounds, history, **state)


def painted(painter, shapes, onto=None):
    image = onto or Image.new("RGBA", painter.size)
    for area, patch in painter.patches(shapes):
        image.paste(patch, area)
    return image


@pytest.mark.parametrize("size", [(1280, 720), (1024, 768), (1920, 1200)])
def test_repainting_only_the_changes_gives_the_same_pixels(study, context, size):
    history = tuple((None, 0) if day == 3 else (day % 3, 17 * day % 101) for day in range(12))
    painter, image = Painter(size, context.typeface), None
    for played in range(13):
        turn = bandit_turn(12, history[:played], open=played < 12)
        shapes = screen_of(turn, study, context).shapes()
        image = painted(painter, shapes, image)
    assert np.array_equal(image, painted(Painter(size, context.typeface), shapes))


@pytest.mark.parametrize("played", [1, 199, 200, 201, 777])
def test_feedback_repaints_little_however_long_the_game(study, context, played):
    history = tuple((day % 3, 1000 + day) for day in range(played))
    painter = Painter((1280, 720), context.typeface)
    for shown in (history[:-1], history):
        shapes = screen_of(bandit_turn(1000, shown), study, context).shapes()
        patches = painter.patches(shapes)
    assert sum(patch.width * patch.height for _, patch in patches) < 1280 * 720 / 10
    assert any(getattr(shape, "text", "").endswith(f" {999 + played}") for shape in shapes)


def test_long_text_runs_on_to_more_pages_with_every_word_as_typed(context):
    words = [f"3*4*{number}" for number in range(600)] + ["x" * 300]
    screen, seen = SCREENS[Pages](Pages("# Title\n" + " ".join(words)), context), []
    while True:
        lines = [s for s in screen.shapes() if isinstance(s, Label) and s.size == 23]
        assert all(line.y < 600 and context.typeface.width(line.text, 23) <= 880 for line in lines)
        seen += [line.text for line in lines]
        if screen.on_key("space") is not None:
            break
    assert screen.at > 3 and "".join(seen).replace(" ", "") == "".join(words)


def test_space_alone_never_picks_an_option(context):
    screen = SCREENS[Question](Question("", "Which?", ("a", "b", "c")), context)
    assert [screen.on_key(key) for key in ("space", "9", "space", "up", "up", "enter")] == [
        None
    ] * 5 + [1]
