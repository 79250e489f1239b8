"""Which recruiting ID has which code. It is kept in recruiting/, apart from the data."""

import hmac
import os
import secrets
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd
from filelock import FileLock
from pydantic import TypeAdapter

from manyarms.disk import delete, drafts_of, replace_changed, replace_file
from manyarms.errors import ManyarmsError
from manyarms.sessions.study.folder import Study
from manyarms.sessions.web.settings import PROLIFIC
from manyarms.table_files import table_bytes

RECRUITING = "recruiting"
PLACES, KEY, LINKS = (f"{RECRUITING}/{name}" for name in ("places.json", "key.txt", "links.csv"))
PRESENCE = f"{RECRUITING}/.presence.json"
_OWNER_ONLY = 0o600
"""For the key and the links, which open anyone's session. Only `serve` needs to read them."""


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
    payable_id: str = ""
    """An erased participant's Prolific ID, while a bonus may yet have to be paid to it."""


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
    except PermissionError:
        raise ManyarmsError(
            f"{path} is closed to this account. Use the one that runs `manyarms serve`, or have "
            "it give you access to that folder."
        ) from None


def prolific_ids(study: Study) -> dict[str, str]:
    """By code."""
    places = read_places(study).items()
    return {
        code: place.recruiting_id or place.payable_id
        for code, place in places
        if place.service == PROLIFIC
    }


@contextmanager
def editing(study: Study) -> Iterator[dict[str, Place]]:
    with FileLock(study.folder / RECRUITING / ".places.lock", timeout=60, mode=0o666):
        places = read_places(study)
        yield places
        replace_changed(study.folder / PLACES, _format().dump_json(places, indent=1))


def keep_payable(study: Study, people: Collection[str], kept: bool) -> None:
    """Whether their Prolific IDs outlast an erasure."""
    if theirs := prolific_ids(study).keys() & people:
        with editing(study) as places:
            for place in (places[person] for person in theirs):
                place.payable_id = (place.recruiting_id or place.payable_id) if kept else ""


def forget(study: Study, person: str) -> None:
    if person in read_places(study):
        with editing(study) as places:
            places[person].recruiting_id = places[person].browser = ""
            delete(*drafts_of(study.folder / PLACES))
    # The server writes these afresh. One that was killed leaves them, and drafts, behind.
    for path in (study.folder / PRESENCE, study.folder / LINKS):
        delete(path, *drafts_of(path))


def _make_folder(study: Study) -> None:
    """Open only to those who may change the study: their desks and payments need the IDs."""
    shared, folder = study.folder.stat(), study.folder / RECRUITING
    group, others = shared.st_mode & stat.S_IWGRP, shared.st_mode & stat.S_IWOTH
    folder.mkdir(stat.S_IRWXU | (group and stat.S_IRWXG) | (others and stat.S_IRWXO), exist_ok=True)
    if group and folder.stat().st_gid != shared.st_gid:
        with suppress(OSError):
            os.chown(folder, -1, shared.st_gid)


def study_key(study: Study) -> str:
    """The secret behind the study's address and every link. It lasts, so that they do."""
    path = study.folder / KEY
    try:
        if not path.exists():
            _make_folder(study)
            replace_file(path, secrets.token_hex(32).encode(), mode=_OWNER_ONLY)
        key = path.read_text(encoding="utf-8-sig").strip()
    except PermissionError:
        raise ManyarmsError(
            f"{path} is closed to this account. Serve from the one that first served the study, "
            "or make this one the owner of that folder and its files."
        ) from None
    if len(key) < 32:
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
    path, content = study.folder / LINKS, table_bytes(table)
    if not (path.exists() and path.read_bytes() == content):  # it may be open in Excel
        replace_file(path, content, mode=_OWNER_ONLY)
    return path
