"""The results file, which lets an interrupted benchmark go on from where it stopped."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

Origin = dict[str, str]
"""What a figure depends on, such as the code and the machine."""


class Journal:
    """A line of JSON for each finished step. Lines are only added, so no figure is ever lost.

    Args:
        path: The results file.
        mix: Whether to reuse a step of another origin, with a notice, or to measure it again.
    """

    def __init__(self, path: Path, mix: bool = False) -> None:
        self.path, self.mix = path, mix
        self.entries = list(_read(path))
        self._first: dict[str, str] = {}

    def step(self, name: str, origin: Origin, measure: Callable[[], Any]) -> Any:
        """The step's kept value, or else what `measure` returns, which must suit JSON."""
        self._notice_changes(origin)
        kept = [entry for entry in self.entries if entry["step"] == name]
        if same := [entry for entry in kept if entry["origin"] == origin]:
            return same[-1]["value"]
        if kept:
            last = kept[-1]
            other = " and ".join(key for key in origin if last["origin"].get(key) != origin[key])
            then = "MIXED IN" if self.mix else "Not used"
            print(f"  ({then}: '{name}' of {last['time']}, which differs in {other})", flush=True)
            if self.mix:
                return last["value"]
        value, time = measure(), datetime.now().isoformat(" ", "seconds")
        line = json.dumps({"step": name, "time": time, "origin": origin, "value": value})
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{line}")  # the break comes first, to end any half-written line
        self.entries.append(json.loads(line))
        return self.entries[-1]["value"]

    def _notice_changes(self, origin: Origin) -> None:
        for key, now in origin.items():
            if self._first.setdefault(key, now) != now:
                if not self.mix:
                    raise SystemExit(f"The {key} changed during the run. Run the benchmark again.")
                print(f"  (MIXED IN: the {key} changed during the run)", flush=True)
                self._first[key] = now


def _read(path: Path) -> Iterator[dict[str, Any]]:
    for line in path.read_text(encoding="utf-8").splitlines() if path.exists() else ():
        with suppress(ValueError):  # a line that a kill cut short
            yield json.loads(line)
