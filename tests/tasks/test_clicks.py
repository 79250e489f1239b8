import pytest

from manyarms.tasks.display.clicks import Click, Clicks
from manyarms.tasks.display.shapes import Box

LEFT, RIGHT = Box(0, 0, 100, 100, "blue", key="1"), Box(114, 0, 100, 100, "red", key="2")
NEXT_SCREEN = Box(0, 40, 300, 20, "blue", key="space")


@pytest.mark.parametrize(
    "point, target, counts",
    [
        ((99, 50), LEFT, False),
        ((10, 90), LEFT._replace(colour="selected"), False),
        ((102, 52), NEXT_SCREEN, False),
        ((20, 50), NEXT_SCREEN, True),
        ((114, 50), RIGHT, True),
    ],
)
def test_a_quick_second_click_counts_only_if_it_was_aimed_elsewhere(point, target, counts):
    clicks = Clicks()
    assert clicks.counts(Click((99, 50), LEFT, 10.0))
    assert clicks.counts(Click(point, target, 10.1)) == counts


def test_steady_clicking_counts_again_after_half_a_second():
    clicks, counted = Clicks(), []
    for time in (0, 0.2, 0.49, 0.51, 0.9, 1.02):
        clicks.caught_up(time)
        if clicks.counts(Click((50, 50), LEFT, time)):
            counted.append(time)
    assert counted == [0, 0.51, 1.02]


def test_a_second_click_that_waited_behind_a_slow_repaint_does_not_count():
    clicks = Clicks()
    clicks.counts(Click((50, 50), LEFT, 10.0))
    clicks.caught_up(10.0)
    assert not clicks.counts(Click((50, 50), LEFT, 12.0))
