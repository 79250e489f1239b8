"""What a screen is made of, on a 1280 × 720 sheet that is scaled to fit any window."""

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


Shape = Box | Label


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
        at = (x + (shape.x - CENTRE) * scale, y + shape.y * scale)
        if isinstance(shape, Box):
            size = (shape.width * scale, shape.height * scale)
            moved.append(Box(*at, *size, shape.colour, shape.radius * scale))
        else:
            size = (shape.size * scale, shape.room * scale)
            moved.append(shape._replace(x=at[0], y=at[1], size=size[0], room=size[1]))
    return moved
