"""What a page may say to the server, and how much of it."""

import time
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_BYTES, MAX_PER_SECOND, MAX_AT_ONCE = 4096, 100, 200


class Message(BaseModel):
    """Times are in seconds, as the page measured them."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    kind: Literal["hello", "shown", "key", "click", "text", "tick", "over", "note"]
    clock: float = Field(ge=0, le=1e8)
    """Since the page was loaded."""
    screen: str = ""
    """The screen that it is about. Any other screen ignores it."""
    number: int = 0
    """Input is counted from 1 on each screen, so that none is taken twice."""
    rt: float = Field(0, ge=0)
    """For how long the screen has been on show."""
    value: str = ""
    """A key's name, a field's text, a note's detail; in a hello, the browser and its window."""
    point: tuple[float, float] = (0, 0)
    device: Literal["key", "mouse", "touch"] = "key"
    """In a hello, what they are likely to answer with."""
    seen: float = Field(0, ge=0)
    """How far an animation had come on the page."""
    event: Literal["focus_lost", "focus_regained", "covered", "uncovered", "resized"] = "resized"
    query: dict[str, str] = {}
    secret: str = Field("", pattern=r"^([0-9a-f]{32})?$")
    """The browser's own."""
    tab: str = ""
    page: str = ""
    """Differs with each load."""

    @property
    def text(self) -> str:
        return "".join(filter(str.isprintable, self.value))


class Allowance:
    """A token bucket."""

    def __init__(self, per_second: float = MAX_PER_SECOND, at_once: int = MAX_AT_ONCE) -> None:
        self.per_second, self.at_once = per_second, at_once
        self.left, self.time = float(at_once), time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self.left = min(self.left + (now - self.time) * self.per_second, self.at_once)
        self.time, allowed = now, self.left >= 1
        self.left -= allowed
        return allowed
