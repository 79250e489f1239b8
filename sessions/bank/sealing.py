"""The payer's key. Any PC can seal bank details to it; only the payer can open them.

The private key follows from a recovery code. The study keeps that code locked by a passphrase.
"""

import secrets
from base64 import b32decode, b32encode, b64decode, b64encode
from hashlib import sha256
from unicodedata import normalize

from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox
from nacl.pwhash import argon2id
from nacl.secret import SecretBox
from pydantic import Field

from manyarms.errors import ManyarmsError
from manyarms.sessions.study.folder import Study
from manyarms.tasks.settings import Settings, read_settings

BANK_KEY = "bank-key.toml"
MIN_PASSPHRASE = 12
_SECRET_BYTES = 20
MEGABYTES = 256
"""Whoever reads the shared study can guess at the passphrase, so each guess is made dear."""


class BankKey(Settings):
    """`bank-key.toml`. A cubicle's has only the public key."""

    public: str = Field(pattern="^[0-9a-f]{64}$")
    salt: str = Field(default="", pattern="^([0-9a-f]{32})?$")
    locked: str = Field(default="", pattern="^([0-9a-f]{2})*$")

    megabytes: int = Field(default=0, ge=0, le=4096)

    def seal(self, content: bytes) -> bytes:
        return b64encode(SealedBox(PublicKey(bytes.fromhex(self.public))).encrypt(content)) + b"\n"


class PayerKey:
    """The key once it is unlocked. It is never written down in this form."""

    def __init__(self, secret: bytes | None = None) -> None:
        self._secret = secret or secrets.token_bytes(_SECRET_BYTES)
        self._private = PrivateKey.from_seed(sha256(self._secret).digest())
        self.public = bytes(self._private.public_key).hex()

    @property
    def recovery_code(self) -> str:
        letters = b32encode(self._secret).decode()
        return "-".join(letters[start : start + 4] for start in range(0, len(letters), 4))

    def locked_by(self, passphrase: str) -> BankKey:
        if len(passphrase.strip()) < MIN_PASSPHRASE:
            raise ManyarmsError(
                f"Use a passphrase of {MIN_PASSPHRASE} or more characters, such as four unrelated "
                "words."
            )
        salt = secrets.token_bytes(argon2id.SALTBYTES)
        locked = _lock(passphrase, salt, MEGABYTES).encrypt(self._secret)
        return BankKey(
            public=self.public, salt=salt.hex(), locked=locked.hex(), megabytes=MEGABYTES
        )

    def open(self, sealed: bytes) -> bytes | None:
        """None if it is damaged, or was sealed to another key."""
        try:
            return SealedBox(self._private).decrypt(b64decode(sealed))
        except (CryptoError, ValueError):
            return None


def _lock(passphrase: str, salt: bytes, megabytes: int) -> SecretBox:
    typed = normalize("NFC", passphrase.strip()).encode()
    return SecretBox(argon2id.kdf(SecretBox.KEY_SIZE, typed, salt, 3, megabytes * 2**20))


def bank_key_of(study: Study) -> BankKey | None:
    path = study.folder / BANK_KEY
    return read_settings(BankKey, path) if path.exists() else None


def require_bank_key(study: Study) -> BankKey:
    if key := bank_key_of(study):
        return key
    then = ", then `manyarms cubicle` here" * bool(study.cubicle)
    raise ManyarmsError(
        "Bank details are sealed so that only the payer can read them, and this study has no key "
        f"yet. Have the payer run `manyarms bank-key {'STUDY' if then else study.folder}`{then}."
    )


def unlock(study: Study, passphrase: str) -> PayerKey:
    key = require_bank_key(study)
    try:
        lock = _lock(passphrase, bytes.fromhex(key.salt), key.megabytes)
        payer = PayerKey(lock.decrypt(bytes.fromhex(key.locked)))
    except (CryptoError, ValueError):
        raise ManyarmsError(
            "That is not the passphrase of this study's bank key. If it is forgotten, run "
            "`manyarms bank-key STUDY --recover` with the recovery code."
        ) from None
    if payer.public != key.public:
        raise ManyarmsError(f"{study.folder / BANK_KEY} was altered. Restore it from a backup.")
    return payer


def recovered(recovery_code: str) -> PayerKey:
    letters = "".join(filter(str.isalnum, recovery_code)).replace("8", "B")
    try:
        secret = b32decode(letters, casefold=True, map01="I")
    except ValueError:
        secret = b""
    if len(secret) != _SECRET_BYTES:
        raise ManyarmsError("A recovery code has eight groups of four characters. Check it.")
    return PayerKey(secret)
