"""The Horizon task's screen: two slot machines, as long as the game."""

from collections.abc import Sequence

from manyarms.tasks.display.screen import ScreenContext, TurnScreen, figure, key_cap
from manyarms.tasks.display.shapes import (
    CARD,
    CENTRE,
    GOOD,
    INK,
    LINE,
    MUTED,
    Box,
    Label,
    Shape,
    card,
    shrunk,
    tint,
)
from manyarms.tasks.game import Turn
from manyarms.tasks.horizon.design import FORCED_TRIALS

COLOURS = ("#B85C00", "#0B6FB8")
MIDDLES = (CENTRE - 115, CENTRE + 115)
TOP, MACHINE_WIDTH = 112, 150


def _pitch(longest: int) -> float:
    """Slots are the same size in every game, so that length alone shows the horizon."""
    return min(52, 520 / longest)


def _machines(turn: Turn, context: ScreenContext, keys: Sequence[str], longest: int) -> list[Shape]:
    pitch = _pitch(longest)
    shapes: list[Shape] = []
    for side, (middle, colour) in enumerate(zip(MIDDLES, COLOURS, strict=True)):
        left, outward = middle - MACHINE_WIDTH / 2, 2 * side - 1
        lever = middle + outward * (MACHINE_WIDTH / 2 + 24)
        shapes += [
            Box(lever - 4 - 26 * side, TOP + 112, 34, 8, MUTED, 4),
            Box(lever - 4, TOP + 50, 8, 70, MUTED, 4),
            Box(lever - 14, TOP + 28, 28, 28, colour, 14),
            Box(
                left,
                TOP,
                MACHINE_WIDTH,
                turn.rounds * pitch + 18,
                colour,
                16,
                keys[side],
            ),
        ]
        for trial in range(turn.rounds):
            y = TOP + 12 + trial * pitch
            slot = Box(left + 12, y, MACHINE_WIDTH - 24, pitch - 6, CARD, 7)
            if trial < len(turn.history):
                played, reward = turn.history[trial]
                seen = played == side
                text = (
                    str(reward)
                    if seen
                    else context.say("horizon.missed" if played is None else "horizon.hidden")
                )
                size = pitch * (0.54 if seen else 0.4)
                shapes.append(slot if seen else slot._replace(colour=tint(colour, 0.16)))
                shapes.append(
                    Label(
                        text,
                        middle,
                        y + slot.height / 2,
                        size,
                        INK if seen else MUTED,
                        seen,
                        room=110,
                    )
                )
            elif turn.open and trial == len(turn.history) and turn.forced in (None, side):
                cue = slot.height - 10
                shapes += [slot, Box(middle - cue / 2, y + 5, cue, cue, GOOD, 4)]
            else:
                shapes.append(slot)
    return shapes


class HorizonScreen(TurnScreen):
    def __init__(
        self, turn: Turn, context: ScreenContext, keys: Sequence[str], horizons: Sequence[int]
    ) -> None:
        super().__init__(turn, context, keys)
        self.longest = FORCED_TRIALS + max(horizons)

    def shapes(self) -> list[Shape]:
        turn, say = self.prompt, self.context.say
        phase = say("horizon.practice" if turn.practice else "horizon.main")
        cue = "finished" if turn.finished else "free" if turn.forced is None else "forced"
        shapes = [
            *figure(
                phase, say("horizon.game", game=turn.game, games=turn.games), 60, 38, "left", 290
            ),
            *figure(say("horizon.points"), str(turn.total), 1220, 38, "right", 290),
            Label(
                say(f"horizon.{cue}") if turn.open or turn.finished else "",
                CENTRE,
                68,
                23,
                room=540,
            ),
            *_machines(turn, self.context, self.keys, self.longest),
        ]
        below = TOP + turn.rounds * _pitch(self.longest) + 46
        for middle, key in zip(MIDDLES, self.keys, strict=True):
            shapes += key_cap(self.context, key, middle, below)
        return shapes


_EXAMPLE = ((0, 54), (1, 41), (0, 62), (0, 49), (1, 38))


def picture(
    name: str, context: ScreenContext, keys: Sequence[str], horizons: Sequence[int]
) -> list[Shape]:
    def example(
        horizon: int, played: int, forced: int | None, scale: float, x: float
    ) -> list[Shape]:
        turn = Turn("", "", True, 1, 1, FORCED_TRIALS + horizon, _EXAMPLE[:played], forced, True)
        machines = _machines(turn, context, keys, FORCED_TRIALS + max(*horizons, horizon))
        return shrunk(machines, scale, x, 14 - TOP * scale)

    if name == "machines":
        return example(1, 5, None, 0.8, CENTRE)
    if name == "forced":
        return example(1, 2, 0, 0.8, CENTRE)
    shapes: list[Shape] = []
    for length, horizon, x in (("short", min(horizons), 415), ("long", max(horizons), 865)):
        caption = context.say(f"horizon.{length}_game")
        shapes += card(x - 215, 2, 430, 248, edge=LINE)
        shapes.append(Label(caption, x - 110, 126, 20, MUTED, True, room=170))
        shapes += example(horizon, FORCED_TRIALS, None, 0.42, x + 90)
    return shapes
