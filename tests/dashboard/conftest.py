import pytest

from tests.dashboard.browser import open_tab
from tests.support.api import TILTS, StudyApi, connect


# Not for the session: Playwright keeps an event loop running, which would break `asyncio.run`.
@pytest.fixture(scope="module")
def tab():
    """One for all tests, since a new one would compile Plotly again."""
    with open_tab() as page:
        yield page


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
    tab.mouse.move(0, 0)
    yield tab
    tab.remove_listener("pageerror", on_error)
    tab.remove_listener("console", on_console)
    tab.goto("about:blank")
    assert faults == []


@pytest.fixture(scope="module")
def http(server):
    with connect(server.url) as client:
        yield client


@pytest.fixture
def visit(page, http, name, server):
    def create_and_visit(rows, parameters=TILTS[:2], **fields):
        study = StudyApi.create(http, name, parameters, **fields)
        study.add(*rows)
        page.goto(f"{server.url}/studies/{name}")
        return study

    return create_and_visit
