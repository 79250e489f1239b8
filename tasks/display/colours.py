"""Keeping text readable on, and in, a colour that the researcher chose."""

from functools import cache

from PIL.ImageColor import getrgb

from manyarms.tasks.display.shapes import CARD, INK

READABLE = 4.5  # WCAG's contrast for ordinary text


def plain(colour: str, brightness: float = 1) -> str:
    """Any colour that Pillow knows, as an opaque "#rrggbb"."""
    return "#" + bytes(int(min(value, 255) * brightness) for value in getrgb(colour)[:3]).hex()


def _luminance(colour: str) -> float:
    shares = (value / 255 for value in getrgb(colour)[:3])
    red, green, blue = (x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@cache
def contrast(one: str, other: str) -> float:
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def text_on(background: str) -> str:
    """White or black reaches the contrast on any colour."""
    return next(text for text in (CARD, INK, "#000000") if contrast(text, background) >= READABLE)


@cache
def darkened(colour: str, background: str, least: float = READABLE) -> str:
    """The colour, made just dark enough to stand out on a pale background."""
    while contrast(colour, background) < least:
        colour = plain(colour, 0.95)
    return colour
