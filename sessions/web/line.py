"""One connection to a page, and the shapes as they are sent down it."""

import io
import json
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from manyarms.tasks.display.images import fitted
from manyarms.tasks.display.shapes import Bitmap, Box, Label, Shape
from manyarms.tasks.display.typeface import Typeface

DENSITY = 2
"""Pixels of an image for each unit of the sheet."""
Picture = tuple[Path, int, int]


@lru_cache(maxsize=256)
def _encoded(picture: Picture) -> str:
    """Drawn afresh, so neither the file's name nor its metadata can give an arm away."""
    content = io.BytesIO()
    fitted(*picture).save(content, "PNG", compress_level=3)
    return b64encode(content.getvalue()).decode()


class Line:
    def __init__(self, write: Callable[[str | None], None], typeface: Typeface) -> None:
        """`write` takes a message, or None to hang up. Any thread may call it."""
        self.write, self.typeface = write, typeface
        self._shapes: dict[Shape, int] = {}
        self._pictures: dict[Picture, int] = {}

    def send(self, kind: str, **content: object) -> None:
        self.write(json.dumps({"kind": kind, **content}, separators=(",", ":")))

    def hang_up(self) -> None:
        """Unless it has been told of an ending, the page will call again."""
        self.write(None)

    def end(self, text: str, **more: object) -> None:
        self.send("end", text=text, **more)
        self.hang_up()

    def prepare(self, bitmaps: Iterable[Bitmap]) -> None:
        """Send images now, so that no timed screen waits for them."""
        for bitmap in bitmaps:
            self._picture(bitmap)

    def draw(self, shapes: Sequence[Shape], **more: object) -> None:
        """A shape that the last frame had is sent as its place in that frame."""
        known = self._shapes
        listed = [known[shape] if shape in known else self._spelt_out(shape) for shape in shapes]
        self._shapes = {shape: place for place, shape in enumerate(shapes)}
        self.send("frame", shapes=listed, **more)

    def _picture(self, bitmap: Bitmap) -> int:
        picture = (Path(bitmap.path), round(DENSITY * bitmap.width), round(DENSITY * bitmap.height))
        if picture not in self._pictures:
            self._pictures[picture] = len(self._pictures)
            self.send("picture", number=self._pictures[picture], png=_encoded(picture))
        return self._pictures[picture]

    def _spelt_out(self, shape: Shape) -> list[object]:
        if isinstance(shape, Label):
            text = " ".join(shape.text.splitlines())
            width = self.typeface.width(text, shape.size, shape.bold)
            size = shape.size * min(shape.room / width, 1) if width else shape.size
            return ["label", *shape._replace(text=text, size=size)]
        if isinstance(shape, Bitmap):
            return ["bitmap", self._picture(shape), *shape[1:]]
        return ["box" if isinstance(shape, Box) else "arrow", *shape]
