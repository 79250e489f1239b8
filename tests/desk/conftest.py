import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.sessions.conftest import fresh, lab, made, payers_pc  # noqa: F401
from tests.xvfb import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def page(chromium):
    """A small laptop's window. It must fetch nothing from elsewhere, and raise no error."""
    context = chromium.new_context(viewport={"width": 1280, "height": 640})
    context.set_default_timeout(PATIENCE * 1000)
    faults, addresses = [], []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: addresses.append(request.url))
    context.on("response", lambda r: faults.append(r.url) if r.status >= 500 else None)
    page = context.new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    context.close()
    assert not faults
    assert all(address.startswith(("http://127.0.0.1:", "data:")) for address in addresses)
