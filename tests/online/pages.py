"""Using the page as a participant would.

With MANYARMS_SCREENSHOTS set to a folder, each kind of screen on the way is saved there.
"""

import os
import re
from pathlib import Path

from manyarms.tasks.display.clicks import DOUBLE_CLICK_SECONDS
from tests.sessions.helpers import IBAN
from tests.xvfb import wait_for

LAPTOP = {"viewport": {"width": 1366, "height": 650}}
TABLET = {"viewport": {"width": 820, "height": 1100}, "has_touch": True, "is_mobile": True}
_SETTLED = """async () => {
  const get = (id) => document.getElementById(id);
  while (get("ending").hidden && get("sheet").ariaBusy !== "false") await new Promise((r) => setTimeout(r, 2));
  const words = get("ending").hidden ? "#shapes p" : "#ending :is(h1, p, a)";
  return [...document.querySelectorAll(words)].map((each) => each.textContent).join("\\n");
}"""  # noqa: E501
_CUE = """[...document.querySelectorAll("#shapes div")]
  .filter((box) => box.style.background === "rgb(18, 137, 79)")
  .map((box) => (box.offsetLeft < 640 ? "left" : "right"))"""
_NEXT_TAP = """() => {
  window.tapped = null;
  addEventListener("click", (event) => (window.tapped = event.timeStamp), {once: true});
}"""


def usual_answer(study, text):
    """What to type, if anything, and the keys to press, on any screen but a Horizon game's."""
    forms = study.materials.forms.values()
    right = {q.text[:30]: q.correct or 1 for form in forms for q in form.questions}
    if "Press" not in text and (found := re.search(r"(?:Round|Day) (\d+) of", text)):
        return "", [str(int(found[1]) ** 2 % 7 % 3 + 1)]
    if "How many boxes" in text:
        return "37", ["enter"]
    if "Type your answer" in text:
        known = {"account holder": "Zoë 山田", "IBAN": IBAN, "old are you": "31"}
        return next((typed for words, typed in known.items() if words in text), ""), ["enter"]
    if "to confirm" in text:
        return "", [str(next((n for words, n in right.items() if words in text), 1)), "space"]
    return "", ["space"]


class Tab:
    def __init__(self, context, address):
        self.page, self.frames, self._kept = context.new_page(), [], set()
        self.page.on("websocket", lambda line: line.on("framereceived", self._hear))
        self.page.goto(address)

    def _hear(self, frame):
        self.frames.append(frame)

    @property
    def text(self):
        """Once the page waits for an answer."""
        return self.page.evaluate(_SETTLED)

    def press(self, *keys):
        for key in keys:
            assert self.text
            arrow = "Arrow" * (key in ("left", "right"))
            self.page.keyboard.press(arrow + key.capitalize() if len(key) > 1 else key)

    def button(self, key):
        assert self.text
        return self.page.locator(f"button[value='{key}']").first

    def tap(self, key):
        """A touch reaches the page late, and a second one too soon would make a double tap."""
        self.page.evaluate(_NEXT_TAP)
        self.button(key).tap()
        over = f"tapped && performance.now() - tapped > {1000 * DOUBLE_CLICK_SECONDS} + 1"
        wait_for(lambda: self.page.evaluate(over), "the tap to be over")

    def consent(self, choice="1"):
        while "I do not agree" not in self.text:
            self.press("space")
        self.press(choice, "space")

    def keep(self, name, text=""):
        kind = re.sub(r"[^a-z]", "", text)[:30] + re.sub(r"[^a-z]", "", text)[-12:]
        if (folder := os.environ.get("MANYARMS_SCREENSHOTS")) and (name, kind) not in self._kept:
            self._kept.add((name, kind))
            self.page.screenshot(path=Path(folder) / f"{name}-{len(self._kept):02}.png")

    def play(self, study, until="You have finished, and", touch=False):
        """Returns the text of the first screen that matches `until`."""
        earlier = []
        while True:
            self.keep(study.folder.name, text := self.text)
            earlier.append(text)
            assert earlier[-9:] != [text] * 9, "The screen takes no answer"
            if re.search(until, text):
                return text
            typed, keys = usual_answer(study, text)
            if "horizon" in study.protocol.tasks and "Press Space" not in text:
                keys = self.page.evaluate(_CUE)[-1:] or keys
            if typed:
                self.page.keyboard.insert_text(typed)
            for key in keys:
                tap = touch and self.text and self.page.locator(f"button[value='{key}']").count()
                self.tap(key) if tap else self.press(key)
