"""Simulated participants, who play by the same rules, runner and recorder as people do."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

from manyarms.disk import replace_file, visible
from manyarms.errors import ManyarmsError
from manyarms.instruments.bomb import BombChoice, BombStep, bomb_scores
from manyarms.instruments.scales import Rating, Scale
from manyarms.sessions.running.recorder import open_recorder
from manyarms.sessions.running.runner import Resumption, Session, StaffCall
from manyarms.sessions.study.folder import PROTOCOL, Study
from manyarms.tasks.bandit.rules import BanditTurn
from manyarms.tasks.horizon.rules import HorizonTurn
from manyarms.tasks.prompts import Entry, Question, Response
from manyarms.tasks.settings import read_text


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


def _boxes(step: BombStep, person: str) -> int:
    return round(step.boxes * Random(f"{person}/bomb").betavariate(4, 5))


def _ratings(scale: Scale, person: str) -> dict[str, str]:
    """One latent level a score plus item noise, which gives an α of about 0.8."""
    span, ratings = scale.highest - scale.lowest, {}
    for item in scale.items:
        level = Random(f"{person}/{item.scores[0]}").gauss(0.57, 0.16)
        share = min(max(Random(f"{person}/item/{item.id}").gauss(level, 0.19), 0), 1)
        ratings[item.id] = str(scale.lowest + round(span * (1 - share if item.reversed else share)))
    return ratings


def simulated_scores(study: Study, code: str, *, seed: int) -> dict[str, float]:
    """The instrument scores that `play_simulated` will give this participant."""
    scores: dict[str, float] = {}
    for step in study.protocol.steps_of(BombStep):
        scores |= bomb_scores(_boxes(step, f"{seed}/{code}"), step.boxes)
    for scale in study.scales.values():
        scores |= scale.score(_ratings(scale, f"{seed}/{code}"))
    return scores


class SimulatedPlayer:
    """Each answer follows from the seed and the prompt alone, so a resumed session repeats."""

    def __init__(
        self,
        study: Study,
        code: str,
        seed: int,
        bandit_arms: Sequence[Sequence[int]] | None = None,
        horizon_sides: Sequence[int] | None = None,
    ) -> None:
        self.person, self.bandit_arms, self.time = f"{seed}/{code}", bandit_arms, 0.0
        self.notify: Callable[[str, str], None] = lambda event, detail: None
        self.dismissed = False
        self.queries = {
            q.text: q for form in study.materials.forms.values() for q in form.questions
        }
        self.sides = {}
        if horizon_sides is not None:
            trials = study.horizon_schedule(code)[["game", "trial"]].itertuples(index=False)
            self.sides = dict(zip(map(tuple, trials), horizon_sides, strict=True))

    def clock(self) -> float:
        return self.time

    def describe(self) -> str:
        return "simulated"

    def watch(self, prompt: object, seconds: float) -> None:
        self.time += seconds

    def respond(self, prompt: object, seconds: float) -> Response:
        value, rt = self._decide(prompt)
        self.time += min(rt, seconds)
        return Response(value, rt, "simulated") if rt <= seconds else Response(None)

    def _decide(self, prompt: object) -> tuple[object, float]:
        match prompt:
            case BanditTurn(finished=False):
                return self._bandit(prompt)
            case HorizonTurn():
                return self._horizon(prompt)
            case BombChoice():
                return _boxes(prompt.step, self.person), 12.0
            case Rating():
                return int(_ratings(prompt.scale, self.person)[prompt.item.id]), 4.0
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
                raise ManyarmsError("The simulated data could not be saved. Free some disk space.")
        return 0, 8.0

    def _bandit(self, turn: BanditTurn) -> tuple[int, float]:
        played = len(turn.history)
        chance = Random(f"{self.person}/{turn.game}/{turn.practice}/{played}")
        button = chance.randrange(len(turn.arms))
        if self.bandit_arms is not None and not turn.practice:
            button = turn.arms.index(int(self.bandit_arms[turn.game - 1][played]))
        # People speed up with practice, and repeat faster than they switch.
        typical = (0.65 + 1.0 * 0.9**played) * (
            1 if played and turn.history[-1][0] == button else 1.5
        )
        return button, typical * chance.lognormvariate(0, 0.45)

    def _horizon(self, turn: HorizonTurn) -> tuple[int, float]:
        trial = len(turn.history) + 1
        chance = Random(f"{self.person}/horizon/{turn.practice}/{turn.game}/{trial}")
        if turn.forced_side is not None:
            return turn.forced_side, 0.45 * chance.lognormvariate(0, 0.3)
        side = (
            self.sides[turn.game, trial]
            if self.sides and not turn.practice
            else chance.random() < 0.5
        )
        return int(side), 0.7 * chance.lognormvariate(0, 0.4)


def play_simulated(
    study: Study,
    code: str,
    *,
    seed: int,
    bandit_arms: Sequence[Sequence[int]] | None = None,
    horizon_sides: Sequence[int] | None = None,
) -> None:
    """Play one whole session; choices that are not given are random.

    `bandit_arms` has, for each game, the arm (from 0, the best) of each paid round.
    `horizon_sides` has the side for each row of the schedule; forced trials ignore it.
    """
    if not study.simulated:
        raise ManyarmsError(f"{study.folder} is for people. Simulate in a new study.")
    player = SimulatedPlayer(study, code, seed, bandit_arms, horizon_sides)
    with open_recorder(study, code, durable=False) as recorder:
        Session(study, recorder, player, Random(f"{seed}/{code}/place")).run()
