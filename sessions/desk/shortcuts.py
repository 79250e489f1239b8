"""Desktop shortcuts, so that a lab day needs no terminal. Each keeps an error on screen."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_desktop_path

from manyarms.disk import replace_file
from manyarms.sessions.study.folder import Study, StudyFolder

_WAIT = 'printf "Press Enter to close. "; read -r _'


def _windows(name: str, command: list[str], wait: bool) -> tuple[str, str]:
    line = " ".join(f'"{word}"'.replace("%", "%%") for word in command)
    # 65001 is UTF-8, for folders with accents.
    lines = ["@echo off", "chcp 65001 >nul", line, "pause" if wait else "if errorlevel 1 pause"]
    return ".cmd", "".join(f"{line}\r\n" for line in lines)


def _then_wait(wait: bool) -> str:
    return f"; {_WAIT}" if wait else f" || {{ {_WAIT}; }}"


def _mac(name: str, command: list[str], wait: bool) -> tuple[str, str]:
    return ".command", f"#!/bin/sh\n{shlex.join(command)}{_then_wait(wait)}\n"


def _linux(name: str, command: list[str], wait: bool) -> tuple[str, str]:
    def quoted(word: str) -> str:
        """A desktop entry is unescaped twice: as a string, and then as a command line."""
        word = re.sub(r'(["`$\\])', r"\\\1", word)
        return '"' + word.replace("\\", "\\\\").replace("%", "%%").replace("\n", "\\n") + '"'

    line = " ".join(map(quoted, ["-c", f'"$@"{_then_wait(wait)}', "sh", *command]))
    entry = ["[Desktop Entry]", "Type=Application", f"Name={name}", f"Exec=sh {line}"]
    return ".desktop", "\n".join([*entry, "Icon=applications-science", "Terminal=true", ""])


def shortcuts(study: StudyFolder, to: Path | str | None = None, *, screen: int = 0) -> list[Path]:
    """Put shortcuts on this account's desktop, and return their paths.

    The staff's study gets one for the desk. A cubicle's copy gets one to check the PC and one to
    run it. A study with no cubicles gets all three.

    Args:
        study: The staff's study, or a cubicle's copy.
        to: Another folder than the desktop.
        screen: Which monitor participants use, from 0.

    >>> manyarms.shortcuts("my-study")
    """
    study, folder = Study.open(study), Path(to) if to else user_desktop_path()
    place, monitor = study.folder.absolute(), ["--screen", str(screen)] * bool(screen)
    jobs = {} if study.cubicle else {"Desk": ["desk"]}
    if study.cubicle or not study.allotment:
        jobs |= {"Check": ["check", *monitor], "Cubicle": ["run", *monitor]}
    write = {"win32": _windows, "darwin": _mac}.get(sys.platform, _linux)
    title = re.sub(r"[^\w -]+", " ", study.folder.resolve().name).strip()
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for job, words in jobs.items():
        # -P keeps files on the desktop from being imported.
        command = [sys.executable, "-P", "-m", "manyarms", *words, str(place)]
        suffix, text = write(name := f"{job} - {title}", command, job == "Check")
        paths.append(path := folder / f"{name}{suffix}")
        replace_file(path, text.encode())
        path.chmod(0o755)
        if suffix == ".desktop" and not to and (gio := shutil.which("gio")):
            # GNOME starts only the entries that are marked so.
            subprocess.run([gio, "set", path, "metadata::trusted", "true"], capture_output=True)
    return paths
