"""Reading a researcher's image files."""

import warnings
from pathlib import Path

from PIL import Image, ImageOps

from manyarms.errors import ManyarmsError

MAX_MEGABYTES, MAX_MEGAPIXELS = 20, 25


def read_image(path: Path) -> Image.Image:
    """Upright, with its transparency."""
    if not path.is_file():
        raise ManyarmsError(f"{path} is missing. Put the image there, or correct its name.")
    too_large = ManyarmsError(
        f"{path} is over {MAX_MEGABYTES} MB or {MAX_MEGAPIXELS} million pixels. Save a smaller "
        "copy: 1,000 pixels a side are enough."
    )
    if path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise too_large
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, "r", ("PNG", "JPEG")) as file,
        ):
            if file.width * file.height > MAX_MEGAPIXELS * 10**6:
                raise too_large
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I"):  # 16-bit grey, which converting would clip to white
                image = image.point(lambda value: value / 257)
            return image.convert("RGBA")
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError):
        raise ManyarmsError(
            f"{path} cannot be read as a PNG or JPEG image. Save it again as one of those."
        ) from None


def fitted(path: Path, width: int, height: int) -> Image.Image:
    """As large as fits, in its own proportions."""
    image = read_image(path)
    scale = min(width / image.width, height / image.height)
    size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
