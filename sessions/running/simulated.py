"""Simulated participants, who play by the same rules, runner and recorder as people do."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from manyarms.disk import replace_file, visible
from manyarms.errors import ManyarmsError
from manyarms.instruments.bomb import BombChoice, BombStep, bomb_scores
from manyarms.instruments.scales import Item, Scale
from manyarms.sessions.running.recorder import BulkRecorder, open_recorder
from manyarms.sessions.running.runner import Resumption, Session, StaffCall
from manyarms.sessions.study.folder import PROTOCOL, Study
from manyarms.sessions.study.roster import split_code
from manyarms.tasks.game import Turn
from manyarms.tasks.prompts import Entry, Question, Rating, Response
from manyarms.tasks.settings import read_text

_DISK_FULL = "The simulated data could not be saved. Free some disk space."
Buttons = Mapping[tuple[str, int], Sequence[int]]
"""The button (from 0) for each round of a paid game, by its step and its number (from 1)."""
Seconds = Mapping[tuple[str, int, int], float]
"""How long a paid choice takes, by its step, its game (from 1) and its round (from 0)."""


def mark_simulated(folder: Study | Path | str) -> Study:
    """Set a fresh study aside for simulated participants, so they never mix with people."""
    study = Study.open(folder)
    if study.simulated:
        return study
    if visible(study.data):
        raise ManyarmsError(f"{study.folder} holds people's data. Simulate in a new study.")
    path = study.folder / PROTOCOL
    replace_file(path, f"simulated = true\n{read_text(path)}".encode())
    return Study.open(study.folder)


def _boxes(boxes: int, person: str) -> int:
    return round(boxes * Random(f"{person}/bomb").betavariate(4, 5))


def _rating(scale: Scale, item: Item, person: str) -> int:
    """One latent level a score plus item noise, which gives an α of about 0.8."""
    level = Random(f"{person}/{item.scores[0]}").gauss(0.57, 0.16)
    share = min(max(Random(f"{person}/item/{item.id}").gauss(level, 0.19), 0), 1)
    span = scale.highest - scale.lowest
    return scale.lowest + round(span * (1 - share if item.reversed else share))


def simulated_scores(study: Study, code: str, *, seed: int) -> dict[str, float]:
    """The instrument scores that `play_simulated` will give this participant."""
    scores: dict[str, float] = {}
    for step in study.protocol.steps_of(BombStep):
        scores |= bomb_scores(_boxes(step.boxes, f"{seed}/{code}"), step.boxes)
    for scale in study.scales.values():
        ratings = {item.id: str(_rating(scale, item, f"{seed}/{code}")) for item in scale.items}
        scores |= scale.score(ratings)
    return scores


class SimulatedPlayer:
    """Each answer follows from the seed and the prompt alone, so a resumed session repeats."""

    def __init__(
        self,
        study: Study,
        code: str,
        seed: int,
        buttons: Buttons | None = None,
        seconds: Seconds | None = None,
    ) -> None:
        self.buttons, self.seconds = buttons or {}, seconds or {}
        self.study = study = study.as_played(code)
        self.person, self.sitting = f"{seed}/{split_code(code)[0]}", f"{seed}/{code}"
        self.time, self.step = 0.0, ""
        self.notify: Callable[[str, str], None] = lambda event, detail: None
        self.flipped: Callable[[float], None] = lambda moment: None
        self.dismissed = False
        self.queries = {
            q.text: q for form in study.materials.forms.values() for q in form.questions
        }

    def lend_window(self, use: Callable[[Any], None]) -> None:
        """Only a person can play a lab's own PsychoPy code."""

    def attend(self) -> None:
        pass

    def clock(self) -> float:
        return self.time

    real_clock = clock

    def describe(self) -> str:
        return "simulated"

    def watch(self, prompt: object, seconds: float) -> None:
        self.flipped(self.time)
        self.time += seconds

    def respond(self, prompt: object, seconds: float) -> Response:
        self.flipped(self.time)
        value, rt = self._decide(prompt)
        self.time += min(rt, seconds)
        return Response(value, rt, "simulated") if rt <= seconds else Response(None)

    def _decide(self, prompt: object) -> tuple[object, float]:
        match prompt:
            case Turn(open=True):
                planned = None if prompt.practice else self.buttons.get((prompt.step, prompt.game))
                button = planned[len(prompt.history)] if planned else None
                button = button if prompt.forced is None else prompt.forced
                task, place = (
                    self.study.task(prompt.task),
                    (prompt.step, prompt.game, len(prompt.history)),
                )
                button, usual = task.simulated_press(prompt, self.sitting, button)
                return button, self.seconds.get(place, usual) if planned else usual
            case BombChoice():
                return _boxes(prompt.grid.boxes, self.person), 12.0
            case Rating(position=None):
                return Random(f"{self.sitting}/{self.time}").randint(
                    prompt.lowest, prompt.highest
                ), 2
            case Rating(position=(number, _)):
                scale = self.study.scales[prompt.scale]
                return _rating(scale, scale.items[number - 1], self.person), 4.0
            case Question() | Entry() if query := self.queries.get(prompt.text):
                chance = Random(f"{self.person}/{query.id}")
                if query.options:
                    return (query.correct or chance.randint(1, len(query.options))) - 1, 5.0
                low, high = query.range or (0, 0)
                return str(low + int((high - low) * chance.uniform(0, 0.2))), 5.0
            case Entry():
                return "", 3.0
            case Question(item="skip") | Resumption():
                return 1, 3.0
            case StaffCall():
                raise ManyarmsError(_DISK_FULL)
        return 0, 8.0


def play_simulated(
    study: Study,
    code: str,
    *,
    seed: int,
    buttons: Buttons | None = None,
    seconds: Seconds | None = None,
) -> None:
    """Play one whole session; choices that are not given are random."""
    if not study.simulated:
        raise ManyarmsError(f"{study.folder} is for people. Simulate in a new study.")
    player = SimulatedPlayer(study, code, seed, buttons, seconds)
    with open_recorder(study, code, durable=False, kind=BulkRecorder) as recorder:
        Session(study, recorder, player, Random(f"{seed}/{code}/place")).run()
        try:
            recorder.save()
        except OSError:
            raise ManyarmsError(_DISK_FULL) from None
