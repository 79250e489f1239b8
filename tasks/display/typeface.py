"""The font: measuring, wrapping, and finding the characters it lacks."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ImageFont

from manyarms.errors import ManyarmsError

_MEASURING_SIZE = 100


@cache
def _font(path: Path, pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, pixels)


class Typeface:
    """The Noto Sans that comes with PsychoPy, unless the study has a font file of its own."""

    def __init__(self, path: Path | None = None) -> None:
        if path:
            self.files = (path, path)
        else:
            psychopy = find_spec("psychopy")
            assert psychopy and psychopy.origin
            fonts = Path(psychopy.origin).parent / "assets" / "fonts"
            self.files = (fonts / "NotoSans-Regular.ttf", fonts / "NotoSans-Bold.ttf")
        try:
            self.font(_MEASURING_SIZE)
        except OSError:
            raise ManyarmsError(
                f"{self.files[0]} is not a font. Set `font` to a .ttf or .otf file in the study."
            ) from None

    def font(self, pixels: float, bold: bool = False) -> ImageFont.FreeTypeFont:
        return _font(self.files[bold], max(round(pixels), 1))

    def width(self, text: str, size: float, bold: bool = False) -> float:
        return self.font(_MEASURING_SIZE, bold).getlength(text) * size / _MEASURING_SIZE

    def wrap(self, text: str, size: float, room: float) -> list[str]:
        """Break at spaces, or anywhere in a run that has none, as in Japanese."""
        lines = []
        for given in text.splitlines():
            lines.append("")
            for word in re.findall(r"[^ ]+ *", given):
                for piece in [word] if self.width(word.rstrip(), size) <= room else word:
                    if self.width((lines[-1] + piece).rstrip(), size) > room:
                        lines.append("")
                    lines[-1] += piece
        return [line.rstrip() for line in lines]

    def missing(self, text: str) -> str:
        import freetype

        with self.files[0].open("rb") as file:
            face = freetype.Face(file)
            shown = sorted(letter for letter in set(text) if letter.isprintable())
            return "".join(letter for letter in shown if not face.get_char_index(letter))
