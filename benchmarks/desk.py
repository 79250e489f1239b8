"""How quickly the desk and 40 cubicles hear each other: python -m benchmarks.desk

Each cubicle is a process with the real runner, recorder, link and intercom, and a simulated
participant in place of the window, who answers once a second. The desk is the real command, and
its page is open in Chromium. All share one machine, and a folder on its disk.
"""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

from playwright.sync_api import Page, sync_playwright

import manyarms
from manyarms.progress import note, progress
from manyarms.sessions.desk import sittings
from manyarms.sessions.desk.orders import DONE, Action
from manyarms.sessions.running.runner import Session
from manyarms.sessions.running.simulated import SimulatedPlayer
from manyarms.sessions.running.station import Station
from manyarms.sessions.study.folder import Study
from manyarms.tasks.prompts import Response

CUBICLES, CALLS, ROUNDS_OF_ORDERS = 40, 12, 2
TARGET_SECONDS, PATIENCE = 3.0, 60
FORK = multiprocessing.get_context("fork")  # 40 fresh Pythons would take a minute to import


class Participant(SimulatedPlayer):
    def __init__(self, station: Station, code: str, call: Any, news: Any) -> None:
        super().__init__(station.study, code, seed=1)
        self.intercom, self.call, self.news, self.paused_at = station.intercom, call, news, None

    def respond(self, prompt: object, seconds: float) -> Response:
        due = time.monotonic() + 1
        while time.monotonic() < due or self.intercom.held:
            if self.call.wait(0.05):
                self.call.clear()
                self.intercom.calling = True
            if order := self.intercom.take():
                self.news.put(time.monotonic())
                self.intercom.calling = False
                self.intercom.held = order.action == Action.PAUSE
                self.paused_at = self.intercom.held or None
        return super().respond(prompt, seconds)


def cubicle(folder: Path, call: Any, news: Any) -> None:
    station = Station(Study.open(folder), pilot=False)
    station.state = "start screen"
    with station.link, ExitStack() as stack:
        while not station.intercom.take():
            time.sleep(0.05)
        news.put(time.monotonic())
        recorder = station.admit_ordered(stack)
        player = Participant(station, recorder.record.code, call, news)
        station.sitting = Session(station.study, recorder, player), player
        station.state = "playing"
        station.report_start(DONE)
        station.sitting[0].run()


def set_up(root: Path, names: list[str]) -> Study:
    study = manyarms.new(root / "study", "bandit", participants=3 * len(names), seed=1)
    manyarms.set_pin(study, "4711")
    manyarms.allot(study, names)
    sittings.open_sitting(study, "Benchmark")
    with progress("Setting up", len(names), "cubicles") as bar:
        for name in names:
            manyarms.cubicle(study, name, root / name)
            sittings.seat(study, cubicle=name)
            bar.update()
    return study


@contextmanager
def desk_page(study: Study) -> Iterator[Page]:
    command = [sys.executable, "-m", "manyarms", "desk", study.folder, "--no-browser"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as desk,
        sync_playwright() as playwright,
    ):
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(PATIENCE * 1000)
            page.goto(desk.stdout.readline().split()[-1])
            yield page
        finally:
            desk.kill()


def shown(page: Page, selector: str, count: int) -> None:
    deadline = time.monotonic() + PATIENCE
    while page.locator(selector).count() != count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"The page never had {count} of {selector}")
        time.sleep(0.03)


def measure(page: Page, calls: dict[str, Any], news: Any) -> dict[str, list[float]]:
    def ordered(button: str, count: int) -> list[float]:
        target = page.get_by_role("button", name=button, exact=True)
        shown(page, "[aria-busy]", 0)
        target.focus()
        began = time.monotonic()
        page.keyboard.press("Enter")
        return [news.get(timeout=PATIENCE) - began for _ in range(count)]

    chance, everyone = Random(1), len(calls)
    shown(page, ".tile [value=start]", everyone)
    starts = ordered("Start all", everyone)
    shown(page, ".tile [value=pause]", everyone)
    changes, singles, crowds = [], [], []
    with progress("Measuring", CALLS + 2 * ROUNDS_OF_ORDERS, "steps") as bar:
        for name in chance.sample(list(calls), CALLS):
            time.sleep(chance.uniform(0, 0.5))  # out of step with the polling
            began = time.monotonic()
            calls[name].set()
            shown(page, f"[data-key={name}] [value=answer]", 1)
            changes.append(time.monotonic() - began)
            singles += ordered(f"Answered {name}", 1)
            bar.update()
        for button, then in [
            ("Pause all", "continue"),
            ("Continue all", "pause"),
        ] * ROUNDS_OF_ORDERS:
            crowds += ordered(button, everyone)
            shown(page, f".tile [value={then}]", everyone)
            bar.update()
    return {
        "A call for help shows on the page": changes,
        "An order reaches one cubicle": singles,
        "Start all reaches a cubicle": starts,
        "Pause or continue all reaches a cubicle": crowds,
    }


def main() -> None:
    names = [f"c{number}" for number in range(1, CUBICLES + 1)]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        root = Path(scratch)
        os.environ["HOME"] = scratch  # for the desk's key
        study, news = set_up(root, names), FORK.Queue()
        calls = {name: FORK.Event() for name in names}
        for name, call in calls.items():
            (process := FORK.Process(target=cubicle, args=(root / name, call, news))).start()
            stack.callback(process.join)
            stack.callback(process.kill)
        note("Opening the desk")
        with desk_page(study) as page:
            delays = measure(page, calls, news)
    print(f"| With {CUBICLES} cubicles | Times | Median | Slowest |\n|---|---|---|---|")
    for what, seconds in delays.items():
        print(f"| {what} | {len(seconds)} | {median(seconds):.2f} s | {max(seconds):.2f} s |")
    if max(map(max, delays.values())) > TARGET_SECONDS:
        sys.exit(f"The slowest is over the target of {TARGET_SECONDS:g} s.")


if __name__ == "__main__":
    main()
