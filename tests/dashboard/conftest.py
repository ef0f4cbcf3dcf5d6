import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.api import connect
from tests.support.programs import missing

PATIENCE_MS = 90_000


# Not for the session: Playwright keeps an event loop running, which would break `asyncio.run`.
@pytest.fixture(scope="module")
def tab():
    """One for all tests, since a new one would compile Plotly again."""
    chromium = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if chromium is None:
        missing("Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


@pytest.fixture
def page(tab):
    """Fails the test on a script's error, or on a request elsewhere, which the policy blocks."""
    faults = []

    def on_error(error):
        faults.append(str(error))

    def on_console(message):
        # Refusals are logged too, and pages handle those.
        if message.type == "error" and "responded with a status" not in message.text:
            faults.append(message.text)

    tab.on("pageerror", on_error)
    tab.on("console", on_console)
    tab.set_viewport_size({"width": 1200, "height": 700})
    yield tab
    tab.remove_listener("pageerror", on_error)
    tab.remove_listener("console", on_console)
    assert faults == []


@pytest.fixture(scope="module")
def http(server):
    with connect(server.url) as client:
        yield client
