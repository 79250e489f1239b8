"""What counts against a deadline, on a server's clock that the test moves."""

from types import SimpleNamespace

import pytest

from manyarms.sessions.running.screens import typeface_of
from manyarms.sessions.web import browser as module
from manyarms.sessions.web.messages import Message
from manyarms.tasks.prompts import Pages


class Page:
    """Stands in for the line, and keeps the last frame that was sent down it."""

    now = 1000.0

    def draw(self, shapes, **frame):
        self.frame = frame

    def prepare(self, bitmaps):
        pass

    def end(self, text):
        pass

    def says(self, kind, after=0, **content):
        self.now += after
        about = {} if kind == "hello" else {"screen": self.frame["screen"], "number": 1}
        return self, Message(kind=kind, clock=1, **about, **content)


@pytest.fixture
def ask(fresh, monkeypatch):
    """Shows a screen with a deadline of ten seconds. `script` yields what the page then says."""

    def ask(script):
        study, page = fresh(key=False), Page()
        monkeypatch.setattr(module, "perf_counter", lambda: page.now)
        browser = module.Browser(typeface_of(study), away_seconds=1800)
        browser.sit(study, study.codes[0])
        browser.inbox.put(page.says("hello", page="first"))
        browser.hear()
        messages = script(page)
        browser.inbox = SimpleNamespace(get=lambda timeout: next(messages))
        return browser.respond(Pages("Ready?"), 10), browser.clock()

    return ask


def test_a_slow_line_takes_no_time(ask):
    def script(page):
        yield page.says("shown", after=20)
        yield page.says("key", after=20, value="space", rt=3)

    response, clock = ask(script)
    assert response.value is not None and response.rt == clock == 3


def test_leaving_the_page_buys_no_time(ask):
    def script(page):
        yield page.says("shown", after=1)
        page.now += 2
        yield page, None
        yield page.says("hello", after=30, page="second")
        assert page.frame["earlier"] == 32
        yield page.says("key", value="space", rt=32)

    response, clock = ask(script)
    assert response.value is None and clock == 10


@pytest.mark.parametrize("uncovered, earlier", [(False, 2), (True, 5)])
def test_a_reload_does_not_count_the_time_for_which_the_window_was_too_small(
    ask, uncovered, earlier
):
    def script(page):
        yield page.says("shown")
        yield page.says("note", after=2, event="covered", rt=2)
        if uncovered:
            yield page.says("note", after=30, event="uncovered", rt=2)
        yield page.says("hello", after=3, page="second")
        assert page.frame["earlier"] == earlier
        yield page.says("key", value="space", rt=earlier)

    assert ask(script)[1] == earlier
