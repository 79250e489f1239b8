"""The phrases on screen, and the facts that a study's texts may quote in braces."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

import tomli_w

from manyarms.errors import ManyarmsError, unknown
from manyarms.instruments.bomb import BombStep
from manyarms.sessions.study.folder import PROTOCOL, Study
from manyarms.sessions.study.materials import SCREENS, TEMPLATES, file_of
from manyarms.sessions.study.payoff import PER_UNIT
from manyarms.sessions.study.protocol import BankStep, Protocol
from manyarms.sessions.study.roster import split_code
from manyarms.tasks.game_step import GameStep
from manyarms.tasks.registry import built_in_tasks
from manyarms.tasks.settings import read_phrases

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SCREENS_HEADER = """\
# Every word on the screens that is not in a step's own file. Translate the text in quotes.
# Words in {braces} are filled in; you may move them or leave them out.
# [terms] makes up {payment}, from only those sentences that the protocol bears out.

"""
_ANY_TASK = {
    "before_practice": "# Practice\n\nTry it out first. Points from practice do not count.",
    "before_main": "# The game begins\n\nEarn as many points as you can.",
    "rest": "# Take a break\n\nYou have finished block {block} of {blocks}, with {points} points.",
}
_GIVEN_BY_THE_GAME = {"games", "rounds", "block", "blocks", "points"}
_FIRST_GAME = "before_first_game"
# Studies made by release 0.1.0 have these phrases' sections, but not the phrases.
_ADDED_SINCE_RELEASE = {"staff.wrong_pin", "staff.leave"}


@cache
def _common() -> dict[str, str]:
    return read_phrases(TEMPLATES / SCREENS)


def _of_task(name: str, phrases: Mapping[str, str]) -> dict[str, str]:
    """A phrase with no section is in the task's own."""
    phrases = {**_ANY_TASK, **phrases}
    own = {key: text for key, text in phrases.items() if "." not in key}
    return {f"{name}.{key}": text for key, text in own.items()} | {
        key: text for key, text in phrases.items() if key not in own
    }


def english(study: Study) -> dict[str, str]:
    """Every phrase that this study's screens can show."""
    phrases = dict(_common())
    for name in study.protocol.scored:
        title = name.replace("_", " ")
        phrases[f"earnings.{name}"] = f"{title.capitalize()}: {{points}} points"
        rate = f"{{{name}{PER_UNIT}}}"
        phrases[f"terms.{name}"] = f"In {title}, you earn {{one_unit}} for every {rate} points."
    for task in study.tasks:
        phrases |= _of_task(task.name, task.own_phrases())
    return phrases


def screens_file(study: Study) -> bytes:
    sections: dict[str, dict[str, str]] = {}
    for key, phrase in english(study).items():
        section, name = key.split(".", 1)
        sections.setdefault(section, {})[name] = phrase
    return (_SCREENS_HEADER + tomli_w.dumps(sections, multiline_strings=True)).encode()


def _with_first_game(phrases: Mapping[str, str]) -> dict[str, str]:
    """Where a task has no words for a game without practice, its `before_main` stands in. So a
    study that has only its own `before_main`, perhaps translated, goes on showing that."""
    stand_ins = {
        key.removesuffix("before_main") + _FIRST_GAME: text
        for key, text in phrases.items()
        if key.endswith(".before_main")
    }
    return {**stand_ins, **phrases}


def untranslated(study: Study, *, online: bool = False) -> list[str]:
    """What the study's own file lacks, so that built-in English is shown."""
    own = _with_first_game(study.materials.phrases)
    unused = ("visit.",) * (study.protocol.sessions == 1) + ("online.",) * (not online)
    missing = [key for key in english(study) if key not in own and not key.startswith(unused)]
    sections = {key.split(".")[0] for key in study.materials.phrases}
    whole = [f"[{key.split('.')[0]}]" for key in missing if key.split(".")[0] not in sections]
    return [*dict.fromkeys(whole), *(key for key in missing if key.split(".")[0] in sections)]


@dataclass(frozen=True)
class Wording:
    phrases: Mapping[str, str]
    protocol: Protocol
    facts: Mapping[str, object]

    def fill(self, text: str, **values: object) -> str:
        known = {**self.facts, **values}
        return _PLACEHOLDER.sub(lambda found: str(known.get(found[1], found[0])), text)

    def say(self, phrase: str, /, **values: object) -> str:
        if phrase not in self.phrases:
            raise unknown("phrase", phrase, self.phrases)
        return self.fill(self.phrases[phrase], **values)

    def key_name(self, key: str) -> str:
        return self.phrases.get(f"keys.{key}", key.upper())

    def money(self, amount: Decimal) -> str:
        payment = self.protocol.payment
        places = max(payment.decimals, -int(amount.normalize().as_tuple().exponent))
        digits = f"{amount:.{places}f}".replace(".", self.phrases["general.decimal_mark"])
        return self.say("general.money", currency=payment.currency, amount=digits)


def wording_of(
    study: Study, code: str = "", condition: str | None = None, step: str = ""
) -> Wording:
    """During the step of this name. `study` is the participant's own version."""
    protocol, payment = study.protocol, study.protocol.payment
    facts: dict[str, object] = {"code": split_code(code)[0], "session": split_code(code)[1]}
    phrases = _with_first_game(english(study)) | _with_first_game(study.materials.phrases)
    wording = Wording(phrases, protocol, facts)
    facts |= {
        "show_up_fee": wording.money(payment.show_up_fee),
        "one_unit": wording.money(Decimal(1)),
    }
    facts |= {f"{name}{PER_UNIT}": f"{rate.normalize():f}" for name, rate in payment.rates.items()}
    for task in study.tasks:
        near = study.step_near(step, task)
        facts |= task.facts(near, condition, wording.key_name)
        phrases |= _with_first_game({f"{task.name}.{k}": text for k, text in near.phrases.items()})
        phrases |= task.reworded(near, phrases)
    for bomb in protocol.steps_of(BombStep):
        facts |= {"boxes": bomb.boxes, "box_value": wording.money(payment.box_value)}
    facts["payment"] = _terms(wording)
    return wording


def _terms(wording: Wording) -> str:
    """What the protocol pays, in sentences, so that no text can promise anything else."""
    protocol, payment = wording.protocol, wording.protocol.payment
    applies = {
        "show_up": payment.show_up_fee,
        **{name: payment.rates.get(name) for name in protocol.scored},
        "missed": any(
            step.endowment and step.deadline_seconds and step.kind in payment.rates
            for step in protocol.steps_of(GameStep)
        ),
        "bomb": protocol.steps_of(BombStep) and payment.box_value,
    }
    terms = [name for name, paid in applies.items() if paid]
    if terms == ["show_up"]:
        terms.append("flat")
    if protocol.steps_of(BankStep) and terms:
        terms.append("bank")
    return " ".join(wording.say(f"terms.{name}") for name in terms or ["unpaid"])


def require_sound_texts(study: Study) -> None:
    """Refuse a phrase, a word in braces or a picture that a session could not show."""
    for version in study.versions:
        _require_sound_texts(version)


def _require_sound_texts(study: Study) -> None:
    path, phrases = study.folder / SCREENS, study.materials.phrases
    # A study's file may also hold the phrases of built-in tasks that it does not play.
    known = {
        key: text
        for name, task in built_in_tasks().items()
        for key, text in _of_task(name, task.phrases).items()
    }
    known |= english(study.whole or study)
    if strays := phrases.keys() - known.keys():
        raise ManyarmsError(f"{path}: {unknown('key', min(strays), known)}")
    # A whole section may be absent, as in a study that was made before the section was.
    sections = {key.split(".")[0] for key in phrases}
    required = {key for key in _common() if key.split(".")[0] in sections} - _ADDED_SINCE_RELEASE
    if missing := required - phrases.keys():
        section, key = min(missing).split(".")
        raise ManyarmsError(f'{path}: under [{section}], add the line {key} = "…" with its text.')
    wording = wording_of(study)
    if problems := [
        problem for task in study.tasks for problem in task.phrase_problems(wording.say)
    ]:
        raise ManyarmsError(f"{path}, {problems[0]}.")
    pictures = [name for task in study.tasks for name in task.pictures]
    facts = set(wording_of(study.whole or study).facts)

    def check_phrase(place: str, key: str, phrase: str, facts: set[str]) -> None:
        allowed = {*facts, *_PLACEHOLDER.findall(known[key])}
        allowed |= _GIVEN_BY_THE_GAME if key.split(".")[1] in (*_ANY_TASK, _FIRST_GAME) else set()
        _check_text(place, phrase, allowed, pictures)

    for key, phrase in phrases.items():
        check_phrase(f"{path}, at {key}", key, phrase, facts)
    for step in study.protocol.steps:
        facts = set(wording_of(study, step=step.name).facts)
        if text := study.materials.pages.get(step.name):
            _check_text(str(study.folder / str(file_of(step))), text, facts, pictures)
        place = f"{study.folder / PROTOCOL}, step '{step.name}', under phrases"
        for name, phrase in step.phrases.items() if isinstance(step, GameStep) else ():
            if (key := f"{step.kind}.{name}") not in known:
                own = [each.split(".")[1] for each in known if each.startswith(f"{step.kind}.")]
                raise ManyarmsError(f"{place}: {unknown('phrase', name, own)}")
            check_phrase(place, key, phrase, facts)


def _check_text(place: str, text: str, allowed: set[str], pictures: list[str]) -> None:
    if strays := [name for name in _PLACEHOLDER.findall(text) if name not in allowed]:
        raise ManyarmsError(f"{place}: {unknown('word in braces', strays[0], sorted(allowed))}")
    shown = re.findall(r"^\[picture: *(.*?)\]$", text, re.MULTILINE)
    if strays := [name for name in shown if name not in pictures]:
        raise ManyarmsError(f"{place}: {unknown('picture', strays[0], pictures)}")
