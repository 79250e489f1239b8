"""Everything a participant reads: the files under text/ and scales/."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from manyarms.errors import ManyarmsError
from manyarms.instruments.bomb import bomb_scores
from manyarms.instruments.questions import ComprehensionStep, DemographicsStep, Questionnaire, Quiz
from manyarms.instruments.scales import Scale, ScaleStep
from manyarms.sessions.study.protocol import PagesStep, Protocol
from manyarms.tasks.settings import Step, read_phrases, read_settings, read_text

TEMPLATES = Path(__file__).parent / "templates"
SCREENS = "text/screens.toml"
_ONCE_REVERSED = {"max6": "Nenkov", "ssr10": "Novak", "sse10": "Novak"}


def file_of(step: Step) -> str | None:
    """The step's own file, relative to the study folder."""
    if isinstance(step, PagesStep):
        return f"text/{step.text or step.name}.txt"
    if isinstance(step, ComprehensionStep | DemographicsStep):
        return f"text/{step.text or step.name}.toml"
    return f"scales/{step.name}.toml" if isinstance(step, ScaleStep) else None


@dataclass(frozen=True)
class Materials:
    protocol: Protocol
    phrases: Mapping[str, str]
    pages: Mapping[str, str]
    forms: Mapping[str, Questionnaire]
    scales: Mapping[str, Scale]

    def by_file(self) -> dict[str, object]:
        """What each file says, apart from its layout and comments."""
        contents: dict[str, object] = {SCREENS: self.phrases}
        for step in self.protocol.steps:
            if file := file_of(step):
                form = self.forms.get(step.name) or self.scales.get(step.name)
                contents[file] = form.model_dump() if form else self.pages[step.name]
        return contents


def read_scales(folder: Path, protocol: Protocol) -> dict[str, Scale]:
    steps = protocol.steps_of(ScaleStep)
    return {step.name: read_settings(Scale, folder / str(file_of(step))) for step in steps}


def miskeyed_items(scale: Scale) -> list[str]:
    """Example items that version 0.1 reversed, and that now carry the published wording."""
    stale = [item.id for item in scale.items if item.reversed and item.id in _ONCE_REVERSED]
    return (
        [] if scale.example else [item for item in stale if _ONCE_REVERSED[item] in scale.citation]
    )


def require_published_scoring(folder: Path, scales: Mapping[str, Scale]) -> None:
    for name, scale in scales.items():
        if items := miskeyed_items(scale):
            raise ManyarmsError(
                f"{folder / 'scales' / name}.toml: `reversed = true` at {', '.join(items)} was for "
                "the example wording, and would mis-score the published scale. Delete that line; "
                "or, if your item is reversed, give it another id."
            )


def read_materials(folder: Path, protocol: Protocol) -> Materials:
    pages, forms = {}, dict[str, Questionnaire]()
    for step in protocol.steps:
        path = folder / str(file_of(step))
        if isinstance(step, PagesStep):
            pages[step.name] = "\n".join(map(str.strip, read_text(path).strip().splitlines()))
            if not pages[step.name].strip("-\n"):
                raise ManyarmsError(f"{path} is empty. Write the text of the step in it.")
        elif isinstance(step, ComprehensionStep | DemographicsStep):
            model = Quiz if isinstance(step, ComprehensionStep) else Questionnaire
            forms[step.name] = read_settings(model, path)
    phrases = read_phrases(folder / SCREENS)
    materials = Materials(protocol, phrases, pages, forms, read_scales(folder, protocol))
    _check_columns(folder, materials)
    return materials


def _check_columns(folder: Path, materials: Materials) -> None:
    """Scores and demographics each become a column of the participants' table."""
    names = ["participant", "condition", "finished", *bomb_scores(1)]
    names += [score for scale in materials.scales.values() for score in scale.scores]
    for step in materials.protocol.steps_of(DemographicsStep):
        names += [query.id for query in materials.forms[step.name].questions]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ManyarmsError(
            f"{folder}: '{repeated[0]}' is used twice as a score or a question's id. Rename it in "
            "scales/ or text/."
        )
