"""Turns shapes into pixels, repainting only what changed since the last frame."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageDraw

from manyarms.tasks.display.images import fitted
from manyarms.tasks.display.shapes import HEIGHT, PAPER, WIDTH, Arrow, Bitmap, Box, Label, Shape
from manyarms.tasks.display.typeface import Typeface

Area = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

_SMOOTHING = 4
_MAX_PATCHES = 60
_MAX_STENCILS = 4000
_RIGHT_ARROW = (
    (0, 0.41),
    (0.52, 0.41),
    (0.52, 0.12),
    (1, 0.5),
    (0.52, 0.88),
    (0.52, 0.59),
    (0, 0.59),
)
_TURNS = {"right": 0, "up": 90, "left": 180, "down": 270}


@lru_cache(maxsize=256)
def _rounded(width: int, height: int, radius: int) -> Image.Image:
    mask = Image.new("L", (width, height), 255)
    if radius:
        large = 2 * radius * _SMOOTHING
        disc = Image.new("L", (large, large))
        ImageDraw.Draw(disc).ellipse((0, 0, large - 1, large - 1), fill=255)
        disc = disc.reduce(_SMOOTHING)
        for left, x in ((0, 0), (radius, width - radius)):
            for top, y in ((0, 0), (radius, height - radius)):
                mask.paste(disc.crop((left, top, left + radius, top + radius)), (x, y))
    return mask


def _arrow(towards: str, side: int) -> Image.Image:
    large = side * _SMOOTHING
    mask = Image.new("L", (large, large))
    ImageDraw.Draw(mask).polygon([(x * large, y * large) for x, y in _RIGHT_ARROW], fill=255)
    return mask.rotate(_TURNS[towards]).reduce(_SMOOTHING)


def _within(inner: Area, outer: Area) -> bool:
    return (
        outer[0] <= inner[0]
        and outer[1] <= inner[1]
        and inner[2] <= outer[2]
        and inner[3] <= outer[3]
    )


class Painter:
    def __init__(self, size: tuple[int, int], typeface: Typeface) -> None:
        self.size, self.typeface = size, typeface
        self.scale = min(size[0] / WIDTH, size[1] / HEIGHT)
        self.left = (size[0] - WIDTH * self.scale) / 2
        self.top = (size[1] - HEIGHT * self.scale) / 2
        self._shown: set[Shape] | None = None
        self._stencils: dict[Shape, tuple[Area, Image.Image]] = {}
        self._images: dict[tuple[Path, int, int], tuple[Image.Image, Image.Image]] = {}

    def prepare(self, bitmaps: Iterable[Bitmap]) -> None:
        """Decode and scale images now, so that no timed screen waits for them."""
        for bitmap in bitmaps:
            self._image(bitmap)

    def to_pixels(self, x: float, y: float) -> tuple[int, int]:
        return round(self.left + x * self.scale), round(self.top + y * self.scale)

    def to_sheet(self, x: float, y: float) -> tuple[float, float]:
        return (x - self.left) / self.scale, (y - self.top) / self.scale

    def patches(self, shapes: Sequence[Shape]) -> list[tuple[Area, Image.Image]]:
        """The parts of the window that differ from the last call, freshly painted."""
        areas: list[Area] = [(0, 0, *self.size)]
        if self._shown is not None and len(changed := self._shown ^ set(shapes)) <= _MAX_PATCHES:
            stale = {self._stencil(shape)[0] for shape in changed}
            areas = [a for a in stale if not any(a != b and _within(a, b) for b in stale)]
        self._shown = set(shapes)
        layers = [(*self._stencil(shape), self._fill(shape)) for shape in shapes]
        if len(self._stencils) > _MAX_STENCILS:
            self._stencils = {shape: self._stencils[shape] for shape in shapes}
        patches = []
        for area in areas:
            left, top = max(area[0], 0), max(area[1], 0)
            right, bottom = min(area[2], self.size[0]), min(area[3], self.size[1])
            if left < right and top < bottom:
                patch = Image.new("RGBA", (right - left, bottom - top), PAPER)
                for (x0, y0, x1, y1), mask, colour in layers:
                    if x0 < right and left < x1 and y0 < bottom and top < y1:
                        patch.paste(colour, (x0 - left, y0 - top), mask)
                patches.append(((left, top, right, bottom), patch))
        return patches

    def _image(self, bitmap: Bitmap) -> tuple[Image.Image, Image.Image]:
        """Its opaque colours, and its mask."""
        key = (bitmap.path, round(bitmap.width * self.scale), round(bitmap.height * self.scale))
        if key not in self._images:
            image = fitted(Path(key[0]), *key[1:])
            self._images[key] = image.convert("RGB").convert("RGBA"), image.getchannel("A")
        return self._images[key]

    def _fill(self, shape: Shape) -> str | Image.Image:
        return self._image(shape)[0] if isinstance(shape, Bitmap) else shape.colour

    def _stencil(self, shape: Shape) -> tuple[Area, Image.Image]:
        if shape not in self._stencils:
            if isinstance(shape, Box):
                x, y, mask = self._box(shape)
            elif isinstance(shape, Label):
                x, y, mask = self._label(shape)
            else:
                x, y, mask = self._centred(shape)
            self._stencils[shape] = ((x, y, x + mask.width, y + mask.height), mask)
        return self._stencils[shape]

    def _centred(self, shape: Bitmap | Arrow) -> tuple[int, int, Image.Image]:
        if isinstance(shape, Bitmap):
            mask = self._image(shape)[1]
        else:
            mask = _arrow(shape.towards, max(round(shape.width * self.scale), 1))
        x, y = self.to_pixels(shape.x + shape.width / 2, shape.y + shape.height / 2)
        return x - mask.width // 2, y - mask.height // 2, mask

    def _box(self, box: Box) -> tuple[int, int, Image.Image]:
        left, top = self.to_pixels(box.x, box.y)
        right, bottom = self.to_pixels(box.x + box.width, box.y + box.height)
        width, height = max(right - left, 1), max(bottom - top, 1)
        radius = min(round(box.radius * self.scale), width // 2, height // 2)
        return left, top, _rounded(width, height, max(radius, 0))

    def _label(self, label: Label) -> tuple[int, int, Image.Image]:
        text, size = " ".join(label.text.splitlines()), label.size * self.scale
        room = label.room * self.scale
        left, top, mask = self.typeface.stencil(text, size, label.bold, label.align, room)
        x, y = self.to_pixels(label.x, label.y)
        return x + left, y + top, mask
