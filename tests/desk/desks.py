"""A real desk process, and ways to use its page."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.xvfb import running


@contextmanager
def desk(study, *options):
    """Yields the address that it prints. The end of the block kills it."""
    command = [sys.executable, "-P", "-m", "manyarms", "desk", study.folder, "--no-browser"]
    home = dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))
    piped = {"stdout": subprocess.PIPE, "text": True, "env": os.environ | home}
    with running([*command, *map(str, options)], **piped) as process:
        yield process.stdout.readline().split()[-1]


@contextmanager
def _arriving(page):
    with page.expect_navigation():
        yield
    # The paying page hides itself and loads again, if a coin was chosen before.
    expect(page.locator("main")).to_be_visible()
    page.wait_for_load_state()


def go(page, name):
    """Follow a link, and wait for its page."""
    with _arriving(page):
        page.get_by_role("link", name=name, exact=True).click()


def press(page, name):
    """A refresh may take the form away before it is answered. Only `told` shows that it is done."""
    page.get_by_role("button", name=name, exact=True).click()
    expect(page.locator("[aria-busy]")).to_have_count(0)


def submit(page, name):
    """Press a button that leads to another page."""
    with _arriving(page):
        page.get_by_role("button", name=name, exact=True).click()


def told(page, words):
    expect(page.locator("#told")).to_contain_text(words)
    page.keyboard.press("Escape")


def tile(page, name):
    return page.get_by_role("region", name=name, exact=True)


def opened_by(page, link):
    with page.context.expect_page() as opening:
        page.get_by_role("link", name=link).click()
    opening.value.wait_for_load_state()
    return opening.value


def cells(table):
    return [row.split("\t") for row in table.locator("tbody tr").all_inner_texts()]
