import pytest

from tests.desk.conftest import chromium  # noqa: F401
from tests.online.pages import LAPTOP, Tab
from tests.sessions.conftest import fresh, made, payers_pc  # noqa: F401
from tests.xvfb import PATIENCE


@pytest.fixture
def visitor(chromium):  # noqa: F811
    """Gives a tab in a new browser. It must fetch nothing from elsewhere, and raise no error."""
    contexts, faults, addresses = [], [], []

    def arrive(address, device=LAPTOP):
        contexts.append(context := chromium.new_context(**device))
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda request: addresses.append(request.url))
        return Tab(context, address)

    yield arrive
    for context in contexts:
        context.close()
    assert not faults
    assert all(address.split("/")[2].startswith("127.0.0.1:") for address in addresses)
