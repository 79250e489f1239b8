"""What a screen is made of, on a 1280 × 720 sheet that is scaled to fit any window."""

from pathlib import Path
from typing import NamedTuple

WIDTH, HEIGHT = 1280, 720
CENTRE = WIDTH // 2

PAPER, CARD, LINE, FAINT = "#F2F4F8", "#FFFFFF", "#D5DAE4", "#E8EBF2"
INK, MUTED = "#18223A", "#5A6580"
ACCENT, GOOD, BAD = "#2450D8", "#12894F", "#C0341D"


def tint(colour: str, strength: float = 0.14) -> str:
    """The colour, thinned with white."""
    channels = (round(255 + (value - 255) * strength) for value in bytes.fromhex(colour[1:]))
    return "#" + bytes(channels).hex()


class Box(NamedTuple):
    """A filled rectangle on the 1280 × 720 sheet.

    Attributes:
        x, y: Its top left corner.
        width, height: Its size.
        colour: Such as "#2450D8".
        radius: Of its corners.
        key: The key that a click on it stands for.

    >>> manyarms.Box(540, 260, 200, 200, "#2450D8", radius=12, key="left")
    """

    x: float
    y: float
    width: float
    height: float
    colour: str
    radius: float = 0
    key: str = ""

    def holds(self, x: float, y: float) -> bool:
        return 0 <= x - self.x <= self.width and 0 <= y - self.y <= self.height


class Label(NamedTuple):
    """One line of text, centred on `y`. It shrinks rather than overflow `room`.

    Attributes:
        text: The words.
        x, y: Its place on the 1280 × 720 sheet.
        size: Of the letters.
        colour: Such as "#2450D8".
        bold: Whether the letters are bold.
        align: Whether `x` is its "left", "centre" or "right".
        room: The most width it may take.

    >>> manyarms.Label("Round 3", 640, 60, size=28, bold=True)
    """

    text: str
    x: float
    y: float
    size: float = 22
    colour: str = INK
    bold: bool = False
    align: str = "centre"
    room: float = WIDTH - 80


class Bitmap(NamedTuple):
    """A PNG or JPEG file, as large as fits in the middle of a rectangle, in its own proportions.

    Attributes:
        path: The file.
        x, y: The rectangle's top left corner on the 1280 × 720 sheet.
        width, height: Its size.

    >>> manyarms.Bitmap(task.setup.folder / "images/coin.png", 540, 260, 200, 200)
    """

    path: Path
    x: float
    y: float
    width: float
    height: float


class Arrow(NamedTuple):
    """Fills a square. It is drawn, since few fonts have arrows."""

    towards: str
    x: float
    y: float
    width: float
    height: float
    colour: str = INK


Shape = Box | Label | Bitmap | Arrow


def card(
    x: float,
    y: float,
    width: float,
    height: float,
    *,
    fill: str = CARD,
    edge: str = LINE,
    border: float = 1,
    radius: float = 14,
    key: str = "",
) -> list[Shape]:
    inner = (x + border, y + border, width - 2 * border, height - 2 * border)
    return [Box(x, y, width, height, edge, radius, key), Box(*inner, fill, radius - border)]


def shrunk(shapes: list[Shape], scale: float, x: float, y: float) -> list[Shape]:
    """A picture of the shapes, which takes no clicks, with the sheet's centre line moved to `x`."""
    moved: list[Shape] = []
    for shape in shapes:
        shape = shape._replace(x=x + (shape.x - CENTRE) * scale, y=y + shape.y * scale)
        if isinstance(shape, Label):
            shape = shape._replace(size=shape.size * scale, room=shape.room * scale)
        else:
            shape = shape._replace(width=shape.width * scale, height=shape.height * scale)
        if isinstance(shape, Box):
            shape = shape._replace(radius=shape.radius * scale, key="")
        moved.append(shape)
    return moved


def mirrored(shapes: list[Shape]) -> list[Shape]:
    """With left and right changing places."""
    other = {"left": "right", "centre": "centre", "right": "left"}
    return [
        shape._replace(x=WIDTH - shape.x, align=other[shape.align])
        if isinstance(shape, Label)
        else shape._replace(x=WIDTH - shape.x - shape.width)
        for shape in shapes
    ]
