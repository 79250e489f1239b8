"""The player who sits at the window, and the staff and desk that can interrupt them."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from math import inf
from time import perf_counter, sleep
from typing import Any

from manyarms.sessions.desk.intercom import Intercom
from manyarms.sessions.desk.orders import Action, Order
from manyarms.sessions.running.runner import Closed, Dismissed, Left, Resumption, StaffCall, WrapUp
from manyarms.sessions.running.screens import bitmaps_of, help_button, screen_context, screen_of
from manyarms.sessions.study.folder import Study
from manyarms.tasks.display.keys import HELP, STAFF
from manyarms.tasks.display.screen import Screen, ScreenContext
from manyarms.tasks.display.shapes import Shape
from manyarms.tasks.display.window import Window
from manyarms.tasks.prompts import Entry, Pages, Question, Response

POLL_SECONDS = 0.0004  # input is stamped when it is fetched, so this bounds the timing error
USUAL_HZ = 60
PIN_SECONDS = 30
WRONG_PIN_SECONDS = 1.0


class _Released(BaseException):
    """The desk's pause is over."""


class Person:
    def __init__(
        self, study: Study, window: Window, code: str = "", intercom: Intercom | None = None
    ) -> None:
        """Without a code there is no session to wrap up, as on the start screen."""
        self.study, self.window = study.as_played(code) if code else study, window
        self.code, self.step = code, ""
        self.intercom = intercom or Intercom()
        self.from_desk = False
        """The desk began this session, so it needs no PIN."""
        self._contexts: dict[str, ScreenContext] = {}
        self.notify: Callable[[str, str], None] = lambda event, detail: None
        self.flipped: Callable[[float], None] = lambda moment: None
        window.notify = lambda event, detail: self.notify(event, detail)
        self.paused_at: float | None = None
        self._paused_for = 0.0
        self._with_staff = self.dismissed = False

    @property
    def context(self) -> ScreenContext:
        if (step := self.step) not in self._contexts:
            typeface = self.window.painter.typeface
            self._contexts[step] = screen_context(self.study, typeface, self.code, step)
            self.window.painter.prepare(bitmaps_of(self.study, step, self._contexts[step]))
        return self._contexts[step]

    def clock(self) -> float:
        return (self.paused_at or perf_counter()) - self._paused_for

    def real_clock(self) -> float:
        return perf_counter()

    def describe(self) -> str:
        width, height = self.window.size
        rate = self.window.refresh_rate
        refresh = f"{rate:.4g} Hz" if rate else f"an unknown refresh rate ({USUAL_HZ} Hz assumed)"
        return f"window {width}x{height} at {refresh}"

    def respond(self, prompt: object, seconds: float) -> Response:
        if isinstance(prompt, StaffCall):
            return self._wait_for_staff(prompt)
        response = self._present(prompt, seconds)
        if isinstance(prompt, Resumption) and response.value and not self.from_desk:
            while not self._staff_agree():
                if not self._present(prompt, inf).value:
                    return Response(False)
        return response

    def _staff_agree(self) -> bool:
        self._pause(perf_counter())  # the monitor shows a pause, which brings the staff over
        try:
            return self._ask_pin_until_right()
        finally:
            self._resume()

    def _wait_for_staff(self, prompt: StaffCall) -> Response:
        self._pause(perf_counter())
        try:
            self.respond(Pages(prompt.text), inf)
            while not self._admits_staff():
                self.respond(Pages(prompt.text), inf)
        finally:
            self._resume()
        return Response(True)

    def watch(self, prompt: object, seconds: float) -> None:
        self._present(prompt, seconds, listening=False)

    def lend_window(self, use: Callable[[Any], None]) -> None:
        with self.window.lent() as window:
            window.callOnFlip(lambda: self.flipped(perf_counter()))
            use(window)

    def attend(self) -> None:
        self.window.poll()
        if self.window.close_requested:
            raise Closed
        if self.dismissed:
            raise Dismissed
        pressed = {entry.value for entry in self.window.inputs}
        self.window.inputs.clear()
        if HELP in pressed:
            self._call_for_help()
        if STAFF in pressed:
            with self.window.taken_back():
                self._staff_menu(perf_counter())
        if order := self.intercom.take():
            with nullcontext() if order.action == Action.ANSWER else self.window.taken_back():
                self._obey(order)

    def _shapes(self, screen: Screen) -> list[Shape]:
        """The call for help is offered only where a desk could see it."""
        cubicle = self.study.cubicle
        if self._with_staff or not (self.from_desk or cubicle and cubicle.shared):
            return screen.shapes()
        return [*screen.shapes(), *help_button(self.context, HELP, self.intercom.calling)]

    def _present(self, prompt: object, seconds: float, listening: bool = True) -> Response:
        screen = screen_of(prompt, self.study, self.context)
        screen.listening = listening
        window, asked = self.window, perf_counter()
        shown = window.show(self._shapes(screen))
        self.flipped(shown)
        # The flip is due at the first refresh after the request; each further one is a frame lost.
        dropped = max(int((shown - asked) * (window.refresh_rate or USUAL_HZ) - 0.25), 0)
        self._drop_earlier_input()
        onset = shown - self._paused_for
        while True:
            window.poll()
            if window.close_requested:
                raise Closed
            if self.dismissed:
                raise Dismissed
            value, device, changed = None, "timer", False
            if order := self.intercom.take("the staff menu is open there" * self._with_staff):
                self._obey(order)
                changed = True
            now = perf_counter() - self._paused_for - onset
            while window.inputs and value is None:
                device, what, time = window.inputs.popleft()
                now, changed = time - self._paused_for - onset, True
                if now > seconds:
                    break
                if device == "text":
                    screen.on_text(what)
                elif what == STAFF:
                    self._staff_menu(time)
                elif what == HELP:
                    self._call_for_help()
                elif listening:
                    value = screen.on_key(what)
            if value is None and screen.animated:
                value, device = screen.on_time(perf_counter() - self._paused_for - onset), "timer"
            if value is not None:
                return Response(value, now, device, dropped, onset + now + self._paused_for)
            if now > seconds:
                return Response(None, dropped_frames=dropped)
            if (changed or screen.animated) and (shapes := self._shapes(screen)) != window.shapes:
                window.show(shapes)
            sleep(POLL_SECONDS)

    def _drop_earlier_input(self) -> None:
        """What was pressed before the screen appeared is no answer to it."""
        self.window.poll()
        for _ in range(len(self.window.inputs)):
            if (earlier := self.window.inputs.popleft()).value in (STAFF, HELP):
                self.window.inputs.append(earlier)

    def _call_for_help(self) -> None:
        """The clock runs on, or a call would buy time to think."""
        if not self.intercom.calling:
            self.intercom.calling = True
            self.notify("help_called", "")

    def _obey(self, order: Order) -> None:
        match order.action:
            case Action.START:
                raise Left
            case Action.PAUSE:
                self._hold()
            case Action.CONTINUE:
                raise _Released
            case Action.PAYMENT:
                raise WrapUp
            case Action.ANSWER:
                self.intercom.calling = False

    def _hold(self) -> None:
        """Until the desk says so. If it cannot, the staff menu ends the pause too."""
        self.intercom.held = True
        self._pause(perf_counter())
        self.notify("paused", "desk")
        try:
            with suppress(_Released):
                self.watch(Pages(self.context.say("desk.paused")), inf)
            self._drop_earlier_input()
        finally:
            self.notify("unpaused", "desk")
            self._resume()
            self.intercom.held = False

    def _pause(self, since: float) -> None:
        self.paused_at = self.paused_at or since

    def _resume(self) -> None:
        if self.paused_at:
            self._paused_for += perf_counter() - self.paused_at
        self.paused_at = None

    def _pin_entry(self, phrase: str) -> Entry:
        return Entry(self.context.say("staff.title"), self.context.say(phrase), secret=True)

    def _refuse_pin(self, entry: Entry) -> Entry:
        """Log a wrong PIN, and give the entry that says so."""
        self.notify("wrong_pin", "")
        return replace(entry, problem=self.context.say("staff.wrong_pin"))

    def _ask_pin_until_right(self) -> bool:
        """False if the staff give up, by leaving the PIN empty."""
        if not self.study.lab.pin_hash:
            return True
        entry = self._pin_entry("resume.pin")
        while pin := self.respond(entry, inf).value:
            if self.study.lab.accepts(pin):
                return True
            entry = self._refuse_pin(entry)
            sleep(WRONG_PIN_SECONDS)
        return False

    def _admits_staff(self) -> bool:
        """One try only, since a participant may have pressed the staff's keys in mid-game."""
        lab, entry = self.study.lab, self._pin_entry("staff.pin")
        if not lab.pin_hash:
            return True
        pin = self.respond(entry, PIN_SECONDS).value
        if pin and lab.accepts(pin):
            return True
        if pin:
            self.window.show(screen_of(self._refuse_pin(entry), self.study, self.context).shapes())
            sleep(WRONG_PIN_SECONDS)
        return False

    def _staff_menu(self, called: float) -> None:
        """The right PIN pauses the clock from when the keys were pressed. Otherwise it runs on."""
        if self._with_staff:
            return
        self._with_staff, say = True, self.context.say
        try:
            if not self._admits_staff():
                return
            self.intercom.calling = False
            # Skipping ahead would lose an answer that is still waiting to be saved.
            can_wrap_up = bool(self.code) and (self.intercom.held or not self.paused_at)
            actions = ["resume", "close", *["wrap_up"] * can_wrap_up, *["leave"] * bool(self.code)]
            self._pause(called)
            self.notify("paused", "")
            options = tuple(say(f"staff.{action}") for action in actions)
            menu = Question(say("staff.title"), say("staff.paused"), options)
            action = actions[self.respond(menu, inf).value]
            self.notify("closed" if action in ("close", "leave") else "unpaused", "")
            if can_wrap_up or not self.code:
                self._resume()
            if action != "resume":
                raise {"close": Closed, "wrap_up": WrapUp, "leave": Left}[action]
            if self.intercom.held:
                raise _Released
        finally:
            self._with_staff = False
