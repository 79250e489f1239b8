"""What the page does about tabs, lines, windows and input, in Chromium."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.online.servers import brief, from_prolific, serving, set_online
from tests.sessions.helpers import edit, record_of
from tests.xvfb import wait_for

# Every message from the page is held back this long, as on a slow line.
SLOW = """() => {
  const send = WebSocket.prototype.send;
  WebSocket.prototype.send = function (text) { window.line = this; setTimeout(() => send.call(this, text), window.lag ?? 0); };
}"""  # noqa: E501
# Stamped by the frame in hand, so that a busy machine cannot make it late.
PRESS = """dispatchEvent(Object.defineProperty(
  new KeyboardEvent("keydown", {key: "2", code: "Digit2"}),
  "timeStamp", {value: document.timeline.currentTime + 10}))"""


def in_game(visitor, study, address):
    tab = visitor(address)
    tab.play(study, "Day 1 of")
    return tab


def buttons(study):
    return [row["button"] for row in record_of(study, study.codes[0]).paid("bandit")]


def test_back_a_second_tab_and_a_double_click_replay_nothing(fresh, visitor):
    study = brief(fresh("study1"), rounds=6)
    with serving(study) as address:
        tab = in_game(visitor, study, address)
        tab.button("3").click()
        assert "Day 2 of" in tab.text
        tab.page.goto("about:blank")
        tab.page.go_back()
        tab.press("1")
        assert "Day 3 of" in tab.text
        second = type(tab)(tab.page.context, address)
        expect(tab.page.get_by_text("Open in another tab")).to_be_visible()
        tab.keep("tabs", tab.text)
        tab.page.keyboard.press("1")
        second.button("2").evaluate(
            """(button) => { const {x, y} = button.getBoundingClientRect();
            const at = {clientX: x + 9, clientY: y + 9, pointerType: "mouse", bubbles: true};
            for (const _ of "12") button.dispatchEvent(new PointerEvent("pointerdown", at)); }"""
        )
        assert "Day 4 of" in second.text
        second.press("3")  # once this is answered, no earlier message is still on its way
        assert "Day 5 of" in second.text
    assert buttons(study) == ["3", "1", "2", "3"]
    assert record_of(study, study.codes[0]).paid("bandit")[0]["device"] == "mouse"


def test_a_slow_or_dropped_line_costs_no_round(fresh, visitor):
    study = brief(fresh("study1"), deadline_seconds=3)
    with serving(study) as address:
        tab = visitor(address)
        tab.play(study, "The campaign|begins")
        tab.page.evaluate(SLOW)
        # The choice is made as its screen appears, and arrives after the deadline.
        tab.page.evaluate(
            f"""new MutationObserver((_, watcher) => {{
              watcher.disconnect(); window.lag = 3500; {PRESS}; window.lag = 0;
              new MutationObserver((_, next) => {{ next.disconnect(); line.close(); {PRESS}; }})
                .observe(sheet, {{attributeFilter: ["data-screen"]}});
            }}).observe(sheet, {{attributeFilter: ["data-screen"]}})"""
        )
        tab.press("space")
        # The screen before the game says "Press Space" too, so the last round must come first.
        wait_for(lambda: len(buttons(study)) == 3, "the last round's deadline")
        expect(tab.page.get_by_text("Press Space")).to_be_visible()
    record = record_of(study, study.codes[0])
    assert buttons(study) == ["2", "2", ""] and record.count("reconnected") == 1
    assert [row["timed_out"] for row in record.paid("bandit")] == ["0", "0", "1"]


def test_a_small_window_is_told_so_and_leaving_is_logged(fresh, visitor):
    study = brief(fresh("study1"))
    with serving(study) as address:
        tab = in_game(visitor, study, address)
        tab.page.set_viewport_size({"width": 390, "height": 760})
        expect(tab.page.get_by_text("too small")).to_be_visible()
        tab.keep("phone")
        tab.page.keyboard.press("1")
        tab.page.set_viewport_size({"width": 1024, "height": 700})
        expect(tab.page.get_by_text("too small")).to_be_hidden()
        tab.page.evaluate("dispatchEvent(new Event('blur')); dispatchEvent(new Event('focus'))")
        tab.page.get_by_role("button", name="Banner B").evaluate("(button) => button.click()")
        assert "Day 2 of" in tab.text
    record = record_of(study, study.codes[0])
    assert buttons(study) == ["2"] and record.count("focus_lost", "focus_regained") == 2


def test_a_deadline_stands_still_while_the_window_is_too_small(fresh, visitor):
    study = brief(fresh("study1"), deadline_seconds=3600)
    with serving(study) as address:
        tab = visitor(address)
        tab.page.clock.install()
        tab.page.reload()
        tab.play(study, "Day 1 of")

        def cover_for_two_hours():
            tab.page.set_viewport_size({"width": 390, "height": 760})
            expect(tab.page.get_by_text("too small")).to_be_visible()
            tab.page.clock.fast_forward("02:00:00")
            tab.page.set_viewport_size({"width": 1024, "height": 700})
            expect(tab.page.get_by_text("too small")).to_be_hidden()

        cover_for_two_hours()
        tab.press("2")
        assert "Day 2 of" in tab.text
        cover_for_two_hours()
        tab.page.clock.fast_forward("01:00:00")
        wait_for(lambda: len(buttons(study)) == 2, "the deadline to run on")
    record = record_of(study, study.codes[0])
    assert buttons(study) == ["2", ""] and record.count("covered", "uncovered") == 4


def test_zoom_enlarges_the_text(fresh, visitor):
    study = brief(fresh("study1"))
    with serving(study) as address:
        tab = visitor(address)
        width = "sheet.getBoundingClientRect().width * devicePixelRatio"
        before = tab.text and tab.page.evaluate(width)
        zoomed = {"width": 683, "height": 325, "deviceScaleFactor": 2, "mobile": False}
        session = tab.page.context.new_cdp_session(tab.page)
        # Until the page has handled the resize, the sheet is twice as large whatever it then does.
        tab.page.evaluate("addEventListener('resize', () => (window.fitted = devicePixelRatio))")
        session.send("Emulation.setDeviceMetricsOverride", zoomed)
        wait_for(lambda: tab.page.evaluate("window.fitted") == 2, "the zoom")
        assert tab.page.evaluate(width) == pytest.approx(2 * before, 0.01)
        expect(tab.page.get_by_text("too small")).to_be_hidden()


def test_a_pilot_shows_images_timing_and_the_running_bomb(fresh, visitor):
    study = fresh("study1", "pilot", key=False)
    for name, colour in (("best", "red"), ("fair", "green"), ("poor", "blue")):
        Image.new("RGB", (60, 40), colour).save(study.folder / f"{name}.png")
    study = edit(study, 'mode = "static"', 'mode = "dynamic"\ninterval_seconds = 1')
    screen = {"images": ["best.png", "fair.png", "poor.png"], "names": ["<b>One", "Two", "Three"]}
    timing = {"fixation_seconds": 0.2, "delay_seconds": 0.2, "feedback_seconds": 0.2}
    study = brief(study, kinds=("consent", "bandit", "bomb"), screen=screen, **timing)
    with serving(study, "--pilot", "--step", "bandit") as address:
        tab = visitor(address)
        assert "<b>One" in tab.play(study, "Day 1 of")
        widths = tab.page.locator("img").evaluate_all(
            "(all) => Promise.all(all.map((x) => x.decode().then(() => x.naturalWidth)))"
        )
        assert len(widths) == 3 and all(widths) and "best" not in "".join(tab.frames)
        tab.play(study, "to start")
        tab.press("space")
        wait_for(lambda: "to stop" in (text := tab.text) and "\n0\nPress" not in text, "a box")
        tab.keep("running")
        tab.press("space")
        assert "You earn" in tab.text
    assert not any(study.data.iterdir()) and not (study.folder / "recruiting").exists()
    assert len(list(study.folder.glob("pilot/*/*_answers.csv"))) == 1


def test_recruits_are_sent_back_to_their_service(fresh, visitor):
    visited = []

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            visited.append((self.headers["Sec-Fetch-Dest"], self.path))
            self.send_response(204)  # the ending then stays on show, however late it is read
            self.end_headers()

    study = brief(fresh("study1", name="recruits"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        home = f"http://127.0.0.1:{service.server_port}"
        prolific = {"completion_address": f"{home}/done?cc=C0DE", "completion_code": "C0DE"}
        sona = {"completion_address": f"{home}/credit?token=t0k&survey_code=XXXX"}
        set_online(study, {"prolific": prolific, "sona": sona})
        with serving(study) as address:
            tab = visitor(from_prolific(address, "5f0a1b2c"))
            tab.play(study, "Your earnings")
            assert "C0DE" not in json.dumps(tab.frames) and "bank" not in json.dumps(tab.frames)
            assert "Your completion code is C0DE" in tab.play(study)
            wait_for(lambda: visited, "the way back to Prolific")
            tab = visitor(address.partition("?")[0] + "?survey_code=40117")
            assert "Return to Sona" in tab.play(study)
            wait_for(lambda: visited[1:], "the way back to Sona")
        service.shutdown()
    paths = ("/done?cc=C0DE", "/credit?token=t0k&survey_code=40117")
    assert visited == [("document", path) for path in paths]
