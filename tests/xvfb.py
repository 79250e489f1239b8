"""A virtual screen, and a pair of hands to use the real window on it."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

PATIENCE = 120
AVAILABLE = all(map(shutil.which, ("Xvfb", "xdotool", "openbox"))) and find_spec("psychopy")


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.005)
    return result


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def virtual_screen(size="1280x720", window_manager=False):
    """Yields the environment for programs that should appear on it."""
    quiet = {"stderr": subprocess.DEVNULL}
    server = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", f"{size}x24"]
    with ExitStack() as stack:
        xvfb = stack.enter_context(running(server, stdout=subprocess.PIPE, text=True, **quiet))
        stack.callback(lambda: (xvfb.terminate(), xvfb.wait()))  # so that it removes its socket
        environment = os.environ | {"DISPLAY": f":{xvfb.stdout.readline().strip()}"}
        if window_manager:
            openbox = running(["openbox"], env=environment, stdout=subprocess.DEVNULL, **quiet)
            stack.enter_context(openbox)
            ask = ["xdotool", "get_desktop"]
            wait_for(
                lambda: subprocess.run(ask, env=environment, capture_output=True).stdout, "openbox"
            )
        yield environment


class PC:
    """Runs Python and xdotool on a virtual screen."""

    def __init__(self, environment):
        self.environment = environment

    def command(self, *arguments):
        """`python ARGUMENTS`, to start with `env=self.environment`."""
        return [sys.executable, *arguments]

    def xdotool(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        done = subprocess.run(
            command, env=self.environment, check=True, capture_output=True, text=True
        )
        return done.stdout.strip()

    @contextmanager
    def seated(self, scratch, *arguments):
        """`manyarms ARGUMENTS`, until the end of the block kills it."""
        report = Path(scratch) / f"screens-{time.monotonic_ns()}.jsonl"
        report.touch()
        command = self.command("-P", Path(__file__).with_name("watched.py"), report, *arguments)
        with running(command, env=self.environment) as process, report.open() as lines:
            yield Seat(process, lines, self)


class Seat:
    """`manyarms run` in a real window, driven by real key presses and clicks."""

    def __init__(self, process, report, pc):
        self.process, self.report = process, report
        self.environment, self.xdotool = pc.environment, pc.xdotool
        self.screens, self._unfinished, self._just_clicked = [], "", False

    def _read(self):
        *lines, self._unfinished = (self._unfinished + self.report.read()).split("\n")
        for news in map(json.loads, lines):
            if "words" in news:
                self.screens.append(news)
            else:
                self._just_clicked = news["just_clicked"]
        return len(self.screens)

    @property
    def text(self):
        return " | ".join(self.screens[-1]["words"]) if self._read() else ""

    def see(self, words):
        def shown():
            assert self.process.poll() is None, f"The program ended before showing '{words}'"
            return words in self.text

        try:
            wait_for(shown, f"'{words}'")
        except AssertionError as error:
            raise AssertionError(f"{error}. On screen: {self.text}") from None

    def _act(self, *arguments):
        before = self._read()
        self.xdotool(*arguments)
        wait_for(lambda: self._read() > before or self.process.poll() is not None, arguments)

    def press(self, *keys):
        """Press each key, and wait for the screen to change."""
        for key in keys:
            self._act("key", "--delay", 0, key)

    def place_of(self, key):
        self._read()
        return self.screens[-1]["targets"][key]

    def settle(self):
        """Wait until the next click cannot be taken for the end of a double click."""
        wait_for(lambda: self._read() and not self._just_clicked, "the last click to be over")

    def click(self, key):
        self.settle()
        self._act("mousemove", *self.place_of(key), "mousedown", 1, "mouseup", 1)

    def enter(self, text, shown=None):
        self.xdotool("type", "--", text)
        self.see(f"| {shown or text} |")
        self.press("Return")

    def skip_to(self, words):
        wait_for(self._read, "the first screen")
        while words not in self.text:
            assert self.process.poll() is None, f"The program ended before showing '{words}'"
            self.press("space")

    def exit_code(self):
        return self.process.wait(PATIENCE)


def seated(environment, scratch, *arguments):
    return PC(environment).seated(scratch, *arguments)
