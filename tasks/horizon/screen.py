"""The Horizon task's screen: two slot machines, as long as the game."""

from manyarms.tasks.display.screen import Look, Screen, figure, key_cap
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
from manyarms.tasks.horizon.design import FORCED_TRIALS
from manyarms.tasks.horizon.rules import HorizonTurn

COLOURS = ("#B85C00", "#0B6FB8")
MIDDLES = (CENTRE - 115, CENTRE + 115)
TOP, MACHINE_WIDTH = 112, 150


def _machines(turn: HorizonTurn, look: Look, longest: int) -> list[Shape]:
    # Slots are the same size in every game, so that length alone shows the horizon.
    pitch = min(52, 520 / longest)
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
                turn.trials * pitch + 18,
                colour,
                16,
                look.horizon_keys[side],
            ),
        ]
        for trial in range(turn.trials):
            y = TOP + 12 + trial * pitch
            slot = Box(left + 12, y, MACHINE_WIDTH - 24, pitch - 6, CARD, 7)
            if trial < len(turn.history):
                played, reward = turn.history[trial]
                seen = played == side
                text = (
                    str(reward)
                    if seen
                    else look.say("horizon.missed" if played is None else "horizon.hidden")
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
            elif trial == len(turn.history) and turn.forced_side in (None, side):
                cue = slot.height - 10
                shapes += [slot, Box(middle - cue / 2, y + 5, cue, cue, GOOD, 4)]
            else:
                shapes.append(slot)
    return shapes


class HorizonScreen(Screen[HorizonTurn]):
    def shapes(self) -> list[Shape]:
        turn, say = self.prompt, self.look.say
        phase = say("horizon.practice" if turn.practice else "horizon.main")
        cue = "finished" if turn.finished else "free" if turn.forced_side is None else "forced"
        earned = sum(reward for _, reward in turn.history)
        shapes = [
            *figure(
                phase, say("horizon.game", game=turn.game, games=turn.games), 60, 38, "left", 290
            ),
            *figure(say("horizon.points"), str(earned), 1220, 38, "right", 290),
            Label(say(f"horizon.{cue}"), CENTRE, 68, 23, room=540),
            *_machines(turn, self.look, FORCED_TRIALS + max(self.look.horizons)),
        ]
        for middle, key in zip(MIDDLES, self.look.horizon_keys, strict=True):
            shapes += key_cap(self.look.key_name(key), middle, 682)
        return shapes

    def on_key(self, key: str) -> int | None:
        side = self.look.horizon_keys.index(key) if key in self.look.horizon_keys else None
        return side if self.prompt.forced_side in (None, side) else None


_EXAMPLE = ((0, 54), (1, 41), (0, 62), (0, 49), (1, 38))


def _example(
    look: Look, horizon: int, played: int, forced: int | None, scale: float, x: float
) -> list[Shape]:
    turn = HorizonTurn(True, 1, 1, FORCED_TRIALS + horizon, _EXAMPLE[:played], forced)
    longest = FORCED_TRIALS + max(*look.horizons, horizon)
    return shrunk(_machines(turn, look, longest), scale, x, 14 - TOP * scale)


def machines_picture(look: Look) -> list[Shape]:
    return _example(look, 1, 5, None, 0.8, CENTRE)


def forced_picture(look: Look) -> list[Shape]:
    return _example(look, 1, 2, 0, 0.8, CENTRE)


def horizons_picture(look: Look) -> list[Shape]:
    shapes: list[Shape] = []
    for name, horizon, x in (("short", min(look.horizons), 415), ("long", max(look.horizons), 865)):
        shapes += card(x - 215, 2, 430, 248, edge=LINE)
        shapes.append(
            Label(look.say(f"horizon.{name}_game"), x - 110, 126, 20, MUTED, True, room=170)
        )
        shapes += _example(look, horizon, FORCED_TRIALS, None, 0.42, x + 90)
    return shapes
