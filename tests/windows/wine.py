"""A Windows PC under Wine, made from the build that tests/run-wine keeps.

Usage: python -m tests.windows.wine PYTHON_ARGUMENTS...
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import xvfb

# Under Wine 8, Python will not start if its output goes straight to a file, as pytest's does.
PIPED = 'exec wine "$@" > >(cat) 2> >(cat >&2)'


def windows_path(path):
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


class WindowsPC(xvfb.PC):
    """Arguments that are `Path`s are given to Windows in its own spelling."""

    def __init__(self, build, environment):
        super().__init__(environment)
        self.python = ["bash", "-c", PIPED, "wine", str(build / "windows" / "python.exe")]

    def command(self, *arguments):
        spelt = (windows_path(a) if isinstance(a, Path) else str(a) for a in arguments)
        return [*self.python, *spelt]

    def run(self, *arguments, typed=""):
        """Run `python ARGUMENTS`; returns (exit code, standard output, standard error)."""
        done = subprocess.run(
            self.command(*arguments),
            env=self.environment,
            input=typed,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        return done.returncode, done.stdout, done.stderr

    def manyarms(self, *arguments, typed=""):
        return self.run("-P", "-m", "manyarms", *arguments, typed=typed)


@contextmanager
def windows_pc(size="1280x720", window_manager=True):
    """Each has its own screen, registry and Wine server, which all end with the block."""
    build = Path(os.environ.get("MANYARMS_WINE_BUILD", ""))
    assert (build / "made-from").exists(), "No Windows build. Use: bash tests/run-wine"
    with xvfb.virtual_screen(size, window_manager) as screen, TemporaryDirectory() as prefix:
        for part in (build / "prefix").iterdir():
            if part.is_dir():
                Path(prefix, part.name).symlink_to(part)
            else:
                shutil.copy(part, prefix)
        python = build / "windows"
        environment = screen | {
            "WINEPREFIX": prefix,
            "WINEPATH": f"{windows_path(python)};{windows_path(python / 'Library' / 'bin')}",
            "WINEDEBUG": "-all",
            # No offer to fetch .NET or a browser, no menu entries, and Microsoft's C library.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=;ucrtbase=n,b",
            "LC_ALL": "C.UTF-8",  # or Wine cannot store a file name with an accent
        }
        quiet = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            # Started now, Wine's services do not inherit a test's pipes and hold them open.
            # Should this process be killed, the server ends after ten idle minutes.
            for start in (["wineserver", "--persistent=600"], ["wine", "wineboot"]):
                subprocess.run(start, stdin=subprocess.DEVNULL, check=True, **quiet)
            yield WindowsPC(build, environment)
        finally:
            for stop in ("--kill", "--wait"):  # they reach only this prefix's server
                subprocess.run(["wineserver", stop], **quiet)


if __name__ == "__main__":
    with windows_pc() as pc:
        sys.exit(subprocess.run(pc.command(*sys.argv[1:]), env=pc.environment).returncode)
