"""The ready-made protocols, as the commented TOML that `new` writes for researchers to edit."""

import json
from pathlib import Path

from manyarms.errors import unknown
from manyarms.sessions.study.folder import PROTOCOL
from manyarms.tasks.registry import built_in_tasks, known_tasks, source_of

_HEADER = """\
# The steps below run in order. After editing, run: manyarms check . --no-display
format = 1
title = "Decision-making study"
seed = {seed}
# limit_seconds = 3600  # for the whole session; most steps take one too
"""


def preset_files(name: str | None, seed: int) -> dict[str, bytes]:
    """The protocol and, for a researcher's own task in one file, that file."""
    tasks = {preset: task for task in known_tasks().values() for preset in task.presets}
    if (name := name or next(iter(tasks))) not in tasks:
        raise unknown("preset", name, tasks)
    task, header, files = tasks[name], _HEADER.format(seed=seed), {}
    if task.name not in built_in_tasks():
        if isinstance(source := source_of(task), Path):
            files[source.name], source = source.read_bytes(), source.name
        header += f"plugins = [{json.dumps(source, ensure_ascii=False)}]\n"
    return files | {PROTOCOL: (header + task.presets[name]).encode()}
