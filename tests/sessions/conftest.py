import shutil
from pathlib import Path

import pytest

import manyarms
from manyarms import disk
from manyarms.sessions.bank import sealing
from manyarms.sessions.study.folder import Study
from tests.sessions.helpers import PASSPHRASE


@pytest.fixture(autouse=True)
def payers_pc(monkeypatch, tmp_path):
    """A home of its own for bank files, a key that is quick to open, and no waiting for files."""
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.setattr(sealing, "MEGABYTES", 1)
    monkeypatch.setattr(disk, "IN_USE_SECONDS", 0.3)


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    return tmp_path_factory.mktemp("presets")


@pytest.fixture
def fresh(made, tmp_path):
    """Gives a new study of a preset, with twelve codes and a bank key."""

    def copy(preset="bandit", name="study", key=True):
        if not (made / preset).exists():
            manyarms.new(made / preset, preset, participants=12, seed=7)
        study = Study.open(shutil.copytree(made / preset, tmp_path / name))
        if key:
            manyarms.set_bank_key(study, PASSPHRASE)
        return study

    return copy


@pytest.fixture
def lab(fresh, tmp_path):
    """Gives the staff's study, then each cubicle's."""

    def set_up(preset="bandit", count=2, offline=False):
        staff = fresh(preset) if isinstance(preset, str) else preset
        names = [f"c{number}" for number in range(1, count + 1)]
        manyarms.set_pin(staff, "open sesame")
        manyarms.allot(staff, names)
        return staff, *(manyarms.cubicle(staff, n, tmp_path / n, offline=offline) for n in names)

    return set_up
