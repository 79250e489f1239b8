"""How exact response times are, how soon feedback follows, and how soon `run` shows a screen.

A real session runs on a virtual screen, in a cubicle that copies to a shared folder, while another
process injects key presses and clicks and notes when it did.

Needs Linux, Xvfb and manyarms[lab]. A virtual screen has no keyboard latency and no refresh, and is
drawn by the processor: this measures the software, not a lab's hardware.
"""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter, sleep
from typing import Any
from unittest.mock import patch

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from manyarms.sessions.cubicles import seating as cubicles  # noqa: E402
from manyarms.sessions.running.launch import run  # noqa: E402
from manyarms.sessions.running.recorder import Recorder  # noqa: E402
from manyarms.sessions.running.records import read_records  # noqa: E402
from manyarms.sessions.study.creation import draw, new  # noqa: E402
from tests.xvfb import virtual_screen  # noqa: E402

# Both programs print the clock at their first flip, and leave at once.
FIRST_FLIP = """
import os, sys, time
from psychopy import visual
flip = visual.Window.flip
def stop(*args, **options):
    flip(*args, **options)
    print(time.perf_counter(), flush=True)
    os._exit(0)
"""
PSYCHOPY_ALONE = f"""{FIRST_FLIP}
stop(visual.Window(fullscr=True, units="height", checkTiming=False))
"""
MANYARMS_RUN = f"""{FIRST_FLIP}
import manyarms
from manyarms.tasks.display.window import Window
show = Window.show
def first(self, shapes):
    visual.Window.flip = stop
    show(self, shapes)
Window.show = first
manyarms.main()
"""


def inject(orders: Connection) -> None:
    """On each order, wait a moment, press a key or click, and reply with the time."""
    from Xlib import XK, X, display
    from Xlib.ext.xtest import fake_input

    server, chance = display.Display(), random.Random(1)
    while order := orders.recv():
        if isinstance(order, str):
            down, up = X.KeyPress, X.KeyRelease
            detail = server.keysym_to_keycode(XK.string_to_keysym(order))
        else:
            down, up, detail = X.ButtonPress, X.ButtonRelease, 1
            fake_input(server, X.MotionNotify, x=order[0], y=order[1])
        server.sync()
        sleep(chance.uniform(0.03, 0.08))
        pressed = perf_counter()
        fake_input(server, down, detail)
        fake_input(server, up, detail)
        server.sync()
        orders.send(pressed)


def summary(seconds: Any) -> dict[str, float]:
    quantiles = np.quantile(1000 * np.asarray(seconds), [0.5, 0.99, 1]).round(3)
    return dict(zip(("median", "p99", "max"), map(float, quantiles), strict=True))


def measure_session(folder: Path, rounds: int) -> dict[str, dict[str, float]]:
    from manyarms.sessions.running.person import Person
    from manyarms.tasks.display.window import Window
    from manyarms.tasks.game import Turn

    protocol = new(folder, participants=1, seed=1).folder / "protocol.toml"
    text = protocol.read_text().replace("rounds = 100", f"rounds = {rounds}")
    protocol.write_text(text.replace('[[steps]]\nkind = "instructions"\n', ""))
    staff = draw(folder)
    cubicles.set_pin(staff, "benchmark")
    cubicles.allot(staff, ["c1"])
    study = cubicles.cubicle(staff, "c1", folder.with_name("cubicle"))
    orders, theirs = multiprocessing.Pipe()
    hands = multiprocessing.get_context("spawn").Process(target=inject, args=(theirs,), daemon=True)
    hands.start()
    flips, presses, writes = list[float](), list[float](), list[float]()
    prompts: list[object] = []
    show, respond, write = Window.show, Person.respond, Recorder._write

    def timed_show(window: Window, shapes: Any) -> float:
        shown = show(window, shapes)
        if len(flips) < len(prompts):
            flips.append(shown)
            turn, choice = prompts[-1], str(len(prompts) % 3 + 1)
            if not (isinstance(turn, Turn) and turn.open):
                orders.send("space")
            elif len(prompts) % 2:  # a key between clicks, so that no two make a double click
                orders.send(choice)
            else:
                box = next(shape for shape in shapes if getattr(shape, "key", "") == choice)
                orders.send(window.painter.to_pixels(box.x + 50, box.y + 50))
        return shown

    def timed_respond(person: Person, prompt: object, seconds: float) -> Any:
        prompts.append(prompt)
        response = respond(person, prompt, seconds)
        presses.append(orders.recv())
        return response

    def timed_write(recorder: Recorder, table: str, line: bytes) -> None:
        began = perf_counter()
        write(recorder, table, line)
        if table == "bandit":
            writes.append(perf_counter() - began)

    with (
        patch.object(Window, "show", timed_show),
        patch.object(Person, "respond", timed_respond),
        patch.object(Recorder, "_write", timed_write),
    ):
        run(study, study.codes[0])
    orders.send(None)
    hands.join()
    turns = np.flatnonzero([isinstance(p, Turn) and p.open for p in prompts])
    recorded = np.array([float(row["rt"]) for row in read_records(study)[0].tables["bandit"]])
    onset, feedback = np.array(flips)[turns], np.array(flips)[turns + 1]
    return {
        "response_time_error_ms": summary(abs(recorded - (np.array(presses)[turns] - onset))),
        "work_before_feedback_ms": summary(feedback - (onset + recorded) - writes),
        "disk_write_ms": summary(writes),
    }


def seconds_to_first_flip(program: str, *arguments: str) -> float:
    began = perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True
    )
    return float(done.stdout.split()[-1]) - began


def measure_start(folder: Path, repeats: int) -> dict[str, float]:
    study = new(folder, "study1", seed=1)
    keying = [sys.executable, "-m", "manyarms", "bank-key", folder]
    subprocess.run(keying, input=b"four plain words here\n", capture_output=True, check=True)
    command = ("run", str(folder), "--participant", study.codes[0])
    pairs = [
        (seconds_to_first_flip(PSYCHOPY_ALONE), seconds_to_first_flip(MANYARMS_RUN, *command))
        for _ in range(repeats)
    ]
    alone, ours = map(float, np.median(pairs, axis=0))
    return {"psychopy": round(alone, 3), "run": round(ours, 3), "extra": round(ours - alone, 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--rounds", type=int, default=490, help="paid rounds, after 10 of practice")
    parser.add_argument("--starts", type=int, default=5, help="how often to time the first screen")
    parser.add_argument("--size", default="1920x1080")
    options = parser.parse_args()
    with virtual_screen(options.size) as environment, tempfile.TemporaryDirectory() as scratch:
        os.environ.update(environment)
        results = {
            "screen": options.size,
            "responses": options.rounds + 10,
            **measure_session(Path(scratch, "session"), options.rounds),
            "first_screen_seconds": measure_start(Path(scratch, "start"), options.starts),
        }
        lines = [f"{name}: {value}" for name, value in results.items()]
        print(json.dumps(results) if options.json else "\n".join(lines), flush=True)


if __name__ == "__main__":
    main()
