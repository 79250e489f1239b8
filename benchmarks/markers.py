"""The delay from a screen's flip to its marker's arrival, over LSL and over a pseudo-terminal.

A real session with a fixation runs on a virtual screen, and its keys are pressed by another
process. A third receives the markers. All three read the system's one monotonic clock.

Needs Linux, Xvfb and manyarms[lab]. A virtual screen has no refresh, and a pseudo-terminal no
wire: this measures the software, not a lab's hardware.
"""

import argparse
import json
import multiprocessing
import os
import secrets
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from time import sleep
from typing import Any
from unittest.mock import patch

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.response_time import inject, summary  # noqa: E402
from manyarms.sessions.markers.sender import Sender  # noqa: E402
from manyarms.sessions.running.launch import run  # noqa: E402
from manyarms.sessions.running.records import read_records  # noqa: E402
from manyarms.sessions.study.creation import draw, new  # noqa: E402
from tests.receivers import Inlet, Terminal  # noqa: E402
from tests.xvfb import virtual_screen, wait_for  # noqa: E402

PROTOCOL = """
[markers]
{table}

[[steps]]
kind = "bandit"
practice_rounds = 0
rounds = {rounds}
fixation_seconds = 0.1
delay_seconds = 0.1
feedback_seconds = 0.1
rewards = {{ means = [65, 50, 35], sd = 15 }}
"""
ON_FLIPS = ("fixation", "choice", "gain", "zero", "loss")


def receive(device: str, scratch: Path, pipe: Connection) -> None:
    receiver = Inlet(f"b{secrets.token_hex(4)}") if device == "lsl" else Terminal(scratch / "port")
    with receiver:
        pipe.send(receiver.table)
        pipe.recv()
    pipe.send(([each for each in receiver.heard if each[0]], getattr(receiver, "stamps", [])))


def measure(device: str, scratch: Path, rounds: int) -> dict[str, object]:
    from manyarms.sessions.running.person import Person
    from manyarms.tasks.display.window import Window

    spawn = multiprocessing.get_context("spawn")
    (orders, hands), (news, ears) = spawn.Pipe(), spawn.Pipe()
    spawn.Process(target=inject, args=(hands,), daemon=True).start()
    spawn.Process(target=receive, args=(device, scratch, ears), daemon=True).start()
    folder = new(scratch / device, participants=1, seed=1).folder
    (folder / "protocol.toml").write_text(PROTOCOL.format(table=news.recv(), rounds=rounds))
    study, onsets, keys = draw(folder), list[float](), list[str]()
    show, respond, send, problem = Window.show, Person.respond, Sender.send, Sender.problem

    def show_and_press(window: Window, shapes: Any) -> float:
        shown = show(window, shapes)
        if keys:
            orders.send(keys.pop())
        return shown

    def answer(person: Person, prompt: object, seconds: float) -> Any:
        keys.append("1" if getattr(prompt, "open", False) else "space")
        response = respond(person, prompt, seconds)
        orders.recv()
        return response

    def noted(sender: Sender, code: int, onset: float) -> Any:
        onsets.append(onset)
        return send(sender, code, onset)

    def once_attached(sender: Sender, study: Any) -> str:
        wait_for(lambda: not problem(sender, study), "the receiver")
        return ""

    with (
        patch.object(Window, "show", show_and_press),
        patch.object(Person, "respond", answer),
        patch.object(Sender, "send", noted),
        patch.object(Sender, "problem", once_attached),
    ):
        run(study, study.codes[0])
    sleep(0.5)
    orders.send(None)
    news.send(None)
    heard, stamps = news.recv()
    rows = read_records(study)[0].tables["onsets"]
    if [code for code, _ in heard] != [int(row["code"]) for row in rows]:
        raise SystemExit(f"{device}: {len(rows)} markers were recorded, and {len(heard)} came.")
    delays = np.array([came for _, came in heard]) - onsets
    events = np.array([row["event"] for row in rows])
    return {
        "markers": len(rows),
        "flip_to_receiver_ms": summary(delays[np.isin(events, ON_FLIPS)]),
        "response_to_receiver_ms": summary(delays[events == "response"]),
        **({"stamp_error_ms": summary(abs(np.array(stamps) - onsets))} if stamps else {}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    with virtual_screen() as environment, tempfile.TemporaryDirectory() as scratch:
        os.environ.update(environment)
        results = {name: measure(name, Path(scratch), options.rounds) for name in ("lsl", "serial")}
        lines = [f"{name}: {value}" for name, value in results.items()]
        print(json.dumps(results) if options.json else "\n".join(lines), flush=True)


if __name__ == "__main__":
    main()
