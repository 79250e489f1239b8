"""Which desks a PC obeys.

A desk is one account on a staff PC. Its signing key stays in that account's home folder, and the
study lists only the public half. A cubicle takes the list when it is set up and never while it
runs, so writing to the share adds no desk.
"""

import platform
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from nacl.signing import SigningKey
from pydantic import Field

from manyarms.disk import replace_file, write_new
from manyarms.errors import ManyarmsError
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.lab import settings_file
from manyarms.tasks.settings import Settings, read_settings

DESKS = "desks.toml"


class Desk(Settings):
    name: str
    public: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]

    @property
    def id(self) -> str:
        """Short enough to type, and too long to forge a key for."""
        return sha256(self.public.encode()).hexdigest()[:16]


class Desks(Settings):
    """`desks.toml`."""

    desks: tuple[Desk, ...] = ()


def signing_key() -> SigningKey:
    path = Path.home() / ".manyarms" / "desk.key"
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            write_new(path, bytes(SigningKey.generate()), mode=0o600)
    try:
        return SigningKey(path.read_bytes())
    except ValueError:
        raise ManyarmsError(
            f"{path} is damaged. Delete it, open the desk, and follow what the tiles say."
        ) from None


def this_desk() -> Desk:
    name = f"{Path.home().name} on {platform.node()}"
    return Desk(name=name, public=bytes(signing_key().verify_key).hex())


def desks_of(folder: Path) -> dict[str, Desk]:
    path = folder / DESKS
    return {desk.id: desk for desk in read_settings(Desks, path).desks} if path.exists() else {}


def enrol(study: Study) -> Desk:
    """List this account's desk in the staff's study."""
    desk, listed = this_desk(), desks_of(study.folder)
    if desk.id not in listed:
        replace_file(study.folder / DESKS, settings_file(Desks(desks=(*listed.values(), desk))))
    return desk


def desks_to_obey(staff: Study, copy: Path, trust: Sequence[str]) -> Desks:
    """Those that staff name, or else those obeyed so far, or else the study's first."""
    listed, obeyed = desks_of(staff.folder), desks_of(copy)
    known, wanted = listed | obeyed, [name.strip().lower() for name in trust]
    if strays := [name for name in wanted if name not in known]:
        # No near match is offered: it could be a forgery.
        raise ManyarmsError(
            f"The study has no desk '{strays[0]}'. Copy the ID from the foot of the desk's page."
        )
    return Desks(desks=tuple(known[name] for name in wanted or obeyed or list(listed)[:1]))
