"""These tests need the build that tests/run-wine makes, so only `-m wine` selects them."""

import pytest

from tests.sessions.conftest import fresh, made, payers_pc  # noqa: F401
from tests.windows.wine import windows_pc


def pytest_configure(config):
    config.addinivalue_line("markers", "wine: drives the Windows build; run with tests/run-wine")


def pytest_collection_modifyitems(config, items):
    if "wine" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("wine")])
        items[:] = [item for item in items if not item.get_closest_marker("wine")]


@pytest.fixture
def pc():
    with windows_pc() as started:
        yield started
