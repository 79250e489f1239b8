"""Time `serve` on loopback: 200 participants at once, and response times in Chromium.

    python -m benchmarks.online [--people 200] [--seconds 45]

It needs the test extra, and Chromium on the PATH.
"""

import argparse
import asyncio
import json
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from time import perf_counter

import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from websockets.asyncio.client import connect

import manyarms
from manyarms.progress import progress
from manyarms.sessions.running.records import read_record
from manyarms.sessions.study.folder import Study
from manyarms.sessions.web.places import read_places

PROTOCOL = """
seed = 1
[payment]
bandit_points_per_unit = 1500
[[steps]]
kind = "consent"
[[steps]]
kind = "bandit"
practice_rounds = 0
rounds = 100
"""
PRESSES = 60


@contextmanager
def serving(folder: Path, people: int) -> Iterator[tuple[Study, psutil.Popen, str]]:
    """Study 1's game, with its full history on screen, recruited as from Prolific."""
    manyarms.new(folder, "study1", participants=people, seed=1)
    (folder / "protocol.toml").write_text(PROTOCOL)
    (folder / "online.toml").write_text('[prolific]\ncompletion_code = "DONE"\n')
    study = manyarms.draw(folder)
    command = [sys.executable, "-P", "-m", "manyarms", "serve", str(folder), "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield study, server, server.stdout.readline().decode().split()[-1].partition("?")[0]
        finally:
            server.kill()


class Participant:
    """It sends what the page sends."""

    def __init__(self, name: str) -> None:
        self.name, self.frame, self.shapes = name, {}, []
        self.chosen: list[str] = []
        self.waits: list[float] = []

    async def send(self, kind: str, **content: object) -> None:
        screen = self.frame.get("screen", "")
        clock = perf_counter() - self.loaded
        await self.socket.send(
            json.dumps({"kind": kind, "clock": clock, "screen": screen} | content)
        )

    async def receive(self) -> float:
        earlier, self.frame = self.frame, json.loads(await self.socket.recv())
        arrived = perf_counter()
        self.shapes = [self.shapes[x] if isinstance(x, int) else x for x in self.frame["shapes"]]
        if self.frame["screen"] != earlier.get("screen"):
            await self.send("shown")
        return arrived

    async def press(self, key: str) -> float:
        pressed = perf_counter()
        await self.send("key", value=key, number=self.frame["heard"] + 1, rt=0.5)
        return await self.receive() - pressed

    def sees(self, words: str) -> bool:
        return any(shape[0] == "label" and words in shape[1] for shape in self.shapes)

    async def arrive(self, address: str) -> None:
        self.socket, self.loaded = (
            await connect(f"ws{address[4:]}socket", proxy=None),
            perf_counter(),
        )
        await self.send("hello", query={"PROLIFIC_PID": self.name}, secret=secrets.token_hex(16))
        await self.receive()
        while not self.sees("Day 1 of"):
            if self.sees("I agree"):
                await self.press("1")
            await self.press("space")

    async def play(self, seconds: int) -> None:
        chance = Random(self.name)
        first = perf_counter() + chance.random()
        for second in range(seconds):
            await asyncio.sleep(first + second - perf_counter())
            self.chosen.append(chance.choice("123"))
            self.waits.append(await self.press(self.chosen[-1]))


def _percentiles(seconds: object) -> str:
    median, high, most = 1000 * np.percentile(seconds, [50, 99, 100])
    return f"median {median:.1f} ms, 99th percentile {high:.1f} ms, largest {most:.1f} ms"


async def crowd(folder: Path, count: int, seconds: int) -> None:
    with serving(folder, count) as (study, server, address):
        people, began = [Participant(f"person{n}") for n in range(count)], perf_counter()
        await asyncio.gather(*(person.arrive(address) for person in people))
        print(f"{count} people arrived at once, and all were playing after", end=" ")
        print(f"{perf_counter() - began:.1f} s.")
        used, memory = sum(server.cpu_times()[:2]), 0
        playing = asyncio.gather(*(person.play(seconds) for person in people))
        with progress("Playing", seconds, "s") as bar:
            while not playing.done():
                await asyncio.wait([playing], timeout=1)
                memory = max(memory, server.memory_info().rss)
                bar.update(bar.n < seconds)
        await playing
        used = sum(server.cpu_times()[:2]) - used
    codes = {place.recruiting_id: code for code, place in read_places(study).items()}
    lost = 0
    for person in people:  # read after the kill
        rows = read_record(study.data / codes[person.name]).paid("bandit")
        kept = sum(row["button"] == key for row, key in zip(rows, person.chosen, strict=False))
        lost += max(len(rows), len(person.chosen)) - kept
    waits = [wait for person in people for wait in person.waits]
    print(f"Feedback after {len(waits):,} choices: {_percentiles(waits)}.")
    print(f"Rows lost or wrong: {lost}. The server's memory: {memory / 1e6:.0f} MB at most.")
    print(f"The server's CPU time for a choice: {1000 * used / len(waits):.2f} ms.")


def response_times(folder: Path) -> None:
    """The truth is independent of the page's own clock readings: a key is stamped here, and its
    screen's time is when Chromium reports having presented the round's number."""
    watch = """
      window.painted = {};
      new PerformanceObserver((list) => list.getEntries().forEach((entry) => {
        painted[entry.identifier] ??= performance.timeOrigin + entry.renderTime;
      })).observe({type: "element"});
      new MutationObserver((all) => all.flatMap((c) => [...c.addedNodes]).forEach((node) => {
        const day = /^Day (\\d+) of/.exec(node.textContent);
        if (day) node.setAttribute("elementtiming", day[1]);
      })).observe(document.getElementById("shapes"), {childList: true});
    """
    with serving(folder, 1) as (study, _, address), sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=program, args=[offline]).new_page()
        page.goto(f"{address}?PROLIFIC_PID=timed")
        page.evaluate(f"() => {{ {watch} }}")
        ready = page.locator("#sheet[aria-busy=false]")
        while "Day 1 of" not in (text := ready.inner_text()):
            for key in ["1"] * ("I agree" in text) + ["Space"]:
                ready.wait_for()
                page.keyboard.press(key)
        keyboard, pressed, chance = page.context.new_cdp_session(page), [], Random(1)
        for _ in range(PRESSES + 1):
            ready.wait_for()
            time.sleep(chance.uniform(0.15, 0.3))
            pressed.append(time.time())
            event = {"key": "1", "code": "Digit1", "timestamp": pressed[-1]}
            keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown"} | event)
        ready.wait_for()
        painted = page.evaluate("painted")
    record = read_record(study.data / study.codes[0])
    errors = [
        float(row["rt"]) - (moment - painted[row["round"]] / 1000)
        for row, moment in zip(record.paid("bandit")[:PRESSES], pressed, strict=False)
    ]
    mean, sd = 1000 * np.mean(errors), 1000 * np.std(errors, ddof=1)
    print(f"Error of {len(errors)} response times: mean {mean:+.1f} ms, SD {sd:.1f} ms;", end=" ")
    print(f"in size, {_percentiles(np.abs(errors))}.")
    delays = [float(row["delay"]) for row in record.tables["onsets"] if row["delay"]]
    print(f"From a key to the frame with its reward: {_percentiles(delays)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=45, choices=range(1, 100), metavar="1-99")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(crowd(Path(scratch) / "crowd", options.people, options.seconds))
        response_times(Path(scratch) / "timed")


if __name__ == "__main__":
    main()
