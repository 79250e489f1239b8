"""How the lab is set up. None of it is part of the study's design or its fingerprint."""

import hashlib
import hmac
import secrets

import tomli_w

from manyarms.errors import ManyarmsError
from manyarms.tasks.settings import Name, Settings

MIN_PIN = 4


def _hashed(pin: str, salt: str) -> str:
    return hashlib.scrypt(pin.encode(), salt=salt.encode(), n=2**15, r=8, p=1, maxmem=2**26).hex()


class Lab(Settings):
    """`lab.toml`, which every cubicle takes from the shared study."""

    pin_salt: str = ""
    pin_hash: str = ""
    bank_folder: str = ""
    """Where version 0.1 kept readable bank details, until they are sealed."""

    def with_pin(self, pin: str) -> "Lab":
        if len(pin) < MIN_PIN or pin != pin.strip():
            raise ManyarmsError(f"Use a PIN of {MIN_PIN} or more characters, with no outer spaces.")
        salt = secrets.token_hex(16)
        return self.model_copy(update={"pin_salt": salt, "pin_hash": _hashed(pin, salt)})

    def accepts(self, pin: str) -> bool:
        return hmac.compare_digest(_hashed(pin, self.pin_salt), self.pin_hash)


class Cubicle(Settings):
    """`cubicle.toml`, which only a cubicle's own copy of the study has."""

    name: Name
    fingerprint: str
    shared: str = ""
    bank_folder: str = ""
    """Written by version 0.1, and not used."""


def settings_file(settings: Settings) -> bytes:
    return tomli_w.dumps(settings.model_dump(exclude_defaults=True)).encode()
