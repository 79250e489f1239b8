import shutil

import pytest

from sessions.creation import new
from sessions.study import Study


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    return tmp_path_factory.mktemp("presets")


@pytest.fixture
def fresh(made, tmp_path):
    """Gives a new study of a preset, with twelve codes."""

    def copy(preset="bandit", name="study"):
        if not (made / preset).exists():
            new(made / preset, preset, participants=12, seed=7)
        return Study.open(shutil.copytree(made / preset, tmp_path / name))

    return copy
