"""Which recruiting ID has which code. It is kept in recruiting/, apart from the data."""

import hmac
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd
from filelock import FileLock
from pydantic import TypeAdapter

from manyarms.disk import delete, replace_changed, replace_file
from manyarms.errors import ManyarmsError
from manyarms.sessions.study.folder import Study
from manyarms.sessions.web.settings import PROLIFIC
from manyarms.table_files import read_table, table_bytes

RECRUITING = "recruiting"
PLACES, KEY, LINKS = (f"{RECRUITING}/{name}" for name in ("places.json", "key.txt", "links.csv"))
PRESENCE = f"{RECRUITING}/.presence.json"


@dataclass
class Place:
    service: str
    recruiting_id: str
    """Empty once they have been erased."""
    browser: str
    """A digest of the secret that their browser made up, since an ID is no secret."""
    replaces: str = ""
    """The code of whoever left this place."""
    studies: dict[str, str] = field(default_factory=dict)
    """Prolific's STUDY_ID, by session. A session under a study that is listed already has none."""


@cache
def _format() -> TypeAdapter[dict[str, Place]]:
    return TypeAdapter(dict[str, Place])


def read_places(study: Study) -> dict[str, Place]:
    """By code."""
    path = study.folder / PLACES
    try:
        return _format().validate_json(path.read_bytes()) if path.exists() else {}
    except ValueError:
        raise ManyarmsError(f"{path} is damaged. Restore it from a copy.") from None


def prolific_ids(study: Study) -> dict[str, str]:
    """By code."""
    places = read_places(study).items()
    return {code: place.recruiting_id for code, place in places if place.service == PROLIFIC}


@contextmanager
def editing(study: Study) -> Iterator[dict[str, Place]]:
    with FileLock(study.folder / RECRUITING / ".places.lock", timeout=60, mode=0o666):
        places = read_places(study)
        yield places
        replace_changed(study.folder / PLACES, _format().dump_json(places, indent=1))


def forget(study: Study, person: str) -> None:
    delete(study.folder / PRESENCE)  # a killed server leaves it behind
    if person in read_places(study):
        with editing(study) as places:
            places[person].recruiting_id = places[person].browser = ""
    if (path := study.folder / LINKS).exists():
        links = read_table(path, required=("participant",))
        replace_changed(path, table_bytes(links[links["participant"] != person]))


def study_key(study: Study) -> str:
    """The secret behind the study's address and every link. It lasts, so that they do."""
    path = study.folder / KEY
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        replace_file(path, secrets.token_hex(32).encode())
    if len(key := path.read_text(encoding="utf-8-sig").strip()) < 32:
        raise ManyarmsError(f"{path} is damaged. Restore it, or delete it to make new links.")
    return key


def signature(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()[:24]


def link_token(key: str, code: str, place: Place | None) -> str:
    """A link that was made before a recruit took the code does not open their session."""
    return f"{code}.{signature(key, f'link/{code}/{place.recruiting_id if place else None}')}"


def write_links(study: Study, key: str, address: str, codes: list[str]) -> Path:
    places = read_places(study)
    rows = [
        (
            code,
            place.recruiting_id if place else "",
            f"{address}?link={link_token(key, code, place)}",
        )
        for code, place in zip(codes, map(places.get, codes), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["participant", "recruiting_id", "link"])
    replace_changed(study.folder / LINKS, table_bytes(table))
    return study.folder / LINKS
