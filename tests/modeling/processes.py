"""Start a command as a terminal would, stop it as a person would, and see what it leaves."""

import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from time import sleep

import psutil

ENDINGS = ["kill"] if sys.platform == "win32" else ["kill", "terminate", "ctrl-c"]


def until(condition):
    """The test's own time limit ends a wait that never would."""
    while not (found := condition()):
        sleep(0.05)
    return found


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Command:
    def __init__(self, arguments, log, **options):
        self.log, self.descendants = log, []
        with log.open("wb") as file:
            self.process = psutil.Popen(
                [sys.executable, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
                **options,
            )

    @property
    def printed(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def until(self, condition):
        def met():
            assert self.process.poll() is None, self.printed
            return condition()

        return until(met)

    def end(self, how):
        """Returns once the command and every process that it started have gone."""
        self.descendants = self.process.children(recursive=True)
        if how == "ctrl-c":  # a terminal signals the whole group
            for process in (*self.descendants, self.process):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(signal.SIGINT)
        else:
            getattr(self.process, how)()
        self.process.wait()
        until(lambda: not any(map(alive, self.descendants)))


@contextmanager
def started(*arguments, log, **options):
    # A test run in the background ignores Ctrl+C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = Command(arguments, log, **options)
    try:
        yield command
    finally:
        signal.signal(signal.SIGINT, before)
        with suppress(psutil.NoSuchProcess):
            command.descendants += command.process.children(recursive=True)
        for process in (command.process, *command.descendants):
            with suppress(psutil.NoSuchProcess):
                process.kill()
