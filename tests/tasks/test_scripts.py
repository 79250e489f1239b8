"""Several fonts in one line, and scripts that run from right to left."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageFont

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.sessions.running.screens import SCREENS, screen_context, typeface_of
from manyarms.sessions.study.folder import Study
from manyarms.tasks.display import typeface as typefaces
from manyarms.tasks.display.direction import as_seen, right_to_left
from manyarms.tasks.display.shapes import Label
from manyarms.tasks.display.typeface import Typeface
from manyarms.tasks.prompts import Pages, Question
from tests.sessions.helpers import edit

# Matplotlib ships DejaVu Sans, which has Arabic and Hebrew, and a font with only mathematics.
FONTS = Path(find_spec("matplotlib").origin).parent / "mpl-data" / "fonts" / "ttf"
DEJAVU, MATHS = FONTS / "DejaVuSans.ttf", FONTS / "STIXSizOneSymReg.ttf"
SHALOM, SALAAM = "שלום", "سلام"


def drawn(typeface, text):
    return np.array(typeface.stencil(text, 40, False, "left", 2000)[2])


def with_fonts(folder, setting):
    study = manyarms.new(folder, participants=2, seed=1)
    shutil.copy(DEJAVU, folder / "a.ttf")
    shutil.copy(MATHS, folder / "b.ttf")
    return edit(study, "seed =", f"font = {setting}\nseed =")


@pytest.mark.parametrize(
    "typed, seen",
    [
        (f"{SHALOM} (12) Space!", f"!Space (12) {SHALOM[::-1]}"),
        (f"Say {SHALOM}.", f"Say {SHALOM[::-1]}."),
        (f"−25 {SHALOM}", f"{SHALOM[::-1]} −25"),
        ("ב-5", "5-ב"),
        (SALAAM, "\ufee1\ufefc\ufeb3"),  # a lone meem, a final lam-alef and an initial seen
        ("\u05d1\u05b8\u05dd", "\u05dd\u05b8\u05d1"),  # the vowel sign comes before its letter
        (f"\u2067{SHALOM}\u2069", SHALOM[::-1]),
    ],
)
def test_glyphs_are_joined_and_ordered(typed, seen):
    assert as_seen(typed) == seen


def test_right_to_left_text_looks_the_same_without_raqm(monkeypatch):
    text = f"{SALAAM} 12 {SHALOM}"
    here = drawn(Typeface(DEJAVU), text)
    basic = {"layout_engine": ImageFont.Layout.BASIC}
    monkeypatch.setattr(typefaces, "_font", lambda f, n, _=0: ImageFont.truetype(f, n, **basic))
    assert np.array_equal(here, drawn(Typeface(DEJAVU), text))


def test_a_character_comes_from_the_first_font_that_has_it():
    both = Typeface(MATHS, DEJAVU)
    assert np.array_equal(drawn(both, SHALOM), drawn(Typeface(DEJAVU), SHALOM))
    assert np.array_equal(drawn(Typeface(MATHS), "Zoë"), drawn(Typeface(), "Zoë"))
    assert not np.array_equal(drawn(both, "Zoë"), drawn(Typeface(), "Zoë"))
    assert both.missing(f"{SALAAM} {SHALOM} Zoë よ") == "よ"
    assert set(Typeface().missing(SALAAM)) == set(SALAAM)


def test_paragraphs_and_options_start_on_their_own_side(tmp_path):
    study = with_fonts(tmp_path / "study", '"a.ttf"')
    context = screen_context(study, typeface_of(study))
    page = SCREENS[Pages](Pages(f"{SHALOM} {'Space ' * 30}\nEnglish {SHALOM}"), context)
    *hebrew, english = [s for s in page.shapes() if isinstance(s, Label) and s.size == 23]
    assert len(hebrew) > 1 and english.align == "left"
    assert all(
        right_to_left(line.text) and (line.align, line.x) == ("right", 1080) for line in hebrew
    )
    question = SCREENS[Question](Question("", "?", (SALAAM, SHALOM)), context)
    labels = {s.text: s for s in question.shapes() if isinstance(s, Label)}
    assert labels[SALAAM].align == "right" and labels["1"].x > labels[SALAAM].x


def test_every_font_reaches_cubicles_and_simulated_copies(tmp_path):
    study = with_fonts(tmp_path / "study", '["b.ttf", "a.ttf"]')
    manyarms.set_pin(study, "open sesame")
    manyarms.allot(study, ["c1"])
    cubicle = manyarms.cubicle(study, "c1", tmp_path / "c1", offline=True)
    simulated = Study.open(manyarms.simulate(study, "delta", to=tmp_path / "simulated"))
    for copy in (cubicle, simulated):
        assert typeface_of(copy).files[:2] == (copy.folder / "b.ttf", copy.folder / "a.ttf")


def test_a_single_font_is_stored_as_it_was_and_a_missing_one_is_refused(tmp_path):
    study = with_fonts(tmp_path / "study", '"DejaVuSans.ttf"')
    assert study.protocol.as_stored()["font"] == "DejaVuSans.ttf"
    with pytest.raises(ManyarmsError, match="DejaVuSans.ttf is not a font"):
        typeface_of(study)
