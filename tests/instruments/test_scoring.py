from math import inf, log

import pytest

from manyarms.instruments.bomb import bomb_scores, boxes_kept, crra_interval
from manyarms.instruments.scales import Scale
from manyarms.sessions.study.materials import TEMPLATES
from manyarms.tasks.settings import read_settings


def test_crra_and_its_interval_match_the_published_ones():
    scores = bomb_scores(30)
    assert scores["log_crra"] == pytest.approx(log(3 / 7)) and not scores["bomb_dominated"]
    assert crra_interval(30) == pytest.approx((0.418, 0.439), abs=0.001)


@pytest.mark.parametrize("boxes", [25, 100])
def test_each_interval_holds_the_r_for_which_the_choice_is_best(boxes):
    for collected in range(2, boxes - 1):
        low, high = crra_interval(collected, boxes)
        for r in (low + 1e-6, high - 1e-6):
            assert max(range(boxes), key=lambda k, r=r: (boxes - k) * k**r) == collected


def test_none_and_all_are_flagged_and_count_as_1_and_99():
    none, every = bomb_scores(0), bomb_scores(100)
    assert (none["crra"], none["crra_low"], none["bomb_dominated"]) == (1 / 99, 0, 1)
    assert (every["crra"], every["crra_high"], every["bomb_dominated"]) == (99, inf, 1)


def test_a_bomb_in_the_last_collected_box_destroys_them_all():
    assert (boxes_kept(30, bomb=30), boxes_kept(30, bomb=31)) == (0, 30)


def test_scales_reverse_items_and_leave_incomplete_scores_out(tmp_path):
    text = (TEMPLATES / "scales/maximization.toml").read_text("utf-8")
    path = tmp_path / "scale.toml"
    path.write_text(text.replace('id = "max6"', 'id = "max6"\nreversed = true'), "utf-8")
    scale = read_settings(Scale, path)
    given = {f"max{number}": str(number) for number in range(1, 7)}
    parts = {"alternative_search": 1.5, "decision_difficulty": 3.5, "high_standards": 3.5}
    assert scale.example and scale.score(given) == {"maximiz": pytest.approx(17 / 6), **parts}
    del given["max1"]
    assert set(scale.score(given)) == {"decision_difficulty", "high_standards"}
    styles = read_settings(Scale, TEMPLATES / "scales/thinking_style.toml").scores
    assert {name: len(items) for name, items in styles.items()} == {"SSR": 10, "SSE": 10}
