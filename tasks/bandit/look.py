"""What a bandit step shows. Names, colours and images belong to places, and labels to arms."""

from typing import Annotated

from pydantic import Field

from manyarms.tasks.settings import Settings, StudyPath

Words = Annotated[str, Field(max_length=40)]


class Look(Settings):
    names: tuple[Words, ...] = ()
    colours: tuple[str, ...] = ()
    images: tuple[StudyPath, ...] = ()
    labels: tuple[Words, ...] = ()
    risk_labels: bool = False
    """Whether each arm is labelled as safe or risky."""
    history: bool = True
    total: bool = True
    rounds_left: bool = True

    def require_arms(self, arms: int) -> None:
        """Raise ValueError unless each list has an entry for each arm."""
        for name in ("names", "colours", "images", "labels"):
            if len(getattr(self, name)) not in (0, arms):
                raise ValueError(f"screen.{name} needs {arms} entries, one for each arm")
