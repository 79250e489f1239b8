"""The `[markers]` table of protocol.toml."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from manyarms.tasks.settings import Name, Settings

Code = Annotated[int, Field(ge=0, le=255)]
Port = Annotated[str, Field(min_length=1, max_length=200)]
_SETTINGS_OF = {
    "lsl": ("name", "network"),
    "serial": ("port", "ports", "baud", "pulse_seconds"),
    "parallel": ("port", "ports", "pulse_seconds"),
}


class Codes(Settings):
    """Each event's marker. With 0 it is not sent, since that is a line at rest."""

    step: Code = 1
    resume: Code = 2
    game: Code = 3
    interval: Code = 10
    fixation: Code = 11
    choice: Code = 20
    forced: Code = 21
    response: tuple[Code, ...] = tuple(range(31, 40))
    """One for each button."""
    miss: Code = 40
    gain: Code = 50
    zero: Code = 51
    loss: Code = 52
    rating: Code = 60
    rated: Code = 61
    test: int = Field(255, ge=1, le=255)

    def of(self, event: str, button: int | None = None) -> int:
        return self.response[button - 1] if button else getattr(self, event)

    @model_validator(mode="after")
    def _tell_events_apart(self) -> Self:
        uses = [(name, code) for name, code in self if name != "response"]
        uses += [("response", code) for code in self.response]
        for code, count in Counter(code for _, code in uses if code).items():
            if count > 1:
                events = " and ".join(name for name, used in uses if used == code)
                raise ValueError(f"{events} have the same code, {code}. Give each its own")
        return self


class Markers(Settings):
    device: Literal["lsl", "serial", "parallel"]
    name: Name = "manyarms"
    network: bool = False
    """Whether the stream is announced to other machines."""
    port: Port | None = None
    ports: dict[Name, Port] = {}
    """By cubicle, where it is not `port`."""
    baud: int = Field(115_200, ge=1200, le=4_000_000)
    pulse_seconds: float = Field(0.01, ge=0.001, le=0.1)
    codes: Codes = Field(default_factory=lambda: Codes.model_validate({}))

    def as_stored(self) -> dict[str, Any]:
        """Where the device is plugged in is no part of the design."""
        return self.model_dump(exclude={"port", "ports"})

    @model_validator(mode="after")
    def _fit_the_device(self) -> Self:
        own = _SETTINGS_OF[self.device]
        if strays := sorted(self.model_fields_set - {"device", "codes", *own}):
            raise ValueError(f'device = "{self.device}" has no {strays[0]}. Remove it')
        if "port" in own and not (self.port or self.ports):
            example = "COM3" if self.device == "serial" else "0x0378"
            raise ValueError(f'name the {self.device} port, as port = "{example}"')
        return self
