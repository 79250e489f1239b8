"""What a page or an action is given: the study as it is now, and the request's fields."""

from collections.abc import Mapping
from dataclasses import dataclass

from manyarms.errors import ManyarmsError
from manyarms.sessions.desk.sittings import Who
from manyarms.sessions.study.folder import Study


@dataclass(frozen=True)
class Asked:
    study: Study
    fields: Mapping[str, str]
    at: float
    """When the request came."""

    def __getitem__(self, name: str) -> str:
        """A field that was not sent is empty."""
        return self.fields.get(name, "")

    @property
    def who(self) -> Who:
        if not (number := self["number"]):
            return self["id"]
        if not (number.isdecimal() and len(number) < 10):
            raise ManyarmsError("That is no number of the attendance list. Load the page again.")
        return int(number)
