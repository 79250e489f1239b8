"""Writing that survives a power cut."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

import pandas as pd

from tasks.tables import table_text

PARTIAL = ".partial"


def sync_folder(folder: Path) -> None:
    """Make new names durable, where the system allows: not on Windows, nor in a drop folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, content: bytes, *, durable: bool = True, mode: int = 0o666) -> None:
    """Write a whole file and read it back. Readers see the old content or the new, never a part."""
    partial = path.with_name(f".{secrets.token_hex(4)}{PARTIAL}")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if durable and partial.read_bytes() != content:
            raise OSError(f"{path} did not read back as it was written")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def replace_table(frame: pd.DataFrame, path: Path) -> None:
    """For tables that cubicles may be reading at this moment."""
    replace_file(path, table_text(frame).encode("utf-8-sig"))


def visible(folder: Path) -> list[Path]:
    """The folder's entries in order, without hidden or lock files; none if it is absent."""
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [entry for entry in entries if not entry.name.startswith((".", "~$"))]
