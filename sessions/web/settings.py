"""`online.toml`: how people are recruited. It is no part of the design or its fingerprint."""

from typing import Annotated, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import AfterValidator, Field, model_validator

from manyarms.sessions.study.folder import Study
from manyarms.tasks.settings import Settings, read_settings

SETTINGS = "online.toml"
PROLIFIC, SONA, LINK, PILOT = "prolific", "sona", "link", "pilot"


def _web_address(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("give a whole address, beginning with https://")
    return text


Address = Annotated[str, AfterValidator(_web_address)]


class Prolific(Settings):
    completion_address: Address | None = None
    completion_code: str = ""
    declined_address: Address | None = None
    declined_code: str = ""
    study_ids: tuple[str, ...] = ()
    """If given, only arrivals from these studies are let in."""

    @model_validator(mode="after")
    def _can_be_completed(self) -> Self:
        if not (self.completion_address or self.completion_code):
            raise ValueError("give the completion_address or the completion_code from Prolific")
        return self


class Sona(Settings):
    completion_address: Address

    def crediting(self, survey_code: str) -> str:
        parts = urlsplit(self.completion_address)
        query = dict(parse_qsl(parts.query)) | {"survey_code": survey_code}
        return parts._replace(query=urlencode(query)).geturl()


class Online(Settings):
    address: Address | None = None
    """Where participants reach the server, if it is behind a proxy."""
    places: int | None = Field(None, ge=1)
    """How many people are to finish. By default, one for each code."""
    away_minutes: float = Field(30, gt=0, le=100_000)
    hours_between_sessions: float = Field(12, ge=0, le=100_000)
    prolific: Prolific | None = None
    sona: Sona | None = None

    @property
    def recruits(self) -> bool:
        """Otherwise people come by personal links."""
        return bool(self.prolific or self.sona)

    @property
    def asks_for_accounts(self) -> bool:
        """Not if everyone comes from Prolific, which pays them."""
        return bool(self.sona or not self.prolific)


def online_settings(study: Study) -> Online:
    path = study.folder / SETTINGS
    return read_settings(Online, path) if path.exists() else Online.model_validate({})
