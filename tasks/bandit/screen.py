"""The bandit's screen: the arms, the last reward, and whatever else the step's look shows."""

import numpy as np

from manyarms.tasks.bandit.arms import LOW, Arms
from manyarms.tasks.bandit.design import BanditStep
from manyarms.tasks.bandit.history import history, history_height, signed
from manyarms.tasks.display.screen import FOOT, TurnScreen, figure, in_direction_of, progress_bar
from manyarms.tasks.display.shapes import BAD, CENTRE, LINE, Box, Label, Shape, shrunk
from manyarms.tasks.game import Play, Turn

# The room for the cue above the arms, and for the key caps below them.
_CUE, _CAPS = 74, 62
_HEADER, _BOTTOM = 110, 700


class BanditScreen(TurnScreen):
    def __init__(self, turn: Turn, step: BanditStep, arms: Arms) -> None:
        super().__init__(turn, arms.context, arms.keys)
        self.step, self.arms = step, arms
        needed = _CUE + arms.height + _CAPS
        needed += history_height(turn, arms) if step.screen.history else 0
        # A long history fills the foot, and the button then goes in the header.
        self.free_foot = _HEADER + needed <= FOOT - 36
        spare = (FOOT if self.free_foot else _BOTTOM) - _HEADER - needed
        self.top = _HEADER + _CUE + round(spare * 0.4)

    def on_key(self, key: str) -> object:
        return super().on_key(self.arms.letter_keys.get(key, key))

    @property
    def _last(self) -> Play | None:
        """The round whose outcome is on show."""
        turn = self.prompt
        over = turn.chosen is not None or (turn.open and self.step.spaced)
        return turn.history[-1] if turn.history and not over else None

    def shapes(self) -> list[Shape]:
        turn, arms, last = self.prompt, self.arms, self._last
        place = (self.top, arms.height)
        shapes = arms.shapes(*place, turn.labels)
        if turn.chosen is not None:
            shapes = arms.ring(turn.chosen, *place) + shapes + arms.waiting(turn.chosen, *place)
        elif last and last[0] is not None:
            shapes += arms.outcome(last[0], self._reward(last[1]), *place)
        if self.step.screen.history:
            shapes += history(turn, arms, sum(place) + _CAPS)
        return self._header() + shapes + self._cues(missed=bool(last and last[0] is None))

    def _reward(self, reward: int) -> str:
        if reward < 0:
            return self.context.say("bandit.loss", loss=-reward)
        text = self.context.say("bandit.reward", reward=reward)
        return text if reward else text.replace("+0", "0")

    def _header(self) -> list[Shape]:
        turn, look, say = self.prompt, self.step.screen, self.context.say
        played = len(turn.history)
        current = played + (turn.open or turn.chosen is not None)
        now = say("bandit.round", round=current, rounds=turn.rounds)
        phase = say("bandit.practice" if turn.practice else "bandit.main")
        game = say("bandit.game", game=turn.game, games=turn.games) if turn.games > 1 else ""
        shapes = figure(phase, game or now, 60, 38, "left", 390)
        if game and (self.free_foot or not turn.finished):
            shapes.append(Label(now, CENTRE, 72, 32, bold=True, room=360))
        if look.total:
            shapes += figure(say("bandit.total"), signed(turn.total), 1220, 38, "right", 390)
        bar = progress_bar(106, played / turn.rounds)
        shapes += bar if look.rounds_left else [Box(60, 107, 1160, 1, LINE)]
        return in_direction_of(phase, shapes)

    def _cues(self, missed: bool) -> list[Shape]:
        turn, say = self.prompt, self.context.say
        above, below = self.top - 37, self.top + self.arms.height + 30
        miss: list[Shape] = [Label(say("bandit.missed"), CENTRE, above, 24, BAD)] * missed
        if not turn.finished:
            cue = Label(say("bandit.choose"), CENTRE, above, 24)
            return (miss or [cue] * turn.open) + self.arms.key_caps(below)
        summary = say("bandit.finished", total=signed(turn.total))
        return [
            Label(summary, CENTRE, above, 28, bold=True),
            *shrunk(miss, 1, CENTRE, below - above),
            *self.button(y=FOOT if self.free_foot else 56),
        ]


def arms_picture(step: BanditStep, arms: Arms) -> list[Shape]:
    labels = () if step.shuffle else step.screen.labels  # shuffled, they would be elsewhere
    if step.screen.risk_labels:
        assert step.rewards
        sds = np.broadcast_to(step.rewards.sd, len(arms.keys)).copy()
        sds[0] *= not step.rewards.safe_chance  # any arm may then be safe
        labels = tuple(arms.context.say("bandit.risky" if sd else "bandit.safe") for sd in sds)
    return shrunk(arms.shapes(0, LOW, labels) + arms.key_caps(LOW + 30), 0.755, CENTRE, 36)
