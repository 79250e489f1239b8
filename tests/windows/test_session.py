"""A whole session in the Windows build's real window."""

import pytest

from manyarms.sessions.cubicles import seating as cubicles
from tests.sessions.helpers import IBAN, iban_of, record_of

pytestmark = pytest.mark.wine


def test_study1_runs_from_the_start_screen_to_the_earnings(pc, fresh, tmp_path):
    study = fresh("study1")
    cubicles.set_pin(study, "4711")
    code = study.codes[0]
    buttons = [str(1 + (day // 3 + day // 7) % 3) for day in range(100)]
    with pc.seated(tmp_path, "run", study.folder) as seat:
        seat.see("participant code")
        seat.enter(code.lower())
        seat.skip_to("Your consent")
        seat.click("1")
        seat.click("space")
        seat.skip_to("Checking the instructions")
        seat.press("2", "space", "1", "Return")
        seat.skip_to("Day 1 of 10 ")
        seat.press(*"1231231231")
        seat.skip_to("Day 1 of 100")
        for day, button in enumerate(buttons):
            seat.see(f"Day {day + 1} of 100")
            (seat.press if day % 4 else seat.click)(button)
        seat.skip_to("How many boxes do you want")
        seat.enter("30")
        seat.skip_to("Think back")
        for _ in range(26):
            seat.press("5", "space")
        seat.enter("23")
        seat.press("4", "space")
        seat.enter("Test Holder")
        seat.enter(IBAN)
        seat.press("1", "space")
        seat.see("Your earnings")
        receipt = seat.text
        seat.skip_to("Please type your participant code")
        seat.press("ctrl+shift+s")
        seat.enter("4711", shown="••••")
        seat.press("2", "space")
        assert seat.exit_code() == 0

    record = record_of(study, code)
    rows, scores = record.paid("bandit"), record.scores(study)
    assert record.finished and [row["button"] for row in rows] == buttons
    assert [row["device"] for row in rows] == ["mouse", "key", "key", "key"] * 25
    assert (scores["crra"], scores["SSR"], scores["age"]) == (30 / 70, 5, "23")
    assert "window 1280x720" in record.tables["events"][0]["detail"]
    assert f"Total | EUR {record.earnings.total}" in receipt
    assert iban_of(study, code) == IBAN
