"""What a step's look shows and hides, without a window."""

import re
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor

import manyarms
from manyarms.errors import ManyarmsError
from manyarms.sessions.running.screens import bitmaps_of, screen_context, screen_of
from manyarms.sessions.study.folder import Study
from manyarms.tasks.display import painter as painting
from manyarms.tasks.display.colours import contrast, darkened, plain, text_on
from manyarms.tasks.display.images import read_image
from manyarms.tasks.display.shapes import HEIGHT, WIDTH, Arrow, Bitmap, Box, Label
from manyarms.tasks.display.typeface import Typeface
from manyarms.tasks.game import Turn

RELEASED = Path(__file__).parents[2] / "released" / "lab-bandit"


@pytest.fixture
def folder(tmp_path):
    folder = manyarms.new(tmp_path / "study", participants=1, seed=1).folder
    image = Image.new("RGBA", (400, 100), "#FF0000")
    image.paste((0, 0, 0, 0), (150, 25, 250, 75))
    image.save(folder / "wide.png")
    return folder


def designed(folder, settings="", arms=3, top=""):
    step = f'[[steps]]\nkind = "bandit"\nrewards.means = {[5] * arms}\nrewards.sd = 4\n{settings}'
    (folder / "protocol.toml").write_text(f"{top}\n{step}", encoding="utf-8")
    return Study.open(folder)


def context_of(study):
    return screen_context(study, Typeface(), step="bandit")


def screen(study, history=(), rounds=10, games=1, **state):
    turn = Turn("bandit", "bandit", False, games, games, rounds, tuple(history), **state)
    return screen_of(turn, study, context_of(study))


def words(screen):
    return [shape.text for shape in screen.shapes() if isinstance(shape, Label)]


def test_losses_labels_games_and_the_summary_are_put_in_words(folder):
    study = designed(folder, 'screen.names = ["Old Town", "North Bay"]', arms=2)
    shown = words(screen(study, [(1, -5)], games=20, open=True, labels=("Safe", "Risky")))
    assert {"Old Town", "Safe", "Risky", "Game 20 of 20", "−5 clicks", "−5"} <= set(shown)
    assert "0 clicks" in words(screen(study, [(1, 0)]))
    over = screen(study, [(1, -5), (None, 0)], rounds=2)
    assert {"Your banners earned −5 clicks", "Press Space to continue"} <= set(words(over))
    assert any("Too slow" in word for word in words(over))
    over.listening = False
    assert not any("Press" in word for word in words(over))


@pytest.mark.parametrize("last, outcome", [((0, 7), "+7 clicks"), ((None, 0), "Too slow")])
def test_an_outcome_is_not_shown_again_after_a_pause_or_during_a_delay(folder, last, outcome):
    def shows(settings, **state):
        return outcome in str(words(screen(designed(folder, settings), [last], **state)))

    spaced = "fixation_seconds = 1\nfeedback_seconds = 1"
    assert shows("", open=True) and shows(spaced)
    assert not shows(spaced, open=True) and not shows("", chosen=1)


def test_a_delay_marks_the_chosen_arm_in_the_same_round(folder):
    first, second = (screen(designed(folder), [(0, 7)], chosen=button) for button in (0, 1))
    assert first.shapes() != second.shapes() and "Day 2 of 10" in words(first)


@pytest.mark.parametrize("played", [0, 9, 118, 250])
def test_hidden_rounds_leave_no_trace(folder, played):
    study, history = designed(folder, "screen.rounds_left = false"), [(0, 7)] * played
    short, long = (screen(study, history, n, open=True).shapes() for n in (played + 1, 1000))
    assert short == long
    for opening in ("before_practice", "before_first_game", "before_main"):
        text = context_of(study).say(f"bandit.{opening}", rounds=77)
        assert "77" not in text and "count" in text


def test_a_hidden_history_and_total_leave_no_trace(folder):
    study = designed(folder, "screen.history = false\nscreen.total = false")
    one, other = (screen(study, [first, (1, 3)], open=True) for first in ((0, 50), (2, 9)))
    assert one.shapes() == other.shapes()


@pytest.mark.parametrize("arms", [2, 4, 5, 9])
def test_no_words_collide_or_leave_the_sheet(folder, arms):
    typeface = Typeface()

    def extent(label):
        width = min(typeface.width(label.text, label.size, label.bold), label.room)
        left = label.x - width * {"left": 0, "centre": 0.5, "right": 1}[label.align]
        return left, left + width, label.y - label.size / 2, label.y + label.size / 2

    names = f"screen.names = {['A rather long name for a place'] * arms}\n"
    images, labels = f"screen.images = {['wide.png'] * arms}\n", ("Uncertain",) * arms
    options = (names, images, f"screen.labels = {list(labels)}\n", "screen.history = false\n")
    for chosen in product(*(("", option) for option in options)):
        study = designed(folder, "".join(chosen), arms)
        for rounds in (3, 20, 45):
            over = screen(study, [(1, -100)] * rounds, rounds, 20, labels=labels * bool(chosen[2]))
            extents = [extent(shape) for shape in over.shapes() if isinstance(shape, Label)]
            assert all(0 < a < b < WIDTH and 0 < c < d < HEIGHT for a, b, c, d in extents)
            for one, other in combinations(extents, 2):
                apart = one[1] <= other[0] or other[1] <= one[0]
                assert apart or one[3] <= other[2] or other[3] <= one[2], chosen


def test_text_is_readable_with_every_named_colour():
    for colour in map(plain, [*ImageColor.colormap, "#777", "hsl(60, 100%, 50%)", "#ff000080"]):
        assert contrast(text_on(colour), colour) >= 4.5
        assert contrast(darkened(colour, "white"), "white") >= 4.5
    assert contrast("black", "white") == pytest.approx(21)


def test_an_image_is_ready_beforehand_undistorted_and_transparent(folder, monkeypatch):
    study = designed(folder, 'screen.images = ["wide.png", "wide.png"]', arms=2)
    painter = painting.Painter((1920, 1080), Typeface())
    painter.prepare(bitmaps_of(study, "bandit", context_of(study)))
    monkeypatch.delattr(painting, "fitted")
    ((_, frame),) = painter.patches(screen(study, open=True).shapes())
    left_half = np.array(frame)[:, :960, :3]
    rows, columns = np.nonzero((left_half == (255, 0, 0)).all(axis=2))
    assert np.ptp(columns) / np.ptp(rows) == pytest.approx(4, rel=0.02)
    assert bytes(left_half[int(rows.mean()), int(columns.mean())]).hex() == "0b6fb8"
    for state in ({"chosen": 0}, {"rounds": 100, "history": [(1, 5)]}):
        assert painter.patches(screen(study, **state).shapes())


def test_a_photograph_is_turned_upright_and_deep_grey_keeps_its_shade(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "a.jpg", exif=exif)
    Image.new("I;16", (4, 4), 100 * 257).save(tmp_path / "b.png")
    assert read_image(tmp_path / "a.jpg").size == (20, 40)
    assert read_image(tmp_path / "b.png").getpixel((0, 0)) == (100, 100, 100, 255)


def test_a_picture_has_the_look_of_its_step_and_takes_no_clicks(folder):
    look = 'screen.images = ["wide.png", "wide.png"]\nscreen.colours = ["gold", "teal"]'
    context = context_of(designed(folder, look, arms=2))
    shapes = context.picture("arms", context)
    boxes = [shape for shape in shapes if isinstance(shape, Box)]
    assert sum(isinstance(shape, Bitmap) for shape in shapes) == 2
    assert "#008080" in {box.colour for box in boxes} and not any(box.key for box in boxes)


@pytest.mark.parametrize(
    "top, settings, meant",
    [
        ("", "", [0, 1]),
        ("", 'screen.names = ["Deck B", "Deck A"]', [1, 0]),
        ("", 'screen.names = ["Apple", "Banana"]', [None, None]),
        ('keys.bandit = ["s", "a"]', "", [1, None]),
        ('keys.proceed = "b"', "", [None, None]),
    ],
)
def test_an_arms_letter_chooses_it_unless_in_doubt(folder, top, settings, meant):
    turn = screen(designed(folder, settings, 2, top), open=True)
    assert [turn.on_key(key) for key in "ab"] == meant


def test_arrow_keys_are_drawn_on_caps_that_take_clicks(folder):
    study = designed(folder, "", 2, 'keys.bandit = ["left", "right"]')
    shapes = screen(study, open=True).shapes()
    arrows = [shape for shape in shapes if isinstance(shape, Arrow)]
    under = [b.key for a in arrows for b in shapes if getattr(b, "key", "") and b.holds(a.x, a.y)]
    assert [arrow.towards for arrow in arrows] == under == ["left", "right"]


@pytest.mark.parametrize(
    "settings, said",
    [
        ('screen.images = ["wide.png", "no.png"]', "screen.images, .*no.png is missing"),
        ('screen.images = ["wide.png", "cut.png"]', "screen.images, .*cut.png cannot be read"),
        ('screen.images = ["wide.png", "huge.png"]', "screen.images, .*huge.png is over"),
        ('screen.names = ["One"]', "screen.names needs 2 entries"),
        ('screen.names = ["One", "よ"]', "Step 'bandit' uses よ, which no font has"),
    ],
)
def test_check_refuses_what_cannot_be_shown(folder, settings, said):
    (folder / "cut.png").write_bytes((folder / "wide.png").read_bytes()[:100])
    Image.new("1", (6000, 6000)).save(folder / "huge.png")
    manyarms.draw(designed(folder, arms=2))
    found = manyarms.check(designed(folder, settings, 2), display=False)
    assert re.search(said, found.query("result == 'FAILED'")["detail"].iloc[0])


def test_check_draws_a_look_and_names_a_wrong_colour(folder):
    manyarms.draw(study := designed(folder, 'screen.colours = ["teal", "#fff"]', 2))
    assert manyarms.check(study, display=False).set_index("check")["result"]["screens"] == "ok"
    with pytest.raises(ManyarmsError, match="screen > colours > no. 2: 'bleu' is not a colour"):
        designed(folder, 'screen.colours = ["teal", "bleu"]', 2)


def test_the_story_can_change_after_the_study_is_made(folder):
    study = designed(folder, top='bandit.story = "machines"')
    assert {"Machine A", "Round 1 of 10"} <= set(words(screen(study, open=True)))


def test_arms_that_stay_in_place_are_not_said_to_be_shuffled(folder):
    for shuffle in ("true", "false"):
        opening = context_of(designed(folder, f"shuffle = {shuffle}")).say("bandit.before_main")
        assert ("shuffled" in opening) == (shuffle == "true")


def test_a_translation_from_release_0_1_0_words_a_loss_like_its_gain(folder):
    text = (RELEASED / "text/screens.toml").read_text(encoding="utf-8")
    (folder / "text/screens.toml").write_text(text.replace("} clicks", "} Klicks"), "utf-8")
    study = designed(folder, "screen.rounds_left = false")
    assert {"−5 Klicks", "Day 2", "Game 2 of 2"} <= set(
        words(screen(study, [(0, -5)], games=2, open=True))
    )
