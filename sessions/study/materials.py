"""Everything a participant reads: the files under text/ and scales/."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path

from manyarms.errors import ManyarmsError, unknown
from manyarms.instruments.bomb import BombStep, bomb_scores
from manyarms.instruments.questions import ComprehensionStep, DemographicsStep, Questionnaire, Quiz
from manyarms.instruments.scales import Scale, ScaleStep
from manyarms.sessions.study.protocol import BankStep, PagesStep, Protocol
from manyarms.tasks.bandit.design import BanditStep
from manyarms.tasks.settings import Step, read_settings, read_text, read_toml

TEMPLATES = Path(__file__).parent / "templates"
SCREENS = "text/screens.toml"
PICTURES = ("banners", "machines", "forced", "horizons")
_ONCE_REVERSED = {"max6": "Nenkov", "ssr10": "Novak", "sse10": "Novak"}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def file_of(step: Step) -> str | None:
    """The step's own file, relative to the study folder."""
    if isinstance(step, PagesStep):
        return f"text/{step.name}.txt"
    if isinstance(step, ComprehensionStep | DemographicsStep):
        return f"text/{step.name}.toml"
    return f"scales/{step.name}.toml" if isinstance(step, ScaleStep) else None


def _read_phrases(path: Path) -> dict[str, str]:
    phrases: dict[str, str] = {}
    for section, entries in read_toml(path).items():
        if not isinstance(entries, dict) or not all(isinstance(e, str) for e in entries.values()):
            raise ManyarmsError(f"{path}, at {section}: put text in quotes, under a [section].")
        phrases |= {f"{section}.{key}": phrase for key, phrase in entries.items()}
    return phrases


@cache
def _english() -> dict[str, str]:
    return _read_phrases(TEMPLATES / SCREENS)


@dataclass(frozen=True)
class Wording:
    """The study's phrases, and the facts that any of its texts may quote in {braces}."""

    phrases: Mapping[str, str]
    protocol: Protocol
    facts: Mapping[str, object]

    def fill(self, text: str, **values: object) -> str:
        known = {**self.facts, **values}
        return _PLACEHOLDER.sub(lambda found: str(known.get(found[1], found[0])), text)

    def say(self, phrase: str, /, **values: object) -> str:
        return self.fill(self.phrases[phrase], **values)

    def key_name(self, key: str) -> str:
        return self.phrases.get(f"keys.{key}", key.upper())

    def money(self, amount: Decimal) -> str:
        payment = self.protocol.payment
        places = max(payment.decimals, -int(amount.normalize().as_tuple().exponent))
        digits = f"{amount:.{places}f}".replace(".", self.phrases["general.decimal_mark"])
        return self.say("general.money", currency=payment.currency, amount=digits)


def _terms(wording: Wording) -> str:
    """What the protocol pays, in sentences, so that no text can promise anything else."""
    protocol, payment = wording.protocol, wording.protocol.payment
    applies = {
        "show_up": payment.show_up_fee,
        "bandit": protocol.steps_of(BanditStep) and payment.bandit_points_per_unit,
        "horizon": protocol.horizon and payment.horizon_points_per_unit,
        "bomb": protocol.steps_of(BombStep) and payment.box_value,
    }
    terms = [name for name, paid in applies.items() if paid]
    if terms == ["show_up"]:
        terms.append("flat")
    if protocol.steps_of(BankStep) and terms:
        terms.append("bank")
    return " ".join(wording.say(f"terms.{name}") for name in terms or ["unpaid"])


@dataclass(frozen=True)
class Materials:
    protocol: Protocol
    phrases: Mapping[str, str]
    pages: Mapping[str, str]
    forms: Mapping[str, Questionnaire]
    scales: Mapping[str, Scale]

    def wording(self, code: str = "", condition: str | None = None) -> Wording:
        protocol, payment = self.protocol, self.protocol.payment
        phrases = {**_english(), **self.phrases}
        bare = Wording(phrases, protocol, {})
        facts: dict[str, object] = {
            "code": code,
            "show_up_fee": bare.money(payment.show_up_fee),
            "one_unit": bare.money(Decimal(1)),
            "horizon_keys": " / ".join(map(bare.key_name, protocol.keys.horizon)),
        }
        for name in ("bandit_points_per_unit", "horizon_points_per_unit"):
            if rate := getattr(payment, name):
                facts[name] = f"{rate.normalize():f}"
        for game in protocol.steps_of(BanditStep)[:1]:
            facts |= {
                "rounds": game.lengths[0] if condition is None else game.rounds_for(condition),
                "arms": protocol.arms,
                "lowest": protocol.bandit.lowest,
                "highest": protocol.bandit.highest,
                "bandit_keys": ", ".join(map(bare.key_name, protocol.keys.bandit[: protocol.arms])),
            }
        for bomb in protocol.steps_of(BombStep):
            facts |= {"boxes": bomb.boxes, "box_value": bare.money(payment.box_value)}
        if protocol.horizon:
            facts["games"] = protocol.horizon.games
        facts["payment"] = _terms(Wording(phrases, protocol, facts))
        return Wording(phrases, protocol, facts)

    @property
    def built_in_sections(self) -> list[str]:
        """The sections that the study's own phrases lack, so that English is shown."""
        return sorted({f"[{key.split('.')[0]}]" for key in _english().keys() - self.phrases.keys()})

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
    phrases = _read_phrases(folder / SCREENS)
    materials = Materials(protocol, phrases, pages, forms, read_scales(folder, protocol))
    _check_phrases(folder / SCREENS, phrases, protocol)
    _check_columns(folder, materials)
    facts = set(materials.wording().facts)
    for key, phrase in phrases.items():
        allowed = facts | set(_PLACEHOLDER.findall(_english()[key]))
        _check_text(f"{folder / SCREENS}, at {key}", phrase, allowed)
    for name, text in pages.items():
        _check_text(f"{folder / 'text' / name}.txt", text, facts)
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


def _check_phrases(path: Path, phrases: Mapping[str, str], protocol: Protocol) -> None:
    if strays := phrases.keys() - _english().keys():
        raise ManyarmsError(f"{path}: {unknown('key', min(strays), _english())}")
    # A whole section may be absent, as in a study that was made before the section was.
    sections = {key.split(".")[0] for key in phrases}
    if missing := {key for key in _english() if key.split(".")[0] in sections} - phrases.keys():
        section, key = min(missing).split(".")
        raise ManyarmsError(f'{path}: under [{section}], add the line {key} = "…" with its text.')
    if len({**_english(), **phrases}["bandit.names"].split()) < protocol.arms:
        raise ManyarmsError(f"{path}, at bandit.names: give {protocol.arms} names, with spaces.")


def _check_text(place: str, text: str, allowed: set[str]) -> None:
    for name in _PLACEHOLDER.findall(text):
        if name not in allowed:
            raise ManyarmsError(f"{place}: {unknown('word in braces', name, sorted(allowed))}")
    for name in re.findall(r"^\[picture: *(.*?)\]$", text, re.MULTILINE):
        if name not in PICTURES:
            raise ManyarmsError(f"{place}: {unknown('picture', name, PICTURES)}")
