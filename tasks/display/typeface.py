"""The fonts: measuring, wrapping and drawing text, and finding the characters that they lack."""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from unicodedata import category, normalize

from PIL import Image, ImageDraw, ImageFont

from manyarms.errors import ManyarmsError
from manyarms.tasks.display.direction import as_part_of, as_seen, joined, needs_ordering

REGULAR, BOLD = (
    Path(__file__).with_name("fonts") / f"NotoSans-{x}.ttf" for x in ("Regular", "Bold")
)
_MEASURING_SIZE = 100
_ALIGNMENTS = {"left": 0, "centre": 0.5, "right": 1}


@cache
def _font(path: Path, pixels: int, ordered: bool = False) -> ImageFont.FreeTypeFont:
    """Text that is already ordered must be kept from Raqm, which would reverse it again."""
    return ImageFont.truetype(
        path, pixels, layout_engine=ImageFont.Layout.BASIC if ordered else None
    )


@cache
def _face(path: Path) -> Any:
    import freetype

    with path.open("rb") as file:
        return freetype.Face(file)


@cache
def _has(path: Path, letter: str) -> bool:
    return bool(_face(path).get_char_index(letter))


class Typeface:
    """Each character comes from the first of the study's fonts that has it, or else from
    Noto Sans."""

    def __init__(self, *own: Path) -> None:
        self.files, self._bold_files = (*own, REGULAR), (*own, BOLD)
        self._length = lru_cache(maxsize=20_000)(self._measure)
        for path in self.files:
            try:
                # Given a missing path, Pillow would look for its name among this PC's fonts.
                _font(path.resolve(strict=True), _MEASURING_SIZE)
            except OSError:
                raise ManyarmsError(
                    f"{path} is not a font. Set `font` to .ttf or .otf files in the study."
                ) from None

    def _runs(self, text: str, pixels: int, bold: bool) -> list[tuple[ImageFont.FreeTypeFont, str]]:
        """The stretches of a line that share a font, from left to right."""
        files, ordered = self._bold_files if bold else self.files, needs_ordering(text)
        if len(files) == 1:
            return [(_font(files[0], pixels, ordered), as_seen(text))]
        runs: list[tuple[Path, str]] = []
        for letter in as_seen(text):
            # An accent or a joiner belongs with the letter before it.
            clings = runs and category(letter) in ("Mn", "Mc", "Cf")
            choices = (runs[-1][0], *files) if clings else files
            file = next((file for file in choices if _has(file, letter)), choices[0])
            before = runs.pop()[1] if runs and runs[-1][0] == file else ""
            runs.append((file, before + letter))
        return [(_font(file, pixels, ordered), run) for file, run in runs]

    def _measure(self, text: str, bold: bool) -> float:
        return sum(font.getlength(run) for font, run in self._runs(text, _MEASURING_SIZE, bold))

    def width(self, text: str, size: float, bold: bool = False) -> float:
        return self._length(text, bold) * size / _MEASURING_SIZE

    def stencil(
        self, text: str, size: float, bold: bool, align: str, room: float
    ) -> tuple[int, int, Image.Image]:
        """A line's mask, and where its corner lies from the label's point. All in pixels."""
        pixels = max(round(size), 1)
        while True:
            runs = self._runs(text, pixels, bold)
            lengths = [font.getlength(run) for font, run in runs]
            if sum(lengths) <= room + 1 or pixels == 1:
                break
            pixels = max(int(pixels * room / sum(lengths)), 1)
        # One baseline for all fonts. The margin takes overhangs and tall marks.
        ascent, descent = _font(self.files[-1], pixels).getmetrics()
        mask = Image.new("L", (round(sum(lengths)) + 2 * pixels, 3 * pixels))
        draw, x = ImageDraw.Draw(mask), float(pixels)
        for (font, run), length in zip(runs, lengths, strict=True):
            draw.text((round(x), 2 * pixels), run, fill=255, font=font, anchor="ls")
            x += length
        left, top, *_ = inked = mask.getbbox() or (0, 0, 1, 1)
        return (
            left - pixels - round(sum(lengths) * _ALIGNMENTS[align]),
            top - 2 * pixels + (ascent - descent) // 2,
            mask.crop(inked),
        )

    def wrap(self, text: str, size: float, room: float, bold: bool = False) -> list[str]:
        """Break at spaces, or anywhere in a run that has none, as in Japanese."""
        wrapped = []
        for given in text.splitlines():
            lines = [""]
            for word in re.findall(r"[^ ]+ *", given):
                for piece in [word] if self.width(word.rstrip(), size, bold) <= room else word:
                    if self.width((lines[-1] + piece).rstrip(), size, bold) > room:
                        lines.append("")
                    lines[-1] += piece
            wrapped += [as_part_of(given, line.rstrip()) for line in lines]
        return wrapped

    def missing(self, text: str) -> str:
        """The characters that no font has. An Arabic letter needs its joined forms."""
        shown = {letter for letter in joined(text) if letter.isprintable()}
        lacking = {x for x in shown if not any(_has(file, x) for file in self.files)}
        return "".join(sorted({x if x in text else normalize("NFKC", x) for x in lacking}))
