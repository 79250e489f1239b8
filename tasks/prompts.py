"""What the rules of any step need: someone to ask, somewhere to record, and the words to use.

Rules describe each moment as a prompt: plain data, with nothing in it that the player may not know.
A window or a browser draws it; a simulated participant reads it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

Row = dict[str, str]


@dataclass(frozen=True)
class Response:
    value: Any
    """None when the deadline passed."""
    rt: float | None = None
    device: str = ""
    dropped_frames: int | None = 0
    """None where it cannot be known, as in a browser."""
    moment: float | None = field(default=None, compare=False)
    """When it was given, by the player's real clock."""

    @property
    def cells(self) -> dict[str, object]:
        return {
            "rt": None if self.rt is None else f"{self.rt:.4f}",
            "device": self.device,
            "timed_out": int(self.value is None),
            "dropped_frames": self.dropped_frames,
        }


@dataclass(frozen=True)
class Pages:
    """Text to read. `# ` starts a title, `---` a page, and `[picture: NAME]` adds a picture."""

    text: str
    choices: tuple[str, ...] = ()
    """If given, the last page ends with these, and the response is the index chosen."""


@dataclass(frozen=True)
class Question:
    """The response is the index of an option."""

    title: str
    text: str
    options: tuple[str, ...]
    item: str = ""
    position: tuple[int, int] | None = None


@dataclass(frozen=True)
class Entry:
    """The response is typed text."""

    title: str
    text: str
    item: str = ""
    secret: bool = False
    position: tuple[int, int] | None = None
    typed: str = ""
    problem: str = ""
    """What is wrong with `typed`, when the entry is asked for again."""


@dataclass(frozen=True)
class Rating:
    """The response is a point of the scale."""

    title: str
    text: str
    lowest: int
    highest: int
    lowest_label: str
    highest_label: str
    scale: str = ""
    """The step's name, if it is a questionnaire's."""
    position: tuple[int, int] | None = None


@dataclass(frozen=True)
class Blank:
    """The screen between two rounds."""

    fixation: bool = False


class Event(NamedTuple):
    """Something whose onset is recorded and marked. docs/markers.md lists the names."""

    name: str
    phase: str = ""
    game: int | None = None
    round: int | None = None
    button: int | None = None
    """From 1, of a response."""


class StepContext(Protocol):
    """One step's view of the session."""

    def ask(self, prompt: object, deadline: float | None = None) -> Response: ...

    def show(self, prompt: object, seconds: float) -> None:
        """Hold the prompt on screen, taking no response."""

    def mark(self, event: Event, response: Response | None = None) -> None:
        """The event begins with the next screen's flip, or else it is this response."""

    def rows(self, table: str) -> Sequence[Row]:
        """What this step has recorded so far, before any interruption too."""

    def record(self, table: str, cells: Mapping[str, object]) -> None:
        """Return only when the row is on disk."""

    def say(self, key: str, **values: object) -> str:
        """The study's wording for `key`."""

    def report(self, done: int, total: int) -> None:
        """Tell the monitor how far the step has come."""


def ask_until_valid(
    ask: Callable[[Entry], Response], entry: Entry, problem_of: Callable[[str], str]
) -> Response:
    """The response's time covers every try."""
    earlier = 0.0
    while problem := problem_of((response := ask(entry)).value):
        entry, earlier = (
            replace(entry, typed=response.value, problem=problem),
            earlier + (response.rt or 0),
        )
    return replace(response, rt=response.rt and response.rt + earlier)


def answers(context: StepContext) -> dict[str, str]:
    return {row["item"]: row["value"] for row in context.rows("answers")}


def points(rows: Sequence[Row]) -> int:
    return sum(int(row["reward"] or 0) + int(row.get("endowment") or 0) for row in rows)
