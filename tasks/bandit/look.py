"""What a bandit step shows. Names, colours and images belong to places, and labels to arms."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from manyarms.errors import ManyarmsError
from manyarms.tasks.settings import Settings, StudyPath


def _known_colour(colour: str) -> str:
    from PIL.ImageColor import getrgb

    try:
        getrgb(colour)
    except ValueError:
        raise ValueError(
            f'\'{colour}\' is not a colour. Give a name such as "teal", or a code such as "#0B6FB8"'
        ) from None
    return colour


Words = Annotated[str, Field(max_length=40)]


class Look(Settings):
    names: tuple[Words, ...] = ()
    colours: tuple[Annotated[str, AfterValidator(_known_colour)], ...] = ()
    images: tuple[StudyPath, ...] = ()
    labels: tuple[Words, ...] = ()
    risk_labels: bool = False
    """Whether each arm is labelled as safe or risky."""
    history: bool = True
    total: bool = True
    rounds_left: bool = True

    @property
    def labelled(self) -> bool:
        return self.risk_labels or any(self.labels)

    def require_showable(self, arms: int, folder: Path) -> None:
        """Raise ValueError unless each list has an entry for each arm, and each image opens."""
        from manyarms.tasks.display.images import read_image

        for name in ("names", "colours", "images", "labels"):
            if len(getattr(self, name)) not in (0, arms):
                raise ValueError(f"screen.{name} needs {arms} entries, one for each arm")
        for image in self.images:
            try:
                read_image(folder / image)
            except ManyarmsError as error:
                raise ValueError(f"in screen.images, {str(error).removesuffix('.')}") from None
