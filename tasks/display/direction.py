"""Scripts that run from right to left.

Pillow can lay them out only where FriBiDi is installed, which on Windows it is not. So letters are
joined and ordered here, and every PC shows the same.
"""

import re
from functools import cache, lru_cache
from typing import Any
from unicodedata import bidirectional, category

_RIGHT_TO_LEFT = ("R", "AL")
_UNKNOWN_TO_BIDI = ("", "LRI", "RLI", "FSI", "PDI")
_SIGNED_NUMBER = re.compile(r"(?<!\w)[+−-]\d+(?:[.,]\d+)*")
_VOWEL_SIGNS = "".join(x for x in map(chr, range(0x590, 0x700)) if category(x) == "Mn")
_WITH_VOWEL_SIGNS = re.compile(f"(.)([{_VOWEL_SIGNS}]+)")
_POINTED_LETTER = "\N{HEBREW LETTER BET}\N{HEBREW POINT QAMATS}"


def right_to_left(text: str) -> bool:
    """As in Unicode, the first letter decides."""
    strong = (kind for kind in map(bidirectional, text) if kind in ("L", *_RIGHT_TO_LEFT))
    return next(strong, "L") != "L"


def needs_ordering(text: str) -> bool:
    return not text.isascii() and any(bidirectional(x) in _RIGHT_TO_LEFT for x in text)


def as_part_of(paragraph: str, line: str) -> str:
    """A line keeps its paragraph's direction, whichever script it begins in."""
    if (backward := right_to_left(paragraph)) == right_to_left(line):
        return line
    return ("\N{RIGHT-TO-LEFT MARK}" if backward else "\N{LEFT-TO-RIGHT MARK}") + line


@cache
def _reshaper() -> Any:
    from arabic_reshaper import ArabicReshaper

    # Vowel signs are kept. Many fonts lack the one ligature that is optional.
    return ArabicReshaper({"delete_harakat": False, "ARABIC LIGATURE ALLAH": False})


def joined(text: str) -> str:
    """Each Arabic letter in the form that its neighbours call for."""
    return _reshaper().reshape(text) if needs_ordering(text) else text


@lru_cache(maxsize=4096)
def as_seen(line: str) -> str:
    """The line's glyphs, from left to right."""
    if not needs_ordering(line):
        return line.removeprefix("\N{LEFT-TO-RIGHT MARK}")
    from bidi.algorithm import get_display

    line = "".join(x for x in joined(line) if bidirectional(x) not in _UNKNOWN_TO_BIDI)
    # Or −5 would be shown as 5−.
    line = _SIGNED_NUMBER.sub(
        "\N{LEFT-TO-RIGHT EMBEDDING}\\g<0>\N{POP DIRECTIONAL FORMATTING}", line
    )
    seen = "".join(x for x in get_display(line) if category(x) != "Cf")
    # Fonts draw a vowel sign over what follows it. Only some versions of bidi put it first.
    signs_follow = get_display(_POINTED_LETTER) == _POINTED_LETTER
    return _WITH_VOWEL_SIGNS.sub(r"\2\1", seen) if signs_follow else seen
