"""Which code and machine a figure comes from."""

import platform
import re
import subprocess
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import manyarms
from benchmarks.journal import Origin
from manyarms import instruments, modeling, sessions, tasks
from manyarms.modeling.engines.sampling import cores

_SOURCE = (".py", ".stan", ".toml", ".txt", ".html", ".js", ".css")


@cache
def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    processor = named[1] if named else platform.processor()
    return f"{platform.node()}, {processor}, {cores()} cores, {platform.platform()}"


def _digest(files: Iterable[Path]) -> str:
    return sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def ours() -> Origin:
    """From the files as they are now, since a commit would not show edits."""
    # In an editable install each of these is a folder of its own.
    packages = (manyarms, instruments, modeling, sessions, tasks)
    folders = {Path(__file__).parent, *(Path(str(x.__file__)).parent for x in packages)}
    files = {path for folder in folders for path in folder.rglob("*") if path.suffix in _SOURCE}
    libraries = [f"{name} {version(name)}" for name in ("numba", "numpy", "pandas", "scipy")]
    return {
        "code": _digest(sorted(files)),
        "libraries": ", ".join([f"Python {platform.python_version()}", *libraries]),
        "machine": machine(),
    }


@cache
def theirs(python: Path, script: Path) -> Origin:
    """A baseline does not run our code, so its figures outlast changes to that."""
    ask = "from importlib.metadata import version as v; print(v('numpyro'), v('jax'))"
    found = subprocess.run([python, "-c", ask], capture_output=True, text=True)
    if found.returncode:
        raise ModuleNotFoundError(f"{python} has no NumPyro. Install it, or give --python.")
    return {script.name: _digest([script]), "NumPyro": found.stdout.strip(), "machine": machine()}
