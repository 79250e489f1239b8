import shutil

import pytest

import manyarms


def _simulated(folder, preset, model, participants, edits=(), redraw=False, **options):
    study = manyarms.new(folder / "design", preset, participants=participants, seed=1).folder
    protocol = study / "protocol.toml"
    text = protocol.read_text(encoding="utf-8")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    protocol.write_text(text, encoding="utf-8")
    if redraw:
        manyarms.draw(study)
    return manyarms.simulate(study, model, to=folder / "simulated", **options)


@pytest.fixture(scope="session")
def _small_bandit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    return _simulated(folder, "bandit", "eei-ewa", 12, [("rounds = 100", "rounds = 30")])


@pytest.fixture
def small_bandit(_small_bandit, tmp_path):
    """Twelve simulated people, 30 rounds each, no traits."""
    return shutil.copytree(_small_bandit, tmp_path / "small")


@pytest.fixture
def simulated(tmp_path):
    return lambda *arguments, **options: _simulated(tmp_path, *arguments, **options)
