"""Who played, and when, where only a file's or a sheet's name says it."""

import re
from pathlib import Path

from manyarms.errors import ManyarmsError, unknown

ROLES = ("participant", "session", "condition", "game")
_BIDS = {"sub": "participant", "ses": "session", "run": "game"}
Facts = dict[str, str]


def _stem(source: str) -> str:
    """Without its suffix. A workbook counts as the folder of its sheets."""
    return re.sub(
        r"\.\w+( \[(.*)\])?$", lambda m: f"/{m[2]}" if m[2] else "", Path(source).as_posix()
    )


def own_name(source: str) -> str:
    return _stem(source).rpartition("/")[2]


def by_pattern(source: str, pattern: str) -> Facts:
    """The pattern is that of the path's end, such as {participant}_day{session}."""
    parts = re.split(r"\{(\w*)\}", re.sub(r"\.(csv|tsv|txt|xlsx|mat)$", "", pattern))
    for role in parts[1::2]:
        if role not in ROLES or parts[1::2].count(role) > 1:
            raise ManyarmsError(f"--names takes each role once. {unknown('role', role, ROLES)}")
    expression = "".join(
        f"(?P<{part}>[^/]+?)" if place % 2 else re.escape(part).replace(r"\*", "[^/]*")
        for place, part in enumerate(parts)
    )
    found = re.search(f"(?:^|/){expression}$", _stem(source), re.IGNORECASE)
    return found.groupdict() if found else {}


def by_bids(source: str) -> Facts:
    entities = re.findall(r"(?:^|_)(sub|ses|run)-([^_]+)", own_name(source))
    ours = re.fullmatch(r"[a-z]+-game(\d+)", own_name(source))  # as our hBayesDM export has it
    return {"game": ours[1]} if ours else {_BIDS[key]: value for key, value in entities}


def by_difference(sources: list[str]) -> list[str]:
    """The first part in which the names differ, if it tells them all apart."""
    words = [re.split(r"[/_ ]+", _stem(source)) for source in sources]
    differing = (parts for parts in zip(*words, strict=False) if len(set(parts)) > 1)
    if len(set(codes := next(differing, ()))) < len(sources):
        raise ManyarmsError(
            f"{sources[0]} has no column of IDs, and the files' names do not plainly give one "
            "each. Say how they are made up, as in --names '{participant}_day{session}' (* stands "
            "for anything), or name the column with --column participant=NAME."
        )
    return list(codes)
